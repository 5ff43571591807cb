//! Python's operators, where they differ from the ufuncs that they stand for.

use kdrv_dialects::{Scalar, Span};

use super::library::Row;
use super::{Item, RefusalKind, Result, Trace, Weak, promotion};

pub const ROWS: &[Row] = &[("len", "a", |t, call| match call.item("a") {
    Item::Tuple(members) => Ok(Item::int(members.len() as i128)),
    Item::Array(array) if array.rank() > 0 => Ok(t.count(array, &[0])),
    _ => Err(RefusalKind::Type.because("a number has no `len()`")),
})];

impl Trace {
    /// The operator that stands for the ufunc `name`. Of Python numbers it gives a Python number.
    pub fn operator(&mut self, name: &str, operands: &[Item], span: &Span) -> Result {
        self.span = span.clone();
        self.python_operator(name, operands).map_err(|refusal| refusal.at(span))
    }

    /// What `target` holds after an operator in place, or `out=`, has computed `value`.
    pub fn update(&mut self, target: &Item, value: &Item, span: &Span) -> Result {
        self.span = span.clone();
        let (Item::Array(old), Item::Array(new)) = (target, value) else { return Ok(value.clone()) };
        let (from, to) = (new.element, old.element);
        match () {
            // A NumPy scalar is replaced, and not changed.
            () if old.rank() == 0 => Ok(value.clone()),
            () if new.rank() > old.rank() => {
                Err(RefusalKind::Value.because("the result has more axes than its target"))
            }
            () if promotion::is_same_kind(from, to) => self.converted(value, to),
            () => Err(RefusalKind::Type.because(format!("cannot cast the result from {from} to its target's {to}"))),
        }
        .map_err(|refusal| refusal.at(span))
    }

    pub(super) fn python_operator(&mut self, name: &str, operands: &[Item]) -> Result {
        if operands.iter().all(|item| matches!(item, Item::Weak(_))) {
            let mut operands = operands.to_vec();
            if let ("power", [_, exponent @ Item::Weak(Weak::Int(..0))]) = (name, &mut operands[..]) {
                *exponent = Item::float(exponent.as_float().unwrap_or_default());
            }
            return folded(name, &operands)
                .map_or_else(|| self.apply_with(name, &operands, &[]).map(Item::weakened), Ok);
        }
        match (name, operands) {
            ("power", [base @ Item::Array(array), Item::Weak(Weak::Int(2))])
                if array.element == Scalar::Bool && array.rank() > 0 =>
            {
                self.apply("square", &[base])
            }
            _ => self.apply_with(name, operands, &[]),
        }
    }
}

/// Arithmetic on constants, which may then serve as axes and exponents.
fn folded(name: &str, operands: &[Item]) -> Option<Item> {
    let wholes: Option<Vec<_>> = operands.iter().map(|item| item.to_int().ok()).collect();
    let reals: Vec<_> = operands.iter().map(Item::as_float).collect::<Option<_>>()?;
    Some(match (name, wholes.as_deref(), &reals[..]) {
        ("negative", Some(&[x]), _) => Item::int(x.checked_neg()?),
        ("absolute", Some(&[x]), _) => Item::int(x.checked_abs()?),
        ("add", Some(&[x, y]), _) => Item::int(x.checked_add(y)?),
        ("subtract", Some(&[x, y]), _) => Item::int(x.checked_sub(y)?),
        ("multiply", Some(&[x, y]), _) => Item::int(x.checked_mul(y)?),
        ("power", Some(&[x, y]), _) => Item::int(x.checked_pow(y.try_into().ok()?)?),
        ("negative", _, &[x]) => Item::float(-x),
        ("absolute", _, &[x]) => Item::float(x.abs()),
        ("add", _, &[x, y]) => Item::float(x + y),
        ("subtract", _, &[x, y]) => Item::float(x - y),
        ("multiply", _, &[x, y]) => Item::float(x * y),
        ("divide", _, &[x, y]) => Item::float(x / y),
        ("power", _, &[x, y]) => Item::float(x.powf(y)),
        _ => return None,
    })
}

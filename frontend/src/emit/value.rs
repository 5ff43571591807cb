//! What an expression evaluates to while a function is compiled.
//!
//! Only numbers and arrays reach the IR. A tuple is its items, and a function or a module is the object itself.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use kdrv_dialects::{self as ir, Builder, Const, Scalar, Type};

use crate::object::Object;
use crate::syntax::Name;
use crate::typing;

/// One value of the IR, or a constant that becomes one where it is used.
#[derive(Clone, Copy)]
pub enum Leaf<'m> {
    Known(Scalar, Const),
    Ir(ir::Value<'m>),
}

#[derive(Clone, Copy)]
pub struct Number<'m> {
    pub ty: Scalar,
    pub leaf: Leaf<'m>,
}

#[derive(Clone, Copy)]
pub struct Array<'m> {
    pub element: Scalar,
    pub rank: usize,
    pub ir: ir::Value<'m>,
}

/// What a group of values stands for.
#[derive(Clone, PartialEq)]
pub enum GroupKind {
    /// With the names of its fields, if it is a named tuple.
    Tuple(Option<Arc<[Name]>>),
    /// Start, stop and step.
    Range,
}

#[derive(Clone)]
pub enum Value<'m> {
    Number(Number<'m>),
    Array(Array<'m>),
    Group(GroupKind, Rc<[Value<'m>]>),
    Static(Object),
}

/// The type of a [`Value`].
#[derive(Clone)]
pub enum Shape {
    Number(Scalar),
    /// The element and the rank.
    Array(Scalar, usize),
    Group(GroupKind, Vec<Shape>),
    Static(Object),
}

impl<'m> Leaf<'m> {
    pub fn ty(self) -> Type {
        match self {
            Leaf::Known(ty, _) => ty.into(),
            Leaf::Ir(value) => value.ty(),
        }
    }

    pub fn emit(self, b: Builder<'m>) -> ir::Value<'m> {
        match self {
            Leaf::Known(ty, value) => b.constant(ty, value),
            Leaf::Ir(value) => value,
        }
    }

    /// Whether the two are sure to have the same bits.
    pub fn is(self, other: Self) -> bool {
        match (self, other) {
            (Leaf::Ir(a), Leaf::Ir(b)) => a == b,
            (Leaf::Known(_, Const::Int(a)), Leaf::Known(_, Const::Int(b))) => a == b,
            (Leaf::Known(_, Const::Float(a)), Leaf::Known(_, Const::Float(b))) => a.to_bits() == b.to_bits(),
            _ => false,
        }
    }

    pub fn as_bool(self) -> Option<bool> {
        match self {
            Leaf::Known(Scalar::Bool, Const::Int(value)) => Some(value != 0),
            _ => None,
        }
    }

    /// Whether it cannot be used outside `block`, at whose end it is in scope.
    pub fn is_local_to(self, block: ir::Block<'m>) -> bool {
        matches!(self, Leaf::Ir(value) if value.block() == block)
    }
}

impl<'m> Number<'m> {
    pub fn known(ty: Scalar, value: Const) -> Self {
        Self { ty, leaf: Leaf::Known(ty, value) }
    }

    pub fn i64(value: usize) -> Self {
        Self::known(Scalar::I64, Const::Int(value as i128))
    }

    pub fn bool(value: bool) -> Self {
        Self::known(Scalar::Bool, Const::Int(value.into()))
    }

    /// The result of an op that gives a number.
    pub fn of(value: ir::Value<'m>) -> Self {
        Self { ty: value.scalar().expect("the op gives a scalar"), leaf: Leaf::Ir(value) }
    }

    /// The value of a constant integer or bool.
    pub fn as_int(self) -> Option<i128> {
        if let Leaf::Known(_, Const::Int(value)) = self.leaf { Some(value) } else { None }
    }

    pub fn emit(self, b: Builder<'m>) -> ir::Value<'m> {
        self.leaf.emit(b)
    }
}

impl<'m> From<Number<'m>> for Value<'m> {
    fn from(number: Number<'m>) -> Self {
        Value::Number(number)
    }
}

impl<'m> Value<'m> {
    pub const NONE: Self = Value::Static(Object::None);

    pub fn tuple(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Value::Group(GroupKind::Tuple(None), items.into_iter().map(Into::into).collect())
    }

    pub fn is_array(&self) -> bool {
        matches!(self, Value::Array(_))
    }

    pub fn as_tuple(&self) -> Option<&[Self]> {
        if let Value::Group(GroupKind::Tuple(_), items) = self { Some(items) } else { None }
    }

    pub fn shape(&self) -> Shape {
        match self {
            Value::Number(number) => Shape::Number(number.ty),
            Value::Array(array) => Shape::Array(array.element, array.rank),
            Value::Group(kind, items) => Shape::Group(kind.clone(), items.iter().map(Value::shape).collect()),
            Value::Static(object) => Shape::Static(object.clone()),
        }
    }

    pub fn leaves(&self) -> Vec<Leaf<'m>> {
        match self {
            Value::Number(number) => vec![number.leaf],
            Value::Array(array) => vec![Leaf::Ir(array.ir)],
            Value::Group(_, items) => items.iter().flat_map(Value::leaves).collect(),
            Value::Static(_) => Vec::new(),
        }
    }

    /// Whether it has at most `budget` parts, nested at most `depth` deep. The budget is spent.
    pub fn fits(&self, budget: &mut usize, depth: usize) -> bool {
        let Value::Group(_, items) = self else { return true };
        let Some(left) = budget.checked_sub(items.len()).filter(|_| depth > 0) else { return false };
        *budget = left;
        items.iter().all(|item| item.fits(budget, depth - 1))
    }

    /// Its type, to complete "this is ...".
    pub fn describe(&self) -> String {
        match self {
            Value::Array(_) => format!("an array, {}", self.shape()),
            Value::Group(GroupKind::Tuple(_), _) => format!("a tuple, {}", self.shape()),
            _ => self.shape().to_string(),
        }
    }
}

impl Shape {
    /// The types of the leaves.
    pub fn types(&self) -> Vec<Type> {
        match self {
            Shape::Number(ty) => vec![(*ty).into()],
            Shape::Array(element, rank) => vec![Type::Array { element: *element, rank: *rank }],
            Shape::Group(_, items) => items.iter().flat_map(Shape::types).collect(),
            Shape::Static(_) => Vec::new(),
        }
    }

    /// The value made of the next leaves, which have the types of [`Shape::types`].
    pub fn assemble<'m>(&self, leaves: &mut dyn Iterator<Item = Leaf<'m>>) -> Value<'m> {
        let mut next = || leaves.next().expect("there is a leaf for each type");
        match self {
            Shape::Number(ty) => Value::Number(Number { ty: *ty, leaf: next() }),
            Shape::Array(element, rank) => match next() {
                Leaf::Ir(ir) => Value::Array(Array { element: *element, rank: *rank, ir }),
                Leaf::Known(..) => unreachable!("no constant has an array type"),
            },
            Shape::Group(kind, items) => {
                Value::Group(kind.clone(), items.iter().map(|item| item.assemble(leaves)).collect())
            }
            Shape::Static(object) => Value::Static(object.clone()),
        }
    }

    /// The type that holds either, if there is one.
    pub fn unify(&self, other: &Shape) -> Option<Shape> {
        match (self, other) {
            (Shape::Number(a), Shape::Number(b)) => Some(Shape::Number(typing::unify(*a, *b))),
            (Shape::Group(kind, a), Shape::Group(other_kind, b)) if kind == other_kind && a.len() == b.len() => {
                let items = a.iter().zip(b).map(|(a, b)| a.unify(b)).collect::<Option<Vec<_>>>()?;
                let counts = |item: &Shape| matches!(item, Shape::Number(ty) if ty.is_integer());
                (*kind != GroupKind::Range || items.iter().all(counts)).then(|| Shape::Group(kind.clone(), items))
            }
            _ => (self == other).then(|| self.clone()),
        }
    }
}

impl PartialEq for Shape {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Shape::Number(a), Shape::Number(b)) => a == b,
            (Shape::Array(a, rank), Shape::Array(b, other_rank)) => (a, rank) == (b, other_rank),
            (Shape::Group(kind, a), Shape::Group(other_kind, b)) => (kind, a) == (other_kind, b),
            (Shape::Static(a), Shape::Static(b)) => a.is(b),
            _ => false,
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 8;
        match self {
            Shape::Number(ty) => ty.fmt(f),
            Shape::Array(element, 0) => write!(f, "{element}[()]"),
            Shape::Array(element, rank) => write!(f, "{element}[{}]", vec![":"; *rank].join(", ")),
            Shape::Group(GroupKind::Range, _) => f.write_str("a range"),
            Shape::Group(GroupKind::Tuple(_), items) => {
                let shown: Vec<_> = items.iter().take(SHOWN).map(Shape::to_string).collect();
                let end = match items.len() {
                    1 => ",",
                    0..=SHOWN => "",
                    _ => ", ...",
                };
                write!(f, "({}{end})", shown.join(", "))
            }
            Shape::Static(object) => f.write_str(&object.describe()),
        }
    }
}

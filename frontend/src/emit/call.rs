//! A call of a library function, and the checks of its arguments.

use kdrv_dialects::Diagnostic;

use super::Emitter;
use super::value::Value;
use crate::syntax::{Name, Range};

/// A call whose arguments have been evaluated.
#[derive(Clone, Copy)]
pub struct Call<'a, 'm> {
    /// The function's usual path, such as `cuda.atomic.add`.
    pub path: &'a str,
    /// What the source calls it.
    pub name: &'a str,
    pub positional: &'a [Value<'m>],
    pub keywords: &'a [(Name, Value<'m>)],
    /// Where each argument was written: the positional ones, and then the keywords.
    pub ranges: &'a [Range],
}

/// An argument, and where it was written.
#[derive(Clone, Copy)]
pub struct Given<'a, 'm> {
    pub value: &'a Value<'m>,
    pub range: Range,
}

impl<'m> Emitter<'_, 'm> {
    /// The arguments of a function that takes no keywords.
    pub(super) fn positional<'a>(&self, call: &Call<'a, 'm>) -> Result<&'a [Value<'m>], Diagnostic> {
        match call.keywords {
            [] => Ok(call.positional),
            _ => Err(self.error(format!("`{}` takes no keywords in a kernel", call.name))),
        }
    }

    /// The arguments for the `required` parameters and for the `optional` ones, by position or by keyword.
    pub(super) fn arguments<'a, const N: usize, const M: usize>(
        &self,
        call: &Call<'a, 'm>,
        required: [&str; N],
        optional: [&str; M],
    ) -> Result<([Given<'a, 'm>; N], [Option<Given<'a, 'm>>; M]), Diagnostic> {
        let slots = self.slots(call, &[&required[..], &optional].concat(), N)?;
        let needed = std::array::from_fn(|slot| slots[slot].expect("no required argument is missing"));
        Ok((needed, std::array::from_fn(|slot| slots[N + slot])))
    }

    /// The argument for each of `parameters`, of which the first so many are `required`.
    pub(super) fn slots<'a>(
        &self,
        call: &Call<'a, 'm>,
        parameters: &[&str],
        required: usize,
    ) -> Result<Vec<Option<Given<'a, 'm>>>, Diagnostic> {
        let most = parameters.len();
        if call.positional.len() > most {
            let wanted = if required == most { most.to_string() } else { format!("{required} to {most}") };
            return Err(self.arity(call.name, &wanted, call.positional));
        }
        let given = |value, place: usize| Given { value, range: call.ranges.get(place).copied().unwrap_or(self.here) };
        let mut slots: Vec<_> = (0..most).map(|place| Some(given(call.positional.get(place)?, place))).collect();
        for (place, (name, value)) in call.keywords.iter().enumerate() {
            let slot = parameters.iter().position(|parameter| *parameter == &**name);
            let slot = slot.ok_or_else(|| self.error(format!("`{}` has no parameter `{name}`", call.name)))?;
            if slots[slot].replace(given(value, call.positional.len() + place)).is_some() {
                return Err(self.error(format!("`{}` is given `{name}` twice", call.name)));
            }
        }
        match slots[..required].iter().position(Option::is_none) {
            Some(missing) => {
                Err(self.error(format!("`{}` is given no value for `{}`", call.name, parameters[missing])))
            }
            None => Ok(slots),
        }
    }

    pub(super) fn arity(&self, name: &str, wanted: &str, given: &[Value<'m>]) -> Diagnostic {
        let noun = if wanted == "1" { "argument" } else { "arguments" };
        self.error(format!("`{name}` takes {wanted} {noun} in a kernel, but is given {}", given.len()))
    }

    /// The error for arguments of the wrong types.
    pub(super) fn refuse_call(&self, call: &Call<'_, 'm>) -> Diagnostic {
        self.refuse_operands(call.name, &call.positional.iter().collect::<Vec<_>>())
    }
}

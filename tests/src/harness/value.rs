//! What a script's expressions evaluate to.

use std::{cmp::Ordering, rc::Rc};

use kdrv_runtime::Scalar;

use super::{Outcome, memory::View, number::Number};

#[derive(Clone, Debug)]
pub enum Value {
    Number(Number),
    /// The result of a conversion such as `float32(2)`. Its type matters only as a kernel's argument.
    Typed(Number, Scalar),
    Type(Scalar),
    Text(Rc<str>),
    /// A list or a tuple.
    List(Rc<[Value]>),
    Array(View),
}

impl From<i128> for Value {
    fn from(value: i128) -> Self {
        Self::Number(Number::Int(value))
    }
}

impl From<f64> for Value {
    fn from(value: f64) -> Self {
        Self::Number(Number::Float(value))
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Number(Number::Bool(value))
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Self::List(items.into_iter().collect())
    }
}

impl Value {
    pub fn number(&self) -> Outcome<Number> {
        match self {
            Self::Number(number) | Self::Typed(number, _) => Ok(*number),
            _ => Err(self.is_not("a number")),
        }
    }

    pub fn integer<T: TryFrom<i128>>(&self) -> Outcome<T> {
        self.number()?.whole().and_then(|value| value.try_into().ok()).ok_or_else(|| self.is_not("a fitting integer"))
    }

    /// One integer, or a tuple of them.
    pub fn integers<T: TryFrom<i128>>(&self) -> Outcome<Vec<T>> {
        match self {
            Self::List(items) => items.iter().map(Self::integer).collect(),
            _ => Ok(vec![self.integer()?]),
        }
    }

    pub fn text(&self) -> Outcome<&str> {
        if let Self::Text(text) = self { Ok(text) } else { Err(self.is_not("a string")) }
    }

    pub fn is_true(&self) -> Outcome<bool> {
        Ok(self.number()?.is_true())
    }

    pub fn compare(&self, other: &Self) -> Outcome<Option<Ordering>> {
        match (self, other) {
            (Self::List(left), Self::List(right)) => {
                let mut pairs = left.iter().zip(right.iter()).map(|(a, b)| a.compare(b));
                let difference = pairs.find(|order| *order != Ok(Some(Ordering::Equal)));
                difference.unwrap_or(Ok(Some(left.len().cmp(&right.len()))))
            }
            (Self::Type(a), Self::Type(b)) => Ok((a == b).then_some(Ordering::Equal)),
            _ => Ok(self.number()?.compare(other.number()?)),
        }
    }

    pub fn is_not(&self, wanted: &str) -> String {
        let found = match self {
            Self::Number(number) | Self::Typed(number, _) => number.to_string(),
            Self::Type(scalar) => format!("the type {scalar}"),
            Self::Text(text) => format!("{text:?}"),
            Self::List(_) => "a list".into(),
            Self::Array(_) => "an array".into(),
        };
        format!("{found} is not {wanted}")
    }
}

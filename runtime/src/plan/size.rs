//! Sizes that follow from a call's arguments, and what a plan assumes of those arguments.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Arg, DeviceArray, Number, Scalar};

/// A count, which saturates.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Size {
    Fixed(u64),
    /// An axis of an array argument: its position, and the axis.
    Extent(usize, usize),
    /// The value of an integer argument.
    Given(usize),
    Product(Vec<Size>),
    /// The quotient, rounded up; 0 for a divisor of 0.
    Over(Box<[Size; 2]>),
    Plus(Box<[Size; 2]>),
    /// The difference, or 0.
    Less(Box<[Size; 2]>),
    Least(Box<[Size; 2]>),
    Most(Box<[Size; 2]>),
}

impl Size {
    pub const ONE: Size = Size::Fixed(1);

    pub fn product(factors: impl IntoIterator<Item = Size>) -> Size {
        let mut factors: Vec<_> = factors.into_iter().filter(|factor| *factor != Size::ONE).collect();
        if factors.len() > 1 { Size::Product(factors) } else { factors.pop().unwrap_or(Size::ONE) }
    }

    pub fn times(self, other: impl Into<Size>) -> Size {
        Size::product([self, other.into()])
    }

    pub fn over(self, other: impl Into<Size>) -> Size {
        let other = other.into();
        if other == Size::ONE { self } else { Size::Over(Box::new([self, other])) }
    }

    pub fn plus(self, other: impl Into<Size>) -> Size {
        Size::Plus(Box::new([self, other.into()]))
    }

    pub fn less(self, other: impl Into<Size>) -> Size {
        Size::Less(Box::new([self, other.into()]))
    }

    pub fn at_most(self, other: impl Into<Size>) -> Size {
        Size::Least(Box::new([self, other.into()]))
    }

    pub fn at_least(self, other: impl Into<Size>) -> Size {
        Size::Most(Box::new([self, other.into()]))
    }

    /// What does not exist counts as 0.
    pub fn of(&self, args: &[impl Shaped]) -> u64 {
        let both = |pair: &[Size; 2]| (pair[0].of(args), pair[1].of(args));
        match self {
            Size::Fixed(count) => *count,
            Size::Extent(at, axis) => args.get(*at).and_then(|arg| arg.shape().get(*axis)).map_or(0, |&n| n as u64),
            Size::Given(at) => args.get(*at).map_or(0, Shaped::count),
            Size::Product(factors) => factors.iter().map(|factor| factor.of(args)).fold(1, u64::saturating_mul),
            Size::Over(pair) => Some(both(pair)).filter(|(_, by)| *by > 0).map_or(0, |(n, by)| n.div_ceil(by)),
            Size::Plus(pair) => pair[0].of(args).saturating_add(pair[1].of(args)),
            Size::Less(pair) => pair[0].of(args).saturating_sub(pair[1].of(args)),
            Size::Least(pair) => pair[0].of(args).min(pair[1].of(args)),
            Size::Most(pair) => pair[0].of(args).max(pair[1].of(args)),
        }
    }
}

impl From<usize> for Size {
    fn from(count: usize) -> Size {
        Size::Fixed(count as u64)
    }
}

/// An argument, as far as a plan depends on it.
pub trait Shaped {
    /// Empty for a scalar.
    fn shape(&self) -> &[usize];
    /// The value of a scalar that is a count.
    fn count(&self) -> u64;
    fn order(&self) -> Order;
}

impl Shaped for Arg<'_> {
    fn shape(&self) -> &[usize] {
        self.array().map_or(&[], DeviceArray::shape)
    }

    fn count(&self) -> u64 {
        match self {
            Arg::Scalar(number) => Number::cast(*number, Scalar::U64).parts()[0],
            Arg::Array(_) => 0,
        }
    }

    fn order(&self) -> Order {
        self.array().map_or_else(Order::default, Order::of)
    }
}

/// An argument that is imagined, to plan ahead of time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Example {
    pub shape: Vec<usize>,
    pub order: Order,
    pub count: u64,
}

impl Example {
    pub fn of(arg: &impl Shaped) -> Example {
        Example { shape: arg.shape().to_vec(), order: arg.order(), count: arg.count() }
    }
}

impl Shaped for Example {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn count(&self) -> u64 {
        self.count
    }

    fn order(&self) -> Order {
        self.order.clone()
    }
}

/// How an array lies in memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    /// The axes whose extent is not 1, from the longest stride to the shortest.
    pub axes: Vec<usize>,
    /// Whether it is contiguous in that order.
    pub dense: bool,
}

impl Order {
    pub fn of(array: &DeviceArray) -> Order {
        let (shape, strides) = (array.shape(), array.strides());
        let mut axes: Vec<_> = (0..shape.len()).filter(|&axis| shape[axis] != 1).collect();
        if array.is_empty() {
            return Order { axes, dense: true };
        }
        // An axis that repeats one element is the best to walk last.
        axes.sort_by_key(|&axis| std::cmp::Reverse(strides[axis].unsigned_abs().wrapping_sub(1)));
        let mut expected = array.element().bytes() as isize;
        let dense = axes.iter().rev().all(|&axis| {
            let next = expected.saturating_mul(shape[axis] as isize);
            strides[axis] == std::mem::replace(&mut expected, next)
        });
        Order { axes, dense }
    }
}

/// Something that the planner asked about its example, with the answer. A call that answers otherwise needs another plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Assumption {
    Order { argument: usize, is: Order },
    AtMost { size: Size, limit: u64, holds: bool },
    Multiple { size: Size, of: u64, holds: bool },
}

impl Assumption {
    pub fn holds(&self, args: &[impl Shaped]) -> bool {
        match self {
            Assumption::Order { argument, is } => args.get(*argument).is_some_and(|arg| arg.order() == *is),
            Assumption::AtMost { size, limit, holds } => (size.of(args) <= *limit) == *holds,
            Assumption::Multiple { size, of, holds } => size.of(args).is_multiple_of(*of) == *holds,
        }
    }
}

/// A size in words, given the name of each argument.
pub struct Spelt<'a>(pub &'a Size, pub &'a [String]);

impl fmt::Display for Spelt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |at: &usize| self.1.get(*at).map_or("?", String::as_str);
        let list = |sizes: &[Size], gap| {
            sizes.iter().map(|size| Spelt(size, self.1).to_string()).collect::<Vec<_>>().join(gap)
        };
        match self.0 {
            Size::Fixed(count) => write!(f, "{count}"),
            Size::Extent(at, axis) => write!(f, "{}.shape[{axis}]", name(at)),
            Size::Given(at) => f.write_str(name(at)),
            Size::Product(factors) => f.write_str(&list(factors, " * ")),
            Size::Over(pair) => write!(f, "ceildiv({})", list(&pair[..], ", ")),
            Size::Plus(pair) => write!(f, "({})", list(&pair[..], " + ")),
            Size::Less(pair) => write!(f, "({})", list(&pair[..], " - ")),
            Size::Least(pair) => write!(f, "min({})", list(&pair[..], ", ")),
            Size::Most(pair) => write!(f, "max({})", list(&pair[..], ", ")),
        }
    }
}

//! Intervals of integers.

use std::fmt;

use kdrv_dialects::{BinaryOp, Predicate, Scalar};

/// The integers from `low` to `high`, inclusive. Never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    pub fn new(low: impl Into<i128>, high: impl Into<i128>) -> Range {
        Range { low: low.into(), high: high.into() }
    }

    pub fn point(value: impl Into<i128> + Copy) -> Range {
        Range::new(value, value)
    }

    /// Every value of a boolean or integer type.
    pub fn of(ty: Scalar) -> Range {
        let bits = ty.bits().min(64);
        match ty {
            Scalar::Bool => Range::new(0, 1),
            _ if ty.is_unsigned() => Range::new(0, (1i128 << bits) - 1),
            _ => Range::new(-(1i128 << (bits - 1)), (1i128 << (bits - 1)) - 1),
        }
    }

    pub fn as_point(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn contains(self, value: i128) -> bool {
        self.low <= value && value <= self.high
    }

    pub fn fits(self, ty: Scalar) -> bool {
        Range::of(ty).contains(self.low) && Range::of(ty).contains(self.high)
    }

    pub fn union(self, other: Range) -> Range {
        Range::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// `self` if they have nothing in common, which happens only in code that never runs.
    pub fn intersect(self, other: Range) -> Range {
        let (low, high) = (self.low.max(other.low), self.high.min(other.high));
        if low <= high { Range { low, high } } else { self }
    }

    pub fn shifted(self, by: i128) -> Range {
        Range::new(self.low + by, self.high + by)
    }

    /// A range that holds both, with each end that had to move taken to the next of a few stops, so that loops settle.
    pub fn widened(self, other: Range, ty: Scalar) -> Range {
        let all = Range::of(ty);
        let lows = [0, -1, i32::MIN.into(), all.low].into_iter().filter(|&low| low <= other.low).max();
        let highs = [i32::MAX.into(), 1 << 62, all.high].into_iter().filter(|&high| high >= other.high).min();
        let low = if other.low < self.low { lows.unwrap_or(all.low) } else { self.low };
        let high = if other.high > self.high { highs.unwrap_or(all.high) } else { self.high };
        Range::new(low.max(all.low), high.min(all.high))
    }

    /// The results of `op` on unbounded integers, where they can be bounded. `bits` is the width of the operands.
    pub fn apply(self, op: BinaryOp, other: Range, bits: u32) -> Option<Range> {
        let corners = |f: fn(i128, i128) -> i128| {
            let ends =
                [f(self.low, other.low), f(self.low, other.high), f(self.high, other.low), f(self.high, other.high)];
            ends.map(Range::point).into_iter().reduce(Range::union)
        };
        let is_shift = other.low >= 0 && other.high < bits.into();
        match op {
            BinaryOp::Add => corners(i128::saturating_add),
            BinaryOp::Sub => corners(i128::saturating_sub),
            BinaryOp::Mul => corners(i128::saturating_mul),
            BinaryOp::Min => corners(i128::min),
            BinaryOp::Max => corners(i128::max),
            BinaryOp::FloorDiv if other.low > 0 => corners(i128::div_euclid),
            BinaryOp::FloorDiv if other.low == 0 => Some(self.union(Range::point(0))),
            BinaryOp::Mod if other.low >= 0 && self.low >= 0 => {
                Some(Range::new(0, self.high.min((other.high - 1).max(0))))
            }
            BinaryOp::Mod => Some(Range::new((other.low + 1).min(0), (other.high - 1).max(0))),
            BinaryOp::Shl if is_shift => corners(|value, by| value.saturating_mul(1 << by)),
            BinaryOp::Shr if is_shift => corners(|value, by| value >> by),
            BinaryOp::Shr => Some(self.union(Range::point(0)).union(Range::point(self.low.clamp(-1, 0)))),
            BinaryOp::And if self.low >= 0 && other.low >= 0 => Some(Range::new(0, self.high.min(other.high))),
            BinaryOp::And if self.low >= 0 => Some(Range::new(0, self.high)),
            BinaryOp::And if other.low >= 0 => Some(Range::new(0, other.high)),
            BinaryOp::Or | BinaryOp::Xor if self.low >= 0 && other.low >= 0 => {
                Some(Range::new(0, (self.high.max(other.high) as u128 + 1).next_power_of_two() as i128 - 1))
            }
            _ => None,
        }
    }

    /// The outcome of the comparison, if it is the same for all members.
    pub fn compare(self, predicate: Predicate, other: Range) -> Option<bool> {
        let always = |predicate| match predicate {
            Predicate::Eq => self.as_point().is_some() && self == other,
            Predicate::Ne => self.high < other.low || other.high < self.low,
            Predicate::Lt | Predicate::Le => predicate.holds(self.high, other.low),
            Predicate::Gt | Predicate::Ge => predicate.holds(self.low, other.high),
        };
        if always(predicate) { Some(true) } else { always(predicate.negated()).then_some(false) }
    }

    /// The members for which the comparison holds with some member of `other`.
    pub fn given(self, predicate: Predicate, other: Range) -> Range {
        self.intersect(match predicate {
            Predicate::Eq => other,
            Predicate::Ne if other.as_point() == Some(self.low) => Range { low: self.low + 1, ..self },
            Predicate::Ne if other.as_point() == Some(self.high) => Range { high: self.high - 1, ..self },
            Predicate::Ne => self,
            Predicate::Lt => Range { high: other.high - 1, ..self },
            Predicate::Le => Range { high: other.high, ..self },
            Predicate::Gt => Range { low: other.low + 1, ..self },
            Predicate::Ge => Range { low: other.low, ..self },
        })
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}, {}]", self.low, self.high)
    }
}

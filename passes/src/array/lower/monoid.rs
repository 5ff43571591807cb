//! Each aggregate as a state, which any two parts of its input combine into.
//!
//! | Aggregate | State |
//! |---|---|
//! | `sum` | The sum, or those of the real and imaginary parts |
//! | `prod` | The value; or for floats a fraction and its exponent, as a part of the product may be out of range |
//! | `min`, `max` | The value |
//! | `argmin`, `argmax` | The value and its position |
//! | `deviance` | The count, one element, the mean less that element, and the deviance, combined as by Chan, Golub and LeVeque. A rounded mean would lose the digits in which the elements differ |
//! | `custom` | The value, and whether there is one |

use kdrv_dialects::{Aggregate, BinaryOp, Builder, Const, Op, Predicate, Scalar, UnaryOp, Value, ValueMap};

use super::scaling::Format;

pub type State<'m> = Vec<Value<'m>>;

#[derive(Clone, Copy)]
pub struct Monoid<'m> {
    op: Op<'m>,
    kind: Aggregate,
    element: Scalar,
}

impl<'m> Monoid<'m> {
    /// That of an `array.reduce` or an `array.scan`.
    pub fn of(op: Op<'m>) -> Self {
        Monoid { op, kind: op.aggregate(), element: op.operand(0).element() }
    }

    pub fn identity(self, b: Builder<'m>) -> State<'m> {
        let number = |value| b.constant(self.element, Const::Int(value));
        match self.kind {
            Aggregate::Sum => self.lift(b, number(0), || b.i64(0)),
            Aggregate::Prod => [number(1)].into_iter().chain(self.scaling().map(|_| b.i64(0))).collect(),
            Aggregate::Min | Aggregate::Max => vec![self.worst(b)],
            Aggregate::Argmin | Aggregate::Argmax => vec![self.worst(b), b.i64(i64::MAX)],
            Aggregate::Deviance => vec![number(0); 4],
            Aggregate::Custom => vec![number(0), b.bool(false)],
        }
    }

    /// The state of one element.
    pub fn lift(self, b: Builder<'m>, cell: Value<'m>, position: impl FnOnce() -> Value<'m>) -> State<'m> {
        match self.kind {
            Aggregate::Sum if self.element.is_complex() => vec![b.real(cell), b.imag(cell)],
            Aggregate::Argmin | Aggregate::Argmax => vec![cell, position()],
            Aggregate::Prod if let Some(format) = self.scaling() => format.split(b, cell).into(),
            // An infinity has no deviance.
            Aggregate::Deviance => {
                vec![b.float(self.element, 1.0), cell, b.float(self.element, 0.0), b.sub(cell, cell)]
            }
            Aggregate::Custom => vec![cell, b.bool(true)],
            _ => vec![cell],
        }
    }

    /// `state` where `holds`, and otherwise the identity.
    pub fn masked(self, b: Builder<'m>, holds: Value<'m>, state: &State<'m>) -> State<'m> {
        choose(b, holds, state, &self.identity(b))
    }

    pub fn combine(self, b: Builder<'m>, one: &State<'m>, other: &State<'m>) -> State<'m> {
        let is_bool = self.element == Scalar::Bool;
        match self.kind {
            Aggregate::Sum | Aggregate::Max if is_bool => vec![b.or(one[0], other[0])],
            Aggregate::Prod | Aggregate::Min if is_bool => vec![b.and(one[0], other[0])],
            Aggregate::Sum => one.iter().zip(other).map(|(&x, &y)| b.add(x, y)).collect(),
            Aggregate::Prod if let Some(format) = self.scaling() => {
                let [fraction, exponent] = format.split(b, b.mul(one[0], other[0]));
                vec![fraction, b.add(b.add(one[1], other[1]), exponent)]
            }
            Aggregate::Prod => vec![b.mul(one[0], other[0])],
            Aggregate::Min | Aggregate::Max => {
                choose(b, b.or(b.cmp(self.better(), one[0], other[0]), is_nan(b, one[0])), one, other)
            }
            Aggregate::Argmin | Aggregate::Argmax => {
                let (x, y, is_first) = (one[0], other[0], b.cmp(Predicate::Lt, one[1], other[1]));
                let by_value = b.or(b.cmp(self.better(), x, y), b.and(b.cmp(Predicate::Eq, x, y), is_first));
                choose(b, b.or(by_value, b.and(is_nan(b, x), b.or(b.not(is_nan(b, y)), is_first))), one, other)
            }
            Aggregate::Deviance => {
                let count = b.add(one[0], other[0]);
                let gap = b.add(b.sub(other[1], one[1]), b.sub(other[2], one[2]));
                let share =
                    b.binary(BinaryOp::Div, other[0], b.binary(BinaryOp::Max, count, b.float(self.element, 1.0)));
                // In this order an empty side gives 0, even where the square of the gap overflows.
                let between = b.mul(b.mul(gap, b.mul(one[0], share)), gap);
                let is_empty = b.cmp(Predicate::Eq, one[0], b.float(self.element, 0.0));
                let origin = b.select(is_empty, other[1], one[1]);
                let mean = b.select(is_empty, other[2], b.add(one[2], b.mul(gap, share)));
                vec![count, origin, mean, b.add(b.add(one[3], other[3]), between)]
            }
            Aggregate::Custom => {
                let apply = |b: Builder<'m>| {
                    let mut map = ValueMap::default();
                    map.set_all(&self.op.body().arguments(), &[one[0], other[0]]);
                    b.copy_body(self.op.body(), &mut map)
                };
                let value = b.if_else(b.and(one[1], other[1]), apply, |b| vec![b.select(one[1], one[0], other[0])]);
                vec![value[0], b.or(one[1], other[1])]
            }
        }
    }

    /// Combines them in pairs.
    pub fn combine_all(self, b: Builder<'m>, states: &[State<'m>]) -> State<'m> {
        match states {
            [] => self.identity(b),
            [only] => only.clone(),
            _ => {
                let (first, second) = states.split_at(states.len() / 2);
                self.combine(b, &self.combine_all(b, first), &self.combine_all(b, second))
            }
        }
    }

    pub fn finish(self, b: Builder<'m>, state: &State<'m>) -> Value<'m> {
        match self.kind {
            Aggregate::Sum if self.element.is_complex() => b.complex(state[0], state[1]),
            Aggregate::Argmin | Aggregate::Argmax => state[1],
            Aggregate::Prod if let Some(format) = self.scaling() => format.join(b, state[0], state[1]),
            Aggregate::Deviance => state[3],
            _ => state[0],
        }
    }

    /// What a loop carries: a state, and for a float sum what rounding has added to it, so that its error does not grow
    /// with the length of the loop.
    pub fn start(self, b: Builder<'m>) -> State<'m> {
        self.identity(b).repeat(1 + usize::from(self.is_compensated()))
    }

    pub fn absorb(self, b: Builder<'m>, carried: &State<'m>, state: &State<'m>) -> State<'m> {
        if !self.is_compensated() {
            return self.combine(b, carried, state);
        }
        let step = |part: usize| {
            let (sum, term) = (carried[part], b.sub(state[part], carried[state.len() + part]));
            let (next, ty) = (b.add(sum, term), sum.element());
            let excess = b.sub(b.sub(next, sum), term);
            let is_finite = b.cmp(Predicate::Lt, b.unary(UnaryOp::Abs, excess), b.float(ty, f64::INFINITY));
            (next, b.select(is_finite, excess, b.float(ty, 0.0)))
        };
        let (sums, excesses): (Vec<_>, Vec<_>) = (0..state.len()).map(step).unzip();
        [sums, excesses].concat()
    }

    /// The state that a loop has carried.
    pub fn settle(self, carried: &State<'m>) -> State<'m> {
        carried[..carried.len() / (1 + usize::from(self.is_compensated()))].to_vec()
    }

    /// Whether `combine` gives the same bits for its operands in either order.
    pub fn is_symmetric(self) -> bool {
        self.kind == Aggregate::Sum || self.kind.is_position()
    }

    fn scaling(self) -> Option<Format> {
        Format::of(self.element)
    }

    fn is_compensated(self) -> bool {
        self.kind == Aggregate::Sum && (self.element.is_float() || self.element.is_complex())
    }

    fn better(self) -> Predicate {
        if matches!(self.kind, Aggregate::Min | Aggregate::Argmin) { Predicate::Lt } else { Predicate::Gt }
    }

    /// The value that no other loses to.
    fn worst(self, b: Builder<'m>) -> Value<'m> {
        let (ty, is_greatest) = (self.element, self.better() == Predicate::Lt);
        if ty.is_float() {
            return b.float(ty, if is_greatest { f64::INFINITY } else { f64::NEG_INFINITY });
        }
        let least = if ty.is_signed() { -1i128 << (ty.bits() - 1) } else { 0 };
        b.constant(ty, Const::Int(if is_greatest { least + (1 << ty.bits()) - 1 } else { least }))
    }
}

pub fn choose<'m>(b: Builder<'m>, holds: Value<'m>, one: &State<'m>, other: &State<'m>) -> State<'m> {
    one.iter().zip(other).map(|(&x, &y)| b.select(holds, x, y)).collect()
}

fn is_nan<'m>(b: Builder<'m>, value: Value<'m>) -> Value<'m> {
    if value.element().is_float() { b.cmp(Predicate::Ne, value, value) } else { b.bool(false) }
}

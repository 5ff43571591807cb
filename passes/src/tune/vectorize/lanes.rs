//! How values and control flow differ between the lanes of one physical thread.

use kdrv_dialects::{BinaryOp, IndexKind, Op, UnaryOp, Value, View};

use crate::analysis::{Analysis, Atom, Varies, whole_type};

/// Conditions share parts, so a deep walk could take exponential time.
const MAX_CONDITION_DEPTH: usize = 10;

/// Which logical threads share a physical one.
#[derive(Clone, Copy, Debug)]
pub struct Grouping {
    /// The logical axis along which they lie.
    pub axis: usize,
    pub count: usize,
    /// The distance from one to the next.
    pub spacing: usize,
    /// The logical block shape.
    pub block: [u32; 3],
}

impl Grouping {
    /// Whether the lanes always belong to one logical block.
    pub fn is_within_block(&self) -> bool {
        self.count == 1 || (self.block[self.axis] as usize).is_multiple_of(self.count * self.spacing)
    }
}

/// How the lanes go through a branch or a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// All take the same path.
    Uniform,
    /// An `if` on thread indices, such as a bounds guard: nearly always, all take the same path.
    Guard,
    /// A `for` that each lane starts a little later than the one before, such as a grid-stride loop.
    Staggered,
    /// Each takes its own path.
    Divergent,
}

#[derive(Clone, Copy)]
pub struct Lanes<'a, 'm> {
    pub analysis: &'a Analysis<'a, 'm>,
    pub grouping: Grouping,
}

impl<'m> Lanes<'_, 'm> {
    pub fn differ(&self, value: Value<'m>) -> bool {
        self.analysis.varies(value).meets(self.mask())
    }

    fn mask(&self) -> Varies {
        let Grouping { axis, .. } = self.grouping;
        Varies::thread(axis) | if self.grouping.is_within_block() { Varies::NONE } else { Varies::block(axis) }
    }

    /// What an integer gains, modulo 2^64, from one logical thread to the next, if that is a constant.
    pub fn step(&self, value: Value<'m>) -> Option<i64> {
        if !self.differ(value) {
            return Some(0);
        }
        whole_type(value).filter(|ty| ty.is_integer())?;
        let (form, own) = (self.analysis.form(value), Atom::Index(IndexKind::Global, self.grouping.axis));
        let is_even =
            form.terms.iter().all(|&(atom, _)| atom == own || !self.analysis.atom_varies(atom).meets(self.mask()));
        is_even.then(|| form.factor(own))
    }

    /// Whether an integer rises or falls evenly over the lanes, without wrapping.
    pub fn is_linear(&self, value: Value<'m>) -> bool {
        let (range, span) = (self.analysis.range(value), (self.grouping.count * self.grouping.spacing) as i128);
        self.step(value)
            .is_some_and(|step| step == 0 || range.high - range.low + i128::from(step).abs() * span < 1 << 63)
    }

    pub fn control(&self, op: Op<'m>) -> Control {
        match op.view() {
            View::If(condition) if !self.differ(condition) => Control::Uniform,
            View::If(condition) if self.is_guard(condition, MAX_CONDITION_DEPTH) => Control::Guard,
            View::For { start, stop, step } if !self.differ(stop) && !self.differ(step) => {
                let leave =
                    op.body().terminator().filter(|end| end.name() == "simt.next_unless").map(|end| end.operand(0));
                let rises = self.analysis.range_in(step, op.parent_block()).low > 0 && self.step(start) > Some(0);
                match leave {
                    _ if !self.differ(start) && !leave.is_some_and(|leave| self.differ(leave)) => Control::Uniform,
                    None if rises && self.is_linear(start) => Control::Staggered,
                    _ => Control::Divergent,
                }
            }
            View::While if !self.differ(op.body().yielded()[0]) => Control::Uniform,
            _ => Control::Divergent,
        }
    }

    fn is_guard(&self, condition: Value<'m>, depth: usize) -> bool {
        match condition.view() {
            _ if !self.differ(condition) => true,
            _ if depth == 0 => false,
            View::Binary(BinaryOp::And | BinaryOp::Or, lhs, rhs) => {
                self.is_guard(lhs, depth - 1) && self.is_guard(rhs, depth - 1)
            }
            View::Unary(UnaryOp::Not, operand) => self.is_guard(operand, depth - 1),
            View::Cmp(_, lhs, rhs) => self.step(lhs).is_some() && self.step(rhs).is_some(),
            _ => false,
        }
    }
}

//! The branches and loops that lanes go through together.

use kdrv_dialects::{BarrierKind, BinaryOp, Block, Builder, Op, Predicate, Scalar, UnaryOp, Value, View};

use super::jam::Jam;
use crate::analysis::Range;
use crate::tune::atomics::is_ticket;

impl<'m> Jam<'_, 'm> {
    /// The lanes' copies of `values`: one for each lane where its partner in `shape` differs between them, else one.
    fn gather(&self, values: &[Value<'m>], shape: &[Value<'m>]) -> Vec<Value<'m>> {
        let copies = |(&value, &partner)| self.maps[..self.width(partner)].iter().map(move |map| map.get(value));
        values.iter().zip(shape).flat_map(copies).collect()
    }

    /// The reverse of `gather`.
    fn scatter(&mut self, shape: &[Value<'m>], mut copies: &[Value<'m>]) {
        for &value in shape {
            let (own, rest) = copies.split_at(self.width(value));
            self.maps.iter_mut().zip(own.iter().cycle()).for_each(|(map, &copy)| map.set(value, copy));
            copies = rest;
        }
    }

    fn width(&self, value: Value<'m>) -> usize {
        if self.lanes.differ(value) { self.maps.len() } else { 1 }
    }

    /// A new block whose arguments stand for `arguments`.
    fn open(&mut self, b: Builder<'m>, arguments: &[Value<'m>]) -> Builder<'m> {
        let types: Vec<_> = arguments.iter().flat_map(|&value| vec![value.ty(); self.width(value)]).collect();
        let inner = b.nested(&types);
        self.scatter(arguments, &inner.block().arguments());
        inner
    }

    /// One arm of an `if`, for lanes that all take it.
    fn arm(&mut self, b: Builder<'m>, op: Op<'m>, holds: bool) -> (Block<'m>, Vec<Value<'m>>) {
        let inner = b.nested(&[]);
        let Some(arm) = op.regions()[usize::from(!holds)] else { return (inner.block(), Vec::new()) };
        self.block(inner, arm);
        (inner.block(), self.gather(&arm.yielded(), &op.results()))
    }

    pub(super) fn uniform_if(&mut self, b: Builder<'m>, op: Op<'m>) {
        let (then, otherwise) = (self.arm(b, op, true), self.arm(b, op, false));
        let results = b.if_(self.maps[0].get(op.operand(0)), (then.0, &then.1), (otherwise.0, &otherwise.1));
        self.scatter(&op.results(), &results);
    }

    /// `if all lanes pass: in step / elif none does: in step / else: one by one`.
    pub(super) fn guard(&mut self, b: Builder<'m>, op: Op<'m>) {
        let mut rest = b.nested(&[]);
        self.each_lane_seldom(rest, op, |_, _| ());
        // A block that takes one path as a whole can draw its tickets as a whole.
        let by_block = self.in_step_with_block.contains(&op.parent_block()) && op.walk().into_iter().any(is_ticket);
        self.in_step_with_block.extend(op.blocks().into_iter().filter(|_| by_block));
        let mut values = self.gather(&op.results(), &op.results());
        for holds in [false, true] {
            if op.regions()[usize::from(!holds)]
                .is_some_and(|arm| arm.first_op().is_some_and(|first| first.next().is_some()) || !values.is_empty())
            {
                let (outer, in_step) = (b.nested(&[]), self.arm(b, op, holds));
                let mut in_all = self.in_all_lanes(outer, op.operand(0), holds);
                if by_block {
                    in_all = outer.cast(outer.voting_barrier(BarrierKind::And, in_all), Scalar::Bool);
                }
                values = outer.if_(in_all, (in_step.0, &in_step.1), (rest.block(), &values));
                rest = outer;
            }
        }
        rest.block().ops().into_iter().for_each(|op| b.take(op));
        self.scatter(&op.results(), &values);
    }

    /// Whether `condition` is `holds` in every lane.
    fn in_all_lanes(&self, b: Builder<'m>, condition: Value<'m>, holds: bool) -> Value<'m> {
        let last = self.maps.len() - 1;
        let deciding = match (condition.view(), holds) {
            _ if !self.lanes.differ(condition) => vec![0],
            (View::Binary(BinaryOp::And, lhs, rhs), true) | (View::Binary(BinaryOp::Or, lhs, rhs), false) => {
                return b.and(self.in_all_lanes(b, lhs, holds), self.in_all_lanes(b, rhs, holds));
            }
            (View::Unary(UnaryOp::Not, operand), _) => return self.in_all_lanes(b, operand, !holds),
            (View::Cmp(predicate, lhs, rhs), _)
                if let (Some(left), Some(right)) = (self.lanes.rises(lhs), self.lanes.rises(rhs)) =>
            {
                // An order holds in every lane if it does where the sides are closest.
                let gap = |&lane: &usize| left[lane] - right[lane];
                match if holds { predicate } else { predicate.negated() } {
                    Predicate::Lt | Predicate::Le => (0..=last).max_by_key(gap).into_iter().collect(),
                    Predicate::Gt | Predicate::Ge => (0..=last).min_by_key(gap).into_iter().collect(),
                    Predicate::Eq | Predicate::Ne => (0..=last).collect(),
                }
            }
            _ => (0..=last).collect(),
        };
        let in_lane =
            |lane: usize| if holds { self.maps[lane].get(condition) } else { b.not(self.maps[lane].get(condition)) };
        deciding.into_iter().map(in_lane).fold(b.bool(true), |all, next| b.and(all, next))
    }

    pub(super) fn uniform_for(&mut self, b: Builder<'m>, op: Op<'m>) {
        let (operands, arguments) = (op.operands(), op.body().arguments());
        let start = self.gather(&operands[3..], &arguments[1..]);
        let inner = self.open(b, &arguments);
        self.block(inner, op.body());
        let yielded = op.body().yielded();
        let (leave, next) = yielded.split_at(yielded.len() + 1 - arguments.len());
        let (leave, next) = (leave.first().map(|&leave| self.maps[0].get(leave)), self.gather(next, &arguments[1..]));
        let results =
            b.for_([0, 1, 2].map(|bound| self.maps[0].get(operands[bound])), &start, (inner.block(), &next), leave);
        self.scatter(&op.results(), &results);
    }

    pub(super) fn uniform_while(&mut self, b: Builder<'m>, op: Op<'m>) {
        let (test, body) = (op.blocks()[0], op.blocks()[1]);
        let start = self.gather(&op.operands(), &test.arguments());
        let new_test = self.open(b, &test.arguments());
        self.block(new_test, test);
        let (condition, passed) =
            (self.maps[0].get(test.yielded()[0]), self.gather(&test.yielded()[1..], &op.results()));
        let new_body = self.open(b, &body.arguments());
        self.block(new_body, body);
        let next = self.gather(&body.yielded(), &test.arguments());
        let results = b.while_(&start, (new_test.block(), &passed), condition, (new_body.block(), &next));
        self.scatter(&op.results(), &results);
    }

    /// The lanes stay in step while the last of them is in range. Then each finishes alone.
    pub(super) fn staggered_for(&mut self, b: Builder<'m>, op: Op<'m>) {
        let (operands, arguments) = (op.operands(), op.body().arguments());
        let rises = self.lanes.rises(operands[0]).unwrap_or_default();
        let last = (0..rises.len()).max_by_key(|&lane| rises[lane]).unwrap_or(0);
        let [start, stop, step] = [0, 1, 2].map(|bound| self.maps[last].get(operands[bound]));
        let ty = start.scalar().unwrap_or(Scalar::I64);
        // Stopping a step short of the type's end keeps the next counter from overflowing.
        let stop = b.binary(BinaryOp::Min, stop, b.sub(b.int(ty, Range::of(ty).high), step));
        let carried = [vec![start], self.gather(&operands[3..], &arguments[1..])].concat();

        let inner = b.nested(&[start].iter().chain(&carried).map(|value| value.ty()).collect::<Vec<_>>());
        let new_arguments = inner.block().arguments();
        self.spread(inner, arguments[0], new_arguments[0], last);
        self.scatter(&arguments[1..], &new_arguments[2..]);
        self.block(inner, op.body());
        let next =
            [vec![inner.add(new_arguments[0], step)], self.gather(&op.body().yielded(), &arguments[1..])].concat();
        let results = b.for_([start, stop, step], &carried, (inner.block(), &next), None);

        let (progress, count) = (b.sub(results[0], start), self.maps.len());
        self.each_lane_seldom(b, op, |rest, lane| {
            let mut operands = rest.operands();
            operands[0] = Builder::before(rest).add(operands[0], progress);
            operands[3..]
                .iter_mut()
                .zip(results[1..].chunks(count))
                .for_each(|(own, all)| *own = all[lane.unwrap_or(0)]);
            rest.set_operands(&operands);
            rest.set_rolled(true);
        });
    }
}

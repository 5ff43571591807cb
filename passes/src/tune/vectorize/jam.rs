//! Copies a block for several lanes at once, an op at a time.
//!
//! A value on which the lanes agree is computed once. Where they may part ways, each runs its own copy of the branch or
//! the loop, and they are in step again after it.

use kdrv_dialects::{BinaryOp, Block, Builder, Effect, Op, Predicate, Scalar, Type, UnaryOp, Value, ValueMap, View};

use super::lanes::{Control, Lanes};
use crate::analysis::Range;

pub struct Jam<'a, 'm> {
    lanes: Lanes<'a, 'm>,
    /// For each lane, what stands for each value of the source.
    maps: Vec<ValueMap<'m>>,
    /// The parameters, and the first lane's thread indices.
    given: ValueMap<'m>,
}

impl<'a, 'm> Jam<'a, 'm> {
    pub fn new(lanes: Lanes<'a, 'm>, given: ValueMap<'m>) -> Jam<'a, 'm> {
        Jam { lanes, maps: vec![given.clone(); lanes.grouping.count], given }
    }

    /// Copies all of `block` but its terminator.
    pub fn block(&mut self, b: Builder<'m>, block: Block<'m>) {
        for op in block.body() {
            let b = b.at(op.location());
            match (op.view(), op.regions().is_empty()) {
                (_, true) => self.plain(b, op),
                (view, false) => match (view, self.lanes.control(op)) {
                    (View::If(_), Control::Uniform) => self.uniform_if(b, op),
                    (View::For { .. }, Control::Uniform) => self.uniform_for(b, op),
                    (_, Control::Uniform) => self.uniform_while(b, op),
                    (_, Control::Guard) => self.guard(b, op),
                    (_, Control::Staggered) => self.staggered_for(b, op),
                    (_, Control::Divergent) => self.each_lane(b, op),
                },
            }
        }
    }

    fn plain(&mut self, b: Builder<'m>, op: Op<'m>) {
        let results = op.results();
        let is_shared = !op.operands().iter().chain(&results).any(|&value| self.lanes.differ(value));
        let step =
            results.first().filter(|_| op.own_effect() == Effect::Pure).and_then(|&result| self.lanes.step(result));
        if !is_shared && step.is_none() {
            return self.each_lane(b, op);
        }
        let first = match op.view() {
            View::Index(..) => vec![self.given.get(op.result())],
            _ => b.copy(op, &mut self.maps[0]).results(),
        };
        for (&result, first) in results.iter().zip(first) {
            self.spread(b, result, first, 0);
        }
    }

    /// Gives each lane its `value`, which is even across them and is `known` in lane `from`.
    fn spread(&mut self, b: Builder<'m>, value: Value<'m>, known: Value<'m>, from: usize) {
        for lane in 0..self.maps.len() {
            let own = self.moved(b, value, known, b.i64(lane as i64 - from as i64));
            self.maps[lane].set(value, own);
        }
    }

    /// What `value` is `distance` lanes further on than one where it is `known`.
    fn moved(&self, b: Builder<'m>, value: Value<'m>, known: Value<'m>, distance: Value<'m>) -> Value<'m> {
        match (self.lanes.step(value), value.scalar()) {
            (Some(step), Some(ty)) if step != 0 => {
                let step = b.i64(step.wrapping_mul(self.lanes.grouping.spacing as i64));
                b.add(known, b.cast(b.mul(distance, step), ty))
            }
            _ => known,
        }
    }

    fn each_lane(&mut self, b: Builder<'m>, op: Op<'m>) {
        for lane in 0..self.maps.len() {
            let mut map = std::mem::take(&mut self.maps[lane]);
            self.copy_for_lane(b, op, &mut map, b.i64(lane as i64));
            self.maps[lane] = map;
        }
    }

    fn copy_for_lane(&self, b: Builder<'m>, op: Op<'m>, map: &mut ValueMap<'m>, lane: Value<'m>) -> Op<'m> {
        let copy = b.copy(op, map);
        for (source, copied) in
            op.walk().into_iter().zip(copy.walk()).filter(|(op, _)| matches!(op.view(), View::Index(..)))
        {
            copied.replace_with(&[self.moved(
                Builder::before(copy),
                source.result(),
                self.given.get(source.result()),
                lane,
            )]);
        }
        copy
    }

    /// Runs `op` for one lane after another, on a path that is seldom taken: in a loop where possible, to keep it short.
    fn each_lane_seldom(&mut self, b: Builder<'m>, op: Op<'m>, adjust: impl Fn(Op<'m>, Option<usize>)) {
        let inner = b.nested(&[Type::I64]);
        let lane = inner.block().arguments()[0];
        let mut map = ValueMap::default();
        let mut inputs = op.walk().into_iter().flat_map(Op::operands).filter(|value| !value.is_defined_inside(op));
        if op.results().is_empty() && inputs.all(|input| self.recompute(inner, input, &mut map, lane)) {
            adjust(self.copy_for_lane(inner, op, &mut map, lane), None);
            b.for_([0, self.maps.len() as i64, 1].map(|bound| b.i64(bound)), &[], (inner.block(), &[]), None);
            inner.block().parent_op().into_iter().for_each(|rolled| rolled.set_rolled(true));
            return;
        }
        inner.block().ops().into_iter().for_each(Op::erase);
        for lane in 0..self.maps.len() {
            let mut map = std::mem::take(&mut self.maps[lane]);
            adjust(self.copy_for_lane(b, op, &mut map, b.i64(lane as i64)), Some(lane));
            self.maps[lane] = map;
        }
    }

    /// Adds to `map` what `value` is in a lane chosen at run time, if it follows from the thread indices.
    fn recompute(&self, b: Builder<'m>, value: Value<'m>, map: &mut ValueMap<'m>, lane: Value<'m>) -> bool {
        if map.contains(value) {
            return true;
        }
        if self.lanes.step(value).is_some() {
            map.set(value, self.moved(b, value, self.maps[0].get(value), lane));
            return true;
        }
        let op = value.defining_op().filter(|op| op.own_effect() == Effect::Pure && op.regions().is_empty());
        op.filter(|op| op.operands().into_iter().all(|operand| self.recompute(b, operand, map, lane)))
            .map(|op| b.copy(op, map))
            .is_some()
    }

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

    fn uniform_if(&mut self, b: Builder<'m>, op: Op<'m>) {
        let (then, otherwise) = (self.arm(b, op, true), self.arm(b, op, false));
        let results = b.if_(self.maps[0].get(op.operand(0)), (then.0, &then.1), (otherwise.0, &otherwise.1));
        self.scatter(&op.results(), &results);
    }

    /// `if all lanes pass: in step / elif none does: in step / else: one by one`.
    fn guard(&mut self, b: Builder<'m>, op: Op<'m>) {
        let mut rest = b.nested(&[]);
        self.each_lane_seldom(rest, op, |_, _| ());
        let mut values = self.gather(&op.results(), &op.results());
        for holds in [false, true] {
            if op.regions()[usize::from(!holds)]
                .is_some_and(|arm| arm.first_op().is_some_and(|first| first.next().is_some()) || !values.is_empty())
            {
                let (outer, in_step) = (b.nested(&[]), self.arm(b, op, holds));
                values = outer.if_(
                    self.in_all_lanes(outer, op.operand(0), holds),
                    (in_step.0, &in_step.1),
                    (rest.block(), &values),
                );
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
            (View::Cmp(predicate, lhs, rhs), _) if self.lanes.is_linear(lhs) && self.lanes.is_linear(rhs) => {
                // The difference of the sides is linear, so an order holds everywhere if it does where it is closest.
                let gap_grows = self.lanes.step(lhs) > self.lanes.step(rhs);
                match if holds { predicate } else { predicate.negated() } {
                    Predicate::Lt | Predicate::Le => vec![if gap_grows { last } else { 0 }],
                    Predicate::Gt | Predicate::Ge => vec![if gap_grows { 0 } else { last }],
                    Predicate::Eq | Predicate::Ne => (0..=last).collect(),
                }
            }
            _ => (0..=last).collect(),
        };
        let in_lane =
            |lane: usize| if holds { self.maps[lane].get(condition) } else { b.not(self.maps[lane].get(condition)) };
        deciding.into_iter().map(in_lane).fold(b.bool(true), |all, next| b.and(all, next))
    }

    fn uniform_for(&mut self, b: Builder<'m>, op: Op<'m>) {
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

    fn uniform_while(&mut self, b: Builder<'m>, op: Op<'m>) {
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
    fn staggered_for(&mut self, b: Builder<'m>, op: Op<'m>) {
        let (operands, arguments, last) = (op.operands(), op.body().arguments(), self.maps.len() - 1);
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

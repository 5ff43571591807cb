//! Copies a block for several lanes at once, an op at a time.
//!
//! A value on which the lanes agree is computed once. Where they may part ways, each runs its own copy of the branch or
//! the loop, and they are in step again after it.

use kdrv_dialects::{BinaryOp, Block, Builder, Effect, Op, Type, Value, ValueMap, View};

use super::lanes::{Control, Lanes};

pub struct Jam<'a, 'm> {
    pub(super) lanes: Lanes<'a, 'm>,
    /// For each lane, what stands for each value of the source.
    pub(super) maps: Vec<ValueMap<'m>>,
    /// The parameters, and the first lane's thread indices.
    given: ValueMap<'m>,
    /// The source's blocks whose copies every thread of a physical block runs, or none does.
    pub(super) in_step_with_block: Vec<Block<'m>>,
}

/// How far one lane is from another, along each axis.
#[derive(Clone, Copy)]
enum Distance<'m> {
    Known([i64; 3]),
    Computed([Value<'m>; 3]),
}

impl<'a, 'm> Jam<'a, 'm> {
    pub fn new(lanes: Lanes<'a, 'm>, given: ValueMap<'m>, in_step_with_block: Vec<Block<'m>>) -> Jam<'a, 'm> {
        Jam { maps: vec![given.clone(); lanes.grouping.count()], lanes, given, in_step_with_block }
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
        let is_even = op.own_effect() == Effect::Pure && results.len() == 1 && self.lanes.steps(results[0]).is_some();
        if !is_shared && !is_even {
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
    pub(super) fn spread(&mut self, b: Builder<'m>, value: Value<'m>, known: Value<'m>, from: usize) {
        let (steps, origin) = (self.lanes.steps(value).unwrap_or_default(), self.lanes.grouping.offset(from));
        for (lane, map) in self.maps.iter_mut().enumerate() {
            let offset = self.lanes.grouping.offset(lane);
            map.set(value, moved(b, known, steps, Distance::Known([0, 1, 2].map(|axis| offset[axis] - origin[axis]))));
        }
    }

    fn each_lane(&mut self, b: Builder<'m>, op: Op<'m>) {
        self.each_lane_adjusted(b, op, |_, _| ());
    }

    fn each_lane_adjusted(&mut self, b: Builder<'m>, op: Op<'m>, adjust: impl Fn(Op<'m>, Option<usize>)) {
        for lane in 0..self.maps.len() {
            let mut map = std::mem::take(&mut self.maps[lane]);
            adjust(self.copy_for_lane(b, op, &mut map, Distance::Known(self.lanes.grouping.offset(lane))), Some(lane));
            self.maps[lane] = map;
        }
    }

    fn copy_for_lane(&self, b: Builder<'m>, op: Op<'m>, map: &mut ValueMap<'m>, lane: Distance<'m>) -> Op<'m> {
        let copy = b.copy(op, map);
        for (source, copied) in op.walk().into_iter().zip(copy.walk()).filter(|(op, _)| op.name() == "simt.index") {
            let steps = self.lanes.steps(source.result()).unwrap_or_default();
            copied.replace_with(&[moved(Builder::before(copy), self.given.get(source.result()), steps, lane)]);
        }
        copy
    }

    /// Runs `op` for one lane after another, on a path that is seldom taken: in a loop where possible, to keep it short.
    pub(super) fn each_lane_seldom(&mut self, b: Builder<'m>, op: Op<'m>, adjust: impl Fn(Op<'m>, Option<usize>)) {
        let inner = b.nested(&[Type::I64]);
        let lane = self.distance(inner, inner.block().arguments()[0]);
        let mut map = ValueMap::default();
        let mut inputs = op.walk().into_iter().flat_map(Op::operands).filter(|value| !value.is_defined_inside(op));
        if op.results().is_empty() && inputs.all(|input| self.recompute(inner, input, &mut map, lane)) {
            adjust(self.copy_for_lane(inner, op, &mut map, lane), None);
            b.for_([0, self.maps.len() as i64, 1].map(|bound| b.i64(bound)), &[], (inner.block(), &[]), None);
            inner.block().parent_op().into_iter().for_each(|rolled| rolled.set_rolled(true));
        } else {
            inner.block().ops().into_iter().for_each(Op::erase);
            self.each_lane_adjusted(b, op, adjust);
        }
    }

    /// `Grouping::offset`, at run time.
    fn distance(&self, b: Builder<'m>, mut lane: Value<'m>) -> Distance<'m> {
        let (runs, mut offset) = (&self.lanes.grouping.runs, [b.i64(0); 3]);
        for (position, run) in runs.iter().enumerate() {
            let count = b.i64(run.count as i64);
            let place = if position + 1 == runs.len() { lane } else { b.binary(BinaryOp::Mod, lane, count) };
            offset[run.axis] = b.add(offset[run.axis], b.mul(place, b.i64(run.spacing as i64)));
            lane = b.binary(BinaryOp::FloorDiv, lane, count);
        }
        Distance::Computed(offset)
    }

    /// Adds to `map` what `value` is in a lane chosen at run time, if it follows from the thread indices.
    fn recompute(&self, b: Builder<'m>, value: Value<'m>, map: &mut ValueMap<'m>, lane: Distance<'m>) -> bool {
        if map.contains(value) {
            return true;
        }
        if let Some(steps) = self.lanes.steps(value) {
            map.set(value, moved(b, self.maps[0].get(value), steps, lane));
            return true;
        }
        let op = value.defining_op().filter(|op| op.own_effect() == Effect::Pure && op.regions().is_empty());
        op.filter(|op| op.operands().into_iter().all(|operand| self.recompute(b, operand, map, lane)))
            .map(|op| b.copy(op, map))
            .is_some()
    }
}

/// What an integer with these steps is at `distance` from a lane where it is `known`.
fn moved<'m>(b: Builder<'m>, known: Value<'m>, steps: [i64; 3], distance: Distance<'m>) -> Value<'m> {
    let Some(ty) = known.scalar().filter(|_| steps != [0; 3]) else { return known };
    match distance {
        Distance::Known(offset) => b.add(
            known,
            b.int(ty, (0..3).fold(0i64, |sum, axis| sum.wrapping_add(offset[axis].wrapping_mul(steps[axis])))),
        ),
        Distance::Computed(offset) => {
            (0..3).fold(known, |sum, axis| b.add(sum, b.cast(b.mul(offset[axis], b.i64(steps[axis])), ty)))
        }
    }
}

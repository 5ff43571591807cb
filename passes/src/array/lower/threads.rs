//! Counting, looping, and combining states across the threads of a block.

use kdrv_dialects::{BinaryOp, Builder, IndexKind, Predicate, Scalar, ShuffleKind, Space, Value};

use super::monoid::{Monoid, State};
use crate::array::geometry::{THREADS, WARP};

/// Arithmetic on `si64` counts.
pub trait Counting<'m> {
    fn count_of(self, count: usize) -> Value<'m>;
    fn div_mod(self, dividend: Value<'m>, divisor: Value<'m>) -> (Value<'m>, Value<'m>);
    fn div_up(self, dividend: Value<'m>, divisor: Value<'m>) -> Value<'m>;
    /// `high * scale + low`.
    fn scaled(self, high: Value<'m>, scale: usize, low: Value<'m>) -> Value<'m>;
    /// The index, or else the last one that there is, and whether it is the index. A load there needs no branch.
    fn clamped(self, index: Value<'m>, extent: Value<'m>) -> (Value<'m>, Value<'m>);
    fn equals_zero(self, count: Value<'m>) -> Value<'m>;
    /// A loop that carries several states, and is not unrolled.
    fn fold(
        self,
        bounds: [Value<'m>; 3],
        carried: Vec<State<'m>>,
        body: impl FnOnce(Builder<'m>, Value<'m>, Vec<State<'m>>) -> Vec<State<'m>>,
    ) -> Vec<State<'m>>;
}

impl<'m> Counting<'m> for Builder<'m> {
    fn count_of(self, count: usize) -> Value<'m> {
        self.i64(count as i64)
    }

    fn div_mod(self, dividend: Value<'m>, divisor: Value<'m>) -> (Value<'m>, Value<'m>) {
        // A divisor of 0 comes only with no work, and one that is known to be positive is cheaper.
        let divisor = self.binary(BinaryOp::Max, divisor, self.i64(1));
        (self.binary(BinaryOp::FloorDiv, dividend, divisor), self.binary(BinaryOp::Mod, dividend, divisor))
    }

    fn div_up(self, dividend: Value<'m>, divisor: Value<'m>) -> Value<'m> {
        let divisor = self.binary(BinaryOp::Max, divisor, self.i64(1));
        self.div_mod(self.add(dividend, self.sub(divisor, self.i64(1))), divisor).0
    }

    fn scaled(self, high: Value<'m>, scale: usize, low: Value<'m>) -> Value<'m> {
        self.add(self.mul(high, self.count_of(scale)), low)
    }

    fn clamped(self, index: Value<'m>, extent: Value<'m>) -> (Value<'m>, Value<'m>) {
        let last = self.sub(self.binary(BinaryOp::Max, extent, self.i64(1)), self.i64(1));
        (self.binary(BinaryOp::Min, index, last), self.cmp(Predicate::Lt, index, extent))
    }

    fn equals_zero(self, count: Value<'m>) -> Value<'m> {
        self.cmp(Predicate::Eq, count, self.i64(0))
    }

    fn fold(
        self,
        bounds: [Value<'m>; 3],
        carried: Vec<State<'m>>,
        body: impl FnOnce(Builder<'m>, Value<'m>, Vec<State<'m>>) -> Vec<State<'m>>,
    ) -> Vec<State<'m>> {
        let flat = carried.concat();
        let inner = self.nested(&[bounds[0]].iter().chain(&flat).map(|value| value.ty()).collect::<Vec<_>>());
        let arguments = inner.block().arguments();
        let next = body(inner, arguments[0], shaped_like(&carried, &arguments[1..])).concat();
        let results = self.for_(bounds, &flat, (inner.block(), &next), None);
        inner.block().parent_op().inspect(|op| op.set_rolled(true));
        shaped_like(&carried, &results)
    }
}

/// The values, cut into states as long as those of `model`.
pub fn shaped_like<'m>(model: &[State<'m>], values: &[Value<'m>]) -> Vec<State<'m>> {
    let mut rest = values.iter().copied();
    model.iter().map(|state| rest.by_ref().take(state.len()).collect()).collect()
}

/// Another lane's state. The whole warp must come here.
pub fn shuffle<'m>(b: Builder<'m>, kind: ShuffleKind, state: &[Value<'m>], lane: Value<'m>) -> State<'m> {
    let one = |&value: &Value<'m>| match value.element() {
        ty if ty.is_complex() => {
            let parts = shuffle(b, kind, &[b.real(value), b.imag(value)], lane);
            b.complex(parts[0], parts[1])
        }
        ty => {
            let word = if ty.bytes() >= 4 {
                ty
            } else if ty.is_float() {
                Scalar::F32
            } else {
                Scalar::I32
            };
            b.cast(b.shuffle(kind, b.int(Scalar::U32, u32::MAX), b.cast(value, word), b.cast(lane, Scalar::U32)), ty)
        }
    };
    state.iter().map(one).collect()
}

/// Shared memory for `slots` states. All that hold one type at one position are the same memory.
pub fn shared_for<'m>(b: Builder<'m>, state: &State<'m>, slots: usize) -> State<'m> {
    let array = |(position, part): (usize, &Value<'m>)| {
        b.alloc(Space::Shared, part.element(), &[slots], 16, &format!("{slots} of {} at {position}", part.element()))
    };
    state.iter().enumerate().map(array).collect()
}

pub fn load_state<'m>(b: Builder<'m>, arrays: &State<'m>, indices: &[Value<'m>]) -> State<'m> {
    arrays.iter().map(|&array| b.load(array, indices)).collect()
}

pub fn store_state<'m>(b: Builder<'m>, state: &State<'m>, arrays: &State<'m>, indices: &[Value<'m>]) {
    state.iter().zip(arrays).for_each(|(&part, &array)| _ = b.store(part, array, indices));
}

/// The combination of the states of each `count` neighbouring threads, in each of them. The whole block must come here.
pub fn across_lanes<'m>(b: Builder<'m>, monoid: Monoid<'m>, state: State<'m>, count: usize) -> State<'m> {
    let state = within_warp(b, monoid, state, 1, count.min(WARP));
    if count <= WARP {
        return state;
    }
    let ((warp, lane), warps) = (b.div_mod(thread(b), b.count_of(WARP)), b.count_of(count / WARP));
    let slots = shared_for(b, &state, WARP);
    b.when(b.equals_zero(lane), |b| store_state(b, &state, &slots, &[warp]));
    b.barrier();
    let own = load_state(b, &slots, &[b.add(b.mul(b.div_mod(warp, warps).0, warps), b.div_mod(lane, warps).1)]);
    b.barrier();
    within_warp(b, monoid, own, 1, count / WARP)
}

/// The combination of the states of the threads that are a multiple of `lanes` apart, in a block of the usual size.
pub fn across_groups<'m>(b: Builder<'m>, monoid: Monoid<'m>, state: State<'m>, lanes: usize) -> State<'m> {
    if lanes >= THREADS {
        return state;
    }
    let (state, apart) = (within_warp(b, monoid, state, lanes, WARP), lanes.max(WARP));
    let (slots, first) = (shared_for(b, &state, THREADS), b.div_mod(thread(b), b.count_of(apart)).1);
    store_state(b, &state, &slots, &[thread(b)]);
    b.barrier();
    let each = |offset| load_state(b, &slots, &[b.add(first, b.count_of(offset))]);
    let all: Vec<_> = (0..THREADS).step_by(apart).map(each).collect();
    b.barrier();
    monoid.combine_all(b, &all)
}

/// Exchanges at each distance from `nearest` to below `span`.
fn within_warp<'m>(b: Builder<'m>, monoid: Monoid<'m>, state: State<'m>, nearest: usize, span: usize) -> State<'m> {
    let distances = std::iter::successors(Some(nearest), |distance| Some(distance * 2));
    distances.take_while(|&distance| distance < span).fold(state, |state, distance| {
        monoid.combine(b, &state, &shuffle(b, ShuffleKind::Xor, &state, b.count_of(distance)))
    })
}

pub fn thread(b: Builder<'_>) -> Value<'_> {
    b.cast(b.index(IndexKind::Thread, 0), Scalar::I64)
}

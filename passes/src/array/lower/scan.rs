//! The kernels of a scan. Some threads go along each line together, and carry its running state.
//!
//! Where lines are too few to fill the GPU, each is cut into chunks. A first kernel then takes the aggregate of each
//! chunk, and the second starts each from those before it.

use kdrv_dialects::{BinaryOp, Builder, IndexKind, Predicate, ShuffleKind, Value};
use kdrv_runtime::plan::Size;

use super::cells::Cells;
use super::finish::Partials;
use super::kernel::{Kernel, Launch};
use super::monoid::{Monoid, State, choose};
use super::pass::{Pass, joined};
use super::sweep::Run;
use super::threads::{Counting, across_lanes, load_state, shared_for, shuffle, store_state, thread};
use crate::array::geometry::{Level, SPLIT_BLOCKS, THREADS, WARP};

/// The neighbouring cells that a thread takes in one step.
const CELLS: usize = 8;
/// Each thread of a chunk reads its share of the aggregates before it, so they must be few.
const MOST_CHUNKS_FOR_A_LANE: usize = 512;

struct Scan<'a, 'm> {
    pass: &'a Pass<'a, 'm>,
    monoid: Monoid<'m>,
    lanes: usize,
    chunks: Size,
    /// The cells that are sure to be inside or outside together.
    vector: usize,
}

/// Where a thread works.
struct Seat<'m> {
    line: Value<'m>,
    chunk: Value<'m>,
    lane: Value<'m>,
    is_needed: Value<'m>,
}

pub fn lower<'m>(pass: &Pass<'_, 'm>, lanes: usize, is_split: bool) {
    let geometry = &pass.geometry;
    let (lines, length) = (geometry.size(&geometry.rows), geometry.size(&geometry.columns));
    let wanted = Size::from(SPLIT_BLOCKS * THREADS / lanes).over(lines.clone()).at_most(MOST_CHUNKS_FOR_A_LANE * lanes);
    let chunks = if is_split { length.clone().over(lanes * CELLS * 4).at_most(wanted) } else { Size::ONE };
    let vector = if lanes > 1 && pass.lowering.shapes.is_multiple(&length, 4) { 4 } else { 1 };
    let blocks = lines.times(chunks.clone()).over(THREADS / lanes);
    let monoid = Monoid::of(geometry.nest.roots[0].op);
    let mut partials = Partials::new(pass, Level::Row, chunks.clone());
    let scan = Scan { pass, monoid, lanes, chunks, vector };

    if is_split {
        let kernel = Kernel::new(pass.lowering, pass.op);
        let (b, seat) = (kernel.b, scan.seat(&kernel));
        let carried = scan.walk(&kernel, &seat, monoid.start(b), |b, _, _, states, carried| {
            monoid.absorb(b, &carried, &monoid.combine_all(b, &states))
        });
        let state = across_lanes(b, monoid, monoid.settle(&carried), lanes);
        let is_leader = b.and(seat.is_needed, b.equals_zero(seat.lane));
        b.when(is_leader, |b| partials.store(&kernel, b, 0, &state, [seat.line, seat.chunk]));
        kernel.launch(Launch::new(
            blocks.clone(),
            THREADS,
            "takes the aggregate of each chunk of the next step".into(),
        ));
    }
    let kernel = Kernel::new(pass.lowering, pass.op);
    let seat = scan.seat(&kernel);
    let before =
        if is_split { partials.gather(&kernel, 0, seat.line, seat.chunk, lanes) } else { monoid.identity(kernel.b) };
    scan.walk(&kernel, &seat, before, |b, cells, runs, mut states, carried| {
        for at in 1..states.len() {
            states[at] = monoid.combine(b, &states[at - 1], &states[at]);
        }
        let (earlier, all) = scan.exchange(b, states[CELLS - 1].clone());
        let before = monoid.combine(b, &carried, &earlier);
        for (point, state) in runs.iter().flat_map(|(_, points)| points).zip(&states) {
            cells.define(&geometry.nest.roots[0].output, point, monoid.finish(b, &monoid.combine(b, &before, state)));
        }
        pass.store(b, cells, Level::Cell, runs);
        monoid.combine(b, &carried, &all)
    });
    let how = if lanes == 1 { "a thread along each line".into() } else { format!("{lanes} threads along each line") };
    kernel.launch(Launch::new(blocks, THREADS, pass.summary(&how)));
}

impl<'m> Scan<'_, 'm> {
    fn seat(&self, kernel: &Kernel<'_, 'm>) -> Seat<'m> {
        let (b, geometry) = (kernel.b, &self.pass.geometry);
        let (group, lane) = b.div_mod(thread(b), b.count_of(self.lanes));
        let lines = geometry.size(&geometry.rows);
        let number = b.scaled(kernel.index(IndexKind::Block), THREADS / self.lanes, group);
        let (number, is_needed) = b.clamped(number, kernel.size(b, &lines.clone().times(self.chunks.clone())));
        let (chunk, line) =
            if self.chunks == Size::ONE { (b.i64(0), number) } else { b.div_mod(number, kernel.size(b, &lines)) };
        Seat { line, chunk, lane, is_needed }
    }

    /// The loop along a chunk. `step` gets the thread's cells, their states and what is carried.
    fn walk(
        &self,
        kernel: &Kernel<'_, 'm>,
        seat: &Seat<'m>,
        start: State<'m>,
        step: impl FnOnce(Builder<'m>, &mut Cells<'_, 'm>, &[Run<'m>], Vec<State<'m>>, State<'m>) -> State<'m>,
    ) -> State<'m> {
        let (b, pass, geometry) = (kernel.b, self.pass, &self.pass.geometry);
        let line = pass.points(kernel, b, &geometry.rows, seat.line, 1).remove(0);
        let length = kernel.size(b, &geometry.size(&geometry.columns));
        let steps = b.div_up(length, b.count_of(self.lanes * CELLS));
        let each = b.div_up(steps, kernel.size(b, &self.chunks));
        let first = b.mul(seat.chunk, each);
        let bounds = [first, b.binary(BinaryOp::Min, b.add(first, each), steps), b.i64(1)];
        let carried = b.fold(bounds, vec![start], |b, counter, mut carried| {
            let (own, vectors) =
                (b.scaled(counter, self.lanes, seat.lane), b.div_mod(length, b.count_of(self.vector)).0);
            let run = |offset: usize| {
                let (flat, inside) = b.clamped(b.scaled(own, CELLS / self.vector, b.count_of(offset)), vectors);
                let points = pass.points(kernel, b, &geometry.columns, flat, self.vector);
                (b.and(inside, seat.is_needed), points.iter().map(|point| joined(&line, point)).collect())
            };
            let runs: Vec<Run<'m>> = (0..CELLS / self.vector).map(run).collect();
            let (mut cells, mut states) = (Cells::new(kernel, pass.op), Vec::new());
            for (inside, point) in
                runs.iter().flat_map(|(inside, points)| points.iter().map(move |point| (*inside, point)))
            {
                let cell = cells.at(b, &geometry.nest.roots[0].input, point);
                states.push(self.monoid.masked(b, inside, &self.monoid.lift(b, cell, || b.i64(0))));
            }
            vec![step(b, &mut cells, &runs, states, carried.remove(0))]
        });
        carried.concat()
    }

    /// The combination of the states of the threads before this one in its line, and that of all of them.
    fn exchange(&self, b: Builder<'m>, own: State<'m>) -> (State<'m>, State<'m>) {
        let monoid = self.monoid;
        if self.lanes == 1 {
            return (monoid.identity(b), own);
        }
        let (warp, lane) = b.div_mod(thread(b), b.count_of(WARP));
        let from_below = |state: &State<'m>, distance: usize| {
            let exists = b.cmp(Predicate::Ge, lane, b.count_of(distance));
            monoid.masked(b, exists, &shuffle(b, ShuffleKind::Up, state, b.count_of(distance)))
        };
        let running =
            (0..WARP.ilog2()).fold(own, |state, bit| monoid.combine(b, &from_below(&state, 1 << bit), &state));
        let in_warp = from_below(&running, 1);
        if self.lanes == WARP {
            return (in_warp, shuffle(b, ShuffleKind::Index, &running, b.count_of(WARP - 1)));
        }
        let slots = shared_for(b, &running, WARP);
        b.when(b.cmp(Predicate::Eq, lane, b.count_of(WARP - 1)), |b| store_state(b, &running, &slots, &[warp]));
        b.barrier();
        let (mut earlier, mut all) = (monoid.identity(b), monoid.identity(b));
        for other in 0..THREADS / WARP {
            all = monoid.combine(b, &all, &load_state(b, &slots, &[b.count_of(other)]));
            earlier = choose(b, b.cmp(Predicate::Gt, warp, b.count_of(other)), &all, &earlier);
        }
        b.barrier();
        (monoid.combine(b, &earlier, &in_warp), all)
    }
}

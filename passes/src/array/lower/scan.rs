//! The kernels of scans. Some threads go along each line together, and carry its running states and its aggregates.
//!
//! Where lines are too few to fill the GPU, each is cut into chunks. A first kernel then takes the aggregate of each
//! chunk, and the second starts each from those before it.

use kdrv_dialects::{BinaryOp, Builder, IndexKind, Predicate, ShuffleKind, Value};
use kdrv_runtime::plan::Size;

use super::cells::Cells;
use super::finish::Partials;
use super::kernel::{Kernel, Launch};
use super::monoid::{Monoid, State, choose};
use super::pass::{Pass, Run, joined};
use super::threads::{Counting, across_lanes, load_state, shared_for, shuffle, store_state, thread};
use crate::array::geometry::{Level, SCAN_CELLS, SPLIT_BLOCKS, THREADS, WARP};
use crate::array::nest::{Role, Root};

/// Each thread of a chunk reads its share of the aggregates before it, so they must be few.
const MOST_CHUNKS_FOR_A_LANE: usize = 512;

/// Roots, each with its position.
type Roots<'r, 'm> = [(usize, &'r Root<'m>)];

struct Scan<'a, 'm> {
    pass: &'a Pass<'a, 'm>,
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
    let chunks = if is_split { length.clone().over(lanes * SCAN_CELLS * 4).at_most(wanted) } else { Size::ONE };
    let vector = if lanes > 1 && pass.lowering.shapes.is_multiple(&length, 4) { 4 } else { 1 };
    let blocks = lines.times(chunks.clone()).over(THREADS / lanes);
    let scan = Scan { pass, lanes, chunks, vector };
    let running: Vec<_> = geometry.roots(Role::Scan, Level::Cell).collect();
    let reducing: Vec<_> = geometry.roots(Role::Reduce, Level::Row).collect();
    let [mut earlier, mut totals] = [(); 2].map(|()| Partials::new(pass, Level::Row, scan.chunks.clone()));

    if is_split {
        let kernel = Kernel::new(pass.lowering, pass.op);
        let seat = scan.seat(&kernel);
        let carried = scan.walk(&kernel, &seat, starts(kernel.b, &running), |b, cells, runs, carried| {
            scan.absorb(b, cells, runs, &running, &carried)
        });
        scan.leave(&kernel, &seat, &running, &carried, &mut earlier);
        let summary = "takes the aggregate of each chunk of the next step";
        kernel.launch(Launch::new(blocks.clone(), THREADS, summary.into()));
    }
    let kernel = Kernel::new(pass.lowering, pass.op);
    let (b, seat) = (kernel.b, scan.seat(&kernel));
    let before = running.iter().map(|&(position, root)| match is_split {
        true => earlier.gather(&kernel, position, seat.line, seat.chunk, lanes),
        false => Monoid::of(root.op).identity(b),
    });
    let start = before.chain(starts(b, &reducing)).collect();
    let carried = scan.walk(&kernel, &seat, start, |b, cells, runs, carried| {
        // Every load is issued before the first exchange between threads.
        let states: Vec<_> = running.iter().map(|(_, root)| pass.states(b, cells, root, runs)).collect();
        let advance = |((&(_, root), states), before)| scan.advance(b, cells, runs, (root, states), before);
        let mut next: Vec<_> = running.iter().zip(states).zip(&carried).map(advance).collect();
        next.extend(scan.absorb(b, cells, runs, &reducing, &carried[running.len()..]));
        pass.store(b, cells, Level::Cell, runs);
        next
    });
    if is_split {
        scan.leave(&kernel, &seat, &reducing, &carried[running.len()..], &mut totals);
    } else {
        scan.conclude(&kernel, &seat, &reducing, &carried[running.len()..]);
    }
    let how = if lanes == 1 { "a thread along each line".into() } else { format!("{lanes} threads along each line") };
    kernel.launch(Launch::new(blocks, THREADS, pass.summary(&how)));
    totals.finish();
}

fn starts<'m>(b: Builder<'m>, roots: &Roots<'_, 'm>) -> Vec<State<'m>> {
    roots.iter().map(|(_, root)| Monoid::of(root.op).start(b)).collect()
}

impl<'m> Seat<'m> {
    fn is_leader(&self, b: Builder<'m>) -> Value<'m> {
        b.and(self.is_needed, b.equals_zero(self.lane))
    }
}

impl<'m> Scan<'_, 'm> {
    /// Defines a scan at the thread's cells, given their states and that of the steps before. Gives that after this step.
    fn advance(
        &self,
        b: Builder<'m>,
        cells: &mut Cells<'_, 'm>,
        runs: &[Run<'m>],
        (root, mut states): (&Root<'m>, Vec<State<'m>>),
        carried: &State<'m>,
    ) -> State<'m> {
        let monoid = Monoid::of(root.op);
        for at in 1..states.len() {
            states[at] = monoid.combine(b, &states[at - 1], &states[at]);
        }
        let (earlier, all) = self.exchange(b, monoid, states[SCAN_CELLS - 1].clone());
        let before = monoid.combine(b, carried, &earlier);
        for (point, state) in runs.iter().flat_map(|(_, points)| points).zip(&states) {
            cells.define(&root.output, point, monoid.finish(b, &monoid.combine(b, &before, state)));
        }
        monoid.combine(b, carried, &all)
    }

    /// What the thread carries for each root, with its cells of this step.
    fn absorb(
        &self,
        b: Builder<'m>,
        cells: &mut Cells<'_, 'm>,
        runs: &[Run<'m>],
        roots: &Roots<'_, 'm>,
        carried: &[State<'m>],
    ) -> Vec<State<'m>> {
        let absorb = |(&(_, root), carried): (&(usize, &Root<'m>), _)| {
            let (monoid, states) = (Monoid::of(root.op), self.pass.states(b, cells, root, runs));
            monoid.absorb(b, carried, &monoid.combine_all(b, &states))
        };
        roots.iter().zip(carried).map(absorb).collect()
    }

    /// The state of the whole chunk, from what its threads have carried.
    fn of_chunk(&self, b: Builder<'m>, root: &Root<'m>, carried: &State<'m>) -> State<'m> {
        let monoid = Monoid::of(root.op);
        across_lanes(b, monoid, monoid.settle(carried), self.lanes)
    }

    /// Leaves each root's state of the chunk for a later kernel.
    fn leave(
        &self,
        kernel: &Kernel<'_, 'm>,
        seat: &Seat<'m>,
        roots: &Roots<'_, 'm>,
        carried: &[State<'m>],
        partials: &mut Partials<'_, 'm>,
    ) {
        for (&(position, root), carried) in roots.iter().zip(carried) {
            let (b, state) = (kernel.b, self.of_chunk(kernel.b, root, carried));
            b.when(seat.is_leader(b), |b| partials.store(kernel, b, position, &state, [seat.line, seat.chunk]));
        }
    }

    /// Stores the aggregates of a line that is one chunk.
    fn conclude(&self, kernel: &Kernel<'_, 'm>, seat: &Seat<'m>, roots: &Roots<'_, 'm>, carried: &[State<'m>]) {
        let (b, pass, mut cells) = (kernel.b, self.pass, Cells::new(kernel, self.pass.op));
        let line = pass.points(kernel, b, &pass.geometry.rows, seat.line, 1);
        for (&(_, root), carried) in roots.iter().zip(carried) {
            cells.define(&root.output, &line[0], Monoid::of(root.op).finish(b, &self.of_chunk(b, root, carried)));
        }
        pass.store(b, &mut cells, Level::Row, &[(seat.is_leader(b), line)]);
    }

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

    /// The loop along a chunk. `step` gets the thread's cells and what is carried.
    fn walk(
        &self,
        kernel: &Kernel<'_, 'm>,
        seat: &Seat<'m>,
        start: Vec<State<'m>>,
        step: impl FnOnce(Builder<'m>, &mut Cells<'_, 'm>, &[Run<'m>], Vec<State<'m>>) -> Vec<State<'m>>,
    ) -> Vec<State<'m>> {
        let (b, pass, geometry) = (kernel.b, self.pass, &self.pass.geometry);
        let line = pass.points(kernel, b, &geometry.rows, seat.line, 1).remove(0);
        let length = kernel.size(b, &geometry.size(&geometry.columns));
        let steps = b.div_up(length, b.count_of(self.lanes * SCAN_CELLS));
        let each = b.div_up(steps, kernel.size(b, &self.chunks));
        let first = b.mul(seat.chunk, each);
        let bounds = [first, b.binary(BinaryOp::Min, b.add(first, each), steps), b.i64(1)];
        b.fold(bounds, start, |b, counter, carried| {
            let (own, vectors) =
                (b.scaled(counter, self.lanes, seat.lane), b.div_mod(length, b.count_of(self.vector)).0);
            let run = |offset: usize| {
                let (flat, inside) = b.clamped(b.scaled(own, SCAN_CELLS / self.vector, b.count_of(offset)), vectors);
                let points = pass.points(kernel, b, &geometry.columns, flat, self.vector);
                (b.and(inside, seat.is_needed), points.iter().map(|point| joined(&line, point)).collect())
            };
            let runs: Vec<Run<'m>> = (0..SCAN_CELLS / self.vector).map(run).collect();
            step(b, &mut Cells::new(kernel, pass.op), &runs, carried)
        })
    }

    /// The combination of the states of the threads before this one in its line, and that of all of them.
    fn exchange(&self, b: Builder<'m>, monoid: Monoid<'m>, own: State<'m>) -> (State<'m>, State<'m>) {
        if self.lanes == 1 {
            return (monoid.identity(b), own);
        }
        let together = self.lanes.min(WARP);
        let (warp, lane) = b.div_mod(thread(b), b.count_of(together));
        let from_below = |state: &State<'m>, distance: usize| {
            let exists = b.cmp(Predicate::Ge, lane, b.count_of(distance));
            monoid.masked(b, exists, &shuffle(b, ShuffleKind::Up, state, b.count_of(distance)))
        };
        let running =
            (0..together.ilog2()).fold(own, |state, bit| monoid.combine(b, &from_below(&state, 1 << bit), &state));
        let in_warp = from_below(&running, 1);
        if self.lanes <= WARP {
            let last = b.or(b.div_mod(thread(b), b.count_of(WARP)).1, b.count_of(together - 1));
            return (in_warp, shuffle(b, ShuffleKind::Index, &running, last));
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

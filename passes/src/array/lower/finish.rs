//! The states that blocks leave of the aggregates that they share, and the small kernel that combines them.
//!
//! No atomic is used, so a sum is grouped in the same way on every run.

use kdrv_dialects::{Builder, IndexKind, Scalar, Value};
use kdrv_runtime::plan::{Operand, Size};

use super::cells::Cells;
use super::kernel::{Kernel, Launch};
use super::monoid::{Monoid, State};
use super::pass::Pass;
use super::threads::{Counting, across_lanes, load_state, store_state, thread};
use crate::array::geometry::{Level, THREADS, WARP};
use crate::array::nest::Var;

/// The parts that a thread loads at once.
const REPEATS: usize = 4;
/// With more outputs than these, each has few enough parts for a warp, and then for a thread.
const MANY_OUTPUTS: [usize; 2] = [2048, 8192];

pub struct Partials<'a, 'm> {
    pass: &'a Pass<'a, 'm>,
    level: Level,
    /// How many states there are of each output.
    parts: Size,
    /// For each root that has been stored, by its position, a buffer for each number of its state.
    buffers: Vec<(usize, Vec<(Operand, Scalar)>)>,
}

impl<'a, 'm> Partials<'a, 'm> {
    pub fn new(pass: &'a Pass<'a, 'm>, level: Level, parts: Size) -> Self {
        Partials { pass, level, parts, buffers: Vec::new() }
    }

    /// `indices` are those of the output and of the part.
    pub fn store(
        &mut self,
        kernel: &Kernel<'_, 'm>,
        b: Builder<'m>,
        root: usize,
        state: &State<'m>,
        indices: [Value<'m>; 2],
    ) {
        if self.buffers.iter().all(|(known, _)| *known != root) {
            let count = self.pass.geometry.size(self.vars()).times(self.parts.clone());
            let buffer = |part: &Value<'m>| (self.pass.lowering.scratch(part.element(), count.clone()), part.element());
            self.buffers.push((root, state.iter().map(buffer).collect()));
        }
        store_state(b, state, &self.arrays(kernel, root), &[self.index(kernel, b, indices)]);
    }

    /// The buffers have one axis, as the extents of a second would be facts of the launch.
    fn index(&self, kernel: &Kernel<'_, 'm>, b: Builder<'m>, [output, part]: [Value<'m>; 2]) -> Value<'m> {
        b.add(b.mul(output, kernel.size(b, &self.parts)), part)
    }

    fn arrays(&self, kernel: &Kernel<'_, 'm>, root: usize) -> State<'m> {
        let buffers = self.buffers.iter().filter(|(known, _)| *known == root).flat_map(|(_, buffers)| buffers);
        buffers.map(|(buffer, element)| kernel.array(buffer.clone(), *element, 1)).collect()
    }

    /// The loops that the outputs run along.
    fn vars(&self) -> &[Var] {
        match self.level {
            Level::Row => &self.pass.geometry.rows,
            Level::Column => &self.pass.geometry.columns,
            _ => &[],
        }
    }

    /// The combination of an output's first `count` parts, in each of its `lanes` threads.
    pub fn gather(
        &self,
        kernel: &Kernel<'_, 'm>,
        root: usize,
        output: Value<'m>,
        count: Value<'m>,
        lanes: usize,
    ) -> State<'m> {
        let (b, arrays) = (kernel.b, self.arrays(kernel, root));
        let (monoid, lane) =
            (Monoid::of(self.pass.geometry.nest.roots[root].op), b.div_mod(thread(b), b.count_of(lanes)).1);
        let carried = b.fold([lane, count, b.count_of(lanes * REPEATS)], vec![monoid.start(b)], |b, first, carried| {
            let part = |repeat: usize| {
                let (part, inside) = b.clamped(b.add(first, b.count_of(repeat * lanes)), count);
                monoid.masked(b, inside, &load_state(b, &arrays, &[self.index(kernel, b, [output, part])]))
            };
            vec![monoid.absorb(b, &carried[0], &monoid.combine_all(b, &(0..REPEATS).map(part).collect::<Vec<_>>()))]
        });
        across_lanes(b, monoid, monoid.settle(&carried[0]), lanes)
    }

    /// Adds the kernel that stores the level's outputs, if any state was left for it.
    pub fn finish(self) {
        let (pass, kernel) = (self.pass, Kernel::new(self.pass.lowering, self.pass.op));
        if self.buffers.is_empty() {
            return;
        }
        let (b, outputs) = (kernel.b, pass.geometry.size(self.vars()));
        let mut choices = MANY_OUTPUTS.into_iter().zip([THREADS, WARP]);
        let lanes =
            choices.find(|&(most, _)| pass.lowering.shapes.at_most(&outputs, most)).map_or(1, |(_, lanes)| lanes);
        let (group, lane) = b.div_mod(thread(b), b.count_of(lanes));
        let (output, inside) =
            b.clamped(b.scaled(kernel.index(IndexKind::Block), THREADS / lanes, group), kernel.size(b, &outputs));
        let (points, mut cells) = (pass.points(&kernel, b, self.vars(), output, 1), Cells::new(&kernel, pass.op));
        for &(position, _) in &self.buffers {
            let (root, state) = (
                &pass.geometry.nest.roots[position],
                self.gather(&kernel, position, output, kernel.size(b, &self.parts), lanes),
            );
            cells.define(&root.output, &points[0], Monoid::of(root.op).finish(b, &state));
        }
        pass.store(b, &mut cells, self.level, &[(b.and(inside, b.equals_zero(lane)), points)]);
        kernel.launch(Launch::new(outputs.over(THREADS / lanes), THREADS, "combines what the blocks have left".into()));
    }
}

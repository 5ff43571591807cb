//! One step of a thread through a pass: a few vectors of each of a few rows.
//!
//! A cell beyond the edge is computed from the nearest one inside, and then masked, so that no load waits on a branch.

use kdrv_dialects::{BinaryOp, Builder, ShuffleKind, Value};

use super::cells::Cells;
use super::kernel::Kernel;
use super::monoid::{Monoid, State};
use super::pass::{Pass, Run, joined};
use super::threads::{Counting, across_lanes, shuffle, thread};
use crate::array::geometry::{Level, WARP};
use crate::array::nest::Role;

pub struct Sweep<'a, 'm> {
    pub pass: &'a Pass<'a, 'm>,
    pub kernel: &'a Kernel<'a, 'm>,
    /// The threads that hold a whole row between them, if they do. Otherwise a row's aggregate is carried.
    pub row_lanes: Option<usize>,
    /// The columns of one thread.
    pub width: usize,
}

impl<'m> Sweep<'_, 'm> {
    /// The root of each state that a loop of steps carries, by its position. One over columns has a state for each.
    pub fn carriers(&self) -> Vec<usize> {
        let geometry = &self.pass.geometry;
        let count = |position: usize| match geometry.levels[position] {
            _ if geometry.nest.roots[position].role != Role::Reduce => 0,
            Level::Column => self.width,
            Level::Row if self.row_lanes.is_some() => 0,
            _ => 1,
        };
        (0..geometry.levels.len()).flat_map(|position| std::iter::repeat_n(position, count(position))).collect()
    }

    pub fn monoid(&self, position: usize) -> Monoid<'m> {
        Monoid::of(self.pass.geometry.nest.roots[position].op)
    }

    pub fn start(&self, b: Builder<'m>) -> Vec<State<'m>> {
        self.carriers().into_iter().map(|position| self.monoid(position).start(b)).collect()
    }

    pub fn step(
        &self,
        b: Builder<'m>,
        rows: &[Run<'m>],
        columns: &[Run<'m>],
        carried: Vec<State<'m>>,
    ) -> Vec<State<'m>> {
        let (geometry, mut cells) = (&self.pass.geometry, Cells::new(self.kernel, self.pass.op));
        let cross = |(in_row, row): &Run<'m>, (inside, run): &Run<'m>| -> Run<'m> {
            (b.and(*in_row, *inside), run.iter().map(|column| joined(&row[0], column)).collect())
        };
        let grid: Vec<Vec<Run<'m>>> =
            rows.iter().map(|row| columns.iter().map(|run| cross(row, run)).collect()).collect();
        // Every load is issued before the first exchange between threads.
        for read in &geometry.nest.reads {
            grid.iter().flatten().flat_map(|(_, points)| points).for_each(|point| _ = cells.at(b, read, point));
        }

        let (mut carried, mut next) = (carried.into_iter(), Vec::new());
        for (root, &level) in
            geometry.nest.roots.iter().zip(&geometry.levels).filter(|(root, _)| root.role == Role::Reduce)
        {
            let (b, monoid) = (b.at(root.op.location()), Monoid::of(root.op));
            let states: Vec<_> = grid.iter().map(|runs| self.pass.states(b, &mut cells, root, runs)).collect();
            let mut absorb = |states: &[State<'m>]| {
                next.extend(carried.next().map(|carried| monoid.absorb(b, &carried, &monoid.combine_all(b, states))));
            };
            match (level, self.row_lanes) {
                (Level::Row, Some(lanes)) => {
                    for ((_, row), states) in rows.iter().zip(&states) {
                        cells.define(&root.output, &row[0], self.of_row(b, monoid, states, lanes));
                    }
                }
                (Level::Column, _) => (0..self.width)
                    .for_each(|column| absorb(&states.iter().map(|row| row[column].clone()).collect::<Vec<_>>())),
                _ => absorb(&states.concat()),
            }
        }
        self.pass.store(b, &mut cells, Level::Cell, &grid.concat());
        if let Some(lanes) = self.row_lanes {
            let is_first = b.equals_zero(b.div_mod(thread(b), b.count_of(lanes)).1);
            let led: Vec<_> = rows.iter().map(|(inside, row)| (b.and(is_first, *inside), row.clone())).collect();
            self.pass.store(b, &mut cells, Level::Row, &led);
        }
        next
    }

    fn of_row(&self, b: Builder<'m>, monoid: Monoid<'m>, states: &[State<'m>], lanes: usize) -> Value<'m> {
        let value = monoid.finish(b, &across_lanes(b, monoid, monoid.combine_all(b, states), lanes));
        if monoid.is_symmetric() || lanes == 1 || !self.pass.geometry.reuses() {
            return value;
        }
        // The lanes may differ in a rounding or in the sign of a zero, and the row must see one value.
        let first = b.binary(BinaryOp::And, thread(b), b.count_of(WARP - lanes.min(WARP)));
        shuffle(b, ShuffleKind::Index, &[value], first)[0]
    }
}

//! The kernel in which a block keeps to one row, and goes along it. Several blocks share a row if there are few.

use kdrv_dialects::{Builder, IndexKind, Predicate, Value};
use kdrv_runtime::plan::Size;

use super::cells::Cells;
use super::finish::Partials;
use super::kernel::{Kernel, Launch};
use super::pass::Pass;
use super::sweep::Sweep;
use super::threads::{Counting, across_lanes, shaped_like, thread};
use crate::array::geometry::{Level, SPLIT_BLOCKS, THREADS};

pub fn lower<'m>(pass: &Pass<'_, 'm>, vector: usize, repeats: usize, is_split: bool) {
    let (geometry, kernel) = (&pass.geometry, Kernel::new(pass.lowering, pass.op));
    let (height, width) = (geometry.size(&geometry.rows), geometry.size(&geometry.columns));
    let most_chunks = Size::from(SPLIT_BLOCKS).over(height.clone());
    let chunks = if is_split {
        width.clone().over(THREADS * repeats * vector).at_most(most_chunks).at_least(1)
    } else {
        Size::ONE
    };
    let blocks = height.times(chunks.clone());

    let (b, sweep) = (kernel.b, Sweep { pass, kernel: &kernel, row_lanes: None, width: 0 });
    let (row, chunk) = b.div_mod(kernel.index(IndexKind::Block), kernel.size(b, &chunks));
    let rows = [(b.bool(true), pass.points(&kernel, b, &geometry.rows, row, 1))];
    let run = |b: Builder<'m>, number: Value<'m>, extent: Value<'m>, vector: usize| {
        let (flat, inside) = b.clamped(number, extent);
        (inside, pass.points(&kernel, b, &geometry.columns, flat, vector))
    };
    let (vectors, left_over) = b.div_mod(kernel.size(b, &width), b.count_of(vector));
    let bounds = [chunk, b.div_up(vectors, b.count_of(THREADS * repeats)), kernel.size(b, &chunks)];
    let mut carried = b.fold(bounds, sweep.start(b), |b, step, carried| {
        let number = |repeat| b.scaled(b.scaled(step, repeats, b.count_of(repeat)), THREADS, thread(b));
        let columns: Vec<_> = (0..repeats).map(|repeat| run(b, number(repeat), vectors, vector)).collect();
        sweep.step(b, &rows, &columns, carried)
    });
    if vector > 1 && geometry.columns.len() == 1 {
        let tail = |b: Builder<'m>| {
            let columns = [run(b, b.scaled(vectors, vector, thread(b)), kernel.size(b, &width), 1)];
            sweep.step(b, &rows, &columns, carried.clone()).concat()
        };
        let has_tail = b.and(b.equals_zero(chunk), b.cmp(Predicate::Lt, thread(b), left_over));
        carried = shaped_like(&carried, &b.if_else(has_tail, tail, |_| carried.concat()));
    }

    let mut of_rows = Partials::new(pass, Level::Row, chunks);
    let mut of_all = Partials::new(pass, Level::Total, blocks.clone());
    let (mut cells, is_first) = (Cells::new(&kernel, pass.op), b.equals_zero(thread(b)));
    for (position, carried) in sweep.carriers().into_iter().zip(&carried) {
        let monoid = sweep.monoid(position);
        let state = across_lanes(b, monoid, monoid.settle(carried), THREADS);
        if geometry.levels[position] == Level::Total {
            let indices = [b.i64(0), kernel.index(IndexKind::Block)];
            b.when(is_first, |b| of_all.store(&kernel, b, position, &state, indices));
        } else if is_split {
            b.when(is_first, |b| of_rows.store(&kernel, b, position, &state, [row, chunk]));
        } else {
            cells.define(&geometry.nest.roots[position].output, &rows[0].1[0], monoid.finish(b, &state));
        }
    }
    if !is_split {
        pass.store(b, &mut cells, Level::Row, &[(is_first, rows[0].1.clone())]);
    }

    let how = if is_split { "along memory, shared among blocks" } else { "along memory, a row to each block" };
    kernel.launch(Launch::new(blocks, THREADS, pass.summary(how)));
    of_rows.finish();
    of_all.finish();
}

//! The kernel in which a block keeps to some columns, and goes down the rows.

use kdrv_dialects::{Builder, IndexKind, Value};
use kdrv_runtime::plan::Size;

use super::cells::Cells;
use super::finish::Partials;
use super::kernel::{Kernel, Launch};
use super::monoid::State;
use super::pass::{Pass, Run};
use super::sweep::Sweep;
use super::threads::{Counting, across_groups, across_lanes, thread};
use crate::array::geometry::{Level, SPLIT_BLOCKS, Tile};

pub fn lower<'m>(pass: &Pass<'_, 'm>, tile: Tile) {
    let (geometry, kernel) = (&pass.geometry, Kernel::new(pass.lowering, pass.op));
    let (height, width) = (geometry.size(&geometry.rows), geometry.size(&geometry.columns));
    let row_lanes = tile.is_resident.then_some(tile.lanes);
    let sweep = Sweep { pass, kernel: &kernel, row_lanes, width: tile.vector * tile.repeats };
    let carriers = sweep.carriers();

    // A block takes one step down, unless it has something to carry from each to the next.
    let tiles = if tile.is_resident { Size::ONE } else { width.clone().over(tile.lanes * tile.vector) };
    let steps = height.clone().over(tile.height());
    let slices = match () {
        () if carriers.is_empty() => steps,
        () if tile.is_split => steps.at_most(Size::from(SPLIT_BLOCKS).over(tiles.clone())).at_least(1),
        () => Size::ONE,
    };
    let blocks = tiles.clone().times(slices.clone());

    let b = kernel.b;
    let (group, lane) = b.div_mod(thread(b), b.count_of(tile.lanes));
    let (slice, own_tile) = b.div_mod(kernel.index(IndexKind::Block), kernel.size(b, &tiles));
    let vectors = b.div_mod(kernel.size(b, &width), b.count_of(tile.vector)).0;
    let number = |repeat: usize| b.scaled(b.add(own_tile, b.count_of(repeat)), tile.lanes, lane);
    let column = |repeat: usize| {
        let (flat, inside) = b.clamped(number(repeat), vectors);
        (inside, pass.points(&kernel, b, &geometry.columns, flat, tile.vector))
    };
    let columns: Vec<Run<'m>> = (0..tile.repeats).map(column).collect();
    let step = |b: Builder<'m>, step: Value<'m>, carried: Vec<State<'m>>| {
        let row = |offset: usize| {
            let (flat, inside) =
                b.clamped(b.scaled(step, tile.height(), b.add(group, b.count_of(offset))), kernel.size(b, &height));
            (inside, pass.points(&kernel, b, &geometry.rows, flat, 1))
        };
        let rows: Vec<_> = (0..tile.height()).step_by(tile.height() / tile.rows).map(row).collect();
        sweep.step(b, &rows, &columns, carried)
    };
    let carried = if carriers.is_empty() {
        step(b, slice, Vec::new())
    } else {
        let bounds = [slice, b.div_up(kernel.size(b, &height), b.count_of(tile.height())), kernel.size(b, &slices)];
        b.fold(bounds, sweep.start(b), step)
    };

    let mut of_columns = Partials::new(pass, Level::Column, slices);
    let mut of_all = Partials::new(pass, Level::Total, blocks.clone());
    let mut cells = Cells::new(&kernel, pass.op);
    for (at, (&position, carried)) in carriers.iter().zip(&carried).enumerate() {
        let monoid = sweep.monoid(position);
        if geometry.levels[position] == Level::Total {
            let state = across_lanes(b, monoid, monoid.settle(carried), tile.threads());
            let indices = [b.i64(0), kernel.index(IndexKind::Block)];
            b.when(b.equals_zero(thread(b)), |b| of_all.store(&kernel, b, position, &state, indices));
            continue;
        }
        let own = carriers[..at].iter().filter(|&&other| other == position).count();
        let ((inside, points), offset) = (&columns[own / tile.vector], own % tile.vector);
        let state = across_groups(b, monoid, monoid.settle(carried), tile.lanes);
        if tile.is_split {
            let indices = [b.scaled(number(own / tile.vector), tile.vector, b.count_of(offset)), slice];
            b.when(b.and(*inside, b.equals_zero(group)), |b| of_columns.store(&kernel, b, position, &state, indices));
        } else {
            cells.define(&geometry.nest.roots[position].output, &points[offset], monoid.finish(b, &state));
        }
    }
    if !tile.is_split {
        pass.store(b, &mut cells, Level::Column, &columns);
    }

    let how = match tile.lanes {
        1 if tile.is_resident => "a row in the registers of each thread".into(),
        lanes if tile.is_resident => format!("a row in the registers of each {lanes} threads"),
        lanes => format!("down the rows, in strips of {} columns", lanes * tile.vector),
    };
    kernel.launch(Launch::new(blocks, tile.threads(), pass.summary(&how)));
    of_columns.finish();
    of_all.finish();
}

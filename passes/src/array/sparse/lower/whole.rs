//! Aggregates of a whole matrix: each block leaves a state, and one block combines those.

use kdrv_dialects::{Builder, IndexKind, Predicate, Scalar, Value};

use super::entries::{Pass, Root, States, Sweep, combine_range};
use super::matrix::Matrix;
use super::tile::{RUN, blocks};
use crate::array::geometry::THREADS;
use crate::array::lower::kernel::{Kernel, Launch};
use crate::array::lower::threads::{Counting, across_lanes, load_state, store_state, thread};

/// The threads that combine the blocks' states.
const FINISHERS: usize = 1024;

pub struct OfWhole<'r, 'm> {
    root: &'r Root<'m>,
    parts: States,
}

pub fn gather<'r, 'm>(pass: &Pass<'_, 'm>, sweep: &mut Sweep<'_, 'm>, root: &'r Root<'m>) -> OfWhole<'r, 'm> {
    let (kernel, tile, monoid, b) = (sweep.kernel, sweep.tile, root.monoid(), sweep.kernel.b);
    let parts = pass.states(&monoid.identity(b), blocks(pass.lowering, pass.pattern));
    let position = |entry: usize| {
        let (place, inner) = ([tile.rows()[entry], tile.columns()[entry]], inner_axis(root));
        b.add(b.mul(place[1 - inner], tile.matrix.extent(b, inner)), place[inner])
    };
    for layer in sweep.layers.clone() {
        let cells = sweep.cells(root, layer);
        let state =
            |entry: usize| monoid.masked(b, tile.inside[entry], &monoid.lift(b, cells[entry], || position(entry)));
        let state = across_lanes(b, monoid, monoid.combine_all(b, &(0..RUN).map(state).collect::<Vec<_>>()), THREADS);
        let slot = pass.slot(kernel, b, sweep.block, layer);
        b.when(b.equals_zero(thread(b)), |b| store_state(b, &state, &parts.arrays(kernel), &slot));
    }
    OfWhole { root, parts }
}

/// The axis of the pattern along which the input's positions count fastest.
fn inner_axis(root: &Root<'_>) -> usize {
    usize::from(root.axes[0] < root.axes[1])
}

pub fn finish<'m>(pass: &Pass<'_, 'm>, gathered: &[OfWhole<'_, 'm>]) {
    if gathered.is_empty() {
        return;
    }
    let kernel = Kernel::new(pass.lowering, pass.op);
    let (b, matrix, layer) = (kernel.b, Matrix::new(&kernel, pass.pattern), kernel.index(IndexKind::Block));
    let count = kernel.size(b, &blocks(pass.lowering, pass.pattern));
    for OfWhole { root, parts } in gathered {
        let part = |b, block| load_state(b, &parts.arrays(&kernel), &pass.slot(&kernel, b, block, layer));
        let share = combine_range(b, root.monoid(), ([thread(b), count], FINISHERS), part);
        let state = across_lanes(b, root.monoid(), share, FINISHERS);
        b.when(b.equals_zero(thread(b)), |b| {
            let first =
                |b| if inner_axis(root) == 1 { first_missing(matrix, b) } else { first_missing_down(matrix, b) };
            pass.conclude((matrix, b), root, [b.i64(0), layer], (state, matrix.count(b)), first);
        });
    }
    kernel.launch(Launch::new(pass.layers.clone(), FINISHERS, "combines what the blocks have left".into()));
}

/// Until the first cell that is not stored, each entry's position is that of its cell.
fn first_missing<'m>(matrix: Matrix<'_, 'm>, b: Builder<'m>) -> Value<'m> {
    matrix.leading(b, matrix.count(b), |b, position| {
        let (row, column) = b.div_mod(position, matrix.extent(b, 1));
        let ((start, end), found) = (matrix.span(b, row), b.cast(b.load(matrix.columns(), &[position]), Scalar::I64));
        let is_in_row =
            b.and(b.cmp(Predicate::Eq, b.add(start, column), position), b.cmp(Predicate::Lt, position, end));
        b.and(is_in_row, b.cmp(Predicate::Eq, found, column))
    })
}

/// The same, counting down each column in turn.
fn first_missing_down<'m>(matrix: Matrix<'_, 'm>, b: Builder<'m>) -> Value<'m> {
    matrix.leading_stored(b, matrix.count(b), |b, position| {
        let (column, row) = b.div_mod(position, matrix.extent(b, 0));
        [row, column]
    })
}

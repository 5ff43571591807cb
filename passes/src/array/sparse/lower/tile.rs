//! The neighbouring entries that one warp takes.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

use kdrv_dialects::{Builder, CacheHint, Op, Predicate, ShuffleKind, Value};
use kdrv_runtime::plan::{Operand, Size};

use super::matrix::{Matrix, for_each, name_of, room};
use crate::array::geometry::{THREADS, WARP};
use crate::array::lower::Lowering;
use crate::array::lower::kernel::Kernel;
use crate::array::lower::monoid::{State, choose};
use crate::array::lower::threads::{Counting, shuffle, thread};

/// The entries of one thread.
pub const RUN: usize = 8;
/// The entries of one warp.
pub const TILE: usize = RUN * WARP;
/// The runs in 32 neighbouring entries.
const RUNS_IN_TURN: usize = WARP / RUN;
const TILES_IN_BLOCK: usize = THREADS / WARP;
/// Where the first row of each tile is kept, once found: after the matrix's own parts.
const FIRST_ROWS: usize = 4;

/// Which of a tile's entries each thread takes.
#[derive(Clone, Copy)]
pub enum Deal {
    /// Neighbours, which it loads as vectors and can combine by itself.
    Runs,
    /// One from each 32, so that a warp's gathers, atomics, scattered stores and searches fall close together. The
    /// lanes take them in the order that makes [`Tile::as_runs`] cheapest.
    Turns,
}

/// Whatever is first asked for is computed at the top level of the kernel, where every thread comes. A thread past the
/// end repeats the last entry.
pub struct Tile<'k, 'm> {
    pub matrix: Matrix<'k, 'm>,
    op: Op<'m>,
    pub number: Value<'m>,
    pub lane: Value<'m>,
    /// Whether each of the thread's entries exists.
    pub inside: Vec<Value<'m>>,
    /// Where each is, or would be.
    pub positions: Vec<Value<'m>>,
    deal: Deal,
    last: Value<'m>,
    rows: OnceCell<Vec<Value<'m>>>,
    columns: OnceCell<Vec<Value<'m>>>,
    values: OnceCell<Vec<Value<'m>>>,
    walks: RefCell<HashMap<Value<'m>, Vec<(Value<'m>, Value<'m>)>>>,
}

/// The blocks that cover a matrix's entries.
pub fn blocks<'m>(lowering: &Lowering<'m>, matrix: Value<'m>) -> Size {
    room(lowering, matrix).over(TILE * TILES_IN_BLOCK)
}

pub fn tiles<'m>(lowering: &Lowering<'m>, matrix: Value<'m>) -> Size {
    blocks(lowering, matrix).times(TILES_IN_BLOCK)
}

/// Whether a pattern is known to have every entry of a matrix.
fn covers<'m>(pattern: Value<'m>, matrix: Value<'m>) -> bool {
    let union = pattern.defining_op().filter(|op| op.name() == "array.union");
    pattern == matrix || union.is_some_and(|op| covers(op.operand(0), matrix) || covers(op.operand(1), matrix))
}

impl<'k, 'm> Tile<'k, 'm> {
    /// The tile of this warp of block number `block`. `op` gives the source line.
    pub fn new(kernel: &'k Kernel<'k, 'm>, op: Op<'m>, matrix: Value<'m>, block: Value<'m>, deal: Deal) -> Self {
        let (b, matrix) = (kernel.b, Matrix::new(kernel, matrix));
        let ((warp, lane), count) = (b.div_mod(thread(b), b.count_of(WARP)), matrix.count(b));
        let (number, run) = (b.scaled(block, TILES_IN_BLOCK, warp), b.scaled(block, THREADS, thread(b)));
        let (in_run, nth_run) = b.div_mod(lane, b.count_of(RUNS_IN_TURN));
        let first_turn = b.scaled(number, TILE, b.scaled(nth_run, RUN, in_run));
        let position = |entry: usize| match deal {
            Deal::Runs => b.scaled(run, RUN, b.count_of(entry)),
            Deal::Turns => b.add(first_turn, b.count_of(entry * WARP)),
        };
        let positions: Vec<_> = (0..RUN).map(position).collect();
        let is_inside = |&position| b.cmp(Predicate::Lt, b.cast(position, matrix.word), b.cast(count, matrix.word));
        let (inside, last) = (positions.iter().map(is_inside).collect(), b.clamped(count, count).0);
        let (rows, columns, values, walks) = Default::default();
        Tile { matrix, op, number, lane, inside, positions, deal, last, rows, columns, values, walks }
    }

    /// Given a state for each of the thread's entries, those of the entries that it would have if dealt runs.
    pub fn as_runs(&self, mut states: Vec<State<'m>>) -> Vec<State<'m>> {
        if let Deal::Runs = self.deal {
            return states;
        }
        let b = self.matrix.kernel.b;
        // Each step swaps one bit of the entry's number with one of the lane's.
        for bit in (0..RUN.ilog2()).map(|step| 1 << step) {
            let distance = b.count_of(bit * RUNS_IN_TURN);
            let is_low = b.equals_zero(b.and(self.lane, distance));
            for low in (0..RUN).filter(|entry| entry & bit == 0) {
                let got = shuffle(b, ShuffleKind::Xor, &choose(b, is_low, &states[low + bit], &states[low]), distance);
                states[low] = choose(b, is_low, &states[low], &got);
                states[low + bit] = choose(b, is_low, &got, &states[low + bit]);
            }
        }
        states
    }

    fn clamped(&self, b: Builder<'m>) -> Vec<Value<'m>> {
        self.positions.iter().map(|&position| self.matrix.within(b, position, self.last)).collect()
    }

    /// The accesses of a whole run have no guards between them, so they merge.
    fn load(&self, array: Value<'m>) -> Vec<Value<'m>> {
        // These would push what is gathered out of the cache.
        let is_streamed = matches!(self.deal, Deal::Turns) && !array.element().is_complex();
        let one = |b: Builder<'m>, at| match is_streamed {
            true => b.load_hinted(CacheHint::Cs, array, &[at]),
            false => b.load(array, &[at]),
        };
        let at = |b: Builder<'m>, positions: &[Value<'m>]| positions.iter().map(|&at| one(b, at)).collect();
        self.matrix.kernel.b.if_else(self.inside[RUN - 1], |b| at(b, &self.positions), |b| at(b, &self.clamped(b)))
    }

    /// Stores a value for each entry that exists.
    pub fn store(&self, values: &[Value<'m>], array: Value<'m>) {
        let store = |b: Builder<'m>, entry: usize| _ = b.store(values[entry], array, &[self.positions[entry]]);
        let all = |b| {
            (0..RUN).for_each(|entry| store(b, entry));
            Vec::new()
        };
        self.matrix.kernel.b.if_else(self.inside[RUN - 1], all, |b| {
            (0..RUN - 1).for_each(|entry| b.when(self.inside[entry], |b| store(b, entry)));
            Vec::new()
        });
    }

    pub fn values(&self) -> &[Value<'m>] {
        self.values.get_or_init(|| self.load(self.matrix.values()))
    }

    pub fn columns(&self) -> &[Value<'m>] {
        self.columns.get_or_init(|| {
            let (b, matrix) = (self.matrix.kernel.b, self.matrix);
            let last = b.sub(matrix.extent(b, 1), b.i64(1));
            self.load(matrix.columns()).into_iter().map(|column| matrix.within(b, column, last)).collect()
        })
    }

    pub fn rows(&self) -> &[Value<'m>] {
        self.rows.get_or_init(|| {
            let (kernel, b) = (self.matrix.kernel, self.matrix.kernel.b);
            let firsts = kernel.array(self.first_rows(), self.matrix.word, 1);
            let [first, next] = [0, 1].map(|ahead| b.load(firsts, &[b.add(self.number, b.i64(ahead))]));
            let count = b.add(b.sub(next, first), b.int(self.matrix.word, 1));
            self.matrix.rows_of(b, &self.positions, first, count)
        })
    }

    /// Another matrix's cell at one of the thread's entries, and whether it is stored, if a walk can find that.
    pub fn walked(&self, other: Value<'m>, entry: usize) -> Option<(Value<'m>, Value<'m>)> {
        let kernel = self.matrix.kernel;
        let walk = || Matrix::new(kernel, other).walk(kernel.b, self.rows(), self.columns());
        let can_walk = matches!(self.deal, Deal::Runs) && covers(self.matrix.value, other);
        can_walk.then(|| self.walks.borrow_mut().entry(other).or_insert_with(walk)[entry])
    }

    /// The row in which each tile starts, which bounds the searches of its entries. One kernel finds them for all passes.
    fn first_rows(&self) -> Operand {
        let (lowering, value) = (self.matrix.kernel.lowering, self.matrix.value);
        let mut parts = lowering.parts(value);
        if parts.len() == FIRST_ROWS {
            let count = tiles(lowering, value).plus(room(lowering, value).at_most(1));
            parts.push(lowering.buffer(self.matrix.word, vec![count.clone()]));
            let summary = format!("finds the row of every {TILE}th entry of {}", name_of(lowering, value));
            for_each(lowering, self.op, count, summary, |kernel, b, tile| {
                let matrix = Matrix::new(kernel, value);
                let row = matrix.row_of(b, b.mul(tile, b.count_of(TILE)));
                b.store(b.cast(row, matrix.word), kernel.array(parts[FIRST_ROWS].clone(), matrix.word, 1), &[tile]);
            });
            lowering.put(value, parts.clone());
        }
        parts.swap_remove(FIRST_ROWS)
    }
}

//! Sorts the terms of a binned sum by column, so that most of them meet in shared memory.
//!
//! An atomic on a column's counter is a request of its own to the L2 cache, and writing a term out and reading it back
//! costs less. So each block of the sweep puts its terms on [`Shelves`], and a second kernel adds up a shelf in shared
//! memory. A term that finds no slot goes to its counter directly. Timing decides which those are, but each term ends in
//! the same counter either way, so the sums are always the same.
//!
//! Declines: a block that could shelve under half of its terms. Their columns are close, which makes atomics cheap.

use kdrv_dialects::{
    AtomicKind, BarrierKind, BinaryOp, Builder, CacheHint, IndexKind, Predicate, Scalar, Space, Value,
};
use kdrv_runtime::plan::{Operand, Size};

use super::columns::{ByColumn, Round};
use super::counters::{Usage, over_warp};
use super::entries::{Pass, Sweep};
use super::fixed_point::FixedPoint;
use super::shelves::{QUAD, Shelves, Term, WIDTH, unpack};
use super::tile::{RUN, blocks};
use crate::array::geometry::{THREADS, WARP};
use crate::array::lower::kernel::{Kernel, Launch};
use crate::array::lower::threads::{Counting, thread};
use crate::array::sparse::sizes::capacity;

/// The blocks that add up the shelves, about as many as a large GPU holds at once, and the threads of each.
const ADDERS: usize = 384;
const ADDER_THREADS: usize = 512;
/// The quads that one of those threads loads together.
const LOADS: usize = 2;
/// The sums that an adder keeps: two bins of each column, those round the usual size of its terms.
const KEPT: usize = 2 * WIDTH;
/// So few do not pay for the second kernel.
const FEW_ENTRIES: usize = 1 << 21;
/// For all the sums of a pass: at most 1 GiB.
const MOST_SLOTS: usize = 1 << 27;

type Place<'k, 'm> = (&'k Kernel<'k, 'm>, Builder<'m>);

pub struct Staging {
    sum: FixedPoint,
    shelves: Shelves,
    /// The boxes of each shelf in turn.
    boxes: Operand,
    /// The blocks of the sweep, and whether each has shelved its terms. The boxes of the others are not written.
    blocks: Size,
    is_shelved: Operand,
    /// Its spare word tells whether any block has.
    usage: Usage,
}

impl Staging {
    /// Nothing, for a matrix whose size does not suit it. `earlier` sums of the pass have one already.
    pub fn new(pass: &Pass<'_, '_>, sum: FixedPoint, usage: &Usage, earlier: usize) -> Option<Staging> {
        let (shapes, columns, entries) = (&pass.lowering.shapes, pass.extent(1), capacity(pass.pattern));
        if shapes.at_most(&entries, FEW_ENTRIES) || !shapes.at_most(&entries, MOST_SLOTS / (earlier + 1)) {
            return None;
        }
        let shelves = Shelves::holding(|most| shapes.at_most(&columns, most))?;
        let blocks = blocks(pass.lowering, pass.pattern);
        let boxes = pass.lowering.scratch(Scalar::U64, blocks.clone().times(shelves.block_words()));
        let is_shelved = pass.lowering.scratch(Scalar::Bool, blocks.clone());
        Some(Staging { sum, shelves, boxes, blocks, is_shelved, usage: usage.clone() })
    }

    /// Shelves the term of each of the thread's entries, or else adds it. The whole block must come here.
    pub fn scatter<'m>(&self, sweep: &Sweep<'_, 'm>, totals: &ByColumn<'_, 'm>, cells: &[Value<'m>]) {
        let (kernel, b, tile) = (sweep.kernel, sweep.kernel.b, sweep.tile);
        let term = |(&cell, &inside)| b.select(inside, b.cast(cell, Scalar::F32), b.float(Scalar::F32, 0.0));
        let terms: Vec<_> = cells.iter().zip(&tile.inside).map(term).zip(tile.columns().iter().copied()).collect();
        // An earlier sum had the same memory. That needs no barrier, as each thread clears the words that it copied out.
        let boxes = zeroed(b, Scalar::U64, self.shelves.block_words(), "boxes");
        let fit = self.shelve(b, boxes, &terms);
        let count = fit.iter().fold(b.i64(0), |count, &fits| b.add(count, b.cast(fits, Scalar::I64)));
        let in_favour = b.voting_barrier(BarrierKind::Count, b.cmp(Predicate::Gt, count, b.count_of(RUN / 2)));
        let pays = b.cmp(Predicate::Ge, b.cast(in_favour, Scalar::I64), b.count_of(THREADS / 2));

        b.when(b.equals_zero(thread(b)), |b| {
            let (any, at) = self.usage.spare(kernel);
            b.store(pays, self.flags(kernel), &[sweep.block]);
            b.when(pays, |b| _ = b.atomic(AtomicKind::Or, any, &[at], &[b.int(Scalar::U32, 1)]));
        });
        for (&term, fits) in terms.iter().zip(fit) {
            b.when(b.not(b.and(pays, fits)), |b| self.add_directly((kernel, b), totals, term));
        }
        b.when(pays, |b| {
            let (size, all) = (self.shelves.box_words(), self.shelves.block_words());
            let words: Vec<_> = shares(b, all, THREADS).map(|at| (at, b.load(boxes, &[at]))).collect();
            for (at, word) in words {
                let (shelf, in_box) = b.div_mod(at, b.count_of(size));
                let to = b.scaled(self.box_of((kernel, b), shelf, sweep.block), size, in_box);
                // These would push the counters out of the cache.
                b.store_hinted(CacheHint::Cs, word, self.array(kernel), &[to]);
            }
        });
    }

    /// Puts terms in the block's boxes, and tells which of them fit.
    fn shelve<'m>(&self, b: Builder<'m>, boxes: Value<'m>, terms: &[Term<'m>]) -> Vec<Value<'m>> {
        let filled = zeroed(b, Scalar::U32, self.shelves.count.max(THREADS), "filled slots");
        b.barrier();
        let take = |&(term, column): &Term<'m>| {
            let (shelf, place) = self.shelves.split(b, column);
            (shelf, b.atomic(AtomicKind::Add, filled, &[shelf], &[b.int(Scalar::U32, 1)]), (term, place))
        };
        let taken: Vec<_> = terms.iter().map(take).collect();
        let put = |(shelf, rank, term)| {
            let fits = b.cmp(Predicate::Lt, rank, b.int(Scalar::U32, self.shelves.depth() as u32));
            b.when(fits, |b| self.shelves.put(b, boxes, [shelf, b.cast(rank, Scalar::I64)], term));
            fits
        };
        taken.into_iter().map(put).collect()
    }

    /// Launches the kernel that adds what is on the shelves to the totals.
    ///
    /// A GPU has no 64-bit addition in shared memory, so each kept sum is a low word and a high one.
    pub fn add_up<'m>(&self, pass: &Pass<'_, 'm>, totals: &ByColumn<'_, 'm>) {
        let (kernel, parts) = (Kernel::new(pass.lowering, pass.op), ADDERS / self.shelves.count);
        let (b, (any, at)) = (kernel.b, self.usage.spare(&kernel));
        let (part, shelf) = b.div_mod(kernel.index(IndexKind::Block), b.count_of(self.shelves.count));
        let quads = b.mul(kernel.size(b, &self.blocks), b.count_of(self.shelves.depth() / QUAD));
        let words = b.alloc(Space::Dynamic, Scalar::U32, &[0], 16, "");
        b.when(b.cmp(Predicate::Ne, b.load(any, &[at]), b.int(Scalar::U32, 0)), |b| {
            let lane = b.div_mod(thread(b), b.count_of(WARP)).1;
            let spread = b.div_mod(b.mul(lane, quads), b.count_of(WARP)).0;
            let sample = self.load((&kernel, b), [shelf, quads], &[spread])[0].0;
            let lower = self.sum.bins_round(b, sample, |own| over_warp(b, BinaryOp::Add, own));
            shares(b, 2 * KEPT, ADDER_THREADS).for_each(|at| _ = b.store(b.int(Scalar::U32, 0), words, &[at]));
            let add = |b: Builder<'m>, (term, place): Term<'m>| {
                let (counter, amount) = self.sum.in_inner_bin(b, term);
                let nth = b.sub(counter, lower);
                let is_kept = b.cmp(Predicate::Lt, b.cast(nth, Scalar::U32), b.int(Scalar::U32, 2));
                b.when(is_kept, |b| add_kept(b, words, b.scaled(nth, WIDTH, place), amount));
                let is_filled = b.cmp(Predicate::Ne, b.bitcast(term, Scalar::U32), b.int(Scalar::U32, 0));
                b.when(b.and(is_filled, b.not(is_kept)), |b| {
                    self.add_directly((&kernel, b), totals, (term, self.shelves.column(b, shelf, place)));
                });
            };
            b.barrier();
            let stretch = LOADS * ADDER_THREADS;
            let bounds = [b.scaled(part, stretch, thread(b)), quads, b.count_of(parts * stretch)];
            b.fold(bounds, Vec::new(), |b, first, nothing| {
                let own: Vec<_> = (0..LOADS).map(|nth| b.add(first, b.count_of(nth * ADDER_THREADS))).collect();
                self.load((&kernel, b), [shelf, quads], &own).into_iter().for_each(|term| add(b, term));
                nothing
            });
            b.barrier();
            b.fold([thread(b), b.count_of(KEPT), b.count_of(ADDER_THREADS)], Vec::new(), |b, at, nothing| {
                let (amount, (nth, place)) = (read_kept(b, words, at), b.div_mod(at, b.count_of(WIDTH)));
                b.when(b.not(b.equals_zero(amount)), |b| {
                    let counters = totals.counters(&kernel, b, self.shelves.column(b, shelf, place), b.i64(0));
                    counters.update_at(b, AtomicKind::Add, b.add(lower, nth), amount);
                });
                nothing
            });
        });
        let summary = "adds up the terms that it sorted";
        let launch = Launch::new((parts * self.shelves.count).into(), ADDER_THREADS, summary.into());
        kernel.launch(Launch { shared: (2 * KEPT * Scalar::U32.bytes()).into(), ..launch });
    }

    /// The terms in some of a shelf's quads, of which there are `count`. They are numbered from the last written, which
    /// the cache still has. One that does not exist or was not written is empty.
    fn load<'m>(
        &self,
        (kernel, b): Place<'_, 'm>,
        [shelf, count]: [Value<'m>; 2],
        quads: &[Value<'m>],
    ) -> Vec<Term<'m>> {
        let find = |&quad: &Value<'m>| {
            let exists = b.cmp(Predicate::Lt, quad, count);
            let from_first = b.binary(BinaryOp::Max, b.sub(b.sub(count, b.i64(1)), quad), b.i64(0));
            let (block, nth) = b.div_mod(from_first, b.count_of(self.shelves.depth() / QUAD));
            (b.and(exists, b.load(self.flags(kernel), &[block])), [self.box_of((kernel, b), shelf, block), nth])
        };
        let found: Vec<_> = quads.iter().map(find).collect();
        let words = |(is_written, at)| {
            let load = |b| self.shelves.load_quad(b, self.array(kernel), at);
            b.if_else(is_written, load, |b| vec![b.int(Scalar::U64, 0); 3])
        };
        let words: Vec<_> = found.into_iter().map(words).collect();
        words.iter().flat_map(|words| unpack(b, words)).collect()
    }

    fn add_directly<'m>(&self, (kernel, b): Place<'_, 'm>, totals: &ByColumn<'_, 'm>, (term, column): Term<'m>) {
        self.sum.add(b, totals.counters(kernel, b, column, b.i64(0)), term, Round::First);
    }

    fn array<'m>(&self, kernel: &Kernel<'_, 'm>) -> Value<'m> {
        kernel.array(self.boxes.clone(), Scalar::U64, 1)
    }

    fn flags<'m>(&self, kernel: &Kernel<'_, 'm>) -> Value<'m> {
        kernel.array(self.is_shelved.clone(), Scalar::Bool, 1)
    }

    /// The number of one block's box on one shelf.
    fn box_of<'m>(&self, (kernel, b): Place<'_, 'm>, shelf: Value<'m>, block: Value<'m>) -> Value<'m> {
        b.add(b.mul(shelf, kernel.size(b, &self.blocks)), block)
    }
}

/// The thread's indices of an array that the block's `threads` share out.
fn shares(b: Builder<'_>, count: usize, threads: usize) -> impl Iterator<Item = Value<'_>> {
    (0..count).step_by(threads).map(move |first| b.add(thread(b), b.count_of(first)))
}

/// A shared array of the sweep, which holds zeros after the next barrier.
fn zeroed<'m>(b: Builder<'m>, element: Scalar, count: usize, name: &str) -> Value<'m> {
    let array = b.alloc(Space::Shared, element, &[count], 16, name);
    shares(b, count, THREADS).for_each(|at| _ = b.store(b.int(element, 0), array, &[at]));
    array
}

fn add_kept<'m>(b: Builder<'m>, words: Value<'m>, at: Value<'m>, amount: Value<'m>) {
    let high = b.cast(b.binary(BinaryOp::Shr, amount, b.i64(32)), Scalar::U32);
    let low = b.cast(amount, Scalar::U32);
    let sum = b.add(b.atomic(AtomicKind::Add, words, &[at], &[low]), low);
    let carry = b.cast(b.cmp(Predicate::Lt, sum, low), Scalar::U32);
    b.atomic(AtomicKind::Add, words, &[b.add(at, b.count_of(KEPT))], &[b.add(high, carry)]);
}

fn read_kept<'m>(b: Builder<'m>, words: Value<'m>, at: Value<'m>) -> Value<'m> {
    let [low, high] = [at, b.add(at, b.count_of(KEPT))].map(|at| b.cast(b.load(words, &[at]), Scalar::U64));
    b.cast(b.or(b.binary(BinaryOp::Shl, high, b.int(Scalar::U64, 32)), low), Scalar::I64)
}

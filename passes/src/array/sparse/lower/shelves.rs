//! Where a sorted sum keeps its terms between its two kernels.
//!
//! The columns are dealt out to *shelves*. Each block of the sweep has a *box* of slots on each shelf: their terms, as
//! `f32`, and then their columns' places on the shelf, as `ui16`. An empty slot's term is 0. Boxes are moved as 64-bit words.

use kdrv_dialects::{BinaryOp, Builder, Scalar, Value};

use super::tile::RUN;
use crate::array::geometry::THREADS;
use crate::array::lower::threads::Counting;

/// The most columns of a shelf. Two bins of each take 64 KiB, which every GPU can give a block.
pub const WIDTH: usize = 4096;
/// The slots whose places share a word.
pub const QUAD: usize = 4;
/// The slots that one block fills, over all shelves: one for each of its entries.
const SLOTS: usize = RUN * THREADS;
/// Columns are dealt in groups of neighbours, whose counters are one request.
const GROUP: usize = 8;
/// With more, a fifth of the terms in random columns would find their box full.
const MOST: usize = 256;
const FEWEST: usize = 64;
/// A box is whole sectors of the cache, as one that two blocks write costs more than the padding.
const SECTOR_WORDS: usize = 4;

/// A `f32`, and its column or its place.
pub type Term<'m> = (Value<'m>, Value<'m>);

#[derive(Clone, Copy)]
pub struct Shelves {
    pub count: usize,
}

impl Shelves {
    /// The fewest that hold the columns, given a test of whether there are at most so many.
    pub fn holding(at_most: impl Fn(usize) -> bool) -> Option<Shelves> {
        let mut counts = (FEWEST.ilog2()..=MOST.ilog2()).map(|bits| 1 << bits);
        counts.find(|count| at_most(count * WIDTH)).map(|count| Shelves { count })
    }

    /// The slots of a box.
    pub fn depth(self) -> usize {
        SLOTS / self.count
    }

    pub fn box_words(self) -> usize {
        (self.term_words() + self.depth() / QUAD).next_multiple_of(SECTOR_WORDS)
    }

    /// The words of one block's boxes on all shelves.
    pub fn block_words(self) -> usize {
        self.count * self.box_words()
    }

    fn term_words(self) -> usize {
        self.depth() / 2
    }

    /// A column's shelf, and its place there.
    pub fn split<'m>(self, b: Builder<'m>, column: Value<'m>) -> (Value<'m>, Value<'m>) {
        let (group, in_group) = b.div_mod(column, b.count_of(GROUP));
        let (round, shelf) = b.div_mod(group, b.count_of(self.count));
        (shelf, b.scaled(round, GROUP, in_group))
    }

    pub fn column<'m>(self, b: Builder<'m>, shelf: Value<'m>, place: Value<'m>) -> Value<'m> {
        let (round, in_group) = b.div_mod(place, b.count_of(GROUP));
        b.scaled(b.scaled(round, self.count, shelf), GROUP, in_group)
    }

    /// Fills a slot among `boxes`, which are one block's.
    pub fn put<'m>(self, b: Builder<'m>, boxes: Value<'m>, slot: [Value<'m>; 2], (term, place): Term<'m>) {
        let word = Scalar::U64.bytes();
        for (value, first_word) in [(term, 0), (b.cast(place, Scalar::U16), self.term_words())] {
            let extents = [self.count, self.depth()].map(|extent| b.count_of(extent));
            let strides = [self.box_words() * word, value.element().bytes()].map(|stride| b.count_of(stride));
            b.store(value, b.view(boxes, b.count_of(first_word * word), value.element(), &extents, &strides), &slot);
        }
    }

    /// The words of the `nth` four slots of a box, given its number in an array of them.
    pub fn load_quad<'m>(self, b: Builder<'m>, boxes: Value<'m>, [number, nth]: [Value<'m>; 2]) -> Vec<Value<'m>> {
        let pair = b.scaled(number, self.box_words() / 2, nth);
        let places = b.scaled(number, self.box_words(), b.add(nth, b.count_of(self.term_words())));
        [b.scaled(pair, 2, b.i64(0)), b.scaled(pair, 2, b.i64(1)), places].map(|at| b.load(boxes, &[at])).into()
    }
}

/// The terms and places in the words of [`Shelves::load_quad`].
pub fn unpack<'m>(b: Builder<'m>, words: &[Value<'m>]) -> [Term<'m>; QUAD] {
    let field = |word, ty: Scalar, nth: usize| {
        b.cast(b.binary(BinaryOp::Shr, word, b.int(Scalar::U64, (nth * 8 * ty.bytes()) as u32)), ty)
    };
    std::array::from_fn(|slot| {
        let term = b.bitcast(field(words[slot / 2], Scalar::U32, slot % 2), Scalar::F32);
        (term, b.cast(field(words[2], Scalar::U16, slot), Scalar::I64))
    })
}

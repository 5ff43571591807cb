//! Sums of floats as integer atomics, whose result does not depend on their order.
//!
//! A sum is a few 64-bit counters, each for one range of bits, with room left for the carries of every row.
//!
//! | Form | Counters | Cost of a term | Error before the counters are added |
//! |---|---|---|---|
//! | Binned: float32, where the memory is small beside the matrix's | One for every 16 exponents | One atomic | None |
//! | Scaled | Two or three, down from the greatest exponent among the terms | A round to find that, then one atomic a counter | Under a quarter of the greatest term's last place |

use kdrv_dialects::{AtomicKind, BinaryOp, Builder, Predicate, Scalar, UnaryOp, Value};

use super::columns::Round;
use super::counters::Counters;
use crate::array::lower::scaling::Format;
use crate::array::lower::threads::Counting;

/// The most rows whose terms fit one bin: 63 bits, less 24 of the fraction and 15 of the shift.
pub const BINNED_ROWS: usize = 1 << 24;
pub const BINS: usize = 16;
const BIN_SHIFT: i64 = 4;

/// The counter that notes the terms which are not finite, and its bits.
const SPECIALS: usize = 0;
const POSITIVE_INFINITY: i64 = 1;
const NEGATIVE_INFINITY: i64 = 2;
/// The counter of a scaled sum that holds the greatest exponent.
const TOP: usize = 1;

#[derive(Clone, Copy)]
pub struct FixedPoint {
    /// `F32` or `F64`.
    pub float: Scalar,
    /// The bits of a term that each counter of a scaled sum takes. A binned sum has none.
    pub limb: Option<i64>,
}

/// A float that is `fraction` units of its last place, which `exponent` gives.
struct Term<'m> {
    is_negative: Value<'m>,
    is_finite: Value<'m>,
    exponent: Value<'m>,
    fraction: Value<'m>,
}

impl FixedPoint {
    /// A scaled sum of at most `2^row_bits` terms.
    pub fn scaled(float: Scalar, row_bits: i64) -> FixedPoint {
        FixedPoint { float, limb: Some(62 - row_bits) }
    }

    fn format(self) -> Format {
        if self.float == Scalar::F32 { Format::SINGLE } else { Format::DOUBLE }
    }

    /// Enough that what all rows lose below the last is negligible.
    fn limbs(self, limb: i64) -> usize {
        ((self.format().precision + (62 - limb) + 2) as usize).div_ceil(limb as usize)
    }

    pub fn counters(self) -> usize {
        self.limb.map_or(1 + BINS, |limb| 2 + self.limbs(limb))
    }

    fn split<'m>(self, b: Builder<'m>, value: Value<'m>) -> Term<'m> {
        let (bits, int) = (b.bitcast(value, self.format().word), |number: i64| b.int(self.format().word, number));
        let (stored, all_ones) = (self.format().precision - 1, int(2 * self.format().bias + 1));
        let field = self.format().field(b, value);
        let leading = b.select(b.cmp(Predicate::Eq, field, int(0)), int(0), int(1 << stored));
        Term {
            is_negative: b.cmp(Predicate::Lt, bits, int(0)),
            is_finite: b.cmp(Predicate::Ne, field, all_ones),
            exponent: b.cast(b.binary(BinaryOp::Max, field, int(1)), Scalar::I64),
            fraction: b.cast(b.or(b.and(bits, int((1 << stored) - 1)), leading), Scalar::I64),
        }
    }

    /// A `ui32` with the bit of the one counter that a term of a binned sum changes.
    pub fn counter_bit<'m>(self, b: Builder<'m>, value: Value<'m>) -> Value<'m> {
        let Term { is_finite, exponent, .. } = self.split(b, b.cast(value, self.float));
        let counter = b.select(is_finite, counter_of_bin(b, exponent), b.i64(SPECIALS as i64));
        b.binary(BinaryOp::Shl, b.int(Scalar::U32, 1), b.cast(counter, Scalar::U32))
    }

    /// The counter of a binned sum that a `f32` is added to, and the amount. It is right for all but the outermost bins,
    /// which hold the terms that are subnormal or not finite.
    pub fn in_inner_bin<'m>(self, b: Builder<'m>, value: Value<'m>) -> (Value<'m>, Value<'m>) {
        let (bits, int) = (b.bitcast(value, Scalar::I32), |number: i64| b.int(Scalar::I32, number));
        let (stored, last) = (self.format().precision - 1, BINS as i64 - 1);
        let bin = b.and(b.binary(BinaryOp::Shr, bits, int(stored + BIN_SHIFT)), int(last));
        // Without its bin, and scaled until its last place is a whole number, the term is the amount.
        let rest = b.and(bits, int(!(last << (stored + BIN_SHIFT))));
        let amount = b.bitcast(b.add(rest, int((self.format().bias + stored) << stored)), Scalar::F32);
        (b.add(b.cast(bin, Scalar::I64), b.i64(1)), b.cast(amount, Scalar::I64))
    }

    /// The counter of the lower of two inner bins that lie round the mean exponent of a sample, in which zeros do not
    /// count. `total` adds up an `si32` from each of its terms.
    pub fn bins_round<'m>(self, b: Builder<'m>, value: Value<'m>, total: impl Fn(Value<'m>) -> Value<'m>) -> Value<'m> {
        let Term { exponent, fraction, .. } = self.split(b, value);
        let counts = b.cast(b.not(b.equals_zero(fraction)), Scalar::I64);
        let [sum, count] = [b.mul(exponent, counts), counts].map(|own| total(b.cast(own, Scalar::I32)));
        let mean = b.div_mod(b.cast(sum, Scalar::I64), b.cast(count, Scalar::I64)).0;
        let lower = counter_of_bin(b, b.sub(mean, b.i64(1 << (BIN_SHIFT - 1))));
        b.binary(BinaryOp::Min, b.binary(BinaryOp::Max, lower, b.i64(2)), b.count_of(BINS - 2))
    }

    pub fn add<'m>(self, b: Builder<'m>, counters: Counters<'m>, value: Value<'m>, round: Round) {
        let value = b.cast(value, self.float);
        let Term { is_negative, is_finite, exponent, fraction } = self.split(b, value);
        let add = |b: Builder<'m>, counter: Value<'m>, amount: Value<'m>| {
            let signed = b.select(is_negative, b.unary(UnaryOp::Neg, amount), amount);
            let counts = b.and(is_finite, b.cmp(Predicate::Ne, amount, b.i64(0)));
            b.when(counts, |b| counters.update_at(b, AtomicKind::Add, counter, signed));
        };
        if round == Round::First {
            b.when(b.not(is_finite), |b| {
                let infinity = b.select(is_negative, b.i64(NEGATIVE_INFINITY), b.i64(POSITIVE_INFINITY));
                let both = b.i64(POSITIVE_INFINITY | NEGATIVE_INFINITY);
                counters.update(
                    b,
                    AtomicKind::Or,
                    SPECIALS,
                    b.select(b.cmp(Predicate::Ne, value, value), both, infinity),
                );
            });
        }
        match (self.limb, round) {
            (None, Round::First) => {
                let amount = b.binary(BinaryOp::Shl, fraction, b.and(exponent, b.i64((1 << BIN_SHIFT) - 1)));
                add(b, counter_of_bin(b, exponent), amount);
            }
            (None, Round::Second) => {}
            (Some(_), Round::First) => b.when(is_finite, |b| counters.update(b, AtomicKind::Max, TOP, exponent)),
            (Some(limb), Round::Second) => {
                let below_top = b.sub(counters.read(b, TOP), exponent);
                for nth in 1..=self.limbs(limb) {
                    let up = b.sub(b.i64(nth as i64 * limb - self.format().precision), below_top);
                    let down = b.binary(BinaryOp::Shr, fraction, b.unary(UnaryOp::Neg, up));
                    let moved =
                        b.select(b.cmp(Predicate::Lt, up, b.i64(0)), down, b.binary(BinaryOp::Shl, fraction, up));
                    add(b, b.i64((TOP + nth) as i64), b.and(moved, b.i64((1 << limb) - 1)));
                }
            }
        }
    }

    pub fn total<'m>(self, b: Builder<'m>, counters: &[Value<'m>]) -> Value<'m> {
        // The power of two that each counter counts, from the least.
        let units: Vec<_> = match self.limb {
            None => {
                (0..BINS).map(|bin| (1 + bin, b.i64(((bin as i64) << BIN_SHIFT) - self.format().bias - 23))).collect()
            }
            Some(limb) => {
                let unit = |nth: usize| b.add(counters[TOP], b.i64(1 - self.format().bias - nth as i64 * limb));
                (1..=self.limbs(limb)).rev().map(|nth| (TOP + nth, unit(nth))).collect()
            }
        };
        let term = |(counter, unit): (usize, _)| self.format().join(b, b.cast(counters[counter], self.float), unit);
        let sum = units.into_iter().map(term).fold(b.float(self.float, 0.0), |sum, term| b.add(sum, term));
        let specials = counters[SPECIALS];
        let infinity = |bit: i64, value: f64| {
            b.select(
                b.cmp(Predicate::Eq, b.and(specials, b.i64(bit)), b.i64(0)),
                b.float(self.float, 0.0),
                b.float(self.float, value),
            )
        };
        let special = b.add(infinity(POSITIVE_INFINITY, f64::INFINITY), infinity(NEGATIVE_INFINITY, f64::NEG_INFINITY));
        b.select(b.cmp(Predicate::Eq, specials, b.i64(0)), sum, special)
    }
}

fn counter_of_bin<'m>(b: Builder<'m>, exponent: Value<'m>) -> Value<'m> {
    b.add(b.binary(BinaryOp::Shr, exponent, b.i64(BIN_SHIFT)), b.i64(1))
}

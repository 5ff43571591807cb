//! Operations among the lanes of a warp.

use kdrv_dialects::{BinaryOp, MatchKind, Scalar, ShuffleKind, VoteKind};

use super::{Call, Emitter, Given, Number, Result, Value};

#[derive(Clone, Copy)]
pub enum Warp {
    Sync,
    /// With the name of the parameter that chooses the lane.
    Shuffle(ShuffleKind, &'static str),
    Vote(VoteKind),
    Match(MatchKind),
    ActiveMask,
    LowerLanes,
}

pub const ALL: &[(&str, Warp)] = &[
    ("cuda.syncwarp", Warp::Sync),
    ("cuda.shfl_sync", Warp::Shuffle(ShuffleKind::Index, "src_lane")),
    ("cuda.shfl_up_sync", Warp::Shuffle(ShuffleKind::Up, "delta")),
    ("cuda.shfl_down_sync", Warp::Shuffle(ShuffleKind::Down, "delta")),
    ("cuda.shfl_xor_sync", Warp::Shuffle(ShuffleKind::Xor, "lane_mask")),
    ("cuda.all_sync", Warp::Vote(VoteKind::All)),
    ("cuda.any_sync", Warp::Vote(VoteKind::Any)),
    ("cuda.eq_sync", Warp::Vote(VoteKind::Eq)),
    ("cuda.ballot_sync", Warp::Vote(VoteKind::Ballot)),
    ("cuda.match_any_sync", Warp::Match(MatchKind::Any)),
    ("cuda.match_all_sync", Warp::Match(MatchKind::All)),
    ("cuda.activemask", Warp::ActiveMask),
    ("cuda.lanemask_lt", Warp::LowerLanes),
];

impl<'m> Emitter<'_, 'm> {
    pub(super) fn warp_call(&self, function: Warp, call: &Call<'_, 'm>) -> Result<Value<'m>> {
        let (b, word) = (self.b(), |given| self.word_argument(call, given));
        let lanes =
            |mask| word(mask).map_err(|error| error.with_help("Mask type must be an integer: a bit for each lane"));
        Ok(match function {
            Warp::Sync => {
                let ([], [mask]) = self.arguments(call, [], ["mask"])?;
                b.sync_warp(mask.map_or_else(|| Ok(b.int(Scalar::U32, u32::MAX)), lanes)?);
                Value::NONE
            }
            Warp::Shuffle(kind, chooser) => {
                let ([mask, value, lane], []) = self.arguments(call, ["mask", "value", chooser], [])?;
                let (ty, value) = self.register_argument(call, value)?;
                self.result_as(b.shuffle(kind, lanes(mask)?, value, word(lane)?), ty)
            }
            Warp::Vote(kind) => {
                let ([mask, predicate], []) = self.arguments(call, ["mask", "predicate"], [])?;
                let votes = b.vote(kind, lanes(mask)?, self.predicate_argument(call, predicate)?);
                self.result_as(votes, if kind == VoteKind::Ballot { Scalar::I32 } else { Scalar::Bool })
            }
            Warp::Match(kind) => {
                let ([mask, value], []) = self.arguments(call, ["mask", "value"], [])?;
                let peers = b.match_(kind, lanes(mask)?, self.register_argument(call, value)?.1);
                match kind {
                    MatchKind::Any => self.result_as(peers, Scalar::I32),
                    MatchKind::All => Value::tuple([Scalar::I32, Scalar::Bool].map(|ty| self.result_as(peers, ty))),
                }
            }
            Warp::ActiveMask => self.arguments(call, [], []).map(|_| Number::of(b.active_mask()))?.into(),
            Warp::LowerLanes => {
                self.arguments(call, [], [])?;
                let one = b.int(Scalar::U32, 1);
                Number::of(b.sub(b.binary(BinaryOp::Shl, one, b.cast(b.lane(), Scalar::U32)), one)).into()
            }
        })
    }

    /// The type of a value that lanes exchange, and that value in a type of at least 32 bits.
    fn register_argument(
        &self,
        call: &Call<'_, 'm>,
        given: Given<'_, 'm>,
    ) -> Result<(Scalar, kdrv_dialects::Value<'m>)> {
        let number = self.number_argument(call, given, "an integer or a float", |ty| !ty.is_complex())?;
        let wide = match number.ty {
            ty if ty.bits() >= 32 => ty,
            ty if ty.is_float() => Scalar::F32,
            _ => Scalar::I32,
        };
        Ok((number.ty, self.cast(number, wide).emit(self.b())))
    }
}

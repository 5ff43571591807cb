//! The ops by which threads wait, exchange values, report and end. Masks and lanes are `ui32`.

use super::{Builder, OpSpec, kind};
use crate::{Attr, BarrierKind, MatchKind, Scalar, Scope, ShuffleKind, Type, Value, VoteKind};

impl<'m> Builder<'m> {
    pub fn barrier(self) {
        self.effect("simt.barrier", &[], &[kind(BarrierKind::Sync as usize)]);
    }

    pub fn voting_barrier(self, vote: BarrierKind, predicate: Value<'m>) -> Value<'m> {
        self.value("simt.barrier", &[predicate], Scalar::I32, &[kind(vote as usize)])
    }

    pub fn sync_grid(self) {
        self.effect("simt.sync_grid", &[], &[]);
    }

    pub fn sync_warp(self, mask: Value<'m>) {
        self.effect("simt.sync_warp", &[mask], &[]);
    }

    pub fn shuffle(self, shuffle: ShuffleKind, mask: Value<'m>, value: Value<'m>, lane: Value<'m>) -> Value<'m> {
        self.value("simt.shuffle", &[mask, value, lane], value.ty(), &[kind(shuffle as usize)])
    }

    pub fn vote(self, vote: VoteKind, mask: Value<'m>, predicate: Value<'m>) -> Value<'m> {
        self.value("simt.vote", &[mask, predicate], Scalar::U32, &[kind(vote as usize)])
    }

    pub fn match_(self, matching: MatchKind, mask: Value<'m>, value: Value<'m>) -> Value<'m> {
        self.value("simt.match", &[mask, value], Scalar::U32, &[kind(matching as usize)])
    }

    pub fn active_mask(self) -> Value<'m> {
        self.value("simt.active_mask", &[], Scalar::U32, &[])
    }

    pub fn lane(self) -> Value<'m> {
        self.value("simt.lane", &[], Scalar::I32, &[])
    }

    pub fn fence(self, scope: Scope) {
        self.effect("simt.fence", &[], &[kind(scope as usize)]);
    }

    pub fn sleep(self, nanoseconds: Value<'m>) {
        self.effect("simt.sleep", &[nanoseconds], &[]);
    }

    /// Ends the thread. With `redundant`, the ops after it would do nothing for this thread anyway.
    pub fn exit(self, redundant: bool) {
        self.effect("simt.exit", &[], redundant.then_some(("redundant", Attr::Unit)).as_slice());
    }

    /// Ends the thread, and has the launch raise the exception of this class.
    pub fn fail(self, exception: &str, message: &str) {
        self.effect("simt.fail", &[], &[("exception", Attr::str(exception)), ("message", Attr::str(message))]);
    }

    /// `format` has `%lld`, `%llu`, `%f` or `%s` for each `si64`, `ui64`, `f64` or `i1`, and `%%` for a percent sign.
    pub fn print(self, format: &str, values: &[Value<'m>]) {
        self.effect("simt.print", values, &[("format", Attr::str(format))]);
    }

    pub fn foreign(
        self,
        callee: &str,
        operands: &[Value<'m>],
        result: Option<Scalar>,
        c_abi: bool,
    ) -> Option<Value<'m>> {
        let mut attrs = vec![("callee", Attr::str(callee))];
        attrs.extend(c_abi.then_some(("c_abi", Attr::Unit)));
        let result = result.map(Type::Scalar);
        self.op(OpSpec { name: "simt.foreign", operands, results: result.as_slice(), attrs: &attrs, regions: &[] })
            .results()
            .pop()
    }
}

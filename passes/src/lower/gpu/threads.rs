//! Barriers, warp operations and the ends of threads, as natives on 32-bit words.
//!
//! Each that waits takes its site first, by which the simulator tells one from another.

use kdrv_dialects::{BarrierKind, Builder, Op, Type, Value};
use kdrv_runtime::sim::Raised;

use super::Lowering;
use super::atomics::to_bits;
use crate::lower::emit::{Emit, I32, I64};

impl<'m> Lowering<'_, 'm> {
    /// `None` for any other op.
    pub(super) fn thread_op(&mut self, b: Builder<'m>, op: Op<'m>) -> Option<Vec<Value<'m>>> {
        let name = op.name().strip_prefix("simt.")?;
        let operands = self.all(&op.operands());
        let kind = || b.literal(I32, op.kind() as i64);
        let word = |predicate| b.resize(predicate, I32, false);
        self.unit.needs.waits |= op.waits() || name == "sleep";
        self.unit.needs.cooperative |= name == "sync_grid";
        let site = op.waits().then(|| self.site(b, op, None));
        let wait = |name, operands: &[Value<'m>], results: &[Type]| {
            b.native(name, &[site.as_slice(), operands].concat(), results)
        };
        Some(match name {
            "barrier" => {
                let predicate = operands.first().map_or_else(|| b.literal(I32, 0), |&predicate| word(predicate));
                let mut results =
                    wait(name, &[kind(), b.literal(I32, self.is_reached_together(op)), predicate], &[I32]);
                results.truncate(usize::from(op.kind() != BarrierKind::Sync as usize));
                results
            }
            "sync_grid" | "sync_warp" => wait(name, &operands, &[]),
            "active_mask" => wait(name, &[], &[I32]),
            "vote" => wait(name, &[kind(), operands[0], word(operands[1])], &[I32]),
            "match" => {
                let bits = to_bits(b, operands[1]);
                wait(if bits.ty() == I32 { "match32" } else { "match64" }, &[kind(), operands[0], bits], &[I32])
            }
            "shuffle" => {
                let shuffle =
                    |bits| wait(name, &[kind(), operands[0], b.resize(bits, I32, false), operands[2]], &[I32])[0];
                let bits = to_bits(b, operands[1]);
                let mut moved = b.resize(shuffle(bits), bits.ty(), false);
                if bits.ty() == I64 {
                    let half = b.literal(I64, 32);
                    let high = b.resize(shuffle(b.same("arith.shrui", &[bits, half])), I64, false);
                    moved = b.same("arith.ori", &[b.same("arith.shli", &[high, half]), moved]);
                }
                vec![b.convert("arith.bitcast", moved, operands[1].ty())]
            }
            "lane" => b.native(name, &[], &[I32]),
            "fence" => b.native(name, &[kind()], &[]),
            "sleep" => b.native(name, &operands, &[]),
            "fail" => {
                let text = |name| op.text(name);
                let site = self.site(b, op, Some(Raised { exception: text("exception"), message: text("message") }));
                self.unit.needs.reports_faults = true;
                b.native(name, &[site], &[]);
                exit(b)
            }
            "exit" => exit(b),
            _ => return None,
        })
    }

    /// Whether all the threads of a block reach `op` together, or none does.
    fn is_reached_together(&self, op: Op<'m>) -> bool {
        let in_step = |op| self.analysis.is_reached_by_whole_blocks(op);
        let ends_some = |other: Op<'m>| match other.name() {
            "simt.exit" | "simt.fail" => !in_step(other),
            name => name == "simt.call",
        };
        let may_lose_threads =
            || self.kernel.entry.options.boundscheck || self.kernel.body().walk().into_iter().any(ends_some);
        in_step(op) && !self.may_lose_threads.get_or_init(may_lose_threads)
    }
}

/// The branch gives the exit a block of its own, and keeps what follows reachable.
fn exit(b: Builder<'_>) -> Vec<Value<'_>> {
    b.when(b.literal(Type::BOOL, 1), |b| drop(b.native("exit", &[], &[])));
    Vec::new()
}

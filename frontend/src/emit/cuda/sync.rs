//! Barriers, fences and sleep.

use kdrv_dialects::{BarrierKind, Const, Scalar, Scope};

use super::{Call, Emitter, Number, Result, Value};
use crate::object::Object;

/// The path of the object that `this_grid()` gives.
const GRID_GROUP: &str = "cuda.cg.GridGroup";

#[derive(Clone, Copy)]
pub enum Sync {
    Barrier,
    Vote(BarrierKind),
    Fence(Scope),
    Sleep,
    ThisGrid,
    Grid,
}

pub const ALL: &[(&str, Sync)] = &[
    ("cuda.syncthreads", Sync::Barrier),
    ("cuda.syncthreads_count", Sync::Vote(BarrierKind::Count)),
    ("cuda.syncthreads_and", Sync::Vote(BarrierKind::And)),
    ("cuda.syncthreads_or", Sync::Vote(BarrierKind::Or)),
    ("cuda.threadfence_block", Sync::Fence(Scope::Block)),
    ("cuda.threadfence", Sync::Fence(Scope::Device)),
    ("cuda.threadfence_system", Sync::Fence(Scope::System)),
    ("cuda.nanosleep", Sync::Sleep),
    ("cuda.cg.this_grid", Sync::ThisGrid),
    ("cuda.cg.GridGroup.sync", Sync::Grid),
];

impl<'m> Emitter<'_, 'm> {
    pub(super) fn sync_call(&self, function: Sync, call: &Call<'_, 'm>) -> Result<Value<'m>> {
        let b = self.b();
        if !matches!(function, Sync::Vote(_) | Sync::Sleep) {
            self.arguments(call, [], [])?;
        }
        match function {
            Sync::Barrier => b.barrier(),
            Sync::Fence(scope) => b.fence(scope),
            Sync::Sleep => b.sleep(self.word_argument(call, self.arguments(call, ["ns"], [])?.0[0])?),
            Sync::Vote(kind) => {
                let predicate = self.predicate_argument(call, self.arguments(call, ["predicate"], [])?.0[0])?;
                return Ok(Number::of(b.voting_barrier(kind, predicate)).into());
            }
            Sync::ThisGrid => return Ok(Value::Static(Object::Library(GRID_GROUP.into()))),
            Sync::Grid => {
                b.sync_grid();
                // Numba passes on CUDA's status, which is always success.
                return Ok(Number::known(Scalar::I32, Const::Int(0)).into());
            }
        }
        Ok(Value::NONE)
    }
}

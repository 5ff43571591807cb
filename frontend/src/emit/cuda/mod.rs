//! What `cuda` offers inside a kernel.

use kdrv_dialects::{Diagnostic, IndexKind};

use super::Emitter;
use super::call::Call;
use super::value::{Number, Value};

const GRIDS: [(&str, IndexKind); 2] = [("cuda.grid", IndexKind::Global), ("cuda.gridsize", IndexKind::GridSize)];

const POSITIONS: [(IndexKind, [&str; 3]); 4] = [
    (IndexKind::Thread, ["cuda.threadIdx.x", "cuda.threadIdx.y", "cuda.threadIdx.z"]),
    (IndexKind::Block, ["cuda.blockIdx.x", "cuda.blockIdx.y", "cuda.blockIdx.z"]),
    (IndexKind::BlockDim, ["cuda.blockDim.x", "cuda.blockDim.y", "cuda.blockDim.z"]),
    (IndexKind::GridDim, ["cuda.gridDim.x", "cuda.gridDim.y", "cuda.gridDim.z"]),
];

/// The dotted path of everything here.
pub fn names() -> impl Iterator<Item = &'static str> {
    GRIDS.into_iter().map(|row| row.0).chain(POSITIONS.into_iter().flat_map(|row| row.1))
}

impl<'m> Emitter<'_, 'm> {
    /// The value of the name at `path`, if it is more than a function or a module.
    pub(super) fn cuda_value(&self, path: &str) -> Option<Value<'m>> {
        POSITIONS.iter().find_map(|(kind, axes)| {
            Some(Number::of(self.b().index(*kind, axes.iter().position(|axis| *axis == path)?)).into())
        })
    }

    /// The result of `call`, or `None` if its function is not one of these.
    pub(super) fn cuda_call(&mut self, call: &Call<'_, 'm>) -> Result<Option<Value<'m>>, Diagnostic> {
        let Some((_, kind)) = GRIDS.iter().find(|row| row.0 == call.path) else { return Ok(None) };
        match self.positional(call)? {
            [dimensions] => self.grid(*kind, call.name, dimensions).map(Some),
            values => Err(self.arity(call.name, "1", values)),
        }
    }

    fn grid(&self, kind: IndexKind, name: &str, dimensions: &Value<'m>) -> Result<Value<'m>, Diagnostic> {
        let index = |axis| Number::of(self.b().index(kind, axis));
        match self.number(dimensions).ok().and_then(Number::as_int) {
            Some(1) => Ok(index(0).into()),
            Some(count @ (2 | 3)) => Ok(Value::tuple((0..count as usize).map(index))),
            _ => Err(self.error(format!("`{name}` takes the constant 1, 2 or 3: the number of dimensions"))),
        }
    }
}

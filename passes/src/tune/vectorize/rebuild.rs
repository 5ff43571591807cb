//! What both passes do to replace a kernel by one that runs lanes.

use kdrv_dialects::{Builder, IndexKind, Scalar, Type, Value, ValueMap, View};
use kdrv_runtime::LaunchRule;

use super::jam::Jam;
use super::lanes::{Grouping, Lanes};
use crate::Result;
use crate::analysis::Analysis;
use crate::kernel::Kernel;
use crate::simplify::simplify;

/// The new kernel's body, while it is built.
pub struct Rebuild<'k, 'm> {
    kernel: &'k Kernel<'m>,
    pub top: Builder<'m>,
    /// The logical grid, which the new kernel takes as three more parameters.
    pub grid: [Value<'m>; 3],
}

/// Where the first lane is along one axis.
#[derive(Clone, Copy)]
pub struct Position<'m> {
    pub thread: Value<'m>,
    pub block: Value<'m>,
    pub global: Value<'m>,
}

impl<'k, 'm> Rebuild<'k, 'm> {
    pub fn new(kernel: &'k Kernel<'m>) -> Rebuild<'k, 'm> {
        let types: Vec<Type> = kernel.body().arguments().iter().map(|value| value.ty()).collect();
        let top = Builder::before(kernel.op).nested(&types);
        Rebuild { kernel, top, grid: [0; 3].map(|_| top.block().add_argument(Scalar::I32.into())) }
    }

    /// The logical threads along an axis.
    pub fn total(&self, b: Builder<'m>, grouping: &Grouping, axis: usize) -> Value<'m> {
        b.mul(b.cast(self.grid[axis], Scalar::I64), b.i64(grouping.block[axis].into()))
    }

    /// Copies the old body to `b`, for the lanes that start at `first`.
    pub fn jam(&self, b: Builder<'m>, grouping: &Grouping, first: [Position<'m>; 3]) {
        let mut given = ValueMap::default();
        given.set_all(&self.kernel.body().arguments(), &self.top.block().arguments());
        for op in self.kernel.body().walk() {
            let View::Index(kind, axis) = op.view() else { continue };
            let value = match kind {
                IndexKind::Global => first[axis].global,
                IndexKind::Thread => b.cast(first[axis].thread, Scalar::I32),
                IndexKind::Block => b.cast(first[axis].block, Scalar::I32),
                IndexKind::BlockDim => b.int(Scalar::I32, grouping.block[axis]),
                IndexKind::GridDim => self.grid[axis],
                IndexKind::GridSize => self.total(b, grouping, axis),
            };
            given.set(op.result(), value);
        }
        let analysis = Analysis::of(self.kernel);
        let in_step = (b.block() == self.top.block() && !grouping.splits_block).then(|| self.kernel.body());
        Jam::new(Lanes::new(&analysis, grouping.clone()), given, in_step.into_iter().collect())
            .block(b, self.kernel.body());
    }

    /// Puts the new kernel in place of the old.
    pub fn finish(self, rule: LaunchRule) -> Result<Kernel<'m>> {
        let (old, mut entry) = (self.kernel.op, self.kernel.entry.clone());
        entry.rule = rule;
        let new = Builder::before(old).kernel(&old.symbol().unwrap_or_default(), &entry, self.top.block());
        old.erase();
        simplify(new);
        Kernel::read(new)
    }
}

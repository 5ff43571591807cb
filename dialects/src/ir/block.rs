//! Blocks, attached to an op or waiting to be.

use mlir_sys::*;

use super::{Module, Op, Type, Value, handle};

handle! {
    /// A list of ops, with arguments.
    Block(MlirBlock)
}

impl Module {
    /// A new block that no op owns yet. It may be left unused.
    pub fn block(&self, arguments: &[Type]) -> Block<'_> {
        // SAFETY: the scratch region takes over the new block.
        let block = unsafe {
            let raw = mlirBlockCreate(0, std::ptr::null(), std::ptr::null());
            mlirRegionAppendOwnedBlock(self.scratch, raw);
            Block { raw, module: self }
        };
        for &ty in arguments {
            block.add_argument(ty);
        }
        block
    }
}

impl<'m> Block<'m> {
    pub fn add_argument(self, ty: Type) -> Value<'m> {
        let Block { raw, module } = self;
        // SAFETY: the block is alive.
        Value { raw: unsafe { mlirBlockAddArgument(raw, module.raw_type(ty), module.unknown_location().raw) }, module }
    }

    pub fn arguments(self) -> Vec<Value<'m>> {
        // SAFETY: the positions are below the count.
        unsafe {
            let argument = |index| Value { raw: mlirBlockGetArgument(self.raw, index), module: self.module };
            (0..mlirBlockGetNumArguments(self.raw)).map(argument).collect()
        }
    }

    /// The ops as they are now: the block may be changed while the list is in use.
    pub fn ops(self) -> Vec<Op<'m>> {
        std::iter::successors(self.first_op(), |op| op.next()).collect()
    }

    pub fn first_op(self) -> Option<Op<'m>> {
        // SAFETY: the block is alive.
        Op::non_null(unsafe { mlirBlockGetFirstOperation(self.raw) }, self.module)
    }

    pub fn terminator(self) -> Option<Op<'m>> {
        // SAFETY: the block is alive, and has an op to look at.
        self.first_op().and_then(|_| Op::non_null(unsafe { mlirBlockGetTerminator(self.raw) }, self.module))
    }

    /// The ops before the terminator.
    pub fn body(self) -> Vec<Op<'m>> {
        let mut ops = self.ops();
        ops.truncate(ops.len() - usize::from(self.terminator().is_some()));
        ops
    }

    /// The operands of the terminator.
    pub fn yielded(self) -> Vec<Value<'m>> {
        self.terminator().map(Op::operands).unwrap_or_default()
    }

    pub fn parent_op(self) -> Option<Op<'m>> {
        // SAFETY: every block is in a region, if only the scratch one, which has no op.
        Op::non_null(unsafe { mlirBlockGetParentOperation(self.raw) }, self.module)
    }

    /// Every op in the block or nested in one, each before those that it holds.
    pub fn walk(self) -> Vec<Op<'m>> {
        fn visit<'m>(block: Block<'m>, found: &mut Vec<Op<'m>>) {
            for op in std::iter::successors(block.first_op(), |op| op.next()) {
                found.push(op);
                op.blocks().into_iter().for_each(|block| visit(block, found));
            }
        }
        let mut found = Vec::new();
        visit(self, &mut found);
        found
    }

    /// Moves `op` to the end of the block.
    pub fn append(self, op: Op<'m>) {
        // SAFETY: ownership passes from one block to another.
        unsafe {
            mlirOperationRemoveFromParent(op.raw);
            mlirBlockAppendOwnedOperation(self.raw, op.raw);
        }
    }

    /// Makes an op at the end of the block. Each of `regions` is taken from where it is; `None` is an empty region.
    pub(crate) fn create(self, location: super::Location<'m>, spec: &crate::OpSpec<'_, 'm>) -> Op<'m> {
        let module = self.module;
        let operands: Vec<_> = spec.operands.iter().map(|value| value.raw).collect();
        let results = module.raw_types(spec.results);
        let attrs: Vec<_> = spec.attrs.iter().map(|(name, attr)| module.raw_named(name, attr)).collect();
        // SAFETY: each length is that of its vector; the op takes over the regions, and the block the op.
        unsafe {
            let mut state = mlirOperationStateGet(super::ffi::string_ref(spec.name), location.raw);
            mlirOperationStateAddOperands(&mut state, operands.len() as isize, operands.as_ptr());
            mlirOperationStateAddResults(&mut state, results.len() as isize, results.as_ptr());
            mlirOperationStateAddAttributes(&mut state, attrs.len() as isize, attrs.as_ptr());
            for block in spec.regions {
                let region = mlirRegionCreate();
                if let Some(block) = block {
                    mlirBlockDetach(block.raw);
                    mlirRegionAppendOwnedBlock(region, block.raw);
                }
                mlirOperationStateAddOwnedRegions(&mut state, 1, &region);
            }
            let raw = mlirOperationCreate(&mut state);
            mlirBlockAppendOwnedOperation(self.raw, raw);
            Op { raw, module }
        }
    }
}

//! Results of ops and arguments of blocks.

use kdrv_runtime::Scalar;
use mlir_sys::*;

use super::{Block, Op, Type, handle};

handle! {
    /// An SSA value.
    Value(MlirValue)
}

impl<'m> Value<'m> {
    pub fn ty(self) -> Type {
        // SAFETY: the value is alive.
        self.module.read_type(unsafe { mlirValueGetType(self.raw) })
    }

    pub fn scalar(self) -> Option<Scalar> {
        self.ty().scalar()
    }

    /// The op of which this is a result.
    pub fn defining_op(self) -> Option<Op<'m>> {
        // SAFETY: the getter follows the test of its kind.
        unsafe {
            mlirValueIsAOpResult(self.raw).then(|| Op { raw: mlirOpResultGetOwner(self.raw), module: self.module })
        }
    }

    /// The block that holds the definition.
    pub fn block(self) -> Block<'m> {
        match self.defining_op() {
            Some(op) => op.parent_block(),
            // SAFETY: a value that is no result is an argument.
            None => Block { raw: unsafe { mlirBlockArgumentGetOwner(self.raw) }, module: self.module },
        }
    }

    /// Its position among its op's results or its block's arguments.
    pub fn position(self) -> usize {
        // SAFETY: each getter follows the test of its kind.
        unsafe {
            let is_result = mlirValueIsAOpResult(self.raw);
            (if is_result { mlirOpResultGetResultNumber(self.raw) } else { mlirBlockArgumentGetArgNumber(self.raw) })
                as usize
        }
    }

    /// One op for each use, in no particular order.
    pub fn users(self) -> Vec<Op<'m>> {
        let mut users = Vec::new();
        // SAFETY: the list does not change during the walk.
        unsafe {
            let mut operand = mlirValueGetFirstUse(self.raw);
            while !operand.ptr.is_null() {
                users.push(Op { raw: mlirOpOperandGetOwner(operand), module: self.module });
                operand = mlirOpOperandGetNextUse(operand);
            }
        }
        users
    }

    pub fn is_used(self) -> bool {
        // SAFETY: the value is alive.
        !unsafe { mlirValueGetFirstUse(self.raw) }.ptr.is_null()
    }

    pub fn replace_with(self, other: Value<'m>) {
        if self != other {
            // SAFETY: both are alive.
            unsafe { mlirValueReplaceAllUsesOfWith(self.raw, other.raw) }
        }
    }

    /// Whether the definition lies in one of the regions of `op`.
    pub fn is_defined_inside(self, op: Op<'m>) -> bool {
        std::iter::successors(self.block().parent_op(), |op| op.parent_op()).any(|ancestor| ancestor == op)
    }
}

//! Keeps `neg.s16` and `abs.s16` out of the PTX.
//!
//! NVIDIA's assembler widens their result without wrapping it first, so the least `int16` comes out as +32768. LLVM's
//! optimiser forms them from many spellings, so this runs after it.

use std::ffi::CStr;

use llvm_sys::{LLVMInlineAsmDialect, LLVMOpcode, core::*, prelude::LLVMValueRef};

use super::module::{Module, callee};

pub(super) fn widen(module: &mut Module) {
    // SAFETY: the instructions are listed before any is erased, and each value's kind is checked before it is used.
    unsafe {
        let (short, word) = (LLVMInt16TypeInContext(module.context()), LLVMInt32TypeInContext(module.context()));
        let shorts = module.instructions().filter(|&instruction| LLVMTypeOf(instruction) == short);
        let found: Vec<_> = shorts.filter_map(|instruction| Some((instruction, negation(instruction)?))).collect();

        let builder = LLVMCreateBuilderInContext(module.context());
        let ty = LLVMFunctionType(word, [word].as_mut_ptr(), 1, 0);
        for (instruction, (code, position)) in found {
            LLVMPositionBuilderBefore(builder, instruction);
            let (constraints, dialect) = (c"=r,r", LLVMInlineAsmDialect::LLVMInlineAsmDialectATT);
            let lengths = (code.count_bytes(), constraints.count_bytes());
            let assembly =
                LLVMGetInlineAsm(ty, code.as_ptr(), lengths.0, constraints.as_ptr(), lengths.1, 0, 0, dialect, 0);
            let mut operand = LLVMBuildSExt(builder, LLVMGetOperand(instruction, position), word, c"".as_ptr());
            let wide = LLVMBuildCall2(builder, ty, assembly, &mut operand, 1, c"".as_ptr());
            LLVMReplaceAllUsesWith(instruction, LLVMBuildTrunc(builder, wide, short, c"".as_ptr()));
            LLVMInstructionEraseFromParent(instruction);
        }
        LLVMDisposeBuilder(builder);
    }
}

/// The 32-bit PTX that does the same as `instruction`, and the position of its operand.
///
/// # Safety
/// `instruction` must be alive.
unsafe fn negation(instruction: LLVMValueRef) -> Option<(&'static CStr, u32)> {
    // SAFETY: each getter follows the test of the opcode.
    unsafe {
        match LLVMGetInstructionOpcode(instruction) {
            LLVMOpcode::LLVMSub if LLVMIsNull(LLVMGetOperand(instruction, 0)) != 0 => Some((c"neg.s32 $0, $1;", 1)),
            _ => (callee(instruction)? == "llvm.abs.i16").then_some((c"abs.s32 $0, $1;", 0)),
        }
    }
}

//! Keeps out of the PTX what NVIDIA's assembler gets wrong. LLVM's optimiser forms these from many spellings, so this
//! runs after it.
//!
//! - It widens the result of `neg.s16` and `abs.s16` without wrapping it, so the least `int16` comes out as +32768.
//! - A narrow store from a register that a float instruction wrote converts the value, instead of taking its low bits.

use std::{ffi::CStr, iter::successors};

use llvm_sys::{LLVMInlineAsmDialect, LLVMOpcode, LLVMTypeKind, core::*, prelude::*};

use super::module::{Function, Module, text};

/// One PTX instruction, on a register of `bits` bits, that stands in for an LLVM instruction.
struct Detour {
    code: &'static CStr,
    constraints: &'static CStr,
    bits: u32,
    operand: LLVMValueRef,
}

pub(super) fn avoid(module: &mut Module) {
    // SAFETY: the instructions are listed before any is erased, and each detour is found just before it is made.
    unsafe {
        let builder = LLVMCreateBuilderInContext(module.context());
        for instruction in module.functions().flat_map(Function::instructions).collect::<Vec<_>>() {
            let Some(Detour { code, constraints, bits, operand }) = detour(instruction) else { continue };
            let register = LLVMIntTypeInContext(module.context(), bits);
            let (ty, dialect) = (
                LLVMFunctionType(register, [register].as_mut_ptr(), 1, 0),
                LLVMInlineAsmDialect::LLVMInlineAsmDialectATT,
            );
            let lengths = (code.count_bytes(), constraints.count_bytes());
            let assembly =
                LLVMGetInlineAsm(ty, code.as_ptr(), lengths.0, constraints.as_ptr(), lengths.1, 0, 0, dialect, 0);
            LLVMPositionBuilderBefore(builder, instruction);
            let mut operand = LLVMBuildSExtOrBitCast(builder, operand, register, c"".as_ptr());
            let result = LLVMBuildCall2(builder, ty, assembly, &mut operand, 1, c"".as_ptr());
            LLVMReplaceAllUsesWith(
                instruction,
                LLVMBuildTruncOrBitCast(builder, result, LLVMTypeOf(instruction), c"".as_ptr()),
            );
            LLVMInstructionEraseFromParent(instruction);
        }
        LLVMDisposeBuilder(builder);
    }
}

/// # Safety
/// `instruction` must be alive.
unsafe fn detour(instruction: LLVMValueRef) -> Option<Detour> {
    // SAFETY: each getter follows the test of the type or the opcode.
    unsafe {
        let ty = LLVMTypeOf(instruction);
        let bits = (LLVMGetTypeKind(ty) == LLVMTypeKind::LLVMIntegerTypeKind).then(|| LLVMGetIntTypeWidth(ty))?;
        let operand = |position| LLVMGetOperand(instruction, position);
        let callee = || {
            let mut length = 0;
            text(LLVMGetValueName2(LLVMGetCalledValue(instruction), &mut length), length)
        };
        let (code, constraints, bits, position) = match (LLVMGetInstructionOpcode(instruction), bits) {
            (LLVMOpcode::LLVMSub, 16) if LLVMIsNull(operand(0)) != 0 => (c"neg.s32 $0, $1;", c"=r,r", 32, 1),
            (LLVMOpcode::LLVMCall, 16) if callee() == "llvm.abs.i16" => (c"abs.s32 $0, $1;", c"=r,r", 32, 0),
            (LLVMOpcode::LLVMBitCast, 16) if may_be_narrowed(instruction) => (c"mov.b16 $0, $1;", c"=h,h", 16, 0),
            (LLVMOpcode::LLVMBitCast, 32) if may_be_narrowed(instruction) => (c"mov.b32 $0, $1;", c"=r,r", 32, 0),
            (LLVMOpcode::LLVMBitCast, 64) if may_be_narrowed(instruction) => (c"mov.b64 $0, $1;", c"=l,l", 64, 0),
            _ => return None,
        };
        Some(Detour { code, constraints, bits, operand: operand(position) })
    }
}

/// Whether the register that holds `value` may be stored in part.
///
/// # Safety
/// `value` must be an instruction that is alive.
unsafe fn may_be_narrowed(value: LLVMValueRef) -> bool {
    use LLVMOpcode::*;
    let present = |usage: LLVMUseRef| (!usage.is_null()).then_some(usage);
    // SAFETY: the users of an instruction are instructions.
    unsafe {
        let mut uses = successors(present(LLVMGetFirstUse(value)), |&usage| present(LLVMGetNextUse(usage)));
        uses.any(|usage| matches!(LLVMGetInstructionOpcode(LLVMGetUser(usage)), LLVMTrunc | LLVMPHI | LLVMFreeze))
    }
}

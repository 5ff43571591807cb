//! Keeps out of the PTX what NVIDIA's assembler gets wrong. LLVM's optimiser forms these from many spellings, so this
//! runs after it.
//!
//! - It widens the result of `neg.s16` and `abs.s16` without wrapping it, so the least `int16` comes out as +32768.
//! - A narrow store from a register that a float instruction wrote converts the value, instead of taking its low bits.

use std::ffi::CStr;

use llvm_sys::{LLVMInlineAsmDialect, LLVMOpcode, LLVMTypeKind, core::*, prelude::*};

use super::module::{Module, text};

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
        for store in module.instructions().filter(|&instruction| is_split_store(instruction)).collect::<Vec<_>>() {
            let value = LLVMGetOperand(store, 0);
            LLVMPositionBuilderBefore(builder, store);
            let bits = LLVMIntTypeInContext(module.context(), size_in_bits(LLVMTypeOf(value)));
            LLVMSetOperand(store, 0, LLVMBuildBitCast(builder, value, bits, c"".as_ptr()));
        }
        for instruction in module.instructions().collect::<Vec<_>>() {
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
        let opcode = LLVMGetInstructionOpcode(instruction);
        let operand = |position| LLVMGetOperand(instruction, position);
        let callee = || {
            let mut length = 0;
            text(LLVMGetValueName2(LLVMGetCalledValue(instruction), &mut length), length)
        };
        let (ty, is_cast) = (LLVMTypeOf(instruction), opcode == LLVMOpcode::LLVMBitCast);
        let bits = size_in_bits(if is_cast { LLVMTypeOf(operand(0)) } else { ty });
        let is_from_float = is_cast && LLVMGetTypeKind(LLVMTypeOf(operand(0))) != LLVMTypeKind::LLVMIntegerTypeKind;
        let (code, constraints, bits, position) = match (opcode, bits) {
            (LLVMOpcode::LLVMSub, 16) if LLVMIsNull(operand(0)) != 0 => (c"neg.s32 $0, $1;", c"=r,r", 32, 1),
            (LLVMOpcode::LLVMCall, 16) if callee() == "llvm.abs.i16" => (c"abs.s32 $0, $1;", c"=r,r", 32, 0),
            (_, 16) if is_from_float => (c"mov.b16 $0, $1;", c"=h,h", 16, 0),
            (_, 32) if is_from_float => (c"mov.b32 $0, $1;", c"=r,r", 32, 0),
            (_, 64) if is_from_float => (c"mov.b64 $0, $1;", c"=l,l", 64, 0),
            _ => return None,
        };
        Some(Detour { code, constraints, bits, operand: operand(position) })
    }
}

/// Whether this stores a number at too low an alignment for one instruction, as for a field of a packed record.
///
/// # Safety
/// `instruction` must be alive.
unsafe fn is_split_store(instruction: LLVMValueRef) -> bool {
    // SAFETY: the getters follow the test of the opcode.
    unsafe {
        LLVMGetInstructionOpcode(instruction) == LLVMOpcode::LLVMStore
            && LLVMGetAlignment(instruction) < size_in_bits(LLVMTypeOf(LLVMGetOperand(instruction, 0))).div_ceil(8)
    }
}

/// 0 for what is not a number.
///
/// # Safety
/// `ty` must be alive.
unsafe fn size_in_bits(ty: LLVMTypeRef) -> u32 {
    // SAFETY: the getter follows the test of the kind.
    match unsafe { LLVMGetTypeKind(ty) } {
        LLVMTypeKind::LLVMHalfTypeKind | LLVMTypeKind::LLVMBFloatTypeKind => 16,
        LLVMTypeKind::LLVMFloatTypeKind => 32,
        LLVMTypeKind::LLVMDoubleTypeKind => 64,
        // SAFETY: as above.
        LLVMTypeKind::LLVMIntegerTypeKind => unsafe { LLVMGetIntTypeWidth(ty) },
        _ => 0,
    }
}

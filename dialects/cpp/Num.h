#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace kdrv::num {
// The type of a complex number's parts. Any other type is returned as it is, and the verifier then refuses it.
mlir::Type partOf(mlir::Type whole);
} // namespace kdrv::num

#include "Num.dialect.decls.inc"
#include "Num.enum.decls.inc"
#define GET_TYPEDEF_CLASSES
#include "Num.typedef.decls.inc"

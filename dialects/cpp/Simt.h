#pragma once

#include "Num.h"

namespace kdrv::simt {
// The type of an array's elements. Any other type is returned as it is, and the verifier then refuses it.
mlir::Type elementOf(mlir::Type array);
} // namespace kdrv::simt

#include "Simt.dialect.decls.inc"
#include "Simt.enum.decls.inc"
#define GET_TYPEDEF_CLASSES
#include "Simt.typedef.decls.inc"

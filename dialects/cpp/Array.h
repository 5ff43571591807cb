#pragma once

#include "Simt.h"

#include "Array.dialect.decls.inc"
#include "Array.enum.decls.inc"
#define GET_TYPEDEF_CLASSES
#include "Array.typedef.decls.inc"

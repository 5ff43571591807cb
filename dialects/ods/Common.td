// What the two dialects share. It defines no op, type or enum, so that either may include it.
#ifndef KDRV_COMMON_TD
#define KDRV_COMMON_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// A keyword, stored as its position in `cases`. dialects/src/keywords.rs lists each set in the same order.
class Keywords<string name, string namespace, list<string> cases>
    : I32EnumAttr<name, name, !foreach(i, !range(cases), I32EnumAttrCase<"k_" # cases[i], i, cases[i]>)> {
  let cppNamespace = namespace;
}

def Signed : SignedIntOfWidths<[8, 16, 32, 64]>;
def Unsigned : UnsignedIntOfWidths<[8, 16, 32, 64]>;
def Whole : AnyTypeOf<[Signed, Unsigned], "a signed or unsigned integer">;
def Bits : AnyTypeOf<[I1, Whole], "a boolean or a signed or unsigned integer">;
def Floating : AnyTypeOf<[F16, BF16, F32, F64], "a float">;
def Real : AnyTypeOf<[Whole, Floating], "a signed or unsigned integer or a float">;
def Ordered : AnyTypeOf<[I1, Real], "a boolean, a signed or unsigned integer or a float">;
def ComplexNumber : Type<CPred<"::llvm::isa<::kdrv::num::ComplexType>($_self)">, "a complex number">;
def Inexact : AnyTypeOf<[Floating, ComplexNumber], "a float or a complex number">;
def Number : AnyTypeOf<[Real, ComplexNumber], "a number with a sign or a fraction">;
def Scalar : AnyTypeOf<[Ordered, ComplexNumber], "a scalar">;

#endif

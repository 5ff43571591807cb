include "Common.td"

def Num_Dialect : Dialect {
  let name = "num";
  let cppNamespace = "::kdrv::num";
  let summary = "Python's scalar arithmetic";
  let description = [{
    Integers carry their sign in their type (`si32`, `ui8`), and `i1` is Python's `bool`. Signedness is thus
    decided once, where these ops are lowered, and no pass can pick the wrong division or extension.

    Every op is total: overflow wraps, and a zero divisor gives 0. A pass may therefore move any of them out of a
    branch. Promotion is left out: operands have one type, and the front end writes Numba's casts.
  }];
  let useDefaultTypePrinterParser = 1;
  let hasConstantMaterializer = 1;
}

def Num_ComplexType : TypeDef<Num_Dialect, "Complex"> {
  let mnemonic = "complex";
  let summary = "A pair of `f32` or of `f64`: `!num.complex<f32>`";
  let parameters = (ins "::mlir::Type":$part);
  let assemblyFormat = "`<` $part `>`";
  let genVerifyDecl = 1;
}

def Num_Predicate : Keywords<"Predicate", "::kdrv::num", ["eq", "ne", "lt", "le", "gt", "ge"]>;
def Num_MathFn : Keywords<"MathFn", "::kdrv::num", [
  "sqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p",
  "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
  "erf", "erfc", "gamma", "lgamma", "floor", "ceil", "trunc", "rint",
  "pow", "atan2", "hypot", "fmod", "remainder", "copysign", "nextafter"]>;

class Num_Op<string mnemonic, list<Trait> traits = []> : Op<Num_Dialect, mnemonic, traits # [Pure]>;

class Num_UnaryOp<string mnemonic, Type type, string text> : Num_Op<mnemonic, [AllTypesMatch<["operand", "result"]>]> {
  let summary = text;
  let arguments = (ins type:$operand);
  let results = (outs type:$result);
  let assemblyFormat = "$operand attr-dict `:` type($result)";
}

class Num_BinaryOp<string mnemonic, Type type, string text>
    : Num_Op<mnemonic, [AllTypesMatch<["lhs", "rhs", "result"]>]> {
  let summary = text;
  let arguments = (ins type:$lhs, type:$rhs);
  let results = (outs type:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($result)";
}

def Num_ConstantOp : Num_Op<"constant", [ConstantLike, AllTypesMatch<["value", "result"]>]> {
  let summary = "A constant: `num.constant 40 : si64`";
  let arguments = (ins TypedAttrInterface:$value);
  let results = (outs Ordered:$result);
  let assemblyFormat = "attr-dict $value";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Num_NegOp : Num_UnaryOp<"neg", Number, "`-x`, which wraps">;
def Num_AbsOp : Num_UnaryOp<"abs", Real, "`abs(x)`; the least signed integer stays as it is">;
def Num_NotOp : Num_UnaryOp<"not", Bits, "`~x`; on `i1`, logical not">;

def Num_AddOp : Num_BinaryOp<"add", Number, "`a + b`">;
def Num_SubOp : Num_BinaryOp<"sub", Number, "`a - b`">;
def Num_MulOp : Num_BinaryOp<"mul", Number, "`a * b`">;
def Num_FloorDivOp : Num_BinaryOp<"floordiv", Real, "`a // b`, rounded down; 0 for an integer divisor of 0">;
def Num_ModOp : Num_BinaryOp<"mod", Real, "`a % b`, with the sign of `b`; 0 for an integer divisor of 0">;
def Num_MinOp : Num_BinaryOp<"min", Ordered, "The lesser operand; of two floats, a NaN is ignored">;
def Num_MaxOp : Num_BinaryOp<"max", Ordered, "The greater operand; of two floats, a NaN is ignored">;
def Num_AndOp : Num_BinaryOp<"and", Bits, "`a & b`">;
def Num_OrOp : Num_BinaryOp<"or", Bits, "`a | b`">;
def Num_XorOp : Num_BinaryOp<"xor", Bits, "`a ^ b`">;
def Num_ShlOp : Num_BinaryOp<"shl", Whole, "`a << b`; 0 if the low 32 bits of `b` reach the width">;
def Num_ShrOp : Num_BinaryOp<"shr", Whole, "`a >> b`; only the sign is left if the low 32 bits of `b` reach the width">;

def Num_DivOp : Num_BinaryOp<"div", Inexact, "`a / b`, IEEE-rounded unless `approx`"> {
  let arguments = (ins Inexact:$lhs, Inexact:$rhs, UnitAttr:$approx);
  let assemblyFormat = "(`approx` $approx^)? $lhs `,` $rhs attr-dict `:` type($result)";
}

def Num_FmaOp : Num_Op<"fma", [AllTypesMatch<["a", "b", "c", "result"]>]> {
  let summary = "`a * b + c`, rounded once";
  let description = [{
    The only fused operation: nothing after the pass that forms these may contract a `num.mul` and a `num.add`.
  }];
  let arguments = (ins Floating:$a, Floating:$b, Floating:$c);
  let results = (outs Floating:$result);
  let assemblyFormat = "$a `,` $b `,` $c attr-dict `:` type($result)";
}

def Num_PowiOp : Num_Op<"powi", [AllTypesMatch<["base", "result"]>]> {
  let summary = "`base ** exponent` by repeated squaring";
  let description = [{
    A negative exponent gives the reciprocal. For an integer base that is 0, unless the base is 1 or -1.

    ```mlir
    %cube = num.powi %x, %three : f32, si64
    ```
  }];
  let arguments = (ins Number:$base, Whole:$exponent);
  let results = (outs Number:$result);
  let assemblyFormat = "$base `,` $exponent attr-dict `:` type($result) `,` type($exponent)";
}

def Num_MathOp : Num_Op<"math", [SameOperandsAndResultType]> {
  let summary = "A function of Python's `math` module";
  let description = [{
    `approx` allows the GPU's approximate `f32` instructions.

    ```mlir
    %y = num.math tanh approx(%x) : f32
    ```
  }];
  let arguments = (ins Num_MathFn:$function, Variadic<Floating>:$arguments, UnitAttr:$approx);
  let results = (outs Floating:$result);
  let assemblyFormat = "$function (`approx` $approx^)? `(` $arguments `)` attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Num_CmpOp : Num_Op<"cmp"> {
  let summary = "A comparison";
  let description = [{
    The operands have one type, or are an `si64` and a `ui64`, which compare exactly. Only `ne` holds for a NaN.

    ```mlir
    %inside = num.cmp lt %i, %size : si64, si64
    ```
  }];
  let arguments = (ins Num_Predicate:$predicate, Scalar:$lhs, Scalar:$rhs);
  let results = (outs I1:$result);
  let assemblyFormat = "$predicate $lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs)";
  let hasVerifier = 1;
}

def Num_InOp : Num_Op<"in", [SameTypeOperands]> {
  let summary = "`x in (a, b, ...)`: `num.in %x[%a, %b] : si64`";
  let arguments = (ins Scalar:$needle, Variadic<Scalar>:$candidates);
  let results = (outs I1:$result);
  let assemblyFormat = "$needle `[` $candidates `]` attr-dict `:` type($needle)";
}

def Num_SelectOp : Num_Op<"select", [AllTypesMatch<["if_true", "if_false", "result"]>]> {
  let summary = "One of two values of any type, both already computed";
  let arguments = (ins I1:$condition, AnyType:$if_true, AnyType:$if_false);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$condition `,` $if_true `,` $if_false attr-dict `:` type($result)";
}

def Num_CastOp : Num_Op<"cast"> {
  let summary = "A conversion of value";
  let description = [{
    Between integers it wraps. From a float to an integer it rounds towards zero and saturates, as the GPU does. To
    `i1` it tests for non-zero. From a complex number to a real one it takes the real part.

    ```mlir
    %wide = num.cast %pixel : ui8 to si64
    ```
  }];
  let arguments = (ins Scalar:$operand);
  let results = (outs Scalar:$result);
  let assemblyFormat = "$operand attr-dict `:` type($operand) `to` type($result)";
}

def Num_BitcastOp : Num_Op<"bitcast"> {
  let summary = "The same bits as another type of the same width";
  let arguments = (ins Real:$operand);
  let results = (outs Real:$result);
  let assemblyFormat = "$operand attr-dict `:` type($operand) `to` type($result)";
  let hasVerifier = 1;
}

class Num_PartOf<string whole, string part> : TypesMatchWith<
    part # " is a part of " # whole, whole, part, "::kdrv::num::partOf($_self)">;

def Num_ComplexOp : Num_Op<"complex", [Num_PartOf<"result", "real">, Num_PartOf<"result", "imag">]> {
  let summary = "A complex number from its parts";
  let arguments = (ins Floating:$real, Floating:$imag);
  let results = (outs ComplexNumber:$result);
  let assemblyFormat = "$real `,` $imag attr-dict `:` type($result)";
}

class Num_PartOp<string mnemonic, string text> : Num_Op<mnemonic, [Num_PartOf<"operand", "result">]> {
  let summary = text;
  let arguments = (ins ComplexNumber:$operand);
  let results = (outs Floating:$result);
  let assemblyFormat = "$operand attr-dict `:` type($operand)";
}

def Num_RealOp : Num_PartOp<"real", "`z.real`">;
def Num_ImagOp : Num_PartOp<"imag", "`z.imag`">;

def Num_BitsFn : Keywords<"BitsFn", "::kdrv::num", ["popc", "brev", "clz", "ffs"]>;

def Num_BitsOp : Num_Op<"bits", [AllTypesMatch<["operand", "result"]>]> {
  let summary = "The set bits, the bits reversed, the leading zeros, or the place of the lowest set bit from 1";
  let arguments = (ins Num_BitsFn:$kind, Whole:$operand);
  let results = (outs Whole:$result);
  let assemblyFormat = "$kind $operand attr-dict `:` type($result)";
}

def Num_LibdeviceOp : Num_Op<"libdevice"> {
  let summary = "A function of NVIDIA's libdevice, named without its `__nv_`";
  let description = [{
    The last `outputs` results are those that it writes through pointers.

    ```mlir
    %m, %e = num.libdevice "frexpf"(%x) outputs 1 : (f32) -> (f32, si32)
    ```
  }];
  let arguments = (ins StrAttr:$callee, Variadic<Real>:$arguments, I32Attr:$outputs);
  let results = (outs Variadic<Real>:$results);
  let assemblyFormat = "$callee `(` $arguments `)` `outputs` $outputs attr-dict `:` functional-type($arguments, $results)";
  let hasVerifier = 1;
}

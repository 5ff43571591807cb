include "Common.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/FunctionInterfaces.td"

def Simt_Dialect : Dialect {
  let name = "simt";
  let cppNamespace = "::kdrv::simt";
  let summary = "Kernels, their threads and their arrays";
  let description = [{
    A kernel is the program of one thread. Control flow is structured: `scf.if`, `scf.while` and `simt.for`.

    An array's type says only its element and rank. Contiguity, alignment and overlap are left out because they are
    facts of a launch, which an entry records in its `simt.entry` attribute; a pass that learns more need not
    change a type. Pointers are left out so that every access names its array.
  }];
  let useDefaultTypePrinterParser = 1;
  let dependentDialects = ["::kdrv::num::NumDialect"];
}

def Simt_Array : TypeDef<Simt_Dialect, "Array"> {
  let mnemonic = "array";
  let summary = "a strided array";
  let description = "An address, and an extent and a byte stride for each axis: `!simt.array<f32, 2>`.";
  let parameters = (ins "::mlir::Type":$element, "unsigned":$rank);
  let assemblyFormat = "`<` $element `,` $rank `>`";
  let genVerifyDecl = 1;
}

def Simt_Axis : Keywords<"Axis", "::kdrv::simt", ["x", "y", "z"]>;
def Simt_IndexKind : Keywords<"IndexKind", "::kdrv::simt",
                              ["thread", "block", "block_dim", "grid_dim", "global", "grid_size"]>;

class Simt_Op<string mnemonic, list<Trait> traits = []> : Op<Simt_Dialect, mnemonic, traits>;

include "SimtControl.td"
include "SimtMemory.td"
include "SimtThreads.td"

def Simt_IndexOp : Simt_Op<"index", [Pure]> {
  let summary = "Where the thread is in its launch";
  let description = [{
    `global` is `cuda.grid` and `grid_size` is `cuda.gridsize`; both are `si64`. The others are `si32`.

    ```mlir
    %i = simt.index global x : si64
    ```
  }];
  let arguments = (ins Simt_IndexKind:$kind, Simt_Axis:$axis);
  let results = (outs Signed:$result);
  let assemblyFormat = "$kind $axis attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Simt_NativeOp : Simt_Op<"native"> {
  let summary = "An operation of the device that upstream's dialects lack";
  let description = [{
    It appears in the `gpu` stage, on signless types. Each back end has a lowering for each name: an NVVM intrinsic or
    a libdevice call on the GPU, and a function of the runtime in the simulator. With `internal` it calls another
    function of the module, and with `foreign` one that is linked in.

    ```mlir
    %y = simt.native "tanh_approx"(%x) : (f32) -> f32
    ```
  }];
  let arguments = (ins StrAttr:$callee, Variadic<AnyType>:$arguments, UnitAttr:$internal, UnitAttr:$foreign);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = "$callee `(` $arguments `)` attr-dict `:` functional-type($arguments, $results)";
}

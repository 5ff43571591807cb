module attributes {simt.stage = "nvvm"} {
  llvm.func @k(%p: !llvm.ptr, %i: i64) attributes {nvvm.kernel, simt.entry = {name = "k", signature = "void()"}} {
    %v = llvm.load %p : !llvm.ptr -> !llvm.struct<(i8, array<4000000000 x array<0 x i8>>)>
    llvm.return
  }
}
// refused: too large for a GPU

module attributes {simt.stage = "nvvm"} {
  llvm.func @k(%p: !llvm.ptr, %i: i64) attributes {nvvm.kernel, simt.entry = {name = "k", signature = "void()"}} {
    %v = llvm.atomicrmw add %p, %i monotonic : !llvm.ptr, tensor<4xi32>
    llvm.return
  }
}
// refused: not `tensor`

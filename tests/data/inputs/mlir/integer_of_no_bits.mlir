module attributes {simt.stage = "nvvm"} {
  llvm.func @k(%p: !llvm.ptr, %i: i64) attributes {nvvm.kernel, simt.entry = {name = "k", signature = "void()"}} {
    %v = llvm.load %p : !llvm.ptr -> i0
    %w = llvm.add %v, %v : i0
    llvm.store %w, %p : i0, !llvm.ptr
    llvm.return
  }
}
// refused: uses 'i0'

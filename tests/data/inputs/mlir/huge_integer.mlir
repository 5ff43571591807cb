module attributes {simt.stage = "nvvm"} {
  llvm.func @k(%p: !llvm.ptr, %i: i64) attributes {nvvm.kernel, simt.entry = {name = "k", signature = "void()"}} {
    %v = llvm.load %p : !llvm.ptr -> i16777215
    %w = llvm.udiv %v, %v : i16777215
    llvm.store %w, %p : i16777215, !llvm.ptr
    llvm.return
  }
}
// refused: uses 'i16777215'

module attributes {simt.stage = "nvvm"} {
  llvm.func @k(%p: !llvm.ptr, %i: i64) attributes {nvvm.kernel, simt.entry = {name = "k", signature = "void()"}} {
    %v = llvm.load %p : !llvm.ptr -> vector<1000000xf32>
    %w = llvm.fadd %v, %v : vector<1000000xf32>
    llvm.store %w, %p : vector<1000000xf32>, !llvm.ptr
    llvm.return
  }
}
// refused: uses 'vector<1000000xf32>'

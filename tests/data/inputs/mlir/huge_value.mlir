module attributes {simt.stage = "nvvm"} {
  llvm.func @k(%p: !llvm.ptr, %i: i64) attributes {nvvm.kernel, simt.entry = {name = "k", signature = "void()"}} {
    %v = llvm.load %p : !llvm.ptr -> !llvm.array<100000000 x i32>
    %w = llvm.freeze %v : !llvm.array<100000000 x i32>
    llvm.store %w, %p : !llvm.array<100000000 x i32>, !llvm.ptr
    llvm.return
  }
}
// refused: too large for a GPU

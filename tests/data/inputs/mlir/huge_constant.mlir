module attributes {simt.stage = "nvvm"} {
  llvm.mlir.global @g(dense<1> : tensor<2000000000xi8>) {addr_space = 1 : i32} : !llvm.array<2000000000 x i8>
  llvm.func @k(%p: !llvm.ptr, %i: i64) attributes {nvvm.kernel, simt.entry = {name = "k", signature = "void()"}} {
    llvm.return
  }
}
// refused: uses 'tensor<2000000000xi8>'

module attributes {llvm.dependent_libraries = 5} {
}
// refused: does not read `llvm.dependent_libraries`

module {
  array.func @f(%x: !array.csr<f32, si32>) -> !array.csr<f32, si32> attributes {array.entry = {name = "f", parameters = ["x"]}} {
    %y = array.map %x [[0, 1]] : (!array.csr<f32, si32>) -> !array.csr<f32, si32> {
    ^bb0(%a: f32):
      array.yield %a : f32
    }
    array.yield %y : !array.csr<f32, si32>
  }
}
// refused: only arguments may be sparse

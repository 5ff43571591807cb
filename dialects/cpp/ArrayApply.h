// The rules of `array.apply`. Array.cpp includes this after its own helpers.
#pragma once

namespace kdrv::array {
LogicalResult ApplyOp::verifyRegions() {
  auto types = llvm::to_vector(getInputs().getTypes());
  llvm::append_range(types, getResultTypes());
  if (getTargets() > getInputs().size() || getCores().size() != types.size() || getBody().getNumArguments() != types.size())
    return emitOpError("needs a core, and an argument of its body, for each operand and result");
  size_t inputs = getInputs().size() - getTargets();
  if (!llvm::all_of(getInputs().drop_front(inputs), llvm::IsaPred<mlir::BlockArgument>))
    return emitOpError("can write only to an argument");

  int64_t loops = 0;
  llvm::SmallSet<int64_t, 4> named;
  llvm::SmallVector<Type> taken;
  for (auto [position, type] : llvm::enumerate(types)) {
    auto core = numbers(getCores()[position]);
    int64_t outer = rankOf(type) - int64_t(core.size());
    bool isInput = position < inputs;
    if (outer < 0 || (!isInput && (outer != loops || !llvm::isa<DenseType>(type))))
      return emitOpError("has an operand or a result with the wrong number of axes");
    loops = std::max(loops, outer);
    for (int64_t axis : core)
      if (axis < 0 || (named.insert(axis).second && !isInput))
        return emitOpError("must number its core axes from 0, and name in outputs only those of inputs");
    Type element = elementOf(type), view = simt::ArrayType::get(getContext(), element, std::max<size_t>(core.size(), 1));
    taken.push_back(isInput && core.empty() && getBody().getArgument(position).getType() == element ? element : view);
  }
  return success(succeeded(verifyBlock(*this, taken, {})) && succeeded(verifyLevel(*this, false)));
}
} // namespace kdrv::array

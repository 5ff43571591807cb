// The verifiers of Sparse.td. Array.cpp includes this last, for its helpers.
#pragma once

namespace kdrv::array {
namespace {
bool holdsCounts(DenseType type) {
  return type.getRank() == 1 && (type.getElement().isSignedInteger(32) || type.getElement().isSignedInteger(64));
}

// Whether a pass over entries can give `yielded` as a result of this type.
bool fitsPattern(EntriesOp pass, mlir::Value yielded, Type result, llvm::ArrayRef<int64_t> axes) {
  Operation *root = yielded.getDefiningOp();
  if (!root || root->getParentOp() != pass || axes.size() != 2 || axes[0] == axes[1])
    return false;
  auto reduce = llvm::dyn_cast<ReduceOp>(root);
  int64_t rank = rankOf(reduce ? reduce.getInput().getType() : yielded.getType());
  if (!llvm::all_of(axes, [&](int64_t axis) { return axis >= 0 && axis < rank; }))
    return false;
  if (!reduce)
    return rank == 2 && result == CsrType::get(pass.getContext(), elementOf(yielded.getType()),
                                               pass.getPattern().getType().getIndex());
  auto along = numbers(reduce.getAxes());
  return rank <= 3 && result == yielded.getType() && reduce.getKind() != Aggregate::k_custom && !along.empty() &&
         llvm::all_of(along, [&](int64_t axis) { return llvm::is_contained(axes, axis); });
}
} // namespace

LogicalResult EntriesOp::verifyRegions() {
  mlir::Block &body = getBody().front();
  if (body.getNumArguments() != 0 || body.empty() || !llvm::isa<YieldOp>(body.back()) ||
      !llvm::all_of(body.without_terminator(), [](Operation &op) { return llvm::isa<MapOp, ReduceOp>(op); }))
    return emitOpError("must hold only maps and aggregates, and yield");
  if (getNumResults() == 0 || body.back().getNumOperands() != getNumResults() || getAxes().size() != getNumResults())
    return emitOpError("needs a yielded value and a list of axes for each result");
  for (auto [yielded, result, axes] : llvm::zip(body.back().getOperands(), getResultTypes(), getAxes()))
    if (!fitsPattern(*this, yielded, result, numbers(axes)))
      return emitOpError("yields a value that does not lie along its pattern");
  return success();
}

LogicalResult ExpandOp::verify() {
  Type element = getMask() ? mlir::IntegerType::get(getContext(), 1) : getInput().getType().getElement();
  return getType() == DenseType::get(getContext(), element, 2) ? success() : emitOpError("has the wrong result type");
}

LogicalResult AbsentOp::verify() {
  return holdsCounts(getType()) ? success() : emitOpError("must give si32 or si64, along one axis");
}

LogicalResult UnionOp::verify() {
  bool fits = holdsCounts(getCounts().getType()) && getType().getElement().isInteger(1);
  return fits ? success() : emitOpError("must take counts along one axis, and give booleans");
}
} // namespace kdrv::array

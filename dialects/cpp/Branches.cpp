// Turns `scf` into branches, from the last op to the first. Each splits its block, so in the order of upstream's pass
// a long kernel would take quadratic time and memory.
#include "mlir/CAPI/IR.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Rewrite/PatternApplicator.h"

using namespace mlir;

// Whether every op was converted. It does nothing if some are of a kind that kdrv itself does not write.
extern "C" bool kdrvFlattenControlFlow(MlirOperation module) {
  MLIRContext *context = unwrap(module)->getContext();
  context->loadDialect<cf::ControlFlowDialect>();
  RewritePatternSet set(context);
  populateSCFToControlFlowConversionPatterns(set);
  FrozenRewritePatternSet patterns(std::move(set));
  PatternApplicator applicator(patterns);
  applicator.applyDefaultCostModel();

  SmallVector<Operation *> structured;
  unwrap(module)->walk([&](Operation *op) {
    if (isa_and_nonnull<scf::SCFDialect>(op->getDialect()) && op->getNumRegions() > 0)
      structured.push_back(op);
  });
  if (!llvm::all_of(structured, llvm::IsaPred<scf::IfOp, scf::WhileOp>))
    return false;
  // An op comes before those that it holds, which its pattern moves and does not copy.
  PatternRewriter rewriter(context);
  return llvm::all_of(llvm::reverse(structured), [&](Operation *op) {
    rewriter.setInsertionPoint(op);
    return succeeded(applicator.matchAndRewrite(op, rewriter));
  });
}

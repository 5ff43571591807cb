// Turns locations into the debug scopes from which LLVM writes `.file` and `.loc`.
#include "llvm/BinaryFormat/Dwarf.h"
#include "mlir/CAPI/IR.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::LLVM;

// The innermost place in the source: for inlined code, the callee's line.
static FileLineColLoc placeOf(Operation *op) {
  auto range = op->getLoc()->findInstanceOf<FileLineColRange>();
  return range ? FileLineColLoc::get(range.getFilename(), range.getStartLine(), range.getStartColumn())
               : FileLineColLoc();
}

static DIFileAttr fileOf(FileLineColLoc place) {
  std::string name = place.getFilename().str();
  // PTX's strings have no way to hold these.
  std::replace_if(name.begin(), name.end(), [](unsigned char c) { return c < ' ' || c == '"'; }, '?');
  return DIFileAttr::get(place.getContext(), name, "");
}

extern "C" void kdrvAttachLines(const MlirOperation *functions, size_t count) {
  DICompileUnitAttr unit;
  for (MlirOperation raw : llvm::ArrayRef(functions, count)) {
    auto function = llvm::dyn_cast<LLVMFuncOp>(unwrap(raw));
    FileLineColLoc start = placeOf(unwrap(raw));
    if (!function || function.isExternal() || !start)
      continue;
    MLIRContext *context = function.getContext();
    auto identity = [&] { return DistinctAttr::create(UnitAttr::get(context)); };
    if (!unit)
      unit = DICompileUnitAttr::get(identity(), llvm::dwarf::DW_LANG_Python, fileOf(start),
                                    StringAttr::get(context, "kdrv"), true, DIEmissionKind::DebugDirectivesOnly);
    auto scope = DISubprogramAttr::get(context, identity(), unit, fileOf(start), function.getSymNameAttr(),
                                       function.getSymNameAttr(), fileOf(start), start.getLine(), start.getLine(),
                                       DISubprogramFlags::Definition | DISubprogramFlags::Optimized,
                                       DISubroutineTypeAttr::get(context, {}), {}, {});
    function.getBody().walk([&](Operation *op) {
      FileLineColLoc place = placeOf(op) ? placeOf(op) : start;
      op->setLoc(FusedLoc::get(context, {place}, DILexicalBlockFileAttr::get(scope, fileOf(place), 0)));
    });
    function->setLoc(FusedLoc::get(context, {start}, scope));
  }
}

// Keeps named passes out of LLVM's code generator, whose pipeline the C API cannot change.
#include "llvm-c/Core.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/OptBisect.h"

namespace {
using Filter = bool (*)(const char *name, size_t length);

struct Gate : llvm::OptPassGate {
  Filter filter;
  explicit Gate(Filter filter) : filter(filter) {}
  bool isEnabled() const override { return true; }
  bool shouldRunPass(llvm::StringRef name, llvm::StringRef) const override { return filter(name.data(), name.size()); }
};
} // namespace

// `filter` must be the same on every call.
extern "C" void kdrvFilterPasses(LLVMContextRef context, Filter filter) {
  static Gate *gate = new Gate(filter);
  llvm::unwrap(context)->setOptPassGate(*gate);
}

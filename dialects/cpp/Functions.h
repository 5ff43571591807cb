// The assembly format that the functions of every dialect share.
#pragma once

#include "mlir/Interfaces/FunctionImplementation.h"

namespace kdrv {
template <class Function> mlir::ParseResult parseFunction(mlir::OpAsmParser &parser, mlir::OperationState &state) {
  auto makeType = [](mlir::Builder &builder, auto inputs, auto results, auto, std::string &) -> mlir::Type {
    return builder.getFunctionType(inputs, results);
  };
  return mlir::function_interface_impl::parseFunctionOp(
      parser, state, /*allowVariadic=*/false, Function::getFunctionTypeAttrName(state.name), makeType,
      Function::getArgAttrsAttrName(state.name), Function::getResAttrsAttrName(state.name));
}

template <class Function> void printFunction(Function function, mlir::OpAsmPrinter &printer) {
  mlir::function_interface_impl::printFunctionOp(printer, function, /*isVariadic=*/false,
                                                 function.getFunctionTypeAttrName(), function.getArgAttrsAttrName(),
                                                 function.getResAttrsAttrName());
}
} // namespace kdrv

// Runs gems' passes on MLIR text.
#include "lowering/Lowering.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  gems::registerDialects(registry);
  gems::registerPasses();
  gems::registerLowering();
  mlir::registerTransformsPasses();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Runs the passes of gems\n", registry));
}

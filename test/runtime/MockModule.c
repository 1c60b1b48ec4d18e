/* A module file that takes its descriptor from the test that loads it, so that
 * each test can write its entries and kernels beside its assertions. */
#include "gems/module.h"

extern gems_module NextMockDescriptor;

gems_module gems_module_descriptor;

__attribute__((constructor)) static void takeDescriptor(void) {
  gems_module_descriptor = NextMockDescriptor;
}

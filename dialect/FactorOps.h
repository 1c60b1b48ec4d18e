// The ops that build on the SVD.
#ifndef GEMS_DIALECT_FACTOROPS_H
#define GEMS_DIALECT_FACTOROPS_H

#include "dialect/Gems.h"

#define GET_OP_CLASSES
#include "gems/FactorOps.h.inc"

#endif

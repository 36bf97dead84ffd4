// Every operation of table.h, as a pure function that is defined for all operands, in the subset
// that C11 and OpenCL C 1.2 share. docs/arithmetic.md gives the results.
//
// Compile with -ffp-contract=off, and run with IEEE rounding and subnormals. For loops that
// vectorise, add -fno-math-errno -fno-trapping-math.
#ifndef RTK_OPS_OPS_H
#define RTK_OPS_OPS_H

#include "bits.h"
#include "compare.h"
#include "convert.h"
#include "exponential.h"
#include "fixed.h"
#include "fixed_functions.h"
#include "floating.h"
#include "integer.h"
#include "random.h"
#include "trigonometry.h"
#include "types.h"

#endif

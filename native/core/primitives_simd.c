#define RTK_ROUTINES "core/primitives.h"
#include RTK_ROUTINES

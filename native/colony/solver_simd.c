#define RTK_ROUTINES "colony/solver_routines.h"
#include RTK_ROUTINES

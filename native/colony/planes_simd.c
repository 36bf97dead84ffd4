#define RTK_ROUTINES "colony/planes.h"
#include RTK_ROUTINES

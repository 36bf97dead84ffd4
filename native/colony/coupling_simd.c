#define RTK_ROUTINES "colony/coupling.h"
#include RTK_ROUTINES

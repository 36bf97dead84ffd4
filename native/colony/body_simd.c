#define RTK_ROUTINES "colony/body_routines.h"
#include RTK_ROUTINES

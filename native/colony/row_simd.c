#define RTK_ROUTINES "colony/row_routines.h"
#include RTK_ROUTINES

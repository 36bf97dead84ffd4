#define RTK_ROUTINES "colony/search_routines.h"
#include RTK_ROUTINES

#define RTK_ROUTINES "colony/transport.h"
#include RTK_ROUTINES

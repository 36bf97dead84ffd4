// One vector loop for each operation.
#include "ops/ops.h"
#include "plan/steps.h"

#define RTK_OP1(name, R, A)                                                                        \
    RTK_MAP(step_##name, RTK_CTYPE_##R, RTK_CTYPE_##A, char, char, rtk_##name(a[i]))
#define RTK_OP2(name, R, A, B)                                                                     \
    RTK_MAP(step_##name, RTK_CTYPE_##R, RTK_CTYPE_##A, RTK_CTYPE_##B, char, rtk_##name(a[i], b[i]))
#define RTK_OP3(name, R, A, B, C)                                                                  \
    RTK_MAP(step_##name, RTK_CTYPE_##R, RTK_CTYPE_##A, RTK_CTYPE_##B, RTK_CTYPE_##C,               \
            rtk_##name(a[i], b[i], c[i]))
#include "ops/table.h"
#undef RTK_OP1
#undef RTK_OP2
#undef RTK_OP3

const rtk_operation_steps RTK_ISA_SYMBOL(rtk_operation_path) = {{
#define RTK_OP1(name, R, A) step_##name,
#define RTK_OP2(name, R, A, B) step_##name,
#define RTK_OP3(name, R, A, B, C) step_##name,
#include "ops/table.h"
}};

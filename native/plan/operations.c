#include "plan/operations.h"

#include <string.h>

#include "retick/base.h"

const rtk_signature rtk_signatures[RTK_OPERATION_COUNT] = {
#define RTK_OP1(name, R, A) {#name, RTK_##R, 1, {RTK_##A}},
#define RTK_OP2(name, R, A, B) {#name, RTK_##R, 2, {RTK_##A, RTK_##B}},
#define RTK_OP3(name, R, A, B, C) {#name, RTK_##R, 3, {RTK_##A, RTK_##B, RTK_##C}},
#include "ops/table.h"
};

rtk_operation rtk_operation_find(const char *name)
{
    uint32_t at = 0;
    while (at < RTK_OPERATION_COUNT && strcmp(rtk_signatures[at].name, name) != 0) {
        at++;
    }
    return (rtk_operation)at;
}

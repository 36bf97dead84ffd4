// The names and types of the operations in ops/table.h.
#ifndef RTK_PLAN_OPERATIONS_H
#define RTK_PLAN_OPERATIONS_H

#include <stdint.h>

/// An operation's place in the table: RTK_OPERATION_add_f32 and so on.
typedef enum rtk_operation {
#define RTK_OP1(name, R, A) RTK_OPERATION_##name,
#define RTK_OP2(name, R, A, B) RTK_OPERATION_##name,
#define RTK_OP3(name, R, A, B, C) RTK_OPERATION_##name,
#include "ops/table.h"
#undef RTK_OP1
#undef RTK_OP2
#undef RTK_OP3
    RTK_OPERATION_COUNT
} rtk_operation;

typedef struct rtk_signature {
    const char *name;
    uint8_t result, operand_count, operands[3];
} rtk_signature;

extern const rtk_signature rtk_signatures[RTK_OPERATION_COUNT];

/// RTK_OPERATION_COUNT if there is none of that name.
rtk_operation rtk_operation_find(const char *name);

#endif

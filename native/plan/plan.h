// A plan, decoded and verified. docs/plans.md is the format's definition.
#ifndef RTK_PLAN_PLAN_H
#define RTK_PLAN_PLAN_H

#include "core/memory.h"
#include "core/schema.h"
#include "ops/launch.h"

#define RTK_PLAN_MAX_BYTES (64u << 20)
#define RTK_PLAN_MAX_USES 256u
#define RTK_PLAN_MAX_INSTRUCTIONS 262144u
#define RTK_PLAN_MAX_DEPTH 256u
#define RTK_PLAN_MAX_ELEMENTS 16777216u
#define RTK_PLAN_MAX_TRACED 32u

typedef enum rtk_domain {
    RTK_DOMAIN_ONCE,
    RTK_DOMAIN_ENTITIES,
    RTK_DOMAIN_SITES
} rtk_domain;
typedef enum rtk_order {
    RTK_ORDER_PARALLEL,
    RTK_ORDER_ROWS,
    RTK_ORDER_RANDOM
} rtk_order;

typedef enum rtk_use_kind {
    RTK_USE_OWN,
    RTK_USE_WITH,
    RTK_USE_WITHOUT,
    RTK_USE_RESOURCE,
    RTK_USE_INPUT,
    RTK_USE_LOOKUP,
    RTK_USE_SPACE,
    RTK_USE_GRID,
    RTK_USE_EVENTS,
    RTK_USE_INPUTS,
    RTK_USE_TOTAL,
    RTK_USE_MENTION
} rtk_use_kind;

typedef enum rtk_opcode {
    RTK_CODE_CONST,
    RTK_CODE_OP,
    RTK_CODE_SELECT,
    RTK_CODE_CONTEXT,
    RTK_CODE_VARIABLE,
    RTK_CODE_SET,
    RTK_CODE_ARRAY,
    RTK_CODE_TABLE,
    RTK_CODE_GET,
    RTK_CODE_PUT,
    RTK_CODE_READ,
    RTK_CODE_WRITE,
    RTK_CODE_HAS,
    RTK_CODE_FIND,
    RTK_CODE_SITE,
    RTK_CODE_EXTENT,
    RTK_CODE_KEY,
    RTK_CODE_BLOCK,
    RTK_CODE_LOOP,
    RTK_CODE_EACH,
    RTK_CODE_IF,
    RTK_CODE_ELSE,
    RTK_CODE_END,
    RTK_CODE_LEAVE,
    RTK_CODE_CHECK,
    RTK_CODE_TOTAL,
    RTK_CODE_SPAWN, ///< this and all below are effects
    RTK_CODE_DESPAWN,
    RTK_CODE_ADD,
    RTK_CODE_REMOVE,
    RTK_CODE_STOP,
    RTK_CODE_EMIT_TO,
    RTK_CODE_EMIT_ALL,
    RTK_CODE_DEPOSIT,
    RTK_CODE_TRACE
} rtk_opcode;

typedef enum rtk_context {
    RTK_CONTEXT_ENTITY,
    RTK_CONTEXT_TICK,
    RTK_CONTEXT_RANDOM_KEY,
    RTK_CONTEXT_RANDOM_ID,
    RTK_CONTEXT_SITE_X,
    RTK_CONTEXT_SITE_Y,
    RTK_CONTEXT_SITE_Z
} rtk_context;

typedef enum rtk_total_mode {
    RTK_TOTAL_ADD,
    RTK_TOTAL_MIN,
    RTK_TOTAL_MAX
} rtk_total_mode;

/// An instruction's type is an rtk_scalar, or one of these.
enum {
    RTK_VOID = 0,
    RTK_ROW = 10
};

/// How a plan touches a column through a use. A total sets RTK_TOUCH_TOTAL << its mode, and an
/// effect sets nothing.
enum {
    RTK_TOUCH_READ = 1,
    RTK_TOUCH_WRITE = 2,
    RTK_TOUCH_TOTAL = 4
};

typedef struct rtk_use {
    rtk_use_kind kind;
    rtk_type type;
    uint8_t *touches;    ///< by column of the type
    uint32_t dimensions; ///< 2 or 3, if a SITE or EACH instruction assumes so; else 0
} rtk_use;

typedef struct rtk_instruction {
    rtk_opcode opcode;
    uint32_t type;
    const uint32_t *immediates;
    uint32_t immediate_count;
    const uint32_t *operands;
    uint32_t operand_count;
    /// OP: its place in ops/table.h. A scope's opener, or an ELSE: the ELSE or END that closes it.
    /// END: the BLOCK, LOOP, EACH or IF that it belongs to.
    uint32_t link;
    const char *file; ///< never null
    uint32_t line;
} rtk_instruction;

typedef struct rtk_plan {
    rtk_domain domain;
    rtk_order order;
    const char **strings;
    uint32_t string_count;
    rtk_use *uses;
    uint32_t use_count;
    rtk_instruction *instructions;
    uint32_t instruction_count;
    size_t code_size; ///< how many bytes of the encoding come before the source locations
    uint32_t *words;  ///< holds the immediates and operands
    char *text;       ///< holds the strings and the files' names
} rtk_plan;

/// Decodes and verifies `size` bytes, which it does not keep. Returns RTK_ERR_MALFORMED_INPUT or
/// RTK_ERR_OUT_OF_MEMORY, with the cause in `message`.
rtk_status rtk_plan_create(rtk_heap *heap, const rtk_schema *schema, const void *bytes, size_t size,
                           rtk_plan **plan, char *message, size_t message_size);
/// Accepts null.
void rtk_plan_destroy(const rtk_heap *heap, rtk_plan *plan);

#endif

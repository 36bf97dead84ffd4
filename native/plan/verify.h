// What the decoder and the verifier share while a plan is being loaded.
#ifndef RTK_PLAN_VERIFY_H
#define RTK_PLAN_VERIFY_H

#include "plan/plan.h"

typedef struct rtk_loader {
    rtk_heap *heap;
    const rtk_schema *schema;
    rtk_plan *plan;
    uint32_t instruction; ///< the one being verified, or RTK_NONE
    rtk_status status;
    char *message;
    size_t message_size;
} rtk_loader;

/// Records why the plan is refused, naming the instruction if there is one. Returns false.
#ifdef __GNUC__
__attribute__((format(printf, 2, 3)))
#endif
bool rtk_loader_refuse(rtk_loader *loader, const char *format, ...);

/// Zeroed memory; or null, with the failure recorded.
void *rtk_loader_allocate(rtk_loader *loader, size_t count, size_t item_size);

const char *rtk_use_kind_name(rtk_use_kind kind);

/// Checks the uses against the schema and the domain.
bool rtk_verify_uses(rtk_loader *loader);

/// Checks each instruction, and fills in the links and what the uses touch.
bool rtk_verify_instructions(rtk_loader *loader);

#endif

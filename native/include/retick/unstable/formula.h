/// Formulas: plans that a module runs over buffers of its own, inside one of its operations, on the
/// executors that run the program's systems. A formula is a cache, and no part of the program.
#ifndef RETICK_FORMULA_H
#define RETICK_FORMULA_H

#include "retick/program.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rtk_formula rtk_formula;

/// A parallel plan per site with two uses: first its own grid "Item", and then the resource
/// "Shared". It has no effects, totals, local arrays or EXTENT.
typedef struct rtk_formula_def {
    const void *plan;
    size_t plan_size;
    const rtk_scalar *columns; ///< of length 1: those of "Item", and then those of "Shared"
    uint32_t item_column_count, shared_column_count;
} rtk_formula_def;

/// Verifies and copies the plan. Destroy the formula when the engine drops the module's caches.
RTK_API rtk_status rtk_formula_create(rtk_engine *engine, const rtk_formula_def *def,
                                      rtk_formula **formula);
/// Accepts null.
RTK_API void rtk_formula_destroy(rtk_engine *engine, rtk_formula *formula);

/// Runs it for each item below `count`, and waits. `columns` are in the device's memory, in the
/// order of the definition, and each has the alignment and the padding of an rtk_array.
/// `failed` gets the first item that did, or 0xFFFFFFFF.
RTK_API rtk_status rtk_formula_run(rtk_engine *engine, rtk_formula *formula, uint32_t count,
                                   void *const *columns, uint32_t *failed);

/// What rtk_system_bind() takes, for a formula.
typedef struct rtk_compiled {
    void (*code)(void);
    size_t scratch_size;
} rtk_compiled;

/// `compile` is asked once for each formula that has run `threshold` instructions, counted over all
/// its items. It may leave `compiled` alone, and must not call the engine. The code must stay
/// loaded while the engine lives.
typedef struct rtk_compiler {
    void (*compile)(void *user, const void *plan, size_t plan_size, rtk_compiled *compiled);
    void *user;
    uint64_t threshold;
} rtk_compiler;

/// Copies `compiler`; null leaves later formulas to the interpreter. No result depends on it.
RTK_API void rtk_engine_set_compiler(rtk_engine *engine, const rtk_compiler *compiler);

#ifdef __cplusplus
}
#endif

#endif

#include "retick/unstable/formula.h"

#include "core/gpu.h"

struct rtk_formula {
    rtk_plan *plan;
    void *bytes;
    size_t size;
    uint32_t column_counts[2];
    rtk_device *device;
    rtk_kernel *kernel;
    uint64_t work; ///< instructions run so far
    bool was_offered;

    bool is_built; ///< by a device's driver, which needs no `kernel`
    rtk_built_plan built;
    rtk_array more;    ///< the needs that do not travel with a launch
    rtk_array outcome; ///< an rtk_gpu_status, and then an rtk_gpu_fault by item
};

void rtk_engine_set_compiler(rtk_engine *engine, const rtk_compiler *compiler)
{
    if (engine != NULL) {
        engine->compiler = compiler != NULL ? *compiler : (rtk_compiler){0};
    }
}

static bool is_formula(const rtk_plan *plan)
{
    bool plain = plan->domain == RTK_DOMAIN_SITES && plan->order == RTK_ORDER_PARALLEL &&
                 plan->use_count == 2 && plan->uses[0].kind == RTK_USE_OWN &&
                 plan->uses[1].kind == RTK_USE_RESOURCE;
    for (uint32_t i = 0; plain && i < plan->instruction_count; i++) {
        rtk_opcode opcode = plan->instructions[i].opcode;
        plain = opcode < RTK_CODE_TOTAL && opcode != RTK_CODE_ARRAY && opcode != RTK_CODE_EXTENT;
    }
    return plain;
}

// The verifier needs no more of a schema than each type's name, kind and columns.
static rtk_status verify(rtk_engine *engine, const rtk_formula_def *def, rtk_plan **plan)
{
    size_t count = (size_t)def->item_column_count + def->shared_column_count;
    rtk_schema *schema = rtk_allocate_zeroed(&engine->heap, 1, sizeof *schema);
    rtk_column_info *columns = rtk_allocate(&engine->heap, count, sizeof *columns);
    rtk_status status =
        schema == NULL || columns == NULL ? rtk_no_memory(engine, "a formula") : RTK_OK;
    if (status == RTK_OK) {
        for (size_t i = 0; i < count; i++) {
            columns[i] = (rtk_column_info){.scalar = def->columns[i], .length = 1};
        }
        schema->count = 2;
        schema->real = engine->schema.real;
        schema->types[0] = (rtk_type_info){.name = "Item",
                                           .kind = RTK_GRID,
                                           .columns = columns,
                                           .column_count = def->item_column_count};
        schema->types[1] = (rtk_type_info){.name = "Shared",
                                           .kind = RTK_RESOURCE,
                                           .columns = columns + def->item_column_count,
                                           .column_count = def->shared_column_count};
        status = rtk_plan_create(&engine->heap, schema, def->plan, def->plan_size, plan,
                                 engine->message, sizeof engine->message);
    }
    rtk_release(&engine->heap, columns);
    rtk_release(&engine->heap, schema);
    return status != RTK_OK || is_formula(*plan)
               ? status
               : rtk_refuse(engine, "the plan is not a formula; see rtk_formula_def");
}

rtk_status rtk_formula_create(rtk_engine *engine, const rtk_formula_def *def, rtk_formula **result)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "create a formula"));
    if (def == NULL || def->plan == NULL || def->columns == NULL || result == NULL) {
        return rtk_refuse(engine, "a formula needs a plan, its columns and a place for the result");
    }
    rtk_formula *formula = rtk_allocate(&engine->heap, 1, sizeof *formula);
    if (formula == NULL) {
        return rtk_no_memory(engine, "a formula");
    }
    *formula = (rtk_formula){.bytes = rtk_duplicate(&engine->heap, def->plan, def->plan_size),
                             .size = def->plan_size,
                             .column_counts = {def->item_column_count, def->shared_column_count},
                             .device = engine->device};
    rtk_status status = formula->bytes == NULL ? rtk_no_memory(engine, "a formula")
                                               : verify(engine, def, &formula->plan);
    if (status != RTK_OK) {
        rtk_formula_destroy(engine, formula);
        return status;
    }
    *result = formula;
    return RTK_OK;
}

void rtk_formula_destroy(rtk_engine *engine, rtk_formula *formula)
{
    if (engine != NULL && formula != NULL) {
        if (formula->kernel != NULL) {
            formula->device->operations->discard(formula->device, formula->kernel);
        }
        rtk_array_release(engine, &formula->more);
        rtk_array_release(engine, &formula->outcome);
        rtk_plan_destroy(&engine->heap, formula->plan);
        rtk_release(&engine->heap, formula->bytes);
        rtk_release(&engine->heap, formula);
    }
}

// Compiling takes a fraction of a second, which a plan that is soon replaced would not repay.
static rtk_status choose_kernel(rtk_engine *engine, rtk_formula *formula, uint32_t count)
{
    const rtk_compiler *compiler = &engine->compiler;
    rtk_compiled compiled = {0};
    formula->work += (uint64_t)count * formula->plan->instruction_count;
    if (compiler->compile != NULL && !formula->was_offered &&
        formula->work >= compiler->threshold) {
        formula->was_offered = true;
        compiler->compile(compiler->user, formula->bytes, formula->size, &compiled);
        rtk_floats_pin();
    }
    if (formula->kernel != NULL && compiled.code == NULL) {
        return RTK_OK;
    }
    rtk_device *device = formula->device;
    rtk_kernel *kernel = device->operations->build(device, formula->plan, (rtk_code *)compiled.code,
                                                   compiled.scratch_size);
    if (kernel == NULL) {
        return rtk_no_memory(engine, "a formula");
    }
    if (formula->kernel != NULL) {
        device->operations->discard(device, formula->kernel);
    }
    formula->kernel = kernel;
    return RTK_OK;
}

static rtk_status run_on_processor(rtk_engine *engine, rtk_formula *formula, uint32_t count,
                                   void *const *columns, uint32_t *failed)
{
    RTK_TRY(rtk_compute_wait(engine));
    RTK_TRY(choose_kernel(engine, formula, count));
    const uint32_t *counts = formula->column_counts;
    const rtk_binding bindings[] = {{.columns = columns, .column_count = counts[0]},
                                    {.columns = columns + counts[0], .column_count = counts[1]}};
    const rtk_launch launch = {.bindings = bindings, .shape = {(int32_t)count, 1, 1}};
    rtk_job job = {.launch = &launch, .count = count};
    if (!formula->device->operations->launch(formula->device, formula->kernel, &job)) {
        return rtk_no_memory(engine, "a formula's working data");
    }
    *failed = job.fault.row;
    return rtk_compute_wait(engine);
}

// It has a status of its own, since its failure refuses a command and fails no tick.
static rtk_status run_through_driver(rtk_engine *engine, rtk_formula *formula, uint32_t count,
                                     void *const *columns, uint32_t *failed)
{
    rtk_gpu *gpu = rtk_gpu_of(engine);
    if (!formula->is_built) {
        rtk_status built = gpu->driver.build_plan(gpu->driver.user, formula->bytes, formula->size,
                                                  &formula->built);
        rtk_floats_pin();
        if (built != RTK_OK) {
            return rtk_fail(engine, built,
                            "the device could not build a plan; run on the processor");
        }
        formula->is_built = true;
    }
    RTK_TRY(rtk_array_reserve(engine, &formula->outcome, (size_t)count + 1, sizeof(rtk_gpu_fault)));
    uint32_t words = rtk_min_u32(formula->built.need_count, RTK_DIRECT_WORDS);
    uint32_t extra = formula->built.need_count - words;
    RTK_TRY(rtk_array_reserve(engine, &formula->more, extra, sizeof(uint64_t)));
    if (!rtk_buffer_reserve(&engine->heap, &gpu->words, extra, sizeof(uint64_t))) {
        return rtk_no_memory(engine, "a formula's working data");
    }
    rtk_gpu_status status, *outcome = formula->outcome.data;
    rtk_gpu_fault *faults = (rtk_gpu_fault *)(outcome + 1);
    _Static_assert(sizeof status == sizeof *faults, "it takes the room of one fault");
    struct {
        rtk_gpu_launch launch;
        uint64_t words[RTK_DIRECT_WORDS];
    } arguments = {.launch = {.status = rtk_address(outcome),
                              .faults = rtk_address(faults),
                              .more = rtk_address(formula->more.data),
                              .rows = count,
                              .item_step = 1,
                              .turn_step = count,
                              .turns = 1,
                              .shape = {(int32_t)count, 1, 1}}};
    uint64_t *more = gpu->words.data;
    for (uint32_t i = 0; i < formula->built.need_count; i++) {
        const rtk_need *need = &formula->built.needs[i];
        *(i < words ? &arguments.words[i] : &more[i - words]) =
            rtk_address(columns[need->use * formula->column_counts[0] + need->index]);
    }
    rtk_compute_upload(engine, formula->more.data, more, extra * sizeof *more);
    rtk_compute_fill(engine, outcome, RTK_NONE, sizeof status / sizeof(uint32_t));
    rtk_gpu_enqueue(gpu, formula->built.kernel, count, &arguments,
                    sizeof arguments.launch + rtk_max_u32(words, 1) * sizeof(uint64_t));
    RTK_TRY(rtk_compute_download(engine, &status, outcome, sizeof status));
    *failed = status.row;
    return RTK_OK;
}

rtk_status rtk_formula_run(rtk_engine *engine, rtk_formula *formula, uint32_t count,
                           void *const *columns, uint32_t *failed)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "run a formula"));
    if (formula == NULL || columns == NULL || failed == NULL || count > INT32_MAX) {
        return rtk_refuse(
            engine, "give a formula, at most %d items, their columns and a place for the result",
            INT32_MAX);
    }
    *failed = RTK_NONE;
    return count == 0 ? RTK_OK
                      : (formula->device->has_driver ? run_through_driver : run_on_processor)(
                            engine, formula, count, columns, failed);
}

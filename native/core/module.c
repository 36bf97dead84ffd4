// Adding modules to a program, and running their operations.
#include "core/module.h"

#include <stdio.h>
#include <string.h>

#include "core/digest.h"
#include "core/types.h"

struct rtk_module {
    rtk_engine *engine;
    rtk_name name;
    uint32_t version;
    const rtk_module_def *def; ///< null while it lacks its code
    void *self;
    rtk_row *rows; ///< the profiler's for each operation, from its first run
};

#ifndef RTK_NO_COLONY
extern const rtk_module_def rtk_colony_module;
#endif

const rtk_module_def *rtk_module_built_in(const char *name)
{
#ifndef RTK_NO_COLONY
    if (name != NULL && strcmp(name, rtk_colony_module.name) == 0) {
        return &rtk_colony_module;
    }
#endif
    (void)name;
    return NULL;
}

static rtk_module *find(const rtk_engine *engine, const char *name)
{
    for (uint32_t i = 0; name != NULL && i < engine->modules.count; i++) {
        if (strcmp(engine->modules.list[i]->name, name) == 0) {
            return engine->modules.list[i];
        }
    }
    return NULL;
}

static void detach(rtk_module *module)
{
    if (module->def != NULL && module->def->detach != NULL) {
        module->def->detach(module->self);
    }
    rtk_release(&module->engine->heap, module->self);
    rtk_release(&module->engine->heap, module->rows);
    module->rows = NULL;
    module->def = NULL;
    module->self = NULL;
}

static rtk_status attach(rtk_module *module, const rtk_module_def *def)
{
    module->self = rtk_allocate_zeroed(&module->engine->heap, def->self_size + 1, 1);
    module->rows = rtk_allocate(&module->engine->heap, def->operation_count + 1, sizeof(rtk_row));
    if (module->self == NULL || module->rows == NULL) {
        detach(module);
        return rtk_no_memory(module->engine, "a module");
    }
    for (uint32_t i = 0; i < def->operation_count; i++) {
        module->rows[i] = RTK_NO_ROW;
    }
    module->def = def;
    rtk_status status = def->attach(module->self, module);
    if (status != RTK_OK) {
        detach(module);
    }
    return status;
}

// `def` may be null.
static rtk_status enlist(rtk_engine *engine, const char *name, uint32_t version,
                         const rtk_module_def *def)
{
    rtk_modules *modules = &engine->modules;
    rtk_module wanted = {.engine = engine, .version = version};
    RTK_TRY(rtk_admit(engine, RTK_REGISTERS, "add a module"));
    RTK_TRY(rtk_take_name(engine, wanted.name, name, "a module"));
    if (find(engine, name) != NULL || modules->count == RTK_MAX_MODULES || version == 0) {
        return rtk_refuse(engine,
                          "cannot add version %" PRIu32
                          " of the module '%s'; add each module once, "
                          "at most %d of them, with versions from 1",
                          version, name, RTK_MAX_MODULES);
    }
    rtk_module *module = rtk_duplicate(&engine->heap, &wanted, sizeof wanted);
    if (module == NULL) {
        return rtk_no_memory(engine, "a module");
    }
    rtk_status status = def == NULL ? RTK_OK : attach(module, def);
    if (status != RTK_OK) {
        rtk_release(&engine->heap, module);
        return status;
    }
    uint32_t place = modules->count++;
    for (; place > 0 && strcmp(modules->list[place - 1]->name, name) > 0; place--) {
        modules->list[place] = modules->list[place - 1];
    }
    modules->list[place] = module;
    modules->type_count = engine->schema.count;
    return RTK_OK;
}

rtk_status rtk_module_expect(rtk_engine *engine, const char *name, uint32_t version)
{
    return enlist(engine, name, version, rtk_module_built_in(name));
}

rtk_status rtk_module_add(rtk_engine *engine, const rtk_module_def *def)
{
    RTK_TRY(rtk_admit(engine, RTK_CHANGES, "add a module"));
    RTK_TRY(rtk_check_def(engine, def, sizeof *def, "rtk_module_def"));
    bool whole = def->attach != NULL && (def->operations != NULL || def->operation_count == 0);
    for (uint32_t i = 0; whole && i < def->operation_count; i++) {
        const rtk_operation *operation = &def->operations[i];
        whole = operation->name != NULL && strlen(operation->name) <= RTK_MAX_NAME &&
                operation->run != NULL && operation->argument_count <= RTK_MAX_ARGUMENTS;
    }
    if (!whole) {
        return rtk_refuse(engine,
                          "the module is incomplete; give it `attach`, and give each operation a "
                          "name, `run` and at most %d arguments",
                          RTK_MAX_ARGUMENTS);
    }
    rtk_module *expected = find(engine, def->name);
    return expected != NULL && expected->def == NULL ? attach(expected, def)
                                                     : enlist(engine, def->name, def->version, def);
}

bool rtk_module_describe(const rtk_engine *engine, uint32_t index,
                         rtk_module_description *description)
{
    if (engine == NULL || description == NULL || index >= engine->modules.count) {
        return false;
    }
    const rtk_module *module = engine->modules.list[index];
    *description =
        (rtk_module_description){.name = module->name,
                                 .version = module->version,
                                 .code_version = module->def == NULL ? 0 : module->def->version};
    return true;
}

uint64_t rtk_modules_digest(const rtk_engine *engine, uint64_t digest)
{
    for (uint32_t i = 0; i < engine->modules.count; i++) {
        const rtk_module *module = engine->modules.list[i];
        digest = rtk_mix(rtk_mix_text(digest, module->name), module->version);
    }
    return digest;
}

void rtk_modules_drop_caches(rtk_engine *engine)
{
    for (uint32_t i = 0; i < engine->modules.count; i++) {
        const rtk_module *module = engine->modules.list[i];
        if (module->def != NULL && module->def->drop_caches != NULL) {
            module->def->drop_caches(module->self);
        }
    }
}

void rtk_modules_destroy(rtk_engine *engine)
{
    while (engine->modules.count > 0) {
        rtk_module *module = engine->modules.list[--engine->modules.count];
        detach(module);
        rtk_release(&engine->heap, module);
    }
}

// Null, with the engine's message, unless the call is well formed.
static const rtk_operation *resolve(rtk_engine *engine, const rtk_call *call)
{
    if (call == NULL || call->module == NULL || call->operation == NULL) {
        rtk_refuse(engine, "the call is null, or lacks a name; name its module and its operation");
        return NULL;
    }
    const rtk_module *module = find(engine, call->module);
    if (module == NULL || module->def == NULL) {
        rtk_refuse(engine,
                   module == NULL ? "the program has no module '%.127s'; add it first"
                                  : "the module '%.127s' is not installed; install it, or add it",
                   call->module);
        return NULL;
    }
    const rtk_operation *operation = module->def->operations;
    const rtk_operation *end = operation + module->def->operation_count;
    while (operation < end && strcmp(operation->name, call->operation) != 0) {
        operation++;
    }
    if (operation == end) {
        rtk_refuse(engine, "the module '%s' has no operation '%.127s'; use a newer version of it",
                   module->name, call->operation);
        return NULL;
    }
    bool whole = call->argument_count == operation->argument_count &&
                 (call->arguments != NULL || call->argument_count == 0);
    for (uint32_t i = 0; whole && i < call->argument_count; i++) {
        whole = call->arguments[i].data != NULL || call->arguments[i].size == 0;
    }
    if (!whole) {
        rtk_refuse(engine, "%s.%s lacks an argument, or has too many; give %" PRIu32 ", not null",
                   module->name, operation->name, operation->argument_count);
    }
    return whole ? operation : NULL;
}

rtk_status rtk_call_check(rtk_engine *engine, const rtk_call *call)
{
    const rtk_operation *operation = resolve(engine, call);
    if (operation != NULL && operation->is_query) {
        return rtk_refuse(engine, "%s.%s is a query and no command; use rtk_module_call()",
                          call->module, call->operation);
    }
    return operation == NULL ? RTK_ERR_INVALID_ARGUMENT : RTK_OK;
}

rtk_status rtk_call_apply(rtk_engine *engine, const rtk_call *call)
{
    const rtk_operation *operation = resolve(engine, call);
    rtk_module *module = find(engine, call->module);
    rtk_row *row = &module->rows[operation - module->def->operations];
    if (*row == RTK_NO_ROW) {
        rtk_name name;
        snprintf(name, sizeof name, "%.63s.%.63s", module->name, operation->name);
        RTK_TRY(rtk_profile_add_row(engine, name, row));
    }
    rtk_mark mark = rtk_profile_begin(engine, *row);
    rtk_status status = operation->run(module->self, call);
    rtk_profile_end(engine, mark, rtk_world_entity_count(engine));
    return status;
}

rtk_status rtk_module_call(rtk_engine *engine, const rtk_call *call)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "call a module"));
    const rtk_operation *operation = resolve(engine, call);
    if (operation == NULL) {
        return RTK_ERR_INVALID_ARGUMENT;
    }
    if (!operation->is_query) {
        rtk_command command = rtk_command_default();
        command.kind = RTK_CALL;
        command.call = call;
        return rtk_world_submit(engine, &command);
    }
    uint64_t floats = rtk_floats_pin();
    rtk_status status = operation->run(find(engine, call->module)->self, call);
    rtk_floats_restore(floats);
    return status;
}

void *rtk_module_self(const rtk_engine *engine, const char *name)
{
    const rtk_module *module = engine == NULL ? NULL : find(engine, name);
    return module == NULL ? NULL : module->self;
}

rtk_engine *rtk_module_engine(const rtk_module *module)
{
    return module == NULL ? NULL : module->engine;
}

rtk_status rtk_module_fail(rtk_module *module, rtk_status status, const char *message)
{
    if (module == NULL) {
        return RTK_ERR_INVALID_ARGUMENT;
    }
    return message == NULL
               ? rtk_fail(module->engine, status, "the module '%s' failed", module->name)
               : rtk_fail(module->engine, status, "%s", message);
}

void rtk_module_warn(rtk_module *module, const char *event, const char *message)
{
    if (module != NULL && event != NULL && message != NULL) {
        RTK_LOG(module->engine, RTK_LEVEL_WARN, module->name, event, message,
                rtk_number("tick", module->engine->world.tick));
    }
}

void *rtk_module_allocate(rtk_module *module, size_t size)
{
    return module == NULL ? NULL : rtk_allocate(&module->engine->heap, size > 0 ? size : 1, 1);
}

void rtk_module_release(rtk_module *module, void *memory)
{
    if (module != NULL) {
        rtk_release(&module->engine->heap, memory);
    }
}

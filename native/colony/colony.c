// The module: its types, its table of operations, and what those share.
#include "colony/colony.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "colony/chemistry.h"
#include "colony/operations.h"
#include "colony/workshop.h"
#include "retick/reflect.h"

#define COUNT(array) ((uint32_t)(sizeof(array) / sizeof(array)[0]))
#define SPECIES_FIELD 9

rtk_status rtk_colony_refuse(rtk_colony *colony, rtk_colony_fault fault, const char *format, ...)
{
    char message[640];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    colony->fault = fault;
    return rtk_module_fail(colony->module, RTK_ERR_INVALID_ARGUMENT, message);
}

rtk_status rtk_colony_no_memory(rtk_colony *colony, const char *what)
{
    char message[160];
    snprintf(message, sizeof message, "no memory for %s; free some, or use a smaller colony", what);
    return rtk_module_fail(colony->module, RTK_ERR_OUT_OF_MEMORY, message);
}

rtk_colony_fault rtk_colony_take_fault(rtk_engine *engine)
{
    rtk_colony *colony = rtk_module_self(engine, RTK_COLONY_NAME);
    if (colony == NULL) {
        return RTK_COLONY_NO_FAULT;
    }
    rtk_colony_fault fault = colony->fault;
    colony->fault = RTK_COLONY_NO_FAULT;
    return fault;
}

rtk_status rtk_colony_call(rtk_engine *engine, const char *operation, const rtk_argument *arguments,
                           uint32_t argument_count, void *result)
{
    rtk_colony_take_fault(engine);
    return rtk_module_call(
        engine, &(rtk_call){RTK_COLONY_NAME, operation, arguments, argument_count, result});
}

rtk_status rtk_colony_take(rtk_colony *colony, const rtk_call *call, uint32_t index, void *to,
                           size_t size)
{
    if (call->arguments[index].size != size) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                 "argument %" PRIu32 " of %s has %zu bytes; give %zu", index,
                                 call->operation, call->arguments[index].size, size);
    }
    memcpy(to, call->arguments[index].data, size);
    return RTK_OK;
}

rtk_status rtk_colony_admit(rtk_colony *colony, const rtk_call *call, bool is_query)
{
    if (is_query && call->result == NULL) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                 "%s has no place for its result; pass one", call->operation);
    }
    if (rtk_world_table_count(colony->engine, colony->cells) != (rtk_colony_count(colony) > 0)) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_STATE,
                                 "some cells have other components beside Cell, so they have no "
                                 "slot; remove those, and keep such data as species");
    }
    return RTK_OK;
}

rtk_geometry rtk_colony_geometry(const rtk_colony *colony)
{
    rtk_geometry geometry = {.length = rtk_cells_place(colony, RTK_CELL_LENGTH, false)};
    for (uint32_t axis = 0; axis < 3; axis++) {
        geometry.position[axis] = rtk_cells_place(colony, RTK_CELL_POSITION + axis, false);
        geometry.direction[axis] = rtk_cells_place(colony, RTK_CELL_DIRECTION + axis, false);
    }
    return geometry;
}

static void store_column(const rtk_colony *colony, uint32_t column, const void *values)
{
    if (values != rtk_cells_place(colony, column, false)) {
        rtk_compute_copy(colony->engine, rtk_cells_place(colony, column, true), values,
                         rtk_colony_count(colony) * sizeof(float));
    }
}

void rtk_colony_store_geometry(const rtk_colony *colony, const rtk_geometry *geometry)
{
    for (uint32_t axis = 0; axis < 3; axis++) {
        store_column(colony, RTK_CELL_POSITION + axis, geometry->position[axis]);
        store_column(colony, RTK_CELL_DIRECTION + axis, geometry->direction[axis]);
    }
    store_column(colony, RTK_CELL_LENGTH, geometry->length);
}

rtk_status rtk_colony_declare(rtk_engine *engine, rtk_module *attaching, const char *name,
                              rtk_kind kind, const rtk_field_def *fields, uint32_t field_count,
                              rtk_type *type)
{
    if (attaching == NULL) {
        rtk_type_def def = rtk_type_def_default();
        def.name = name;
        def.kind = kind;
        def.fields = fields;
        def.field_count = field_count;
        return rtk_type_register(engine, &def, type);
    }
    rtk_type_description found;
    bool same = rtk_type_find(engine, name, type) &&
                rtk_type_describe(engine, *type, &found) == RTK_OK && found.kind == kind &&
                found.field_count == field_count;
    for (uint32_t i = 0; same && i < field_count; i++) {
        rtk_field_def field;
        same = rtk_field_describe(engine, *type, i, &field) == RTK_OK &&
               strcmp(field.name, fields[i].name) == 0 && field.scalar == fields[i].scalar &&
               field.width == fields[i].width && field.length == fields[i].length;
    }
    char message[200];
    snprintf(message, sizeof message,
             "the type '%s' is missing, or not as a colony has it; use rtk_colony_add()", name);
    return same ? RTK_OK : rtk_module_fail(attaching, RTK_ERR_INVALID_ARGUMENT, message);
}

static rtk_status declare_types(rtk_colony *colony)
{
    static const float along_x[3] = {1, 0, 0}, length = 3.5f, radius = 0.5f, growth_rate = 1;
    static const uint64_t first_id = 1;
    const rtk_field_def cell[] = {{"id", RTK_U64, 1, 1, NULL},
                                  {"position", RTK_F32, 3, 1, NULL},
                                  {"direction", RTK_F32, 3, 1, along_x},
                                  {"length", RTK_F32, 1, 1, &length},
                                  {"radius", RTK_F32, 1, 1, &radius},
                                  {"growth_rate", RTK_F32, 1, 1, &growth_rate},
                                  {"cell_type", RTK_I32, 1, 1, NULL},
                                  {"fixed", RTK_BOOL, 1, 1, NULL},
                                  {"speed", RTK_F32, 1, 1, NULL},
                                  {"species", RTK_F32, 1, colony->species_count, NULL}};
    static const rtk_field_def totals[] = {{"time", RTK_F64, 1, 1, NULL},
                                           {"next_id", RTK_U64, 1, 1, &first_id},
                                           {"next_constraint_id", RTK_U64, 1, 1, &first_id}};
    static const rtk_field_def lineage[] = {{"child", RTK_U64, 1, 1, NULL},
                                            {"parent", RTK_U64, 1, 1, NULL}};
    static const rtk_field_def constraint[] = {
        {"id", RTK_U64, 1, 1, NULL},     {"kind", RTK_U32, 1, 1, NULL},
        {"inside", RTK_U32, 1, 1, NULL}, {"origin", RTK_F32, 3, 1, NULL},
        {"shape", RTK_F32, 3, 1, NULL},  {"coefficient", RTK_F32, 1, 1, NULL}};
    rtk_engine *engine = colony->engine;
    rtk_module *module = colony->module;
    RTK_COLONY_TRY(rtk_colony_declare(engine, module, "Cell", RTK_COMPONENT, cell,
                                      SPECIES_FIELD + (colony->species_count > 0), &colony->cells));
    RTK_COLONY_TRY(rtk_colony_declare(engine, module, "Colony", RTK_RESOURCE, totals, COUNT(totals),
                                      &colony->totals));
    RTK_COLONY_TRY(rtk_colony_declare(engine, module, "Lineage", RTK_ARRAY, lineage, COUNT(lineage),
                                      &colony->lineage));
    return rtk_colony_declare(engine, module, "Constraint", RTK_ARRAY, constraint,
                              COUNT(constraint), &colony->constraints);
}

static rtk_status attach(void *self, rtk_module *module)
{
    rtk_colony *colony = self;
    rtk_engine *engine = colony->engine = rtk_module_engine(module);
    colony->module = module;
    rtk_engine_def settings;
    RTK_COLONY_TRY(rtk_engine_describe(engine, &settings));
    if (settings.math != RTK_MATH_FP32_PINNED) {
        return rtk_module_fail(module, RTK_ERR_INVALID_ARGUMENT,
                               "a colony computes in floats; set the engine's math to fp32_pinned");
    }
    rtk_field_def species;
    if (rtk_type_find(engine, "Cell", &colony->cells) &&
        rtk_field_describe(engine, colony->cells, SPECIES_FIELD, &species) == RTK_OK) {
        colony->species_count = species.length;
    }
    RTK_COLONY_TRY(declare_types(colony));
    colony->workshop = rtk_module_allocate(module, sizeof *colony->workshop);
    if (colony->workshop == NULL) {
        return rtk_colony_no_memory(colony, "a colony");
    }
    memset(colony->workshop, 0, sizeof *colony->workshop);
    return rtk_chemistry_attach(colony);
}

static void drop_index(rtk_colony *colony)
{
    rtk_module_release(colony->module, colony->index.slots);
    colony->index = (rtk_slot_index){0};
}

static void drop_caches(void *self)
{
    drop_index(self);
    rtk_chemistry_drop_caches(self);
}

static void detach(void *self)
{
    rtk_colony *colony = self;
    rtk_chemistry_detach(colony);
    drop_index(colony);
    for (uint32_t i = 0; colony->workshop != NULL && i < RTK_BENCH_COUNT; i++) {
        rtk_array_release(colony->engine, &colony->workshop->benches[i]);
    }
    rtk_module_release(colony->module, colony->workshop == NULL ? NULL : colony->workshop->pairs);
    rtk_module_release(colony->module, colony->workshop);
}

static const rtk_operation operations[] = {
    {"get_cell", 1, true, rtk_do_get_cell},
    {"get_info", 0, true, rtk_do_get_info},
    {"update_cells", RTK_CELL_ARGUMENTS, false, rtk_do_update_cells},
    {"divide_cells", 2, false, rtk_do_divide_cells},
    {"remove_cells", 1, false, rtk_do_remove_cells},
    {"add_cells", RTK_CELL_ARGUMENTS, false, rtk_do_add_cells},
    {"skip_id", 0, false, rtk_do_skip_id},
    {"find_slots", 1, true, rtk_do_find_slots},
    {"get_parent", 1, true, rtk_do_get_parent},
    {"add_constraint", 1, false, rtk_do_add_constraint},
    {"import", RTK_CELL_ARGUMENTS + 6, false, rtk_do_import},
    {"step", 1, false, rtk_do_step},
    {"step_yielding", 3, false, rtk_do_step_yielding},
    {"relax", 1, false, rtk_do_relax},
    {"solve", 1, true, rtk_do_solve},
    {"read_pairs", 0, true, rtk_do_read_pairs},
    {"find_contacts", 2, true, rtk_do_find_contacts},
    RTK_CHEMISTRY_OPERATIONS};

const rtk_module_def rtk_colony_module = {.size = sizeof(rtk_module_def),
                                          .name = RTK_COLONY_NAME,
                                          .version = RTK_COLONY_VERSION,
                                          .operations = operations,
                                          .operation_count = COUNT(operations),
                                          .self_size = sizeof(rtk_colony),
                                          .attach = attach,
                                          .drop_caches = drop_caches,
                                          .detach = detach};

rtk_status rtk_colony_add(rtk_engine *engine, uint32_t species_count, uint32_t capacity)
{
    uint32_t type_count = rtk_type_count(engine);
    rtk_status status =
        declare_types(&(rtk_colony){.engine = engine, .species_count = species_count});
    if (status == RTK_OK) {
        status = rtk_chemistry_register(engine, species_count);
    }
    if (status == RTK_OK) {
        status = rtk_module_add(engine, &rtk_colony_module);
    }
    if (status != RTK_OK) {
        rtk_type_truncate(engine, type_count);
    } else if (capacity > 0) {
        // Only a hint: whatever needs the room asks again, and reports a lack of it.
        const rtk_colony *colony = rtk_module_self(engine, RTK_COLONY_NAME);
        rtk_module_reserve(colony->module, colony->cells, capacity);
    }
    return status;
}

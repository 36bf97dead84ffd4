#include "core/types.h"

#include <string.h>

#include "core/entities.h"

#define MAX_SITES 0x7FFFFFFFu
#define F32_INFINITY 0x7F800000u
#define SIGN_BIT 0x80000000u

rtk_type_def rtk_type_def_default(void)
{
    return (rtk_type_def){.size = sizeof(rtk_type_def), .kind = RTK_COMPONENT};
}

uint32_t rtk_type_count(const rtk_engine *engine)
{
    return engine == NULL ? 0 : engine->schema.count;
}

const char *rtk_kind_name(rtk_kind kind)
{
    static const char *const names[] = {"a component", "a resource", "an input",
                                        "an event",    "a grid",     "an array"};
    return names[kind - RTK_COMPONENT];
}

rtk_status rtk_take_name(rtk_engine *engine, rtk_name to, const char *name, const char *what)
{
    if (name == NULL || name[0] == '\0') {
        return rtk_refuse(engine, "%s has no name; give it one", what);
    }
    if (strlen(name) > RTK_MAX_NAME) {
        return rtk_refuse(engine, "%s is named '%.40s...'; use at most %d bytes", what, name,
                          RTK_MAX_NAME);
    }
    strcpy(to, name);
    return RTK_OK;
}

rtk_status rtk_check_type(rtk_engine *engine, rtk_type type, rtk_kind kind)
{
    if (type >= engine->schema.count) {
        rtk_refuse(engine, "type %" PRIu32 " is not registered; register it first", type);
        return RTK_REFUSED(engine, "ecs", "component_unregistered",
                           rtk_number("component_id", type));
    }
    const rtk_type_info *info = &engine->schema.types[type];
    if (kind != 0 && info->kind != kind) {
        return rtk_refuse(engine, "'%s' is %s; use %s here", info->name, rtk_kind_name(info->kind),
                          rtk_kind_name(kind));
    }
    return RTK_OK;
}

rtk_status rtk_check_field(rtk_engine *engine, rtk_type type, uint32_t field)
{
    RTK_TRY(rtk_check_type(engine, type, 0));
    const rtk_type_info *info = &engine->schema.types[type];
    if (field >= info->field_count) {
        return rtk_refuse(engine, "'%s' has no field %" PRIu32 "; use a number below %" PRIu32,
                          info->name, field, info->field_count);
    }
    return RTK_OK;
}

rtk_status rtk_check_vector_field(rtk_engine *engine, rtk_type type, uint32_t field)
{
    RTK_TRY(rtk_check_type(engine, type, RTK_COMPONENT));
    RTK_TRY(rtk_check_field(engine, type, field));
    const rtk_type_info *info = &engine->schema.types[type];
    const rtk_field *found = &info->fields[field];
    if (found->scalar != engine->schema.real || found->width < 2 || found->length != 1) {
        return rtk_refuse(engine, "%s.%s is not a vector; use a vec2 or vec3 field", info->name,
                          found->name);
    }
    return RTK_OK;
}

static rtk_status take_field(rtk_engine *engine, rtk_type_info *info, const rtk_field_def *def)
{
    rtk_field *field = &info->fields[info->field_count];
    RTK_TRY(rtk_take_name(engine, field->name, def->name, "a field"));
    for (uint32_t i = 0; i < info->field_count; i++) {
        if (strcmp(info->fields[i].name, field->name) == 0) {
            return rtk_refuse(engine, "'%s' has two fields named '%s'; rename one", info->name,
                              field->name);
        }
    }
    if (def->scalar < RTK_BOOL || def->scalar > RTK_ENTITY || def->width < 1 || def->width > 3 ||
        def->length < 1 || def->length > RTK_MAX_ARRAY_LENGTH) {
        return rtk_refuse(engine,
                          "%s.%s has scalar %d, width %" PRIu32 " and length %" PRIu32
                          "; use an rtk_scalar, a width of 1 to 3 and a length of 1 to %d",
                          info->name, field->name, (int)def->scalar, def->width, def->length,
                          RTK_MAX_ARRAY_LENGTH);
    }
    field->scalar = def->scalar;
    field->width = def->width;
    field->length = def->length;
    field->first_column = info->column_count;
    size_t size = rtk_field_size(field);
    field->initial = def->initial == NULL ? rtk_allocate_zeroed(&engine->heap, size, 1)
                                          : rtk_duplicate(&engine->heap, def->initial, size);
    if (field->initial == NULL) {
        return rtk_no_memory(engine, "a type");
    }
    for (uint32_t lane = 0; lane < def->width; lane++) {
        info->columns[info->column_count++] =
            (rtk_column_info){def->scalar, def->length, info->field_count, lane};
    }
    info->field_count++;
    return RTK_OK;
}

static rtk_table *make_table(rtk_engine *engine, rtk_type type, uint32_t key_count, uint32_t rows)
{
    rtk_type_set types = {0};
    rtk_set_put(&types, type, true);
    rtk_table *table =
        rtk_table_create(&engine->heap, engine->device, &engine->schema, &types, key_count);
    if (table == NULL || !rtk_table_reserve(table, rows)) {
        rtk_table_destroy(table);
        return NULL;
    }
    rtk_table_put_initial(table, type, rtk_table_append(table, rows), rows);
    return table;
}

static bool make_store(rtk_engine *engine, rtk_type type)
{
    rtk_store *store = &engine->world.stores[type];
    switch (engine->schema.types[type].kind) {
    case RTK_RESOURCE:
    case RTK_EVENT: {
        bool event = engine->schema.types[type].kind == RTK_EVENT;
        store->table = make_table(engine, type, event ? 2 : 0, event ? 0 : 1);
        store->history = make_table(engine, type, 2, 0);
        return store->table != NULL && store->history != NULL;
    }
    case RTK_INPUT:
        store->table = make_table(engine, type, 1, 0);
        store->current = make_table(engine, type, 0, 1);
        return store->table != NULL && store->current != NULL;
    case RTK_GRID:
    case RTK_ARRAY:
        store->table = make_table(engine, type, 0, 0);
        return store->table != NULL;
    default:
        return true;
    }
}

static rtk_status fill_type(rtk_engine *engine, rtk_type type, const rtk_type_def *def)
{
    rtk_type_info *info = &engine->schema.types[type];
    info->kind = def->kind;
    info->fields = rtk_allocate(&engine->heap, def->field_count, sizeof *info->fields);
    info->columns = rtk_allocate(&engine->heap, def->field_count * 3, sizeof *info->columns);
    if (info->fields == NULL || info->columns == NULL) {
        return rtk_no_memory(engine, "a type");
    }
    for (uint32_t i = 0; i < def->field_count; i++) {
        RTK_TRY(take_field(engine, info, &def->fields[i]));
    }
    return make_store(engine, type) ? RTK_OK : rtk_no_memory(engine, "a type");
}

rtk_status rtk_type_register(rtk_engine *engine, const rtk_type_def *def, rtk_type *out)
{
    RTK_TRY(rtk_admit(engine, RTK_REGISTERS, "register a type"));
    RTK_TRY(rtk_check_def(engine, def, sizeof *def, "rtk_type_def"));
    rtk_schema *schema = &engine->schema;
    rtk_name name;
    RTK_TRY(rtk_take_name(engine, name, def->name, "a type"));
    if (def->kind < RTK_COMPONENT || def->kind > RTK_ARRAY) {
        return rtk_refuse(engine, "'%s' has kind %d; use an rtk_kind", name, (int)def->kind);
    }
    if (def->field_count > RTK_MAX_FIELDS || (def->field_count > 0 && def->fields == NULL)) {
        return rtk_refuse(engine, "'%s' has %" PRIu32 " fields; give at most %d, and not null",
                          name, def->field_count, RTK_MAX_FIELDS);
    }
    uint32_t rank = 0;
    for (rtk_type other = 0; other < schema->count; other++) {
        int order = strcmp(schema->types[other].name, name);
        if (order == 0) {
            rtk_refuse(engine, "a type named '%s' is registered already; rename one", name);
            return RTK_REFUSED(engine, "ecs", "component_duplicate",
                               rtk_number("component_id", other));
        }
        rank += order < 0;
    }
    if (schema->count == RTK_MAX_TYPES) {
        return rtk_fail(engine, RTK_ERR_BUDGET_EXHAUSTED,
                        "'%s' would be one more than the %d types allowed; merge some", name,
                        RTK_MAX_TYPES);
    }

    rtk_type type = schema->count++;
    strcpy(schema->types[type].name, name);
    memmove(&schema->by_name[rank + 1], &schema->by_name[rank], (type - rank) * sizeof type);
    schema->by_name[rank] = type;
    uint64_t floats = rtk_floats_pin();
    rtk_status status = fill_type(engine, type, def);
    rtk_floats_restore(floats);
    if (status != RTK_OK) {
        rtk_types_destroy(engine, type);
    } else if (out != NULL) {
        *out = type;
    }
    return status;
}

void rtk_store_drop_caches(rtk_engine *engine, rtk_store *store)
{
    rtk_space_release(&engine->heap, &store->index.space);
    store->index.version = 0;
    rtk_buffer_release(&engine->heap, &store->index.columns);
    rtk_buffer_release(&engine->heap, &store->inbox.memory);
}

void rtk_types_destroy(rtk_engine *engine, uint32_t count)
{
    rtk_schema *schema = &engine->schema;
    for (rtk_type type = count; type < schema->count; type++) {
        rtk_store *store = &engine->world.stores[type];
        rtk_store_drop_caches(engine, store);
        rtk_table_destroy(store->table);
        rtk_table_destroy(store->history);
        rtk_table_destroy(store->current);
        *store = (rtk_store){0};
        rtk_type_info *info = &schema->types[type];
        for (uint32_t i = 0; i < info->field_count; i++) {
            rtk_release(&engine->heap, info->fields[i].initial);
        }
        rtk_release(&engine->heap, info->fields);
        rtk_release(&engine->heap, info->columns);
        *info = (rtk_type_info){0};
    }
    for (uint32_t from = 0, to = 0; from < schema->count; from++) {
        if (schema->by_name[from] < count) {
            schema->by_name[to++] = schema->by_name[from];
        }
    }
    schema->count = count;
}

static bool is_in_use(const rtk_engine *engine, rtk_type type)
{
    for (uint32_t i = 0; i < engine->system_count; i++) {
        if (rtk_set_has(&engine->systems[i]->reads, type)) {
            return true;
        }
    }
    return type == RTK_POSITION_2D || type < engine->modules.type_count ||
           type == engine->presentation.type ||
           (engine->schema.types[type].kind == RTK_COMPONENT &&
            rtk_world_table_count(engine, type) > 0);
}

rtk_status rtk_type_truncate(rtk_engine *engine, uint32_t count)
{
    if (engine != NULL && count >= engine->schema.count) {
        return RTK_OK;
    }
    RTK_TRY(rtk_admit(engine, RTK_REGISTERS, "forget a type"));
    for (rtk_type type = count; type < engine->schema.count; type++) {
        if (is_in_use(engine, type)) {
            return rtk_refuse(engine, "'%s' is in use and cannot be forgotten; keep it",
                              engine->schema.types[type].name);
        }
    }
    rtk_entities_forget_tables(engine, count);
    rtk_types_destroy(engine, count);
    return RTK_OK;
}

rtk_status rtk_grid_add(rtk_engine *engine, rtk_type type, const uint32_t *shape,
                        uint32_t dimensions, rtk_edges edges)
{
    RTK_TRY(rtk_admit(engine, RTK_REGISTERS, "add a grid"));
    RTK_TRY(rtk_check_type(engine, type, RTK_GRID));
    rtk_type_info *info = &engine->schema.types[type];
    if (info->dimensions != 0) {
        return rtk_refuse(engine, "grid '%s' was added already; add each grid once", info->name);
    }
    if (shape == NULL || dimensions < 2 || dimensions > 3 || (unsigned)edges > RTK_EDGES_CLAMP) {
        return rtk_refuse(engine,
                          "grid '%s' has %" PRIu32 " dimensions and edges %d; give a shape of 2 or "
                          "3, and an rtk_edges",
                          info->name, dimensions, (int)edges);
    }
    uint32_t sizes[3] = {shape[0], shape[1], dimensions == 3 ? shape[2] : 1};
    uint64_t sites = 1;
    for (int axis = 0; axis < 3 && sites <= MAX_SITES; axis++) {
        sites *= sizes[axis];
    }
    if (sites == 0 || sites > MAX_SITES) {
        return rtk_refuse(
            engine, "grid '%s' is %" PRIu32 " x %" PRIu32 " x %" PRIu32 "; give it 1 to %u sites",
            info->name, sizes[0], sizes[1], sizes[2], MAX_SITES);
    }
    rtk_table *table = engine->world.stores[type].table;
    if (!rtk_table_reserve(table, sites)) {
        return rtk_no_memory(engine, "a grid of that shape");
    }
    uint64_t floats = rtk_floats_pin();
    rtk_table_put_initial(table, type, rtk_table_append(table, (uint32_t)sites), (uint32_t)sites);
    rtk_floats_restore(floats);
    info->dimensions = dimensions;
    memcpy(info->shape, sizes, sizeof sizes);
    info->edges = edges;
    return RTK_OK;
}

static bool is_finite_length(rtk_scalar scalar, uint32_t bits)
{
    return bits < (scalar == RTK_F32 ? F32_INFINITY : SIGN_BIT);
}

rtk_status rtk_space_add(rtk_engine *engine, rtk_type type, uint32_t field, const void *radius,
                         const void *wrap)
{
    RTK_TRY(rtk_admit(engine, RTK_REGISTERS, "add a space"));
    RTK_TRY(rtk_check_vector_field(engine, type, field));
    const rtk_type_info *info = &engine->schema.types[type];
    rtk_index *index = &engine->world.stores[type].index;
    if (index->declared) {
        return rtk_refuse(engine, "'%s' has a space already; add one for each component",
                          info->name);
    }
    rtk_space_def def = {.scalar = engine->schema.real, .dimensions = info->fields[field].width};
    if (radius != NULL) {
        memcpy(&def.radius, radius, sizeof def.radius);
    }
    if (def.radius == 0 || !is_finite_length(def.scalar, def.radius)) {
        return rtk_refuse(engine, "the space of '%s' has a bad radius; use a finite one above 0",
                          info->name);
    }
    for (uint32_t axis = 0; axis < def.dimensions && wrap != NULL; axis++) {
        memcpy(&def.wrap[axis], (const char *)wrap + axis * sizeof(uint32_t), sizeof(uint32_t));
        if (!is_finite_length(def.scalar, def.wrap[axis])) {
            return rtk_refuse(engine,
                              "the space of '%s' has a bad wrap on axis %c; use a finite size "
                              "above 0, or 0 to leave it open",
                              info->name, "xyz"[axis]);
        }
    }
    *index = (rtk_index){
        .declared = true, .field = field, .space = {.def = def, .isa = engine->def.isa}};
    return RTK_OK;
}

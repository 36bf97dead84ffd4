#include "core/names.h"

#include <stdalign.h>
#include <stdio.h>
#include <string.h>

#include "core/types.h"

static bool is_named(const char *name, const char *text, size_t length)
{
    return strncmp(name, text, length) == 0 && name[length] == '\0';
}

static rtk_type find_type(const rtk_schema *schema, const char *text, size_t length)
{
    for (rtk_type type = 0; type < schema->count; type++) {
        if (is_named(schema->types[type].name, text, length)) {
            return type;
        }
    }
    return RTK_NONE;
}

typedef struct listing {
    char text[RTK_MESSAGE_SIZE / 2];
    size_t length;
} listing;

static void list(listing *names, const char *name)
{
    if (names->length < sizeof names->text) {
        names->length +=
            (size_t)snprintf(names->text + names->length, sizeof names->text - names->length,
                             "%s%s", names->length > 0 ? ", " : "", name);
    }
}

static rtk_status refuse_type(rtk_engine *engine, const char *text, size_t length)
{
    listing names = {0};
    for (uint32_t rank = 0; rank < engine->schema.count; rank++) {
        list(&names, engine->schema.types[engine->schema.by_name[rank]].name);
    }
    return rtk_refuse(engine, "no type is named '%.*s'; use one of: %s",
                      (int)(length < RTK_MAX_NAME ? length : RTK_MAX_NAME), text, names.text);
}

static rtk_status refuse_field(rtk_engine *engine, const rtk_type_info *info, const char *text,
                               size_t length)
{
    listing names = {0};
    for (uint32_t i = 0; i < info->field_count; i++) {
        list(&names, info->fields[i].name);
    }
    return rtk_refuse(engine, "'%s' has no field '%.*s'; %s%s", info->name,
                      (int)(length < RTK_MAX_NAME ? length : RTK_MAX_NAME), text,
                      info->field_count > 0 ? "use one of: " : "name the type alone", names.text);
}

static rtk_status find_path(rtk_engine *engine, const char *text, size_t length, rtk_path *path)
{
    *path = (rtk_path){find_type(&engine->schema, text, length), RTK_NONE};
    if (path->type != RTK_NONE) {
        return RTK_OK;
    }
    size_t start = length;
    while (start > 0 && text[start - 1] != '.') {
        start--;
    }
    if (start == 0 || (path->type = find_type(&engine->schema, text, start - 1)) == RTK_NONE) {
        return refuse_type(engine, text, start == 0 ? length : start - 1);
    }
    const rtk_type_info *info = &engine->schema.types[path->type];
    for (path->field = 0; path->field < info->field_count; path->field++) {
        if (is_named(info->fields[path->field].name, text + start, length - start)) {
            return RTK_OK;
        }
    }
    return refuse_field(engine, info, text + start, length - start);
}

static rtk_status find_named(rtk_engine *engine, const char *name, rtk_path *path)
{
    name = name == NULL ? "" : name;
    return find_path(engine, name, strlen(name), path);
}

rtk_status rtk_term_take(rtk_engine *engine, const char **list, rtk_term *term)
{
    const char *text = *list + strspn(*list, " ");
    *term = (rtk_term){.writes = strncmp(text, "mut ", 4) == 0, .excludes = text[0] == '!'};
    text += term->writes ? 4 : term->excludes;
    text += strspn(text, " ");
    size_t length = strcspn(text, ",");
    *list = text[length] == ',' ? text + length + 1 : NULL;
    while (length > 0 && text[length - 1] == ' ') {
        length--;
    }
    return find_path(engine, text, length, &term->path);
}

rtk_status rtk_field_find(rtk_engine *engine, const char *name, rtk_type *type, uint32_t *field)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "find a field"));
    rtk_path path;
    RTK_TRY(find_named(engine, name, &path));
    if (path.field == RTK_NONE) {
        return rtk_refuse(engine, "'%s' is a type; name one of its fields, as in %s.field", name,
                          name);
    }
    if (type != NULL) {
        *type = path.type;
    }
    if (field != NULL) {
        *field = path.field;
    }
    return RTK_OK;
}

rtk_status rtk_type_match(rtk_engine *engine, const rtk_type_def *def, rtk_type type)
{
    const rtk_type_info *info = &engine->schema.types[type];
    if (def->kind != info->kind || def->field_count != info->field_count ||
        (def->field_count > 0 && def->fields == NULL)) {
        return rtk_refuse(engine,
                          "the program's '%s' is %s of %" PRIu32 " fields, unlike this one; "
                          "declare the same",
                          info->name, rtk_kind_name(info->kind), info->field_count);
    }
    static const char *const scalars[] = {"bool", "i32", "u32", "i64",   "u64",
                                          "fx",   "f32", "f64", "entity"};
    for (uint32_t i = 0; i < info->field_count; i++) {
        const rtk_field *ours = &info->fields[i];
        const rtk_field_def *theirs = &def->fields[i];
        if (theirs->name == NULL || strcmp(theirs->name, ours->name) != 0 ||
            theirs->scalar != ours->scalar || theirs->width != ours->width ||
            theirs->length != ours->length) {
            return rtk_refuse(engine,
                              "field %" PRIu32
                              " of the program's '%s' is '%s', %s of width %" PRIu32
                              " and length %" PRIu32 ", unlike this one; declare the same",
                              i, info->name, ours->name, scalars[ours->scalar - RTK_BOOL],
                              ours->width, ours->length);
        }
    }
    return RTK_OK;
}

rtk_status rtk_type_declare(rtk_engine *engine, const rtk_type_def *def, rtk_type *out)
{
    RTK_TRY(rtk_admit(engine, RTK_READS, "declare a type"));
    RTK_TRY(rtk_check_def(engine, def, sizeof *def, "rtk_type_def"));
    rtk_type type;
    if (!rtk_type_find(engine, def->name, &type)) {
        if (engine->sealed && def->name != NULL) {
            return rtk_refuse(engine,
                              "the program is sealed, and has no type '%.127s'; declare it before "
                              "the first tick, and load a checkpoint with `unsealed` to add to it",
                              def->name);
        }
        return rtk_type_register(engine, def, out);
    }
    RTK_TRY(rtk_type_match(engine, def, type));
    if (out != NULL) {
        *out = type;
    }
    return RTK_OK;
}

static size_t aligned(size_t offset, size_t alignment)
{
    return (offset + alignment - 1) / alignment * alignment;
}

static size_t alignment_of(const rtk_field *field)
{
    // Some 32-bit targets align the members of 8 bytes to 4.
    size_t size = rtk_scalar_size(field->scalar);
    return size == sizeof(uint64_t) ? alignof(uint64_t) : size;
}

// The bytes of the C struct of the fields from `first` up to `end`.
static size_t struct_size(const rtk_type_info *info, uint32_t first, uint32_t end)
{
    size_t size = 0, alignment = 1;
    for (const rtk_field *field = info->fields + first; field < info->fields + end; field++) {
        size = aligned(size, alignment_of(field)) + rtk_field_size(field);
        alignment = alignment_of(field) > alignment ? alignment_of(field) : alignment;
    }
    return aligned(size, alignment);
}

static rtk_status take_value(rtk_engine *engine, rtk_draft *draft, const rtk_value *value)
{
    rtk_command *command = &draft->command;
    rtk_path path;
    RTK_TRY(find_named(engine, value->name, &path));
    uint32_t known = 0;
    while (known < command->type_count && draft->types[known] != path.type) {
        known++;
    }
    if (known == command->type_count) {
        draft->types[command->type_count++] = path.type;
    }
    if (command->kind == RTK_REMOVE && path.field != RTK_NONE) {
        return rtk_refuse(engine, "'%s' is a field; remove a whole component", value->name);
    }
    if (value->data == NULL && value->size == 0 && command->kind != RTK_WRITE) {
        return RTK_OK;
    }
    const rtk_type_info *info = &engine->schema.types[path.type];
    uint32_t first = path.field == RTK_NONE ? 0 : path.field;
    uint32_t end = path.field == RTK_NONE ? info->field_count : path.field + 1;
    size_t size = struct_size(info, first, end), offset = 0;
    if (value->data == NULL || value->size != size) {
        return rtk_refuse(engine,
                          "a value of %s takes %zu bytes, and this one %s %zu; pass one of that "
                          "type",
                          value->name, size, value->data == NULL ? "is null, of" : "has",
                          value->size);
    }
    if (command->value_count + (end - first) > RTK_MAX_FIELDS) {
        return rtk_refuse(engine, "the values hold over %d fields; use rtk_world_submit()",
                          RTK_MAX_FIELDS);
    }
    for (uint32_t field = first; field < end; field++) {
        offset = aligned(offset, alignment_of(&info->fields[field]));
        draft->values[command->value_count++] =
            (rtk_values){path.type, field, (const char *)value->data + offset, 0};
        offset += rtk_field_size(&info->fields[field]);
    }
    return RTK_OK;
}

rtk_status rtk_draft_fill(rtk_engine *engine, rtk_draft *draft, rtk_command_kind kind,
                          rtk_entity entity, const rtk_value *values, uint32_t count)
{
    draft->entity = entity;
    draft->command = rtk_command_default();
    draft->command.kind = kind;
    draft->command.entities = &draft->entity;
    draft->command.types = draft->types;
    draft->command.values = draft->values;
    if (count > 0 && values == NULL) {
        return rtk_refuse(engine, "the values are null; point at %" PRIu32, count);
    }
    for (uint32_t i = 0; i < count; i++) {
        RTK_TRY(take_value(engine, draft, &values[i]));
    }
    return RTK_OK;
}

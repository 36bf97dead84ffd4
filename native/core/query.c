// Walking the tables that match a list of terms.
#include "core/entities.h"
#include "core/events.h"
#include "core/names.h"
#include "core/types.h"

typedef struct selection {
    rtk_type first;
    rtk_type_set required, excluded;
    rtk_path fields[RTK_MAX_QUERY_COLUMNS];
    uint32_t field_count, column_count;
} selection;

rtk_query rtk_query_begin(const char *terms)
{
    return (rtk_query){.size = sizeof(rtk_query), .terms = terms};
}

static rtk_status check_access(rtk_engine *engine, const rtk_term *term)
{
    const char *name = engine->schema.types[term->path.type].name;
    if (engine->phase != RTK_PHASE_SYSTEM) {
        return term->writes ? rtk_refuse(engine,
                                         "cannot write %s in place outside a system; use "
                                         "rtk_world_set() or rtk_world_submit()",
                                         name)
                            : RTK_OK;
    }
    const rtk_system *system = engine->running;
    if (term->path.field != RTK_NONE || engine->schema.types[term->path.type].kind == RTK_EVENT) {
        if (!rtk_set_has(term->writes ? &system->writes : &system->reads, term->path.type)) {
            return rtk_refuse(engine, "system '%s' did not declare '%s%s'; add that to its uses",
                              system->name, term->writes ? "mut " : "", name);
        }
    }
    return RTK_OK;
}

static rtk_status take_term(rtk_engine *engine, selection *self, const rtk_term *term)
{
    const rtk_type_info *info = &engine->schema.types[term->path.type];
    const rtk_type_info *first = &engine->schema.types[self->first];
    if (info != first && (info->kind != RTK_COMPONENT || first->kind != RTK_COMPONENT)) {
        return rtk_refuse(
            engine, "'%s' is %s and '%s' is %s, which share no table; use two queries", first->name,
            rtk_kind_name(first->kind), info->name, rtk_kind_name(info->kind));
    }
    bool is_field = term->path.field != RTK_NONE;
    if (term->excludes ? is_field || info->kind != RTK_COMPONENT : term->writes && !is_field) {
        return rtk_refuse(engine,
                          "a term for '%s' is wrong; put ! before a component, and mut "
                          "before a field",
                          info->name);
    }
    RTK_TRY(check_access(engine, term));
    rtk_set_put(term->excludes ? &self->excluded : &self->required, term->path.type, true);
    if (is_field) {
        self->column_count += info->fields[term->path.field].width;
        if (self->column_count > RTK_MAX_QUERY_COLUMNS) {
            return rtk_refuse(engine, "the query has over %d columns; use two queries",
                              RTK_MAX_QUERY_COLUMNS);
        }
        self->fields[self->field_count++] = term->path;
    }
    return RTK_OK;
}

static rtk_status parse(rtk_engine *engine, const char *terms, selection *self)
{
    *self = (selection){.first = RTK_NONE};
    for (const char *rest = terms == NULL ? "" : terms; rest != NULL;) {
        rtk_term term;
        RTK_TRY(rtk_term_take(engine, &rest, &term));
        self->first = self->first == RTK_NONE ? term.path.type : self->first;
        RTK_TRY(take_term(engine, self, &term));
    }
    return RTK_OK;
}

static bool matches(const selection *self, const rtk_table *table)
{
    uint64_t faults = 0;
    for (size_t i = 0; i < RTK_COUNT(table->types.words); i++) {
        faults |= (self->required.words[i] & ~table->types.words[i]) |
                  (self->excluded.words[i] & table->types.words[i]);
    }
    return faults == 0 && table->rows > 0;
}

static void point_at(rtk_query *query, const selection *self, const rtk_table *table,
                     uint32_t first_row)
{
    query->rows = table->rows - first_row;
    if (query->rows == 0) {
        return;
    }
    query->keys = table->key_count > 0 ? rtk_table_keys(table, 0) + first_row : NULL;
    void **column = query->columns;
    for (const rtk_path *path = self->fields; path < self->fields + self->field_count; path++) {
        rtk_column *lanes = rtk_table_field(table, path->type, path->field);
        for (uint32_t lane = 0; lane < lanes->width; lane++) {
            *column++ = (char *)rtk_column_read(table, &lanes[lane]) + first_row * lanes->row_size;
        }
    }
}

static rtk_status advance(rtk_engine *engine, rtk_query *query)
{
    selection self;
    RTK_TRY(parse(engine, query->terms, &self));
    rtk_kind kind = engine->schema.types[self.first].kind;
    if (kind == RTK_COMPONENT) {
        while (query->rows == 0 && query->place < engine->world.table_count) {
            const rtk_table *table = rtk_table_sorted(engine, query->place++);
            if (matches(&self, table)) {
                point_at(query, &self, table, 0);
            }
        }
        return RTK_OK;
    }
    if (query->place > 0) {
        return RTK_OK;
    }
    query->place = 1;
    const rtk_store *store = &engine->world.stores[self.first];
    if (kind != RTK_EVENT) {
        point_at(query, &self, store->table, 0);
    } else if (engine->phase == RTK_PHASE_SYSTEM) {
        point_at(query, &self, store->table, rtk_events_seen(engine, self.first));
    } else {
        rtk_view whole;
        RTK_TRY(rtk_world_view(engine, self.first, RTK_TABLE_HISTORY, RTK_FIELD_KEY, &whole));
        point_at(query, &self, store->history, 0);
    }
    return RTK_OK;
}

bool rtk_query_next(rtk_engine *engine, rtk_query *query)
{
    if (query == NULL || query->size != sizeof *query) {
        if (engine != NULL) {
            rtk_refuse(engine, "the query is null or has the wrong size; use rtk_query_begin()");
        }
        if (query != NULL) {
            query->status = RTK_ERR_INVALID_ARGUMENT;
        }
        return false;
    }
    query->rows = 0;
    query->status = rtk_admit(engine, RTK_READS, "read the world");
    if (query->status == RTK_OK) {
        query->status = advance(engine, query);
    }
    return query->rows > 0;
}

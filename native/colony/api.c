// The public functions, each of which packs its arguments for an operation.
#include "colony/operations.h"

#define ONE(value) {&(value), sizeof(value)}
#define POINTED(pointer) {(pointer), sizeof *(pointer)}
#define MANY(pointer, count) {(pointer), (count) * sizeof *(pointer)}
#define OPTIONAL(pointer, count) {(pointer), (pointer) == NULL ? 0 : (count) * sizeof *(pointer)}

#define CALL(engine, operation, result, ...)                                                       \
    rtk_colony_call(engine, operation, (const rtk_argument[]){__VA_ARGS__},                        \
                    sizeof((const rtk_argument[]){__VA_ARGS__}) / sizeof(rtk_argument), result)

#define COLUMNS(cells, species_count)                                                              \
    OPTIONAL((cells)->id, (cells)->count), OPTIONAL((cells)->position, (cells)->count * 3),        \
        OPTIONAL((cells)->direction, (cells)->count * 3),                                          \
        OPTIONAL((cells)->length, (cells)->count), OPTIONAL((cells)->radius, (cells)->count),      \
        OPTIONAL((cells)->growth_rate, (cells)->count),                                            \
        OPTIONAL((cells)->cell_type, (cells)->count), OPTIONAL((cells)->fixed, (cells)->count),    \
        OPTIONAL((cells)->speed, (cells)->count),                                                  \
        OPTIONAL((cells)->species, (cells)->count *(species_count))

static uint32_t species_count_of(const rtk_engine *engine)
{
    const rtk_colony *colony = rtk_module_self(engine, RTK_COLONY_NAME);
    return colony == NULL ? 0 : colony->species_count;
}

static rtk_status call_with_cells(rtk_engine *engine, const char *operation,
                                  const rtk_cell_columns *cells, const void *needed)
{
    // With no arguments, the core words the refusal.
    return cells == NULL || (needed == NULL && cells->count > 0)
               ? rtk_colony_call(engine, operation, NULL, 0, NULL)
               : CALL(engine, operation, NULL, COLUMNS(cells, species_count_of(engine)));
}

rtk_status rtk_colony_get_info(rtk_engine *engine, rtk_colony_info *info)
{
    return rtk_colony_call(engine, "get_info", NULL, 0, info);
}

rtk_status rtk_colony_add_cells(rtk_engine *engine, const rtk_cell_columns *cells)
{
    return call_with_cells(engine, "add_cells", cells, cells == NULL ? NULL : cells->length);
}

rtk_status rtk_colony_skip_id(rtk_engine *engine)
{
    return rtk_colony_call(engine, "skip_id", NULL, 0, NULL);
}

rtk_status rtk_colony_update_cells(rtk_engine *engine, const rtk_cell_columns *cells)
{
    return call_with_cells(engine, "update_cells", cells, cells == NULL ? NULL : cells->id);
}

rtk_status rtk_colony_divide_cells(rtk_engine *engine, const uint64_t *ids, const float *fractions,
                                   size_t count)
{
    return CALL(engine, "divide_cells", NULL, MANY(ids, count), OPTIONAL(fractions, count));
}

rtk_status rtk_colony_remove_cells(rtk_engine *engine, const uint64_t *ids, size_t count)
{
    return CALL(engine, "remove_cells", NULL, MANY(ids, count));
}

rtk_status rtk_colony_get_cell(rtk_engine *engine, uint64_t id, rtk_cell *cell, float *species)
{
    rtk_cell_result result = {cell, species};
    return CALL(engine, "get_cell", cell == NULL ? NULL : &result, ONE(id));
}

rtk_status rtk_colony_find_slots(rtk_engine *engine, const uint64_t *ids, size_t count,
                                 uint32_t *slots)
{
    uint32_t none;
    return CALL(engine, "find_slots", count == 0 ? &none : slots, MANY(ids, count));
}

rtk_status rtk_colony_get_parent(rtk_engine *engine, uint64_t id, uint64_t *parent)
{
    return CALL(engine, "get_parent", parent, ONE(id));
}

rtk_status rtk_colony_add_constraint(rtk_engine *engine, const rtk_constraint *constraint)
{
    return CALL(engine, "add_constraint", NULL, POINTED(constraint));
}

rtk_status rtk_colony_import(rtk_engine *engine, const rtk_colony_state *state)
{
    if (state == NULL || (state->cells.id == NULL && state->cells.count > 0)) {
        return rtk_colony_call(engine, "import", NULL, 0, NULL);
    }
    return CALL(engine, "import", NULL, COLUMNS(&state->cells, species_count_of(engine)),
                ONE(state->time), ONE(state->next_id), ONE(state->next_constraint_id),
                MANY(state->children, state->lineage_count),
                MANY(state->parents, state->lineage_count),
                MANY(state->constraints, state->constraint_count));
}

rtk_mechanics rtk_mechanics_default(void)
{
    return (rtk_mechanics){.mu_a = 1,
                           .gamma = 10,
                           .residual_rms_tolerance = 5e-3f,
                           .contact_margin = 0.01f,
                           .parallel_sine_threshold = 0.1f,
                           .contact_epsilon = 1e-6f,
                           .constraint_epsilon = 1e-6f,
                           .max_rotation_radians = 0.0872664626f,
                           .require_convergence = 1,
                           .passes = 1};
}

rtk_status rtk_colony_step(rtk_engine *engine, float dt)
{
    return CALL(engine, "step", NULL, ONE(dt));
}

rtk_status rtk_colony_step_yielding(rtk_engine *engine, float dt, uint32_t ticks,
                                    const rtk_mechanics *mechanics, rtk_mechanics_report *report)
{
    return CALL(engine, "step_yielding", report, POINTED(mechanics), ONE(dt), ONE(ticks));
}

rtk_status rtk_colony_relax(rtk_engine *engine, const rtk_mechanics *mechanics,
                            rtk_mechanics_report *report)
{
    return CALL(engine, "relax", report, POINTED(mechanics));
}

rtk_status rtk_colony_solve(rtk_engine *engine, const rtk_mechanics *mechanics,
                            rtk_mechanics_report *report)
{
    return CALL(engine, "solve", report, POINTED(mechanics));
}

rtk_status rtk_colony_read_pairs(rtk_engine *engine, uint32_t *slots, size_t pair_count)
{
    rtk_list_result result = {slots, pair_count, NULL};
    return rtk_colony_call(engine, "read_pairs", NULL, 0,
                           slots == NULL && pair_count > 0 ? NULL : &result);
}

rtk_status rtk_colony_find_contacts(rtk_engine *engine, const rtk_mechanics *mechanics,
                                    bool external, rtk_contact *contacts, size_t capacity,
                                    size_t *count)
{
    rtk_list_result result = {contacts, contacts == NULL ? 0 : capacity, count};
    const uint8_t flag = external;
    return CALL(engine, "find_contacts", count == NULL ? NULL : &result, POINTED(mechanics),
                ONE(flag));
}

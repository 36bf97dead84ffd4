// Constraints, and the colony's state as a whole.
#include "colony/state.h"

#include <string.h>

#include "colony/columns.h"
#include "colony/operations.h"

// The columns after the id are 32-bit words, in the order of rtk_constraint's members.
#define CONSTRAINT_WORDS 9

enum {
    TIME = RTK_CELL_ARGUMENTS,
    NEXT_ID,
    NEXT_CONSTRAINT_ID,
    CHILDREN,
    PARENTS,
    CONSTRAINTS
};

rtk_constraint rtk_constraint_at(const rtk_colony *colony, uint32_t row)
{
    const uint64_t *ids = rtk_module_read(colony->module, colony->constraints, 0);
    rtk_constraint constraint = {.id = ids[row]};
    for (uint32_t i = 0; i < CONSTRAINT_WORDS; i++) {
        const char *words = rtk_module_read(colony->module, colony->constraints, 1 + i);
        memcpy((char *)&constraint + sizeof constraint.id + 4 * i, words + 4 * (size_t)row, 4);
    }
    return constraint;
}

static void put_constraint(rtk_colony *colony, uint32_t row, const rtk_constraint *constraint)
{
    *(uint64_t *)rtk_module_write(colony->module, colony->constraints, 0, row, 1) = constraint->id;
    for (uint32_t i = 0; i < CONSTRAINT_WORDS; i++) {
        memcpy(rtk_module_write(colony->module, colony->constraints, 1 + i, row, 1),
               (const char *)constraint + sizeof constraint->id + 4 * i, 4);
    }
}

static bool is_size(float value)
{
    return rtk_is_finite(value) && value > 0;
}

static const char *fault_of(const rtk_constraint *wall)
{
    const float *origin = wall->origin, *shape = wall->shape;
    if (!rtk_is_finite(origin[0]) || !rtk_is_finite(origin[1]) || !rtk_is_finite(origin[2])) {
        return "is at no finite position; give finite coordinates";
    }
    if (!is_size(wall->coefficient)) {
        return "has a bad coefficient; give a finite one above 0";
    }
    if (wall->inside > (wall->kind != RTK_CONSTRAINT_PLANE) || wall->reserved != 0) {
        return "has a bad region; set `inside` to 0, or for a shape 1, and `reserved` to 0";
    }
    switch (wall->kind) {
    case RTK_CONSTRAINT_PLANE:
        return rtk_is_unit(shape) ? NULL : "has a bad inward_normal; give a finite one, not zero";
    case RTK_CONSTRAINT_SPHERE:
        return is_size(shape[0]) && shape[1] == 0 && shape[2] == 0
                   ? NULL
                   : "has a bad radius; give a finite one above 0";
    case RTK_CONSTRAINT_BOX:
        return is_size(shape[0]) && is_size(shape[1]) && is_size(shape[2])
                   ? NULL
                   : "has bad half_extents; give finite ones above 0";
    default:
        return is_size(shape[0]) && shape[1] == 0 && is_size(shape[2])
                   ? NULL
                   : "has a bad radius or half_height; give finite ones above 0";
    }
}

static rtk_status check_constraint(rtk_colony *colony, const rtk_constraint *wall)
{
    static const char *const kinds[] = {"plane", "sphere", "box", "cylinder"};
    bool known = wall->kind <= RTK_CONSTRAINT_CYLINDER;
    const char *fault = known ? fault_of(wall) : "is of no known kind; use an rtk_constraint_kind";
    return fault == NULL
               ? RTK_OK
               : rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE, "%s %" PRIu64 " %s",
                                   known ? kinds[wall->kind] : "constraint", wall->id, fault);
}

rtk_status rtk_do_add_constraint(void *self, const rtk_call *call)
{
    rtk_colony *colony = self;
    rtk_constraint wall;
    RTK_COLONY_TRY(rtk_colony_take(colony, call, 0, &wall, sizeof wall));
    wall.id = rtk_colony_counter(colony, RTK_COLONY_NEXT_CONSTRAINT_ID);
    if (wall.kind == RTK_CONSTRAINT_PLANE) {
        rtk_normalise(wall.shape, wall.shape);
    }
    RTK_COLONY_TRY(check_constraint(colony, &wall));
    if (wall.id == UINT64_MAX) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_STATE,
                                 "the constraint ids are used up; start a colony with lower ones");
    }
    uint32_t row = rtk_module_rows(colony->module, colony->constraints);
    RTK_COLONY_TRY(rtk_module_reserve(colony->module, colony->constraints, (uint64_t)row + 1));
    rtk_module_resize(colony->module, colony->constraints, row + 1);
    put_constraint(colony, row, &wall);
    rtk_colony_set_counter(colony, RTK_COLONY_NEXT_CONSTRAINT_ID, wall.id + 1);
    return RTK_OK;
}

rtk_status rtk_do_get_info(void *self, const rtk_call *call)
{
    rtk_colony *colony = self;
    RTK_COLONY_TRY(rtk_colony_admit(colony, call, true));
    *(rtk_colony_info *)call->result = (rtk_colony_info){
        .time = rtk_colony_time(colony),
        .next_id = rtk_colony_counter(colony, RTK_COLONY_NEXT_ID),
        .next_constraint_id = rtk_colony_counter(colony, RTK_COLONY_NEXT_CONSTRAINT_ID),
        .cell_count = rtk_colony_count(colony),
        .species_count = colony->species_count,
        .lineage_count = rtk_module_rows(colony->module, colony->lineage),
        .constraint_count = rtk_module_rows(colony->module, colony->constraints)};
    return RTK_OK;
}

static rtk_status take_state(rtk_colony *colony, const rtk_call *call, rtk_colony_state *state)
{
    RTK_COLONY_TRY(rtk_columns_take(colony, call, true, &state->cells));
    RTK_COLONY_TRY(rtk_colony_take(colony, call, TIME, &state->time, sizeof state->time));
    RTK_COLONY_TRY(rtk_colony_take(colony, call, NEXT_ID, &state->next_id, sizeof(uint64_t)));
    RTK_COLONY_TRY(rtk_colony_take(colony, call, NEXT_CONSTRAINT_ID, &state->next_constraint_id,
                                   sizeof(uint64_t)));
    RTK_COLONY_TRY(
        rtk_colony_count_items(colony, call, CHILDREN, sizeof(uint64_t), &state->lineage_count));
    RTK_COLONY_TRY(rtk_colony_count_items(colony, call, CONSTRAINTS, sizeof(rtk_constraint),
                                          &state->constraint_count));
    state->children = call->arguments[CHILDREN].data;
    state->parents = call->arguments[PARENTS].data;
    state->constraints = call->arguments[CONSTRAINTS].data;
    if (call->arguments[PARENTS].size != call->arguments[CHILDREN].size ||
        (state->cells.id == NULL && state->cells.count > 0)) {
        return rtk_colony_refuse(
            colony, RTK_COLONY_BAD_VALUE,
            "ids are missing; give each cell its own, and each child a parent");
    }
    if (!(state->time >= 0 && state->time - state->time == 0) || state->next_id == 0 ||
        state->next_constraint_id == 0) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                 "the time is %g and the next ids are %" PRIu64 " and %" PRIu64
                                 "; give a finite time from 0, and ids from 1",
                                 state->time, state->next_id, state->next_constraint_id);
    }
    return RTK_OK;
}

static rtk_status check_ids(rtk_colony *colony, const rtk_colony_state *state)
{
    for (size_t i = 0; i < state->cells.count; i++) {
        if (state->cells.id[i] == 0 || state->cells.id[i] >= state->next_id) {
            return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                     "a cell has the id %" PRIu64 "; use ids from 1 that are below "
                                     "next_id, which is %" PRIu64,
                                     state->cells.id[i], state->next_id);
        }
    }
    for (size_t i = 0; i < state->lineage_count; i++) {
        uint64_t child = state->children[i], parent = state->parents[i];
        if (parent == 0 || parent >= child || child >= state->next_id ||
            (i > 0 && child <= state->children[i - 1])) {
            return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                     "the lineage gives cell %" PRIu64 " the parent %" PRIu64
                                     "; list each child once, in order, with 0 < parent < child < "
                                     "next_id",
                                     child, parent);
        }
    }
    for (size_t i = 0; i < state->constraint_count; i++) {
        const rtk_constraint *wall = &state->constraints[i];
        if (wall->id <= (i > 0 ? wall[-1].id : 0) || wall->id >= state->next_constraint_id) {
            return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                     "a constraint has the id %" PRIu64 "; use rising ids from 1 "
                                     "that are below next_constraint_id, which is %" PRIu64,
                                     wall->id, state->next_constraint_id);
        }
        RTK_COLONY_TRY(check_constraint(colony, wall));
    }
    return rtk_index_build(colony, state->cells.id, (uint32_t)state->cells.count, 0);
}

static void put_ids(rtk_colony *colony, rtk_type type, uint32_t column, const uint64_t *ids,
                    size_t count)
{
    if (count > 0) {
        memcpy(rtk_module_write(colony->module, type, column, 0, (uint32_t)count), ids,
               count * sizeof *ids);
    }
}

rtk_status rtk_do_import(void *self, const rtk_call *call)
{
    rtk_colony *colony = self;
    rtk_module *module = colony->module;
    rtk_colony_state state;
    RTK_COLONY_TRY(rtk_colony_admit(colony, call, false));
    RTK_COLONY_TRY(take_state(colony, call, &state));
    RTK_COLONY_TRY(check_ids(colony, &state));
    const rtk_type types[] = {colony->cells, colony->lineage, colony->constraints};
    const size_t rows[] = {state.cells.count, state.lineage_count, state.constraint_count};
    for (uint32_t i = 0; i < 3; i++) {
        RTK_COLONY_TRY(rtk_module_reserve(module, types[i], rows[i]));
    }
    for (uint32_t i = 0; i < 3; i++) {
        rtk_module_resize(module, types[i], (uint32_t)rows[i]);
    }
    rtk_columns_fill(colony, &state.cells, 0, true);
    put_ids(colony, colony->cells, RTK_CELL_ID, state.cells.id, state.cells.count);
    rtk_index_settle(colony);
    put_ids(colony, colony->lineage, 0, state.children, state.lineage_count);
    put_ids(colony, colony->lineage, 1, state.parents, state.lineage_count);
    for (uint32_t row = 0; row < state.constraint_count; row++) {
        put_constraint(colony, row, &state.constraints[row]);
    }
    rtk_colony_set_time(colony, state.time);
    rtk_colony_set_counter(colony, RTK_COLONY_NEXT_ID, state.next_id);
    rtk_colony_set_counter(colony, RTK_COLONY_NEXT_CONSTRAINT_ID, state.next_constraint_id);
    return RTK_OK;
}

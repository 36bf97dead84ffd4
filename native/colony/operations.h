// The colony's operations, by the file that holds them. Each takes the colony as `self`.
#ifndef RTK_COLONY_OPERATIONS_H
#define RTK_COLONY_OPERATIONS_H

#include "colony/colony.h"

typedef rtk_status rtk_colony_operation(void *self, const rtk_call *call);

/// Cells travel as one argument for each member of rtk_cell_columns but `count`.
#define RTK_CELL_ARGUMENTS 10

// cells.c
rtk_colony_operation rtk_do_add_cells, rtk_do_skip_id, rtk_do_update_cells, rtk_do_divide_cells,
    rtk_do_remove_cells, rtk_do_get_cell, rtk_do_find_slots, rtk_do_get_parent;
// state.c
rtk_colony_operation rtk_do_get_info, rtk_do_add_constraint, rtk_do_import;
// step.c
rtk_colony_operation rtk_do_step, rtk_do_step_yielding, rtk_do_relax, rtk_do_solve,
    rtk_do_read_pairs, rtk_do_find_contacts;

/// What the queries with more than one output take as their result.
typedef struct rtk_cell_result {
    rtk_cell *cell;
    float *species;
} rtk_cell_result;

typedef struct rtk_list_result {
    void *items;
    size_t capacity, *count;
} rtk_list_result;

/// Refuses a colony whose cells are not the rows of one table, and a query with no result.
rtk_status rtk_colony_admit(rtk_colony *colony, const rtk_call *call, bool is_query);

static inline uint64_t rtk_colony_counter(const rtk_colony *colony, uint32_t column)
{
    return *(const uint64_t *)rtk_module_read(colony->module, colony->totals, column);
}

static inline void rtk_colony_set_counter(rtk_colony *colony, uint32_t column, uint64_t value)
{
    *(uint64_t *)rtk_module_write(colony->module, colony->totals, column, 0, 1) = value;
}

static inline double rtk_colony_time(const rtk_colony *colony)
{
    return *(const double *)rtk_module_read(colony->module, colony->totals, RTK_COLONY_TIME);
}

static inline void rtk_colony_set_time(rtk_colony *colony, double time)
{
    *(double *)rtk_module_write(colony->module, colony->totals, RTK_COLONY_TIME, 0, 1) = time;
}

#endif

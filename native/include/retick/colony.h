/// Colonies of rod-shaped cells: the module "colony". docs/colony-numerics.md gives its rules.
///
/// Each function that changes a colony is one atomic, recorded command, and none ends a tick: wrap
/// a step in a transaction. Cells are the entities of the component "Cell", and a cell's slot is
/// its row. In a library built without the colony, these functions do not exist.
#ifndef RETICK_COLONY_H
#define RETICK_COLONY_H

#include "retick/transaction.h"

#ifdef __cplusplus
extern "C" {
#endif

#define RTK_COLONY_VERSION 1

/// Registers the colony's types in an open program whose math is RTK_MATH_FP32_PINNED, and adds
/// the module. `capacity` is the number of cells to make room for; it is no limit.
RTK_API rtk_status rtk_colony_add(rtk_engine *engine, uint32_t species_count, uint32_t capacity);

typedef struct rtk_colony_info {
    double time;
    uint64_t next_id, next_constraint_id;
    uint32_t cell_count, species_count, lineage_count, constraint_count;
    uint64_t reserved[4];
} rtk_colony_info;

RTK_API rtk_status rtk_colony_get_info(rtk_engine *engine, rtk_colony_info *info);

/// Values for `count` cells. A null column leaves cells as they are, and gives new ones a default.
typedef struct rtk_cell_columns {
    size_t count;
    const uint64_t *id;
    const float *position;  ///< x, y and z of each cell's centre
    const float *direction; ///< likewise; normalised on entry
    const float *length;    ///< without the caps
    const float *radius;
    const float *growth_rate;
    const int32_t *cell_type;
    const uint8_t *fixed;
    const float *speed;   ///< the lengthening per unit time that RTK_GROWTH_YIELDING will try next
    const float *species; ///< each cell's levels in turn
} rtk_cell_columns;

/// Appends cells, which take the next ids. `id` must be null, and `length` must not.
RTK_API rtk_status rtk_colony_add_cells(rtk_engine *engine, const rtk_cell_columns *cells);
/// Changes the cells `id`, in order. `radius` must be null.
RTK_API rtk_status rtk_colony_update_cells(rtk_engine *engine, const rtk_cell_columns *cells);
/// Divides different cells, in order; null `fractions` mean halves. The daughters take the next
/// ids, two by two. The first has its parent's slot, and the second is appended.
RTK_API rtk_status rtk_colony_divide_cells(rtk_engine *engine, const uint64_t *ids,
                                           const float *fractions, size_t count);
/// Removes different cells, in order. The last cell moves into each gap.
RTK_API rtk_status rtk_colony_remove_cells(rtk_engine *engine, const uint64_t *ids, size_t count);

typedef struct rtk_cell {
    uint64_t id;
    uint32_t slot;
    float position[3], direction[3];
    float length, radius, growth_rate, speed;
    int32_t cell_type;
    uint32_t fixed;
} rtk_cell;

/// `species` may be null. To read all cells, take views of the component "Cell".
RTK_API rtk_status rtk_colony_get_cell(rtk_engine *engine, uint64_t id, rtk_cell *cell,
                                       float *species);
RTK_API rtk_status rtk_colony_find_slots(rtk_engine *engine, const uint64_t *ids, size_t count,
                                         uint32_t *slots);
/// Gives 0 for a founder or an unknown id. The array "Lineage" holds all, by ascending child.
RTK_API rtk_status rtk_colony_get_parent(rtk_engine *engine, uint64_t id, uint64_t *parent);

typedef enum rtk_constraint_kind {
    RTK_CONSTRAINT_PLANE,
    RTK_CONSTRAINT_SPHERE,
    RTK_CONSTRAINT_BOX,
    RTK_CONSTRAINT_CYLINDER
} rtk_constraint_kind;

/// A row of the array "Constraint", which ascends by id.
typedef struct rtk_constraint {
    uint64_t id;
    uint32_t kind;   ///< an rtk_constraint_kind
    uint32_t inside; ///< 1 keeps cells inside the shape, 0 outside; 0 for a plane
    float origin[3]; ///< a plane's point, or a shape's centre
    /// A plane's inward normal; a sphere's radius, 0, 0; a box's half extents; or a cylinder's
    /// radius, 0 and half height.
    float shape[3];
    float coefficient;
    uint32_t reserved; ///< 0
} rtk_constraint;

/// The constraint takes the next id, whatever `id` says. A plane's normal is normalised.
RTK_API rtk_status rtk_colony_add_constraint(rtk_engine *engine, const rtk_constraint *constraint);

/// What a solve's length unknown does.
typedef enum rtk_growth {
    RTK_GROWTH_FREE,      ///< nothing, as in MicroSimulator
    RTK_GROWTH_EXTENDING, ///< it lengthens cells and never shortens them, as in CellModeller2
    RTK_GROWTH_YIELDING   ///< it takes from the step's growth, as in CellModeller
} rtk_growth;

typedef struct rtk_mechanics {
    float mu_a, gamma, residual_rms_tolerance;
    uint32_t max_iterations; ///< 0 means seven for each cell
    float contact_margin, parallel_sine_threshold, contact_epsilon;
    float constraint_margin, constraint_epsilon;
    float max_rotation_radians;
    uint32_t require_convergence;
    uint32_t growth; ///< an rtk_growth
    /// With `frontier`, the most passes: they go on while a search finds a contact that no earlier
    /// one did. That is CellModeller's `max_substeps` less one. Without, the exact number.
    uint32_t passes;
    uint32_t frontier;
} rtk_mechanics;

RTK_API rtk_mechanics rtk_mechanics_default(void);

typedef enum rtk_solver_status {
    RTK_SOLVER_CONVERGED,
    RTK_SOLVER_ITERATION_LIMIT,
    RTK_SOLVER_BREAKDOWN
} rtk_solver_status;

typedef enum rtk_solver_breakdown {
    RTK_BREAKDOWN_NONE,
    RTK_BREAKDOWN_NON_FINITE_RESIDUAL,
    RTK_BREAKDOWN_NON_FINITE_CURVATURE,
    RTK_BREAKDOWN_NON_POSITIVE_CURVATURE
} rtk_solver_breakdown;

/// Where mechanics reports. The caller sets the first two members, and the rest are filled in.
typedef struct rtk_mechanics_report {
    /// Null, or room for seven floats a cell: the last solve's translation, rotation and length.
    float *corrections;
    bool wants_pairs; ///< for rtk_colony_read_pairs()

    rtk_solver_status status; ///< this and the next four are of the last solve
    rtk_solver_breakdown breakdown;
    uint32_t iterations;
    float initial_residual_rms, final_residual_rms;
    uint32_t passes;
    uint64_t total_iterations;
    size_t pair_count;
    uint64_t reserved[4];
} rtk_mechanics_report;

/// Grows the cells, runs the chemistry and advances the time.
RTK_API rtk_status rtk_colony_step(rtk_engine *engine, float dt);

/// The same with CellModeller's growth, which is solved together with the mechanics in `ticks`
/// equal parts. `growth` must be RTK_GROWTH_YIELDING. `report` may be null, here and below.
RTK_API rtk_status rtk_colony_step_yielding(rtk_engine *engine, float dt, uint32_t ticks,
                                            const rtk_mechanics *mechanics,
                                            rtk_mechanics_report *report);

/// Finds contacts, solves and moves the cells.
RTK_API rtk_status rtk_colony_relax(rtk_engine *engine, const rtk_mechanics *mechanics,
                                    rtk_mechanics_report *report);
/// One solve that moves nothing, whatever its status.
RTK_API rtk_status rtk_colony_solve(rtk_engine *engine, const rtk_mechanics *mechanics,
                                    rtk_mechanics_report *report);

/// Straight after mechanics that wanted them: two slots for each of `pair_count` contacts that any
/// of its searches found, one after the last solve included. A pair of cells may appear twice.
RTK_API rtk_status rtk_colony_read_pairs(rtk_engine *engine, uint32_t *slots, size_t pair_count);

/// A contact between two cells, of which the first has the lower id, or of a cell and a constraint.
typedef struct rtk_contact {
    uint32_t first;  ///< a slot
    uint32_t second; ///< a slot, or a row of the constraints
    uint32_t part;   ///< the ordinal; or 0, 1 or 2 for the negative end, the positive, or between
    float point[3];  ///< on the first cell
    float normal[3];
    float separation, weight;
} rtk_contact;

/// Counts the contacts between cells, or if `external` those with constraints, and copies at most
/// `capacity` of them, in an order that follows from the state.
RTK_API rtk_status rtk_colony_find_contacts(rtk_engine *engine, const rtk_mechanics *mechanics,
                                            bool external, rtk_contact *contacts, size_t capacity,
                                            size_t *count);

#ifdef __cplusplus
}
#endif

#endif

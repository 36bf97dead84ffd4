// One solve of the mechanics. The host sequences it, and waits for the device once an iteration.
#include <stdio.h>

#include "colony/columns.h"
#include "colony/row_routines.h"
#include "colony/solver_routines.h"
#include "colony/workshop.h"

typedef struct solver {
    rtk_colony *colony;
    rtk_solver_buffers buffers;
    rtk_tally *tally; ///< the device's
    uint32_t flat, body_groups, row_groups;
} solver;

static rtk_status make_rows(rtk_colony *colony)
{
    rtk_workshop *shop = colony->workshop;
    uint32_t room = rtk_row_room(shop);
    RTK_COLONY_TRY(
        rtk_bench_take(colony, RTK_BENCH_MATRIX, room, (shop->flat ? 2 : 4) * sizeof(rtk_quad)));
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_TARGETS, room, sizeof(float)));
    const rtk_row_buffers buffers = {rtk_bench_of(colony, RTK_BENCH_BODIES),
                                     rtk_bench_of(colony, RTK_BENCH_SLOTS),
                                     rtk_bench_of(colony, RTK_BENCH_WALLS),
                                     rtk_known_of(colony),
                                     rtk_bench_of(colony, RTK_BENCH_MATRIX),
                                     rtk_bench_of(colony, RTK_BENCH_TARGETS),
                                     NULL,
                                     rtk_bench_of(colony, RTK_BENCH_TALLY)};
    const rtk_row_values values = {rtk_pair_rules(&shop->settings), rtk_wall_rules(&shop->settings),
                                   shop->count, shop->flat,
                                   shop->settings.growth == RTK_GROWTH_YIELDING};
    rtk_make_rows(colony->engine, room / RTK_GROUP, &buffers, &values);
    if (shop->wall_count == 0) {
        return RTK_OK;
    }
    rtk_make_wall_rows(colony->engine, shop->rows, &buffers, &values);
    RTK_COLONY_TRY(rtk_tally_read(colony));
    if (shop->flat && shop->tally.tilted != 0) {
        shop->flat = false;
        return make_rows(colony);
    }
    return RTK_OK;
}

static rtk_status prepare(rtk_colony *colony, solver *self)
{
    const rtk_workshop *shop = colony->workshop;
    RTK_COLONY_TRY(make_rows(colony));
    uint32_t bodies = rtk_body_room(shop), rows = rtk_row_room(shop);
    *self = (solver){.colony = colony,
                     .tally = rtk_bench_of(colony, RTK_BENCH_TALLY),
                     .flat = shop->flat,
                     .body_groups = bodies / RTK_GROUP,
                     .row_groups = rows / RTK_GROUP};
    size_t size = (shop->flat ? 1 : 2) * sizeof(rtk_quad);
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_LOADS, rows, sizeof(float)));
    RTK_COLONY_TRY(
        rtk_bench_take(colony, RTK_BENCH_TRANSPOSE, shop->sides, size + sizeof(uint32_t)));
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_DRAG, bodies, shop->flat ? size : 2 * size));
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_SOLUTION, bodies, size));
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_RESIDUAL, bodies, size));
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_DIRECTION, bodies, size));
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_SUMS, 2 * self->body_groups + self->row_groups,
                                  sizeof(float)));
    float *sums = rtk_bench_of(colony, RTK_BENCH_SUMS);
    char *transpose = rtk_bench_of(colony, RTK_BENCH_TRANSPOSE);
    self->buffers = (rtk_solver_buffers){.bodies = rtk_bench_of(colony, RTK_BENCH_BODIES),
                                         .growth = rtk_bench_of(colony, RTK_BENCH_GROWTH),
                                         .known = rtk_known_of(colony),
                                         .matrix = rtk_bench_of(colony, RTK_BENCH_MATRIX),
                                         .transpose = (rtk_quad *)transpose,
                                         .rows = (uint32_t *)(transpose + shop->sides * size),
                                         .targets = rtk_bench_of(colony, RTK_BENCH_TARGETS),
                                         .drag = rtk_bench_of(colony, RTK_BENCH_DRAG),
                                         .solution = rtk_bench_of(colony, RTK_BENCH_SOLUTION),
                                         .residual = rtk_bench_of(colony, RTK_BENCH_RESIDUAL),
                                         .direction = rtk_bench_of(colony, RTK_BENCH_DIRECTION),
                                         .loads = rtk_bench_of(colony, RTK_BENCH_LOADS),
                                         .squares = sums,
                                         .body_curvatures = sums + self->body_groups,
                                         .row_curvatures = sums + 2 * self->body_groups,
                                         .tally = self->tally};
    const rtk_mechanics *settings = &shop->settings;
    rtk_start_solve(colony->engine, bodies, &self->buffers,
                    &(rtk_drag_values){shop->flat, settings->growth == RTK_GROWTH_YIELDING,
                                       settings->mu_a, settings->gamma});
    rtk_transpose_matrix(colony->engine, self->body_groups, &self->buffers,
                         &(rtk_solver_values){self->flat, 0});
    return RTK_OK;
}

static rtk_status read_squares(solver *self)
{
    rtk_compute_reduce(self->colony->engine, RTK_SUM_F32, self->buffers.squares, self->body_groups,
                       &self->tally->squares);
    return rtk_tally_read(self->colony);
}

// Takes the true residual as the direction.
static rtk_status restart(solver *self, bool from_zero)
{
    const rtk_solver_values values = {self->flat, !from_zero};
    rtk_load_misfits(self->colony->engine, self->row_groups, &self->buffers, &values);
    rtk_restart_solve(self->colony->engine, self->body_groups, &self->buffers, &values);
    return read_squares(self);
}

static rtk_status advance(solver *self, float squares)
{
    rtk_engine *engine = self->colony->engine;
    const rtk_solver_values values = {self->flat, squares};
    rtk_load_direction(engine, self->row_groups, &self->buffers, &values);
    rtk_compute_reduce(engine, RTK_SUM_F32, self->buffers.body_curvatures,
                       self->body_groups + self->row_groups, &self->tally->curvature);
    rtk_advance_solve(engine, self->body_groups, &self->buffers, &values);
    return read_squares(self);
}

static float residual_rms(const rtk_workshop *shop)
{
    return rtk_canonical_f32(rtk_sqrt_f32(shop->tally.squares / (float)shop->count));
}

static rtk_status iterate(solver *self, rtk_mechanics_report *report)
{
    const rtk_workshop *shop = self->colony->workshop;
    const float tolerance = shop->settings.residual_rms_tolerance;
    uint32_t limit =
        shop->settings.max_iterations != 0 ? shop->settings.max_iterations : 7 * shop->count;
    bool is_true = true;
    while (!(residual_rms(shop) <= tolerance) && report->iterations < limit) {
        float squares = shop->tally.squares;
        if (!rtk_is_finite(squares)) {
            break;
        }
        RTK_COLONY_TRY(advance(self, squares));
        float curvature = shop->tally.curvature;
        if (!(rtk_is_finite(curvature) && curvature > 0)) {
            report->breakdown = rtk_is_finite(curvature) ? RTK_BREAKDOWN_NON_POSITIVE_CURVATURE
                                                         : RTK_BREAKDOWN_NON_FINITE_CURVATURE;
            return restart(self, false);
        }
        report->iterations++;
        is_true = residual_rms(shop) <= tolerance;
        if (is_true) {
            RTK_COLONY_TRY(restart(self, false));
        } else {
            rtk_turn_solve(self->colony->engine, self->body_groups, &self->buffers,
                           &(rtk_solver_values){self->flat, shop->tally.squares / squares});
        }
    }
    if (!rtk_is_finite(shop->tally.squares)) {
        report->breakdown = RTK_BREAKDOWN_NON_FINITE_RESIDUAL;
    }
    report->status =
        residual_rms(shop) <= tolerance ? RTK_SOLVER_CONVERGED : RTK_SOLVER_ITERATION_LIMIT;
    return is_true ? RTK_OK : restart(self, false);
}

static void warn_of_overlap(rtk_colony *colony)
{
    rtk_workshop *shop = colony->workshop;
    if (shop->tally.squashed != RTK_NOBODY && !shop->has_warned &&
        shop->settings.growth == RTK_GROWTH_YIELDING) {
        char message[200];
        snprintf(message, sizeof message,
                 "cell %" PRIu64 " overlaps another by more than a radius, so the colony may "
                 "collapse; use a smaller dt or gamma",
                 rtk_cell_id(colony, shop->tally.squashed));
        shop->has_warned = true;
        rtk_module_warn(colony->module, "deep_overlap", message);
    }
}

rtk_status rtk_solve(rtk_colony *colony, rtk_mechanics_report *report)
{
    solver self;
    RTK_COLONY_TRY(prepare(colony, &self));
    RTK_COLONY_TRY(restart(&self, true));
    warn_of_overlap(colony);
    report->breakdown = RTK_BREAKDOWN_NONE;
    report->iterations = 0;
    report->initial_residual_rms = residual_rms(colony->workshop);
    RTK_COLONY_TRY(iterate(&self, report));
    if (report->breakdown != RTK_BREAKDOWN_NONE) {
        report->status = RTK_SOLVER_BREAKDOWN;
    }
    report->final_residual_rms = residual_rms(colony->workshop);
    report->total_iterations += report->iterations;
    report->passes++;
    return RTK_OK;
}

// The slot of the cell with the largest residual, or the first whose residual is not finite.
static rtk_status find_worst(rtk_colony *colony, uint32_t *slot)
{
    const rtk_workshop *shop = colony->workshop;
    size_t width = shop->flat ? 4 : 8, count = width * shop->count, worst = 0;
    float *residual = rtk_module_allocate(colony->module, count * sizeof *residual);
    if (residual == NULL) {
        return rtk_colony_no_memory(colony, "the report of a solve that failed");
    }
    rtk_status status =
        rtk_compute_download(colony->engine, residual, rtk_bench_of(colony, RTK_BENCH_RESIDUAL),
                             count * sizeof *residual);
    for (size_t i = 0; status == RTK_OK && i < count && rtk_is_finite(residual[worst]); i++) {
        worst = rtk_abs_f32(residual[i]) <= rtk_abs_f32(residual[worst]) ? worst : i;
    }
    rtk_module_release(colony->module, residual);
    RTK_COLONY_TRY(status);
    const uint32_t *slots = rtk_bench_of(colony, RTK_BENCH_SLOTS);
    return rtk_compute_download(colony->engine, slot, slots + worst / width, sizeof *slot);
}

rtk_status rtk_solve_refuse(rtk_colony *colony, const rtk_mechanics_report *report)
{
    static const char *const causes[] = {"", "its residual is not finite",
                                         "its curvature is not finite",
                                         "its curvature is not positive"};
    uint32_t slot;
    RTK_COLONY_TRY(find_worst(colony, &slot));
    uint64_t id = rtk_cell_id(colony, slot);
    if (report->status == RTK_SOLVER_BREAKDOWN) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_STATE,
                                 "the mechanics solve broke down after %" PRIu32
                                 " iterations, worst at "
                                 "cell %" PRIu64 ": %s; bring mu_a, gamma, the constraints' "
                                 "coefficients and the cells' sizes nearer 1, or raise "
                                 "residual_rms_tolerance",
                                 report->iterations, id, causes[report->breakdown]);
    }
    return rtk_colony_refuse(
        colony, RTK_COLONY_BAD_STATE,
        "the mechanics solve did not converge in %" PRIu32 " iterations: its "
        "residual is %g, above the tolerance of %g, and worst at cell %" PRIu64
        "; raise max_iterations or residual_rms_tolerance, use a smaller dt or "
        "gamma, or set require_convergence to false",
        report->iterations, report->final_residual_rms,
        colony->workshop->settings.residual_rms_tolerance, id);
}

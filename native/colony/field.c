#include "colony/field.h"

#include <float.h>
#include <stdio.h>

#include "colony/transport.h"

#define BIT(part) (1u << RTK_PART_##part)

static uint32_t level_count(const rtk_signal_grid *grid)
{
    return rtk_grid_sites(grid) * grid->signal_count;
}

static float implicit_share(const rtk_signal_grid *grid)
{
    return grid->integration == RTK_CRANK_NICOLSON ? 0.5f : 1.0f;
}

static bool is_mirror(const rtk_signal_grid *grid, uint32_t face)
{
    return grid->rules == RTK_RULES_CELLMODELLER_MIRROR &&
           grid->boundaries[face] == RTK_BOUNDARY_NO_FLUX;
}

// From a site to the next across a face; 0 on an axis of size 1.
static int32_t inner_offset(const rtk_signal_grid *grid, uint32_t face)
{
    int32_t stride = grid->shape[face / 2] > 1 ? (int32_t)rtk_grid_stride(grid, face / 2) : 0;
    return face % 2 ? stride : -stride;
}

// From an edge site to the one whose level stands beyond the face; 0 if none does.
static int32_t outer_offset(const rtk_signal_grid *grid, uint32_t face)
{
    int32_t back = -inner_offset(grid, face);
    return grid->boundaries[face] == RTK_BOUNDARY_PERIODIC
               ? back * (int32_t)(grid->shape[face / 2] - 1)
           : is_mirror(grid, face) ? back
                                   : 0;
}

static uint32_t face_opening(const rtk_signal_grid *grid, const uint32_t *solid, uint32_t site,
                             uint32_t coordinate, uint32_t face)
{
    uint32_t size = grid->shape[face / 2];
    bool at_edge = coordinate == (face % 2 ? size - 1 : 0);
    int32_t offset = at_edge ? outer_offset(grid, face) : inner_offset(grid, face);
    if (solid != NULL && (solid[site] || (solid + site)[offset])) {
        return 0;
    }
    bool fixed = grid->boundaries[face] == RTK_BOUNDARY_FIXED &&
                 (size > 1 || grid->rules != RTK_RULES_NATIVE);
    return (!at_edge ? RTK_OPEN_INNER : offset != 0 || fixed ? RTK_OPEN_OUTER : 0) << face;
}

static rtk_status send(rtk_engine *engine, rtk_array *array, const void *words, size_t count)
{
    RTK_COLONY_TRY(rtk_array_reserve(engine, array, count, sizeof(uint32_t)));
    rtk_compute_upload(engine, array->data, words, count * sizeof(uint32_t));
    return RTK_OK;
}

static rtk_status lay_out(const rtk_field_step *step, uint32_t *memory)
{
    const rtk_signal_grid *grid = step->grid;
    const uint32_t *solid = step->parts->words[RTK_PART_OBSTACLES];
    rtk_field_work *work = step->work;
    uint32_t sites = rtk_grid_sites(grid), *list = memory + sites, wrapping = 0, at[3] = {0};
    work->margin = work->list_size = 0;
    for (uint32_t face = 0; face < 6; face++) {
        wrapping |= outer_offset(grid, face) != 0 ? RTK_OPEN_OUTER << face : 0;
        work->margin = rtk_max_u32(work->margin, (uint32_t)inner_offset(grid, face | 1));
    }
    for (uint32_t site = 0; site < sites; site++) {
        memory[site] = 0;
        for (uint32_t face = 0; face < 6; face++) {
            memory[site] |= face_opening(grid, solid, site, at[face / 2], face);
        }
        if (memory[site] & wrapping || site < work->margin || site >= sites - work->margin) {
            list[work->list_size++] = site;
        }
        for (uint32_t axis = 3; axis-- > 0 && ++at[axis] == grid->shape[axis];) {
            at[axis] = 0;
        }
    }
    RTK_COLONY_TRY(send(step->colony->engine, &work->openings, memory, sites));
    return send(step->colony->engine, &work->list, list, work->list_size);
}

static rtk_status find_outflows(const rtk_field_step *step, float *memory)
{
    const rtk_signal_grid *grid = step->grid;
    const float *faces = step->parts->words[RTK_PART_FACES];
    size_t sites = rtk_grid_sites(grid);
    const float *firsts[] = {faces, faces + rtk_grid_first_face(grid, 1),
                             faces + rtk_grid_first_face(grid, 2)};
    step->work->largest_outflow = 0;
    for (uint32_t site = 0; site < sites; site++) {
        double total = 0;
        for (uint32_t axis = 0; axis < 3; axis++) {
            const float *lower = firsts[axis] + rtk_grid_lower_face(grid, site, axis);
            for (uint32_t side = 0; side < 2; side++) {
                float outward = grid->shape[axis] == 1 ? 0
                                : side                 ? lower[rtk_grid_stride(grid, axis)]
                                                       : -*lower;
                memory[(2 * axis + side) * sites + site] = outward / grid->spacing[axis];
                total += outward > 0 ? (double)outward / grid->spacing[axis] : 0;
            }
        }
        step->work->largest_outflow =
            total > step->work->largest_outflow ? total : step->work->largest_outflow;
    }
    return send(step->colony->engine, &step->work->outflows, memory, 6 * sites);
}

static rtk_status find_losses(const rtk_field_step *step)
{
    rtk_field_work *work = step->work;
    const rtk_signal_grid *grid = step->grid;
    rtk_module_release(step->colony->module, work->largest_losses);
    work->largest_losses =
        rtk_module_allocate(step->colony->module, grid->signal_count * sizeof(float));
    if (work->largest_losses == NULL) {
        return rtk_colony_no_memory(step->colony, "the signal grid");
    }
    const float *reaction = step->parts->words[RTK_PART_REACTION];
    size_t sites = reaction != NULL ? rtk_grid_sites(grid) : 0;
    for (size_t signal = 0; signal < grid->signal_count; signal++) {
        float largest = 0;
        for (size_t site = 0; site < sites; site++) {
            largest = rtk_max_f32(largest, reaction[(grid->signal_count + signal) * sites + site]);
        }
        work->largest_losses[signal] = largest;
    }
    return RTK_OK;
}

static rtk_status catch_up(const rtk_field_step *step)
{
    rtk_field_work *work = step->work;
    uint32_t stale = work->known & BIT(GRID) ? ~work->known : RTK_ALL_PARTS;
    if (!(stale & (BIT(OBSTACLES) | BIT(FACES) | BIT(REACTION)))) {
        return RTK_OK;
    }
    work->diagonal_time = 0;
    bool has_flow = stale & BIT(FACES) && step->parts->sizes[RTK_PART_FACES] > 0;
    size_t words = (size_t)rtk_grid_sites(step->grid) * (has_flow                 ? 6
                                                         : stale & BIT(OBSTACLES) ? 2
                                                                                  : 0);
    void *memory = rtk_module_allocate(step->colony->module, (words + 1) * sizeof(uint32_t));
    rtk_status status =
        memory == NULL ? rtk_colony_no_memory(step->colony, "the signal grid") : RTK_OK;
    status = status == RTK_OK && stale & BIT(OBSTACLES) ? lay_out(step, memory) : status;
    status = status == RTK_OK && has_flow ? find_outflows(step, memory) : status;
    status = status == RTK_OK && stale & BIT(REACTION) ? find_losses(step) : status;
    rtk_module_release(step->colony->module, memory);
    work->known = status == RTK_OK ? RTK_ALL_PARTS : 0;
    return status;
}

// The largest share of its level that a site can lose per unit of time.
static double fastest_rate(const rtk_field_step *step, uint32_t index)
{
    const rtk_signal_grid *grid = step->grid;
    const rtk_signal *signal = &rtk_grid_signals(grid)[index];
    double curvature = 0,
           flow = step->parts->sizes[RTK_PART_FACES] ? step->work->largest_outflow : 0;
    for (uint32_t axis = 0; axis < 3; axis++) {
        double spacing = grid->spacing[axis];
        if (grid->shape[axis] > 1) {
            curvature += 1 / (spacing * spacing);
            flow += rtk_abs_f32(signal->advection[axis]) / spacing;
        }
    }
    return 2.0 * signal->diffusion * curvature + flow + step->work->largest_losses[index];
}

rtk_status rtk_field_prepare(const rtk_field_step *step)
{
    RTK_COLONY_TRY(catch_up(step));
    const rtk_signal_grid *grid = step->grid;
    if (grid->integration != RTK_FORWARD_EULER || grid->rules != RTK_RULES_NATIVE) {
        return RTK_OK;
    }
    double fastest = 0;
    uint32_t culprit = 0;
    for (uint32_t signal = 0; signal < grid->signal_count; signal++) {
        double rate = fastest_rate(step, signal);
        culprit = rate > fastest ? signal : culprit;
        fastest = rate > fastest ? rate : fastest;
    }
    if (step->dt * fastest <= 1) {
        return RTK_OK;
    }
    float stable = (float)(1 / fastest);
    stable = stable * fastest > 1 ? rtk_unpack_f32(rtk_bits_f32(stable) - 1) : stable;
    return rtk_colony_refuse(step->colony, RTK_COLONY_BAD_VALUE,
                             "dt %g is unstable for signal %" PRIu32 " under forward Euler; the "
                             "largest stable dt is %.9g, and SignalIntegrationKind.BACKWARD_EULER "
                             "takes any",
                             step->dt, culprit, stable);
}

static rtk_transport_values describe(const rtk_field_step *step, uint32_t index, float time,
                                     bool with_sources)
{
    const rtk_signal_grid *grid = step->grid;
    const rtk_signal *signal = &rtk_grid_signals(grid)[index];
    rtk_transport_values values = {.site_count = rtk_grid_sites(grid),
                                   .has_field = step->parts->sizes[RTK_PART_FACES] > 0,
                                   .time = time};
    for (uint32_t face = 0; face < 6; face++) {
        float spacing = grid->spacing[face / 2], along = signal->advection[face / 2] / spacing;
        float diffusive = signal->diffusion / (spacing * spacing),
              outward = face % 2 ? along : -along;
        float upwind = diffusive + rtk_max_f32(0.0f, -outward);
        bool central = grid->rules != RTK_RULES_NATIVE;
        values.faces[face] = (rtk_face){.inner = inner_offset(grid, face),
                                        .outer = outer_offset(grid, face),
                                        .outside = with_sources ? signal->outside[face] : 0,
                                        .inner_gain = central ? diffusive - 0.5f * outward : upwind,
                                        .outer_gain = central ? diffusive : upwind,
                                        .drain = central ? 0 : outward};
    }
    return values;
}

static rtk_transport_buffers bind(const rtk_field_step *step, const float *levels, float *out,
                                  uint32_t first_site)
{
    const rtk_field_work *work = step->work;
    const float *outflows = work->outflows.data;
    return (rtk_transport_buffers){
        levels + first_site, out + first_site, (const uint32_t *)work->openings.data + first_site,
        outflows != NULL ? outflows + first_site : NULL, work->list.data};
}

// What transport and reaction do to `levels` in `time`. Without sources that is linear in them.
static void move(const rtk_field_step *step, const float *levels, float time, bool with_sources,
                 float *out)
{
    rtk_engine *engine = step->colony->engine;
    uint32_t sites = rtk_grid_sites(step->grid), margin = step->work->margin;
    for (uint32_t signal = 0; signal < step->grid->signal_count; signal++) {
        rtk_transport_values values = describe(step, signal, time, with_sources);
        rtk_transport_buffers buffers =
            bind(step, levels + signal * sites, out + signal * sites, margin);
        (values.has_field ? rtk_transport_flowing : rtk_transport_still)(engine, sites - 2 * margin,
                                                                         &buffers, &values);
        buffers = bind(step, levels + signal * sites, out + signal * sites, 0);
        rtk_transport_listed(engine, step->work->list_size, &buffers, &values);
    }
    if (step->reaction != NULL) {
        uint32_t count = level_count(step->grid);
        rtk_react(engine, count,
                  &(rtk_reaction_buffers){levels, step->reaction, step->reaction + count, out},
                  &(rtk_reaction_values){time, with_sources});
    }
}

rtk_status rtk_field_begin(const rtk_field_step *step)
{
    rtk_engine *engine = step->colony->engine;
    rtk_field_work *work = step->work;
    uint32_t count = level_count(step->grid);
    bool implicit = step->grid->integration != RTK_FORWARD_EULER;
    rtk_array *arrays[] = {&work->change, &work->moved, &work->guess, &work->next, &work->diagonal};
    work->diagonal_time = work->diagonal.data == NULL ? 0 : work->diagonal_time;
    for (uint32_t i = 0; i < (implicit ? 5 : 2); i++) {
        RTK_COLONY_TRY(rtk_array_reserve(engine, arrays[i], count, sizeof(float)));
    }
    RTK_COLONY_TRY(rtk_array_reserve(engine, &work->result, 1, sizeof(float)));
    move(step, step->levels, step->dt, true, work->change.data);
    if (implicit) {
        // With the change, and so with the cells' share, this adds up to the right-hand side.
        rtk_add_scaled(engine, count,
                       &(rtk_sum_buffers){step->levels, work->change.data, work->next.data},
                       &(rtk_factor){-implicit_share(step->grid)});
    }
    return RTK_OK;
}

// Reduces `moved`, and fetches the result.
static rtk_status reduce(const rtk_field_step *step, rtk_reduction reduction, uint32_t *bits)
{
    rtk_engine *engine = step->colony->engine;
    rtk_field_work *work = step->work;
    rtk_compute_reduce(engine, reduction, work->moved.data, level_count(step->grid),
                       work->result.data);
    return rtk_compute_download(engine, bits, work->result.data, sizeof *bits);
}

static rtk_status root_mean(const rtk_field_step *step, rtk_factor scale, double *root)
{
    uint32_t bits;
    RTK_COLONY_TRY(reduce(step, RTK_SUM_F32, &bits));
    *root = rtk_sqrt_f64((double)rtk_unpack_f32(bits) / level_count(step->grid)) / scale.value;
    return RTK_OK;
}

static void find_diagonal(const rtk_field_step *step, float time)
{
    rtk_engine *engine = step->colony->engine;
    uint32_t sites = rtk_grid_sites(step->grid), count = level_count(step->grid);
    float *diagonal = step->work->diagonal.data;
    for (uint32_t signal = 0; signal < step->grid->signal_count; signal++) {
        rtk_transport_values values = describe(step, signal, time, false);
        rtk_transport_buffers buffers = bind(step, step->levels, diagonal + signal * sites, 0);
        rtk_transport_diagonal(engine, sites, &buffers, &values);
    }
    if (step->reaction != NULL) {
        rtk_add_scaled(engine, count,
                       &(rtk_sum_buffers){diagonal, step->reaction + count, diagonal},
                       &(rtk_factor){time});
    }
}

// Refuses the step for what is wrong at one level, which `problem` says.
static rtk_status refuse_level(const rtk_field_step *step, uint32_t level, const char *problem,
                               const char *advice)
{
    const rtk_signal_grid *grid = step->grid;
    uint32_t site = level % rtk_grid_sites(grid);
    return rtk_colony_refuse(
        step->colony, RTK_COLONY_BAD_STATE,
        "%s signal %" PRIu32 " at site (%" PRIu32 ", %" PRIu32 ", %" PRIu32 "); %s", problem,
        level / rtk_grid_sites(grid), rtk_grid_coordinate(grid, site, 0),
        rtk_grid_coordinate(grid, site, 1), rtk_grid_coordinate(grid, site, 2), advice);
}

// The first level whose value has the highest bits: the most negative, or else the largest.
static rtk_status find_worst(const rtk_field_step *step, const float *by_level, uint32_t *worst)
{
    uint32_t count = level_count(step->grid);
    float *values = rtk_module_allocate(step->colony->module, count * sizeof *values);
    *worst = 0;
    if (values == NULL) {
        return rtk_colony_no_memory(step->colony, "the signal grid");
    }
    rtk_status status =
        rtk_compute_download(step->colony->engine, values, by_level, count * sizeof *values);
    for (uint32_t i = 0; status == RTK_OK && i < count; i++) {
        *worst = rtk_pack_f32(values[i]) > rtk_pack_f32(values[*worst]) ? i : *worst;
    }
    rtk_module_release(step->colony->module, values);
    return status;
}

static rtk_status refuse_solve(const rtk_field_step *step, double residual, double allowed)
{
    uint32_t worst;
    RTK_COLONY_TRY(find_worst(step, step->work->moved.data, &worst));
    if (!(residual <= DBL_MAX)) {
        return refuse_level(step, worst, "the signal solve overflowed for",
                            "take a smaller dt, or use larger units");
    }
    char problem[256];
    snprintf(problem, sizeof problem,
             "the signal solve did not converge in %" PRIu32 " sweeps: its residual is %.3g where "
             "%.3g is allowed, and is largest for",
             step->grid->max_iterations, residual, allowed);
    return refuse_level(step, worst, problem,
                        "raise solver.max_iterations, loosen its tolerances, or take a smaller dt");
}

// Replaces the explicit change with the implicit one, and says which array has that.
static rtk_status solve(const rtk_field_step *step, float **solution)
{
    rtk_engine *engine = step->colony->engine;
    rtk_field_work *work = step->work;
    const rtk_signal_grid *grid = step->grid;
    uint32_t count = level_count(grid), largest;
    const rtk_sum_buffers sides = {work->change.data, work->next.data, work->moved.data};
    rtk_magnitudes(engine, count, &sides, NULL);
    RTK_COLONY_TRY(reduce(step, RTK_MAX_U32, &largest));
    // A power of two that brings the largest term near 1, so that no unit overflows a square.
    rtk_factor scale = {rtk_unpack_f32((254 - rtk_min_u32(largest >> 23, 253)) << 23)};
    double residual, allowed;
    rtk_squared_sums(engine, count, &sides, &scale);
    RTK_COLONY_TRY(root_mean(step, scale, &allowed));
    allowed *= FLT_EPSILON;
    allowed = allowed > grid->absolute_tolerance ? allowed : grid->absolute_tolerance;
    // Among subnormals no sweep can get closer.
    allowed = allowed > FLT_MIN ? allowed : FLT_MIN;

    float time = implicit_share(grid) * step->dt;
    if (work->diagonal_time != time || time == 0) {
        find_diagonal(step, time);
        work->diagonal_time = 0;
    }
    float *guess = work->guess.data, *next = work->next.data;
    rtk_compute_fill(engine, guess, 0, count);
    rtk_compute_fill(engine, work->moved.data, 0, count);
    for (uint32_t sweeps = 0;; sweeps++) {
        rtk_sweep(engine, count,
                  &(rtk_sweep_buffers){work->change.data, guess, work->diagonal.data,
                                       work->moved.data, next},
                  &scale);
        RTK_COLONY_TRY(root_mean(step, scale, &residual));
        work->diagonal_time = time;
        allowed += sweeps == 0 ? grid->relative_tolerance * residual : 0;
        bool finite = residual <= DBL_MAX;
        if (finite && residual <= allowed) {
            work->iterations = sweeps;
            work->residual_rms = (float)residual;
            *solution = guess;
            return RTK_OK;
        }
        if (!finite || sweeps == grid->max_iterations) {
            return refuse_solve(step, residual, allowed);
        }
        float *spare = guess;
        guess = next;
        next = spare;
        move(step, guess, time, false, work->moved.data);
    }
}

rtk_status rtk_field_finish(const rtk_field_step *step, const float **levels)
{
    rtk_engine *engine = step->colony->engine;
    const rtk_signal_grid *grid = step->grid;
    float *change = step->work->change.data, level;
    if (grid->integration != RTK_FORWARD_EULER) {
        RTK_COLONY_TRY(solve(step, &change));
    }
    bool native = grid->rules == RTK_RULES_NATIVE;
    rtk_settle(engine, level_count(grid),
               &(rtk_settle_buffers){step->levels, change, step->work->moved.data},
               &(rtk_factor){native ? 0 : -FLT_MAX});
    uint32_t first;
    RTK_COLONY_TRY(reduce(step, RTK_MIN_U32, &first));
    *levels = change;
    if (first == UINT32_MAX) {
        return RTK_OK;
    }
    RTK_COLONY_TRY(rtk_compute_download(engine, &level, change + first, sizeof level));
    if (!(rtk_abs_f32(level) <= FLT_MAX)) {
        return refuse_level(step, first, "the step would give a level that is not finite to",
                            native ? "take a smaller dt, or use larger units"
                                   : "the grid's explicit step is unstable, so take a smaller dt");
    }
    // An implicit solve spreads a deficit, so the first negative site can be far from its cause.
    uint32_t lowest;
    RTK_COLONY_TRY(find_worst(step, change, &lowest));
    RTK_COLONY_TRY(rtk_compute_download(engine, &level, change + lowest, sizeof level));
    char problem[64];
    snprintf(problem, sizeof problem, "the step would give the negative level %.3g to", level);
    return refuse_level(step, lowest, problem,
                        grid->integration == RTK_CRANK_NICOLSON
                            ? "take a smaller dt, make uptake fall to 0 with the level, or use "
                              "SignalIntegrationKind.BACKWARD_EULER, which does not overshoot"
                            : "take a smaller dt, or make uptake fall to 0 with the level");
}

void rtk_field_release(rtk_colony *colony, rtk_field_work *work)
{
    rtk_array *arrays[] = {&work->openings, &work->list,   &work->outflows,
                           &work->diagonal, &work->change, &work->guess,
                           &work->moved,    &work->next,   &work->result};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) {
        rtk_array_release(colony->engine, arrays[i]);
    }
    rtk_module_release(colony->module, work->largest_losses);
    work->largest_losses = NULL;
    work->known = 0;
}

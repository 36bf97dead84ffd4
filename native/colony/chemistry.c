// Where cells meet the grid: the chemistry's step, sampling, and drift.
#include "colony/chemistry.h"

#include <float.h>
#include <stdio.h>

#include "colony/chemistry_state.h"
#include "colony/coupling.h"

#define COLOUR_BITS 3

static rtk_lattice lattice_of(const rtk_parts *parts)
{
    const rtk_signal_grid *grid = parts->words[RTK_PART_GRID];
    rtk_lattice lattice = {.site_count = rtk_grid_sites(grid),
                           .signal_count = grid->signal_count,
                           .has_obstacles = parts->sizes[RTK_PART_OBSTACLES] > 0,
                           .beyond = grid->rules == RTK_RULES_NATIVE ? RTK_BEYOND_REFUSED
                                                                     : RTK_BEYOND_LOST};
    for (uint32_t axis = 0; axis < 3; axis++) {
        lattice.shape[axis] = grid->shape[axis];
        lattice.strides[axis] = grid->shape[axis] > 1 ? rtk_grid_stride(grid, axis) : 0;
        lattice.origin[axis] = grid->origin[axis];
        lattice.spacing[axis] = grid->spacing[axis];
    }
    return lattice;
}

static rtk_status refuse_point(rtk_colony *colony, const rtk_lattice *grid, void *const *points,
                               bool of_cells, const uint32_t *faults)
{
    uint32_t item = rtk_min_u32(faults[RTK_POINT_OUTSIDE], faults[RTK_POINT_SOLID]);
    float at[3];
    for (uint32_t axis = 0; axis < 3; axis++) {
        RTK_COLONY_TRY(rtk_compute_download(colony->engine, &at[axis], (float *)points[axis] + item,
                                            sizeof *at));
    }
    char subject[128];
    int size = of_cells ? snprintf(subject, sizeof subject, "cell %" PRIu64 " at",
                                   rtk_cell_id(colony, item))
                        : snprintf(subject, sizeof subject, "the point");
    snprintf(subject + size, sizeof subject - (size_t)size, " (%g, %g, %g)", at[0], at[1], at[2]);
    if (item == faults[RTK_POINT_SOLID]) {
        return rtk_colony_refuse(
            colony, RTK_COLONY_BAD_VALUE, "%s has only solid sites around it; %s", subject,
            of_cells ? "keep cells out of obstacles with constraints, or remove it"
                     : "sample in the fluid");
    }
    uint32_t axis = 0;
    while (axis < 2 && rtk_span_at(grid, axis, at[axis]).inside) {
        axis++;
    }
    return rtk_colony_refuse(
        colony, RTK_COLONY_BAD_INDEX,
        "%s is outside the signal grid, whose %c runs from %g to %g; %s", subject, "xyz"[axis],
        grid -> origin[axis],
        grid -> origin[axis] + (double)(grid->shape[axis] - 1) * grid -> spacing[axis],
        of_cells ? "enlarge the grid, wall the cells in, or remove those that leave"
                 : "sample inside it");
}

// Fills `samples`, and `weights`, `keys` and `order` for the scatter.
static rtk_status sample(rtk_colony *colony, const rtk_lattice *grid, void *const *points,
                         uint32_t count, bool of_cells)
{
    rtk_engine *engine = colony->engine;
    rtk_chemistry *c = colony->chemistry;
    uint32_t faults[RTK_POINT_FAULTS];
    RTK_COLONY_TRY(
        rtk_array_reserve(engine, &c->samples, count, grid->signal_count * sizeof(float)));
    RTK_COLONY_TRY(rtk_array_reserve(engine, &c->spans, count, 9 * sizeof(float)));
    RTK_COLONY_TRY(rtk_array_reserve(engine, &c->weights, count, 8 * sizeof(float)));
    RTK_COLONY_TRY(rtk_array_reserve(engine, &c->keys, count, sizeof(uint64_t)));
    RTK_COLONY_TRY(rtk_array_reserve(engine, &c->order, count, sizeof(uint32_t)));
    RTK_COLONY_TRY(rtk_array_reserve(engine, &c->faults, 1, sizeof faults));
    rtk_compute_fill(engine, c->faults.data, UINT32_MAX, RTK_POINT_FAULTS);
    rtk_sample_buffers buffers = {.levels = rtk_chemistry_place(colony, RTK_PART_LEVELS, false),
                                  .solid = rtk_chemistry_place(colony, RTK_PART_OBSTACLES, false),
                                  .samples = c->samples.data,
                                  .weights = c->weights.data,
                                  .keys = c->keys.data,
                                  .order = c->order.data,
                                  .faults = c->faults.data};
    for (size_t axis = 0; axis < 3; axis++) {
        float *words = (float *)c->spans.data + axis * 3 * count;
        buffers.spans[axis] =
            (rtk_spans){(uint32_t *)words, words + count, words + (size_t)2 * count};
        rtk_locate(
            engine, count, &(rtk_locate_buffers){points[axis], buffers.spans[axis]},
            &(rtk_axis){grid->origin[axis], grid->spacing[axis], grid->shape[axis], grid->beyond});
    }
    rtk_sample(engine, count, &buffers, grid);
    RTK_COLONY_TRY(rtk_compute_download(engine, faults, c->faults.data, sizeof faults));
    return (faults[RTK_POINT_OUTSIDE] & faults[RTK_POINT_SOLID]) == UINT32_MAX
               ? RTK_OK
               : refuse_point(colony, grid, points, of_cells, faults);
}

static void scatter(const rtk_field_step *step, const rtk_lattice *grid, uint32_t count)
{
    rtk_engine *engine = step->colony->engine;
    const rtk_chemistry *c = step->colony->chemistry;
    float volume = grid->spacing[0] * grid->spacing[1] * grid->spacing[2];
    rtk_scatter_values values = {
        *grid, count, 0, step->grid->rules == RTK_RULES_NATIVE ? step->dt / volume : step->dt};
    const rtk_scatter_buffers buffers = {c->keys.data, c->order.data, c->weights.data,
                                         c->rates.signal_rates.data, c->field.change.data};
    rtk_compute_sort(engine, c->keys.data, c->order.data, count, rtk_site_bits(grid) + COLOUR_BITS);
    // On an axis of one or two sites, every stencil starts at the first.
    uint32_t odd = (grid->shape[0] > 2) << 2 | (grid->shape[1] > 2) << 1 | (grid->shape[2] > 2);
    for (; values.colour < 1u << COLOUR_BITS; values.colour++) {
        if ((values.colour & ~odd) == 0) {
            rtk_scatter(engine, count, &buffers, &values);
        }
    }
}

// Everything that can fail. It leaves the new species in the rates' buffer, and gives the levels.
static rtk_status compute(const rtk_field_step *step, const rtk_geometry *grown,
                          const float **levels)
{
    rtk_colony *colony = step->colony;
    rtk_chemistry *chemistry = colony->chemistry;
    const rtk_parts *parts = step->parts;
    uint32_t count = rtk_colony_count(colony);
    bool coupled = count > 0 && parts->sizes[RTK_PART_COUPLED_RATES] > 0;
    rtk_lattice grid = {0};
    if (step->grid != NULL) {
        grid = lattice_of(parts);
        RTK_COLONY_TRY(rtk_field_prepare(step));
    }
    if (coupled) {
        RTK_COLONY_TRY(sample(colony, &grid, grown->position, count, true));
    }
    if (coupled || (count > 0 && colony->species_count > 0)) {
        rtk_chemistry_part part = coupled ? RTK_PART_COUPLED_RATES : RTK_PART_SPECIES_RATES;
        const rtk_rate_inputs inputs = {grown, chemistry->samples.data,
                                        rtk_chemistry_place(colony, RTK_PART_HISTORY, false),
                                        parts->sizes[RTK_PART_HISTORY]};
        RTK_COLONY_TRY(rtk_rates_run(colony, &chemistry->rates, parts->words[part],
                                     parts->sizes[part], step->dt, &inputs));
    }
    chemistry->field.iterations = 0;
    chemistry->field.residual_rms = 0;
    if (step->grid == NULL || step->dt == 0) {
        return RTK_OK;
    }
    RTK_COLONY_TRY(rtk_field_begin(step));
    if (coupled) {
        scatter(step, &grid, count);
    }
    return rtk_field_finish(step, levels);
}

rtk_status rtk_chemistry_step(rtk_colony *colony, float dt, const rtk_geometry *grown)
{
    rtk_chemistry *chemistry = colony->chemistry;
    rtk_parts parts;
    RTK_COLONY_TRY(rtk_chemistry_open(colony, &parts));
    const rtk_field_step step = {colony,
                                 &chemistry->field,
                                 &parts,
                                 parts.words[RTK_PART_GRID],
                                 rtk_chemistry_place(colony, RTK_PART_LEVELS, false),
                                 rtk_chemistry_place(colony, RTK_PART_REACTION, false),
                                 dt};
    const float *levels = NULL;
    RTK_COLONY_TRY(compute(&step, grown, &levels));

    size_t species = (size_t)rtk_colony_count(colony) * colony->species_count;
    if (species > 0) {
        rtk_compute_copy(colony->engine, rtk_cells_place(colony, RTK_CELL_SPECIES, true),
                         chemistry->rates.species.data, species * sizeof(float));
    }
    if (levels != NULL) {
        rtk_compute_copy(colony->engine, rtk_chemistry_place(colony, RTK_PART_LEVELS, true), levels,
                         parts.sizes[RTK_PART_LEVELS] * sizeof *levels);
        chemistry->checked[RTK_PART_LEVELS] =
            rtk_module_stamp(colony->module, chemistry->types[RTK_PART_LEVELS], 0);
    }
    chemistry->has_solved = step.grid != NULL;
    chemistry->iterations = chemistry->field.iterations;
    chemistry->residual_rms = chemistry->field.residual_rms;
    return RTK_OK;
}

rtk_status rtk_chemistry_sample(void *self, const rtk_call *call)
{
    rtk_colony *colony = self;
    rtk_chemistry *chemistry = colony->chemistry;
    rtk_parts parts;
    uint32_t count;
    RTK_COLONY_TRY(rtk_colony_take(colony, call, 0, &count, sizeof count));
    RTK_COLONY_TRY(rtk_chemistry_open(colony, &parts));
    if (parts.sizes[RTK_PART_GRID] == 0) {
        return rtk_colony_refuse(
            colony, RTK_COLONY_BAD_STATE,
            "there is no signal grid to sample; call configure_signal_grid() first");
    }
    rtk_argument given = call->arguments[1];
    bool of_cells = given.size == 0;
    if (of_cells ? count != rtk_colony_count(colony)
                 : given.size != (uint64_t)count * 3 * sizeof(float)) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                 "there are not %" PRIu32 " points to sample", count);
    }
    rtk_geometry where = {0};
    if (of_cells) {
        where = rtk_colony_geometry(colony);
    } else {
        RTK_COLONY_TRY(rtk_array_reserve(colony->engine, &chemistry->points, given.size, 1));
        rtk_compute_upload(colony->engine, chemistry->points.data, given.data, given.size);
        for (size_t axis = 0; axis < 3; axis++) {
            where.position[axis] = (float *)chemistry->points.data + axis * count;
        }
    }
    rtk_lattice grid = lattice_of(&parts);
    RTK_COLONY_TRY(sample(colony, &grid, where.position, count, of_cells));
    size_t size = call->result != NULL ? (size_t)count * grid.signal_count * sizeof(float) : 0;
    return rtk_compute_download(colony->engine, call->result, chemistry->samples.data, size);
}

// Each component at a site is the mean of the site's two faces.
static rtk_status find_velocities(rtk_colony *colony, const rtk_parts *parts)
{
    const rtk_signal_grid *grid = parts->words[RTK_PART_GRID];
    rtk_array *velocities = &colony->chemistry->velocities;
    size_t sites = rtk_grid_sites(grid);
    RTK_COLONY_TRY(rtk_array_reserve(colony->engine, velocities, sites, 4 * sizeof(float)));
    float *means = rtk_module_allocate(colony->module, 4 * sites * sizeof *means);
    if (means == NULL) {
        return rtk_colony_no_memory(colony, "the velocity field");
    }
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float *faces =
            (const float *)parts->words[RTK_PART_FACES] + rtk_grid_first_face(grid, axis);
        for (uint32_t site = 0; site < sites; site++) {
            const float *lower = faces + rtk_grid_lower_face(grid, site, axis);
            means[4 * (size_t)site + 3] = 0;
            means[4 * (size_t)site + axis] =
                0.5f * *lower + 0.5f * lower[rtk_grid_stride(grid, axis)];
        }
    }
    rtk_compute_upload(colony->engine, velocities->data, means, 4 * sites * sizeof *means);
    rtk_module_release(colony->module, means);
    return RTK_OK;
}

static rtk_status drift(rtk_colony *colony, const rtk_drift_values *values, uint32_t count)
{
    rtk_engine *engine = colony->engine;
    rtk_chemistry *chemistry = colony->chemistry;
    RTK_COLONY_TRY(rtk_array_reserve(engine, &chemistry->drifted, count, 6 * sizeof(float)));
    RTK_COLONY_TRY(rtk_array_reserve(engine, &chemistry->faults, 1, sizeof(uint32_t)));
    rtk_geometry moved = rtk_colony_geometry(colony);
    rtk_drift_buffers buffers = {.length = moved.length,
                                 .radius = rtk_cells_place(colony, RTK_CELL_RADIUS, false),
                                 .fixed = rtk_cells_place(colony, RTK_CELL_FIXED, false),
                                 .velocities = chemistry->velocities.data,
                                 .solid = rtk_chemistry_place(colony, RTK_PART_OBSTACLES, false),
                                 .fault = chemistry->faults.data};
    for (size_t axis = 0; axis < 3; axis++) {
        buffers.position[axis] = moved.position[axis];
        buffers.direction[axis] = moved.direction[axis];
        moved.position[axis] = buffers.new_position[axis] =
            (float *)chemistry->drifted.data + axis * count;
        moved.direction[axis] = buffers.new_direction[axis] =
            buffers.new_position[axis] + (size_t)3 * count;
    }
    uint32_t slot;
    rtk_compute_fill(engine, buffers.fault, UINT32_MAX, 1);
    rtk_drift(engine, count, &buffers, values);
    RTK_COLONY_TRY(rtk_compute_download(engine, &slot, buffers.fault, sizeof slot));
    chemistry->knows_velocities = true;
    if (slot != UINT32_MAX) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_STATE,
                                 "cell %" PRIu64
                                 " cannot drift for %g in %u substeps; take a smaller "
                                 "dt, slow the flow, or raise max_rotation_radians",
                                 rtk_cell_id(colony, slot), values->dt, RTK_MOST_SUBSTEPS);
    }
    rtk_colony_store_geometry(colony, &moved);
    return RTK_OK;
}

rtk_status rtk_chemistry_drift(void *self, const rtk_call *call)
{
    static const char *const names[] = {"dt", "max_rotation_radians"};
    rtk_colony *colony = self;
    rtk_parts parts;
    float given[2];
    RTK_COLONY_TRY(rtk_colony_take(colony, call, 0, given, sizeof given));
    for (uint32_t i = 0; i < 2; i++) {
        if (!(given[i] >= 0 && given[i] <= FLT_MAX)) {
            return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                     "%s is %g; give a finite number, 0 or more", names[i],
                                     given[i]);
        }
    }
    RTK_COLONY_TRY(rtk_chemistry_open(colony, &parts));
    if (parts.sizes[RTK_PART_FACES] == 0) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_STATE,
                                 "cells drift with a velocity field, and there is none; give the "
                                 "signal grid one, or turn flow_drift off");
    }
    uint32_t count = rtk_colony_count(colony);
    if (count == 0 || given[0] == 0) {
        return RTK_OK;
    }
    if (!colony->chemistry->knows_velocities) {
        RTK_COLONY_TRY(find_velocities(colony, &parts));
    }
    rtk_drift_values values = {lattice_of(&parts), given[0], 0, given[1]};
    const float *spacing = values.grid.spacing;
    values.max_travel = 0.25f * rtk_min_f32(rtk_min_f32(spacing[0], spacing[1]), spacing[2]);
    values.grid.beyond = RTK_BEYOND_CLAMPED;
    return drift(colony, &values, count);
}

rtk_status rtk_colony_sample_signals(rtk_engine *engine, const float *points, uint32_t count,
                                     float *levels)
{
    const rtk_argument arguments[] = {
        {&count, sizeof count}, {points, points != NULL ? (size_t)count * 3 * sizeof *points : 0}};
    return rtk_colony_call(engine, "sample_signals", arguments, 2, levels);
}

rtk_status rtk_colony_drift(rtk_engine *engine, float dt, float max_rotation_radians)
{
    const float given[] = {dt, max_rotation_radians};
    return rtk_colony_call(engine, "drift", &(rtk_argument){given, sizeof given}, 1, NULL);
}

// The operations that advance a colony or relax it, and those that only look at its mechanics.
#include <string.h>

#include "colony/chemistry.h"
#include "colony/columns.h"
#include "colony/operations.h"
#include "colony/workshop.h"

static rtk_status check_setting(rtk_colony *colony, const char *name, float value, bool may_be_zero)
{
    return rtk_is_finite(value) && (value > 0 || (value == 0 && may_be_zero))
               ? RTK_OK
               : rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE, "%s is %g; give a finite number%s",
                                   name, value, may_be_zero ? ", 0 or more" : " above 0");
}

static rtk_status take_dt(rtk_colony *colony, const rtk_call *call, uint32_t index, float *dt)
{
    RTK_COLONY_TRY(rtk_colony_take(colony, call, index, dt, sizeof *dt));
    return check_setting(colony, "dt", *dt, true);
}

// Readies the workshop for the settings in the call's first argument, and empties the report.
static rtk_status open_workshop(rtk_colony *colony, const rtk_call *call, bool yields,
                                rtk_mechanics_report *report)
{
    rtk_workshop *shop = colony->workshop;
    const rtk_mechanics *given = &shop->settings;
    RTK_COLONY_TRY(rtk_colony_take(colony, call, 0, &shop->settings, sizeof shop->settings));
    const struct {
        const char *name;
        float value;
        bool may_be_zero;
    } settings[] = {{"mu_a", given->mu_a, false},
                    {"gamma", given->gamma, false},
                    {"residual_rms_tolerance", given->residual_rms_tolerance, true},
                    {"the contacts' activation_margin", given->contact_margin, true},
                    {"parallel_sine_threshold", given->parallel_sine_threshold, true},
                    {"the contacts' degeneracy_epsilon", given->contact_epsilon, false},
                    {"the constraints' activation_margin", given->constraint_margin, true},
                    {"the constraints' degeneracy_epsilon", given->constraint_epsilon, false},
                    {"max_rotation_radians", given->max_rotation_radians, true}};
    for (size_t i = 0; i < sizeof settings / sizeof settings[0]; i++) {
        RTK_COLONY_TRY(
            check_setting(colony, settings[i].name, settings[i].value, settings[i].may_be_zero));
    }
    if (given->parallel_sine_threshold > 1) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                 "parallel_sine_threshold is %g; give a number from 0 to 1",
                                 given->parallel_sine_threshold);
    }
    if (given->growth > RTK_GROWTH_YIELDING || (given->growth == RTK_GROWTH_YIELDING) != yields) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                 "growth is %" PRIu32
                                 "; use an rtk_growth, and RTK_GROWTH_YIELDING "
                                 "with rtk_colony_step_yielding() alone",
                                 given->growth);
    }
    shop->count = rtk_colony_count(colony);
    shop->wall_count = rtk_module_rows(colony->module, colony->constraints);
    rtk_module_release(colony->module, shop->pairs);
    shop->pairs = NULL;
    shop->pair_count = 0;
    *report = (rtk_mechanics_report){.corrections = report->corrections,
                                     .wants_pairs = report->wants_pairs};
    return RTK_OK;
}

// Adds the contacts that are new.
static rtk_status search(rtk_colony *colony, uint32_t searches_left)
{
    RTK_COLONY_TRY(rtk_search_cells(colony, searches_left));
    return rtk_search_constraints(colony);
}

static rtk_status solve(rtk_colony *colony, rtk_mechanics_report *report)
{
    RTK_COLONY_TRY(rtk_search_index(colony));
    RTK_COLONY_TRY(rtk_solve(colony, report));
    return report->corrections == NULL ? RTK_OK
                                       : rtk_bodies_list_corrections(colony, report->corrections);
}

// Takes `geometry` through at most `passes` solves, whose contacts accumulate.
static rtk_status relax(rtk_colony *colony, rtk_geometry *geometry, float dt, uint32_t passes,
                        bool lists_pairs, rtk_mechanics_report *report)
{
    const rtk_workshop *shop = colony->workshop;
    RTK_COLONY_TRY(rtk_bodies_load(colony, geometry, dt));
    for (uint32_t pass = 0; pass < passes || lists_pairs; pass++) {
        uint32_t seen = shop->rows;
        RTK_COLONY_TRY(search(colony, passes - pass - !lists_pairs));
        if (pass == passes || (shop->settings.frontier && shop->rows == seen)) {
            break;
        }
        RTK_COLONY_TRY(solve(colony, report));
        if (report->status != RTK_SOLVER_CONVERGED && shop->settings.require_convergence) {
            return rtk_solve_refuse(colony, report);
        }
        RTK_COLONY_TRY(rtk_bodies_move(colony));
    }
    if (lists_pairs) {
        RTK_COLONY_TRY(rtk_search_list_pairs(colony));
        report->pair_count = shop->pair_count;
    }
    return rtk_bodies_store(colony, geometry);
}

// Relaxes `rounds` times over, each from the result of the one before.
static rtk_status relax_often(rtk_colony *colony, rtk_geometry *geometry, uint32_t rounds, float dt,
                              uint32_t passes, rtk_mechanics_report *report)
{
    *geometry = rtk_colony_geometry(colony);
    uint32_t count = colony->workshop->count;
    if (report->corrections != NULL &&
        (rounds == 0 || colony->workshop->settings.frontier || passes == 0)) {
        memset(report->corrections, 0, 7 * sizeof(float) * count);
    }
    for (uint32_t left = rounds; left > 0 && count > 0; left--) {
        RTK_COLONY_TRY(
            relax(colony, geometry, dt, passes, report->wants_pairs && left == 1, report));
    }
    return RTK_OK;
}

static rtk_status finish_step(rtk_colony *colony, float dt, const rtk_geometry *grown)
{
    RTK_COLONY_TRY(rtk_chemistry_step(colony, dt, grown));
    rtk_colony_store_geometry(colony, grown);
    rtk_colony_set_time(colony, rtk_colony_time(colony) + dt);
    return RTK_OK;
}

rtk_status rtk_do_step(void *self, const rtk_call *call)
{
    float dt;
    rtk_geometry grown;
    RTK_COLONY_TRY(rtk_colony_admit(self, call, false));
    RTK_COLONY_TRY(take_dt(self, call, 0, &dt));
    RTK_COLONY_TRY(rtk_bodies_grow(self, dt, &grown));
    return finish_step(self, dt, &grown);
}

rtk_status rtk_do_step_yielding(void *self, const rtk_call *call)
{
    rtk_colony *colony = self;
    rtk_mechanics_report unwanted = {0}, *report = call->result != NULL ? call->result : &unwanted;
    float dt;
    uint32_t ticks;
    rtk_geometry grown;
    RTK_COLONY_TRY(rtk_colony_admit(colony, call, false));
    RTK_COLONY_TRY(take_dt(colony, call, 1, &dt));
    RTK_COLONY_TRY(rtk_colony_take(colony, call, 2, &ticks, sizeof ticks));
    RTK_COLONY_TRY(check_setting(colony, "ticks", (float)ticks, false));
    RTK_COLONY_TRY(open_workshop(colony, call, true, report));
    RTK_COLONY_TRY(relax_often(colony, &grown, ticks, dt / (float)ticks,
                               colony->workshop->settings.passes, report));
    RTK_COLONY_TRY(finish_step(colony, dt, &grown));
    rtk_bodies_note_speeds(colony);
    return RTK_OK;
}

rtk_status rtk_do_relax(void *self, const rtk_call *call)
{
    rtk_colony *colony = self;
    rtk_mechanics_report unwanted = {0}, *report = call->result != NULL ? call->result : &unwanted;
    const rtk_mechanics *settings = &colony->workshop->settings;
    rtk_geometry moved;
    RTK_COLONY_TRY(rtk_colony_admit(colony, call, false));
    RTK_COLONY_TRY(open_workshop(colony, call, false, report));
    // Exact passes forget their contacts in between, as so many separate calls would.
    RTK_COLONY_TRY(relax_often(colony, &moved, settings->frontier ? 1 : settings->passes, 0,
                               settings->frontier ? settings->passes : 1, report));
    rtk_colony_store_geometry(colony, &moved);
    return RTK_OK;
}

static rtk_status load_present(rtk_colony *colony)
{
    const rtk_geometry geometry = rtk_colony_geometry(colony);
    return rtk_bodies_load(colony, &geometry, 0);
}

rtk_status rtk_do_solve(void *self, const rtk_call *call)
{
    rtk_colony *colony = self;
    RTK_COLONY_TRY(rtk_colony_admit(colony, call, true));
    RTK_COLONY_TRY(open_workshop(colony, call, false, call->result));
    if (colony->workshop->count == 0) {
        return RTK_OK;
    }
    RTK_COLONY_TRY(load_present(colony));
    RTK_COLONY_TRY(search(colony, 0));
    return solve(colony, call->result);
}

rtk_status rtk_do_read_pairs(void *self, const rtk_call *call)
{
    rtk_colony *colony = self;
    RTK_COLONY_TRY(rtk_colony_admit(colony, call, true));
    const rtk_list_result *result = call->result;
    if (result->capacity != colony->workshop->pair_count) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_STATE,
                                 "the latest mechanics left %zu pairs, not %zu; read them straight "
                                 "after it",
                                 colony->workshop->pair_count, result->capacity);
    }
    if (result->capacity > 0) {
        memcpy(result->items, colony->workshop->pairs, result->capacity * 2 * sizeof(uint32_t));
    }
    return RTK_OK;
}

rtk_status rtk_do_find_contacts(void *self, const rtk_call *call)
{
    rtk_colony *colony = self;
    uint8_t external;
    RTK_COLONY_TRY(rtk_colony_admit(colony, call, true));
    RTK_COLONY_TRY(rtk_colony_take(colony, call, 1, &external, sizeof external));
    RTK_COLONY_TRY(open_workshop(colony, call, false, &(rtk_mechanics_report){0}));
    const rtk_list_result *result = call->result;
    *result->count = 0;
    if (colony->workshop->count == 0) {
        return RTK_OK;
    }
    RTK_COLONY_TRY(load_present(colony));
    RTK_COLONY_TRY(external ? rtk_search_constraints(colony) : rtk_search_cells(colony, 0));
    *result->count = colony->workshop->rows;
    return rtk_search_describe(colony, result->items, result->capacity);
}

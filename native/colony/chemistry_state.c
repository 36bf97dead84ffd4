#include "colony/chemistry_state.h"

#include <string.h>

#include "colony/chemistry.h"

static rtk_status declare(rtk_engine *engine, rtk_module *attaching, rtk_type *types)
{
    static const struct {
        const char *type, *field;
        rtk_scalar scalar;
    } all[RTK_PART_COUNT] = {
        [RTK_PART_SPECIES_RATES] = {"SpeciesRates", "word", RTK_U32},
        [RTK_PART_COUPLED_RATES] = {"CoupledRates", "word", RTK_U32},
        [RTK_PART_GRID] = {"SignalGrid", "word", RTK_U32},
        [RTK_PART_OBSTACLES] = {"SignalObstacles", "solid", RTK_U32},
        [RTK_PART_REACTION] = {"SignalReaction", "rate", RTK_F32},
        [RTK_PART_FACES] = {"SignalFaces", "velocity", RTK_F32},
        [RTK_PART_LEVELS] = {"SignalLevels", "level", RTK_F32},
        [RTK_PART_HISTORY] = {"GrowthHistory", "value", RTK_F32},
    };
    for (uint32_t part = 0; part < RTK_PART_COUNT; part++) {
        const rtk_field_def field = {all[part].field, all[part].scalar, 1, 1, NULL};
        RTK_COLONY_TRY(rtk_colony_declare(engine, attaching, all[part].type, RTK_ARRAY, &field, 1,
                                          &types[part]));
    }
    return RTK_OK;
}

rtk_status rtk_chemistry_register(rtk_engine *engine, uint32_t species_count)
{
    (void)species_count;
    rtk_type types[RTK_PART_COUNT];
    return declare(engine, NULL, types);
}

rtk_status rtk_chemistry_attach(rtk_colony *colony)
{
    if ((colony->chemistry = rtk_module_allocate(colony->module, sizeof(rtk_chemistry))) == NULL) {
        return rtk_colony_no_memory(colony, "the chemistry");
    }
    *colony->chemistry = (rtk_chemistry){0};
    return declare(colony->engine, colony->module, colony->chemistry->types);
}

void rtk_chemistry_drop_caches(rtk_colony *colony)
{
    rtk_chemistry *c = colony->chemistry;
    rtk_array *arrays[] = {&c->points, &c->spans,  &c->samples,    &c->weights, &c->keys,
                           &c->order,  &c->faults, &c->velocities, &c->drifted};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) {
        rtk_array_release(colony->engine, arrays[i]);
    }
    c->knows_velocities = false;
    memset(c->checked, 0, sizeof c->checked);
    rtk_rates_release(colony, &c->rates);
    rtk_field_release(colony, &c->field);
}

void rtk_chemistry_detach(rtk_colony *colony)
{
    if (colony->chemistry != NULL) {
        rtk_chemistry_drop_caches(colony);
        rtk_module_release(colony->module, colony->chemistry);
        colony->chemistry = NULL;
    }
}

void *rtk_chemistry_place(const rtk_colony *colony, rtk_chemistry_part part, bool writes)
{
    rtk_type type = colony->chemistry->types[part];
    return rtk_module_rows(colony->module, type) > 0
               ? rtk_module_place(colony->module, type, 0, writes)
               : NULL;
}

static uint32_t changed_parts(const rtk_colony *colony)
{
    uint32_t changed = 0;
    for (uint32_t part = 0; part < RTK_PART_COUNT; part++) {
        uint64_t stamp = rtk_module_stamp(colony->module, colony->chemistry->types[part], 0);
        changed |= (uint32_t)(stamp != colony->chemistry->checked[part]) << part;
    }
    return changed;
}

// What is valid for one grid and its obstacles may not be for another.
static uint32_t with_dependents(uint32_t changed)
{
    return changed & (1u << RTK_PART_GRID | 1u << RTK_PART_OBSTACLES) ? RTK_ALL_PARTS : changed;
}

// Adds the stored parts to those `carried`, and checks all that `which` names.
static rtk_status gather(rtk_colony *colony, rtk_parts *parts, uint32_t carried, uint32_t which)
{
    for (uint32_t part = 0; part < RTK_PART_COUNT; part++) {
        rtk_type type = colony->chemistry->types[part];
        if (!(carried >> part & 1)) {
            parts->sizes[part] = rtk_module_rows(colony->module, type);
            bool wanted = parts->sizes[part] > 0 && (part != RTK_PART_LEVELS || which >> part & 1);
            parts->words[part] = wanted ? rtk_module_read(colony->module, type, 0) : NULL;
        }
    }
    char message[RTK_MESSAGE_SIZE];
    if (which == 0 || (rtk_parts_check(parts, which, message) &&
                       rtk_parts_fit(parts, colony->species_count, message))) {
        return RTK_OK;
    }
    return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE, "%s%s",
                             carried == 0 ? "the stored chemistry is damaged: " : "", message);
}

static void note_checked(rtk_colony *colony, uint32_t changed)
{
    rtk_chemistry *chemistry = colony->chemistry;
    for (uint32_t part = 0; part < RTK_PART_COUNT; part++) {
        chemistry->checked[part] = rtk_module_stamp(colony->module, chemistry->types[part], 0);
    }
    chemistry->field.known &= ~changed;
    chemistry->knows_velocities &= !(changed & (1u << RTK_PART_GRID | 1u << RTK_PART_FACES));
}

rtk_status rtk_chemistry_open(rtk_colony *colony, rtk_parts *parts)
{
    uint32_t changed = changed_parts(colony);
    RTK_COLONY_TRY(gather(colony, parts, 0, with_dependents(changed)));
    if (changed != 0) {
        note_checked(colony, changed);
    }
    return RTK_OK;
}

rtk_status rtk_chemistry_set(void *self, const rtk_call *call)
{
    rtk_colony *colony = self;
    const rtk_type *types = colony->chemistry->types;
    rtk_parts parts;
    uint32_t carried;
    char message[RTK_MESSAGE_SIZE];
    if (!rtk_parts_unpack(&parts, &carried, call->arguments[0].data, call->arguments[0].size,
                          message)) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE, "%s", message);
    }
    uint32_t changed = changed_parts(colony) | carried;
    RTK_COLONY_TRY(gather(colony, &parts, carried, with_dependents(changed)));
    for (uint32_t part = 0; part < RTK_PART_COUNT; part++) {
        if (carried >> part & 1) {
            RTK_COLONY_TRY(rtk_module_reserve(colony->module, types[part], parts.sizes[part]));
        }
    }
    for (uint32_t part = 0; part < RTK_PART_COUNT; part++) {
        uint32_t size = parts.sizes[part];
        if (carried >> part & 1) {
            rtk_module_resize(colony->module, types[part], size);
        }
        if (carried >> part & 1 && size > 0) {
            memcpy(rtk_module_write(colony->module, types[part], 0, 0, size), parts.words[part],
                   size * sizeof(uint32_t));
        }
    }
    note_checked(colony, changed);
    return RTK_OK;
}

rtk_status rtk_chemistry_get(void *self, const rtk_call *call)
{
    rtk_colony *colony = self;
    rtk_parts parts;
    RTK_COLONY_TRY(rtk_chemistry_open(colony, &parts));
    const rtk_chemistry *chemistry = colony->chemistry;
    const rtk_signal_grid *grid = parts.words[RTK_PART_GRID];
    rtk_chemistry_info *info = call->result;
    if (info != NULL) {
        *info = (rtk_chemistry_info){.signal_count = grid != NULL ? grid->signal_count : 0,
                                     .has_solved = chemistry->has_solved,
                                     .iterations = chemistry->iterations,
                                     .residual_rms = chemistry->residual_rms};
        memcpy(info->sizes, parts.sizes, sizeof info->sizes);
    }
    return RTK_OK;
}

rtk_status rtk_chemistry_read(void *self, const rtk_call *call)
{
    rtk_colony *colony = self;
    rtk_parts parts;
    uint32_t asked[2];
    RTK_COLONY_TRY(rtk_colony_take(colony, call, 0, asked, sizeof asked));
    RTK_COLONY_TRY(rtk_chemistry_open(colony, &parts));
    uint32_t part = asked[0], size = asked[1];
    if (part >= RTK_PART_COUNT || size != parts.sizes[part]) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                 "part %" PRIu32 " does not have %" PRIu32
                                 " words; rtk_colony_get_chemistry() gives the sizes",
                                 part, size);
    }
    if (size > 0 && call->result != NULL) {
        memcpy(call->result, rtk_module_read(colony->module, colony->chemistry->types[part], 0),
               size * sizeof(uint32_t));
    }
    return RTK_OK;
}

rtk_status rtk_colony_set_chemistry(rtk_engine *engine, const void *packet, size_t size)
{
    return rtk_colony_call(engine, "set_chemistry", &(rtk_argument){packet, size}, 1, NULL);
}

rtk_status rtk_colony_get_chemistry(rtk_engine *engine, rtk_chemistry_info *info)
{
    return rtk_colony_call(engine, "get_chemistry", NULL, 0, info);
}

rtk_status rtk_colony_read_chemistry(rtk_engine *engine, rtk_chemistry_part part, void *words,
                                     uint32_t size)
{
    const uint32_t asked[] = {(uint32_t)part, size};
    return rtk_colony_call(engine, "read_chemistry", &(rtk_argument){asked, sizeof asked}, 1,
                           words);
}

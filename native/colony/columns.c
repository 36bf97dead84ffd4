#include "colony/columns.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "colony/operations.h"
#include "ops/floating.h"

#define UNIT_TOLERANCE 1e-5f
#define LEAST_INDEX_SIZE 64

typedef enum rule {
    ANY,
    FINITE,
    DIRECTION,
    NOT_NEGATIVE,
    POSITIVE,
    FLAG
} rule;

// In the order of rtk_cell_columns. A width of 0 stands for the number of species, in one column.
static const struct member {
    const char *name;
    uint32_t column, width, size;
    rule rule;
    float initial[3];
} members[RTK_CELL_ARGUMENTS] = {{"id", RTK_CELL_ID, 1, 8, ANY, {0}},
                                 {"position", RTK_CELL_POSITION, 3, 4, FINITE, {0}},
                                 {"direction", RTK_CELL_DIRECTION, 3, 4, DIRECTION, {1, 0, 0}},
                                 {"length", RTK_CELL_LENGTH, 1, 4, NOT_NEGATIVE, {3.5f}},
                                 {"radius", RTK_CELL_RADIUS, 1, 4, POSITIVE, {0.5f}},
                                 {"growth_rate", RTK_CELL_GROWTH_RATE, 1, 4, FINITE, {1}},
                                 {"cell_type", RTK_CELL_TYPE, 1, 4, ANY, {0}},
                                 {"fixed", RTK_CELL_FIXED, 1, 1, FLAG, {0}},
                                 {"speed", RTK_CELL_SPEED, 1, 4, FINITE, {0}},
                                 {"species", RTK_CELL_SPECIES, 0, 4, FINITE, {0}}};

static const char *values_of(const rtk_cell_columns *cells, uint32_t member)
{
    const void *const pointers[] = {
        cells->id,          cells->position,  cells->direction, cells->length, cells->radius,
        cells->growth_rate, cells->cell_type, cells->fixed,     cells->speed,  cells->species};
    return pointers[member];
}

static size_t width_of(const rtk_colony *colony, const struct member *member)
{
    return member->width != 0 ? member->width : colony->species_count;
}

static float norm_of(const float v[3])
{
    return rtk_sqrt_f32(v[0] * v[0] + v[1] * v[1] + v[2] * v[2]);
}

bool rtk_normalise(const float from[3], float to[3])
{
    // Far from 1, squares overflow or lose their digits. A power of two turns no vector.
    float norm = norm_of(from);
    const float shift = norm > 0x1p60f ? 0x1p-100f : norm < 0x1p-60f ? 0x1p100f : 1;
    const float shifted[3] = {from[0] * shift, from[1] * shift, from[2] * shift};
    norm = shift == 1 ? norm : norm_of(shifted);
    const float scale = 1 / norm;
    for (int axis = 0; axis < 3; axis++) {
        to[axis] = shifted[axis] * scale;
    }
    return rtk_is_finite(norm) && rtk_is_finite(scale);
}

bool rtk_is_unit(const float vector[3])
{
    return rtk_abs_f32(norm_of(vector) - 1) <= UNIT_TOLERANCE;
}

rtk_status rtk_colony_count_items(rtk_colony *colony, const rtk_call *call, uint32_t index,
                                  size_t item_size, size_t *count)
{
    *count = call->arguments[index].size / item_size;
    if (call->arguments[index].size % item_size != 0 || *count > INT32_MAX) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                 "argument %" PRIu32 " of %s has %zu bytes; give fewer than 2^31 "
                                 "items of %zu",
                                 index, call->operation, call->arguments[index].size, item_size);
    }
    return RTK_OK;
}

// Returns what the value should have been, or null if it is good.
static const char *judge(rule rule, const void *value, bool exact)
{
    const float *real = value;
    float unit[3];
    switch (rule) {
    case FINITE:
        return rtk_is_finite(*real) ? NULL : "finite numbers";
    case DIRECTION:
        return exact ? (rtk_is_unit(real) ? NULL : "a unit vector")
                     : (rtk_normalise(real, unit) ? NULL : "a finite vector that is not zero");
    case NOT_NEGATIVE:
        return rtk_is_finite(*real) && *real >= 0 ? NULL : "a finite number, 0 or more";
    case POSITIVE:
        return rtk_is_finite(*real) && *real > 0 ? NULL : "a finite number above 0";
    case FLAG:
        return *(const uint8_t *)value <= 1 ? NULL : "0 or 1";
    default:
        return NULL;
    }
}

static rtk_status check_member(rtk_colony *colony, const rtk_cell_columns *cells, uint32_t number,
                               bool exact)
{
    const struct member *member = &members[number];
    const char *values = values_of(cells, number);
    size_t width = width_of(colony, member), step = member->rule == DIRECTION ? 3 : 1;
    for (size_t at = 0; values != NULL && at < cells->count * width; at += step) {
        const void *value = values + at * member->size;
        const char *wanted = judge(member->rule, value, exact);
        if (wanted == NULL) {
            continue;
        }
        const float *real = value;
        char shown[96];
        if (member->rule == DIRECTION) {
            snprintf(shown, sizeof shown, "(%g, %g, %g)", real[0], real[1], real[2]);
        } else {
            snprintf(shown, sizeof shown, "%g",
                     member->rule == FLAG ? (float)*(const uint8_t *)value : *real);
        }
        size_t row = at / width;
        uint64_t id = cells->id != NULL ? cells->id[row]
                                        : rtk_colony_counter(colony, RTK_COLONY_NEXT_ID) + row;
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                 "the %s of cell %" PRIu64 " would %s %s; give %s", member->name,
                                 id, width > step ? "hold" : "be", shown, wanted);
    }
    return RTK_OK;
}

rtk_status rtk_columns_take(rtk_colony *colony, const rtk_call *call, bool exact,
                            rtk_cell_columns *cells)
{
    const rtk_argument *given = call->arguments;
    uint32_t counted = given[0].size > 0 ? 0 : 3;
    size_t count;
    RTK_COLONY_TRY(rtk_colony_count_items(colony, call, counted, members[counted].size, &count));
    const void *data[RTK_CELL_ARGUMENTS];
    for (uint32_t i = 0; i < RTK_CELL_ARGUMENTS; i++) {
        uint64_t size = (uint64_t)count * width_of(colony, &members[i]) * members[i].size;
        if (given[i].size != 0 && given[i].size != size) {
            return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                     "%s has %zu bytes for %zu cells; give %" PRIu64 ", or none",
                                     members[i].name, given[i].size, count, size);
        }
        data[i] = given[i].size == 0 ? NULL : given[i].data;
    }
    *cells = (rtk_cell_columns){count,   data[0], data[1], data[2], data[3], data[4],
                                data[5], data[6], data[7], data[8], data[9]};
    for (uint32_t i = 1; i < RTK_CELL_ARGUMENTS; i++) {
        RTK_COLONY_TRY(check_member(colony, cells, i, exact));
    }
    return RTK_OK;
}

// Stores one member in `slots`, or if that is null from `first` on. It marks `span` rows changed.
static void put_member(rtk_colony *colony, const rtk_cell_columns *cells, uint32_t number,
                       const uint32_t *slots, uint32_t first, uint32_t span, bool exact)
{
    const struct member *member = &members[number];
    const char *values = values_of(cells, number);
    uint32_t lanes = member->width == 3 ? 3 : 1;
    size_t size = member->size * width_of(colony, member) / lanes;
    char *to[3];
    for (uint32_t lane = 0; lane < lanes && size > 0; lane++) {
        to[lane] =
            rtk_module_write(colony->module, colony->cells, member->column + lane, first, span);
    }
    for (size_t row = 0; row < cells->count && size > 0; row++) {
        size_t offset = (slots == NULL ? row : slots[row] - first) * size;
        const void *from =
            values == NULL ? (const void *)member->initial : values + row * lanes * size;
        float unit[3];
        if (member->rule == DIRECTION && !exact) {
            rtk_normalise(from, unit);
            from = unit;
        }
        if (values == NULL && member->width == 0) {
            memset(to[0] + offset, 0, size);
        } else if (size == sizeof(float)) {
            for (uint32_t lane = 0; lane < lanes; lane++) {
                memcpy(to[lane] + offset, (const float *)from + lane, sizeof(float));
            }
        } else {
            memcpy(to[0] + offset, from, size);
        }
    }
}

void rtk_columns_update(rtk_colony *colony, const rtk_cell_columns *cells, const uint32_t *slots)
{
    uint32_t low = UINT32_MAX, high = 0;
    for (size_t row = 0; row < cells->count; row++) {
        low = rtk_min_u32(low, slots[row]);
        high = rtk_max_u32(high, slots[row]);
    }
    for (uint32_t i = 1; i < RTK_CELL_ARGUMENTS && cells->count > 0; i++) {
        if (values_of(cells, i) != NULL) {
            put_member(colony, cells, i, slots, low, high - low + 1, false);
        }
    }
}

void rtk_columns_fill(rtk_colony *colony, const rtk_cell_columns *cells, uint32_t first, bool exact)
{
    for (uint32_t i = 1; i < RTK_CELL_ARGUMENTS && cells->count > 0; i++) {
        put_member(colony, cells, i, NULL, first, (uint32_t)cells->count, exact);
    }
}

// Entries are never taken out: one whose slot now holds another id simply matches nothing.
static size_t home_of(const rtk_slot_index *index, uint64_t id)
{
    return (size_t)(id * UINT64_C(0x9E3779B97F4A7C15) >> 29) & (index->size - 1);
}

uint32_t rtk_index_find(const rtk_slot_index *index, const uint64_t *ids, uint32_t count,
                        uint64_t id)
{
    for (size_t at = home_of(index, id);; at = (at + 1) & (index->size - 1)) {
        uint32_t slot = index->slots[at];
        if (slot == RTK_NO_SLOT || (slot < count && ids[slot] == id)) {
            return slot;
        }
    }
}

void rtk_index_put(rtk_slot_index *index, uint64_t id, uint32_t slot)
{
    size_t at = home_of(index, id);
    while (index->slots[at] != RTK_NO_SLOT) {
        at = (at + 1) & (index->size - 1);
    }
    index->slots[at] = slot;
    index->used++;
}

rtk_status rtk_index_build(rtk_colony *colony, const uint64_t *ids, uint32_t count, size_t extra)
{
    rtk_slot_index *index = &colony->index;
    uint64_t size = LEAST_INDEX_SIZE;
    while (size < ((uint64_t)count + extra) * 3) {
        size *= 2;
    }
    index->stamp = 0;
    if (size != index->size) {
        rtk_module_release(colony->module, index->slots);
        index->slots =
            size < SIZE_MAX / 8 ? rtk_module_allocate(colony->module, (size_t)size * 4) : NULL;
        index->size = index->slots == NULL ? 0 : (size_t)size;
    }
    if (index->slots == NULL) {
        return rtk_colony_no_memory(colony, "the index of cells");
    }
    memset(index->slots, 0xFF, index->size * sizeof *index->slots);
    index->used = 0;
    for (uint32_t slot = 0; slot < count; slot++) {
        if (rtk_index_find(index, ids, count, ids[slot]) != RTK_NO_SLOT) {
            return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                     "two cells have the id %" PRIu64 "; give each its own",
                                     ids[slot]);
        }
        rtk_index_put(index, ids[slot], slot);
    }
    return RTK_OK;
}

rtk_status rtk_index_prepare(rtk_colony *colony, size_t extra)
{
    const rtk_slot_index *index = &colony->index;
    if (index->stamp != rtk_module_stamp(colony->module, colony->cells, RTK_CELL_ID) ||
        index->used + extra > index->size / 2) {
        RTK_COLONY_TRY(rtk_index_build(colony, rtk_cells_read(colony, RTK_CELL_ID),
                                       rtk_colony_count(colony), extra));
        rtk_index_settle(colony);
    }
    return RTK_OK;
}

void rtk_index_settle(rtk_colony *colony)
{
    colony->index.stamp = rtk_module_stamp(colony->module, colony->cells, RTK_CELL_ID);
}

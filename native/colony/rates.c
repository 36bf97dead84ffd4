#include "colony/rates.h"

#include <string.h>

#include "colony/lowering.h"
#include "colony/planes.h"

static rtk_status make_formula(rtk_colony *colony, const rtk_rate_head *head, bool thorough,
                               rtk_formula **formula)
{
    uint32_t count = rtk_item_column(head, RTK_ITEM_COUNT);
    uint32_t *words = rtk_module_allocate(colony->module, rtk_lowering_size(head) * sizeof *words);
    rtk_scalar *scalars = rtk_module_allocate(colony->module, (count + 1) * sizeof *scalars);
    rtk_status status =
        words != NULL && scalars != NULL ? RTK_OK : rtk_colony_no_memory(colony, "a rate plan");
    if (status == RTK_OK) {
        for (uint32_t i = 0; i <= count; i++) {
            scalars[i] = i == RTK_ITEM_TYPE ? RTK_I32 : RTK_F32;
        }
        rtk_formula_def def = {words, rtk_lower_rates(head, thorough, words) * sizeof *words,
                               scalars, count, 1};
        status = rtk_formula_create(colony->engine, &def, formula);
    }
    rtk_module_release(colony->module, scalars);
    rtk_module_release(colony->module, words);
    return status;
}

static void forget_formula(rtk_colony *colony, rtk_rates *rates)
{
    rtk_formula_destroy(colony->engine, rates->formula);
    rtk_module_release(colony->module, rates->source);
    rtk_module_release(colony->module, rates->columns);
    rates->formula = NULL;
    rates->columns = NULL;
    rates->source = NULL;
}

void rtk_rates_release(rtk_colony *colony, rtk_rates *rates)
{
    forget_formula(colony, rates);
    rtk_array_release(colony->engine, &rates->dt);
    rtk_array_release(colony->engine, &rates->planes);
    rtk_array_release(colony->engine, &rates->species);
    rtk_array_release(colony->engine, &rates->signal_rates);
}

// Compares contents, so that a rollback or setting an equal plan keeps the compiled code.
static rtk_status prepare(rtk_colony *colony, rtk_rates *rates, const rtk_rate_head *head,
                          size_t size)
{
    if (rates->formula != NULL && rates->source_size == size &&
        memcmp(rates->source, head, size) == 0) {
        return RTK_OK;
    }
    forget_formula(colony, rates);
    size_t column_count = rtk_item_column(head, RTK_ITEM_COUNT) + 1;
    rates->columns = rtk_module_allocate(colony->module, column_count * sizeof *rates->columns);
    rates->source = rtk_module_allocate(colony->module, size);
    if (rates->columns == NULL || rates->source == NULL) {
        return rtk_colony_no_memory(colony, "a rate plan");
    }
    memcpy(rates->source, head, size);
    rates->source_size = size;
    rates->reads_history = false;
    for (uint32_t i = 0; i < head->instruction_count; i++) {
        rates->reads_history |=
            rtk_rate_instructions(head)[i].operation == RTK_RATE_EFFECTIVE_GROWTH;
    }
    return make_formula(colony, head, false, &rates->formula);
}

static const char *likely_cause(uint32_t operation)
{
    switch (operation) {
    case RTK_RATE_DIVIDE:
    case RTK_RATE_MODULO:
        return "keep the divisor away from 0";
    case RTK_RATE_LOGARITHM:
        return "keep its operand above 0";
    case RTK_RATE_POWER:
        return "keep the base from going negative, and the result below 3.4e38";
    default:
        return "bound its operands, or if a level has run away take a smaller dt";
    }
}

// Finds the first instruction to go wrong in that cell, which the usual formula does not test.
static rtk_status explain(rtk_colony *colony, const rtk_rate_head *head, void *const *columns,
                          uint32_t slot)
{
    rtk_formula *thorough = NULL;
    uint32_t none;
    float blame, *blames = columns[rtk_item_column(head, RTK_ITEM_BLAME)];
    RTK_COLONY_TRY(make_formula(colony, head, true, &thorough));
    rtk_status status = rtk_formula_run(colony->engine, thorough, slot + 1, columns, &none);
    rtk_formula_destroy(colony->engine, thorough);
    RTK_COLONY_TRY(status);
    RTK_COLONY_TRY(rtk_compute_download(colony->engine, &blame, blames + slot, sizeof blame));
    uint32_t index = rtk_u32_from_f32(blame);
    uint64_t id = rtk_cell_id(colony, slot);
    if (index < head->instruction_count) {
        uint32_t operation = rtk_rate_instructions(head)[index].operation;
        return rtk_colony_refuse(
            colony, RTK_COLONY_BAD_VALUE,
            "rate instruction %" PRIu32 " (%s) is not finite in cell %" PRIu64 "; %s", index,
            rtk_rate_kinds[operation].name, id, likely_cause(operation));
    }
    index -= head->instruction_count;
    bool signal = index >= head->species_count;
    return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                             "the %s %" PRIu32 " is not finite in cell %" PRIu64
                             "; look for a division by 0 in its rate, or take a smaller dt",
                             signal ? "rate of signal" : "new level of species",
                             signal ? index - head->species_count : index, id);
}

// Points the formula's columns at the cells' own, or at planes. Gives the distance between those.
static rtk_status bind_columns(rtk_colony *colony, rtk_rates *rates, const rtk_rate_head *head,
                               const rtk_geometry *grown, uint32_t *stride)
{
    rtk_engine *engine = colony->engine;
    size_t count = rtk_colony_count(colony), end = rtk_item_column(head, RTK_ITEM_COUNT);
    // The padding that a formula needs, and a line more, so that planes fall in different cache
    // sets.
    *stride = (uint32_t)(count + 63) / 64 * 64 + 16;
    RTK_COLONY_TRY(rtk_array_reserve(engine, &rates->dt, 1, sizeof(float)));
    RTK_COLONY_TRY(
        rtk_array_reserve(engine, &rates->planes, end - RTK_ITEM_HISTORY, *stride * sizeof(float)));
    RTK_COLONY_TRY(
        rtk_array_reserve(engine, &rates->species, count * head->species_count, sizeof(float)));
    RTK_COLONY_TRY(
        rtk_array_reserve(engine, &rates->signal_rates, count * head->signal_count, sizeof(float)));
    void **columns = rates->columns;
    memcpy(columns + RTK_ITEM_POSITION, grown->position, sizeof grown->position);
    columns[RTK_ITEM_OLD_LENGTH] = rtk_cells_place(colony, RTK_CELL_LENGTH, false);
    columns[RTK_ITEM_LENGTH] = grown->length;
    columns[RTK_ITEM_RADIUS] = rtk_cells_place(colony, RTK_CELL_RADIUS, false);
    columns[RTK_ITEM_GROWTH_RATE] = rtk_cells_place(colony, RTK_CELL_GROWTH_RATE, false);
    columns[RTK_ITEM_TYPE] = rtk_cells_place(colony, RTK_CELL_TYPE, false);
    for (size_t i = RTK_ITEM_HISTORY; i < end; i++) {
        columns[i] = (float *)rates->planes.data + (i - RTK_ITEM_HISTORY) * *stride;
    }
    columns[end] = rates->dt.data;
    return RTK_OK;
}

// Splits `rows` into the planes of an item that the formula reads, or joins those that it wrote.
static void transpose(rtk_colony *colony, const rtk_rates *rates, uint32_t stride, uint32_t item,
                      void *rows)
{
    uint32_t first = rtk_item_column(rates->source, item);
    const rtk_plane_values values = {rtk_item_column(rates->source, item + 1) - first, stride};
    (item < RTK_ITEM_NEW_SPECIES ? rtk_split_planes : rtk_join_planes)(
        colony->engine, values.width > 0 ? rtk_colony_count(colony) : 0,
        &(rtk_plane_buffers){rows, rates->columns[first]}, &values);
}

rtk_status rtk_rates_run(rtk_colony *colony, rtk_rates *rates, const rtk_rate_head *head,
                         uint32_t size, float dt, const rtk_rate_inputs *inputs)
{
    const rtk_rate_head zero = {.species_count = colony->species_count};
    size_t bytes = head == NULL ? sizeof zero : size * sizeof(uint32_t);
    head = head == NULL ? &zero : head;
    RTK_COLONY_TRY(prepare(colony, rates, head, bytes));

    rtk_engine *engine = colony->engine;
    size_t count = rtk_colony_count(colony);
    if (rates->reads_history && inputs->history_size != 2 * count) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_STATE,
                                 "the rates read effGrowth, and the cells' history is out of date; "
                                 "step this colony through its CellModeller model");
    }
    uint32_t stride;
    RTK_COLONY_TRY(bind_columns(colony, rates, head, inputs->grown, &stride));
    rtk_compute_upload(engine, rates->dt.data, &dt, sizeof dt);
    if (rates->reads_history) {
        transpose(colony, rates, stride, RTK_ITEM_HISTORY, inputs->history);
    }
    if (head->species_count > 0) {
        transpose(colony, rates, stride, RTK_ITEM_SPECIES,
                  rtk_cells_place(colony, RTK_CELL_SPECIES, false));
    }
    transpose(colony, rates, stride, RTK_ITEM_SIGNALS, inputs->signals);
    uint32_t failed;
    RTK_COLONY_TRY(
        rtk_formula_run(engine, rates->formula, (uint32_t)count, rates->columns, &failed));
    if (failed != UINT32_MAX) {
        return explain(colony, head, rates->columns, failed);
    }
    transpose(colony, rates, stride, RTK_ITEM_NEW_SPECIES, rates->species.data);
    transpose(colony, rates, stride, RTK_ITEM_SIGNAL_RATES, rates->signal_rates.data);
    return RTK_OK;
}

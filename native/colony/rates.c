#include "colony/rates.h"

#include <string.h>

#include "colony/lowering.h"

static rtk_status make_formula(rtk_colony *colony, const rtk_rate_head *head, bool thorough,
                               rtk_formula **formula)
{
    uint32_t *words = rtk_module_allocate(colony->module, rtk_lowering_size(head) * sizeof *words);
    if (words == NULL) {
        return rtk_colony_no_memory(colony, "a rate plan");
    }
    rtk_formula_column columns[RTK_ITEM_COUNT + 1];
    for (uint32_t i = 0; i <= RTK_ITEM_COUNT; i++) {
        columns[i] =
            (rtk_formula_column){i == RTK_ITEM_TYPE ? RTK_I32 : RTK_F32, rtk_item_length(head, i)};
    }
    rtk_formula_def def = {words, rtk_lower_rates(head, thorough, words) * sizeof *words, columns,
                           RTK_ITEM_COUNT, 1};
    rtk_status status = rtk_formula_create(colony->engine, &def, formula);
    rtk_module_release(colony->module, words);
    return status;
}

static void forget_formula(rtk_colony *colony, rtk_rates *rates)
{
    rtk_formula_destroy(colony->engine, rates->formula);
    rtk_module_release(colony->module, rates->source);
    rates->formula = NULL;
    rates->source = NULL;
}

void rtk_rates_release(rtk_colony *colony, rtk_rates *rates)
{
    forget_formula(colony, rates);
    rtk_array_release(colony->engine, &rates->dt);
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
    if ((rates->source = rtk_module_allocate(colony->module, size)) == NULL) {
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
                          rtk_formula_fault fault)
{
    rtk_formula *thorough = NULL;
    RTK_COLONY_TRY(make_formula(colony, head, true, &thorough));
    rtk_formula_fault first;
    rtk_status status = rtk_formula_run(colony->engine, thorough, fault.item + 1, columns, &first);
    rtk_formula_destroy(colony->engine, thorough);
    RTK_COLONY_TRY(status);
    uint32_t line = first.item == fault.item ? first.line : fault.line;
    uint64_t id = rtk_cell_id(colony, fault.item);
    if (line < head->instruction_count) {
        uint32_t operation = rtk_rate_instructions(head)[line].operation;
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                                 "rate instruction %" PRIu32 " (%s) is not finite in cell %" PRIu64
                                 "; %s",
                                 line, rtk_rate_kinds[operation].name, id, likely_cause(operation));
    }
    line -= head->instruction_count;
    bool signal = line >= head->species_count;
    return rtk_colony_refuse(colony, RTK_COLONY_BAD_VALUE,
                             "the %s %" PRIu32 " is not finite in cell %" PRIu64
                             "; look for a division by 0 in its rate, or take a smaller dt",
                             signal ? "rate of signal" : "new level of species",
                             signal ? line - head->species_count : line, id);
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
    RTK_COLONY_TRY(rtk_array_reserve(engine, &rates->dt, 1, sizeof dt));
    RTK_COLONY_TRY(
        rtk_array_reserve(engine, &rates->species, count * head->species_count, sizeof dt));
    RTK_COLONY_TRY(
        rtk_array_reserve(engine, &rates->signal_rates, count * head->signal_count, sizeof dt));
    rtk_compute_upload(engine, rates->dt.data, &dt, sizeof dt);

    const rtk_geometry *grown = inputs->grown;
    void *const columns[] = {
        [RTK_ITEM_POSITION] = grown->position[0],
        grown->position[1],
        grown->position[2],
        [RTK_ITEM_OLD_LENGTH] = rtk_cells_place(colony, RTK_CELL_LENGTH, false),
        [RTK_ITEM_LENGTH] = grown->length,
        [RTK_ITEM_RADIUS] = rtk_cells_place(colony, RTK_CELL_RADIUS, false),
        [RTK_ITEM_GROWTH_RATE] = rtk_cells_place(colony, RTK_CELL_GROWTH_RATE, false),
        [RTK_ITEM_TYPE] = rtk_cells_place(colony, RTK_CELL_TYPE, false),
        [RTK_ITEM_HISTORY] = inputs->history,
        [RTK_ITEM_SPECIES] =
            head->species_count > 0 ? rtk_cells_place(colony, RTK_CELL_SPECIES, false) : NULL,
        [RTK_ITEM_SIGNALS] = inputs->signals,
        [RTK_ITEM_NEW_SPECIES] = rates->species.data,
        [RTK_ITEM_SIGNAL_RATES] = rates->signal_rates.data,
        [RTK_SHARED_DT] = rates->dt.data,
    };
    rtk_formula_fault fault;
    RTK_COLONY_TRY(rtk_formula_run(engine, rates->formula, (uint32_t)count, columns, &fault));
    return fault.item == UINT32_MAX ? RTK_OK : explain(colony, head, columns, fault);
}

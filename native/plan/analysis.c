#include "plan/analysis.h"

#include "plan/operations.h"

uint32_t rtk_indexed_length(const rtk_plan *plan, const rtk_instruction *instruction)
{
    if (instruction->opcode != RTK_CODE_GET && instruction->opcode != RTK_CODE_PUT) {
        return instruction->immediates[2];
    }
    const rtk_instruction *array = &plan->instructions[instruction->operands[0]];
    return array->opcode == RTK_CODE_TABLE ? array->immediate_count / 2 : array->immediates[0];
}

void rtk_table_unpack(const rtk_instruction *table, void *elements)
{
    for (uint32_t i = 0; i < table->immediate_count / 2; i++) {
        if (rtk_is_wide(table->type)) {
            ((uint64_t *)elements)[i] = rtk_constant_bits(table, i);
        } else {
            ((uint32_t *)elements)[i] = (uint32_t)rtk_constant_bits(table, i);
        }
    }
}

static bool checks_index(const rtk_plan *plan, const rtk_instruction *instruction)
{
    uint32_t index;
    switch (instruction->opcode) {
    case RTK_CODE_GET:
    case RTK_CODE_PUT:
    case RTK_CODE_READ:
    case RTK_CODE_WRITE:
        index = instruction->operands[1];
        break;
    case RTK_CODE_TOTAL:
        index = instruction->operands[0];
        break;
    default:
        return false;
    }
    return index != RTK_NONE && (plan->instructions[index].opcode != RTK_CODE_CONST ||
                                 rtk_constant_bits(&plan->instructions[index], 0) >=
                                     rtk_indexed_length(plan, instruction));
}

static bool is_uniform(const rtk_plan *plan, const rtk_fact *facts, uint32_t at)
{
    const rtk_instruction *instruction = &plan->instructions[at];
    switch (instruction->opcode) {
    case RTK_CODE_CONST:
    case RTK_CODE_TABLE:
    case RTK_CODE_EXTENT:
        return true;
    case RTK_CODE_CONTEXT:
        return instruction->immediates[0] == RTK_CONTEXT_TICK ||
               instruction->immediates[0] == RTK_CONTEXT_RANDOM_KEY;
    case RTK_CODE_READ: {
        const rtk_use *use = &plan->uses[instruction->immediates[0]];
        return (use->kind == RTK_USE_RESOURCE || use->kind == RTK_USE_INPUT) &&
               (use->touches[instruction->immediates[1]] & RTK_TOUCH_WRITE) == 0 &&
               !facts[at].checks_index;
    }
    case RTK_CODE_OP:
    case RTK_CODE_SELECT:
        for (uint32_t i = 0; i < instruction->operand_count; i++) {
            if (!facts[instruction->operands[i]].uniform) {
                return false;
            }
        }
        return true;
    default:
        return false;
    }
}

// A variable's bits do not count, since they may change while the result is still needed.
static bool keeps_bits(const rtk_plan *plan, const rtk_instruction *instruction)
{
    switch (instruction->opcode == RTK_CODE_OP ? instruction->link : RTK_NONE) {
    case RTK_OPERATION_i32_from_bool:
    case RTK_OPERATION_u32_from_bool:
    case RTK_OPERATION_i32_from_u32:
    case RTK_OPERATION_u32_from_i32:
    case RTK_OPERATION_i64_from_u64:
    case RTK_OPERATION_u64_from_i64:
    case RTK_OPERATION_u64_from_entity:
    case RTK_OPERATION_raw_fx:
    case RTK_OPERATION_from_raw_i32:
        return plan->instructions[instruction->operands[0]].opcode != RTK_CODE_VARIABLE;
    default:
        return false;
    }
}

static bool always_runs(const rtk_instruction *instruction)
{
    return instruction->type == RTK_VOID || instruction->type == RTK_ROW;
}

rtk_fact *rtk_analyse(rtk_heap *heap, const rtk_plan *plan)
{
    rtk_fact *facts = rtk_allocate_zeroed(heap, plan->instruction_count, sizeof *facts);
    if (facts == NULL) {
        return NULL;
    }
    uint32_t scope = RTK_NONE, stretch = 0;
    for (uint32_t at = 0; at < plan->instruction_count; at++) {
        const rtk_instruction *instruction = &plan->instructions[at];
        rtk_opcode opcode = instruction->opcode;
        if (opcode == RTK_CODE_ELSE || opcode == RTK_CODE_END) {
            scope = facts[scope].scope;
        }
        facts[at].scope = scope;
        facts[at].stretch = stretch;
        facts[at].origin =
            keeps_bits(plan, instruction) ? facts[instruction->operands[0]].origin : at;
        facts[at].checks_index = checks_index(plan, instruction);
        facts[at].uniform = is_uniform(plan, facts, at);
        if (opcode >= RTK_CODE_BLOCK && opcode <= RTK_CODE_ELSE) {
            scope = at;
        }
        if (opcode == RTK_CODE_SET || (opcode >= RTK_CODE_BLOCK && opcode <= RTK_CODE_LEAVE)) {
            stretch++;
        }
    }
    for (uint32_t at = plan->instruction_count; at-- > 0;) {
        const rtk_instruction *instruction = &plan->instructions[at];
        facts[at].needed = facts[at].uses > 0 || facts[at].checks_index || always_runs(instruction);
        for (uint32_t i = 0; facts[at].needed && i < instruction->operand_count; i++) {
            if (instruction->operands[i] != RTK_NONE) {
                facts[instruction->operands[i]].uses++;
                facts[instruction->operands[i]].first_user = at;
            }
        }
    }
    return facts;
}

bool rtk_can_delay(const rtk_plan *plan, const rtk_fact *facts, uint32_t source, uint32_t user)
{
    rtk_opcode opcode = plan->instructions[source].opcode;
    return (opcode == RTK_CODE_OP || opcode == RTK_CODE_SELECT) && !facts[source].uniform &&
           facts[source].origin == source && facts[source].first_user == user &&
           facts[source].stretch == facts[user].stretch;
}

bool rtk_can_defer(const rtk_plan *plan, const rtk_fact *facts, uint32_t source, uint32_t user)
{
    return source != RTK_NONE && facts[source].uses == 1 &&
           rtk_can_delay(plan, facts, source, user);
}

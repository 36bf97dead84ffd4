#include "plan/timing.h"

// Columns are told apart by a hash. A collision only costs a copy.
enum {
    BUCKETS = 509
};

static uint32_t bucket_of(const rtk_instruction *access)
{
    return (access->immediates[0] * 41 + access->immediates[1]) % BUCKETS;
}

static bool may_list_rows(const rtk_plan *plan)
{
    for (uint32_t i = 0; i < plan->use_count; i++) {
        if (plan->uses[i].kind == RTK_USE_SPACE) {
            return true;
        }
    }
    return false;
}

static bool may_fail(const rtk_instruction *instruction, const rtk_fact *fact)
{
    rtk_opcode opcode = instruction->opcode;
    return fact->checks_index || opcode == RTK_CODE_CHECK || opcode == RTK_CODE_FIND ||
           opcode == RTK_CODE_SITE || opcode == RTK_CODE_LOOP;
}

static void find_masks(const rtk_plan *plan, const rtk_fact *facts, rtk_timing *timings)
{
    const bool listed = may_list_rows(plan);
    uint32_t depth = 0, masked_until = 0;
    for (uint32_t at = 0; at < plan->instruction_count; at++) {
        const rtk_instruction *instruction = &plan->instructions[at];
        rtk_opcode opcode = instruction->opcode;
        depth -= opcode == RTK_CODE_ELSE || opcode == RTK_CODE_END;
        timings[at] = (rtk_timing){.position = at, .last_use = at, .depth = depth};
        depth += opcode >= RTK_CODE_BLOCK && opcode <= RTK_CODE_ELSE;

        uint32_t until = 0;
        if (may_fail(instruction, &facts[at])) {
            until = plan->instruction_count;
        } else if (opcode >= RTK_CODE_EACH && opcode <= RTK_CODE_ELSE) {
            until = instruction->link;
        } else if (opcode == RTK_CODE_LEAVE) {
            until = plan->instructions[instruction->immediates[0]].link;
        }
        masked_until = until > masked_until ? until : masked_until;
        timings[at].all_active = at >= masked_until;

        if (opcode == RTK_CODE_READ || opcode == RTK_CODE_WRITE) {
            timings[at].windowed = !listed && instruction->immediates[2] == 1 &&
                                   plan->uses[instruction->immediates[0]].kind == RTK_USE_OWN;
            timings[at].unmasked = timings[at].windowed && timings[at].all_active;
        } else if (opcode == RTK_CODE_SET) {
            // A lane that is inactive in the variable's own scope has left that scope for good.
            timings[at].unmasked = facts[at].scope == facts[instruction->operands[0]].scope;
        }
    }
}

// Whether the step that computes a value can also put it in a column's form.
static bool can_store(const rtk_plan *plan, const rtk_fact *facts, uint32_t value)
{
    uint32_t type = plan->instructions[value].type;
    return type == RTK_F32 ? rtk_fuse(plan, facts, value).kind != RTK_FUSION_NONE
                           : type != RTK_BOOL && type != RTK_F64;
}

// Whether a VARIABLE, SET or WRITE can have its value computed right where it must go.
static bool can_receive(const rtk_plan *plan, const rtk_fact *facts, const rtk_timing *timings,
                        uint32_t at, bool is_last_write)
{
    const rtk_instruction *instruction = &plan->instructions[at];
    uint32_t value = instruction->operands[instruction->operand_count - 1];
    if (instruction->opcode != RTK_CODE_WRITE) {
        return (instruction->opcode == RTK_CODE_VARIABLE || timings[at].unmasked) &&
               rtk_can_defer(plan, facts, value, at);
    }
    // After the last write to a column, the value's other users can read it there.
    return timings[at].unmasked && (is_last_write || facts[value].uses == 1) &&
           rtk_can_delay(plan, facts, value, at) && can_store(plan, facts, value);
}

static void defer_operations(const rtk_plan *plan, const rtk_fact *facts, rtk_timing *timings)
{
    bool written[BUCKETS] = {false};
    for (uint32_t at = plan->instruction_count; at-- > 0;) {
        const rtk_instruction *instruction = &plan->instructions[at];
        rtk_opcode opcode = instruction->opcode;
        if (!facts[at].needed || timings[at].absorbed) {
            continue;
        }
        bool writes = opcode == RTK_CODE_WRITE;
        if ((writes || opcode == RTK_CODE_VARIABLE || opcode == RTK_CODE_SET) &&
            can_receive(plan, facts, timings, at, writes && !written[bucket_of(instruction)])) {
            timings[instruction->operands[instruction->operand_count - 1]].position = at;
        }
        if (writes) {
            written[bucket_of(instruction)] = true;
        }
        timings[at].fusion = rtk_fuse(plan, facts, at);
        for (uint32_t i = 0; i < 2; i++) {
            uint32_t operand = timings[at].fusion.absorbed[i];
            if (operand != RTK_NONE) {
                timings[operand].position = timings[at].position;
                timings[operand].absorbed = true;
            }
        }
    }
}

static void find_last_uses(const rtk_plan *plan, const rtk_fact *facts, rtk_timing *timings)
{
    uint32_t loops[RTK_PLAN_MAX_DEPTH], loop_count = 0;
    for (uint32_t at = 0; at < plan->instruction_count; at++) {
        const rtk_instruction *instruction = &plan->instructions[at];
        for (uint32_t i = 0; facts[at].needed && i < instruction->operand_count; i++) {
            uint32_t source = instruction->operands[i], use = timings[at].position;
            if (source == RTK_NONE) {
                continue;
            }
            source = facts[source].origin;
            // A value from outside a loop is needed again on the next round.
            for (uint32_t loop = loop_count; loop > 0 && loops[loop - 1] > source; loop--) {
                use = plan->instructions[loops[loop - 1]].link;
            }
            timings[source].last_use =
                use > timings[source].last_use ? use : timings[source].last_use;
        }
        if (instruction->opcode == RTK_CODE_LOOP || instruction->opcode == RTK_CODE_EACH) {
            loops[loop_count++] = at;
        } else if (loop_count > 0 && plan->instructions[loops[loop_count - 1]].link == at) {
            loop_count--;
        }
    }
}

static void find_reads_in_place(const rtk_plan *plan, rtk_timing *timings)
{
    uint32_t next_write[BUCKETS];
    for (uint32_t i = 0; i < BUCKETS; i++) {
        next_write[i] = RTK_NONE;
    }
    for (uint32_t at = plan->instruction_count; at-- > 0;) {
        const rtk_instruction *instruction = &plan->instructions[at];
        if (!timings[at].windowed) {
            continue;
        }
        uint32_t *next = &next_write[bucket_of(instruction)];
        if (instruction->opcode == RTK_CODE_WRITE) {
            *next = at;
        } else {
            timings[at].in_place = instruction->type != RTK_BOOL && *next >= timings[at].last_use;
        }
    }
}

rtk_timing *rtk_time_plan(rtk_heap *heap, const rtk_plan *plan, const rtk_fact *facts)
{
    rtk_timing *timings = rtk_allocate(heap, plan->instruction_count, sizeof *timings);
    if (timings != NULL) {
        find_masks(plan, facts, timings);
        defer_operations(plan, facts, timings);
        find_last_uses(plan, facts, timings);
        find_reads_in_place(plan, timings);
    }
    return timings;
}

#include "colony/lowering.h"

#include <float.h>
#include <string.h>

#define ABSENT 0xFFFFFFFFu
#define PI 3.14159265f

// Bounds on the plan's instructions for each rate instruction or output, and for all else.
#define STEPS_EACH 11
#define STEPS_SHARED 64
#define WORDS_PER_STEP 10
#define HEADER_WORDS 256

enum {
    CODE_CONST = 0,
    CODE_OP = 1,
    CODE_SELECT = 2,
    CODE_READ = 10,
    CODE_WRITE = 11,
    CODE_CHECK = 24
};
enum {
    USE_OWN = 0,
    USE_RESOURCE = 3,
    DOMAIN_SITES = 2,
    ORDER_PARALLEL = 0,
    TYPE_VOID = 0
};

// The plan's strings. The operations from LT on give a bool.
typedef enum string {
    ADD,
    SUB,
    MUL,
    DIV,
    POW,
    MIN,
    MAX,
    NEG,
    EXP,
    LOG,
    MOD,
    SIN,
    COS,
    TAN,
    ATAN2,
    SQRT,
    FROM_I32,
    FROM_BOOL,
    LT,
    LE,
    EQ,
    NE,
    ITEM,
    SHARED,
    NOT_FINITE,
    STRING_COUNT
} string;

static const char *const strings[STRING_COUNT] = {
    [ADD] = "add_f32",
    [SUB] = "sub_f32",
    [MUL] = "mul_f32",
    [DIV] = "div_f32",
    [POW] = "pow_f32",
    [MIN] = "min_f32",
    [MAX] = "max_f32",
    [NEG] = "neg_f32",
    [EXP] = "exp_f32",
    [LOG] = "log_f32",
    [MOD] = "mod_f32",
    [SIN] = "sin_f32",
    [COS] = "cos_f32",
    [TAN] = "tan_f32",
    [ATAN2] = "atan2_f32",
    [SQRT] = "sqrt_f32",
    [FROM_I32] = "f32_from_i32",
    [FROM_BOOL] = "f32_from_bool",
    [LT] = "lt_f32",
    [LE] = "le_f32",
    [EQ] = "eq_f32",
    [NE] = "ne_f32",
    [ITEM] = "Item",
    [SHARED] = "Shared",
    [NOT_FINITE] = "not finite",
};

typedef struct lowering {
    const rtk_rate_head *head;
    uint32_t *next;      ///< where the next word goes
    uint32_t *registers; ///< by rate instruction, its step
    uint32_t *hidden;    ///< by rate instruction, 1 unless its being infinite is sure to show later
    bool thorough;
    uint32_t step_count;
    uint32_t verdict; ///< the blame so far if thorough; else 0 while all is finite, and then NaN
    uint32_t zero, one, dt;
    uint32_t old_length, length, radius, old_volume, volume, area, dilution;
} lowering;

uint32_t rtk_item_column(const rtk_rate_head *head, uint32_t item)
{
    const uint32_t widths[] = {
        2, head->species_count, head->signal_count, head->species_count, head->signal_count, 1};
    uint32_t column = item < RTK_ITEM_HISTORY ? item : RTK_ITEM_HISTORY;
    for (uint32_t before = RTK_ITEM_HISTORY; before < item; before++) {
        column += widths[before - RTK_ITEM_HISTORY];
    }
    return column;
}

static size_t most_steps(const rtk_rate_head *head)
{
    return STEPS_SHARED + STEPS_EACH * ((size_t)head->instruction_count + head->species_count +
                                        head->signal_count);
}

// Each step also has a location of two words.
static size_t most_words(const rtk_rate_head *head)
{
    return HEADER_WORDS + most_steps(head) * (WORDS_PER_STEP + 2);
}

size_t rtk_lowering_size(const rtk_rate_head *head)
{
    return most_words(head) + 2 * (size_t)head->instruction_count;
}

static void put_list(lowering *l, const uint32_t *words, uint32_t count)
{
    *l->next++ = count;
    for (uint32_t i = 0; i < count; i++) {
        *l->next++ = words[i];
    }
}

static void put_string(lowering *l, const char *text)
{
    size_t size = strlen(text);
    *l->next++ = (uint32_t)size;
    l->next[size / 4] = 0;
    memcpy(l->next, text, size);
    l->next += (size + 3) / 4;
}

static uint32_t put_step(lowering *l, uint32_t code, uint32_t type, const uint32_t *immediates,
                         uint32_t immediate_count, const uint32_t *operands, uint32_t operand_count)
{
    *l->next++ = code;
    *l->next++ = type;
    put_list(l, immediates, immediate_count);
    put_list(l, operands, operand_count);
    return l->step_count++;
}

static uint32_t constant(lowering *l, float value)
{
    uint32_t bits[2] = {0};
    memcpy(bits, &value, sizeof value);
    return put_step(l, CODE_CONST, RTK_F32, bits, 2, NULL, 0);
}

static uint32_t apply(lowering *l, string name, uint32_t first, uint32_t second)
{
    return put_step(l, CODE_OP, name >= LT ? RTK_BOOL : RTK_F32, (uint32_t[]){name}, 1,
                    (uint32_t[]){first, second}, second == ABSENT ? 1 : 2);
}

static uint32_t choose(lowering *l, uint32_t condition, uint32_t when_true, uint32_t when_false)
{
    uint32_t operands[] = {apply(l, NE, condition, l->zero), when_true, when_false};
    return put_step(l, CODE_SELECT, RTK_F32, NULL, 0, operands, 3);
}

static uint32_t compare(lowering *l, string name, uint32_t first, uint32_t second)
{
    return apply(l, FROM_BOOL, apply(l, name, first, second), ABSENT);
}

static uint32_t fetch(lowering *l, uint32_t item, uint32_t element)
{
    uint32_t place[] = {0, rtk_item_column(l->head, item) + element, 1};
    return put_step(l, CODE_READ, item == RTK_ITEM_TYPE ? RTK_I32 : RTK_F32, place, 3,
                    (uint32_t[]){ABSENT, ABSENT}, 2);
}

static void store(lowering *l, uint32_t item, uint32_t element, uint32_t value)
{
    uint32_t place[] = {0, rtk_item_column(l->head, item) + element, 1};
    put_step(l, CODE_WRITE, TYPE_VOID, place, 3, (uint32_t[]){ABSENT, ABSENT, value}, 3);
}

// Without a branch: a plan with a test for each value takes a device's compiler many times as long.
static void watch(lowering *l, uint32_t value, uint32_t blame)
{
    uint32_t zero_or_nan = apply(l, MUL, value, l->zero);
    l->verdict = l->thorough ? apply(l, MIN, l->verdict,
                                     choose(l, zero_or_nan, constant(l, (float)blame), l->verdict))
                             : apply(l, ADD, l->verdict, zero_or_nan);
}

static uint32_t diluted(lowering *l, uint32_t species)
{
    return apply(l, MUL, fetch(l, RTK_ITEM_SPECIES, species), l->dilution);
}

static void lower_geometry(lowering *l)
{
    l->zero = constant(l, 0);
    l->one = constant(l, 1);
    l->verdict = l->thorough ? constant(l, FLT_MAX) : l->zero;
    l->dt =
        put_step(l, CODE_READ, RTK_F32, (uint32_t[]){1, 0, 1}, 3, (uint32_t[]){ABSENT, ABSENT}, 2);
    l->old_length = fetch(l, RTK_ITEM_OLD_LENGTH, 0);
    l->length = fetch(l, RTK_ITEM_LENGTH, 0);
    l->radius = fetch(l, RTK_ITEM_RADIUS, 0);
    uint32_t caps = apply(l, ADD, l->radius, l->radius), whole = apply(l, ADD, l->length, caps);
    uint32_t half_rim = apply(l, MUL, constant(l, PI), l->radius);
    uint32_t section = apply(l, MUL, half_rim, l->radius);
    l->old_volume = apply(l, MUL, section, apply(l, ADD, l->old_length, caps));
    l->volume = apply(l, MUL, section, whole);
    l->area = apply(l, MUL, apply(l, ADD, half_rim, half_rim), whole);
    l->dilution = apply(l, DIV, l->old_volume, l->volume);
}

static uint32_t lower_source(lowering *l, const rtk_rate_instruction *now)
{
    uint32_t gained;
    switch (now->operation) {
    case RTK_RATE_CONSTANT:
        return constant(l, now->value);
    case RTK_RATE_SPECIES:
        return diluted(l, now->operands[0]);
    case RTK_RATE_SIGNAL:
        return fetch(l, RTK_ITEM_SIGNALS, now->operands[0]);
    case RTK_RATE_CELL_LENGTH:
        return l->length;
    case RTK_RATE_CELL_RADIUS:
        return l->radius;
    case RTK_RATE_GROWTH_RATE:
        return fetch(l, RTK_ITEM_GROWTH_RATE, 0);
    case RTK_RATE_CELL_TYPE:
        return apply(l, FROM_I32, fetch(l, RTK_ITEM_TYPE, 0), ABSENT);
    case RTK_RATE_CELL_VOLUME:
        return l->volume;
    case RTK_RATE_CELL_SURFACE_AREA:
        return l->area;
    case RTK_RATE_CELL_VOLUME_CHANGE_RATE:
        gained = apply(l, SUB, l->volume, l->old_volume);
        return choose(l, l->dt, apply(l, DIV, gained, l->dt), l->zero);
    case RTK_RATE_EFFECTIVE_GROWTH:
        gained = apply(l, SUB, l->length, l->old_length);
        gained = apply(l, ADD, fetch(l, RTK_ITEM_HISTORY, 0), gained);
        return apply(l, DIV, gained, apply(l, ADD, fetch(l, RTK_ITEM_HISTORY, 1), l->one));
    default:
        return fetch(l, RTK_ITEM_POSITION + now->operation - RTK_RATE_POSITION_X, 0);
    }
}

// A square and a root are correctly rounded, and some thirty times faster than the general power.
static uint32_t lower_power(lowering *l, const rtk_rate_instruction *now, uint32_t base,
                            uint32_t exponent)
{
    const rtk_rate_instruction *given = &rtk_rate_instructions(l->head)[now->operands[1]];
    float known = given->operation == RTK_RATE_CONSTANT ? given->value : 0;
    return known == 2      ? apply(l, MUL, base, base)
           : known == 0.5f ? apply(l, SQRT, base, ABSENT)
                           : apply(l, POW, base, exponent);
}

static uint32_t lower_instruction(lowering *l, const rtk_rate_instruction *now)
{
    static const string plain[RTK_RATE_COUNT] = {
        [RTK_RATE_ADD] = ADD,     [RTK_RATE_SUBTRACT] = SUB,     [RTK_RATE_MULTIPLY] = MUL,
        [RTK_RATE_DIVIDE] = DIV,  [RTK_RATE_MINIMUM] = MIN,      [RTK_RATE_MAXIMUM] = MAX,
        [RTK_RATE_NEGATE] = NEG,  [RTK_RATE_EXPONENTIAL] = EXP,  [RTK_RATE_LOGARITHM] = LOG,
        [RTK_RATE_MODULO] = MOD,  [RTK_RATE_SINE] = SIN,         [RTK_RATE_COSINE] = COS,
        [RTK_RATE_TANGENT] = TAN, [RTK_RATE_ARCTANGENT] = ATAN2,
    };
    uint32_t count = rtk_rate_kinds[now->operation].operand_count, in[3];
    if (count == 0) {
        return lower_source(l, now);
    }
    for (uint32_t k = 0; k < 3; k++) {
        in[k] = k < count ? l->registers[now->operands[k]] : ABSENT;
    }
    switch (now->operation) {
    case RTK_RATE_POWER:
        return lower_power(l, now, in[0], in[1]);
    case RTK_RATE_LESS:
        return compare(l, LT, in[0], in[1]);
    case RTK_RATE_LESS_EQUAL:
        return compare(l, LE, in[0], in[1]);
    case RTK_RATE_GREATER:
        return compare(l, LT, in[1], in[0]);
    case RTK_RATE_GREATER_EQUAL:
        return compare(l, LE, in[1], in[0]);
    case RTK_RATE_EQUAL:
        return compare(l, EQ, in[0], in[1]);
    case RTK_RATE_SELECT:
        return choose(l, in[0], in[1], in[2]);
    default:
        return apply(l, plain[now->operation], in[0], in[1]);
    }
}

// How many of its first operands cannot be infinite or NaN unless its result is too.
static uint32_t telling_operands(uint32_t operation)
{
    switch (operation) {
    case RTK_RATE_ADD:
    case RTK_RATE_SUBTRACT:
    case RTK_RATE_MULTIPLY:
        return 2;
    case RTK_RATE_DIVIDE:
    case RTK_RATE_NEGATE:
    case RTK_RATE_LOGARITHM:
        return 1;
    default:
        return 0;
    }
}

// Whether its result is finite whenever its operands are.
static bool stays_finite(uint32_t operation)
{
    return operation == RTK_RATE_CONSTANT || operation == RTK_RATE_CELL_TYPE ||
           operation == RTK_RATE_MINIMUM || operation == RTK_RATE_MAXIMUM ||
           (operation >= RTK_RATE_LESS && operation <= RTK_RATE_SELECT);
}

static void find_hidden(lowering *l)
{
    const rtk_rate_head *head = l->head;
    const rtk_rate_instruction *all = rtk_rate_instructions(head);
    for (uint32_t i = 0; i < head->instruction_count; i++) {
        l->hidden[i] = !head->lenient && !stays_finite(all[i].operation);
        for (uint32_t k = 0; !l->thorough && k < telling_operands(all[i].operation); k++) {
            l->hidden[all[i].operands[k]] = 0;
        }
    }
    for (uint32_t i = 0; i < head->species_count + head->signal_count; i++) {
        if (!l->thorough && head->instruction_count > 0) {
            l->hidden[rtk_rate_outputs(head)[i]] = 0;
        }
    }
}

static void lower_outputs(lowering *l)
{
    const rtk_rate_head *head = l->head;
    for (uint32_t i = 0; i < head->species_count + head->signal_count; i++) {
        uint32_t value =
            head->instruction_count > 0 ? l->registers[rtk_rate_outputs(head)[i]] : l->zero;
        bool signal = i >= head->species_count;
        if (!signal) {
            uint32_t level = diluted(l, i);
            value = apply(l, ADD, level, apply(l, MUL, l->dt, value));
        }
        watch(l, value, head->instruction_count + i);
        store(l, signal ? RTK_ITEM_SIGNAL_RATES : RTK_ITEM_NEW_SPECIES,
              signal ? i - head->species_count : i, value);
    }
}

size_t rtk_lower_rates(const rtk_rate_head *head, bool thorough, uint32_t *memory)
{
    lowering l = {.head = head, .next = memory + 1, .thorough = thorough};
    l.registers = memory + most_words(head);
    l.hidden = l.registers + head->instruction_count;
    find_hidden(&l);

    memcpy(memory, "RTKP", 4);
    *l.next++ = RTK_PLAN_VERSION;
    *l.next++ = DOMAIN_SITES;
    *l.next++ = ORDER_PARALLEL;
    *l.next++ = STRING_COUNT;
    for (uint32_t i = 0; i < STRING_COUNT; i++) {
        put_string(&l, strings[i]);
    }
    const uint32_t uses[] = {2, USE_OWN, ITEM, USE_RESOURCE, SHARED};
    memcpy(l.next, uses, sizeof uses);
    l.next += sizeof uses / sizeof *uses;

    uint32_t *step_count = l.next++;
    lower_geometry(&l);
    for (uint32_t i = 0; i < head->instruction_count; i++) {
        l.registers[i] = lower_instruction(&l, &rtk_rate_instructions(head)[i]);
        if (l.hidden[i]) {
            watch(&l, l.registers[i], i);
        }
    }
    lower_outputs(&l);
    if (thorough) {
        store(&l, RTK_ITEM_BLAME, 0, l.verdict);
    } else {
        uint32_t finite = apply(&l, EQ, l.verdict, l.zero);
        put_step(&l, CODE_CHECK, TYPE_VOID, (uint32_t[]){NOT_FINITE}, 1, &finite, 1);
    }
    *step_count = l.step_count;

    *l.next++ = 1;
    put_string(&l, "rates");
    for (uint32_t i = 0; i < l.step_count; i++) {
        *l.next++ = 0;
        *l.next++ = 0;
    }
    return (size_t)(l.next - memory);
}

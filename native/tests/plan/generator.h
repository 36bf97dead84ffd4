// Seeded random plans that are valid, end soon, and between them use every instruction.
#ifndef RTK_TESTS_PLAN_GENERATOR_H
#define RTK_TESTS_PLAN_GENERATOR_H

#include "builder.h"
#include "plan/operations.h"

typedef struct known {
    uint32_t instruction, opcode, type;
    uint32_t detail; ///< a row's use, or an array's length
} known;

typedef struct generator {
    builder *b;
    uint64_t state;
    bool risky, has_space;
    known visible[4096];
    uint32_t visible_count;
    uint32_t targets[16], target_count;
} generator;

static inline uint32_t pick(generator *g, uint32_t count)
{
    return draw(&g->state, count);
}

static inline uint32_t keep(generator *g, uint32_t opcode, uint32_t type, words immediates,
                            words operands)
{
    uint32_t detail = opcode == RTK_CODE_TABLE ? immediates.count / 2
                      : immediates.count > 0   ? immediates.items[0]
                                               : 0;
    uint32_t at = put(g->b, opcode, type, immediates, operands);
    assert(g->visible_count < COUNT(g->visible));
    g->visible[g->visible_count++] = (known){at, opcode, type, detail};
    return at;
}

// A visible result with one of two opcodes, or null. A row will do for RTK_CODE_EACH.
static inline const known *recall(generator *g, uint32_t opcode, uint32_t other)
{
    const known *found = NULL;
    for (uint32_t i = 0, seen = 0; i < g->visible_count; i++) {
        uint32_t its = g->visible[i].type == RTK_ROW ? RTK_CODE_EACH : g->visible[i].opcode;
        if ((its == opcode || its == other) && pick(g, ++seen) == 0) {
            found = &g->visible[i];
        }
    }
    return found;
}

static inline uint32_t any_scalar(generator *g)
{
    return pick(g, 3) == 0 ? RTK_F32 : 1 + pick(g, RTK_ENTITY);
}

static inline uint32_t own_use(const generator *g)
{
    return g->b->domain == RTK_DOMAIN_ONCE ? RESOURCE : OWN;
}

static uint32_t value(generator *g, uint32_t type, uint32_t depth);

static inline uint32_t operate(generator *g, const rtk_signature *signature, uint32_t depth)
{
    uint32_t operands[3];
    for (uint32_t i = 0; i < signature->operand_count; i++) {
        operands[i] = value(g, signature->operands[i], depth);
    }
    return keep(g, RTK_CODE_OP, signature->result, LIST(string(g->b, signature->name)),
                (words){operands, signature->operand_count});
}

static uint32_t value(generator *g, uint32_t type, uint32_t depth)
{
    uint32_t choice = pick(g, depth > 0 ? 12 : 6);
    if (choice < 3) {
        for (uint32_t i = g->visible_count; i-- > 0;) {
            const known *k = &g->visible[i];
            bool array = k->opcode == RTK_CODE_ARRAY || k->opcode == RTK_CODE_TABLE;
            if (k->type == type && !array && pick(g, k->opcode == RTK_CODE_VARIABLE ? 2 : 5) == 0) {
                return k->instruction;
            }
        }
    }
    if (choice == 3) {
        return constant(g->b, type, draw_scalar(&g->state, type));
    }
    if (choice < 6) {
        uint32_t use = pick(g, 5) == 0 ? RESOURCE + pick(g, 2) : own_use(g);
        uint32_t column = type == RTK_F32 && pick(g, 2) ? COLUMN_COUNT - 1 : type - 1;
        return keep(g, RTK_CODE_READ, type, LIST(use, column, 1), LIST(NONE, NONE));
    }
    if (choice == 6 || type == RTK_ENTITY) {
        uint32_t condition = value(g, RTK_BOOL, depth - 1), yes = value(g, type, depth - 1);
        return keep(g, RTK_CODE_SELECT, type, EMPTY, LIST(condition, yes, value(g, type, 0)));
    }
    // Those that get fused or dropped come up most.
    static const rtk_operation common[] = {
        RTK_OPERATION_add_f32, RTK_OPERATION_sub_f32,      RTK_OPERATION_mul_f32,
        RTK_OPERATION_add_i32, RTK_OPERATION_mul_i32,      RTK_OPERATION_add_u32,
        RTK_OPERATION_mul_u32, RTK_OPERATION_lt_f32,       RTK_OPERATION_lt_i32,
        RTK_OPERATION_lt_fx,   RTK_OPERATION_i32_from_u32, RTK_OPERATION_u32_from_i32};
    uint32_t operation = (uint32_t)common[pick(g, COUNT(common))];
    for (uint32_t tries = choice < 10 ? 20 : 0;
         tries > 0 && rtk_signatures[operation].result != type; tries--) {
        operation = (uint32_t)common[pick(g, COUNT(common))];
    }
    while (rtk_signatures[operation].result != type) {
        operation = pick(g, RTK_OPERATION_COUNT);
    }
    return operate(g, &rtk_signatures[operation], depth - 1);
}

static inline bool takes_risk(generator *g)
{
    return g->risky && pick(g, 3) == 0;
}

// Rarely true, so that the first row to fail is seldom the first row.
static inline uint32_t rarely(generator *g)
{
    builder *b = g->b;
    uint32_t id = PUT(CONTEXT, U32, LIST(RTK_CONTEXT_RANDOM_ID), EMPTY);
    uint32_t period = constant(b, RTK_U32, 2 + pick(g, 400)), rest = OP(mod_u32, U32, id, period);
    return OP(eq_u32, BOOL, rest, constant(b, RTK_U32, 1));
}

static inline uint32_t index_below(generator *g, uint32_t length)
{
    builder *b = g->b;
    if (pick(g, 3) == 0) {
        return constant(b, RTK_I32, pick(g, length + takes_risk(g)));
    }
    uint32_t any = value(g, RTK_I32, 1), safe = OP(mod_i32, I32, any, constant(b, RTK_I32, length));
    return takes_risk(g) ? PUT(SELECT, I32, EMPTY, LIST(rarely(g), any, safe)) : safe;
}

static inline uint32_t index_for(generator *g, uint32_t column)
{
    uint32_t length = columns[column].length;
    return length == 1 && pick(g, 8) != 0 ? NONE : index_below(g, length);
}

static inline void access_column(generator *g, uint32_t use, uint32_t row)
{
    bool writable = use == OWN || (g->b->order != RTK_ORDER_PARALLEL &&
                                   (use == RESOURCE || use == LOOKUP || use == GRID));
    uint32_t column = pick(g, 3) == 0 ? RTK_F32 - 1 : pick(g, COLUMN_COUNT);
    uint32_t type = columns[column].scalar, index = index_for(g, column);
    words where = LIST(use, column, columns[column].length);
    if (writable && pick(g, 4) != 0) {
        put(g->b, RTK_CODE_WRITE, RTK_VOID, where, LIST(row, index, value(g, type, 3)));
    } else if (use == GRID && type != RTK_BOOL && type != RTK_ENTITY && pick(g, 3) == 0) {
        put(g->b, RTK_CODE_DEPOSIT, RTK_VOID, where, LIST(row, index, value(g, type, 1)));
    } else {
        keep(g, RTK_CODE_READ, type, where, LIST(row, index));
    }
}

static inline void declare_array(generator *g)
{
    uint32_t type = any_scalar(g), length = 1 + pick(g, 5), halves[10];
    if (pick(g, 2)) {
        // The longer ones take lanes away, or send the plan to the scalar executor.
        length = pick(g, 24) != 0 || g->target_count > 0 ? length : pick(g, 4) ? 150 : 9000;
        keep(g, RTK_CODE_ARRAY, type, LIST(length), LIST(value(g, type, 1)));
        return;
    }
    for (size_t i = 0; i < length; i++) {
        memcpy(&halves[2 * i], &(uint64_t){draw_scalar(&g->state, type)}, sizeof(uint64_t));
    }
    keep(g, RTK_CODE_TABLE, type, (words){halves, 2 * length}, EMPTY);
}

static inline void ask_launch(generator *g)
{
    static const uint32_t types[] = {RTK_ENTITY, RTK_I64, RTK_U64, RTK_U32,
                                     RTK_I32,    RTK_I32, RTK_I32};
    bool sites = g->b->domain == RTK_DOMAIN_SITES;
    uint32_t which = pick(g, sites ? 7 : 4), use = sites && pick(g, 2) ? OWN : GRID;
    if (pick(g, 4) != 0) {
        keep(g, RTK_CODE_CONTEXT, types[which], LIST(which), EMPTY);
    } else if (g->has_space && pick(g, 2)) {
        keep(g, RTK_CODE_EXTENT, RTK_F32, LIST(SPACE, which % 3), EMPTY);
    } else {
        keep(g, RTK_CODE_EXTENT, RTK_I32, LIST(use, which % 3), EMPTY);
    }
}

static inline void queue_effect(generator *g)
{
    builder *b = g->b;
    uint32_t operands[1 + VALUE_COUNT] = {value(g, RTK_ENTITY, 0)}, count = 1;
    for (uint32_t column = 0; column < COLUMN_COUNT; column++) {
        for (uint32_t i = 0; i < columns[column].length; i++) {
            operands[count++] = value(g, columns[column].scalar, 0);
        }
    }
    const words entity = {operands, 1}, values = {operands + 1, count - 1}, all = {operands, count};
    const struct {
        rtk_opcode opcode;
        words immediates, operands;
    } effects[] = {{RTK_CODE_SPAWN, LIST(TAG, BODY), values},
                   {RTK_CODE_DESPAWN, EMPTY, entity},
                   {RTK_CODE_ADD, LIST(BODY), all},
                   {RTK_CODE_REMOVE, LIST(TAG), entity},
                   {RTK_CODE_STOP, EMPTY, EMPTY},
                   {RTK_CODE_EMIT_TO, LIST(HIT), all},
                   {RTK_CODE_EMIT_ALL, LIST(HIT), values}};
    uint32_t which = pick(g, COUNT(effects));
    put(b, effects[which].opcode, RTK_VOID, effects[which].immediates, effects[which].operands);
}

// Makes a recent value observable.
static inline void trace(generator *g)
{
    builder *b = g->b;
    for (uint32_t i = g->visible_count; i-- > 0;) {
        const known *k = &g->visible[i];
        if (k->type != RTK_ROW && k->opcode != RTK_CODE_ARRAY && k->opcode != RTK_CODE_TABLE &&
            pick(g, 3) != 0) {
            PUT(TRACE, VOID, LIST(0, 0), LIST(k->instruction));
            return;
        }
    }
}

static void statements(generator *g, uint32_t depth);

static inline uint32_t open_each(generator *g)
{
    uint32_t operands[5], use = g->has_space && pick(g, 3) ? SPACE : EVENTS + pick(g, 2);
    uint32_t mode = use == SPACE ? 1 + pick(g, 2) : 0, count = use == SPACE ? 3 + mode : 0;
    for (uint32_t i = 0; i < count; i++) {
        operands[i] = i == 2 && g->b->domain == RTK_DOMAIN_SITES
                          ? NONE
                          : value(g, i == 4 ? RTK_I32 : RTK_F32, 0);
    }
    uint32_t each = keep(g, RTK_CODE_EACH, RTK_ROW, LIST(use, mode), (words){operands, count});
    access_column(g, use, each);
    keep(g, RTK_CODE_KEY, use == INPUTS ? RTK_I32 : RTK_ENTITY, LIST(use), LIST(each));
    return each;
}

static inline uint32_t open_loop(generator *g)
{
    builder *b = g->b;
    uint32_t any = value(g, RTK_I32, 1), rounds = OP(mod_i32, I32, any, constant(b, RTK_I32, 4));
    uint32_t left = PUT(VARIABLE, I32, EMPTY, LIST(rounds)), loop = MARK(LOOP);
    PUT(LEAVE, VOID, LIST(loop), LIST(OP(le_i32, BOOL, left, constant(b, RTK_I32, 0))));
    PUT(SET, VOID, EMPTY, LIST(left, OP(sub_i32, I32, left, constant(b, RTK_I32, 1))));
    return loop;
}

static inline void scope(generator *g, uint32_t depth)
{
    builder *b = g->b;
    uint32_t visible = g->visible_count, targets = g->target_count, choice = pick(g, 7);
    if (choice < 3) {
        PUT(IF, VOID, EMPTY, LIST(choice == 0 ? rarely(g) : value(g, RTK_BOOL, 2)));
        if (pick(g, 2)) {
            statements(g, depth - 1);
            g->visible_count = visible;
            MARK(ELSE);
        }
    } else if (choice == 3) {
        uint32_t entity = value(g, RTK_ENTITY, 1);
        uint32_t has = keep(g, RTK_CODE_HAS, RTK_BOOL, LIST(LOOKUP), LIST(entity));
        PUT(IF, VOID, EMPTY, LIST(takes_risk(g) ? value(g, RTK_BOOL, 1) : has));
        access_column(g, LOOKUP, keep(g, RTK_CODE_FIND, RTK_ROW, LIST(LOOKUP), LIST(entity)));
    } else {
        uint32_t opener = choice == 4 ? MARK(BLOCK) : choice == 5 ? open_loop(g) : open_each(g);
        g->targets[g->target_count++] = opener;
    }
    statements(g, depth - 1);
    MARK(END);
    g->visible_count = visible;
    g->target_count = targets;
}

static inline void statement(generator *g, uint32_t depth)
{
    builder *b = g->b;
    uint32_t choice = pick(g, 24), type = any_scalar(g);
    const known *k;
    if (choice < 4 && depth > 0) {
        scope(g, depth);
    } else if (choice < 6 && g->target_count > 0) {
        uint32_t target = g->targets[pick(g, g->target_count)];
        PUT(LEAVE, VOID, LIST(target), LIST(pick(g, 5) ? value(g, RTK_BOOL, 2) : NONE));
    } else if (choice < 10 && (k = recall(g, RTK_CODE_VARIABLE, NONE)) != NULL) {
        PUT(SET, VOID, EMPTY, LIST(k->instruction, value(g, k->type, 2)));
    } else if (choice < 11) {
        keep(g, RTK_CODE_VARIABLE, type, EMPTY, LIST(value(g, type, 2)));
    } else if (choice == 11) {
        declare_array(g);
    } else if (choice < 14 && (k = recall(g, RTK_CODE_ARRAY, RTK_CODE_TABLE)) != NULL) {
        uint32_t index = index_below(g, k->detail);
        if (k->opcode == RTK_CODE_ARRAY) {
            PUT(PUT, VOID, EMPTY, LIST(k->instruction, index, value(g, k->type, 1)));
        }
        keep(g, RTK_CODE_GET, k->type, EMPTY, LIST(k->instruction, index_below(g, k->detail)));
    } else if (choice == 14 && (k = recall(g, RTK_CODE_EACH, NONE)) != NULL) {
        access_column(g, k->detail, k->instruction);
    } else if (choice == 15) {
        uint32_t x = value(g, RTK_I32, 1), y = value(g, RTK_I32, 0);
        uint32_t z = b->domain == RTK_DOMAIN_SITES ? NONE : value(g, RTK_I32, 0);
        access_column(g, GRID, keep(g, RTK_CODE_SITE, RTK_ROW, LIST(GRID), LIST(x, y, z)));
    } else if (choice == 16) {
        ask_launch(g);
    } else if (choice == 17) {
        uint32_t column = pick(g, 3) ? 1 + pick(g, 7) : I32_ARRAY + pick(g, 2);
        uint32_t index = index_for(g, column), amount = value(g, columns[column].scalar, 1);
        PUT(TOTAL, VOID, LIST(TOTAL, column, columns[column].length, (column + b->domain) % 3),
            LIST(index, amount));
    } else if (choice == 18 && pick(g, 3) == 0) {
        queue_effect(g);
    } else if (choice >= 18 && choice < 20 && g->risky) {
        PUT(CHECK, VOID, LIST(0), LIST(OP(not_bool, BOOL, rarely(g))));
    } else {
        access_column(g, pick(g, 8) == 0 ? RESOURCE + pick(g, 2) : own_use(g), NONE);
    }
    if (choice > 10 && choice < 17) {
        trace(g);
    }
}

static void statements(generator *g, uint32_t depth)
{
    for (uint32_t left = 1 + pick(g, 2 + 3 * depth); left > 0; left--) {
        statement(g, depth);
    }
    trace(g);
}

// Only arithmetic on own columns, which is where values are fused and kept in their columns.
static inline void straight_line(generator *g)
{
    builder *b = g->b;
    for (uint32_t left = 1 + pick(g, 12); left > 0; left--) {
        uint32_t column = pick(g, 3) == 0 ? pick(g, I32_ARRAY)
                          : pick(g, 2)    ? RTK_F32 - 1
                                          : COLUMN_COUNT - 1;
        const known *k = recall(g, RTK_CODE_VARIABLE, NONE);
        if (pick(g, 8) == 0) {
            ask_launch(g);
        } else if (pick(g, 8) == 0) {
            keep(g, RTK_CODE_VARIABLE, RTK_F32, EMPTY, LIST(value(g, RTK_F32, 2)));
        } else if (k != NULL && pick(g, 4) == 0) {
            PUT(SET, VOID, EMPTY, LIST(k->instruction, value(g, k->type, 2)));
        } else {
            uint32_t stored = value(g, columns[column].scalar, pick(g, 4));
            PUT(WRITE, VOID, LIST(own_use(g), column, 1), LIST(NONE, NONE, stored));
        }
    }
}

static inline builder generate(uint64_t seed)
{
    static generator g;
    g = (generator){.state = seed * 0x9E3779B97F4A7C15u};
    rtk_domain domain = pick(&g, 16) == 0  ? RTK_DOMAIN_ONCE
                        : pick(&g, 4) == 0 ? RTK_DOMAIN_SITES
                                           : RTK_DOMAIN_ENTITIES;
    rtk_order order = domain == RTK_DOMAIN_ONCE ? RTK_ORDER_ROWS
                      : pick(&g, 4) == 0        ? (rtk_order)(1 + pick(&g, 2))
                                                : RTK_ORDER_PARALLEL;
    g.risky = pick(&g, 3) == 0;
    g.has_space = pick(&g, 4) == 0;
    builder b = start(domain, order, g.has_space);
    g.b = &b;
    uint32_t shape = pick(&g, 4);
    if (shape < 2) {
        straight_line(&g);
    }
    if (shape > 0) {
        statements(&g, 4);
    }
    g.b = NULL;
    return b;
}

#endif

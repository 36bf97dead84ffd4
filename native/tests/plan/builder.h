// Writes plans word by word, over a schema that has a type of every kind.
#ifndef RTK_TESTS_PLAN_BUILDER_H
#define RTK_TESTS_PLAN_BUILDER_H

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plan/plan.h"

#define COUNT(array) ((uint32_t)(sizeof(array) / sizeof *(array)))
#define NONE RTK_NONE

// Every type but Tag has these columns. Column `t - 1` holds one scalar of type `t`.
static rtk_column_info columns[] = {{RTK_BOOL, 1, 0, 0}, {RTK_I32, 1, 1, 0},  {RTK_U32, 1, 2, 0},
                                    {RTK_I64, 1, 3, 0},  {RTK_U64, 1, 4, 0},  {RTK_FX, 1, 5, 0},
                                    {RTK_F32, 1, 6, 0},  {RTK_F64, 1, 7, 0},  {RTK_ENTITY, 1, 8, 0},
                                    {RTK_I32, 3, 9, 0},  {RTK_F32, 2, 10, 0}, {RTK_BOOL, 2, 11, 0},
                                    {RTK_F64, 2, 12, 0}, {RTK_F32, 1, 13, 0}};
enum {
    COLUMN_COUNT = COUNT(columns),
    I32_ARRAY = 9,
    VALUE_COUNT = 19
};

#define TYPE(name_, kind_)                                                                         \
    {.name = name_, .kind = kind_, .columns = columns, .column_count = COLUMN_COUNT}
static const rtk_schema schema = {
    .types = {TYPE("Body", RTK_COMPONENT),
              TYPE("Rules", RTK_RESOURCE),
              TYPE("Push", RTK_INPUT),
              TYPE("Hit", RTK_EVENT),
              TYPE("Soil", RTK_GRID),
              {.name = "Tag", .kind = RTK_COMPONENT}},
    .count = 6,
    .real = RTK_F32,
};

typedef struct words {
    uint32_t *items;
    uint32_t count;
} words;

#define LIST(...) ((words){(uint32_t[]){__VA_ARGS__}, COUNT(((uint32_t[]){__VA_ARGS__}))})
#define EMPTY ((words){NULL, 0})

typedef struct builder {
    uint32_t domain, order;
    words strings, uses, code, encoded;
    uint32_t string_count, instruction_count;
} builder;

static inline void push(words *list, uint32_t word)
{
    if ((list->count & (list->count - 1)) == 0) {
        list->items = realloc(list->items, (2 * (size_t)list->count + 1) * sizeof word);
        assert(list->items != NULL);
    }
    list->items[list->count++] = word;
}

static inline void push_list(words *list, uint32_t count, words more)
{
    push(list, count);
    for (uint32_t i = 0; i < more.count; i++) {
        push(list, more.items[i]);
    }
}

static inline void push_text(words *list, const char *text)
{
    size_t length = strlen(text);
    push(list, (uint32_t)length);
    for (size_t i = 0; i < length; i += 4) {
        uint32_t word = 0;
        memcpy(&word, text + i, length - i < 4 ? length - i : 4);
        push(list, word);
    }
}

static inline uint32_t string(builder *b, const char *text)
{
    push_text(&b->strings, text);
    return b->string_count++;
}

static inline uint32_t use(builder *b, uint32_t kind, const char *name)
{
    push(&b->uses, kind);
    push(&b->uses, string(b, name));
    return b->uses.count / 2 - 1;
}

static inline uint32_t put(builder *b, uint32_t opcode, uint32_t type, words immediates,
                           words operands)
{
    push(&b->code, opcode);
    push(&b->code, type);
    push_list(&b->code, immediates.count, immediates);
    push_list(&b->code, operands.count, operands);
    return b->instruction_count++;
}

#define PUT(opcode, type, immediates, operands)                                                    \
    put(b, RTK_CODE_##opcode, RTK_##type, immediates, operands)
#define OP(name, type, ...) PUT(OP, type, LIST(string(b, #name)), LIST(__VA_ARGS__))
#define MARK(opcode) PUT(opcode, VOID, EMPTY, EMPTY)

static inline uint32_t constant(builder *b, uint32_t type, uint64_t bits)
{
    return put(b, RTK_CODE_CONST, type, LIST((uint32_t)bits, (uint32_t)(bits >> 32)), EMPTY);
}

// The uses that start() declares. A plan that runs once has a lookup of Tag in place of OWN.
enum {
    OWN,
    RESOURCE,
    INPUT,
    LOOKUP,
    GRID,
    EVENTS,
    INPUTS,
    TOTAL,
    BODY,
    TAG,
    HIT,
    SPACE
};

static inline builder start(rtk_domain domain, rtk_order order, bool with_space)
{
    builder b = {.domain = domain, .order = order};
    if (domain == RTK_DOMAIN_ONCE) {
        use(&b, RTK_USE_LOOKUP, "Tag");
    } else {
        use(&b, RTK_USE_OWN, domain == RTK_DOMAIN_SITES ? "Soil" : "Body");
    }
    use(&b, RTK_USE_RESOURCE, "Rules");
    use(&b, RTK_USE_INPUT, "Push");
    use(&b, RTK_USE_LOOKUP, "Body");
    use(&b, RTK_USE_GRID, "Soil");
    use(&b, RTK_USE_EVENTS, "Hit");
    use(&b, RTK_USE_INPUTS, "Push");
    use(&b, RTK_USE_TOTAL, "Rules");
    use(&b, RTK_USE_MENTION, "Body");
    use(&b, RTK_USE_MENTION, "Tag");
    use(&b, RTK_USE_MENTION, "Hit");
    if (with_space) {
        use(&b, RTK_USE_SPACE, "Body");
    }
    return b;
}

// Instruction `i` is on line i + 1 of model.py.
static inline words encode(builder *b)
{
    words *all = &b->encoded;
    push_list(all, 0x504B5452, LIST(RTK_PLAN_VERSION, b->domain, b->order));
    push_list(all, b->string_count, b->strings);
    push_list(all, b->uses.count / 2, b->uses);
    push_list(all, b->instruction_count, b->code);
    push(all, 1);
    push_text(all, "model.py");
    for (uint32_t i = 0; i < b->instruction_count; i++) {
        push(all, 0);
        push(all, i + 1);
    }
    return *all;
}

static inline void discard(builder *b)
{
    free(b->strings.items);
    free(b->uses.items);
    free(b->code.items);
    free(b->encoded.items);
    *b = (builder){0};
}

// Loads a plan that must be valid, and discards its builder.
static inline rtk_plan *load(rtk_heap *heap, builder *b)
{
    char message[512];
    rtk_plan *plan;
    words all = encode(b);
    if (rtk_plan_create(heap, &schema, all.items, all.count * sizeof *all.items, &plan, message,
                        sizeof message) != RTK_OK) {
        fprintf(stderr, "%s\n", message);
        abort();
    }
    discard(b);
    return plan;
}

static inline uint32_t draw(uint64_t *state, uint32_t count)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((*state >> 32) * count >> 32);
}

// Mostly small numbers, so that comparisons go both ways, and now and then any bits at all.
static inline uint64_t draw_scalar(uint64_t *state, uint32_t type)
{
    if (type == RTK_BOOL) {
        return draw(state, 2);
    }
    if (type == RTK_ENTITY) {
        return (uint64_t)1 << 32 | draw(state, 48);
    }
    uint64_t bits = (uint64_t)((int64_t)draw(state, 12) - 3);
    uint32_t kind = draw(state, 24), narrow;
    if (kind == 0) {
        bits = (uint64_t)draw(state, UINT32_MAX) << 32;
        bits |= draw(state, UINT32_MAX);
    } else if (type == RTK_F32) {
        memcpy(&narrow, &(float){(float)(int64_t)bits * 0.3f}, sizeof narrow);
        bits = kind == 1 ? 0xFFC00123 : narrow;
    } else if (type == RTK_F64) {
        memcpy(&bits, &(double){(double)(int64_t)bits * 0.3}, sizeof bits);
        bits = kind == 1 ? 0xFFF8000000000123 : bits;
    } else if (type == RTK_FX) {
        bits *= 20000;
    }
    return rtk_scalar_size((rtk_scalar)type) == 8 ? bits : (uint32_t)bits;
}

#endif

// The routines with which the core keeps a world on a device. They never run on the processor.
#ifndef RTK_CORE_GPU_ROUTINES_H
#define RTK_CORE_GPU_ROUTINES_H

#include "core/gpu/cells.h"
#include "core/gpu/launch.h"
#include "core/xxh3_parts.h"
#include "ops/total.h"

#if RTK_OPENCL
#define RTK_ON_DEVICE(name, buffers, values) RTK_EACH_ITEM(name, buffers, values, 0)
#else
#define RTK_ON_DEVICE(name, buffers, values)                                                       \
    RTK_ROUTINE void name(rtk_engine *engine, rtk_u32 count, const buffers *b, const values *v)    \
    {                                                                                              \
        static const rtk_routine routine = {                                                       \
            #name, "core/gpu/routines.h", sizeof(buffers), sizeof(values), 0, NULL};               \
        rtk_compute_run(engine, &routine, count, b, v);                                            \
    }                                                                                              \
    RTK_ITEM_FUNCTION(name, buffers, values)
#endif

/// Element `at` of a column whose scalars have `size` bytes, zero-extended.
RTK_INLINE rtk_u64 rtk_load(RTK_GLOBAL const void *column, rtk_u32 size, rtk_u64 at)
{
    return size == 4   ? ((RTK_GLOBAL const rtk_u32 *)column)[at]
           : size == 8 ? ((RTK_GLOBAL const rtk_u64 *)column)[at]
                       : ((RTK_GLOBAL const rtk_u8 *)column)[at];
}

RTK_INLINE void rtk_store_in(RTK_GLOBAL void *column, rtk_u32 size, rtk_u64 at, rtk_u64 bits)
{
    if (size == 4) {
        ((RTK_GLOBAL rtk_u32 *)column)[at] = (rtk_u32)bits;
    } else if (size == 8) {
        ((RTK_GLOBAL rtk_u64 *)column)[at] = bits;
    } else {
        ((RTK_GLOBAL rtk_u8 *)column)[at] = (rtk_u8)bits;
    }
}

typedef struct rtk_leaf_buffers {
    RTK_GLOBAL const rtk_u8 *column;
    RTK_GLOBAL rtk_u64 *leaves;
} rtk_leaf_buffers;

typedef struct rtk_leaf_sizes {
    rtk_u64 column, leaf;
} rtk_leaf_sizes;

RTK_ON_DEVICE(rtk_gpu_hash, rtk_leaf_buffers, rtk_leaf_sizes)
{
    b->leaves[i] =
        rtk_xxh3_plainly(b->column + i * v->leaf, rtk_min_u64(v->column - i * v->leaf, v->leaf));
}

/// One table's rows, or a stretch of events, and the lists that they go into from `first` on.
typedef struct rtk_list_buffers {
    RTK_GLOBAL const rtk_entity *ids;
    RTK_GLOBAL rtk_u64 *keys;
    RTK_GLOBAL rtk_u32 *rows;
} rtk_list_buffers;

typedef struct rtk_list_values {
    rtk_u32 first;
    rtk_bool by_slot;
} rtk_list_values;

RTK_ON_DEVICE(rtk_gpu_list, rtk_list_buffers, rtk_list_values)
{
    b->keys[i] = v->by_slot ? rtk_inbox_slot(b->ids[i]) : b->ids[i];
    b->rows[i] = v->first + i;
}

typedef struct rtk_slot_buffers {
    RTK_GLOBAL const rtk_entity *ids;
    RTK_GLOBAL rtk_location *slots;
} rtk_slot_buffers;

RTK_ON_DEVICE(rtk_gpu_locate, rtk_slot_buffers, rtk_location)
{
    rtk_location location = {v->table, i};
    b->slots[(rtk_u32)b->ids[i]] = location;
}

/// `origins` numbers rows through all of a space's tables, of which one has `rows` from `first` on.
typedef struct rtk_gather_buffers {
    RTK_GLOBAL const rtk_u32 *origins;
    RTK_GLOBAL const void *from;
    RTK_GLOBAL void *to;
} rtk_gather_buffers;

typedef struct rtk_gather_values {
    rtk_u32 first, rows, size, length;
} rtk_gather_values;

RTK_ON_DEVICE(rtk_gpu_gather, rtk_gather_buffers, rtk_gather_values)
{
    rtk_u64 row = b->origins[i] - v->first;
    for (rtk_u32 k = 0; row < v->rows && k < v->length; k++) {
        rtk_store_in(b->to, v->size, (rtk_u64)i * v->length + k,
                     rtk_load(b->from, v->size, row * v->length + k));
    }
}

typedef struct rtk_cell_buffers {
    RTK_GLOBAL const rtk_u32 *listed, *axes[3];
    RTK_GLOBAL rtk_u32 *origins, *extent;
    RTK_GLOBAL rtk_u64 *keys;
} rtk_cell_buffers;

typedef struct rtk_cell_values {
    rtk_u32 first, rows;
    rtk_bool fixed, of_layers;
    rtk_u32 dimensions, side, wrap[3];
} rtk_cell_values;

/// Gives each listed row its plane or its layer for a key. The list may be `origins` itself.
RTK_ON_DEVICE(rtk_gpu_find_cells, rtk_cell_buffers, rtk_cell_values)
{
    rtk_u32 row = b->listed[i] - v->first, cells[3] = {0, 0, 0};
    if (row >= v->rows) {
        return;
    }
    rtk_bool placed = 1;
    for (rtk_u32 axis = 0; axis < v->dimensions; axis++) {
        rtk_u32 packed = b->axes[axis][row], wrap = v->wrap[axis];
        if (!rtk_is_placed(v->fixed, packed)) {
            placed = 0;
            break;
        }
        if (wrap != 0 && packed >= wrap) {
            rtk_atomic_max(b->extent, packed & ~RTK_F32_SIGN);
        }
        cells[axis] = rtk_cell_of(v->fixed, rtk_wrapped(v->fixed, packed, wrap), v->side);
    }
    b->origins[i] = row + v->first;
    b->keys[i] = v->of_layers ? (placed ? cells[2] : RTK_LOST_CELL)
                              : (placed ? (rtk_u64)cells[1] << 32 | cells[0] : RTK_U64_MAX);
}

/// The numbers of rtk_scalar and rtk_total_mode, which a device cannot include.
enum {
    RTK_GPU_I32 = 2,
    RTK_GPU_U32,
    RTK_GPU_I64,
    RTK_GPU_U64,
    RTK_GPU_FX,
    RTK_GPU_F32,
    RTK_GPU_F64
};
enum {
    RTK_GPU_ADD,
    RTK_GPU_MIN,
    RTK_GPU_MAX
};

#define RTK_TOTAL_FAN 64u

typedef struct rtk_total_buffers {
    RTK_GLOBAL rtk_u64 *totals;
    RTK_GLOBAL void *column;
    RTK_GLOBAL const rtk_u32 *failed;
} rtk_total_buffers;

/// One column's accumulators: `length` of `words` each, from `offset` on in each item's `stride`.
typedef struct rtk_total_values {
    rtk_u32 offset, length, words, stride;
    rtk_u32 items, gap; ///< every `gap`th item is left to be merged
    rtk_u32 scalar, mode;
} rtk_total_values;

/// Merges one word of RTK_TOTAL_FAN items into the first of them.
RTK_ON_DEVICE(rtk_gpu_merge_totals, rtk_total_buffers, rtk_total_values)
{
    rtk_u32 size = v->length * v->words, word = i % size, first = i / size * RTK_TOTAL_FAN * v->gap;
    RTK_GLOBAL rtk_u64 *words = b->totals + v->offset + word;
    rtk_bool flags = v->words > 1 && word % v->words == v->words - 1;
    rtk_u64 merged = 0;
    for (rtk_u64 k = 0, item = first; k < RTK_TOTAL_FAN && item < v->items; k++, item += v->gap) {
        rtk_u64 other = words[item * v->stride];
        merged = v->mode != RTK_GPU_ADD ? rtk_max_u64(merged, other)
                 : flags                ? merged | other
                                        : merged + other;
    }
    words[(rtk_u64)first * v->stride] = merged;
}

// In integers alone, so that it needs neither f64 nor exact floats.
RTK_INLINE rtk_u64 rtk_float_total(const rtk_u64 *words, rtk_u32 mode, rtk_float_format format)
{
    if (mode == RTK_GPU_ADD) {
        return rtk_sum_round(words, format);
    }
    rtk_u64 bits = rtk_unrank(words[0], format);
    return mode == RTK_GPU_MIN && bits != format.nan ? bits ^ format.sign : bits;
}

#define RTK_WHOLE_TOTAL(t, mode, words)                                                            \
    rtk_pack_##t((mode) == RTK_GPU_ADD   ? rtk_total_result_add_##t(words)                         \
                 : (mode) == RTK_GPU_MIN ? rtk_total_result_min_##t(words)                         \
                                         : rtk_total_result_max_##t(words))

RTK_INLINE rtk_u32 rtk_number_size(rtk_u32 scalar)
{
    return scalar == RTK_GPU_I64 || scalar == RTK_GPU_U64 || scalar == RTK_GPU_F64 ? 8 : 4;
}

RTK_ON_DEVICE(rtk_gpu_store_totals, rtk_total_buffers, rtk_total_values)
{
    if (*b->failed != RTK_NONE) {
        return;
    }
    rtk_u64 words[RTK_TOTAL_WORDS_add_f64];
    words[0] = 0;
    for (rtk_u32 k = 0; k < v->words; k++) {
        words[k] = b->totals[v->offset + i * v->words + k];
    }
    rtk_u32 scalar = v->scalar, mode = v->mode;
    rtk_u64 bits = scalar == RTK_GPU_I32   ? RTK_WHOLE_TOTAL(i32, mode, words)
                   : scalar == RTK_GPU_U32 ? RTK_WHOLE_TOTAL(u32, mode, words)
                   : scalar == RTK_GPU_I64 ? RTK_WHOLE_TOTAL(i64, mode, words)
                   : scalar == RTK_GPU_U64 ? RTK_WHOLE_TOTAL(u64, mode, words)
                   : scalar == RTK_GPU_FX  ? RTK_WHOLE_TOTAL(fx, mode, words)
                   : scalar == RTK_GPU_F32 ? rtk_float_total(words, mode, rtk_format_f32())
                                           : rtk_float_total(words, mode, rtk_format_f64());
    rtk_store_in(b->column, rtk_number_size(scalar), i, bits);
}

/// The effects that the host takes: changes of structure, stops, traces and faulty deposits.
#define RTK_HOST_CHANNEL 0u

/// Where an instruction's effects go. A channel is the host, an event type or a grid's column.
typedef struct rtk_route {
    rtk_u32 channel;
    rtk_u32 operand_count;
    rtk_bool addressed; ///< it is an event whose first operand is its target
    rtk_u32 length;     ///< of a deposit's column, if an operand gives the element; else 0
} rtk_route;

typedef struct rtk_effect_buffers {
    RTK_GLOBAL const rtk_u64 *tags, *records;
    RTK_GLOBAL const rtk_route *routes; ///< by instruction
    RTK_GLOBAL rtk_u32 *ranks;          ///< by record: how many of the channel's come before it
    RTK_GLOBAL void *to;
    RTK_GLOBAL rtk_u64 *keys;
    RTK_GLOBAL const rtk_u32 *failed;
} rtk_effect_buffers;

typedef struct rtk_effect_values {
    rtk_u32 channel, record_count, record_words;
    rtk_u32 operand, size, length; ///< where a column's values start, and what they are like
    rtk_u32 limit, scalar;
} rtk_effect_values;

RTK_INLINE rtk_u32 rtk_channel_of(const rtk_effect_buffers *b, const rtk_effect_values *v,
                                  rtk_u32 i)
{
    if (b->tags[i] == RTK_NO_EFFECT) {
        return RTK_NONE;
    }
    rtk_route route = b->routes[(rtk_u32)b->tags[i]];
    RTK_GLOBAL const rtk_u64 *operands = b->records + (rtk_u64)i * v->record_words + 1;
    return route.addressed && operands[0] == 0                         ? RTK_NONE
           : route.length != 0 && (rtk_u32)operands[1] >= route.length ? RTK_HOST_CHANNEL
                                                                       : route.channel;
}

RTK_ON_DEVICE(rtk_gpu_mark_channel, rtk_effect_buffers, rtk_effect_values)
{
    b->ranks[i] = rtk_channel_of(b, v, i) == v->channel;
}

/// Lists the host's effects, `length` words each: the record's number, its tag, and its start.
RTK_ON_DEVICE(rtk_gpu_list_commands, rtk_effect_buffers, rtk_effect_values)
{
    if (b->ranks[i] == b->ranks[i + 1]) {
        return;
    }
    RTK_GLOBAL rtk_u64 *entry = (RTK_GLOBAL rtk_u64 *)b->to + (rtk_u64)b->ranks[i] * v->length;
    rtk_u32 used = 1 + b->routes[(rtk_u32)b->tags[i]].operand_count;
    entry[0] = i;
    entry[1] = b->tags[i];
    for (rtk_u32 k = 0; k + 2 < v->length; k++) {
        entry[k + 2] = k < used ? b->records[(rtk_u64)i * v->record_words + k] : 0;
    }
}

/// Fills one column of the first `limit` new events. The operand RTK_NONE is the target.
RTK_ON_DEVICE(rtk_gpu_deliver, rtk_effect_buffers, rtk_effect_values)
{
    rtk_u64 row = b->ranks[i];
    if (row == b->ranks[i + 1] || row >= v->limit) {
        return;
    }
    rtk_bool addressed = b->routes[(rtk_u32)b->tags[i]].addressed;
    RTK_GLOBAL const rtk_u64 *operands = b->records + (rtk_u64)i * v->record_words + 1;
    for (rtk_u32 k = 0; k < v->length; k++) {
        rtk_store_in(b->to, v->size, row * v->length + k,
                     v->operand != RTK_NONE ? operands[addressed + v->operand + k]
                     : addressed            ? operands[0]
                                            : 0);
    }
}

/// Keys each of the channel's deposits by its element of the column. Other records sort last.
RTK_ON_DEVICE(rtk_gpu_key_deposits, rtk_effect_buffers, rtk_effect_values)
{
    b->ranks[i] = i;
    b->keys[i] = RTK_U64_MAX;
    if (*b->failed == RTK_NONE && rtk_channel_of(b, v, i) == v->channel) {
        RTK_GLOBAL const rtk_u64 *operands = b->records + (rtk_u64)i * v->record_words + 1;
        b->keys[i] = (operands[0] & RTK_U32_MAX) * v->length + (rtk_u32)operands[1];
    }
}

/// The first of an element's deposits adds them all, in order.
#define RTK_DEFINE_DEPOSIT(name, sum)                                                              \
    RTK_ON_DEVICE(name, rtk_effect_buffers, rtk_effect_values)                                     \
    {                                                                                              \
        rtk_u64 key = b->keys[i];                                                                  \
        if (key == RTK_U64_MAX || (i > 0 && b->keys[i - 1] == key)) {                              \
            return;                                                                                \
        }                                                                                          \
        rtk_u64 level = rtk_load(b->to, v->size, key);                                             \
        for (; i < v->record_count && b->keys[i] == key; i++) {                                    \
            rtk_u64 amount = b->records[(rtk_u64)b->ranks[i] * v->record_words + 3];               \
            level = sum;                                                                           \
        }                                                                                          \
        rtk_store_in(b->to, v->size, key, level);                                                  \
    }
#define RTK_PACKED_SUM(t) rtk_pack_##t(rtk_add_##t(rtk_unpack_##t(level), rtk_unpack_##t(amount)))

RTK_DEFINE_DEPOSIT(rtk_gpu_deposit, v->scalar == RTK_GPU_FX    ? RTK_PACKED_SUM(fx)
                                    : v->scalar == RTK_GPU_F32 ? RTK_PACKED_SUM(f32)
                                                               : level + amount)
#if RTK_HAS_F64
RTK_DEFINE_DEPOSIT(rtk_gpu_deposit_f64, RTK_PACKED_SUM(f64))
#endif

typedef struct rtk_gpu_column {
    rtk_u64 address;
    rtk_u32 size, length;
} rtk_gpu_column;

/// `from_column` of a move whose values are in the records, and of one that holds a new id.
#define RTK_FROM_RECORD RTK_NONE
#define RTK_FROM_ID (RTK_NONE - 1)

/// Fills `count` adjacent columns of one row. Columns are numbered through all the tables.
typedef struct rtk_move {
    rtk_u64 from; ///< a row in the low half and its place in `staged` in the high; a word; an id
    rtk_u32 from_column, to_column, to_row, count;
} rtk_move;

typedef struct rtk_move_buffers {
    RTK_GLOBAL rtk_u8 *memory; ///< null, which is where addresses count from
    RTK_GLOBAL const rtk_move *moves;
    RTK_GLOBAL const rtk_gpu_column *columns;
    RTK_GLOBAL const rtk_u64 *records;
    RTK_GLOBAL rtk_u64 *staged;
} rtk_move_buffers;

/// A row may move to where another still is, so all are lifted before any is put down.
RTK_ON_DEVICE(rtk_gpu_lift_rows, rtk_move_buffers, rtk_no_values)
{
    rtk_move move = b->moves[i];
    rtk_u64 at = move.from >> 32, row = move.from & RTK_U32_MAX;
    for (rtk_u32 c = 0; move.from_column < RTK_FROM_ID && c < move.count; c++) {
        rtk_gpu_column column = b->columns[move.from_column + c];
        for (rtk_u32 k = 0; k < column.length; k++) {
            b->staged[at++] =
                rtk_load(b->memory + column.address, column.size, row * column.length + k);
        }
    }
}

RTK_ON_DEVICE(rtk_gpu_put_rows, rtk_move_buffers, rtk_no_values)
{
    rtk_move move = b->moves[i];
    rtk_bool recorded = move.from_column == RTK_FROM_RECORD;
    rtk_u64 at = recorded ? move.from : move.from >> 32;
    for (rtk_u32 c = 0; c < move.count; c++) {
        rtk_gpu_column column = b->columns[move.to_column + c];
        for (rtk_u32 k = 0; k < column.length; k++, at++) {
            rtk_store_in(b->memory + column.address, column.size,
                         (rtk_u64)move.to_row * column.length + k,
                         move.from_column == RTK_FROM_ID ? move.from
                         : recorded                      ? b->records[at]
                                                         : b->staged[at]);
        }
    }
}

#endif

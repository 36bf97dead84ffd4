// The routines behind fill, scan, sort and reduce. None depends on the size of a work-group.
#ifndef RTK_CORE_PRIMITIVES_H
#define RTK_CORE_PRIMITIVES_H

#include "ops/routine.h"

#define RTK_RUN 256u
#define RTK_RUN_LANES 16u
#define RTK_SORT_RUN 512u
#define RTK_DIGIT_BITS 8u
#define RTK_DIGITS (1u << RTK_DIGIT_BITS)

typedef struct rtk_words {
    RTK_GLOBAL rtk_u32 *from, *to;
} rtk_words;

typedef struct rtk_word {
    rtk_u32 value;
} rtk_word;

RTK_INLINE rtk_u32 rtk_run_length(rtk_u32 run, rtk_u32 size, rtk_u32 count)
{
    return rtk_min_u32(count - run * size, size);
}

RTK_EACH_ITEM(rtk_fill_words, rtk_words, rtk_word, 1)
{
    b->to[i] = v->value;
}

/// Scans run `i` of `from` in place, and puts its sum in to[i].
RTK_EACH_ITEM(rtk_scan_runs, rtk_words, rtk_word, RTK_RUN * 4)
{
    RTK_GLOBAL rtk_u32 *run = b->from + (rtk_u64)i * RTK_RUN;
    rtk_u32 sum = 0;
    for (rtk_u32 k = 0, length = rtk_run_length(i, RTK_RUN, v->value); k < length; k++) {
        rtk_u32 value = run[k];
        run[k] = sum;
        sum += value;
    }
    b->to[i] = sum;
}

/// Adds the scanned sums of the runs to their values. The item after the last takes the total.
RTK_EACH_ITEM(rtk_scan_spread, rtk_words, rtk_word, 2)
{
    b->to[i] = i < v->value ? b->to[i] + b->from[i / RTK_RUN] : b->from[(i - 1) / RTK_RUN + 1];
}

RTK_EACH_ITEM(rtk_sum_runs, rtk_words, rtk_word, RTK_RUN)
{
    RTK_GLOBAL const float *run = (RTK_GLOBAL const float *)b->from + (rtk_u64)i * RTK_RUN;
    rtk_u32 length = rtk_run_length(i, RTK_RUN, v->value), k = 0;
    float lanes[RTK_RUN_LANES] = {0};
    for (; k + RTK_RUN_LANES <= length; k += RTK_RUN_LANES, run += RTK_RUN_LANES) {
        for (rtk_u32 lane = 0; lane < RTK_RUN_LANES; lane++) {
            lanes[lane] += run[lane];
        }
    }
    for (rtk_u32 lane = 0; lane < length - k; lane++) {
        lanes[lane] += run[lane];
    }
    for (rtk_u32 width = RTK_RUN_LANES / 2; width > 0; width /= 2) {
        for (rtk_u32 lane = 0; lane < width; lane++) {
            lanes[lane] += lanes[lane + width];
        }
    }
    ((RTK_GLOBAL float *)b->to)[i] = rtk_canonical_f32(lanes[0]);
}

#define RTK_DEFINE_EXTREME(name, choose, start)                                                    \
    RTK_EACH_ITEM(name, rtk_words, rtk_word, RTK_RUN)                                              \
    {                                                                                              \
        RTK_GLOBAL const rtk_u32 *run = b->from + (rtk_u64)i * RTK_RUN;                            \
        rtk_u32 best = start;                                                                      \
        for (rtk_u32 k = 0, length = rtk_run_length(i, RTK_RUN, v->value); k < length; k++) {      \
            best = choose(best, run[k]);                                                           \
        }                                                                                          \
        b->to[i] = best;                                                                           \
    }

RTK_DEFINE_EXTREME(rtk_min_runs, rtk_min_u32, RTK_U32_MAX)
RTK_DEFINE_EXTREME(rtk_max_runs, rtk_max_u32, 0)

typedef struct rtk_sort_buffers {
    RTK_GLOBAL rtk_u64 *keys, *sorted_keys;
    RTK_GLOBAL rtk_u32 *values, *sorted_values;
    RTK_GLOBAL rtk_u32 *starts; ///< by digit, then run
} rtk_sort_buffers;

typedef struct rtk_sort_pass {
    rtk_u32 count, runs;
    rtk_u32 shift, digits;
} rtk_sort_pass;

RTK_EACH_ITEM(rtk_sort_count, rtk_sort_buffers, rtk_sort_pass, RTK_SORT_RUN * 4)
{
    rtk_u32 counts[RTK_DIGITS];
    for (rtk_u32 digit = 0; digit < v->digits; digit++) {
        counts[digit] = 0;
    }
    rtk_u32 end = i * RTK_SORT_RUN + rtk_run_length(i, RTK_SORT_RUN, v->count);
    for (rtk_u32 k = i * RTK_SORT_RUN; k < end; k++) {
        counts[b->keys[k] >> v->shift & (v->digits - 1)]++;
    }
    for (rtk_u32 digit = 0; digit < v->digits; digit++) {
        b->starts[digit * v->runs + i] = counts[digit];
    }
}

RTK_EACH_ITEM(rtk_sort_move, rtk_sort_buffers, rtk_sort_pass, RTK_SORT_RUN * 8)
{
    rtk_u32 next[RTK_DIGITS];
    for (rtk_u32 digit = 0; digit < v->digits; digit++) {
        next[digit] = b->starts[digit * v->runs + i];
    }
    rtk_u32 end = i * RTK_SORT_RUN + rtk_run_length(i, RTK_SORT_RUN, v->count);
    for (rtk_u32 k = i * RTK_SORT_RUN; k < end; k++) {
        rtk_u64 key = b->keys[k];
        rtk_u32 at = next[key >> v->shift & (v->digits - 1)]++;
        b->sorted_keys[at] = key;
        b->sorted_values[at] = b->values[k];
    }
}

#endif

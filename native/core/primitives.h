// The routines behind fill, scan, sort and reduce. None depends on the size of a work-group.
#ifndef RTK_CORE_PRIMITIVES_H
#define RTK_CORE_PRIMITIVES_H

#include "ops/routine.h"

#define RTK_RUN 256u
#define RTK_RUN_LANES 16u
#define RTK_SORT_RUN 32u
#define RTK_MERGE_SHARE 16u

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
} rtk_sort_buffers;

typedef struct rtk_sort_pass {
    rtk_u32 count, width;
} rtk_sort_pass;

/// Puts pair `i` at its rank within its run of `width`.
RTK_EACH_ITEM(rtk_sort_runs, rtk_sort_buffers, rtk_sort_pass, RTK_SORT_RUN)
{
    rtk_u32 first = i - i % v->width, rank = first;
    rtk_u32 end = first + rtk_min_u32(v->count - first, v->width);
    rtk_u64 key = b->keys[i];
    for (rtk_u32 k = first; k < end; k++) {
        rank += (b->keys[k] < key) | ((b->keys[k] == key) & (k < i));
    }
    b->sorted_keys[rank] = key;
    b->sorted_values[rank] = b->values[i];
}

/// Makes one share of the merger of two sorted runs of `width`, after bisecting for where it
/// starts.
RTK_EACH_ITEM(rtk_merge_runs, rtk_sort_buffers, rtk_sort_pass, RTK_MERGE_SHARE * 16)
{
    rtk_u32 at = i * RTK_MERGE_SHARE, first = at / v->width / 2 * 2 * v->width;
    rtk_u32 middle = first + rtk_min_u32(v->count - first, v->width);
    rtk_u32 end = middle + rtk_min_u32(v->count - middle, v->width);
    rtk_u32 left = at - rtk_min_u32(at - first, end - middle), most = rtk_min_u32(at, middle);
    while (left < most) {
        rtk_u32 guess = left + (most - left) / 2;
        rtk_bool taken = b->keys[guess] <= b->keys[middle + (at - guess) - 1];
        left = taken ? guess + 1 : left;
        most = taken ? most : guess;
    }
    rtk_u32 right = middle + (at - left);
    for (rtk_u32 stop = at + rtk_min_u32(end - at, RTK_MERGE_SHARE); at < stop; at++) {
        rtk_bool from_left = right == end || (left < middle && b->keys[left] <= b->keys[right]);
        rtk_u32 from = from_left ? left : right;
        left += from_left;
        right += !from_left;
        b->sorted_keys[at] = b->keys[from];
        b->sorted_values[at] = b->values[from];
    }
}

#endif

// Between each cell's values in turn and a plane for each value, over which a plan vectorises.
#ifndef RTK_COLONY_PLANES_H
#define RTK_COLONY_PLANES_H

#include "ops/routine.h"

typedef struct rtk_plane_buffers {
    RTK_GLOBAL float *rows, *planes;
} rtk_plane_buffers;

typedef struct rtk_plane_values {
    rtk_u32 width;  ///< values to a cell
    rtk_u32 stride; ///< from one plane to the next
} rtk_plane_values;

RTK_EACH_ITEM(rtk_split_planes, rtk_plane_buffers, rtk_plane_values, 40)
{
    for (rtk_u64 k = 0; k < v->width; k++) {
        b->planes[k * v->stride + i] = b->rows[(rtk_u64)i * v->width + k];
    }
}

RTK_EACH_ITEM(rtk_join_planes, rtk_plane_buffers, rtk_plane_values, 40)
{
    for (rtk_u64 k = 0; k < v->width; k++) {
        b->rows[(rtk_u64)i * v->width + k] = b->planes[k * v->stride + i];
    }
}

#endif

// One step of a signal grid's levels: stability, transport, and the three integrators.
#ifndef RTK_COLONY_FIELD_H
#define RTK_COLONY_FIELD_H

#include "colony/colony.h"
#include "colony/parts.h"

/// What follows from a grid's parts, and room to work. All zeros is an empty one. All is cache.
typedef struct rtk_field_work {
    uint32_t known;           ///< a bit for each part that the members below reflect
    rtk_array openings, list; ///< see transport.h
    uint32_t list_size, margin;
    rtk_array outflows;
    double largest_outflow;
    float *largest_losses; ///< by signal
    rtk_array diagonal;
    float diagonal_time; ///< 0 if it is out of date
    rtk_array change;    ///< of each level, over the step
    rtk_array guess, moved, next, result;
    uint32_t iterations;
    float residual_rms;
} rtk_field_work;

/// A step in progress. The parts have been checked; the two pointers are into the device's memory.
typedef struct rtk_field_step {
    rtk_colony *colony;
    rtk_field_work *work;
    const rtk_parts *parts;
    const rtk_signal_grid *grid;
    const float *levels, *reaction;
    float dt;
} rtk_field_step;

/// Brings the work up to date with the parts, and refuses a dt that forward Euler cannot take.
rtk_status rtk_field_prepare(const rtk_field_step *step);
/// Puts in `change` what transport and reaction would do in dt at their present rates. The caller
/// then adds what the cells do.
rtk_status rtk_field_begin(const rtk_field_step *step);
/// Gives the new levels, in the device's memory, or refuses them. It changes no state.
rtk_status rtk_field_finish(const rtk_field_step *step, const float **levels);
void rtk_field_release(rtk_colony *colony, rtk_field_work *work);

#endif

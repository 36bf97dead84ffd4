// Conjugate gradients for (B'B + R) q = B'b. An item takes a group of bodies or of rows, and sums
// over it in order; row_routines.h gives the layout.
#ifndef RTK_COLONY_SOLVER_ROUTINES_H
#define RTK_COLONY_SOLVER_ROUTINES_H

#include "colony/bodies.h"

typedef struct rtk_solver_buffers {
    RTK_GLOBAL const rtk_body *bodies;
    RTK_GLOBAL const float *growth;
    rtk_known known;
    RTK_GLOBAL const rtk_quad *matrix;
    RTK_GLOBAL const float *targets;
    /// R's diagonal. Unless flat, that takes two quads, and two more hold a vector u: R = D - uu'.
    RTK_GLOBAL rtk_quad *drag;
    RTK_GLOBAL rtk_quad *solution, *residual, *direction;
    RTK_GLOBAL float *loads;                                      ///< by side of a row
    RTK_GLOBAL float *squares, *body_curvatures, *row_curvatures; ///< by group
    RTK_GLOBAL const rtk_tally *tally;
} rtk_solver_buffers;

typedef struct rtk_solver_values {
    rtk_u32 flat;
    rtk_u32 is_large; ///< the matrix is beyond the caches
    float factor;
} rtk_solver_values;

typedef struct rtk_drag_values {
    rtk_u32 flat, yields;
    float mu_a, gamma;
} rtk_drag_values;

/// A body's unknowns, or its side of a row.
typedef struct rtk_octet {
    rtk_quad level, rising;
} rtk_octet;

RTK_INLINE rtk_octet octet_of(rtk_quad level, rtk_quad rising)
{
    rtk_octet made = {level, rising};
    return made;
}

RTK_INLINE rtk_octet octet_at(RTK_GLOBAL const rtk_quad *from, rtk_u64 at, rtk_bool flat)
{
    return flat ? octet_of(from[at], quad_of(0.0f)) : octet_of(from[2 * at], from[2 * at + 1]);
}

RTK_INLINE void octet_put(RTK_GLOBAL rtk_quad *to, rtk_u64 at, rtk_octet value, rtk_bool flat)
{
    to[flat ? at : 2 * at] = value.level;
    if (!flat) {
        to[2 * at + 1] = value.rising;
    }
}

RTK_INLINE rtk_octet octet_sum(rtk_octet a, rtk_octet b)
{
    return octet_of(a.level + b.level, a.rising + b.rising);
}

RTK_INLINE rtk_octet octet_scaled(rtk_octet a, float factor)
{
    return octet_of(quad_scaled(a.level, factor), quad_scaled(a.rising, factor));
}

/// a + factor * b
RTK_INLINE rtk_octet octet_add(rtk_octet a, rtk_octet b, float factor)
{
    return octet_sum(a, octet_scaled(b, factor));
}

/// The terms of a dot product, in a quad.
RTK_INLINE rtk_quad octet_terms(rtk_octet a, rtk_octet b, rtk_bool flat)
{
    rtk_quad level = quad_times(a.level, b.level);
    return flat ? level : level + quad_times(a.rising, b.rising);
}

RTK_INLINE rtk_octet rtk_dragged(const rtk_solver_buffers *b, rtk_u64 body, rtk_octet motion,
                                 rtk_bool flat)
{
    rtk_octet diagonal = octet_at(b->drag, flat ? body : 2 * body, flat);
    rtk_octet force = octet_of(quad_times(diagonal.level, motion.level),
                               quad_times(diagonal.rising, motion.rising));
    if (flat) {
        return force;
    }
    rtk_octet axial = octet_at(b->drag, 2 * body + 1, 0);
    return octet_add(force, axial, -quad_sum(octet_terms(axial, motion, 0)));
}

RTK_INLINE rtk_octet rtk_push_of(const rtk_solver_buffers *b, rtk_u64 side, rtk_bool flat)
{
    return octet_scaled(octet_at(b->matrix, side, flat), b->loads[side]);
}

/// Adds to `force` what the loads of a body's rows put on it.
RTK_INLINE rtk_octet rtk_loaded(const rtk_solver_buffers *b, rtk_u64 body, rtk_octet force,
                                rtk_bool is_large, rtk_bool flat)
{
    // Four at a time, filled up with a side of padding: most bodies then take as many turns as the
    // one before, which a processor foresees.
    RTK_GLOBAL const rtk_u32 *sides = b->known.sides + b->known.starts[body];
    for (RTK_GLOBAL const rtk_u32 *end = b->known.sides + b->known.starts[body + 1]; sides < end;
         sides += 4) {
#if RTK_OPENCL
        (void)is_large;
#else
        for (rtk_u32 k = RTK_LOOK_AHEAD; is_large && k < RTK_LOOK_AHEAD + 4; k++) {
            __builtin_prefetch(b->matrix + (rtk_u64)sides[k] * (flat ? 1 : 2));
            __builtin_prefetch(b->loads + sides[k]);
        }
#endif
        rtk_octet first = octet_sum(rtk_push_of(b, sides[0], flat), rtk_push_of(b, sides[1], flat));
        rtk_octet second =
            octet_sum(rtk_push_of(b, sides[2], flat), rtk_push_of(b, sides[3], flat));
        force = octet_sum(force, octet_sum(first, second));
    }
    return force;
}

RTK_INLINE rtk_quad rtk_row_terms(const rtk_solver_buffers *b, RTK_GLOBAL const rtk_quad *vector,
                                  rtk_u64 row, rtk_bool flat)
{
    return octet_terms(octet_at(b->matrix, 2 * row, flat),
                       octet_at(vector, b->known.ends[2 * row], flat), flat) +
           octet_terms(octet_at(b->matrix, 2 * row + 1, flat),
                       octet_at(vector, b->known.ends[2 * row + 1], flat), flat);
}

/// Four rows of B times a vector.
RTK_INLINE rtk_quad rtk_row_products(const rtk_solver_buffers *b, RTK_GLOBAL const rtk_quad *vector,
                                     rtk_u64 row, rtk_bool flat)
{
    return quad_sums(rtk_row_terms(b, vector, row, flat), rtk_row_terms(b, vector, row + 1, flat),
                     rtk_row_terms(b, vector, row + 2, flat),
                     rtk_row_terms(b, vector, row + 3, flat));
}

RTK_INLINE void rtk_put_loads(const rtk_solver_buffers *b, rtk_u64 row, rtk_quad loads)
{
    RTK_GLOBAL rtk_quad *to = (RTK_GLOBAL rtk_quad *)(b->loads + 2 * row);
    to[0] = RTK_MIX(loads, 0, loads, 0, loads, 1, loads, 1);
    to[1] = RTK_MIX(loads, 2, loads, 2, loads, 3, loads, 3);
}

/// Defines a routine whose body is compiled once for flat colonies, and once for the others.
#define RTK_EACH_GROUP(name, cost)                                                                 \
    RTK_INLINE void name##_group(const rtk_solver_buffers *b, rtk_solver_values v, rtk_u32 i,      \
                                 rtk_bool flat);                                                   \
    RTK_EACH_ITEM(name, rtk_solver_buffers, rtk_solver_values, RTK_GROUP *(cost))                  \
    {                                                                                              \
        if (v->flat) {                                                                             \
            name##_group(b, *v, i, 1);                                                             \
        } else {                                                                                   \
            name##_group(b, *v, i, 0);                                                             \
        }                                                                                          \
    }                                                                                              \
    RTK_INLINE void name##_group(const rtk_solver_buffers *b,                                      \
                                 rtk_solver_values v __attribute__((unused)), rtk_u32 i,           \
                                 rtk_bool flat)

/// Sets R, and the solution to zero.
RTK_EACH_ITEM(rtk_start_solve, rtk_solver_buffers, rtk_drag_values, 30)
{
    rtk_body body = b->bodies[i];
    float radius = rtk_abs_f32(RTK_LANE(body.centre, 3)), square = rtk_mul_f32(radius, radius);
    float size = v->yields ? b->growth[i] : 2.0f * RTK_LANE(body.axis, 3);
    size += 2.0f * radius;
    float slide = rtk_div_f32(rtk_mul_f32(v->mu_a, size), v->gamma);
    float swing =
        rtk_div_f32(rtk_mul_f32(slide, rtk_mul_f32(size, size) + rtk_mul_f32(3.0f, square)), 12.0f);
    octet_put(b->solution, i, octet_of(quad_of(0.0f), quad_of(0.0f)), v->flat);
    octet_put(b->drag, v->flat ? i : 2 * (rtk_u64)i,
              octet_of(RTK_QUAD(slide, slide, swing, 1.0f), RTK_QUAD(swing, swing, slide, 0.0f)),
              v->flat);
    if (!v->flat) {
        // A rod always spins more easily than it swings.
        rtk_quad u =
            quad_scaled(body.axis, rtk_sqrt_f32(swing - rtk_mul_f32(slide, square) * 0.5f));
        octet_put(b->drag, 2 * (rtk_u64)i + 1,
                  octet_of(RTK_QUAD(0.0f, 0.0f, RTK_LANE(u, 2), 0.0f),
                           RTK_QUAD(RTK_LANE(u, 0), RTK_LANE(u, 1), 0.0f, 0.0f)),
                  0);
    }
}

/// loads = b - Bq. A `factor` of 0 says that q is zero.
RTK_EACH_GROUP(rtk_load_misfits, 32)
{
    for (rtk_u64 row = i * RTK_GROUP, end = row + RTK_GROUP; row < end; row += 4) {
        rtk_quad targets = *(RTK_GLOBAL const rtk_quad *)(b->targets + row);
        rtk_put_loads(b, row,
                      v.factor == 0.0f ? targets
                                       : targets - rtk_row_products(b, b->solution, row, flat));
    }
}

/// direction = residual = B' loads - Rq
RTK_EACH_GROUP(rtk_restart_solve, 140)
{
    rtk_quad squares = quad_of(0.0f), curvature = squares;
    for (rtk_u64 body = i * RTK_GROUP, end = body + RTK_GROUP; body < end; body++) {
        rtk_octet drag = rtk_dragged(b, body, octet_at(b->solution, body, flat), flat);
        rtk_octet residual =
            rtk_loaded(b, body, octet_of(-drag.level, -drag.rising), v.is_large, flat);
        octet_put(b->residual, body, residual, flat);
        octet_put(b->direction, body, residual, flat);
        squares += octet_terms(residual, residual, flat);
        curvature += octet_terms(residual, rtk_dragged(b, body, residual, flat), flat);
    }
    b->squares[i] = quad_sum(squares);
    b->body_curvatures[i] = quad_sum(curvature);
}

/// loads = B direction
RTK_EACH_GROUP(rtk_load_direction, 32)
{
    rtk_quad curvature = quad_of(0.0f);
    for (rtk_u64 row = i * RTK_GROUP, end = row + RTK_GROUP; row < end; row += 4) {
        rtk_quad loads = rtk_row_products(b, b->direction, row, flat);
        rtk_put_loads(b, row, loads);
        curvature += quad_times(loads, loads);
    }
    b->row_curvatures[i] = quad_sum(curvature);
}

/// Steps along the direction. `factor` is the sum of the residual's squares.
RTK_EACH_GROUP(rtk_advance_solve, 140)
{
    float curvature = b->tally->curvature;
    if (!(curvature > 0.0f && curvature <= 0x1.fffffep127f)) {
        return;
    }
    float stride = rtk_div_f32(v.factor, curvature);
    rtk_quad squares = quad_of(0.0f);
    for (rtk_u64 body = i * RTK_GROUP, end = body + RTK_GROUP; body < end; body++) {
        rtk_octet direction = octet_at(b->direction, body, flat);
        rtk_octet force =
            rtk_loaded(b, body, rtk_dragged(b, body, direction, flat), v.is_large, flat);
        rtk_octet residual = octet_add(octet_at(b->residual, body, flat), force, -stride);
        octet_put(b->solution, body,
                  octet_add(octet_at(b->solution, body, flat), direction, stride), flat);
        octet_put(b->residual, body, residual, flat);
        squares += octet_terms(residual, residual, flat);
    }
    b->squares[i] = quad_sum(squares);
}

/// direction = residual + factor * direction
RTK_EACH_GROUP(rtk_turn_solve, 30)
{
    rtk_quad curvature = quad_of(0.0f);
    for (rtk_u64 body = i * RTK_GROUP, end = body + RTK_GROUP; body < end; body++) {
        rtk_octet direction = octet_add(octet_at(b->residual, body, flat),
                                        octet_at(b->direction, body, flat), v.factor);
        octet_put(b->direction, body, direction, flat);
        curvature += octet_terms(direction, rtk_dragged(b, body, direction, flat), flat);
    }
    b->body_curvatures[i] = quad_sum(curvature);
}

#endif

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
    RTK_GLOBAL float *loads;                                      ///< by row
    RTK_GLOBAL float *squares, *body_curvatures, *row_curvatures; ///< by group
    RTK_GLOBAL const rtk_tally *tally;
} rtk_solver_buffers;

typedef struct rtk_solver_values {
    rtk_u32 flat;
    float factor;
} rtk_solver_values;

typedef struct rtk_drag_values {
    rtk_u32 flat, count, yields;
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

/// a + factor * b
RTK_INLINE rtk_octet octet_add(rtk_octet a, rtk_octet b, float factor)
{
    return octet_of(a.level + quad_scaled(b.level, factor),
                    a.rising + quad_scaled(b.rising, factor));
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

/// Adds to `force` what the loads of a body's rows put on it.
RTK_INLINE rtk_octet rtk_loaded(const rtk_solver_buffers *b, rtk_u32 body, rtk_octet force,
                                rtk_bool flat)
{
    for (rtk_u32 at = b->known.starts[body], end = b->known.starts[body + 1]; at < end; at++) {
        rtk_u32 side = b->known.sides[at];
        force = octet_add(force, octet_at(b->matrix, side, flat), b->loads[side / 2]);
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

/// Defines a routine whose body is compiled once for flat colonies, and once for the others.
#define RTK_EACH_GROUP(name, cost)                                                                 \
    RTK_INLINE void name##_group(const rtk_solver_buffers *b, float factor, rtk_u32 i,             \
                                 rtk_bool flat);                                                   \
    RTK_EACH_ITEM(name, rtk_solver_buffers, rtk_solver_values, RTK_GROUP *(cost))                  \
    {                                                                                              \
        if (v->flat) {                                                                             \
            name##_group(b, v->factor, i, 1);                                                      \
        } else {                                                                                   \
            name##_group(b, v->factor, i, 0);                                                      \
        }                                                                                          \
    }                                                                                              \
    RTK_INLINE void name##_group(const rtk_solver_buffers *b,                                      \
                                 float factor __attribute__((unused)), rtk_u32 i, rtk_bool flat)

/// Sets R, and the solution to zero.
RTK_EACH_ITEM(rtk_start_solve, rtk_solver_buffers, rtk_drag_values, 30)
{
    rtk_body body = b->bodies[i];
    float radius = rtk_abs_f32(RTK_LANE(body.centre, 3)), square = rtk_mul_f32(radius, radius);
    float size = v->yields && i < v->count ? b->growth[2 * i] : 2.0f * RTK_LANE(body.axis, 3);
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

/// loads = b - Bq
RTK_EACH_GROUP(rtk_load_misfits, 16)
{
    for (rtk_u32 row = i * RTK_GROUP; row < (i + 1) * RTK_GROUP; row += 4) {
        *(RTK_GLOBAL rtk_quad *)(b->loads + row) =
            *(RTK_GLOBAL const rtk_quad *)(b->targets + row) -
            rtk_row_products(b, b->solution, row, flat);
    }
}

/// direction = residual = B' loads - Rq
RTK_EACH_GROUP(rtk_restart_solve, 60)
{
    rtk_quad squares = quad_of(0.0f), curvature = squares;
    for (rtk_u32 body = i * RTK_GROUP; body < (i + 1) * RTK_GROUP; body++) {
        rtk_octet drag = rtk_dragged(b, body, octet_at(b->solution, body, flat), flat);
        rtk_octet residual = rtk_loaded(b, body, octet_of(-drag.level, -drag.rising), flat);
        octet_put(b->residual, body, residual, flat);
        octet_put(b->direction, body, residual, flat);
        squares += octet_terms(residual, residual, flat);
        curvature += octet_terms(residual, rtk_dragged(b, body, residual, flat), flat);
    }
    b->squares[i] = quad_sum(squares);
    b->body_curvatures[i] = quad_sum(curvature);
}

/// loads = B direction
RTK_EACH_GROUP(rtk_load_direction, 16)
{
    rtk_quad curvature = quad_of(0.0f);
    for (rtk_u32 row = i * RTK_GROUP; row < (i + 1) * RTK_GROUP; row += 4) {
        rtk_quad loads = rtk_row_products(b, b->direction, row, flat);
        *(RTK_GLOBAL rtk_quad *)(b->loads + row) = loads;
        curvature += quad_times(loads, loads);
    }
    b->row_curvatures[i] = quad_sum(curvature);
}

/// Steps along the direction. `factor` is the sum of the residual's squares.
RTK_EACH_GROUP(rtk_advance_solve, 60)
{
    float curvature = b->tally->curvature;
    if (!(curvature > 0.0f && curvature <= 0x1.fffffep127f)) {
        return;
    }
    float stride = rtk_div_f32(factor, curvature);
    rtk_quad squares = quad_of(0.0f);
    for (rtk_u32 body = i * RTK_GROUP; body < (i + 1) * RTK_GROUP; body++) {
        rtk_octet direction = octet_at(b->direction, body, flat);
        rtk_octet force = rtk_loaded(b, body, rtk_dragged(b, body, direction, flat), flat);
        rtk_octet residual = octet_add(octet_at(b->residual, body, flat), force, -stride);
        octet_put(b->solution, body,
                  octet_add(octet_at(b->solution, body, flat), direction, stride), flat);
        octet_put(b->residual, body, residual, flat);
        squares += octet_terms(residual, residual, flat);
    }
    b->squares[i] = quad_sum(squares);
}

/// direction = residual + factor * direction
RTK_EACH_GROUP(rtk_turn_solve, 12)
{
    rtk_quad curvature = quad_of(0.0f);
    for (rtk_u32 body = i * RTK_GROUP; body < (i + 1) * RTK_GROUP; body++) {
        rtk_octet direction = octet_add(octet_at(b->residual, body, flat),
                                        octet_at(b->direction, body, flat), factor);
        octet_put(b->direction, body, direction, flat);
        curvature += octet_terms(direction, rtk_dragged(b, body, direction, flat), flat);
    }
    b->body_curvatures[i] = quad_sum(curvature);
}

#endif

// Conjugate gradients for (B'B + R) q = B'b. An item takes a group of bodies or of rows, and sums
// over it in order; row_routines.h gives the layout. A wide holds the quads of RTK_QUADS of them.
#ifndef RTK_COLONY_SOLVER_ROUTINES_H
#define RTK_COLONY_SOLVER_ROUTINES_H

#include "colony/bodies.h"

typedef struct rtk_solver_buffers {
    RTK_GLOBAL const rtk_body *bodies;
    RTK_GLOBAL const float *growth;
    rtk_known known;
    RTK_GLOBAL const rtk_quad *matrix;
    /// The matrix again, in the order in which the bodies read it, and the row of each side there.
    RTK_GLOBAL rtk_quad *transpose;
    RTK_GLOBAL rtk_u32 *rows;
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
    rtk_u32 flat, yields;
    float mu_a, gamma;
} rtk_drag_values;

/// Bodies' unknowns, or their sides of rows. A flat colony never reads `rising`.
typedef struct rtk_octet {
    rtk_wide level, rising;
} rtk_octet;

RTK_INLINE rtk_octet octet_of(rtk_wide level, rtk_wide rising)
{
    rtk_octet made = {level, rising};
    return made;
}

/// From two wides, `gap` apart.
RTK_INLINE rtk_octet octet_in(RTK_GLOBAL const rtk_quad *from, rtk_u32 gap, rtk_bool flat)
{
    RTK_GLOBAL const rtk_wide *wides = (RTK_GLOBAL const rtk_wide *)from;
    return octet_of(wides[0], flat ? wide_of(0.0f) : wides[gap]);
}

/// From a vector that has one or two quads for each body.
RTK_INLINE rtk_octet octet_at(RTK_GLOBAL const rtk_quad *from, rtk_u64 body, rtk_bool flat)
{
    return flat ? octet_in(from + body, 0, 1)
                : octet_of(quads_at(from + 2 * body, 2), quads_at(from + 2 * body + 1, 2));
}

RTK_INLINE void octet_put(RTK_GLOBAL rtk_quad *to, rtk_u64 body, rtk_octet value, rtk_bool flat)
{
    if (flat) {
        *(RTK_GLOBAL rtk_wide *)(to + body) = value.level;
    } else {
        put_quads(to + 2 * body, 2, value.level);
        put_quads(to + 2 * body + 1, 2, value.rising);
    }
}

RTK_INLINE rtk_octet octet_sum(rtk_octet a, rtk_octet b)
{
    return octet_of(a.level + b.level, a.rising + b.rising);
}

RTK_INLINE rtk_octet octet_scaled(rtk_octet a, rtk_wide factor)
{
    return octet_of(times(a.level, factor), times(a.rising, factor));
}

/// a + factor * b
RTK_INLINE rtk_octet octet_add(rtk_octet a, rtk_octet b, rtk_wide factor)
{
    return octet_sum(a, octet_scaled(b, factor));
}

/// The terms of each dot product, in a quad.
RTK_INLINE rtk_wide octet_terms(rtk_octet a, rtk_octet b, rtk_bool flat)
{
    rtk_wide level = times(a.level, b.level);
    return flat ? level : level + times(a.rising, b.rising);
}

RTK_INLINE rtk_octet rtk_dragged(const rtk_solver_buffers *b, rtk_u64 body, rtk_octet motion,
                                 rtk_bool flat)
{
    if (flat) {
        return octet_scaled(motion, octet_at(b->drag, body, 1).level);
    }
    RTK_GLOBAL const rtk_quad *drag = b->drag + 4 * body;
    rtk_octet force = octet_of(times(quads_at(drag, 4), motion.level),
                               times(quads_at(drag + 1, 4), motion.rising));
    rtk_octet axial = octet_of(quads_at(drag + 2, 4), quads_at(drag + 3, 4));
    rtk_wide terms = octet_terms(axial, motion, 0);
    return octet_add(force, axial, -quad_sums(terms, terms, terms, terms));
}

RTK_INLINE rtk_octet rtk_push_of(const rtk_solver_buffers *b, rtk_u64 at, rtk_bool flat)
{
    return octet_scaled(octet_in(b->transpose + (flat ? at : 2 * at), 1, flat),
                        quads_of(b->loads, b->rows + at));
}

/// Adds to `force` what the loads of their rows put on bodies. Padding can change only the sign of
/// a zero, which never reaches the solution, since that is a sum that starts at +0.
RTK_INLINE rtk_octet rtk_loaded(const rtk_solver_buffers *b, rtk_u64 body, rtk_octet force,
                                rtk_bool flat)
{
    for (rtk_u64 at = b->known.starts[body], end = b->known.starts[body + RTK_QUADS]; at < end;
         at += RTK_WIDTH) {
        rtk_octet first = octet_sum(rtk_push_of(b, at, flat), rtk_push_of(b, at + RTK_QUADS, flat));
        rtk_octet second = octet_sum(rtk_push_of(b, at + 2 * RTK_QUADS, flat),
                                     rtk_push_of(b, at + 3 * RTK_QUADS, flat));
        force = octet_sum(force, octet_sum(first, second));
    }
    return force;
}

/// Of one side of the rows `row + lane`, `row + lane + 4` and so on.
RTK_INLINE rtk_wide rtk_side_terms(const rtk_solver_buffers *b, RTK_GLOBAL const rtk_quad *vector,
                                   rtk_u64 row, rtk_u32 lane, rtk_u32 side, rtk_bool flat)
{
    const rtk_u64 size = flat ? 1 : 2;
    RTK_GLOBAL const rtk_u32 *ends = b->known.ends + 2 * row + side;
#define LEVEL(lane) vector[size * ends[2 * (lane)]]
#define RISING(lane) vector[size * ends[2 * (lane)] + 1]
    rtk_octet motion = octet_of(RTK_JOINED(LEVEL, lane), wide_of(0.0f));
    if (!flat) {
        motion.rising = RTK_JOINED(RISING, lane);
    }
#undef LEVEL
#undef RISING
    RTK_GLOBAL const rtk_quad *sides = b->matrix + (2 * row + side * RTK_WIDTH) * size;
    return octet_terms(octet_in(sides + lane * RTK_QUADS, 4, flat), motion, flat);
}

/// RTK_WIDTH rows of B times a vector.
RTK_INLINE rtk_wide rtk_row_products(const rtk_solver_buffers *b, RTK_GLOBAL const rtk_quad *vector,
                                     rtk_u64 row, rtk_bool flat)
{
#define TERMS(lane)                                                                                \
    rtk_side_terms(b, vector, row, lane, 0, flat) + rtk_side_terms(b, vector, row, lane, 1, flat)
    return quad_sums(TERMS(0), TERMS(1), TERMS(2), TERMS(3));
#undef TERMS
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
    RTK_GLOBAL rtk_quad *solution = b->solution + (rtk_u64)i * (v->flat ? 1 : 2);
    RTK_GLOBAL rtk_quad *drag = b->drag + (rtk_u64)i * (v->flat ? 1 : 4);
    solution[0] = quad_of(0.0f);
    drag[0] = RTK_QUAD(slide, slide, swing, 1.0f);
    if (!v->flat) {
        // A rod always spins more easily than it swings.
        rtk_quad u =
            quad_scaled(body.axis, rtk_sqrt_f32(swing - rtk_mul_f32(slide, square) * 0.5f));
        solution[1] = quad_of(0.0f);
        drag[1] = RTK_QUAD(swing, swing, slide, 0.0f);
        drag[2] = RTK_QUAD(0.0f, 0.0f, RTK_LANE(u, 2), 0.0f);
        drag[3] = RTK_QUAD(RTK_LANE(u, 0), RTK_LANE(u, 1), 0.0f, 0.0f);
    }
}

/// Every iteration then reads the sides in order, those of RTK_QUADS bodies in each wide.
RTK_EACH_GROUP(rtk_transpose_matrix, 140)
{
    for (rtk_u64 body = i * RTK_GROUP, end = body + RTK_GROUP; body < end; body += RTK_QUADS) {
        const rtk_u64 start = b->known.starts[body], length = b->known.starts[body + 1] - start;
        for (rtk_u64 k = 0; k < length; k++) {
            rtk_u64 at = start + k * RTK_QUADS;
            for (rtk_u32 quad = 0; quad < RTK_QUADS; quad++) {
                rtk_u32 side = b->known.sides[start + quad * length + k];
                RTK_GLOBAL const rtk_quad *from = b->matrix + rtk_place_of_side(side, flat);
                RTK_GLOBAL rtk_quad *to = b->transpose + (flat ? at : 2 * at) + quad;
                b->rows[at + quad] = side / 2;
                to[0] = from[0];
                if (!flat) {
                    to[RTK_QUADS] = from[RTK_WIDTH];
                }
            }
        }
    }
}

/// loads = b - Bq. A `factor` of 0 says that q is zero.
RTK_EACH_GROUP(rtk_load_misfits, 32)
{
    for (rtk_u64 row = i * RTK_GROUP, end = row + RTK_GROUP; row < end; row += RTK_WIDTH) {
        rtk_wide targets = wide_at(b->targets + row);
        *(RTK_GLOBAL rtk_wide *)(b->loads + row) =
            v.factor == 0.0f ? targets : targets - rtk_row_products(b, b->solution, row, flat);
    }
}

/// direction = residual = B' loads - Rq
RTK_EACH_GROUP(rtk_restart_solve, 140)
{
    rtk_quad squares = quad_of(0.0f), curvature = squares;
    for (rtk_u64 body = i * RTK_GROUP, end = body + RTK_GROUP; body < end; body += RTK_QUADS) {
        rtk_octet drag = rtk_dragged(b, body, octet_at(b->solution, body, flat), flat);
        rtk_octet residual = rtk_loaded(b, body, octet_of(-drag.level, -drag.rising), flat);
        octet_put(b->residual, body, residual, flat);
        octet_put(b->direction, body, residual, flat);
        squares = add_quads(squares, octet_terms(residual, residual, flat));
        curvature =
            add_quads(curvature, octet_terms(residual, rtk_dragged(b, body, residual, flat), flat));
    }
    b->squares[i] = quad_sum(squares);
    b->body_curvatures[i] = quad_sum(curvature);
}

/// loads = B direction
RTK_EACH_GROUP(rtk_load_direction, 32)
{
    rtk_quad curvature = quad_of(0.0f);
    for (rtk_u64 row = i * RTK_GROUP, end = row + RTK_GROUP; row < end; row += RTK_WIDTH) {
        rtk_wide loads = rtk_row_products(b, b->direction, row, flat);
        *(RTK_GLOBAL rtk_wide *)(b->loads + row) = loads;
        curvature = add_quads(curvature, times(loads, loads));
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
    rtk_wide stride = wide_of(rtk_div_f32(v.factor, curvature));
    rtk_quad squares = quad_of(0.0f);
    for (rtk_u64 body = i * RTK_GROUP, end = body + RTK_GROUP; body < end; body += RTK_QUADS) {
        rtk_octet direction = octet_at(b->direction, body, flat);
        rtk_octet force = rtk_loaded(b, body, rtk_dragged(b, body, direction, flat), flat);
        rtk_octet residual = octet_add(octet_at(b->residual, body, flat), force, -stride);
        octet_put(b->solution, body,
                  octet_add(octet_at(b->solution, body, flat), direction, stride), flat);
        octet_put(b->residual, body, residual, flat);
        squares = add_quads(squares, octet_terms(residual, residual, flat));
    }
    b->squares[i] = quad_sum(squares);
}

/// direction = residual + factor * direction
RTK_EACH_GROUP(rtk_turn_solve, 30)
{
    rtk_quad curvature = quad_of(0.0f);
    for (rtk_u64 body = i * RTK_GROUP, end = body + RTK_GROUP; body < end; body += RTK_QUADS) {
        rtk_octet direction = octet_add(octet_at(b->residual, body, flat),
                                        octet_at(b->direction, body, flat), wide_of(v.factor));
        octet_put(b->direction, body, direction, flat);
        curvature = add_quads(curvature,
                              octet_terms(direction, rtk_dragged(b, body, direction, flat), flat));
    }
    b->body_curvatures[i] = quad_sum(curvature);
}

#endif

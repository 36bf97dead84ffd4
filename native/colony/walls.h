// Where a rod touches a constraint. Vectors are quads whose fourth lane is zero.
#ifndef RTK_COLONY_WALLS_H
#define RTK_COLONY_WALLS_H

#include "colony/bodies.h"

#define RTK_TERNARY_ROUNDS 40

/// As rtk_constraint_kind.
enum {
    RTK_PLANE,
    RTK_SPHERE,
    RTK_BOX,
    RTK_CYLINDER
};

/// Places on a rod.
enum {
    RTK_NEGATIVE_END,
    RTK_POSITIVE_END,
    RTK_INTERIOR
};

typedef struct rtk_wall {
    rtk_quad origin, shape;
    rtk_u32 kind, inside;
    float coefficient;
    rtk_u32 unused;
} rtk_wall;

/// A signed distance, and the direction in which it rises.
typedef struct rtk_slope {
    rtk_quad up;
    float height;
} rtk_slope;

RTK_INLINE rtk_slope slope_of(float height, rtk_quad up)
{
    rtk_slope slope = {up, height};
    return slope;
}

/// The length of `offset` and its direction, which within `epsilon` of zero is +x.
RTK_INLINE rtk_slope radial_slope(rtk_quad offset, float epsilon)
{
    float size = rtk_sqrt_f32(quad_dot(offset, offset));
    return slope_of(size, size > epsilon ? quad_scaled(offset, rtk_div_f32(1.0f, size))
                                         : RTK_QUAD(1.0f, 0.0f, 0.0f, 0.0f));
}

RTK_INLINE float beyond(float offset, float limit)
{
    return offset - rtk_min_f32(rtk_max_f32(offset, -limit), limit);
}

RTK_INLINE float clearance_of(float offset, float limit)
{
    return limit - rtk_abs_f32(offset);
}

RTK_INLINE rtk_slope box_slope(rtk_quad offset, rtk_quad extents, float epsilon)
{
    rtk_slope outside = radial_slope(RTK_EACH_LANE(beyond, offset, extents), epsilon);
    if (outside.height > epsilon) {
        return outside;
    }
    rtk_quad room = RTK_EACH_LANE(clearance_of, offset, extents);
    float x = RTK_LANE(room, 0), y = RTK_LANE(room, 1), z = RTK_LANE(room, 2);
    rtk_bool by_x = x <= y && x <= z, by_y = !by_x && y <= z, by_z = !by_x && !by_y;
    float side = (by_x   ? RTK_LANE(offset, 0)
                  : by_y ? RTK_LANE(offset, 1)
                         : RTK_LANE(offset, 2)) < -epsilon
                     ? -1.0f
                     : 1.0f;
    return slope_of(-(by_x   ? x
                      : by_y ? y
                             : z),
                    RTK_QUAD(by_x ? side : 0.0f, by_y ? side : 0.0f, by_z ? side : 0.0f, 0.0f));
}

RTK_INLINE rtk_slope cylinder_slope(rtk_quad offset, rtk_quad shape, float epsilon)
{
    rtk_slope side =
        radial_slope(RTK_QUAD(RTK_LANE(offset, 0), RTK_LANE(offset, 1), 0.0f, 0.0f), epsilon);
    side.height -= RTK_LANE(shape, 0);
    float z = RTK_LANE(offset, 2);
    rtk_slope lid = slope_of(rtk_abs_f32(z) - RTK_LANE(shape, 2),
                             RTK_QUAD(0.0f, 0.0f, z >= 0.0f ? 1.0f : -1.0f, 0.0f));
    if (side.height > 0.0f && lid.height > 0.0f) {
        float size = rtk_sqrt_f32(rtk_mul_f32(side.height, side.height) +
                                  rtk_mul_f32(lid.height, lid.height));
        return slope_of(
            size, quad_scaled(quad_scaled(side.up, side.height) + quad_scaled(lid.up, lid.height),
                              rtk_div_f32(1.0f, size)));
    }
    return side.height >= lid.height ? side : lid;
}

/// How far a point, given from the wall's origin, is on the side where cells may be.
RTK_ROUTINE rtk_slope wall_slope(const rtk_wall *wall, rtk_quad offset, float epsilon)
{
    rtk_slope slope;
    if (wall->kind == RTK_PLANE) {
        return slope_of(quad_dot(offset, wall->shape), wall->shape);
    } else if (wall->kind == RTK_SPHERE) {
        slope = radial_slope(offset, epsilon);
        slope.height -= RTK_LANE(wall->shape, 0);
    } else if (wall->kind == RTK_BOX) {
        slope = box_slope(offset, wall->shape, epsilon);
    } else {
        slope = cylinder_slope(offset, wall->shape, epsilon);
    }
    return wall->inside ? slope_of(-slope.height, -slope.up) : slope;
}

/// A centreline, from the wall's origin.
typedef struct rtk_line {
    rtk_quad start, span;
} rtk_line;

RTK_INLINE float height_at(const rtk_wall *wall, rtk_line line, float t, float epsilon)
{
    return wall_slope(wall, line.start + quad_scaled(line.span, t), epsilon).height;
}

RTK_INLINE float unit_clamp(float t)
{
    return rtk_min_f32(rtk_max_f32(t, 0.0f), 1.0f);
}

/// The fraction of the way along a line at which it is nearest the shape.
RTK_ROUTINE float lowest_place(const rtk_wall *wall, rtk_line line, float epsilon)
{
    if (wall->kind == RTK_SPHERE) {
        float square = quad_dot(line.span, line.span);
        return square > rtk_mul_f32(epsilon, epsilon)
                   ? unit_clamp(rtk_div_f32(-quad_dot(line.start, line.span), square))
                   : 0.0f;
    }
    float low = 0.0f, high = 1.0f;
    for (int turn = 0; turn < RTK_TERNARY_ROUNDS; turn++) {
        float third = rtk_div_f32(high - low, 3.0f), left = low + third, right = high - third;
        float at_left = height_at(wall, line, left, epsilon);
        float at_right = height_at(wall, line, right, epsilon);
        low = at_left < at_right ? low : left;
        high = at_right < at_left ? high : right;
    }
    float places[8] = {0.0f, 1.0f, 0.5f, low, (low + high) * 0.5f, high};
    int count = 6;
    if (wall->kind == RTK_CYLINDER) {
        rtk_quad level = RTK_QUAD(RTK_LANE(line.span, 0), RTK_LANE(line.span, 1), 0.0f, 0.0f);
        float rise = RTK_LANE(line.span, 2), square = quad_dot(level, level);
        if (rtk_abs_f32(rise) > epsilon) {
            places[count++] = unit_clamp(rtk_div_f32(-RTK_LANE(line.start, 2), rise));
        }
        if (square > rtk_mul_f32(epsilon, epsilon)) {
            places[count++] = unit_clamp(rtk_div_f32(-quad_dot(line.start, level), square));
        }
    }
    float best = 0.0f, lowest = height_at(wall, line, 0.0f, epsilon);
    for (int k = 1; k < count; k++) {
        float height = height_at(wall, line, places[k], epsilon);
        if (height < lowest || (k >= 6 && height == lowest)) {
            best = places[k];
            lowest = height;
        }
    }
    return best;
}

typedef struct rtk_wall_touch {
    rtk_u32 active; ///< a bit for each place
    float interior; ///< how far along the rod that one is, from 0 to 1
} rtk_wall_touch;

RTK_INLINE rtk_line line_of(const rtk_wall *wall, rtk_body body)
{
    rtk_quad arm = quad_scaled(quad_point(body.axis), RTK_LANE(body.axis, 3));
    rtk_line line = {(quad_point(body.centre) - wall->origin) - arm, arm + arm};
    return line;
}

RTK_ROUTINE rtk_wall_touch wall_touch_of(const rtk_wall *wall, rtk_body body,
                                         rtk_contact_rules rules)
{
    rtk_line line = line_of(wall, body);
    float radius = rtk_abs_f32(RTK_LANE(body.centre, 3));
    float negative = height_at(wall, line, 0.0f, rules.epsilon);
    float positive = height_at(wall, line, 1.0f, rules.epsilon);
    rtk_wall_touch touch = {(rtk_u32)(negative - radius < rules.margin) |
                                (rtk_u32)(positive - radius < rules.margin) << 1,
                            0.0f};
    if (wall->kind == RTK_PLANE || wall->inside) {
        return touch;
    }
    touch.interior = lowest_place(wall, line, rules.epsilon);
    float lowest = height_at(wall, line, touch.interior, rules.epsilon);
    touch.active &= (rtk_u32)(rtk_abs_f32(negative - lowest) <= rules.epsilon) |
                    (rtk_u32)(rtk_abs_f32(positive - lowest) <= rules.epsilon) << 1;
    touch.active = !(lowest - radius < rules.margin) ? 0
                   : touch.active != 0               ? touch.active
                                                     : 1u << RTK_INTERIOR;
    return touch;
}

/// Whether the centre is so far off that no point of the rod can touch: a distance changes no
/// faster than the point moves. The slack covers roundings.
RTK_INLINE rtk_bool is_clear_of(const rtk_wall *wall, rtk_body body, rtk_contact_rules rules)
{
    float reach = RTK_LANE(body.axis, 3) + rtk_abs_f32(RTK_LANE(body.centre, 3)) + rules.margin;
    float height = wall_slope(wall, quad_point(body.centre) - wall->origin, rules.epsilon).height;
    return height > (reach + rules.epsilon) * 1.25f;
}

#endif

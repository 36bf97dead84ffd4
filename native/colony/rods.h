// Where two rods touch, for RTK_WIDTH pairs at a time. Points are relative to the first centre.
// `flat` is a constant that leaves out the z terms, for rods in which they are all zero.
#ifndef RTK_COLONY_RODS_H
#define RTK_COLONY_RODS_H

#include "colony/bodies.h"

typedef struct rtk_wide3 {
    rtk_wide x, y, z;
} rtk_wide3;

RTK_INLINE rtk_wide3 vector_of(rtk_wide x, rtk_wide y, rtk_wide z)
{
    rtk_wide3 made = {x, y, z};
    return made;
}

RTK_INLINE rtk_wide3 minus(rtk_wide3 a, rtk_wide3 b)
{
    return vector_of(a.x - b.x, a.y - b.y, a.z - b.z);
}

RTK_INLINE rtk_wide3 scaled(rtk_wide3 a, rtk_wide factor)
{
    return vector_of(times(a.x, factor), times(a.y, factor), times(a.z, factor));
}

RTK_INLINE rtk_wide3 along(rtk_wide3 from, rtk_wide3 direction, rtk_wide amount)
{
    rtk_wide3 offset = scaled(direction, amount);
    return vector_of(from.x + offset.x, from.y + offset.y, from.z + offset.z);
}

RTK_INLINE rtk_wide inner(rtk_wide3 a, rtk_wide3 b, rtk_bool flat)
{
    rtk_wide level = times(a.x, b.x) + times(a.y, b.y);
    return flat ? level : level + times(a.z, b.z);
}

RTK_INLINE rtk_wide3 outer(rtk_wide3 a, rtk_wide3 b)
{
    return vector_of(times(a.y, b.z) - times(a.z, b.y), times(a.z, b.x) - times(a.x, b.z),
                     times(a.x, b.y) - times(a.y, b.x));
}

RTK_INLINE rtk_wide3 pick_vector(rtk_mask which, rtk_wide3 yes, rtk_wide3 no)
{
    return vector_of(pick(which, yes.x, no.x), pick(which, yes.y, no.y), pick(which, yes.z, no.z));
}

typedef struct rtk_rod {
    rtk_wide3 axis;
    rtk_wide half_length, radius;
    rtk_mask moves;
} rtk_rod;

typedef struct rtk_rod_pair {
    rtk_rod first, second;
    rtk_wide3 offset; ///< of the second centre
} rtk_rod_pair;

RTK_INLINE rtk_rod rod_of(rtk_wide4 centre, rtk_wide4 axis)
{
    rtk_rod rod = {vector_of(axis.x, axis.y, axis.z), axis.w, magnitude(centre.w),
                   centre.w > wide_of(0)};
    return rod;
}

RTK_INLINE rtk_rod_pair pair_of(rtk_wide4 centre, rtk_wide4 axis, rtk_wide4 other_centre,
                                rtk_wide4 other_axis)
{
    rtk_rod_pair pair = {
        rod_of(centre, axis), rod_of(other_centre, other_axis),
        vector_of(other_centre.x - centre.x, other_centre.y - centre.y, other_centre.z - centre.z)};
    return pair;
}

/// Both ways in which a pair may touch, as distances along the first rod and a gap between the
/// centrelines.
typedef struct rtk_approach {
    rtk_mask two_points;
    rtk_wide low, high; ///< the stretch that lies beside the second rod
    rtk_wide nearest;
    rtk_wide3 gap;
} rtk_approach;

RTK_INLINE rtk_approach approach_of(rtk_rod_pair pair, rtk_contact_rules rules, rtk_bool flat)
{
    const rtk_wide zero = wide_of(0), one = wide_of(1), epsilon = wide_of(rules.epsilon);
    rtk_rod a = pair.first, b = pair.second;
    rtk_wide a_length = a.half_length + a.half_length, b_length = b.half_length + b.half_length;
    rtk_approach found;

    rtk_wide cosine = lesser(magnitude(inner(a.axis, b.axis, flat)), one);
    rtk_wide middle = inner(pair.offset, a.axis, flat), shadow = times(cosine, b.half_length);
    found.low = greater(-a.half_length, middle - shadow);
    found.high = lesser(a.half_length, middle + shadow);
    found.two_points = (root(one - times(cosine, cosine)) <= wide_of(rules.parallel_sine)) &
                       (lesser(lesser(a_length, b_length), found.high - found.low) > epsilon);

    rtk_wide3 u = scaled(a.axis, a_length), v = scaled(b.axis, b_length);
    rtk_wide3 w = minus(scaled(b.axis, b.half_length), along(pair.offset, a.axis, a.half_length));
    rtk_wide uu = inner(u, u, flat), uv = inner(u, v, flat), vv = inner(v, v, flat);
    rtk_wide uw = inner(u, w, flat), vw = inner(v, w, flat);
    rtk_mask a_is_long = uu > times(epsilon, epsilon), b_is_long = vv > times(epsilon, epsilon);
    rtk_wide area = times(uu, vv) - times(uv, uv);
    rtk_mask askew = (area > times(wide_of(0x1p-23f), times(uu, vv))) & a_is_long & b_is_long;
    rtk_wide s = only_where(askew, within(over(times(uv, vw) - times(uw, vv), area), zero, one));
    rtk_wide free_t = over(times(s, uv) + vw, vv);
    rtk_wide t = only_where(b_is_long, within(free_t, zero, one));
    rtk_wide redone = only_where(a_is_long, within(over(times(t, uv) - uw, uu), zero, one));
    s = pick(b_is_long & (t == free_t), s, redone);
    found.nearest = times(s, a_length) - a.half_length;
    found.gap = minus(scaled(v, t), along(w, u, s));
    return found;
}

/// From a point of the first centreline to the nearest of the second.
RTK_INLINE rtk_wide3 gap_at(rtk_rod_pair pair, rtk_wide place, rtk_bool flat)
{
    rtk_wide3 to_centre = minus(pair.offset, scaled(pair.first.axis, place));
    rtk_wide limit = pair.second.half_length;
    return along(to_centre, pair.second.axis,
                 within(-inner(to_centre, pair.second.axis, flat), -limit, limit));
}

RTK_INLINE rtk_wide size_of(rtk_wide3 a, rtk_bool flat)
{
    return root(inner(a, a, flat));
}

/// A bit for each pair that has a contact of ordinal 0, and from bit 16 on likewise for ordinal 1.
RTK_INLINE rtk_u32 touching(rtk_rod_pair pair, rtk_contact_rules rules, rtk_bool flat)
{
    rtk_approach near = approach_of(pair, rules, flat);
    rtk_wide radii = pair.first.radius + pair.second.radius, margin = wide_of(rules.margin);
    rtk_wide3 gap = pick_vector(near.two_points, gap_at(pair, near.low, flat), near.gap);
    rtk_mask first = size_of(gap, flat) - radii < margin;
    rtk_mask second = size_of(gap_at(pair, near.high, flat), flat) - radii < margin;
    return lanes_of(first) | lanes_of(second & near.two_points) << 16;
}

/// A direction for rods whose centrelines meet. Rods in one plane part within it.
RTK_ROUTINE rtk_wide3 way_out(rtk_rod_pair pair, rtk_wide epsilon)
{
    const rtk_wide zero = wide_of(0), one = wide_of(1);
    rtk_wide3 a = pair.first.axis;
    rtk_wide x = magnitude(a.x), y = magnitude(a.y), z = magnitude(a.z);
    rtk_mask by_x = (x <= y) & (x <= z), by_y = ~by_x & (y <= z);
    rtk_wide3 way = outer(a, vector_of(only_where(by_x, one), only_where(by_y, one),
                                       only_where(~(by_x | by_y), one)));
    rtk_wide3 aside = minus(pair.offset, scaled(a, inner(pair.offset, a, 0)));
    way = pick_vector(size_of(aside, 0) > epsilon, aside, way);
    rtk_wide3 across = outer(a, pair.second.axis);
    way = pick_vector(size_of(across, 0) > epsilon, across, way);

    rtk_wide3 left = vector_of(-a.y, a.x, zero);
    left = pick_vector(inner(left, pair.offset, 1) < zero, vector_of(a.y, -a.x, zero), left);
    way = pick_vector((a.z == zero) & (pair.second.axis.z == zero) & (pair.offset.z == zero), left,
                      way);
    return scaled(way, over(one, size_of(way, 0)));
}

typedef struct rtk_touch {
    rtk_wide3 point, normal;
    rtk_wide separation;
    rtk_wide weight; ///< 0 for a second contact of a pair that has only one
} rtk_touch;

RTK_INLINE rtk_touch touch_of(rtk_rod_pair pair, rtk_mask is_second, rtk_contact_rules rules,
                              rtk_bool flat)
{
    rtk_approach near = approach_of(pair, rules, flat);
    rtk_wide beside = pick(is_second, near.high, near.low);
    rtk_wide3 gap = pick_vector(near.two_points, gap_at(pair, beside, flat), near.gap);
    rtk_wide size = size_of(gap, flat);
    rtk_touch touch;
    touch.normal = scaled(gap, over(wide_of(1), size));
    rtk_mask meets = ~(size > wide_of(rules.epsilon));
    if (lanes_of(meets) != 0) {
        touch.normal = pick_vector(meets, way_out(pair, wide_of(rules.epsilon)), touch.normal);
    }
    touch.point = along(scaled(pair.first.axis, pick(near.two_points, beside, near.nearest)),
                        touch.normal, pair.first.radius);
    touch.separation = size - (pair.first.radius + pair.second.radius);
    touch.weight =
        pick(near.two_points, wide_of(RTK_HALF_ROOT), only_where(~is_second, wide_of(1)));
    return touch;
}

#endif

// What the routines of mechanics share: cells and contacts as they lie in a device's memory.
#ifndef RTK_COLONY_BODIES_H
#define RTK_COLONY_BODIES_H

#include "colony/wide.h"

/// An item of a search takes this many cells; one of the solver twice as many cells or rows.
#define RTK_SEARCH_GROUP 16u
#define RTK_GROUP 32u

#define RTK_NOBODY 0xFFFFFFFFu
#define RTK_HALF_ROOT 0.70710678f

/// A cell. Bodies lie in the order of the first search's grid, so that neighbours are near in
/// memory. After them come ghosts, which are fixed and fill the last group; there is at least one.
typedef struct rtk_body {
    rtk_quad centre; ///< and the radius, negated for a fixed cell
    rtk_quad axis;   ///< and half the length
} rtk_body;

/// A contact is two bodies and a tag. The first has the lower id, and a wall's second is a ghost.
/// The tag holds the ordinal, or RTK_WALL + 4 * (the constraint's row) + the location.
#define RTK_WALL 0x80000000u

/// What the host reads back between launches.
typedef struct rtk_tally {
    rtk_u32 low[3];   ///< the least centre, as ordered bits
    rtk_u32 bad;      ///< the least slot of a cell that is not valid
    rtk_u32 squashed; ///< the least slot of a cell that overlaps another by more than a radius
    rtk_u32 high[3];
    rtk_u32 sizes;  ///< the sum over groups of the mean of their reaches' top bits
    rtk_u32 tilted; ///< whether an axis, or a wall's push, leaves the plane
    float squares, curvature;
} rtk_tally;

typedef struct rtk_count_values {
    rtk_u32 count;
} rtk_count_values;

typedef struct rtk_contact_rules {
    float margin, parallel_sine, epsilon;
} rtk_contact_rules;

/// The contacts so far, and those of each body. From starts[body] on, `sides` lists 2 * row + (1
/// for its second body). Bodies 2k and 2k + 1 have lists of one length, a multiple of four, filled
/// up with the last row, which is padding.
/// Beside them, and only if another search follows, `partners` has 2 * (the other body) + the
/// ordinal, or a wall's tag.
typedef struct rtk_known {
    RTK_GLOBAL const rtk_u32 *ends, *tags, *starts, *sides, *partners;
} rtk_known;

/// The tag of padding, which is no contact's.
#define RTK_PADDING (RTK_WALL + 3)
/// A look-up reads this many partners at a time, and so up to as many beyond the last.
#define RTK_PARTNER_RUN 16u

RTK_INLINE rtk_bool rtk_is_known(rtk_known known, rtk_u32 body, rtk_u32 partner)
{
    rtk_u32 at = known.starts[body], end = known.starts[body + 1];
    rtk_mask found = mask_of(0);
    do {
        for (rtk_u32 stop = at + RTK_PARTNER_RUN; at < stop; at += RTK_WIDTH) {
            found |= (mask_at(known.partners + at) == mask_of(partner)) &
                     (counting_from(at) < mask_of(end));
        }
    } while (at < end);
    return lanes_of(found) != 0;
}

/// Where the matrix holds the first quad of a side, counted in quads. For each RTK_WIDTH rows it
/// has four wides of their first sides, as transposed() orders them, and then four of their second.
/// Unless flat, each four are followed by four more, for the sides' second quads.
RTK_INLINE rtk_u64 rtk_place_of_side(rtk_u32 side, rtk_bool flat)
{
    rtk_u32 row = side / 2;
    return (rtk_u64)(row / RTK_WIDTH * 2 + side % 2) * (flat ? 1 : 2) * RTK_WIDTH +
           row % 4 * RTK_QUADS + row % RTK_WIDTH / 4;
}

/// The layout of rtk_contact.
typedef struct rtk_contact_record {
    rtk_u32 first, second, part;
    float point[3], normal[3], separation, weight;
} rtk_contact_record;

#endif

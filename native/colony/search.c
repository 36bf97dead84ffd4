// Finding contacts, and keeping those that a tick has seen.
#include <stdlib.h>
#include <string.h>

#include "colony/body_routines.h"
#include "colony/row_routines.h"
#include "colony/search_routines.h"
#include "colony/state.h"
#include "colony/workshop.h"

// The sides of a bin, in typical reaches. A run of bins along x is one stretch of memory, so there
// a fine division costs nothing.
#define BIN_LENGTH 0.75f
#define BIN_WIDTH 2.0f
#define BINS_PER_CELL 8u
// Pairs within this many typical reaches of touching are listed for a tick's later searches.
#define SKIN 0.3f
// Bodies that outrun this many lists in a tick are served better by the grid.
#define MAX_LISTS 2u
#define MAX_GROUP_ROOM 4000u
#define MAX_ROWS (1u << 29)
#define MAX_WALLS (1u << 28)

_Static_assert(sizeof(rtk_contact_record) == sizeof(rtk_contact), "a host's copy is the device's");

// Places in a list of keys, by key: those of key k lie in order from members[starts[k]] on.
typedef struct grouping {
    const uint32_t *keys;
    uint32_t count, key_count;
    uint32_t is_padded, filler; ///< as rtk_known's sides are
    rtk_bench starts, members;
} grouping;

// Counting notes each place's rank among those of its key, so that placing waits for no counter.
static void group_on_host(const grouping *job, uint32_t *restrict ranks, uint32_t *restrict starts,
                          uint32_t *restrict members)
{
    const uint32_t *restrict keys = job->keys;
    const uint32_t count = job->count, key_count = job->key_count;
    uint32_t total = 0;
    memset(starts, 0, ((size_t)key_count + 1) * sizeof *starts);
    for (uint32_t i = 0; i < count; i++) {
        ranks[i] = starts[keys[i]]++;
    }
    if (job->is_padded) {
        for (uint32_t key = 0; key < key_count; key += 2) {
            uint32_t size = rtk_shared_length(starts[key], starts[key + 1]);
            starts[key] = total;
            starts[key + 1] = total + size;
            total += 2 * size;
        }
    } else {
        for (uint32_t key = 0; key < key_count; key++) {
            uint32_t size = starts[key];
            starts[key] = total;
            total += size;
        }
    }
    starts[key_count] = total;
    for (uint32_t at = 0, filler = job->filler; job->is_padded && at < total; at++) {
        members[at] = filler;
    }
    for (uint32_t i = 0; i < count; i++) {
        members[starts[keys[i]] + ranks[i]] = i;
    }
}

static rtk_status group(rtk_colony *colony, const grouping *job)
{
    rtk_engine *engine = colony->engine;
    uint32_t count = job->count, key_count = job->key_count;
    size_t room = job->is_padded ? 2 * (size_t)count + 3 * (size_t)key_count : count;
    RTK_COLONY_TRY(rtk_bench_take(colony, job->starts, (size_t)key_count + 1, sizeof(uint32_t)));
    RTK_COLONY_TRY(rtk_bench_take(colony, job->members, room, sizeof(uint32_t)));
    rtk_group_buffers buffers = {.keys = job->keys,
                                 .starts = rtk_bench_of(colony, job->starts),
                                 .members = rtk_bench_of(colony, job->members)};
    if (rtk_compute_is_host(engine)) {
        RTK_COLONY_TRY(rtk_compute_wait(engine));
        RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_SORTED, count, sizeof(uint32_t)));
        group_on_host(job, rtk_bench_of(colony, RTK_BENCH_SORTED), buffers.starts, buffers.members);
        return RTK_OK;
    }
    RTK_COLONY_TRY(
        rtk_bench_take(colony, RTK_BENCH_SORTED, 3 * (size_t)count + key_count, sizeof(uint32_t)));
    buffers.sorted = rtk_bench_of(colony, RTK_BENCH_SORTED);
    buffers.places = (uint32_t *)(buffers.sorted + count);
    buffers.firsts = buffers.places + count;
    const rtk_group_values values = {count, job->is_padded, job->filler};
    rtk_widen_keys(engine, count, &buffers, NULL);
    rtk_compute_sort(engine, buffers.sorted, buffers.places, count,
                     32 - (uint32_t)__builtin_clz(key_count));
    rtk_size_groups(engine, key_count, &buffers, &values);
    rtk_compute_scan(engine, buffers.starts, key_count);
    rtk_fill_groups(engine, key_count, &buffers, &values);
    return RTK_OK;
}

static float typical_reach(const rtk_workshop *shop)
{
    uint32_t size = shop->tally.sizes / rtk_groups_of(shop->count, RTK_SURVEY_GROUP);
    return rtk_unpack_f32(rtk_max_u32(size, 8) << RTK_SIZE_SHIFT) + shop->settings.contact_margin;
}

static rtk_bins bins_for(const rtk_workshop *shop)
{
    const rtk_tally *tally = &shop->tally;
    float reach = typical_reach(shop);
    rtk_bins bins = {0};
    for (uint32_t axis = 0; axis < 3; axis++) {
        bins.origin[axis] = rtk_unordered(tally->low[axis]);
        bins.scale[axis] = 1 / (reach * (axis == 0 ? BIN_LENGTH : BIN_WIDTH));
        for (uint32_t last = rtk_bin_of(bins, axis, rtk_unordered(tally->high[axis])); last > 0;
             last /= 2) {
            bins.bits[axis]++;
        }
    }
    uint32_t *bits = bins.bits;
    while (bits[0] + bits[1] + bits[2] > 30 ||
           1u << (bits[0] + bits[1] + bits[2]) > shop->count * BINS_PER_CELL) {
        bits[bits[0] > bits[1] && bits[0] > bits[2] ? 0 : bits[1] > bits[2] ? 1 : 2]--;
    }
    return bins;
}

rtk_status rtk_search_bin(rtk_colony *colony, const rtk_body *bodies)
{
    const rtk_workshop *shop = colony->workshop;
    const rtk_bins bins = bins_for(shop);
    RTK_COLONY_TRY(
        rtk_bench_take(colony, RTK_BENCH_COUNTS, (size_t)shop->count + 1, sizeof(uint32_t)));
    const rtk_bin_buffers buffers = {.bodies = bodies,
                                     .keys = rtk_bench_of(colony, RTK_BENCH_COUNTS)};
    rtk_bin_bodies(colony->engine, shop->count, &buffers, &bins);
    uint32_t bin_count = 1u << (bins.bits[0] + bins.bits[1] + bins.bits[2]);
    return group(colony, &(grouping){buffers.keys, shop->count, bin_count, false, 0,
                                     RTK_BENCH_BIN_STARTS, RTK_BENCH_MEMBERS});
}

static rtk_status refuse_rows(rtk_colony *colony)
{
    return rtk_colony_no_memory(colony, "the contacts of cells that overlap so much");
}

static rtk_status reserve_rows(rtk_colony *colony, uint32_t more)
{
    rtk_workshop *shop = colony->workshop;
    if (more > MAX_ROWS - shop->rows) {
        return refuse_rows(colony);
    }
    size_t room = (size_t)shop->rows + more + RTK_GROUP;
    RTK_COLONY_TRY(rtk_array_reserve(colony->engine, &shop->benches[RTK_BENCH_ENDS], room,
                                     2 * sizeof(uint32_t)));
    return rtk_array_reserve(colony->engine, &shop->benches[RTK_BENCH_TAGS], room,
                             sizeof(uint32_t));
}

// Scans the counts, and makes room for as many more contacts. A total that wrapped around is told
// by a start that is above it.
static rtk_status make_room(rtk_colony *colony, uint32_t count, uint32_t *found)
{
    rtk_engine *engine = colony->engine;
    uint32_t *counts = rtk_bench_of(colony, RTK_BENCH_COUNTS), total[2];
    rtk_compute_scan(engine, counts, count);
    rtk_compute_reduce(engine, RTK_MAX_U32, counts, count, counts + count + 1);
    RTK_COLONY_TRY(rtk_compute_download(engine, total, counts + count, sizeof total));
    *found = total[0];
    return total[1] > total[0] ? refuse_rows(colony) : reserve_rows(colony, *found);
}

static uint32_t *next_ends(const rtk_colony *colony)
{
    return (uint32_t *)rtk_bench_of(colony, RTK_BENCH_ENDS) + 2 * (size_t)colony->workshop->rows;
}

static uint32_t *next_tags(const rtk_colony *colony)
{
    return (uint32_t *)rtk_bench_of(colony, RTK_BENCH_TAGS) + colony->workshop->rows;
}

static rtk_status list_partners(rtk_colony *colony)
{
    rtk_workshop *shop = colony->workshop;
    uint32_t groups = rtk_body_room(shop) / RTK_GROUP;
    size_t room = (size_t)shop->sides + RTK_PARTNER_RUN;
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_PARTNERS, room, sizeof(uint32_t)));
    const rtk_partner_buffers buffers = {rtk_known_of(colony),
                                         rtk_bench_of(colony, RTK_BENCH_PARTNERS)};
    rtk_list_partners(colony->engine, groups + 1, &buffers, &(rtk_count_values){groups});
    shop->has_partners = true;
    return RTK_OK;
}

// Puts what it finds after the rows. The grid is made afresh if the bodies have moved.
static rtk_status search_grid(rtk_colony *colony, rtk_contact_rules rules, bool skips_known,
                              uint32_t *found)
{
    rtk_workshop *shop = colony->workshop;
    if (shop->is_indexed) {
        RTK_COLONY_TRY(shop->has_partners ? RTK_OK : list_partners(colony));
        RTK_COLONY_TRY(rtk_search_bin(colony, rtk_bench_of(colony, RTK_BENCH_BODIES)));
    }
    uint32_t groups = rtk_groups_of(shop->count, RTK_SEARCH_GROUP);
    size_t stride = (size_t)groups * RTK_SEARCH_GROUP + RTK_SEARCH_GROUP;
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_SPHERES, stride, 4 * sizeof(float)));
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_COUNTS, (size_t)groups + 2, sizeof(uint32_t)));
    RTK_COLONY_TRY(
        rtk_bench_take(colony, RTK_BENCH_MATRIX, groups, 3 * RTK_GROUP_ROOM * sizeof(uint32_t)));
    float *x = rtk_bench_of(colony, RTK_BENCH_SPHERES);
    const rtk_bin_buffers spheres = {rtk_bench_of(colony, RTK_BENCH_BODIES),
                                     rtk_bench_of(colony, RTK_BENCH_MEMBERS),
                                     NULL,
                                     x,
                                     x + stride,
                                     x + 2 * stride,
                                     x + 3 * stride};
    rtk_spread_members(colony->engine, (uint32_t)stride, &spheres,
                       &(rtk_count_values){shop->count});

    rtk_search_buffers buffers = {.bodies = spheres.bodies,
                                  .ids = rtk_bench_of(colony, RTK_BENCH_IDS),
                                  .starts = rtk_bench_of(colony, RTK_BENCH_BIN_STARTS),
                                  .members = spheres.members,
                                  .x = spheres.x,
                                  .y = spheres.y,
                                  .z = spheres.z,
                                  .reach = spheres.reach,
                                  .known = rtk_known_of(colony),
                                  .counts = rtk_bench_of(colony, RTK_BENCH_COUNTS),
                                  .rooms = rtk_bench_of(colony, RTK_BENCH_MATRIX)};
    // A colony with many contacts has left a large matrix, and so gives each group more room.
    size_t room = shop->benches[RTK_BENCH_MATRIX].capacity / (3 * sizeof(uint32_t) * groups);
    rtk_search_values values = {bins_for(shop),
                                rules,
                                shop->count,
                                shop->flat,
                                skips_known,
                                (uint32_t)rtk_min_u64(room, MAX_GROUP_ROOM),
                                0};
    rtk_search_pairs(colony->engine, groups, &buffers, &values);
    RTK_COLONY_TRY(make_room(colony, groups, found));
    buffers.known = rtk_known_of(colony);
    buffers.ends = next_ends(colony);
    buffers.tags = next_tags(colony);
    values.is_counted = 1;
    rtk_search_pairs(colony->engine, *found > 0 ? groups : 0, &buffers, &values);
    return RTK_OK;
}

// After a tick's first solve the bodies move little, so on the processor its later searches test
// only a list of the pairs that were near. They find what the grid would, and put it in the grid's
// order, so the list changes no bit.

static rtk_near_buffers near_buffers(const rtk_colony *colony)
{
    return (rtk_near_buffers){
        rtk_bench_of(colony, RTK_BENCH_BODIES), rtk_bench_of(colony, RTK_BENCH_ANCHORS),
        rtk_bench_of(colony, RTK_BENCH_NEAR),   rtk_known_of(colony),
        rtk_bench_of(colony, RTK_BENCH_SEEN),   rtk_bench_of(colony, RTK_BENCH_COUNTS)};
}

// Forgets the list once two bodies could together have crossed its skin.
static rtk_status check_near(rtk_colony *colony)
{
    uint32_t groups = rtk_body_room(colony->workshop) / RTK_GROUP;
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_COUNTS, (size_t)groups + 1, sizeof(uint32_t)));
    const rtk_near_buffers buffers = near_buffers(colony);
    float drift;
    rtk_measure_drift(colony->engine, groups, &buffers, NULL);
    rtk_compute_reduce(colony->engine, RTK_MAX_U32, buffers.result, groups,
                       buffers.result + groups);
    RTK_COLONY_TRY(
        rtk_compute_download(colony->engine, &drift, buffers.result + groups, sizeof drift));
    if (!(2 * drift < colony->workshop->skin)) {
        colony->workshop->skin = 0;
    }
    return RTK_OK;
}

static rtk_status list_near(rtk_colony *colony)
{
    rtk_workshop *shop = colony->workshop;
    rtk_engine *engine = colony->engine;
    const float skin = SKIN * typical_reach(shop);
    // No pair counts as parallel, so each is found once, by its least distance.
    const rtk_contact_rules rules = {shop->settings.contact_margin + skin, -1,
                                     shop->settings.contact_epsilon};
    RTK_COLONY_TRY(search_grid(colony, rules, false, &shop->near_count));
    size_t count = shop->near_count, bodies = rtk_body_room(shop);
    RTK_COLONY_TRY(
        rtk_bench_take(colony, RTK_BENCH_NEAR, count + RTK_SEARCH_GROUP, 2 * sizeof(uint32_t)));
    RTK_COLONY_TRY(
        rtk_bench_take(colony, RTK_BENCH_SEEN, count / RTK_SEARCH_GROUP + 1, sizeof(uint32_t)));
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_ANCHORS, bodies, sizeof(rtk_body)));
    RTK_COLONY_TRY(rtk_compute_wait(engine));
    uint32_t *near = rtk_bench_of(colony, RTK_BENCH_NEAR);
    memcpy(near, next_ends(colony), 2 * count * sizeof *near);
    memcpy(rtk_bench_of(colony, RTK_BENCH_ANCHORS), rtk_bench_of(colony, RTK_BENCH_BODIES),
           bodies * sizeof(rtk_body));
    rtk_compute_fill(engine, near + 2 * count, 0, 2 * RTK_SEARCH_GROUP);
    shop->skin = skin;
    shop->lists++;
    return check_near(colony);
}

// A contact, with the places of its seeker and of the other body among a grid's members.
typedef struct placed {
    uint64_t seeker, other;
    uint32_t first, second, ordinal;
} placed;

static placed place_of(const rtk_body *bodies, rtk_bins bins, const uint32_t *ends,
                       uint32_t ordinal)
{
    uint64_t places[2];
    float reaches[2];
    for (uint32_t k = 0; k < 2; k++) {
        places[k] = (uint64_t)rtk_key_of(bins, bodies + ends[k]) << 32 | 2 * ends[k] | ordinal;
        reaches[k] = rtk_reach_of(bodies[ends[k]]);
    }
    bool seeker = reaches[1] > reaches[0] || (reaches[1] == reaches[0] && places[1] < places[0]);
    return (placed){places[seeker] / 2, places[!seeker], ends[0], ends[1], ordinal};
}

static int by_place(const void *left, const void *right)
{
    const placed *a = left, *b = right;
    return a->seeker != b->seeker ? (a->seeker < b->seeker ? -1 : 1)
                                  : (a->other > b->other) - (a->other < b->other);
}

static rtk_status search_near(rtk_colony *colony, rtk_bins bins, bool is_new, uint32_t *found)
{
    const rtk_workshop *shop = colony->workshop;
    uint32_t groups = rtk_groups_of(shop->near_count, RTK_SEARCH_GROUP), count = 0;
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_COUNTS, groups, sizeof(uint32_t)));
    const rtk_near_buffers buffers = near_buffers(colony);
    rtk_test_near(
        colony->engine, groups, &buffers,
        &(rtk_near_values){rtk_pair_rules(&shop->settings), shop->near_count, shop->flat, is_new});
    RTK_COLONY_TRY(rtk_compute_wait(colony->engine));
    for (uint32_t i = 0; i < groups; i++) {
        for (uint32_t bits = buffers.result[i]; bits != 0; bits &= bits - 1) {
            count++;
        }
    }
    RTK_COLONY_TRY(reserve_rows(colony, count));
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_MATRIX, count, sizeof(placed)));
    placed *contacts = rtk_bench_of(colony, RTK_BENCH_MATRIX), *next = contacts;
    for (uint32_t i = 0; i < groups; i++) {
        for (uint32_t bits = buffers.result[i]; bits != 0; bits &= bits - 1) {
            uint32_t bit = lowest_bit(bits), pair = i * RTK_SEARCH_GROUP + bit % 16;
            *next++ = place_of(buffers.bodies, bins, buffers.near + 2 * (size_t)pair, bit / 16);
        }
    }
    qsort(contacts, count, sizeof *contacts, by_place);
    uint32_t *ends = next_ends(colony), *tags = next_tags(colony);
    for (size_t i = 0; i < count; i++) {
        ends[2 * i] = contacts[i].first;
        ends[2 * i + 1] = contacts[i].second;
        tags[i] = contacts[i].ordinal;
    }
    *found = count;
    return RTK_OK;
}

// A grid that wraps around does not find contacts in the order of its members.
static bool wraps(const rtk_workshop *shop, rtk_bins bins)
{
    uint32_t beyond = 0;
    for (uint32_t axis = 0; axis < 3; axis++) {
        beyond |= rtk_bin_of(bins, axis, rtk_unordered(shop->tally.high[axis])) >> bins.bits[axis];
    }
    return beyond != 0;
}

rtk_status rtk_search_cells(rtk_colony *colony, uint32_t searches_left)
{
    rtk_workshop *shop = colony->workshop;
    const rtk_bins bins = bins_for(shop);
    uint32_t found;
    bool may_list = shop->is_indexed && rtk_compute_is_host(colony->engine) && !wraps(shop, bins);
    shop->skin = may_list ? shop->skin : 0;
    RTK_COLONY_TRY(shop->skin > 0 ? check_near(colony) : RTK_OK);
    bool is_new = may_list && shop->skin == 0 && searches_left >= 2 && shop->lists < MAX_LISTS;
    RTK_COLONY_TRY(is_new ? list_near(colony) : RTK_OK);
    RTK_COLONY_TRY(shop->skin > 0 ? search_near(colony, bins, is_new, &found)
                                  : search_grid(colony, rtk_pair_rules(&shop->settings),
                                                shop->is_indexed, &found));
    shop->rows += found;
    return RTK_OK;
}

static rtk_status upload_walls(rtk_colony *colony)
{
    uint32_t count = colony->workshop->wall_count;
    if (count > MAX_WALLS) {
        return rtk_colony_no_memory(colony, "so many constraints");
    }
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_WALLS, count, sizeof(rtk_wall)));
    rtk_wall *walls = rtk_bench_of(colony, RTK_BENCH_WALLS);
    for (uint32_t row = 0; row < count; row++) {
        const rtk_constraint given = rtk_constraint_at(colony, row);
        const rtk_wall wall = {RTK_QUAD(given.origin[0], given.origin[1], given.origin[2], 0),
                               RTK_QUAD(given.shape[0], given.shape[1], given.shape[2], 0),
                               given.kind,
                               given.inside,
                               given.coefficient,
                               0};
        rtk_compute_upload(colony->engine, walls + row, &wall, sizeof wall);
    }
    return RTK_OK;
}

rtk_status rtk_search_constraints(rtk_colony *colony)
{
    rtk_workshop *shop = colony->workshop;
    if (shop->wall_count == 0) {
        return RTK_OK;
    }
    if (!shop->is_indexed) {
        RTK_COLONY_TRY(upload_walls(colony));
    }
    RTK_COLONY_TRY(
        rtk_bench_take(colony, RTK_BENCH_COUNTS, (size_t)shop->count + 2, sizeof(uint32_t)));
    rtk_wall_search_buffers buffers = {.bodies = rtk_bench_of(colony, RTK_BENCH_BODIES),
                                       .walls = rtk_bench_of(colony, RTK_BENCH_WALLS),
                                       .known = rtk_known_of(colony),
                                       .counts = rtk_bench_of(colony, RTK_BENCH_COUNTS)};
    rtk_wall_search_values values = {rtk_wall_rules(&shop->settings), shop->count, shop->wall_count,
                                     shop->is_indexed, 0};
    uint32_t found;
    rtk_search_walls(colony->engine, shop->count, &buffers, &values);
    RTK_COLONY_TRY(make_room(colony, shop->count, &found));
    buffers.known = rtk_known_of(colony);
    buffers.ends = next_ends(colony);
    buffers.tags = next_tags(colony);
    values.is_counted = 1;
    rtk_search_walls(colony->engine, found > 0 ? shop->count : 0, &buffers, &values);
    shop->rows += found;
    return RTK_OK;
}

rtk_status rtk_search_index(rtk_colony *colony)
{
    rtk_workshop *shop = colony->workshop;
    rtk_engine *engine = colony->engine;
    uint32_t padding = rtk_row_room(shop) - shop->rows;
    rtk_compute_fill(engine, next_ends(colony), shop->count, 2 * padding);
    rtk_compute_fill(engine, next_tags(colony), RTK_PADDING, padding);
    uint32_t bodies = rtk_body_room(shop);
    RTK_COLONY_TRY(group(colony, &(grouping){rtk_bench_of(colony, RTK_BENCH_ENDS), 2 * shop->rows,
                                             bodies, true, 2 * rtk_row_room(shop) - 1,
                                             RTK_BENCH_STARTS, RTK_BENCH_SIDES}));
    const uint32_t *starts = rtk_bench_of(colony, RTK_BENCH_STARTS);
    RTK_COLONY_TRY(rtk_compute_download(engine, &shop->sides, starts + bodies, sizeof shop->sides));
    shop->is_indexed = true;
    shop->has_partners = false;
    return shop->wall_count > 0 ? list_partners(colony) : RTK_OK;
}

rtk_status rtk_search_list_pairs(rtk_colony *colony)
{
    rtk_workshop *shop = colony->workshop;
    uint32_t count = 2 * shop->rows;
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_MATRIX, count, sizeof(uint32_t)));
    const rtk_slot_buffers buffers = {rtk_bench_of(colony, RTK_BENCH_ENDS),
                                      rtk_bench_of(colony, RTK_BENCH_SLOTS),
                                      rtk_bench_of(colony, RTK_BENCH_MATRIX)};
    uint32_t *pairs = shop->pairs = rtk_module_allocate(colony->module, count * sizeof *pairs);
    if (pairs == NULL) {
        return rtk_colony_no_memory(colony, "the pairs of neighbours");
    }
    rtk_list_slots(colony->engine, count, &buffers, &(rtk_count_values){shop->count});
    RTK_COLONY_TRY(
        rtk_compute_download(colony->engine, pairs, buffers.result, count * sizeof *pairs));
    for (uint32_t at = 0; at < count; at += 2) {
        memmove(pairs + 2 * shop->pair_count, pairs + at, 2 * sizeof *pairs);
        shop->pair_count += pairs[at + 1] != RTK_NOBODY;
    }
    return RTK_OK;
}

rtk_status rtk_search_describe(rtk_colony *colony, rtk_contact *contacts, size_t capacity)
{
    const rtk_workshop *shop = colony->workshop;
    uint32_t count = capacity < shop->rows ? (uint32_t)capacity : shop->rows;
    if (count == 0) {
        return RTK_OK;
    }
    RTK_COLONY_TRY(rtk_search_index(colony));
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_MATRIX, count, sizeof *contacts));
    const rtk_row_buffers buffers = {.bodies = rtk_bench_of(colony, RTK_BENCH_BODIES),
                                     .slots = rtk_bench_of(colony, RTK_BENCH_SLOTS),
                                     .walls = rtk_bench_of(colony, RTK_BENCH_WALLS),
                                     .known = rtk_known_of(colony),
                                     .records = rtk_bench_of(colony, RTK_BENCH_MATRIX)};
    const rtk_row_values values = {rtk_pair_rules(&shop->settings), rtk_wall_rules(&shop->settings),
                                   shop->count, 0, 0};
    rtk_record_contacts(colony->engine, count, &buffers, &values);
    return rtk_compute_download(colony->engine, contacts, buffers.records,
                                count * sizeof *contacts);
}

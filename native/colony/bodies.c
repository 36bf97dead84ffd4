// Growing the cells, and taking them through mechanics as bodies.
#include "colony/body_routines.h"
#include "colony/workshop.h"

// The sums of a survey, and the numbers of bins, fit 32 bits.
#define MAX_CELLS (1u << 27)

rtk_status rtk_bench_take(rtk_colony *colony, rtk_bench bench, size_t count, size_t item_size)
{
    rtk_array *array = &colony->workshop->benches[bench];
    if (count <= array->capacity / item_size && array->data != NULL) {
        return RTK_OK;
    }
    rtk_array_release(colony->engine, array);
    return rtk_array_reserve(colony->engine, array, count + count / 4 + 64, item_size);
}

rtk_status rtk_tally_clear(rtk_colony *colony)
{
    static const rtk_tally empty = {
        .low = {RTK_NOBODY, RTK_NOBODY, RTK_NOBODY}, .bad = RTK_NOBODY, .squashed = RTK_NOBODY};
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_TALLY, 1, sizeof empty));
    rtk_compute_upload(colony->engine, rtk_bench_of(colony, RTK_BENCH_TALLY), &empty, sizeof empty);
    return RTK_OK;
}

rtk_status rtk_tally_read(rtk_colony *colony)
{
    return rtk_compute_download(colony->engine, &colony->workshop->tally,
                                rtk_bench_of(colony, RTK_BENCH_TALLY), sizeof(rtk_tally));
}

// The same columns each time, so that one tick's result is the next one's start.
static rtk_status take_geometry(rtk_colony *colony, rtk_geometry *geometry)
{
    size_t stride = rtk_groups_of(rtk_colony_count(colony), RTK_GROUP) * RTK_GROUP + 16;
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_GEOMETRY, stride, 7 * sizeof(float)));
    float *at = rtk_bench_of(colony, RTK_BENCH_GEOMETRY);
    *geometry = (rtk_geometry){{at + stride, at + 2 * stride, at + 3 * stride},
                               {at + 4 * stride, at + 5 * stride, at + 6 * stride},
                               at};
    return RTK_OK;
}

rtk_status rtk_bodies_grow(rtk_colony *colony, float dt, rtk_geometry *grown)
{
    rtk_geometry spare;
    RTK_COLONY_TRY(take_geometry(colony, &spare));
    RTK_COLONY_TRY(rtk_tally_clear(colony));
    *grown = rtk_colony_geometry(colony);
    uint32_t count = rtk_colony_count(colony);
    rtk_grow_cells(colony->engine, count,
                   &(rtk_product_buffers){grown->length,
                                          rtk_cells_place(colony, RTK_CELL_GROWTH_RATE, false),
                                          spare.length},
                   &(rtk_step_values){dt});
    grown->length = spare.length;
    rtk_check_lengths(colony->engine, count,
                      &(rtk_check_buffers){grown->length, rtk_bench_of(colony, RTK_BENCH_TALLY)},
                      NULL);
    RTK_COLONY_TRY(rtk_tally_read(colony));
    uint32_t bad = colony->workshop->tally.bad;
    if (bad == RTK_NOBODY) {
        return RTK_OK;
    }
    return rtk_colony_refuse(
        colony, RTK_COLONY_BAD_VALUE,
        "cell %" PRIu64 " would get a negative or infinite length from its growth_rate "
        "of %g; use a smaller dt than %g, or another rate",
        rtk_cell_id(colony, bad),
        ((const float *)rtk_cells_read(colony, RTK_CELL_GROWTH_RATE))[bad], dt);
}

void rtk_bodies_note_speeds(rtk_colony *colony)
{
    const rtk_product_buffers buffers = {rtk_cells_place(colony, RTK_CELL_LENGTH, false),
                                         rtk_cells_place(colony, RTK_CELL_GROWTH_RATE, false),
                                         rtk_cells_place(colony, RTK_CELL_SPEED, true)};
    rtk_note_speeds(colony->engine, rtk_colony_count(colony), &buffers, NULL);
}

static rtk_status survey(rtk_colony *colony, const rtk_body *bodies, rtk_colony_fault fault,
                         const char *cause)
{
    rtk_workshop *shop = colony->workshop;
    RTK_COLONY_TRY(rtk_tally_clear(colony));
    const rtk_survey_buffers buffers = {bodies, rtk_bench_of(colony, RTK_BENCH_SLOTS),
                                        rtk_bench_of(colony, RTK_BENCH_TALLY)};
    rtk_survey_bodies(colony->engine, rtk_groups_of(shop->count, RTK_SURVEY_GROUP), &buffers,
                      &(rtk_count_values){shop->count});
    RTK_COLONY_TRY(rtk_tally_read(colony));
    shop->flat = shop->tally.tilted == 0 && shop->tally.low[2] == shop->tally.high[2];
    return shop->tally.bad == RTK_NOBODY
               ? RTK_OK
               : rtk_colony_refuse(colony, fault, "cell %" PRIu64 " %s",
                                   rtk_cell_id(colony, shop->tally.bad), cause);
}

static rtk_load_buffers columns_of(const rtk_colony *colony, const rtk_geometry *geometry,
                                   rtk_body *bodies)
{
    return (rtk_load_buffers){geometry->position[0],
                              geometry->position[1],
                              geometry->position[2],
                              geometry->direction[0],
                              geometry->direction[1],
                              geometry->direction[2],
                              geometry->length,
                              rtk_cells_place(colony, RTK_CELL_RADIUS, false),
                              rtk_cells_place(colony, RTK_CELL_SPEED, false),
                              rtk_cells_place(colony, RTK_CELL_FIXED, false),
                              bodies,
                              rtk_bench_of(colony, RTK_BENCH_SLOTS),
                              rtk_bench_of(colony, RTK_BENCH_RANKS)};
}

rtk_status rtk_bodies_load(rtk_colony *colony, const rtk_geometry *from, float dt)
{
    rtk_workshop *shop = colony->workshop;
    shop->rows = 0;
    shop->is_indexed = false;
    shop->skin = 0;
    shop->lists = 0;
    if (shop->count > MAX_CELLS) {
        return rtk_colony_refuse(colony, RTK_COLONY_BAD_STATE,
                                 "mechanics takes at most %u cells; remove some", MAX_CELLS);
    }
    bool yields = shop->settings.growth == RTK_GROWTH_YIELDING;
    uint32_t room = rtk_body_room(shop);
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_MATRIX, shop->count, sizeof(rtk_body)));
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_BODIES, room, sizeof(rtk_body)));
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_SLOTS, shop->count, sizeof(uint32_t)));
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_RANKS, shop->count, sizeof(uint32_t)));
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_IDS, shop->count, sizeof(uint64_t)));
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_GROWTH, yields ? room : 0, sizeof(float)));
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_GAIN, yields ? room : 0, sizeof(float)));
    const rtk_load_buffers columns =
        columns_of(colony, from, rtk_bench_of(colony, RTK_BENCH_MATRIX));
    rtk_load_bodies(colony->engine, shop->count, &columns, &(rtk_step_values){dt});
    RTK_COLONY_TRY(survey(colony, columns.bodies, RTK_COLONY_BAD_VALUE,
                          "has, or would grow to, a size or position that is negative or not "
                          "finite; set its geometry and growth_rate, or use a smaller dt"));
    RTK_COLONY_TRY(rtk_search_bin(colony, columns.bodies));
    const rtk_arrange_buffers buffers = {columns.bodies,
                                         rtk_cells_place(colony, RTK_CELL_ID, false),
                                         columns.length,
                                         columns.speed,
                                         rtk_bench_of(colony, RTK_BENCH_MEMBERS),
                                         columns.slots,
                                         rtk_bench_of(colony, RTK_BENCH_RANKS),
                                         rtk_bench_of(colony, RTK_BENCH_BODIES),
                                         rtk_bench_of(colony, RTK_BENCH_IDS),
                                         rtk_bench_of(colony, RTK_BENCH_GROWTH),
                                         rtk_bench_of(colony, RTK_BENCH_GAIN)};
    rtk_arrange_bodies(colony->engine, room, &buffers,
                       &(rtk_arrange_values){shop->count, yields, dt});
    return RTK_OK;
}

static void run_on_solution(rtk_colony *colony, bool moves)
{
    const rtk_workshop *shop = colony->workshop;
    const rtk_move_buffers buffers = {
        rtk_bench_of(colony, RTK_BENCH_SOLUTION), rtk_bench_of(colony, RTK_BENCH_RANKS),
        rtk_bench_of(colony, RTK_BENCH_BODIES),   rtk_bench_of(colony, RTK_BENCH_GROWTH),
        rtk_bench_of(colony, RTK_BENCH_GAIN),     rtk_bench_of(colony, RTK_BENCH_MATRIX)};
    const rtk_move_values values = {shop->flat, shop->settings.growth == RTK_GROWTH_EXTENDING,
                                    shop->settings.growth == RTK_GROWTH_YIELDING,
                                    shop->settings.max_rotation_radians};
    if (moves) {
        rtk_move_bodies(colony->engine, rtk_body_room(shop) / RTK_GROUP, &buffers, &values);
    } else {
        rtk_list_corrections(colony->engine, shop->count, &buffers, &values);
    }
}

rtk_status rtk_bodies_move(rtk_colony *colony)
{
    run_on_solution(colony, true);
    return survey(colony, rtk_bench_of(colony, RTK_BENCH_BODIES), RTK_COLONY_BAD_STATE,
                  "would be moved to no finite position by the mechanics; use a smaller dt or "
                  "gamma, and keep require_convergence on");
}

rtk_status rtk_bodies_list_corrections(rtk_colony *colony, float *corrections)
{
    size_t count = colony->workshop->count;
    RTK_COLONY_TRY(rtk_bench_take(colony, RTK_BENCH_MATRIX, count, 7 * sizeof(float)));
    run_on_solution(colony, false);
    return rtk_compute_download(colony->engine, corrections, rtk_bench_of(colony, RTK_BENCH_MATRIX),
                                count * 7 * sizeof(float));
}

rtk_status rtk_bodies_store(rtk_colony *colony, rtk_geometry *to)
{
    RTK_COLONY_TRY(take_geometry(colony, to));
    const rtk_load_buffers columns = columns_of(colony, to, rtk_bench_of(colony, RTK_BENCH_BODIES));
    rtk_store_bodies(colony->engine, colony->workshop->count, &columns, NULL);
    return rtk_compute_wait(colony->engine);
}

// The profiler, under a clock that moves only when a test says so.
#include "host.h"

#define MS UINT64_C(1000000)

typedef struct stage {
    rtk_engine *engine;
    ledger book;
    uint64_t now_ns, cost_ns, inner_ns;
    rtk_row inner;
    uint32_t overruns, criticals;
    uint64_t suppressed;
} stage;

static uint64_t staged_now(void *user)
{
    return ((stage *)user)->now_ns;
}

static void count_events(void *user, const rtk_log_event *event)
{
    stage *self = user;
    self->overruns += strcmp(event->name, "budget_overrun") == 0;
    self->criticals += strcmp(event->name, "budget_critical") == 0;
    if (strcmp(event->name, "rate_limited") == 0) {
        assert(event->level == RTK_LEVEL_WARN && strcmp(event->subsystem, "system") == 0);
        assert(strcmp(event->fields[0].text, "budget_overrun") == 0);
        self->suppressed += event->fields[1].bits;
    }
}

static rtk_status spend(void *user, rtk_engine *engine)
{
    stage *self = user;
    self->now_ns += self->cost_ns;
    rtk_mark mark = rtk_profile_begin(engine, self->inner);
    self->now_ns += self->inner_ns;
    rtk_profile_end(engine, mark, 7);
    assert(rtk_profile_reset(engine) == RTK_ERR_INVALID_ARGUMENT);
    return RTK_OK;
}

static rtk_row set_up(stage *self, bool log_repeats)
{
    *self = (stage){.now_ns = 1};
    rtk_engine_def def = counted_def(&self->book);
    def.log = (rtk_log_sink){count_events, self};
    def.log_repeats = log_repeats;
    OK(rtk_engine_create(&def, &self->engine, NULL, 0));
    OK(rtk_profile_set_clock(self->engine, &(rtk_clock){.now_ns = staged_now, .user = self}));
    OK(rtk_profile_add_row(self->engine, "inner", &self->inner));
    rtk_system_def system = rtk_system_def_default();
    system.name = "spend";
    system.budget_ms = 2;
    system.callback = spend;
    system.user = self;
    OK(rtk_system_add(self->engine, &system));
    return rtk_profile_find_row(self->engine, RTK_ROW_KIND_SYSTEM, "spend");
}

static rtk_row_info row_of(const rtk_engine *engine, rtk_row row)
{
    rtk_row_info info;
    assert(rtk_profile_get_row(engine, row, &info));
    return info;
}

static void spend_a_tick(stage *self, uint64_t cost_ns)
{
    self->cost_ns = cost_ns;
    OK(step(self->engine, 1));
}

static void test_percentiles_are_exact_and_windows_roll_over(void)
{
    stage self;
    rtk_row row = set_up(&self, true);
    assert(row_of(self.engine, RTK_ROW_TICK).window.count == 0);
    for (uint64_t i = 0; i < 100; i++) {
        spend_a_tick(&self, i * 37 % 100 + 1);
    }
    rtk_window_stats ticks = row_of(self.engine, RTK_ROW_TICK).window;
    assert(ticks.count == 100 && ticks.min_ns == 1 && ticks.max_ns == 100 && ticks.sum_ns == 5050);
    assert(ticks.p50_ns == 50 && ticks.p95_ns == 95 && ticks.p99_ns == 99);

    size_t calls = self.book.calls;
    for (uint64_t i = 1; i <= 600; i++) {
        spend_a_tick(&self, 1000 - i);
    }
    assert(row_of(self.engine, RTK_ROW_TICK).window.max_ns == 400 + RTK_TICK_WINDOW - 1);
    assert(row_of(self.engine, RTK_ROW_FRAME).window.max_ns == 400 + RTK_FRAME_WINDOW - 1);
    assert(self.book.calls == calls);
    OK(rtk_engine_shutdown(self.engine));
    rtk_row_info system = row_of(self.engine, row);
    assert(system.runs == 700 && system.window.count == RTK_ROW_WINDOW && system.last_ns == 400);
    assert(system.slowest_ns == 999 && system.slowest_tick == 100 && system.system_id == 1);
    uint64_t newest[3];
    assert(rtk_profile_read_samples(self.engine, row, newest, 3) == 3);
    assert(newest[0] == 402 && newest[2] == 400);
    rtk_engine_destroy(self.engine);
    assert(self.book.live_bytes == 0);
}

static void test_a_budget_warns_above_itself_and_errs_from_three_times(void)
{
    stage self;
    rtk_row row = set_up(&self, true);
    const uint64_t costs[] = {2 * MS, 2 * MS + 1, 6 * MS - 1, 6 * MS};
    for (size_t i = 0; i < 4; i++) {
        spend_a_tick(&self, costs[i]);
    }
    assert(self.overruns == 3 && self.criticals == 1);
    rtk_frame_info frames[RTK_KEPT_FRAMES];
    assert(rtk_profile_read_frames(self.engine, frames, RTK_KEPT_FRAMES) == 4);
    assert(frames[0].warns == 0 && frames[2].warns == 1 && frames[2].errors == 0);
    assert(frames[3].errors == 1 && frames[3].index == 3 && frames[3].tick_after == 4);

    rtk_profile_mute(self.engine, row, true);
    spend_a_tick(&self, 9 * MS);
    rtk_profile_enable(self.engine, false);
    spend_a_tick(&self, 9 * MS);
    rtk_row_info info = row_of(self.engine, row);
    assert(self.overruns == 3 && info.warns == 4 && info.errors == 2 && info.runs == 5);
    rtk_engine_destroy(self.engine);
}

static void test_overruns_reach_the_sink_once_a_second(void)
{
    stage self;
    rtk_row row = set_up(&self, false);
    for (int i = 0; i < 600; i++) {
        spend_a_tick(&self, 4 * MS);
    }
    // Those of ticks 0, 250 and 500 pass.
    assert(self.overruns == 3 && self.suppressed == 498 && row_of(self.engine, row).warns == 600);
    spend_a_tick(&self, 9 * MS);
    assert(self.overruns == 3 && self.criticals == 1);
    rtk_engine_destroy(self.engine);
    assert(self.suppressed == 598);
}

static void test_no_time_is_counted_twice_and_a_trace_keeps_the_newest(void)
{
    stage self;
    rtk_row row = set_up(&self, true);
    rtk_span spans[4];
    OK(rtk_profile_trace(self.engine, spans, 4));
    self.inner_ns = 30;
    spend_a_tick(&self, 100);
    spend_a_tick(&self, 200);
    rtk_profile_add_device_time(self.engine, row, 5);
    rtk_profile_count(self.engine, RTK_COUNTER_NET_BYTES, 1500);
    rtk_profile_info info;
    rtk_profile_get_info(self.engine, &info);
    assert(info.span_count == 7 && info.other_ns == 0 && info.net_bytes == 1500);
    assert(row_of(self.engine, row).total_ns == 300 && row_of(self.engine, row).device_ns == 5);
    assert(row_of(self.engine, self.inner).total_ns == 60);
    assert(row_of(self.engine, self.inner).items == 14);
    assert(row_of(self.engine, RTK_ROW_TICK).total_ns == 360);
    assert(spans[0].row == row && spans[0].tick == 1);
    assert(spans[0].duration_ns == 230 && spans[0].own_ns == 200);
    assert(spans[2].kind == RTK_SPAN_DEVICE && spans[3].row == self.inner);
    rtk_engine_destroy(self.engine);
}

static void test_a_frame_holds_its_ticks(void)
{
    stage self;
    set_up(&self, true);
    self.cost_ns = 10;
    rtk_run_def run = rtk_run_def_default();
    OK(rtk_run_begin(self.engine, &run, 0));
    OK(rtk_run_frame(self.engine, 0));
    OK(rtk_run_frame(self.engine, 51 * MS));
    rtk_frame_info frames[2];
    assert(rtk_profile_read_frames(self.engine, frames, 2) == 2);
    assert(frames[0].ticks == 0 && frames[1].ticks == 3 && frames[1].duration_ns == 30);
    assert(row_of(self.engine, RTK_ROW_FRAME).runs == 2);
    rtk_engine_destroy(self.engine);
}

static void test_threads_trace_their_tasks_and_change_no_hash(void)
{
    static rtk_span spans[256];
    uint64_t hashes[2];
    for (int on = 0; on < 2; on++) {
        rtk_engine_def def = rtk_engine_def_default();
        def.threads = 3;
        rtk_engine *engine;
        OK(rtk_engine_create(&def, &engine, NULL, 0));
        rtk_profile_enable(engine, on);
        OK(add_drift(engine));
        OK(spawn_points(engine, 300000, NULL));
        OK(rtk_profile_trace(engine, spans, 256));
        OK(step(engine, 2));
        rtk_profile_info info;
        rtk_profile_get_info(engine, &info);
        rtk_row drift = rtk_profile_find_row(engine, RTK_ROW_KIND_SYSTEM, "drift");
        assert(on ? spans[0].kind == RTK_SPAN_TASK && spans[0].row == drift : info.span_count == 0);
        assert(row_of(engine, drift).items == (on ? 600000u : 0) && info.entities_total == 300000);
        rtk_memory_info memory;
        OK(rtk_profile_get_memory(engine, RTK_POSITION_2D, &memory));
        assert(memory.used_bytes == 8 * 300000 && memory.reserved_bytes >= memory.used_bytes);
        hashes[on] = hash_of(engine);
        rtk_engine_destroy(engine);
    }
    assert(hashes[0] == hashes[1]);
}

int main(void)
{
    test_percentiles_are_exact_and_windows_roll_over();
    test_a_budget_warns_above_itself_and_errs_from_three_times();
    test_overruns_reach_the_sink_once_a_second();
    test_no_time_is_counted_twice_and_a_trace_keeps_the_newest();
    test_a_frame_holds_its_ticks();
    test_threads_trace_their_tasks_and_change_no_hash();
    return 0;
}

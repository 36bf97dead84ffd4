#define _DEFAULT_SOURCE
#define _DARWIN_C_SOURCE

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "recording.h"

#define LONG_RUN 4500 // with a keyframe a tick, the index is three deep

static char message[RTK_MESSAGE_SIZE], events[1024];
static uint64_t recorded[LONG_RUN + 1], played[LONG_RUN + 1];

static void note_event(void *user, const rtk_log_event *event)
{
    (void)user;
    if (strcmp(event->subsystem, "replay") == 0) {
        strcat(strcat(events, event->name), " ");
    }
}

static rtk_engine_def plain_def(void)
{
    rtk_engine_def def = rtk_engine_def_default();
    def.threads = 1;
    def.log.write = note_event;
    def.log_repeats = true;
    events[0] = '\0';
    return def;
}

static rtk_recorder_info recording_of(const rtk_engine *engine)
{
    rtk_recorder_info info;
    rtk_recorder_get_info(engine, &info);
    return info;
}

static rtk_player_info info_of(const rtk_player *player)
{
    rtk_player_info info;
    rtk_player_get_info(player, &info);
    return info;
}

static void record_game(uint64_t ticks, uint64_t keyframe_ticks)
{
    rtk_engine *engine = new_game(plain_def(), FAILING_TICK);
    OK(record(engine, "a.rtl", keyframe_ticks));
    OK(run_game(engine, ticks, recorded));
    assert(!exists("a.rtl") && exists("a.rtl.partial"));
    rtk_engine_destroy(engine);
    assert(strcmp(events, "record_started record_finished ") == 0 && !exists("a.rtl.partial"));
}

static rtk_player *open_log(const char *path)
{
    rtk_load_def def = from_path(path);
    rtk_player *player;
    OK(rtk_player_create(&def, true, &player, message, sizeof message));
    return player;
}

// Plays a log to its end, checks it against `recorded`, removes it, and returns its ticks.
static uint64_t verify(const char *path, rtk_status expected)
{
    rtk_player *player = open_log(path);
    uint64_t ran;
    assert(rtk_player_step(player, LONG_RUN + 1, played, &ran) == expected);
    assert(info_of(player).finished && ran == rtk_player_describe(player)->last_tick);
    assert(memcmp(played, recorded + 1, ran * sizeof(uint64_t)) == 0);
    rtk_player_destroy(player);
    unlink(path);
    return ran;
}

static uint64_t recover_and_verify(rtk_status expected)
{
    rtk_load_def def = from_path("a.rtl.partial");
    rtk_player *player;
    assert(!exists("a.rtl"));
    assert(rtk_player_create(&def, true, &player, message, sizeof message) ==
           RTK_ERR_MALFORMED_INPUT);
    assert(strstr(message, "retick recover") != NULL);
    OK(rtk_log_recover(&def, "a.rtl", NULL, message, sizeof message));
    unlink("a.rtl.partial");
    return verify("a.rtl", expected);
}

static void test_seeking_to_any_tick_equals_playing_to_it(void)
{
    const uint64_t cases[][2] = {{0, 0}, {63, 1}, {64, 1}, {100, 7}, {LONG_RUN, 1}, {2500, 0}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        uint64_t ticks = cases[i][0], spacing = cases[i][1] == 0 ? 500 : cases[i][1];
        record_game(ticks, cases[i][1]);
        rtk_player *player = open_log("a.rtl");
        assert(rtk_player_describe(player)->keyframe_count == ticks / spacing + 1);
        for (uint64_t j = 0; j <= (spacing == 500 ? 40 : ticks); j++) {
            uint64_t tick = j * (j % 3 == 0 ? 1 : 7919) % (ticks + 1);
            OK(rtk_player_seek(player, tick));
            assert(hash_of(rtk_player_engine(player)) == recorded[tick]);
        }
        assert(rtk_player_seek(player, ticks + 1) == RTK_ERR_INVALID_ARGUMENT);
        OK(rtk_player_seek(player, 0));
        OK(spawn_points(rtk_player_engine(player), 1, NULL));
        OK(rtk_player_seek(player, ticks));
        assert(hash_of(rtk_player_engine(player)) == recorded[ticks]);
        rtk_player_destroy(player);
        assert(verify("a.rtl", RTK_OK) == ticks);
    }
}

static void test_a_log_cut_at_every_byte_recovers_exactly_its_complete_ticks(void)
{
    enum {
        TICKS = 10
    };
    // Without keyframes in the way, a tick is complete at the size that the log had after it.
    uint64_t ends[TICKS + 1];
    rtk_engine *engine = new_game(plain_def(), FAILING_TICK);
    OK(record(engine, "a.rtl", 0));
    for (uint64_t tick = 0; tick <= TICKS; tick++) {
        OK(run_game(engine, tick > 0, recorded));
        ends[tick] = recording_of(engine).bytes;
    }
    rtk_engine_destroy(engine);
    size_t size, copy_size;
    uint8_t *bytes = read_file("a.rtl", &size);
    for (size_t cut = 0; cut <= size; cut++) {
        rtk_load_def def = from_bytes(bytes, cut);
        rtk_description *found;
        rtk_status status = rtk_log_recover(&def, "b.rtl", &found, NULL, 0);
        assert(status == (cut < ends[0] ? RTK_ERR_MALFORMED_INPUT : RTK_OK));
        if (status != RTK_OK) {
            assert(!exists("b.rtl"));
            continue;
        }
        uint64_t ticks = TICKS;
        while (ends[ticks] > cut) {
            ticks--;
        }
        assert(found->last_tick == ticks && found->complete == (cut == size));
        assert(found->valid_size >= ends[ticks] && found->valid_size <= cut);
        bool is_unfinished = strstr(found->damage, "unfinished") != NULL;
        assert((strstr(found->damage, "cut short") != NULL) == (cut < size && !is_unfinished));
        assert(is_unfinished || found->valid_size < cut || cut == size);
        rtk_description_destroy(found);
        uint8_t *copy = read_file("b.rtl", &copy_size);
        assert(cut < size || (copy_size == size && memcmp(copy, bytes, size) == 0));
        free(copy);
        assert(verify("b.rtl", RTK_OK) == ticks);
    }
    free(bytes);
    unlink("a.rtl");
}

static void test_every_flipped_byte_is_found(void)
{
    record_game(9, 4);
    size_t size;
    uint8_t *bytes = read_file("a.rtl", &size);
    rtk_load_def def = from_bytes(bytes, size);
    for (size_t at = 0; at < size; at++) {
        bytes[at] ^= (uint8_t)(1u << at % 8);
        rtk_player *player;
        rtk_status status = rtk_player_create(&def, true, &player, NULL, 0);
        status = status == RTK_OK ? rtk_player_step(player, 10, NULL, NULL) : status;
        assert(status == RTK_ERR_MALFORMED_INPUT);
        for (uint64_t tick = 0; player != NULL && tick < 10; tick += 3) {
            status = rtk_player_seek(player, tick);
            assert(status == RTK_OK ? hash_of(rtk_player_engine(player)) == recorded[tick]
                                    : status == RTK_ERR_MALFORMED_INPUT);
        }
        rtk_player_destroy(player);
        rtk_description *found;
        if (rtk_file_describe(&def, &found, NULL, 0) == RTK_OK) {
            assert(!found->complete && found->valid_size <= at);
            assert(found->last_hash == recorded[found->last_tick]);
            rtk_description_destroy(found);
        }
        bytes[at] ^= (uint8_t)(1u << at % 8);
    }
    free(bytes);
    unlink("a.rtl");
}

static void test_commands_after_the_last_tick_are_kept(void)
{
    rtk_engine *engine = new_game(plain_def(), FAILING_TICK);
    OK(record(engine, "a.rtl", 0));
    OK(run_game(engine, 3, NULL));
    OK(spawn_points(engine, 4, NULL));
    rtk_command stop = command_on(RTK_STOP, NULL, NULL, 1);
    OK(rtk_world_submit(engine, &stop));
    OK(rtk_recorder_finish(engine));
    OK(rtk_recorder_finish(engine));
    rtk_player *player = open_log("a.rtl");
    OK(rtk_player_step(player, 4, NULL, NULL));
    assert(hash_of(rtk_player_engine(player)) == hash_of(engine));
    rtk_player_destroy(player);
    rtk_engine_destroy(engine);
    unlink("a.rtl");
}

static rtk_status spawn_after_tick(void *user, rtk_engine *engine)
{
    (void)user;
    return spawn_points(engine, 1, NULL);
}

static void test_commands_from_an_earlier_observer_replay(void)
{
    rtk_engine *engine = new_game(plain_def(), FAILING_TICK);
    rtk_observer observer = rtk_observer_default();
    observer.tick = spawn_after_tick;
    OK(rtk_engine_attach(engine, &observer));
    OK(record(engine, "a.rtl", 2));
    OK(step(engine, 5));
    OK(rtk_recorder_finish(engine));
    rtk_player *player = open_log("a.rtl");
    OK(rtk_player_step(player, 6, NULL, NULL));
    assert(hash_of(rtk_player_engine(player)) == hash_of(engine));
    rtk_player_destroy(player);
    rtk_engine_destroy(engine);
    unlink("a.rtl");
}

static void test_a_failed_tick_replays(void)
{
    for (int in_callback = 0; in_callback < 2; in_callback++) {
        rtk_engine *engine = new_game(plain_def(), in_callback ? FAILING_TICK : 6);
        OK(record(engine, "a.rtl", 4));
        OK(run_game(engine, 6, recorded));
        OK(press(engine, 0, in_callback ? 13 : 1));
        assert(step(engine, 1) == RTK_ERR_SYSTEM_FAILED);
        char failure[RTK_MESSAGE_SIZE];
        strcpy(failure, rtk_engine_error(engine));
        assert(rtk_recorder_finish(engine) == RTK_ERR_SYSTEM_FAILED);
        assert(strcmp(events, "record_started record_aborted ") == 0);

        rtk_load_def def = from_path("a.rtl.partial");
        OK(rtk_log_recover(&def, "b.rtl", NULL, NULL, 0));
        rtk_player *player = open_log("b.rtl");
        assert(rtk_player_describe(player)->tick_failed);
        assert(rtk_player_step(player, 7, NULL, NULL) == RTK_ERR_SYSTEM_FAILED);
        assert(strcmp(rtk_player_error(player), failure) == 0);
        assert(hash_of(rtk_player_engine(player)) == hash_of(engine));
        OK(rtk_player_seek(player, 6));
        rtk_player_destroy(player);
        rtk_engine_destroy(engine);
        unlink("b.rtl");
        assert(recover_and_verify(RTK_ERR_SYSTEM_FAILED) == 6);
    }
}

static void test_other_code_is_played_to_its_first_mismatch(void)
{
    record_game(30, 0);
    rtk_player *player = open_log("a.rtl");
    rtk_engine *same = new_game(plain_def(), FAILING_TICK + 1);
    OK(rtk_player_drive(player, same));
    OK(rtk_player_step(player, 31, NULL, NULL));
    assert(hash_of(same) == recorded[30]);

    // Keys above 5 now score one more, and the first is pressed before tick 9.
    rtk_engine *changed = new_game(plain_def(), FAILING_TICK);
    OK(rtk_system_attach(changed, "score", keep_score, changed));
    OK(rtk_player_drive(player, changed));
    uint64_t ran;
    assert(rtk_player_step(player, 30, NULL, &ran) == RTK_ERR_MISMATCH && ran == 9);
    uint64_t actual = hash_of(changed);
    assert(rtk_player_step(player, 1, NULL, &ran) == RTK_ERR_MISMATCH && ran == 1);
    rtk_player_info info = info_of(player);
    assert(info.mismatch_tick == 9 && info.expected_hash == recorded[9] &&
           info.actual_hash == actual);

    rtk_engine_def def = plain_def();
    def.seed = 1;
    def.tick_rate_hz = 30;
    def.entity_budget = 99;
    rtk_engine *stranger = new_game(def, FAILING_TICK);
    assert(rtk_player_drive(player, stranger) == RTK_ERR_INVALID_ARGUMENT);
    assert(strstr(rtk_player_error(player), ": seed, tick rate, config;") != NULL);
    assert(strcmp(events, "identity_mismatch ") == 0 && rtk_player_engine(player) == changed);
    rtk_engine_destroy(stranger);
    def = plain_def();
    def.math = RTK_MATH_FP32_PINNED;
    OK(rtk_engine_create(&def, &stranger, NULL, 0));
    assert(rtk_player_drive(player, stranger) == RTK_ERR_INVALID_ARGUMENT);
    assert(strstr(rtk_player_error(player), ": schema, math;") != NULL);
    rtk_engine_destroy(stranger);
    rtk_player_destroy(player);
    rtk_engine_destroy(changed);
    rtk_engine_destroy(same);
    unlink("a.rtl");
}

static void test_the_recorder_refuses_what_would_not_play(void)
{
    rtk_engine_def def = plain_def();
    def.deterministic = false;
    rtk_engine *loose = new_game(def, FAILING_TICK), *engine = new_game(plain_def(), FAILING_TICK);
    assert(record(loose, "a.rtl", 0) == RTK_ERR_INVALID_ARGUMENT);
    assert(record(engine, "missing/a.rtl", 0) == RTK_ERR_IO);
    rtk_recorder_def tiny = recorder_def("a.rtl", 0);
    tiny.max_bytes = 55;
    assert(rtk_recorder_start(engine, &tiny) == RTK_ERR_INVALID_ARGUMENT);
    assert(!exists("a.rtl.partial"));
    OK(record(engine, "a.rtl", 0));
    assert(record(engine, "b.rtl", 0) == RTK_ERR_INVALID_ARGUMENT);
    assert(strcmp(events, "record_disabled record_start_failed record_start_failed record_started "
                          "record_already_started ") == 0);

    rtk_engine *rival = new_game(plain_def(), FAILING_TICK);
    assert(record(rival, "a.rtl", 0) == RTK_ERR_IO);
    rtk_snapshot *snapshot;
    OK(rtk_snapshot_create(engine, &snapshot));
    OK(run_game(engine, 2, recorded));
    assert(rtk_snapshot_restore(snapshot, engine) == RTK_ERR_INVALID_ARGUMENT);
    assert(rtk_engine_copy_state(engine, rival) == RTK_ERR_INVALID_ARGUMENT);
    assert(rtk_recorder_confirm(engine, 1) == RTK_ERR_INVALID_ARGUMENT);
    OK(rtk_recorder_finish(engine));
    OK(rtk_snapshot_restore(snapshot, engine));

    rtk_player *player = open_log("a.rtl");
    assert(rtk_player_drive(player, loose) == RTK_ERR_INVALID_ARGUMENT);
    assert(strstr(events, "determinism_disabled") != NULL);
    rtk_player_destroy(player);
    assert(verify("a.rtl", RTK_OK) == 2);
    rtk_snapshot_destroy(snapshot);
    rtk_engine_destroy(rival);
    rtk_engine_destroy(loose);
    rtk_engine_destroy(engine);
}

static void test_reaching_the_cap_stops_the_run(void)
{
    rtk_engine *engine = new_game(plain_def(), FAILING_TICK);
    rtk_recorder_def def = recorder_def("a.rtl", 0);
    def.max_bytes = 5000;
    OK(rtk_recorder_start(engine, &def));
    assert(run_game(engine, 1000, recorded) == RTK_ERR_BUDGET_EXHAUSTED);
    uint64_t tick = tick_of(engine);
    assert(step(engine, 1) == RTK_ERR_BUDGET_EXHAUSTED && tick_of(engine) == tick);
    OK(rtk_engine_shutdown(engine));
    rtk_recorder_info info = recording_of(engine);
    assert(info.status == RTK_ERR_BUDGET_EXHAUSTED && !info.published && info.bytes <= 5000);
    assert(strcmp(events, "record_started record_failed record_aborted ") == 0);
    assert(recover_and_verify(RTK_OK) == info.last_tick && info.last_tick + 1 >= tick);
    rtk_engine_destroy(engine);
}

static void test_a_full_disk_or_a_kill_leaves_a_log_to_recover(void)
{
    record_game(1000, 0);
    unlink("a.rtl");
    for (int killed = 0; killed < 2; killed++) {
        pid_t child = fork();
        if (child == 0) {
            signal(SIGXFSZ, SIG_IGN);
            rlim_t room = killed ? 1 << 20 : 20000;
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, room});
            rtk_engine *engine = new_game(plain_def(), FAILING_TICK);
            OK(record(engine, "a.rtl", 50));
            rtk_status status = run_game(engine, 1000, NULL);
            if (killed) {
                raise(SIGKILL);
            }
            rtk_engine_destroy(engine);
            _exit(status);
        }
        int outcome;
        assert(waitpid(child, &outcome, 0) == child);
        assert(killed ? WIFSIGNALED(outcome) : WEXITSTATUS(outcome) == RTK_ERR_IO);
        assert(recover_and_verify(RTK_OK) > (killed ? 1000 - 256 : 100));
    }
}

static void test_a_fork_or_a_change_of_folder_does_not_disturb_a_recording(void)
{
    rtk_engine *engine = new_game(plain_def(), FAILING_TICK);
    OK(record(engine, "a.rtl", 0));
    OK(run_game(engine, 3, recorded));
    pid_t child = fork();
    if (child == 0) {
        run_game(engine, 3, NULL);
        _exit(rtk_recorder_finish(engine));
    }
    int outcome;
    assert(waitpid(child, &outcome, 0) == child && WEXITSTATUS(outcome) == RTK_ERR_IO);
    char folder[16];
    enter_folder(folder);
    OK(run_game(engine, 2, recorded));
    rtk_engine_destroy(engine);
    leave_folder(folder);
    assert(verify("a.rtl", RTK_OK) == 5);
}

static void test_a_held_log_has_confirmed_ticks_only(void)
{
    record_game(40, 3);
    size_t size, held_size;
    uint8_t *direct = read_file("a.rtl", &size);
    rtk_engine *engine = new_game(plain_def(), FAILING_TICK);
    rtk_recorder_def def = recorder_def("a.rtl", 3);
    def.hold = true;
    OK(rtk_recorder_start(engine, &def));
    rtk_snapshot *snapshots[42];
    for (uint64_t tick = 0; tick < 42; tick++) {
        OK(rtk_snapshot_create(engine, &snapshots[tick]));
        OK(press(engine, 2, tick % 5 == 0 ? 13 : 4));
        assert(run_game(engine, 4, NULL) == (tick % 5 == 0 ? RTK_ERR_SYSTEM_FAILED : RTK_OK));
        OK(rtk_snapshot_restore(snapshots[tick], engine));
        OK(run_game(engine, 1, NULL));
        OK(rtk_recorder_confirm(engine, tick > 0 ? tick - 1 : 0));
    }
    assert(rtk_snapshot_restore(snapshots[39], engine) == RTK_ERR_INVALID_ARGUMENT);
    assert(rtk_recorder_confirm(engine, 44) == RTK_ERR_INVALID_ARGUMENT);
    rtk_engine_destroy(engine);
    uint8_t *held = read_file("a.rtl", &held_size);
    assert(held_size == size && memcmp(held, direct, size) == 0);
    for (int tick = 0; tick < 42; tick++) {
        rtk_snapshot_destroy(snapshots[tick]);
    }
    free(held);
    free(direct);
    unlink("a.rtl");

    // A snapshot from after a command would bring back what the log has dropped.
    engine = new_game(plain_def(), FAILING_TICK);
    OK(rtk_recorder_start(engine, &def));
    OK(press(engine, 0, 1));
    OK(rtk_snapshot_create(engine, snapshots));
    OK(rtk_snapshot_restore(snapshots[0], engine));
    assert(step(engine, 1) == RTK_ERR_INVALID_ARGUMENT);
    rtk_snapshot_destroy(snapshots[0]);
    rtk_engine_destroy(engine);
    assert(recover_and_verify(RTK_OK) == 0);
}

static void test_long_logs_take_no_more_memory_and_few_bytes(void)
{
    ledger book = {0};
    rtk_engine_def def = counted_def(&book);
    def.threads = 1;
    rtk_engine *engine = new_game(def, FAILING_TICK);
    OK(record(engine, "a.rtl", 0));
    OK(run_game(engine, 16, NULL));
    size_t calls = book.calls;
    OK(run_game(engine, 70000, NULL));
    uint64_t bytes = recording_of(engine).bytes;
    for (int i = 0; i < 10000; i++) {
        OK(step(engine, 1));
    }
    assert(book.calls == calls && recording_of(engine).bytes - bytes <= 10000 * 23);
    rtk_engine_destroy(engine);

    rtk_load_def load = from_path("a.rtl");
    load.engine = def;
    rtk_player *player;
    OK(rtk_player_create(&load, true, &player, NULL, 0));
    OK(rtk_player_step(player, 16, NULL, NULL));
    calls = book.calls;
    while (!info_of(player).finished) {
        OK(rtk_player_step(player, 1, NULL, NULL));
    }
    assert(book.calls == calls && book.live_bytes < 1 << 20);
    rtk_player_destroy(player);
    unlink("a.rtl");
}

static void test_keyframes_of_a_large_state_lie_further_apart(void)
{
    rtk_engine *engine = new_game(plain_def(), FAILING_TICK);
    OK(spawn_points(engine, 1000, NULL));
    rtk_recorder_def def = recorder_def("a.rtl", 0);
    def.max_bytes = 3 << 20; // 6 bytes a tick for keyframes of 16,000 bytes
    OK(rtk_recorder_start(engine, &def));
    OK(step(engine, 6500));
    assert(recording_of(engine).keyframe_count == 3);
    rtk_engine_destroy(engine);
    unlink("a.rtl");
}

static rtk_status record_play_and_recover(ledger *book)
{
    rtk_engine *engine = new_game(counted_def(book), FAILING_TICK);
    book->failing_call += book->calls;
    rtk_recorder_def def = recorder_def("a.rtl", 3);
    def.hold = true;
    rtk_status status = rtk_recorder_start(engine, &def);
    status = status == RTK_OK ? run_game(engine, 9, recorded) : status;
    status = status == RTK_OK ? rtk_recorder_confirm(engine, 9) : status;
    status = status == RTK_OK ? rtk_recorder_finish(engine) : status;
    OK(rtk_recorder_abort(engine));
    rtk_engine_destroy(engine);
    assert(exists("a.rtl") == (status == RTK_OK));
    TRY(status);
    rtk_load_def load = from_path("a.rtl");
    load.engine.allocator = counted_def(book).allocator;
    TRY(rtk_log_recover(&load, "a.rtl", NULL, NULL, 0));
    rtk_player *player;
    TRY(rtk_player_create(&load, true, &player, NULL, 0));
    status = rtk_player_seek(player, 7);
    status = status == RTK_OK ? rtk_player_seek(player, 0) : status;
    status = status == RTK_OK ? rtk_player_step(player, 10, NULL, NULL) : status;
    OK(rtk_player_seek(player, 9));
    assert(hash_of(rtk_player_engine(player)) == recorded[9]);
    rtk_player_destroy(player);
    return status;
}

static void test_each_allocation_may_fail(void)
{
    rtk_status status = RTK_ERR_OUT_OF_MEMORY;
    for (size_t call = 1; status != RTK_OK; call++) {
        // Counting from far beyond the failing call spares the calls that build the game.
        ledger book = {.calls = SIZE_MAX / 2, .failing_call = call};
        status = record_play_and_recover(&book);
        assert(status == RTK_OK ? book.calls < book.failing_call : status == RTK_ERR_OUT_OF_MEMORY);
        assert(book.live_bytes == 0);
        unlink("a.rtl");
        unlink("a.rtl.partial");
    }
}

int main(void)
{
    char folder[16];
    enter_folder(folder);
    test_seeking_to_any_tick_equals_playing_to_it();
    test_a_log_cut_at_every_byte_recovers_exactly_its_complete_ticks();
    test_every_flipped_byte_is_found();
    test_commands_after_the_last_tick_are_kept();
    test_commands_from_an_earlier_observer_replay();
    test_a_failed_tick_replays();
    test_other_code_is_played_to_its_first_mismatch();
    test_the_recorder_refuses_what_would_not_play();
    test_reaching_the_cap_stops_the_run();
    test_a_full_disk_or_a_kill_leaves_a_log_to_recover();
    test_a_fork_or_a_change_of_folder_does_not_disturb_a_recording();
    test_a_held_log_has_confirmed_ticks_only();
    test_long_logs_take_no_more_memory_and_few_bytes();
    test_keyframes_of_a_large_state_lie_further_apart();
    test_each_allocation_may_fail();
    leave_folder(folder);
}

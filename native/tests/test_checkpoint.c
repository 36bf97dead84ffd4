#define _DEFAULT_SOURCE
#define _DARWIN_C_SOURCE

#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "recording.h"

static char message[RTK_MESSAGE_SIZE];

static rtk_engine *load(rtk_load_def def)
{
    rtk_engine *engine;
    OK(rtk_checkpoint_load(&def, &engine, NULL, message, sizeof message));
    return engine;
}

static uint8_t *encode(rtk_engine *engine, size_t *size)
{
    OK(rtk_checkpoint_encode(engine, NULL, NULL, 0, size));
    uint8_t *bytes = malloc(*size);
    assert(rtk_checkpoint_encode(engine, NULL, bytes, *size - 1, size) == RTK_ERR_BUDGET_EXHAUSTED);
    OK(rtk_checkpoint_encode(engine, NULL, bytes, *size, size));
    return bytes;
}

static void test_a_run_resumed_at_any_tick_gives_the_unbroken_hashes(void)
{
    uint64_t unbroken[41], resumed[41];
    rtk_engine *engine = new_game(rtk_engine_def_default(), FAILING_TICK);
    OK(run_game(engine, 40, unbroken));
    rtk_engine_destroy(engine);
    engine = new_game(rtk_engine_def_default(), FAILING_TICK);
    for (uint64_t tick = 0; tick < 20; tick++) {
        size_t size, again_size;
        uint8_t *bytes = encode(engine, &size);
        rtk_load_def def = from_bytes(bytes, size);
        def.engine.separate_memory = tick % 2;
        rtk_engine *copy = load(def);
        uint8_t *again = encode(copy, &again_size);
        assert(size == again_size && memcmp(bytes, again, size) == 0);

        assert(step(copy, 1) == RTK_ERR_INVALID_ARGUMENT && tick_of(copy) == tick);
        assert(strstr(rtk_engine_error(copy), "'score'") != NULL);

        // The host's code knows types by its own numbers, so it resumes in an engine of its own.
        rtk_engine *host = new_game(def.engine, FAILING_TICK);
        OK(rtk_engine_copy_state(host, copy));
        OK(run_game(host, 40 - tick, resumed));
        assert(memcmp(unbroken + tick, resumed + tick, (41 - tick) * sizeof(uint64_t)) == 0);
        rtk_engine_destroy(host);
        rtk_engine_destroy(copy);
        free(again);
        free(bytes);
        OK(run_game(engine, 1, NULL));
    }
    rtk_engine_destroy(engine);
}

static rtk_status count_calls(void *user, rtk_engine *engine)
{
    (void)engine;
    ++*(int *)user;
    return RTK_OK;
}

static void test_a_loaded_program_reads_back_and_takes_a_callback(void)
{
    rtk_engine *engine = new_game(rtk_engine_def_default(), FAILING_TICK);
    OK(rtk_checkpoint_save(engine, NULL, "a.rtk"));
    rtk_engine *copy = load(from_path("a.rtk"));
    rtk_type heat, tag, key;
    assert(rtk_type_find(copy, "Heat", &heat) && rtk_type_find(copy, "Tag", &tag));
    assert(rtk_type_find(copy, "Key", &key) && !rtk_type_find(copy, "Cold", NULL));
    rtk_type_description type;
    OK(rtk_type_describe(copy, heat, &type));
    assert(type.kind == RTK_GRID && type.shape[0] == 5 && type.edges == RTK_EDGES_WRAP);
    OK(rtk_type_describe(copy, RTK_POSITION_2D, &type));
    assert(type.has_space && type.space_radius == 1 << 16 && type.space_wrap[0] == 100 << 16);
    rtk_field_def field;
    OK(rtk_field_describe(copy, tag, 0, &field));
    assert(field.length == 3 && memcmp(field.initial, "\1\0\1", 3) == 0);

    rtk_system_description system, original;
    OK(rtk_system_describe(copy, 0, &system));
    OK(rtk_system_describe(engine, 1, &original));
    assert(system.plan_size == original.plan_size &&
           memcmp(system.plan, original.plan, system.plan_size) == 0);
    OK(rtk_system_describe(copy, 1, &system));
    assert(system.callback_missing && strcmp(rtk_system_after(copy, 1, 0), "drift") == 0);
    bool writes;
    assert(rtk_system_uses(copy, 1, heat, &writes) && writes);
    assert(rtk_system_uses(copy, 1, key, &writes) && !writes);
    assert(!rtk_system_uses(copy, 1, tag, NULL));
    assert(rtk_system_describe(copy, 3, &system) == RTK_ERR_INVALID_ARGUMENT);

    int calls = 0;
    assert(rtk_system_attach(copy, "drift", count_calls, &calls) == RTK_ERR_INVALID_ARGUMENT);
    OK(rtk_system_attach(copy, "score", count_calls, &calls));
    OK(step(copy, 3));
    OK(step(engine, 3));
    assert(calls == 3 && hash_of(copy) == hash_of(engine));

    rtk_engine *bare;
    rtk_engine_def def = rtk_engine_def_default();
    OK(rtk_engine_create(&def, &bare, NULL, 0));
    assert(rtk_engine_copy_state(bare, copy) == RTK_ERR_INVALID_ARGUMENT);
    assert(strstr(rtk_engine_error(bare), "schema") != NULL);
    rtk_engine_destroy(bare);
    rtk_engine_destroy(copy);
    rtk_engine_destroy(engine);
    unlink("a.rtk");
}

static void test_every_cut_and_every_flipped_byte_is_refused(void)
{
    rtk_engine *engine = new_game(rtk_engine_def_default(), FAILING_TICK), *none;
    OK(run_game(engine, 5, NULL));
    size_t size;
    uint8_t *bytes = encode(engine, &size);
    for (size_t at = 0; at < size; at++) {
        rtk_load_def cut = from_bytes(bytes, at), whole = from_bytes(bytes, size);
        assert(rtk_checkpoint_load(&cut, &none, NULL, message, sizeof message) ==
               RTK_ERR_MALFORMED_INPUT);
        assert(strstr(message, at == 0 ? "empty" : "cut short") != NULL && none == NULL);
        assert(rtk_file_describe(&cut, NULL, NULL, 0) == RTK_ERR_MALFORMED_INPUT);
        bytes[at] ^= (uint8_t)(1u << at % 8);
        assert(rtk_checkpoint_load(&whole, &none, NULL, NULL, 0) == RTK_ERR_MALFORMED_INPUT);
        assert(rtk_file_describe(&whole, NULL, NULL, 0) == RTK_ERR_MALFORMED_INPUT);
        bytes[at] ^= (uint8_t)(1u << at % 8);
    }
    free(bytes);
    rtk_engine_destroy(engine);
}

static void test_each_allocation_may_fail(void)
{
    ledger book = {0};
    rtk_engine *engine = new_game(counted_def(&book), FAILING_TICK);
    OK(run_game(engine, 5, NULL));
    rtk_status status = RTK_ERR_OUT_OF_MEMORY;
    for (size_t call = 1; status != RTK_OK; call++) {
        assert(status == RTK_ERR_OUT_OF_MEMORY && !exists("a.rtk"));
        book.failing_call = book.calls + call;
        status = rtk_checkpoint_save(engine, NULL, "a.rtk");
    }
    uint64_t hash = hash_of(engine);
    rtk_engine_destroy(engine);
    status = RTK_ERR_OUT_OF_MEMORY;
    rtk_description *description;
    for (size_t call = 1; status != RTK_OK; call++) {
        assert(status == RTK_ERR_OUT_OF_MEMORY && book.live_bytes == 0);
        book = (ledger){.failing_call = call};
        rtk_load_def def = from_path("a.rtk");
        def.engine.allocator = counted_def(&book).allocator;
        status = rtk_checkpoint_load(&def, &engine, &description, NULL, 0);
    }
    assert(hash_of(engine) == hash && description->hash == hash);
    rtk_engine_destroy(engine);
    rtk_description_destroy(description);
    assert(book.live_bytes == 0);
    unlink("a.rtk");
}

static size_t largest_allocation;

static void *measured_allocate(void *user, size_t size)
{
    largest_allocation = size > largest_allocation ? size : largest_allocation;
    return counted_allocate(user, size);
}

static void test_a_large_state_is_not_copied_and_respects_the_memory_limit(void)
{
    ledger book = {0};
    rtk_engine_def def = counted_def(&book);
    def.allocator.allocate = measured_allocate;
    rtk_engine *engine = new_game(def, FAILING_TICK);
    OK(spawn_points(engine, 500000, NULL));
    OK(step(engine, 1));
    largest_allocation = 0;
    OK(rtk_checkpoint_save(engine, NULL, "a.rtk"));
    assert(largest_allocation < 300000);

    rtk_load_def load_def = from_path("a.rtk");
    load_def.memory_limit = 11000000;
    rtk_engine *copy;
    assert(rtk_checkpoint_load(&load_def, &copy, NULL, message, sizeof message) ==
           RTK_ERR_BUDGET_EXHAUSTED);
    assert(strstr(message, "memory limit of 11000000") != NULL);
    // The columns and the slots take 24 bytes an entity; the limit ends with the load.
    load_def.memory_limit = 13000000;
    copy = load(load_def);
    assert(hash_of(copy) == hash_of(engine));
    OK(spawn_points(copy, 500000, NULL));
    rtk_engine_destroy(copy);
    rtk_engine_destroy(engine);
    unlink("a.rtk");
}

// A limit on file size stands for a full disk; unless its signal is ignored, it kills the writer.
static void test_a_full_disk_or_a_kill_leaves_the_previous_checkpoint(void)
{
    rtk_engine_def def = rtk_engine_def_default();
    def.threads = 1;
    rtk_engine *engine = new_game(def, FAILING_TICK);
    OK(spawn_points(engine, 10000, NULL));
    OK(rtk_checkpoint_save(engine, NULL, "a.rtk"));
    uint64_t previous = hash_of(engine);
    OK(step(engine, 1));
    for (rlim_t room = 0; room < 160000; room += 19999) {
        for (int killed = 0; killed < 2; killed++) {
            pid_t child = fork();
            if (child == 0) {
                signal(SIGXFSZ, killed ? SIG_DFL : SIG_IGN);
                setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
                setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, room});
                _exit(rtk_checkpoint_save(engine, NULL, "a.rtk"));
            }
            int outcome;
            assert(waitpid(child, &outcome, 0) == child);
            assert(killed ? WIFSIGNALED(outcome) : WEXITSTATUS(outcome) == RTK_ERR_IO);
            glob_t drafts = {0};
            assert((glob("a.rtk.*", 0, NULL, &drafts) == 0) == killed);
            assert(!killed || unlink(drafts.gl_pathv[0]) == 0);
            globfree(&drafts);
            rtk_engine *copy = load(from_path("a.rtk"));
            assert(hash_of(copy) == previous);
            rtk_engine_destroy(copy);
        }
    }
    rtk_engine_destroy(engine);
    unlink("a.rtk");
}

static void test_bad_paths_and_provenance_are_refused(void)
{
    rtk_engine *engine = new_game(rtk_engine_def_default(), 0);
    assert(rtk_checkpoint_save(engine, NULL, "") == RTK_ERR_INVALID_ARGUMENT);
    assert(rtk_checkpoint_save(engine, NULL, "missing/a.rtk") == RTK_ERR_IO);
    assert(rtk_checkpoint_save(engine, NULL, ".") == RTK_ERR_IO);
    static char long_text[RTK_MAX_NOTE_SIZE + 2];
    memset(long_text, 'x', RTK_MAX_NOTE_SIZE + 1);
    const rtk_note bad[] = {{"a", "2"}, {"", "1"}, {"b", NULL}, {"b", "\xff"}, {"b", long_text}};
    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++) {
        const rtk_note notes[] = {{"a", "1"}, bad[i]};
        assert(rtk_checkpoint_save(engine, &(rtk_provenance){notes, 2}, "a.rtk") ==
               RTK_ERR_INVALID_ARGUMENT);
    }
    rtk_engine_info info;
    rtk_engine_get_info(engine, &info);
    assert(!info.sealed && step(engine, 1) == RTK_ERR_SYSTEM_FAILED);
    assert(rtk_checkpoint_save(engine, NULL, "a.rtk") == RTK_ERR_INVALID_ARGUMENT);
    rtk_engine_destroy(engine);

    const rtk_load_def missing = from_path("a.rtk"), folder = from_path("."),
                       neither = from_path(NULL);
    assert(rtk_checkpoint_load(&missing, &engine, NULL, NULL, 0) == RTK_ERR_IO);
    assert(rtk_checkpoint_load(&folder, &engine, NULL, NULL, 0) == RTK_ERR_IO);
    assert(rtk_checkpoint_load(&neither, &engine, NULL, NULL, 0) == RTK_ERR_INVALID_ARGUMENT);
    assert(rtk_checkpoint_load(NULL, NULL, NULL, NULL, 0) == RTK_ERR_INVALID_ARGUMENT);
}

int main(void)
{
    char folder[16];
    enter_folder(folder);
    test_a_run_resumed_at_any_tick_gives_the_unbroken_hashes();
    test_a_loaded_program_reads_back_and_takes_a_callback();
    test_every_cut_and_every_flipped_byte_is_refused();
    test_each_allocation_may_fail();
    test_a_large_state_is_not_copied_and_respects_the_memory_limit();
    test_a_full_disk_or_a_kill_leaves_the_previous_checkpoint();
    test_bad_paths_and_provenance_are_refused();
    leave_folder(folder);
}

// A host's own module: its commands are recorded, and a file names it and its version.
#include <stdio.h>

#include "host.h"

#define LOG "test_module.rtl"

typedef struct stack {
    rtk_module *module;
    rtk_type numbers;
} stack;

static rtk_status attach(void *self, rtk_module *module)
{
    stack *own = self;
    own->module = module;
    return rtk_type_find(rtk_module_engine(module), "Number", &own->numbers)
               ? RTK_OK
               : rtk_module_fail(module, RTK_ERR_INVALID_ARGUMENT, "register Number first");
}

static rtk_status push(void *self, const rtk_call *call)
{
    const stack *own = self;
    if (call->arguments[0].size != sizeof(uint32_t)) {
        return rtk_module_fail(own->module, RTK_ERR_INVALID_ARGUMENT, "push takes one u32");
    }
    uint32_t rows = rtk_module_rows(own->module, own->numbers);
    rtk_status status = rtk_module_reserve(own->module, own->numbers, rows + 1);
    if (status == RTK_OK) {
        rtk_module_resize(own->module, own->numbers, rows + 1);
        memcpy(rtk_module_write(own->module, own->numbers, 0, rows, 1), call->arguments[0].data, 4);
    }
    return status;
}

static rtk_status depth(void *self, const rtk_call *call)
{
    const stack *own = self;
    *(uint32_t *)call->result = rtk_module_rows(own->module, own->numbers);
    return RTK_OK;
}

static const rtk_operation operations[] = {{"push", 1, false, push}, {"depth", 0, true, depth}};

static rtk_module_def version_of_stack(uint32_t version)
{
    return (rtk_module_def){.size = sizeof(rtk_module_def),
                            .name = "stack",
                            .version = version,
                            .operations = operations,
                            .operation_count = 2,
                            .self_size = sizeof(stack),
                            .attach = attach};
}

static rtk_status push_number(rtk_engine *engine, uint32_t number)
{
    return rtk_module_call(engine,
                           &(rtk_call){"stack", "push", &(rtk_argument){&number, 4}, 1, NULL});
}

static uint32_t depth_of(rtk_engine *engine)
{
    uint32_t found;
    OK(rtk_module_call(engine, &(rtk_call){"stack", "depth", NULL, 0, &found}));
    return found;
}

static void misuse(rtk_engine *engine)
{
    const stack *own = rtk_module_self(engine, "stack");
    rtk_module *module = own->module;
    const rtk_type numbers = own->numbers;
    uint64_t hash = hash_of(engine);
    uint32_t rows = rtk_module_rows(module, numbers);
    for (rtk_type type = numbers + 1; type < 100000; type *= 7) {
        assert(rtk_module_rows(module, type) == 0 && rtk_module_stamp(module, type, 0) == 0);
        assert(rtk_module_reserve(module, type, 1) == RTK_ERR_INVALID_ARGUMENT);
        assert(rtk_module_resize(module, type, 1) == RTK_ERR_INVALID_ARGUMENT);
        assert(rtk_module_remove(module, type, 0) == RTK_ERR_INVALID_ARGUMENT);
        assert(!rtk_module_read(module, type, 0) && !rtk_module_write(module, type, 0, 0, 0));
    }
    assert(!rtk_module_read(module, numbers, 1) && !rtk_module_place(module, numbers, 1, true));
    assert(!rtk_module_write(module, numbers, 0, rows, 1));
    assert(!rtk_module_write(module, numbers, 0, 1, UINT32_MAX));
    assert(rtk_module_remove(module, numbers, 0) == RTK_ERR_INVALID_ARGUMENT);
    assert(rtk_module_remove(module, RTK_POSITION_2D, 0) == RTK_ERR_INVALID_ARGUMENT);
    assert(rtk_module_fail(module, RTK_ERR_IO, NULL) == RTK_ERR_IO);
    rtk_module_warn(module, NULL, NULL);
    rtk_compute_fill(engine, NULL, 0, 1);
    assert(rtk_compute_wait(engine) == RTK_ERR_INVALID_ARGUMENT);
    OK(rtk_compute_wait(engine));
    assert(hash_of(engine) == hash);

    // Without a reserve, each makes its own room. With one, an entity is still counted once.
    OK(rtk_transaction_begin(engine));
    OK(rtk_module_resize(module, numbers, 5000));
    OK(rtk_module_reserve(module, RTK_POSITION_2D, 3));
    OK(rtk_module_resize(module, RTK_POSITION_2D, 3));
    OK(rtk_module_remove(module, RTK_POSITION_2D, 1));
    rtk_profile_info info;
    rtk_profile_get_info(engine, &info);
    assert(depth_of(engine) == 5000 && info.entities_alive == 2 && info.entities_total == 3);
    OK(rtk_transaction_abort(engine));
}

static uint64_t record(const rtk_module_def *module)
{
    rtk_engine_def def = rtk_engine_def_default();
    rtk_engine *engine;
    OK(rtk_engine_create(&def, &engine, NULL, 0));
    assert(rtk_module_add(engine, module) == RTK_ERR_INVALID_ARGUMENT);
    rtk_type_def type = rtk_type_def_default();
    type.name = "Number";
    type.kind = RTK_ARRAY;
    type.fields = &(rtk_field_def){"value", RTK_U32, 1, 1, NULL};
    type.field_count = 1;
    OK(rtk_type_register(engine, &type, NULL));
    uint64_t without, with;
    OK(rtk_program_digest(engine, &without));
    OK(rtk_module_add(engine, module));
    OK(rtk_program_digest(engine, &with));
    assert(with != without && rtk_module_add(engine, module) != RTK_OK);

    rtk_recorder_def recorder = rtk_recorder_def_default();
    recorder.path = LOG;
    OK(rtk_recorder_start(engine, &recorder));
    for (uint32_t tick = 0; tick < 5; tick++) {
        OK(rtk_transaction_begin(engine));
        OK(push_number(engine, tick));
        OK(rtk_transaction_begin(engine));
        OK(push_number(engine, 100));
        OK(tick == 2 ? rtk_transaction_commit(engine) : rtk_transaction_abort(engine));
        OK(rtk_transaction_commit(engine));
    }
    assert(depth_of(engine) == 6 && rtk_transaction_commit(engine) != RTK_OK);
    uint64_t hash = hash_of(engine);
    misuse(engine);
    OK(rtk_transaction_begin(engine));
    OK(push_number(engine, 200));
    rtk_engine_destroy(engine);
    return hash;
}

// Plays the log with the module's code, if any, and checks the end or else the cause of a refusal.
static void play(const rtk_module_def *module, bool verifies, uint64_t hash, const char *cause)
{
    rtk_load_def def = rtk_load_def_default();
    def.path = LOG;
    rtk_player *player;
    OK(rtk_player_create(&def, verifies, &player, NULL, 0));
    rtk_engine *engine = rtk_player_engine(player);
    rtk_module_description found;
    assert(rtk_module_describe(engine, 0, &found) && found.version == 3 && found.code_version == 0);
    if (module != NULL) {
        OK(rtk_module_add(engine, module));
    }
    rtk_status status = rtk_player_step(player, 100, NULL, NULL);
    assert(cause == NULL ? status == RTK_OK && hash_of(engine) == hash && depth_of(engine) == 6
                         : status != RTK_OK && strstr(rtk_player_error(player), cause) != NULL);
    rtk_player_destroy(player);
}

int main(void)
{
    const rtk_module_def recorded = version_of_stack(3), newer = version_of_stack(4);
    uint64_t hash = record(&recorded);
    play(&recorded, true, hash, NULL);
    play(NULL, true, hash, "the module 'stack' is not installed");
    play(&newer, true, hash, "version 3 of the module 'stack' (now 4)");
    play(&newer, false, hash, NULL);
    return remove(LOG);
}

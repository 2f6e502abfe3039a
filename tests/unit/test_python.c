/* The frame walker on a made-up interpreter, in states that a real one passes too fast to test. */
#include "unit.h"

#include "abi/python_walk.h"
#include "runtimes/python/bindings.h"
#include "runtimes/python/versions.h"

#include "base/memory.h"

#include <stdlib.h>

enum {
    /* Where things are in the made-up memory. */
    RUNTIME = 0x1000,
    INTERPRETER = 0x2000,
    STATE = 0x3000,
    CODE_TYPE = 0x4000,
    TYPE_NAME = 0x4100,
    CODES = 0x5000,
    FRAMES = 0x7000,
    INNER_CFRAME = 0x9000,
    INNER_SHIM = 0x9100,
    OUTER_CFRAME = 0xa000,
    OUTER_SHIM = 0xa100,
    MEMORY_SIZE = 0xc000,
    OBJECT_SIZE = 0x200,
    THREAD_ID = 77,
};

static uint8_t memory[MEMORY_SIZE];
static uint64_t sent_keys[PYTHON_SENT_KEYS];
static uint64_t readable_end, read_count;
static struct python_walk walk;
static const struct python_layout *const layout = &walk.process.layout;

ABI_INLINE bool host_read(__attribute__((unused)) void *host, void *copy, uint32_t size,
                          uint64_t address)
{
    read_count++;
    if (address < RUNTIME || address > readable_end || size > readable_end - address)
        return false;
    memcpy(copy, memory + address, size);
    return true;
}

ABI_INLINE bool python_host_send_code(__attribute__((unused)) void *host,
                                      __attribute__((unused)) struct python_code_record *record,
                                      __attribute__((unused)) uint64_t size)
{
    return true;
}

ABI_INLINE uint64_t *python_host_sent_keys(__attribute__((unused)) void *host)
{
    return sent_keys;
}

static void put(uint64_t address, uint64_t value)
{
    memcpy(memory + address, &value, sizeof value);
}

static uint64_t frame(unsigned number)
{
    return FRAMES + number * OBJECT_SIZE;
}

/* A CPython 3.12 that runs frames 3 and 2 in an inner run, and 1 in an outer one. */
static int make_interpreter(__attribute__((unused)) void **state)
{
    memset(memory, 0, sizeof memory);
    memset(&walk, 0, sizeof walk);
    readable_end = MEMORY_SIZE;
    walk.process.runtime = RUNTIME;
    assert_true(python_layout_of(0x030c01f0, 8, (struct cursor){0}, &walk.process.layout));
    put(RUNTIME + layout->runtime_interpreters, INTERPRETER);
    put(INTERPRETER + layout->interpreter_threads, STATE);
    put(STATE + layout->thread_id, THREAD_ID);
    put(STATE + layout->thread_frame, INNER_CFRAME);
    put(CODE_TYPE + layout->type_name, TYPE_NAME);
    memcpy(memory + TYPE_NAME, "code", sizeof "code");
    const uint64_t callers[] = {0, OUTER_SHIM, INNER_SHIM, frame(2)};
    for (unsigned number = 1; number <= 3; number++) {
        uint64_t code = CODES + number * OBJECT_SIZE;
        put(code + layout->object_type, CODE_TYPE);
        put(code + layout->code_first_line, 1);
        put(frame(number) + layout->frame_code, code);
        put(frame(number) + layout->frame_instruction, code + layout->code_instructions + number);
        put(frame(number) + layout->frame_previous, callers[number]);
    }
    memory[INNER_SHIM + layout->frame_owner] = memory[OUTER_SHIM + layout->frame_owner] = 3;
    put(INNER_SHIM + layout->frame_previous, frame(1));
    put(INNER_CFRAME + layout->cframe_frame, frame(3));
    put(INNER_CFRAME + layout->cframe_previous, OUTER_CFRAME);
    put(OUTER_CFRAME + layout->cframe_frame, frame(1));
    put(OUTER_CFRAME + layout->cframe_previous, STATE + layout->thread_root_cframe);
    return 0;
}

/* "(" for a run, "!" for a broken one, and each frame's number. */
static const char *walked(void)
{
    static char text[PYTHON_ENTRIES_MAX + 1];
    python_walk_begin(&walk, NULL, THREAD_ID);
    for (int i = 0; i < PYTHON_STEPS_MAX && python_walk_step(&walk, NULL); i++)
        ;
    for (uint32_t i = 0; i < walk.entry_count; i++) {
        const struct python_entry *entry = &walk.entries[i];
        text[i] = (char)(entry->kind == PYTHON_RUN          ? '('
                         : entry->kind == PYTHON_BROKEN_RUN ? '!'
                                                            : '0' + entry->instruction);
    }
    text[walk.entry_count] = '\0';
    return text;
}

TEST(frames_come_in_runs_with_their_anchors)
{
    assert_string_equal(walked(), "(32(1");
    assert_int_equal(walk.entries[0].value, INNER_CFRAME);
    assert_int_equal(walk.entries[3].value, OUTER_CFRAME);
}

TEST(a_cycle_or_an_early_end_costs_only_its_own_run)
{
    put(frame(2) + layout->frame_previous, frame(3));
    assert_string_equal(walked(), "!(1");
    put(frame(2) + layout->frame_previous, 0);
    assert_string_equal(walked(), "!(1");
}

TEST(links_that_are_not_stored_yet_come_from_the_registers)
{
    put(frame(3) + layout->frame_previous, 0xdead);
    walk.hints[2] = INNER_SHIM;
    walk.hints[5] = frame(2);
    assert_string_equal(walked(), "(2(1");
    put(INNER_CFRAME + layout->cframe_previous, CODES);
    assert_string_equal(walked(), "!");
    walk.hints[9] = OUTER_CFRAME;
    assert_string_equal(walked(), "(2(1");
}

TEST(code_that_is_replaced_under_a_steady_frame_is_seen_at_once)
{
    for (int i = 0; i < 100; i++)
        walked();
    for (unsigned round = 0; round < 8; round++) {
        uint64_t old_key = walk.entries[4].value;
        put(CODES + OBJECT_SIZE + layout->code_first_line, 2 + round);
        walked();
        assert_int_not_equal(walk.entries[4].value, old_key);
    }
}

static uint64_t fetched_word(uint64_t address, uint32_t size)
{
    return python_word_at(&walk, python_fetch(&walk, NULL, address, size), size - PYTHON_WORD);
}

TEST(objects_that_share_a_page_take_one_read_and_are_never_stale)
{
    for (uint64_t round = 1; round <= 3; round++) {
        for (uint64_t object = CODES; object < CODES + PYTHON_PAGE_SIZE; object += 64)
            put(object, object + round);
        python_forget_copies(&walk);
        read_count = 0;
        for (uint64_t object = CODES + PYTHON_PAGE_SIZE - 64; object >= CODES; object -= 64)
            assert_int_equal(fetched_word(object, PYTHON_WORD), object + round);
        assert_int_equal(read_count, round == 1 ? 3 : 1);
    }
}

TEST(an_object_is_read_although_the_page_after_it_has_gone)
{
    const uint64_t last_page = MEMORY_SIZE - PYTHON_PAGE_SIZE;
    put(last_page - 64, 5);
    put(last_page + 8, 6);
    assert_int_equal(fetched_word(last_page - 64, PYTHON_WORD), 5);
    assert_int_equal(fetched_word(last_page - 16, 32), 6);
    python_forget_copies(&walk);
    readable_end = last_page;
    assert_int_equal(fetched_word(last_page - 64, PYTHON_WORD), 5);
    assert_int_equal(python_fetch(&walk, NULL, last_page - 16, 32), 0);
    assert_int_equal(fetched_word(last_page - 64, PYTHON_WORD), 5);
}

TEST(a_walk_can_read_more_than_its_copies_hold)
{
    for (uint64_t address = RUNTIME; address < MEMORY_SIZE; address += PYTHON_WORD)
        put(address, address);
    _Static_assert(MEMORY_SIZE - RUNTIME > PYTHON_COPIES_SIZE, "");
    for (int round = 0; round < 2; round++)
        for (uint64_t address = RUNTIME; address < MEMORY_SIZE; address += PYTHON_WORD)
            assert_int_equal(fetched_word(address, PYTHON_WORD), address);
    assert_int_equal(fetched_word(RUNTIME + 1, PYTHON_WORD), 0);
    assert_int_equal(fetched_word(MEMORY_SIZE, PYTHON_WORD), 0);
}

TEST(a_state_that_went_to_another_thread_is_not_walked)
{
    assert_string_equal(walked(), "(32(1");
    put(STATE + layout->thread_id, THREAD_ID + 1);
    assert_string_equal(walked(), "");
}

TEST(cyclic_lists_of_states_and_interpreters_end)
{
    put(INTERPRETER + layout->interpreter_next, INTERPRETER);
    assert_string_equal(walked(), "");
}

TEST(unknown_and_unfinished_versions_have_no_layout)
{
    struct python_layout unused;
    const uint32_t versions[] = {0, 0x030710f0, 0x030c00b1, 0x031000f0, 0x040c00f0};
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        assert_false(python_layout_of(versions[i], 8, (struct cursor){0}, &unused));
    /* From 3.13 the file must also carry its own offsets. */
    assert_false(python_layout_of(0x030d00f0, 8, cursor_over(memory, 512), &unused));
}

TEST(cython_names_read_like_the_source)
{
    const char *const names[][2] = {
        {"__pyx_f_3pkg_4fast_6Series_sum_up", "pkg.fast.Series.sum_up"},
        {"__pyx_pf_4fast_3get_item", "fast.get_item"},
        {"__pyx_pw_4fast_6Series_11__init__", "fast.Series.__init__.<wrapper>"},
        {"__pyx_pf_4fast_6series_2total", "fast.series.total"},
        {"__pyx_pf_4fast_6Series_4size___get__", "fast.Series.size.__get__"},
        {"__pyx_pw_4fast_3Get_item", "fast.Get_item.<wrapper>"},
        {"__pyx_pw_4fast_3sum_2d", "fast.sum_2d.<wrapper>"},
        {"__pyx_pf_5other_2run", ""},
        {"__pyx_f_99", ""},
        {"__pyx_f_18446744073709551615a", ""},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *name = cython_name_of(names[i][0], "fast.cpython-311-x86_64-linux-gnu.so");
        assert_string_equal(name ? name : "", names[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(frames_come_in_runs_with_their_anchors, make_interpreter),
        cmocka_unit_test_setup(a_cycle_or_an_early_end_costs_only_its_own_run, make_interpreter),
        cmocka_unit_test_setup(links_that_are_not_stored_yet_come_from_the_registers,
                               make_interpreter),
        cmocka_unit_test_setup(code_that_is_replaced_under_a_steady_frame_is_seen_at_once,
                               make_interpreter),
        cmocka_unit_test_setup(objects_that_share_a_page_take_one_read_and_are_never_stale,
                               make_interpreter),
        cmocka_unit_test_setup(an_object_is_read_although_the_page_after_it_has_gone,
                               make_interpreter),
        cmocka_unit_test_setup(a_walk_can_read_more_than_its_copies_hold, make_interpreter),
        cmocka_unit_test_setup(a_state_that_went_to_another_thread_is_not_walked, make_interpreter),
        cmocka_unit_test_setup(cyclic_lists_of_states_and_interpreters_end, make_interpreter),
        cmocka_unit_test(unknown_and_unfinished_versions_have_no_layout),
        cmocka_unit_test(cython_names_read_like_the_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

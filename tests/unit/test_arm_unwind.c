#include "unit.h"

#include "unwind/arm/a32.h"
#include "unwind/arm/a64.h"
#include "unwind/arm/code_survey.h"
#include "unwind/arm/exception_index.h"
#include "unwind/step.h"

#define CODE_OF(array) ((struct cursor){(const uint8_t *)(array), sizeof(array), .origin = CODE})

enum {
    CODE = 0x1000,
    THUMB = 1,
};

#define assert_rule(rule, wanted_kind, wanted_base, wanted_offset)                                 \
    (assert_int_equal((rule).kind, wanted_kind), assert_int_equal((rule).base, wanted_base),       \
     assert_int_equal((rule).offset, wanted_offset))

static struct code_place place_in(const struct architecture *architecture, struct cursor code,
                                  unsigned offset, bool is_return)
{
    return (struct code_place){.architecture = architecture,
                               .code = code,
                               .address = CODE + offset,
                               .is_return = is_return,
                               .uncovered = {CODE, CODE + code.size}};
}

static enum inference infer(const struct architecture *architecture, struct cursor code,
                            unsigned offset, bool is_return, struct rule_set *rules)
{
    struct code_place place = place_in(architecture, code, offset, is_return);
    place.survey = code_survey_new(NULL);
    *rules = (struct rule_set){0};
    enum inference inference = architecture->infer_rules(&place, rules);
    code_survey_free(place.survey);
    return inference;
}

TEST(a_frame_is_known_through_its_prologue_and_epilogue)
{
    static const uint16_t code[] = {
        0xb40c,         /*  0: push {r2, r3} */
        0xb510,         /*  2: push {r4, lr} */
        0xb082,         /*  4: sub sp, #8 */
        0x4798,         /*  6: blx r3 */
        0xb002,         /*  8: add sp, #8 */
        0xe8bd, 0x4010, /* 10: pop {r4, lr} */
        0xb002,         /* 14: add sp, #8 */
        0x4770,         /* 16: bx lr */
    };
    const int sizes[][2] = {{0, 0}, {2, 8}, {4, 16}, {6, 24}, {10, 16}, {14, 8}, {16, 0}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct rule_set rules;
        unsigned offset = (unsigned)sizes[i][0];
        assert_int_equal(infer(&architecture_arm, CODE_OF(code), offset + THUMB, false, &rules),
                         INFERRED_RULES);
        assert_rule(rules.cfa, RULE_VALUE, A32_STACK_POINTER, sizes[i][1]);
        if (offset >= 4 && offset <= 10)
            assert_rule(rules.registers[A32_LINK], RULE_STORED, BASE_CFA, -12);
        else
            assert_rule(rules.registers[A32_LINK], RULE_VALUE, A32_LINK, 0);
    }
}

TEST(a_leaf_after_a_call_that_never_returns_gets_no_frame)
{
    static const uint16_t code[] = {
        0xb508, /* 0: push {r3, lr} */
        0x4798, /* 2: blx r3 */
        0x3001, /* 4: adds r0, #1 */
        0x4770, /* 6: bx lr */
    };
    struct rule_set rules;
    assert_int_equal(infer(&architecture_arm, CODE_OF(code), 4 + THUMB, false, &rules),
                     INFERRED_RULES);
    assert_rule(rules.cfa, RULE_VALUE, A32_STACK_POINTER, 0);
    assert_int_equal(infer(&architecture_arm, CODE_OF(code), 4 + THUMB, true, &rules),
                     INFERRED_RULES);
    assert_rule(rules.cfa, RULE_VALUE, A32_STACK_POINTER, 8);
}

TEST(the_middle_of_a_conditional_epilogue_has_no_rules)
{
    static const uint32_t code[] = {
        0xe92d4010, /*  0: push {r4, lr} */
        0xe24dd008, /*  4: sub sp, sp, #8 */
        0x028dd008, /*  8: addeq sp, sp, #8 */
        0x08bd8010, /* 12: popeq {r4, pc} */
        0xe28dd008, /* 16: add sp, sp, #8 */
        0xe8bd8010, /* 20: pop {r4, pc} */
    };
    struct rule_set rules;
    assert_int_equal(infer(&architecture_arm, CODE_OF(code), 12, false, &rules), INFERRED_NOTHING);
    assert_int_equal(infer(&architecture_arm, CODE_OF(code), 16, false, &rules), INFERRED_RULES);
    assert_rule(rules.cfa, RULE_VALUE, A32_STACK_POINTER, 16);
}

TEST(a_stub_of_the_plt_leaves_the_return_address_in_its_register)
{
    static const uint32_t code[] = {0x90000090, 0xf9400211, 0x91000210, 0xd61f0220};
    struct rule_set rules;
    assert_int_equal(infer(&architecture_aarch64, CODE_OF(code), 4, false, &rules), INFERRED_RULES);
    assert_rule(rules.cfa, RULE_VALUE, A64_STACK_POINTER, 0);
    assert_rule(rules.registers[A64_LINK], RULE_VALUE, A64_LINK, 0);
}

TEST(signal_trampolines_and_thread_starts_are_known_by_their_system_calls)
{
    static const uint32_t trampoline[] = {0xd2801168, 0xd4000001}; /* mov x8, #139; svc */
    struct rule_set rules;
    for (unsigned offset = 0; offset <= 8; offset += 4) {
        struct code_place place =
            place_in(&architecture_aarch64, CODE_OF(trampoline), offset, !offset);
        assert_true(architecture_aarch64.signal_return_rules(&place, &rules));
        assert_rule(rules.registers[A64_PROGRAM_COUNTER], RULE_STORED, A64_STACK_POINTER, 568);
    }
    static const uint16_t start[] = {0x47e0, 0x2701, 0xdf00}; /* blx ip; movs r7, #1; svc */
    assert_int_equal(infer(&architecture_arm, CODE_OF(start), 2 + THUMB, true, &rules),
                     INFERRED_THREAD_START);
}

TEST(any_bytes_can_be_taken_for_code)
{
    static uint16_t noise[4096];
    uint32_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(noise); i++)
        noise[i] = (uint16_t)((seed = seed * 1664525 + 1013904223) >> 16);
    struct exception_index index = {CODE_OF(noise), CODE_OF(noise)};
    for (unsigned offset = 0; offset < sizeof noise; offset += 19) {
        struct rule_set rules;
        if (infer(&architecture_arm, CODE_OF(noise), offset, offset % 3, &rules) == INFERRED_RULES)
            assert_in_range(rules.cfa.base, 0, A32_PROGRAM_COUNTER);
        if (infer(&architecture_aarch64, CODE_OF(noise), offset, offset % 3, &rules) ==
            INFERRED_RULES)
            assert_in_range(rules.cfa.base, 0, A64_PROGRAM_COUNTER);
        if (exception_index_rules(&index, (uint64_t)offset << 16, &rules))
            assert_in_range(rules.cfa.base, 0, A32_PROGRAM_COUNTER);
    }
}

TEST(the_exception_index_gives_short_and_long_entries)
{
    static const uint32_t words[] = {
        0x100,      0x8001a9b0, /* 0x1100: vsp += 8; pop {r4, r5, lr} */
        0x1f8,      1,          /* 0x1200: cannot unwind */
        0x2f0,      12,         /* 0x1300: the entry below */
        0x3e8,      0x808000b0, /* 0x1400: refuses */
        0x81019701, 0xc9818408, /* vsp = r7 + 8; pop {d8, d9}; pop {r7, lr} */
    };
    struct exception_index index = {CODE_OF(words), CODE_OF(words)};
    index.rows.size = 32;
    struct rule_set rules = {0};
    assert_true(exception_index_rules(&index, 0x11ff, &rules));
    assert_rule(rules.cfa, RULE_VALUE, A32_STACK_POINTER, 20);
    assert_rule(rules.registers[A32_LINK], RULE_STORED, A32_STACK_POINTER, 16);
    assert_true(exception_index_rules(&index, 0x1300, &rules));
    assert_rule(rules.cfa, RULE_VALUE, THUMB_FRAME_POINTER, 32);
    assert_rule(rules.registers[THUMB_FRAME_POINTER], RULE_STORED, THUMB_FRAME_POINTER, 24);
    assert_false(exception_index_rules(&index, 0x10ff, &rules));
    assert_false(exception_index_rules(&index, 0x1200, &rules));
    assert_false(exception_index_rules(&index, 0x1400, &rules));
}

static bool find_one_page(struct code_finder *finder, uint64_t address, struct code_region *region)
{
    (void)finder;
    *region = (struct code_region){0};
    return address >> 12 == 0x7f12345;
}

TEST(a_return_address_loses_its_signature_whatever_the_size_of_addresses)
{
    struct code_finder finder = {.find = find_one_page};
    const struct unwinder unwinder = {&architecture_aarch64, .finder = &finder};
    const uint64_t signed_returns[] = {0x0035007f12345678, 0x0035ab7f12345678};
    for (size_t i = 0; i < COUNT_OF(signed_returns); i++) {
        struct position position = {.registers.pc = signed_returns[i]};
        assert_false(locate_position(&unwinder, &position));
        position.is_return = true;
        assert_true(locate_position(&unwinder, &position));
        assert_int_equal(position.registers.pc, 0x7f12345678);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_is_known_through_its_prologue_and_epilogue),
        cmocka_unit_test(a_leaf_after_a_call_that_never_returns_gets_no_frame),
        cmocka_unit_test(the_middle_of_a_conditional_epilogue_has_no_rules),
        cmocka_unit_test(a_stub_of_the_plt_leaves_the_return_address_in_its_register),
        cmocka_unit_test(signal_trampolines_and_thread_starts_are_known_by_their_system_calls),
        cmocka_unit_test(any_bytes_can_be_taken_for_code),
        cmocka_unit_test(the_exception_index_gives_short_and_long_entries),
        cmocka_unit_test(a_return_address_loses_its_signature_whatever_the_size_of_addresses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

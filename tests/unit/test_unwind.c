#include "unit.h"

#include "base/hash.h"
#include "process/address_space.h"
#include "unwind/dwarf/cfi_program.h"
#include "unwind/dwarf/expression.h"
#include "unwind/x86/flow.h"

#define BYTES(literal) cursor_over(literal, sizeof(literal) - 1)

enum {
    CODE = 0x1000,
    STACK = 0x7000,
};

static const uint64_t stack_words[] = {11, 22, 33};

static enum evaluation evaluate(struct cursor code, uint64_t pc, uint64_t *result)
{
    struct stack_memory memory = {{cursor_over(stack_words, sizeof stack_words)}, 8};
    memory.copies[0].origin = STACK;
    struct registers registers = {0};
    register_set(&registers, X86_RSP, STACK);
    register_set(&registers, X86_RIP, pc);
    return expression_evaluate(code, &registers, &memory, NULL, result);
}

TEST(the_expression_of_a_plt_depends_on_the_place_in_the_stub)
{
    /* rsp + 8 + (((rip & 15) >= 11) << 3) */
    struct cursor plt = BYTES("\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22");
    uint64_t cfa;
    assert_int_equal(evaluate(plt, CODE + 6, &cfa), EVALUATED);
    assert_int_equal(cfa, STACK + 8);
    assert_int_equal(evaluate(plt, CODE + 11, &cfa), EVALUATED);
    assert_int_equal(cfa, STACK + 16);
}

TEST(code_that_replaces_a_method_on_the_stack_leaves_both_frames_at_once)
{
    /* mov rax, [rbp]; push rax; mov rbp, rsp; add rsp, 96; pop rbx; pop rbp; ret */
    struct cursor code = BYTES("\x48\x8b\x45\x00\x50\x48\x8b\xec\x48\x83\xc4\x60\x5b\x5d\xc3");
    code.origin = CODE;
    CLEANUP(frame_shapes_free) struct frame_shapes shapes = {0};
    x86_flow_find_shapes(code, &shapes);
    static const struct {
        uint32_t offset, size, saved_at;
    } expected[] = {{0, 8, 0}, {5, 16, 0}, {8, 0, 0}, {12, 24, 16}, {13, 16, 16}, {14, 8, 0}};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        const struct frame_shape *shape = frame_shapes_find(&shapes, CODE + expected[i].offset);
        assert_int_equal(shape->size, expected[i].size);
        assert_int_equal(shape->saved_at, expected[i].saved_at);
    }
}

TEST(expressions_read_the_stack_and_nothing_else)
{
    uint64_t value;
    assert_int_equal(evaluate(BYTES("\x77\x10\x06"), 0, &value), EVALUATED);
    assert_int_equal(value, 33);
    assert_int_equal(evaluate(BYTES("\x77\x11\x06"), 0, &value), EVALUATION_OFF_STACK);
    /* 1 2 3 rot minus minus: 3 - (1 - 2) */
    assert_int_equal(evaluate(BYTES("\x31\x32\x33\x17\x1c\x1c"), 0, &value), EVALUATED);
    assert_int_equal(value, 4);
}

TEST(bad_expressions_are_refused)
{
    const struct cursor bad[] = {
        BYTES("\x2f\xfd\xff"), /* jumps to itself */
        BYTES("\x31\x30\x1b"), /* divides by zero */
        BYTES("\x22"),         /* adds nothing */
        BYTES("\x73\x00"),     /* needs an unknown register */
        BYTES("\x0c\x01"),     /* is cut short */
    };
    uint64_t value;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(evaluate(bad[i], 0, &value), EVALUATION_INVALID);
}

/* One common entry, and one function at CODE that pushes rbx and has an early return. */
static const char debug_frame[] = "\x0e\0\0\0\xff\xff\xff\xff\x01\0\x01\x78\x10\x0c\x07\x08\x90\x01"
                                  "\x20\0\0\0\0\0\0\0\0\x10\0\0\0\0\0\0\x20\0\0\0\0\0\0\0"
                                  "\x41\x0e\x10\x83\x02\x48\x0a\x0e\x08\xc3\x41\x0b";

static bool described_rules(struct cursor bytes, uint64_t address, struct rule_set *rules)
{
    CLEANUP(cfi_section_free) struct cfi_section section = {.bytes = bytes, .word_size = 8};
    cfi_section_build_index(&section);
    struct cfi_entry entry;
    return cfi_section_find(&section, address, &entry, &(struct address_range){0}) &&
           cfi_program_run(&entry, address, rules);
}

TEST(rules_follow_the_address_through_remembered_states)
{
    const struct {
        unsigned offset, cfa;
        enum rule_kind rbx;
    } expected[] = {
        {0, 8, RULE_SAME}, {8, 16, RULE_STORED}, {9, 8, RULE_SAME}, {31, 16, RULE_STORED}};
    struct rule_set rules = {0};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_true(described_rules(BYTES(debug_frame), CODE + expected[i].offset, &rules));
        assert_int_equal(rules.cfa.offset, expected[i].cfa);
        assert_int_equal(rules.registers[X86_RBX].kind, expected[i].rbx);
        assert_int_equal(rules.registers[X86_RIP].offset, -8);
    }
    assert_false(described_rules(BYTES(debug_frame), CODE + 32, &rules));
}

TEST(no_damage_to_a_table_reads_outside_it)
{
    struct rule_set rules;
    size_t size = sizeof debug_frame - 1;
    for (size_t position = 0; position < size; position++) {
        AUTO_FREE char *cut = copy_bytes(debug_frame, position);
        assert_false(described_rules(cursor_over(cut, position), CODE + 31, &rules));
        AUTO_FREE uint8_t *damaged = copy_bytes(debug_frame, size);
        for (unsigned byte = 0; byte < 256; byte++) {
            damaged[position] = (uint8_t)byte;
            if (described_rules(cursor_over(damaged, size), CODE + 31, &rules))
                assert_in_range(rules.return_register, 0, REGISTERS_MAX - 1);
        }
    }
}

static enum inference infer(struct cursor code, unsigned offset, bool is_return,
                            struct rule_set *rules)
{
    code.origin = CODE;
    struct code_place place = {.code = code,
                               .address = CODE + offset,
                               .is_return = is_return,
                               .uncovered = {CODE, CODE + code.size}};
    return architecture_x86_64.infer_rules(&place, rules);
}

#define assert_rule(rule, wanted_kind, wanted_base, wanted_offset)                                 \
    (assert_int_equal((rule).kind, wanted_kind), assert_int_equal((rule).base, wanted_base),       \
     assert_int_equal((rule).offset, wanted_offset))

TEST(a_kernel_that_realigns_its_stack_is_followed_through_another_register)
{
    struct cursor kernel = BYTES("\x48\x83\xec\x60"             /*  0: sub $0x60, %rsp */
                                 "\x48\x89\x1c\x24"             /*  4: mov %rbx, (%rsp) */
                                 "\x48\x89\xe3"                 /*  8: mov %rsp, %rbx */
                                 "\x48\x81\xe4\x00\xf0\xff\xff" /* 11: and $-4096, %rsp */
                                 "\x48\xff\xcf\x75\xfb"         /* 18: dec %rdi; jne 18 */
                                 "\x48\x89\xdc\x48\x8b\x1c\x24" /* 23: restore both */
                                 "\x48\x83\xc4\x60\xc3");
    struct rule_set rules;
    assert_int_equal(infer(kernel, 18, false, &rules), INFERRED_RULES);
    assert_rule(rules.cfa, RULE_VALUE, X86_RBX, 0x68);
    assert_rule(rules.registers[X86_RBX], RULE_STORED, X86_RBX, 0);
    assert_int_equal(infer(kernel, 4, false, &rules), INFERRED_RULES);
    assert_rule(rules.cfa, RULE_VALUE, X86_RSP, 0x68);
    assert_rule(rules.registers[X86_RBX], RULE_VALUE, X86_RBX, 0);
}

TEST(the_return_of_the_next_function_is_not_taken_for_ones_own)
{
    /* push %rbx; call abort; and then another function that just returns. */
    struct cursor code = BYTES("\x53\xe8\x00\x10\x00\x00\x31\xc0\xc3");
    struct rule_set rules;
    assert_int_equal(infer(code, 1, false, &rules), INFERRED_NOTHING);
    assert_int_equal(infer(code, 6, true, &rules), INFERRED_NOTHING);
}

TEST(an_endless_loop_uses_the_frame_pointer_only_if_it_has_set_one)
{
    struct rule_set rules;
    assert_int_equal(infer(BYTES("\x55\x48\x89\xe5\xeb\xfe"), 4, false, &rules), INFERRED_RULES);
    assert_rule(rules.cfa, RULE_VALUE, X86_RBP, 16);
    assert_int_equal(infer(BYTES("\x55\x48\x89\xe5\x5d\xc3\xeb\xfe"), 6, false, &rules),
                     INFERRED_NOTHING);
}

TEST(a_mapping_replaces_only_what_it_overlaps)
{
    CLEANUP(address_space_free) struct address_space space = {0};
    const struct region regions[] = {
        {100, 400, 1, NULL}, {200, 300, 2, NULL}, {500, 600, 3, NULL}, {350, 550, 4, NULL}};
    for (size_t i = 0; i < COUNT_OF(regions); i++)
        address_space_map(&space, &regions[i]);
    const uint64_t expected[][2] = {{99, 0},  {199, 1}, {200, 2}, {300, 1},
                                    {350, 4}, {549, 4}, {550, 3}, {600, 0}};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        const struct region *found = address_space_find(&space, expected[i][0]);
        assert_int_equal(found ? found->bias : 0, expected[i][1]);
    }
}

TEST(many_mappings_agree_with_a_table_of_every_address)
{
    enum {
        SIZE = 20000
    };
    AUTO_FREE uint64_t *biases = allocate(SIZE, sizeof *biases);
    CLEANUP(address_space_free) struct address_space space = {0};
    for (uint64_t step = 1; step < 30000; step++) {
        uint64_t chance = hash_mix(0, step);
        uint64_t start = chance % SIZE;
        uint64_t end = min_u64(start + 1 + (chance >> 32) % (step % 3001 ? 3 : SIZE), SIZE);
        uint64_t bias = step % 4 ? step : 0;
        if (bias)
            address_space_map(&space, &(struct region){start, end, bias, NULL});
        else
            address_space_unmap(&space, start, end);
        for (uint64_t address = start; address < end; address++)
            biases[address] = bias;
    }
    assert_true(space.blocks.count > 4);
    CLEANUP(address_space_free) struct address_space copy = {0};
    address_space_copy(&copy, &space);
    for (uint64_t address = 0; address < SIZE; address++) {
        const struct region *found = address_space_find(&copy, address);
        assert_int_equal(found ? found->bias : 0, biases[address]);
        uint64_t hole;
        uint64_t size = address_space_hole(&copy, address, &hole);
        assert_int_equal(address - hole < size, !found);
        assert_true(found || !hole || biases[hole - 1]);
        assert_true(found || hole + size >= SIZE || biases[hole + size]);
        assert_true(found || !address_space_find_within(&copy, hole, hole + size - 1));
    }
    size_t count = 0;
    address_space_for_each (region, &copy)
        count++;
    assert_int_equal(count, copy.count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_expression_of_a_plt_depends_on_the_place_in_the_stub),
        cmocka_unit_test(code_that_replaces_a_method_on_the_stack_leaves_both_frames_at_once),
        cmocka_unit_test(expressions_read_the_stack_and_nothing_else),
        cmocka_unit_test(bad_expressions_are_refused),
        cmocka_unit_test(rules_follow_the_address_through_remembered_states),
        cmocka_unit_test(no_damage_to_a_table_reads_outside_it),
        cmocka_unit_test(a_kernel_that_realigns_its_stack_is_followed_through_another_register),
        cmocka_unit_test(the_return_of_the_next_function_is_not_taken_for_ones_own),
        cmocka_unit_test(an_endless_loop_uses_the_frame_pointer_only_if_it_has_set_one),
        cmocka_unit_test(a_mapping_replaces_only_what_it_overlaps),
        cmocka_unit_test(many_mappings_agree_with_a_table_of_every_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "runtimes/runtime.h"
#include "symbols/jit/jit_list.h"
#include "unit.h"

#define AUTO_LIST CLEANUP(jit_list_free)

/* As a file that grows by `step` bytes at a time would give them. */
static void feed(struct jit_list *list, const struct buffer *file, size_t step)
{
    for (size_t size = 0; size < file->size;) {
        size = min_u64(size + step, file->size);
        if (list->offset < size)
            jit_list_parse(list, cursor_over(file->bytes + list->offset, size - list->offset),
                           &(struct jit_writing){0});
    }
}

static const char *name_at(const struct jit_list *list, uint64_t address, uint64_t time)
{
    const struct jit_entry *entry = jit_list_find(list, address, time);
    return entry ? entry->name : "";
}

TEST(a_map_is_read_in_any_pieces_and_around_bad_lines)
{
    CLEANUP(buffer_free) struct buffer file = {0};
    buffer_add_string(&file, "1000 10 old\n0x00001008 0x20\ta b\r\nnonsense\n2000 0 empty\n"
                             "ffffffffffffffff 8 wraps\n11111111111111111 8 long\n5000 8 ");
    memset(buffer_extend(&file, JIT_WINDOW_SIZE - strlen("5000 8 ")), 'x',
           JIT_WINDOW_SIZE - strlen("5000 8 "));
    buffer_add_string(&file, "6000 8 in a long line\n100000 2000000 large\n3000 8 unfinished");
    for (size_t step = 7; step < 10 * file.size; step *= 10) {
        AUTO_LIST struct jit_list list = {0};
        feed(&list, &file, step);
        assert_int_equal(list.entries.count, 4);
        assert_string_equal(name_at(&list, 0x1007, 0), "old");
        assert_string_equal(name_at(&list, 0x1008, 0), "a b");
        assert_string_equal(name_at(&list, 0x1028, 0), "");
        assert_string_equal(name_at(&list, 0x20fffff, 0), "large");
    }
}

static void add_record(struct buffer *file, uint64_t kind, uint64_t time, const uint64_t words[4],
                       const char *name)
{
    uint64_t head[] = {(56 + strlen(name) + 1) << 32 | kind, time, 0};
    buffer_add(file, head, sizeof head);
    buffer_add(file, words, 4 * sizeof *words);
    buffer_add(file, name, strlen(name) + 1);
}

TEST(a_dump_is_resolved_by_time_up_to_its_damage)
{
    CLEANUP(buffer_free) struct buffer file = {0};
    buffer_add(&file, (uint32_t[10]){0x4a695444, 1, 40}, 40);
    add_record(&file, 0, 10, (uint64_t[4]){0, 0x1000, 0x2000}, "first");
    add_record(&file, 2, 15, (uint64_t[4]){0, 0x1000, 0x2000}, "lines");
    add_record(&file, 0, 20, (uint64_t[4]){0, 0x1000, 0x10}, "second");
    add_record(&file, 1, 30, (uint64_t[4]){0, 0x1000, 0x9000, 0x10}, "");
    buffer_add(&file, (uint64_t[2]){0}, 16);
    for (size_t step = 1; step < 1000; step *= 3) {
        AUTO_LIST struct jit_list list = {.is_dump = true};
        feed(&list, &file, step);
        assert_string_equal(name_at(&list, 0x1000, 5), "first");
        assert_string_equal(name_at(&list, 0x1000, 19), "first");
        assert_string_equal(name_at(&list, 0x1000, 20), "second");
        assert_string_equal(name_at(&list, 0x9000, 30), "second");
        assert_string_equal(list.fault, "it is damaged");
    }
}

TEST(each_runtime_reads_its_own_spelling)
{
    static const char *const cases[][3] = {
        {"instance uint8[] [My.Lib] A.B`1[System.Int32]::Get(method void *(int32))[PreJIT]",
         "A.B.Get", "My.Lib.dll"},
        {"void /* MT: 0x7f */ [Hosted Assembly] dynamicClass::lambda_method6(object)[Optimized]",
         "lambda_method6", "Hosted Assembly.dll"},
        {"stub<15> AllocateTemporaryEntryPoints<PRECODE_STUB>", "[.NET stub]", ""},
        {"JS:*get size /a b/c.js:12:3", "get size", "/a b/c.js"},
        {"LazyCompile:~ node:fs:7", "anonymous@node:fs:7", "node:fs"},
        {"JS:^f file:///a.mjs:1:2", "f", "/a.mjs"},
        {"long a.B.run(int, a.C)", "a.B.run", ""},
        {"void a.B$$Lambda$1/0x0000000800c01000.run()", "a.B$$Lambda$1.run", ""},
        {"La/B;run(La/C;)V", "a.B.run", ""},
        {"py::A.run:/srv/app.py", "A.run", "/srv/app.py"},
        {"RegExp:a(b)", "RegExp:a(b)", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(jit_name_free) struct jit_name name;
        jit_name_read(NULL, cases[i][0], &name);
        assert_string_equal(buffer_text(&name.name), cases[i][1]);
        assert_string_equal(buffer_text(name.module.size ? &name.module : &name.file), cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_is_read_in_any_pieces_and_around_bad_lines),
        cmocka_unit_test(a_dump_is_resolved_by_time_up_to_its_damage),
        cmocka_unit_test(each_runtime_reads_its_own_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

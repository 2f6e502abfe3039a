#include "unit.h"

#include "base/system.h"
#include "symbols/kernel/address_lookup.h"
#include "symbols/kernel/kernel_symbols.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char listing[] = "0000000000000000 A fixed_percpu_data\n"
                              "ffffffff81000000 T _stext\n"
                              "ffffffff81000000 T __entry_text_start\n"
                              "ffffffff81000000 T startup_64\n"
                              "ffffffff810000f0 T __pfx_memcpy\n"
                              "ffffffff81000100 T __memcpy\n"
                              "ffffffff81000100 T memcpy\n"
                              "ffffffff81000200 t __do_sys_getpid\n"
                              "ffffffff81000200 T __ia32_sys_getpid\n"
                              "ffffffff81000200 T __x64_sys_getpid\n"
                              "ffffffff81000300 t scan.isra.0.cold\n"
                              "ffffffff81000400 T _etext\n"
                              "ffffffff82000000 D jiffies\n"
                              "ffffffff83000000 T _sinittext\n"
                              "ffffffff83000000 T start_kernel\n"
                              "ffffffff83000100 T _einittext\n"
                              "ffffffffc0001100 t ext4_last\t[ext4]\n"
                              "ffffffffc0001000 t ext4_first\t[ext4]\n"
                              "ffffffffc0100010 t bpf_prog_0123_filter\t[bpf]\n"
                              "ffffffffc0100810 t bpf_prog_4567_other\t[bpf]\n";

static void write_text(const char *path, const char *text)
{
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_true(write_all(file, text, strlen(text)));
}

static struct kernel_symbols *symbols_of(const char *text)
{
    char folder[] = "/tmp/stackwell-test-XXXXXX";
    assert_non_null(mkdtemp(folder));
    AUTO_FREE char *kallsyms = format_string("%s/kallsyms", folder);
    AUTO_FREE char *modules = format_string("%s/modules", folder);
    write_text(kallsyms, text);
    write_text(modules, "ext4 8192 1 jbd2, Live 0xffffffffc0001000 (E)\n");
    struct kernel_symbols *symbols = kernel_symbols_new(kallsyms);
    struct kernel_symbol symbol;
    assert_false(kernel_symbols_look_up(symbols, 0, &symbol));
    assert_int_equal(unlink(kallsyms) | unlink(modules) | rmdir(folder), 0);
    return symbols;
}

static void check(struct kernel_symbols *symbols, uint64_t address, const char *expected)
{
    struct kernel_symbol symbol;
    char found[600] = "";
    if (kernel_symbols_look_up(symbols, address, &symbol))
        snprintf(found, sizeof found, "%s %s", symbol.name, symbol.module);
    assert_string_equal(found, expected);
}

TEST(functions_have_their_best_name_and_end)
{
    struct kernel_symbols *symbols = symbols_of(listing);
    check(symbols, 0xffffffff81000010, "startup_64 [kernel]");
    check(symbols, 0xffffffff810000f8, "");
    check(symbols, 0xffffffff810001ff, "memcpy [kernel]");
    check(symbols, 0xffffffff81000200, "__x64_sys_getpid [kernel]");
    check(symbols, 0xffffffff810003ff, "scan [kernel]");
    check(symbols, 0xffffffff81000400, "");
    check(symbols, 0xffffffff82000000, "");
    check(symbols, 0xffffffff83000010, "start_kernel [kernel]");
    check(symbols, 0xffffffff83000100, "");
    check(symbols, 0xffffffffc00010ff, "ext4_first [ext4]");
    check(symbols, 0xffffffffc0002fff, "ext4_last [ext4]");
    check(symbols, 0xffffffffc0003000, "");
    check(symbols, 0xffffffffc0100020, "bpf_prog_0123_filter [bpf]");
    check(symbols, 0xffffffffc0100400, "");
    kernel_symbols_free(symbols);
}

TEST(hidden_addresses_name_nothing)
{
    struct kernel_symbols *symbols = symbols_of("0000000000000000 T _stext\n"
                                                "0000000000000000 T memcpy\n");
    check(symbols, 0xffffffff81000010, "");
    kernel_symbols_free(symbols);
}

TEST(announced_code_replaces_what_it_overlaps)
{
    struct kernel_symbols *symbols = symbols_of(listing);
    kernel_symbols_add(symbols, 0xffffffffc0100200, 0x100, "second", "[bpf]");
    kernel_symbols_add(symbols, 0xffffffffc0100020, 0x100, "first", "[bpf]");
    kernel_symbols_add(symbols, 0xffffffffc0100300, 0x100, "third", "[bpf]");
    kernel_symbols_add(symbols, 0xffffffffc01001f0, 0x20, "newest", "[bpf]");
    check(symbols, 0xffffffffc0100010, "");
    check(symbols, 0xffffffffc0100020, "first [bpf]");
    check(symbols, 0xffffffffc0100200, "newest [bpf]");
    check(symbols, 0xffffffffc0100210, "");
    check(symbols, 0xffffffffc0100300, "third [bpf]");
    kernel_symbols_free(symbols);
}

/* A socket filter that is never attached, and longer than the JIT's unit of allocation. */
static int load_program(uint64_t *start, uint32_t *size)
{
    struct bpf_insn code[100];
    for (size_t i = 0; i < COUNT_OF(code); i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = (int)i};
    code[COUNT_OF(code) - 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
    int program = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "late", "Dual MIT/GPL", code,
                                COUNT_OF(code), NULL);
    uint64_t address = 0;
    struct bpf_prog_info info = {.nr_jited_ksyms = 1, .jited_ksyms = (uintptr_t)&address};
    uint32_t info_size = sizeof info;
    if (program >= 0 && bpf_obj_get_info_by_fd(program, &info, &info_size) == 0)
        *size = info.jited_prog_len;
    *start = address;
    return program;
}

TEST(a_bpf_program_loaded_later_is_named_up_to_its_end)
{
    uint32_t id;
    uint64_t start = 0;
    uint32_t size = 0;
    struct kernel_symbols *symbols = kernel_symbols_new(NULL);
    check(symbols, 1, "");
    AUTO_CLOSE int program = load_program(&start, &size);
    if (program < 0 || !start || kernel_addresses_hidden() || bpf_prog_get_next_id(0, &id) != 0 ||
        read_number("/proc/sys/net/core/bpf_jit_kallsyms", 0) != 1) {
        kernel_symbols_free(symbols);
        print_message("needs root, and a kernel that compiles and lists BPF programs\n");
        skip();
        return;
    }
    usleep(1100000); /* the least time between two readings */
    struct kernel_symbol symbol;
    assert_true(kernel_symbols_look_up(symbols, start + size - 1, &symbol));
    assert_true(starts_with(symbol.name, "bpf_prog_") && ends_with(symbol.name, "_late"));
    assert_string_equal(symbol.module, "[bpf]");
    check(symbols, start + size, "");
    struct address_lookup *lookup = address_lookup_new();
    struct kallsyms_entry answer;
    assert_true(!lookup || address_lookup_ask(lookup, start, &answer)); /* without the listing */
    address_lookup_free(lookup);
    kernel_symbols_free(symbols);
}

static bool is_listed_at(const char *text, uint64_t start, const char *name)
{
    for (const char *type = "tTwW"; *type; type++) {
        AUTO_FREE char *line = format_string("%" PRIx64 " %c %s", start, *type, name);
        if (strstr(text, line))
            return true;
    }
    return false;
}

TEST(the_running_kernel_gives_the_names_of_its_listing)
{
    struct address_lookup *oracle = kernel_addresses_hidden() ? NULL : address_lookup_new();
    if (!oracle) {
        print_message("needs root, and a kernel that runs BPF programs\n");
        skip();
        return;
    }
    CLEANUP(kallsyms_free) struct kallsyms table = {0};
    CLEANUP(buffer_free) struct buffer text = {0};
    kallsyms_read(&table, NULL);
    assert_true(read_file("/proc/kallsyms", &text));
    size_t asked = 0;
    size_t same = 0;
    struct kallsyms_entry answer;
    vector_for_each (entry, &table.entries) {
        /* Code that only runs at boot has no other name than one with this prefix. */
        const char *listed = entry->name + (starts_with(entry->name, "__pi_") ? 5 : 0);
        if (entry->start >= table.text_end || entry->end == entry->start || entry->module ||
            !kallsyms_is_function(listed))
            continue;
        asked++;
        if (!address_lookup_ask(oracle, entry->end - 1, &answer))
            continue;
        assert_non_null(answer.name);
        assert_null(answer.module);
        if (strcmp(answer.name, listed) == 0)
            same++;
        else
            assert_true(is_listed_at(buffer_text(&text), entry->start, answer.name));
    }
    assert_true(same > asked / 100 * 98);
    assert_false(address_lookup_ask(oracle, 1, &answer));
    address_lookup_free(oracle);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_have_their_best_name_and_end),
        cmocka_unit_test(hidden_addresses_name_nothing),
        cmocka_unit_test(announced_code_replaces_what_it_overlaps),
        cmocka_unit_test(a_bpf_program_loaded_later_is_named_up_to_its_end),
        cmocka_unit_test(the_running_kernel_gives_the_names_of_its_listing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

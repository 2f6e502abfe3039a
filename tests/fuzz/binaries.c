/* What is read from a target's ELF files and from lists of symbols. */
#include "fuzz.h"

#include "process/procfs.h"
#include "runtimes/dotnet/names.h"
#include "runtimes/python/interpreter.h"
#include "symbols/kernel_symbols.h"
#include "symbols/names.h"
#include "symbols/printed_names.h"
#include "symbols/symbols.h"
#include "unwind/unwinder.h"

enum {
    PLACES_PER_SEGMENT = 48,
    STACK_ADDRESS = 0x7000,
    STACK_WORDS = 64,
};

/* Every address is in the one binary. */
struct whole_space {
    struct code_finder finder;
    struct unwind_table *table;
};

static bool find_code(struct code_finder *finder, uint64_t address __attribute__((unused)),
                      struct code_region *region)
{
    *region =
        (struct code_region){.table = CONTAINER_OF(finder, struct whole_space, finder)->table};
    return true;
}

static uint64_t place_in(const struct segment *segment, uint64_t number)
{
    return segment->address + segment->size / PLACES_PER_SEGMENT * number + number % 4;
}

/* On a stack whose words lead back into the segment, and into the stack itself. */
static void unwind_segment(struct binary *binary, const struct segment *segment)
{
    const struct architecture *architecture = architecture_of_machine(binary->machine);
    struct whole_space space = {.finder = {.find = find_code}};
    if (!architecture || !(space.table = unwind_table_new(binary)))
        return;
    CLEANUP(buffer_free) struct buffer stack = {0};
    for (uint64_t i = 0; i < STACK_WORDS; i++)
        buffer_add(&stack, &(uint64_t){i % 3 ? place_in(segment, i) : STACK_ADDRESS + 16 * i},
                   architecture->word_size);
    struct stack_memory memory = {{cursor_over(stack.bytes, stack.size)}, architecture->word_size};
    memory.copies[0].origin = STACK_ADDRESS;
    CLEANUP(unwinder_free) struct unwinder unwinder;
    unwinder_init(&unwinder, architecture);
    for (uint64_t i = 0; i < PLACES_PER_SEGMENT; i++) {
        struct registers registers = {.pc = place_in(segment, i)};
        for (unsigned number = 0; number < architecture->register_count; number++)
            register_set(&registers, number, place_in(segment, number));
        register_set(&registers, architecture->stack_pointer, STACK_ADDRESS);
        register_set(&registers, architecture->frame_pointer, STACK_ADDRESS + 48);
        unwind(&unwinder, &space.finder, &registers, &memory, STACK_WORDS);
    }
    unwind_table_free(space.table);
}

void fuzz_binary(struct cursor bytes)
{
    struct binary *binary = binary_from_memory(bytes.bytes, bytes.size, "/nowhere/app", NULL);
    if (!binary)
        return;
    free(python_interpreter_of(binary));
    struct symbols *symbols = symbols_new(binary);
    for (size_t i = 0; i < min_u64(binary->segments.count, 8); i++) {
        const struct segment *segment = &binary->segments.items[i];
        if (!segment->executable)
            continue;
        struct source_frame frames[SOURCE_FRAMES_MAX];
        for (uint64_t place = 0; place < PLACES_PER_SEGMENT; place++)
            symbols_look_up(symbols, place_in(segment, place), segment->address, frames);
        unwind_segment(binary, segment);
    }
    symbols_free(symbols);
    binary_release(binary);
}

void fuzz_name(struct cursor bytes)
{
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    CLEANUP(buffer_free) struct buffer readable = {0};
    AUTO_FREE char *text = format_string("%.*s", (int)bytes.size, (const char *)bytes.bytes);
    name_bare(&pool, text);
    printed_name_bare(&pool, text);
    dotnet_readable_name(&readable, text, text + strlen(text) / 2);
    procfs_parse_mapping(text, &(struct memory_mapping){0});
}

void fuzz_kallsyms(struct cursor bytes)
{
    struct kernel_symbols *symbols = kernel_symbols_new(file_holding(bytes));
    for (uint64_t address = 0xffffffff81000000; address < 0xffffffff81001000; address += 0x80)
        kernel_symbols_look_up(symbols, address, &(struct kernel_symbol){0});
    kernel_symbols_free(symbols);
}

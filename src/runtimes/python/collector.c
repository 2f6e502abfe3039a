#include "runtimes/python/collector.h"

#include "base/map.h"
#include "symbols/elf/sections.h"

#define MESSAGE "gc: collecting generation %d"

enum {
    PART_SIZE_MAX = 32768,
    JUMPS_BETWEEN_PARTS_MIN = 3,
    /* How many instructions may lie between the two halves of an address on aarch64. */
    PAIR_DISTANCE_MAX = 32,
};

struct search {
    struct unwind_table *table;
    struct interpreter *interpreter;
    struct cursor code;
    size_t count;
};

static uint64_t function_at(const struct search *search, uint64_t address)
{
    return unwind_table_site(search->table, address, false)->function_start;
}

static bool add_function(struct search *search, uint64_t start)
{
    if (!start || search->count == COLLECTOR_PARTS_MAX ||
        interpreter_is_collector(search->interpreter, start))
        return false;
    search->interpreter->collector_starts[search->count++] = start;
    return true;
}

/*
 * On x86-64 the compiler moves rare paths, such as that of the message, into a part with unwind
 * rules of its own. Only the two parts of one function jump into the middle of each other.
 */
static uint64_t other_part(const struct search *search, uint64_t start)
{
    struct cursor part = cursor_from(&search->code, start, PART_SIZE_MAX);
    CLEANUP(map_free) struct map jumps = {0};
    for (size_t position = 0; position < part.size; position++) {
        struct cursor jump = cursor_at(&part, position);
        uint8_t opcode = cursor_u8(&jump);
        if (opcode != 0xe9 && (opcode != 0x0f || (cursor_u8(&jump) & 0xf0) != 0x80))
            continue;
        if (function_at(search, start + position) != start)
            break;
        int64_t distance = cursor_signed(&jump, 4);
        uint64_t target = cursor_offset(&jump) + (uint64_t)distance;
        uint64_t other =
            target - search->code.origin < search->code.size ? function_at(search, target) : 0;
        if (other && other != start && other != target &&
            ++map_insert(&jumps, other)->number == JUMPS_BETWEEN_PARTS_MIN)
            return other;
    }
    return 0;
}

static void add_both_parts(struct search *search, uint64_t address)
{
    uint64_t start = function_at(search, address);
    if (add_function(search, start))
        add_function(search, other_part(search, start));
}

/* The next place from `position` on that has this byte, or the end. */
static size_t find_byte(struct cursor code, size_t position, uint8_t byte)
{
    const uint8_t *found = memchr(code.bytes + position, byte, code.size - position);
    return found ? (size_t)(found - code.bytes) : code.size;
}

/* The message is the first argument: `lea MESSAGE(%rip), %any` or `mov $MESSAGE, %edi`. */
static void search_x86_64(struct search *search, uint64_t message)
{
    struct cursor code = search->code;
    for (size_t at = 0; (at = find_byte(code, at, 0x8d)) < code.size; at++)
        if ((uint32_t)(cursor_number_at(&code, at + 2, 4) + code.origin + at + 6) == message &&
            (cursor_number_at(&code, at + 1, 1) & 0xc7) == 5)
            add_both_parts(search, code.origin + at);
    for (size_t at = 0; (at = find_byte(code, at, 0xbf)) < code.size; at++)
        if (cursor_number_at(&code, at + 1, 4) == message)
            add_both_parts(search, code.origin + at);
}

/* `adrp` gives the page, and `add` the rest. */
static void search_aarch64(struct search *search, uint64_t message)
{
    struct cursor code = search->code;
    for (size_t at = 0; at < code.size; at += 4) {
        uint64_t add = cursor_number_at(&code, at, 4);
        for (size_t back = 1;
             add >> 10 == (0x91000000 >> 10 | message % 4096) && back <= PAIR_DISTANCE_MAX;
             back++) {
            uint64_t page = cursor_number_at(&code, at - 4 * back, 4);
            uint64_t pages = (page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3);
            uint64_t from = (code.origin + at - 4 * back) >> 12;
            if ((page & 0x9f00001f) == (0x90000000 | (add >> 5 & 0x1f)) &&
                (from + pages - (message >> 12)) % (1 << 21) == 0)
                add_function(search, function_at(search, code.origin + at));
        }
    }
}

void python_find_collector(struct binary *binary, Elf *elf, struct unwind_table *table,
                           struct interpreter *interpreter)
{
    struct cursor texts = section_bytes(section_named(elf, ".rodata"));
    const uint8_t *found =
        table && texts.size ? memmem(texts.bytes, texts.size, MESSAGE, strlen(MESSAGE)) : NULL;
    struct search search = {table, interpreter,
                            binary_segment_around(binary, elf, interpreter->loop_start), 0};
    if (!found || !search.code.size)
        return;
    uint64_t message = texts.origin + (uint64_t)(found - texts.bytes);
    if (binary->machine == EM_X86_64)
        search_x86_64(&search, message);
    else if (binary->machine == EM_AARCH64)
        search_aarch64(&search, message);
}

#include "runtimes/python/collector.h"

#include "base/map.h"
#include "symbols/elf/sections.h"

#define MESSAGE "gc: collecting generation %d"

enum {
    PART_SIZE_MAX = 32768,
    JUMPS_BETWEEN_PARTS_MIN = 3,
};

/*
 * On x86-64 the compiler moves rare paths, such as that of the message, into a part with unwind
 * rules of its own. Only the two parts of one function jump into the middle of each other.
 */
static uint64_t other_part(const struct code_search *search, uint64_t start)
{
    struct cursor part = cursor_from(&search->code, start, PART_SIZE_MAX);
    CLEANUP(map_free) struct map jumps = {0};
    for (size_t position = 0; position < part.size; position++) {
        struct cursor jump = cursor_at(&part, position);
        uint8_t opcode = cursor_u8(&jump);
        if (opcode != 0xe9 && (opcode != 0x0f || (cursor_u8(&jump) & 0xf0) != 0x80))
            continue;
        if (code_search_function(search, start + position) != start)
            break;
        int64_t distance = cursor_signed(&jump, 4);
        uint64_t target = cursor_offset(&jump) + (uint64_t)distance;
        uint64_t other = target - search->code.origin < search->code.size
                             ? code_search_function(search, target)
                             : 0;
        if (other && other != start && other != target &&
            ++map_insert(&jumps, other)->number == JUMPS_BETWEEN_PARTS_MIN)
            return other;
    }
    return 0;
}

void python_find_collector(struct binary *binary, Elf *elf, struct unwind_table *table,
                           struct interpreter *interpreter)
{
    struct code_search search = {binary->machine,
                                 binary_segment_around(binary, elf, interpreter->loop_start),
                                 section_bytes(section_named(elf, ".rodata")), table};
    struct collector users = code_search_users(&search, MESSAGE);
    interpreter->collector = users;
    for (size_t i = 0; i < users.count && binary->machine == EM_X86_64; i++)
        collector_add(&interpreter->collector, other_part(&search, users.starts[i]));
}

#include "runtimes/collector.h"

enum {
    /* How many instructions may lie between the two halves of an address on aarch64. */
    PAIR_DISTANCE_MAX = 32,
};

bool collector_has(const struct collector *collector, uint64_t function_start)
{
    for (size_t i = 0; i < collector->count; i++)
        if (collector->starts[i] == function_start)
            return true;
    return false;
}

bool collector_add(struct collector *collector, uint64_t function_start)
{
    if (!function_start || collector->count == COLLECTOR_PARTS_MAX ||
        collector_has(collector, function_start))
        return false;
    collector->starts[collector->count++] = function_start;
    return true;
}

uint64_t code_search_function(const struct code_search *search, uint64_t address)
{
    return unwind_table_site(search->table, address, false)->function_start;
}

static void add_place(const struct code_search *search, size_t position, struct collector *found)
{
    collector_add(found, code_search_function(search, search->code.origin + position));
}

/* The next place from `position` on that has this byte, or the end. */
static size_t find_byte(struct cursor code, size_t position, uint8_t byte)
{
    const uint8_t *found = memchr(code.bytes + position, byte, code.size - position);
    return found ? (size_t)(found - code.bytes) : code.size;
}

/* `lea TEXT(%rip), %any`, or `mov $TEXT, %edi` for a first argument. */
static void find_users_x86_64(const struct code_search *search, uint64_t text,
                              struct collector *found)
{
    struct cursor code = search->code;
    for (size_t at = 0; (at = find_byte(code, at, 0x8d)) < code.size; at++)
        if ((uint32_t)(cursor_number_at(&code, at + 2, 4) + code.origin + at + 6) == text &&
            (cursor_number_at(&code, at + 1, 1) & 0xc7) == 5)
            add_place(search, at, found);
    for (size_t at = 0; (at = find_byte(code, at, 0xbf)) < code.size; at++)
        if (cursor_number_at(&code, at + 1, 4) == text)
            add_place(search, at, found);
}

/* `adrp` gives the page, and `add` the rest. */
static void find_users_aarch64(const struct code_search *search, uint64_t text,
                               struct collector *found)
{
    struct cursor code = search->code;
    for (size_t at = 0; at < code.size; at += 4) {
        uint64_t add = cursor_number_at(&code, at, 4);
        for (size_t back = 1;
             add >> 10 == (0x91000000 >> 10 | text % 4096) && back <= PAIR_DISTANCE_MAX; back++) {
            uint64_t page = cursor_number_at(&code, at - 4 * back, 4);
            uint64_t pages = (page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3);
            uint64_t from = (code.origin + at - 4 * back) >> 12;
            if ((page & 0x9f00001f) == (0x90000000 | (add >> 5 & 0x1f)) &&
                (from + pages - (text >> 12)) % (1 << 21) == 0)
                add_place(search, at, found);
        }
    }
}

struct collector code_search_users(const struct code_search *search, const char *text)
{
    struct collector found = {0};
    struct cursor texts = search->texts;
    const uint8_t *place = search->table && search->code.size && texts.size
                               ? memmem(texts.bytes, texts.size, text, strlen(text))
                               : NULL;
    uint64_t address = place ? texts.origin + (uint64_t)(place - texts.bytes) : 0;
    if (place && search->machine == EM_X86_64)
        find_users_x86_64(search, address, &found);
    else if (place && search->machine == EM_AARCH64)
        find_users_aarch64(search, address, &found);
    return found;
}

struct collector code_search_callers(const struct code_search *search,
                                     const struct collector *callees)
{
    struct collector found = {0};
    struct cursor code = search->code;
    if (callees->count && search->machine == EM_X86_64) {
        for (size_t at = 0; (at = find_byte(code, at, 0xe8)) < code.size; at++)
            if (collector_has(
                    callees, (uint32_t)(cursor_number_at(&code, at + 1, 4) + code.origin + at + 5)))
                add_place(search, at, &found);
    } else if (callees->count && search->machine == EM_AARCH64) {
        for (size_t at = 0; at < code.size; at += 4) {
            uint64_t word = cursor_number_at(&code, at, 4);
            int64_t distance = (int64_t)(word << 38) >> 36;
            if (word >> 26 == 0x25 && collector_has(callees, code.origin + at + (uint64_t)distance))
                add_place(search, at, &found);
        }
    }
    return found;
}

#include "symbols/jit/jit_list.h"

#include <ctype.h>

#define DUMP_MAGIC UINT32_C(0x4a695444)

enum {
    DUMP_HEADER_SIZE = 40,
    DUMP_FLAG_PROCESSOR_CLOCK = 1,
    RECORD_HEADER_SIZE = 16,
    RECORD_LOAD = 0,
    RECORD_MOVE = 1,
    RECORD_DETAILS = 0x5357,

    NAME_SIZE_MAX = 8192,
    /* A record costs its name and this much, whether it is of use or not. */
    RECORD_COST = 128,
    COST_MAX = 512 << 20,

    /* An entry is in the one or two buckets that it touches, at the first level where it fits. */
    SMALLEST_BUCKET_BITS = 8,
    BITS_PER_LEVEL = 4,
    LEVEL_COUNT = 7,
    NEIGHBOURS_SEARCHED_MAX = 1024,
};

struct bucket {
    VECTOR(uint64_t) rows; /* of entries, rising */
};

void jit_list_free(struct jit_list *list)
{
    map_for_each (entry, &list->buckets) {
        vector_free(&((struct bucket *)entry->value.pointer)->rows);
        free(entry->value.pointer);
    }
    map_free(&list->buckets);
    vector_free(&list->entries);
    arena_free(&list->names);
    *list = (struct jit_list){.is_dump = list->is_dump};
}

static unsigned bucket_bits(unsigned level)
{
    return SMALLEST_BUCKET_BITS + level * BITS_PER_LEVEL;
}

static uint64_t bucket_key(unsigned level, uint64_t address)
{
    return address >> bucket_bits(level) << SMALLEST_BUCKET_BITS | level;
}

static void add_to_bucket(struct jit_list *list, uint64_t key)
{
    struct bucket *bucket = map_find_or_add(&list->buckets, key, sizeof *bucket);
    vector_push(&bucket->rows, list->entries.count);
}

static void spend(struct jit_list *list, uint64_t cost)
{
    list->cost += cost;
    if (list->cost > COST_MAX)
        list->fault = "it is too large";
}

void jit_list_add(struct jit_list *list, struct jit_entry entry, size_t name_size)
{
    unsigned level = 0;
    while (level < LEVEL_COUNT && entry.size > UINT64_C(1) << bucket_bits(level))
        level++;
    if (level == LEVEL_COUNT || entry.start + entry.size <= entry.start || !name_size)
        return;
    uint64_t first = bucket_key(level, entry.start);
    uint64_t last = bucket_key(level, entry.start + entry.size - 1);
    add_to_bucket(list, first);
    if (last != first)
        add_to_bucket(list, last);
    list->used_levels |= 1U << level;

    name_size = min_u64(name_size, NAME_SIZE_MAX);
    spend(list, name_size);
    entry.name = arena_copy(&list->names, entry.name, name_size);
    if (list->entries.count)
        entry.time = max_u64(entry.time, vector_last(&list->entries)->time);
    vector_push(&list->entries, entry);
}

/* Takes the lines to have been written evenly, the last one at the latest time. */
static uint64_t estimate_time(const struct jit_writing *writing, uint64_t begin, uint64_t offset)
{
    if (offset >= writing->end_offset || writing->latest <= writing->earliest)
        return writing->latest;
    double share = (double)(offset - begin) / (double)(writing->end_offset - begin);
    return writing->earliest + (uint64_t)(share * (double)(writing->latest - writing->earliest));
}

static uint8_t peek(const struct cursor *line, size_t ahead)
{
    return (uint8_t)cursor_number_at(line, line->position + ahead, 1);
}

/* A number with or without "0x", and the blanks after it, which must be there. */
static uint64_t take_hexadecimal(struct cursor *line)
{
    if (peek(line, 0) == '0' && tolower(peek(line, 1)) == 'x')
        cursor_bytes(line, 2);
    uint64_t number = 0;
    size_t start = line->position;
    while (isxdigit(peek(line, 0)) && !(number >> 60)) {
        int digit = tolower(cursor_u8(line));
        number = number << 4 | (uint64_t)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    line->failed |= line->position == start || !isblank(peek(line, 0));
    while (isblank(peek(line, 0)))
        cursor_u8(line);
    return number;
}

static void parse_line(struct jit_list *list, struct cursor line, uint64_t time)
{
    struct jit_entry entry = {.time = time, .start = take_hexadecimal(&line)};
    entry.size = take_hexadecimal(&line);
    size_t size = cursor_remaining(&line);
    entry.name = cursor_bytes(&line, size);
    size = entry.name ? strnlen(entry.name, size) : 0;
    while (size && isspace((unsigned char)entry.name[size - 1]))
        size--;
    jit_list_add(list, entry, size);
}

/* Each of these three returns the size of what it has taken, or 0 if it needs more bytes. */
static uint64_t take_line(struct jit_list *list, struct cursor bytes, uint64_t begin,
                          const struct jit_writing *writing)
{
    const uint8_t *newline = bytes.size ? memchr(bytes.bytes, '\n', bytes.size) : NULL;
    if (!newline && bytes.size < JIT_WINDOW_SIZE)
        return 0;
    size_t size = newline ? (size_t)(newline + 1 - bytes.bytes) : bytes.size;
    if (!list->in_long_line)
        parse_line(list, cursor_slice(&bytes, size),
                   estimate_time(writing, begin, list->offset + size));
    list->in_long_line = !newline;
    spend(list, size);
    return size;
}

static uint64_t take_header(struct jit_list *list, struct cursor bytes)
{
    uint32_t magic = cursor_u32(&bytes);
    bytes.big_endian = list->big_endian = magic != DUMP_MAGIC;
    cursor_u32(&bytes); /* the version */
    uint32_t size = cursor_u32(&bytes);
    cursor_bytes(&bytes, 3 * sizeof(uint32_t)); /* the machine, padding, the process */
    list->created_at = cursor_u64(&bytes);
    list->has_foreign_clock = cursor_u64(&bytes) & DUMP_FLAG_PROCESSOR_CLOCK;
    if (bytes.failed)
        return 0;
    if ((list->big_endian && magic != __builtin_bswap32(DUMP_MAGIC)) || size < DUMP_HEADER_SIZE)
        list->fault = "it is not a jitdump";
    return size;
}

static void move_entry(struct jit_list *list, struct cursor *body, uint64_t time)
{
    const struct jit_entry *old = jit_list_find(list, cursor_u64(body), UINT64_MAX);
    struct jit_entry entry = {.time = time, .start = cursor_u64(body)};
    entry.size = cursor_u64(body);
    if (!old || body->failed)
        return;
    entry.name = old->name;
    entry.code_offset = entry.size == old->size ? old->code_offset : 0;
    jit_list_add(list, entry, strlen(entry.name));
}

/* The name is enough: a writer may hold the end of the code in its buffer for a long time. */
static void load_entry(struct jit_list *list, struct cursor *body, uint64_t time, uint64_t end)
{
    struct jit_entry entry = {.time = time, .start = cursor_u64(body)};
    entry.size = cursor_u64(body);
    cursor_u64(body); /* its number */
    entry.name = cursor_string(body);
    if (entry.size <= end - cursor_offset(body))
        entry.code_offset = cursor_offset(body);
    if (list->details_offset + list->details_size == list->offset) {
        entry.details_offset = list->details_offset;
        entry.details_size = list->details_size;
    }
    jit_list_add(list, entry, strlen(entry.name));
}

static uint64_t take_record(struct jit_list *list, struct cursor bytes, uint64_t begin,
                            const struct jit_writing *writing)
{
    bytes.big_endian = list->big_endian;
    uint32_t kind = cursor_u32(&bytes);
    uint32_t size = cursor_u32(&bytes);
    uint64_t time = cursor_u64(&bytes);
    if (bytes.failed)
        return 0;
    if (size < RECORD_HEADER_SIZE) {
        list->fault = "it is damaged";
        return 0;
    }
    if (kind == RECORD_DETAILS) {
        list->details_offset = cursor_offset(&bytes);
        list->details_size = size - RECORD_HEADER_SIZE;
    }
    if (kind != RECORD_LOAD && kind != RECORD_MOVE)
        return size;
    if (list->has_foreign_clock)
        time = estimate_time(writing, begin, list->offset + size);
    struct cursor body = cursor_slice(&bytes, min_u64(size, bytes.size) - RECORD_HEADER_SIZE);
    cursor_bytes(&body, 2 * sizeof(uint64_t)); /* process, thread and a second address */
    if (kind == RECORD_LOAD)
        load_entry(list, &body, time, list->offset + size);
    else
        move_entry(list, &body, time);
    return body.failed && bytes.size < min_u64(size, JIT_WINDOW_SIZE) ? 0 : size;
}

void jit_list_parse(struct jit_list *list, struct cursor bytes, const struct jit_writing *writing)
{
    uint64_t begin = bytes.origin = list->offset;
    while (!list->fault && list->offset - begin < bytes.size) {
        struct cursor rest = cursor_from(&bytes, list->offset, JIT_WINDOW_SIZE);
        uint64_t taken = !list->is_dump ? take_line(list, rest, begin, writing)
                         : list->offset ? take_record(list, rest, begin, writing)
                                        : take_header(list, rest);
        if (!taken)
            return;
        list->offset += taken;
        spend(list, RECORD_COST);
    }
}

static bool holds(const struct jit_list *list, uint64_t row, uint64_t address)
{
    return address - list->entries.items[row].start < list->entries.items[row].size;
}

/* Rows are counted from 1 here, so that 0 can mean none. */
struct candidates {
    uint64_t before, after;
};

static void search_bucket(const struct jit_list *list, const struct bucket *bucket,
                          uint64_t address, size_t rows_before, struct candidates *best)
{
    const uint64_t *rows = bucket->rows.items;
    size_t split =
        rows_before ? count_up_to(rows, bucket->rows.count, sizeof *rows, 0, rows_before - 1) : 0;
    for (size_t i = split; i-- > 0 && split - i <= NEIGHBOURS_SEARCHED_MAX;) {
        if (holds(list, rows[i], address)) {
            best->before = max_u64(best->before, rows[i] + 1);
            return;
        }
    }
    for (size_t i = split; i < bucket->rows.count && i - split < NEIGHBOURS_SEARCHED_MAX; i++) {
        if (holds(list, rows[i], address)) {
            best->after = best->after ? min_u64(best->after, rows[i] + 1) : rows[i] + 1;
            return;
        }
    }
}

static struct candidates search(const struct jit_list *list, uint64_t address, size_t rows_before)
{
    struct candidates best = {0};
    for (unsigned level = 0; list->used_levels >> level; level++) {
        const struct bucket *bucket = map_pointer(&list->buckets, bucket_key(level, address));
        if (bucket)
            search_bucket(list, bucket, address, rows_before, &best);
    }
    return best;
}

struct jit_entry *jit_list_find(const struct jit_list *list, uint64_t address, uint64_t time)
{
    size_t rows_before = list->entries.count;
    if (rows_before && vector_last(&list->entries)->time > time)
        rows_before = vector_count_up_to(&list->entries, time, time);
    struct candidates best = search(list, address, rows_before);
    uint64_t row = best.before ? best.before : best.after;
    return row ? &list->entries.items[row - 1] : NULL;
}

bool jit_list_has_other_before(const struct jit_list *list, const struct jit_entry *entry,
                               uint64_t address)
{
    uint64_t row = search(list, address, (size_t)(entry - list->entries.items)).before;
    return row && strcmp(list->entries.items[row - 1].name, entry->name) != 0;
}

void jit_dump_add_header(struct buffer *dump)
{
    const uint32_t header[DUMP_HEADER_SIZE / sizeof(uint32_t)] = {DUMP_MAGIC, 1, DUMP_HEADER_SIZE};
    buffer_add(dump, header, sizeof header);
}

void jit_dump_add_entry(struct buffer *dump, struct jit_entry entry, const void *code)
{
    const uint64_t body[] = {0, entry.start, entry.start, entry.size, 0};
    size_t name_size = strnlen(entry.name, NAME_SIZE_MAX);
    size_t code_size = code ? (size_t)entry.size : 0;
    const uint32_t head[] = {
        RECORD_LOAD, (uint32_t)(RECORD_HEADER_SIZE + sizeof body + name_size + 1 + code_size)};
    buffer_add(dump, head, sizeof head);
    buffer_add(dump, &entry.time, sizeof entry.time);
    buffer_add(dump, body, sizeof body);
    buffer_add(dump, entry.name, name_size);
    buffer_add_byte(dump, '\0');
    buffer_add(dump, code, code_size);
}

void jit_dump_add_details(struct buffer *dump, const struct buffer *details)
{
    const uint32_t head[RECORD_HEADER_SIZE / sizeof(uint32_t)] = {
        RECORD_DETAILS, (uint32_t)(RECORD_HEADER_SIZE + details->size)};
    buffer_add(dump, head, sizeof head);
    buffer_add(dump, details->bytes, details->size);
}

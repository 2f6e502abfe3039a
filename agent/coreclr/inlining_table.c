#include "coreclr/inlining_table.h"

/* The low bits of an inlined method's number, and of an inliner's. */
enum {
    INLINED_IS_FOREIGN = 0x1,
    HAS_FOREIGN_INLINERS = 0x2,
    INLINER_HAS_MODULE = 0x1,
};

struct reader {
    const struct inlining_table *table;
    uint64_t position;
    uint32_t *budget; /* of bytes; entries may share theirs, and must not make the work grow */
};

static bool is_spent(const struct reader *reader)
{
    return reader->position >= reader->table->size || !*reader->budget;
}

static uint32_t take_fixed(struct reader *reader, unsigned size)
{
    uint32_t number = 0;
    for (unsigned i = 0; i < size && !is_spent(reader); i++, --*reader->budget)
        number |= (uint32_t)reader->table->bytes[reader->position++] << 8 * i;
    return number;
}

/* The ones at the bottom of its first byte count the bytes that follow. */
static uint32_t take_packed(struct reader *reader, bool is_signed)
{
    uint32_t first = take_fixed(reader, 1);
    unsigned more = (unsigned)__builtin_ctz(~first);
    if (more >= 4)
        return take_fixed(reader, 4);
    uint32_t number = (first | take_fixed(reader, more) << 8) >> (more + 1);
    uint32_t sign = is_signed ? 1U << (7 * (more + 1) - 1) : 0;
    return (number ^ sign) - sign;
}

/* An entry is a list of numbers, after their count. */
static uint32_t take_item(struct reader *reader, uint32_t *left)
{
    *left = *left && !is_spent(reader) ? *left - 1 : 0;
    return take_packed(reader, false);
}

static void visit_entry(struct reader *reader, inlining_visitor *visit, void *context)
{
    bool names_modules = reader->table->names_modules;
    uint32_t left = take_packed(reader, false);
    uint32_t inlined = take_item(reader, &left);
    if (inlined & INLINED_IS_FOREIGN || (names_modules && take_item(reader, &left)))
        return;
    if (inlined & HAS_FOREIGN_INLINERS)
        for (uint32_t foreign = take_item(reader, &left); foreign && left; foreign--)
            take_item(reader, &left);
    for (uint32_t row = 0; left && !is_spent(reader);) {
        uint32_t step = take_item(reader, &left);
        row += step >> names_modules;
        if (names_modules && step & INLINER_HAS_MODULE)
            take_item(reader, &left);
        else
            visit(context, inlined >> 2, row);
    }
}

/*
 * It is a hash table. A byte gives the number of buckets and the size of their offsets, which come
 * next. The buckets lie end to end, and have a byte of the hash and a distance for each entry.
 */
void inlining_table_visit(struct inlining_table table, inlining_visitor *visit, void *context)
{
    uint32_t budget = table.size < UINT32_MAX / 4 ? 4 * table.size : 0;
    struct reader reader = {&table, 0, &budget};
    uint32_t header = take_fixed(&reader, 1);
    unsigned offset_size = 1U << (header & 3);
    if (offset_size > 4 || header >> 2 >= 32)
        return;
    uint64_t start = 1 + (uint64_t)take_fixed(&reader, offset_size);
    reader.position = 1 + ((uint64_t)offset_size << (header >> 2));
    uint64_t end = 1 + (uint64_t)take_fixed(&reader, offset_size);
    for (reader.position = start; reader.position < end && !is_spent(&reader);) {
        take_fixed(&reader, 1);
        struct reader entry = reader;
        entry.position = (uint32_t)(entry.position + take_packed(&reader, true));
        visit_entry(&entry, visit, context);
    }
}

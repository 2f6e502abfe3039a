#include "formats/pstats/marshal.h"

#include <inttypes.h>
#include <math.h>

#define TEXT_CODES "stuaAzZ"

enum {
    IS_SHARED = 0x80, /* in the code of a type */
    TEXT_SIZE_MAX = 16 << 20,
    DIGIT_BITS = 15,
    DIGITS_MAX = 5,
};

void marshal_reader_free(struct marshal_reader *reader)
{
    vector_free(&reader->shared);
    arena_free(&reader->arena);
}

bool marshal_fail(const struct marshal_reader *reader, const char *problem, struct error *error)
{
    return fail(error, "Check that the file is whole: `python -m pstats FILE` must open it.",
                "the pstats file %s at offset %" PRIu64, problem, input_offset(reader->input));
}

static bool take(struct marshal_reader *reader, size_t size, struct cursor *bytes,
                 struct error *error)
{
    return input_take(reader->input, size, bytes, error) &&
           (!bytes->failed || marshal_fail(reader, "is cut short", error));
}

static bool take_number(struct marshal_reader *reader, size_t size, uint64_t *number,
                        struct error *error)
{
    struct cursor bytes = {0};
    bool is_taken = take(reader, size, &bytes, error);
    *number = cursor_unsigned(&bytes, size);
    return is_taken;
}

static bool read_text(struct marshal_reader *reader, size_t width, struct marshal_value *value,
                      struct error *error)
{
    uint64_t size;
    struct cursor bytes;
    if (!take_number(reader, width, &size, error))
        return false;
    if (size > TEXT_SIZE_MAX)
        return marshal_fail(reader, "has a name of over 16 MiB", error);
    if (!take(reader, size, &bytes, error))
        return false;
    *value = (struct marshal_value){
        MARSHAL_TEXT,
        .text = string_pool_add(reader->profile->strings, (const char *)bytes.bytes, size)};
    return true;
}

static bool read_long(struct marshal_reader *reader, double *number, struct error *error)
{
    uint64_t count;
    uint64_t digit;
    if (!take_number(reader, sizeof(uint32_t), &count, error))
        return false;
    if (count > DIGITS_MAX)
        return marshal_fail(reader, "has an impossible count", error);
    for (int i = 0; i < (int)count; i++) {
        if (!take_number(reader, sizeof(uint16_t), &digit, error))
            return false;
        *number += ldexp((double)digit, DIGIT_BITS * i);
    }
    return true;
}

/* Anything but a tuple that is spelled out. */
static bool read_simple(struct marshal_reader *reader, unsigned code, struct marshal_value *value,
                        struct error *error)
{
    uint64_t word = 0;
    bool is_read = true;
    *value = (struct marshal_value){MARSHAL_NUMBER, .number = 0};
    if (code && strchr(TEXT_CODES, (int)code))
        return read_text(reader, code == 'z' || code == 'Z' ? 1 : sizeof(uint32_t), value, error);
    switch (code) {
    case 'i':
        is_read = take_number(reader, sizeof(int32_t), &word, error);
        value->number = (int32_t)word;
        return is_read;
    case 'g':
        is_read = take_number(reader, sizeof word, &word, error);
        memcpy(&value->number, &word, sizeof word);
        return is_read;
    case 'l':
        return read_long(reader, &value->number, error);
    case 'r':
        if (!take_number(reader, sizeof(uint32_t), &word, error))
            return false;
        if (word >= reader->shared.count)
            return marshal_fail(reader, "refers to a value that it does not hold", error);
        *value = reader->shared.items[word];
        return true;
    case '{':
    case '0':
        value->kind = code == '{' ? MARSHAL_DICTIONARY : MARSHAL_END;
        return true;
    case 'c':
        return fail(error, "Use `python -m cProfile`, which also disturbs the program less.",
                    "the pstats file holds a code object, as one of `python -m profile` does");
    case 'N':
    case 'T':
    case 'F':
        value->kind = MARSHAL_OTHER;
        return true;
    default:
        return marshal_fail(reader, "has a kind of value that Python 3 does not put there", error);
    }
}

/* A shared value gets its number before its parts do. `slot` is SIZE_MAX for any other. */
static bool read_code(struct marshal_reader *reader, unsigned *code, size_t *slot,
                      struct error *error)
{
    uint64_t byte;
    if (!take_number(reader, 1, &byte, error))
        return false;
    *code = (unsigned)byte & ~(unsigned)IS_SHARED;
    *slot = byte & IS_SHARED ? reader->shared.count : SIZE_MAX;
    if (byte & IS_SHARED)
        vector_push(&reader->shared, (struct marshal_value){0});
    return true;
}

/* The contents of a dictionary have gone by, so nothing can refer to one. */
static void share(struct marshal_reader *reader, size_t slot, const struct marshal_value *value)
{
    const struct marshal_value *last = value->count ? &value->items[value->count - 1] : value;
    if (slot != SIZE_MAX && last->kind != MARSHAL_DICTIONARY)
        reader->shared.items[slot] = *value;
}

static bool read_tuple(struct marshal_reader *reader, size_t width, struct marshal_value *value,
                       struct error *error)
{
    uint64_t count;
    if (!take_number(reader, width, &count, error))
        return false;
    if (count > MARSHAL_ITEMS_MAX)
        return marshal_fail(reader, "has too long a tuple", error);
    struct marshal_value *items = arena_allocate(&reader->arena, count * sizeof *items);
    for (size_t i = 0; i < count; i++) {
        unsigned code;
        size_t slot;
        if (!read_code(reader, &code, &slot, error) || !read_simple(reader, code, &items[i], error))
            return false;
        share(reader, slot, &items[i]);
    }
    *value = (struct marshal_value){MARSHAL_TUPLE, (uint32_t)count, .items = items};
    return true;
}

bool marshal_next(struct marshal_reader *reader, struct marshal_value *value, struct error *error)
{
    unsigned code;
    size_t slot;
    if (!read_code(reader, &code, &slot, error))
        return false;
    bool is_read = code == ')'   ? read_tuple(reader, 1, value, error)
                   : code == '(' ? read_tuple(reader, sizeof(uint32_t), value, error)
                                 : read_simple(reader, code, value, error);
    if (is_read)
        share(reader, slot, value);
    return is_read;
}

bool marshal_starts_table(struct cursor head)
{
    unsigned outer = cursor_u8(&head) & ~IS_SHARED;
    unsigned key = cursor_u8(&head) & ~IS_SHARED;
    if (outer != '{' || key == '0')
        return outer == '{' && head.size == 2;
    uint64_t count = cursor_unsigned(&head, key == ')' ? 1 : sizeof(uint32_t));
    int first = cursor_u8(&head) & ~IS_SHARED;
    return (key == ')' || key == '(') && (count == 1 || count == 3) && first &&
           strchr(TEXT_CODES, first);
}

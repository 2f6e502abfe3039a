/*
 * Reads CPython's objects out of a target for the frame walker.
 *
 * Nothing read is trusted.
 */
#pragma once

#include "abi/python_memory.h"

enum {
    /* How much of a name, a path or a line table is read before its length is known. */
    PYTHON_TEXT_WINDOW = 112,
    /* A digest covers so many words at each end of a text. */
    PYTHON_DIGEST_WORDS = 16,
};

ABI_INLINE uint64_t python_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

/* Fills in `walk->code`. */
ABI_INLINE bool python_read_code(struct python_walk *walk, void *host, uint64_t address)
{
    const struct python_layout *layout = &walk->process.layout;
    struct python_code *code = &walk->code;
    uint32_t copy = python_fetch_often(walk, host, address, layout->code_size);
    code->address = address;
    code->type = python_word_at(walk, copy, layout->object_type);
    code->size = python_word_at(walk, copy, layout->object_size);
    code->instructions =
        python_word_at(walk, copy, layout->code_copies ?: layout->code_instructions);
    code->name = python_word_at(walk, copy, layout->code_name);
    code->file = python_word_at(walk, copy, layout->code_file);
    code->line_table = python_word_at(walk, copy, layout->code_line_table);
    code->first_line = (int32_t)python_field(walk, copy, layout->code_first_line);
    return copy;
}

ABI_INLINE uint64_t python_code_identity(const struct python_code *code)
{
    uint64_t hash = python_mix(python_mix(code->address, 0), code->name);
    hash = python_mix(python_mix(hash, code->file), code->line_table);
    return python_mix(hash, code->size << 32 | (uint32_t)code->first_line);
}

/* By name, since a program that embeds Python can have its own copy of the type's symbol. */
#define PYTHON_TYPE_IS(host, layout, type, name)                                                   \
    python_type_is(host, layout, type, name, sizeof(name) < 8 ? sizeof(name) : 8)

ABI_INLINE bool python_type_is(void *host, const struct python_layout *layout, uint64_t type,
                               const char *wanted, uint32_t size)
{
    uint64_t name = 0;
    uint64_t letters = 0;
    __builtin_memcpy(&letters, wanted, size);
    return host_read(host, &name, size, host_pointer(host, type + layout->type_name)) &&
           name == letters;
}

struct python_text {
    uint64_t size;
    uint32_t offset; /* of the characters in the object, or else of a pointer to them */
    uint8_t width;
    bool compact;
};

/* `state` and `length` are those fields of the string. */
ABI_INLINE struct python_text python_text_of(const struct python_layout *layout, uint64_t state,
                                             uint64_t length)
{
    state >>= layout->string_width_bit & 31;
    struct python_text text = {.width = state & 7, .compact = state >> 3 & 1};
    text.size = length * text.width;
    text.offset = (state >> 3 & 3) == 3 ? layout->ascii_data : layout->compact_data;
    return text;
}

/* Of a string, or else of a bytes object, of which there is a copy. */
ABI_INLINE struct python_text python_text_in(const struct python_walk *walk, uint32_t copy,
                                             bool is_string)
{
    const struct python_layout *layout = &walk->process.layout;
    if (is_string)
        return python_text_of(layout, python_word_at(walk, copy, layout->string_state),
                              python_word_at(walk, copy, layout->string_length));
    return (struct python_text){python_word_at(walk, copy, layout->object_size), layout->bytes_data,
                                1, true};
}

ABI_INLINE uint64_t python_characters(void *host, uint64_t object, struct python_text text)
{
    return text.compact ? object + text.offset : host_pointer(host, object + text.offset);
}

/*
 * A hash of a string or a bytes object. Code that is compiled, freed and compiled again tends to
 * get the very same addresses, so only its text tells it apart.
 */
ABI_INLINE uint64_t python_digest(struct python_walk *walk, void *host, uint64_t object,
                                  uint32_t is_string)
{
    const struct python_layout *layout = &walk->process.layout;
    /* The next page may be absent. */
    uint32_t window =
        (uint32_t)at_most(PYTHON_PAGE_SIZE - object % PYTHON_PAGE_SIZE, PYTHON_TEXT_WINDOW);
    uint32_t header = is_string ? layout->ascii_data : layout->bytes_data;
    uint32_t copy = python_fetch_often(walk, host, object, window > header ? window : header);
    if (!copy)
        return 0;
    struct python_text text = python_text_in(walk, copy, is_string);
    uint32_t size = (uint32_t)at_most(text.size, PYTHON_PAGE_SIZE);
    copy = text.compact && text.offset + size <= window
               ? copy + text.offset
               : python_fetch(walk, host, python_characters(host, object, text), size);
    if (!copy)
        return 0;
    uint32_t end = copy + size / PYTHON_WORD * PYTHON_WORD;
    uint64_t rest = python_word_at(walk, end, 0) & ((UINT64_C(1) << size % PYTHON_WORD * 8) - 1);
    uint64_t hash = python_mix(python_mix(0, text.size), rest);
    for (int i = 0; i < PYTHON_DIGEST_WORDS && copy < end; i++, copy += PYTHON_WORD) {
        end -= PYTHON_WORD;
        hash = python_mix(python_mix(hash, python_word_at(walk, copy, 0)),
                          python_word_at(walk, end, 0));
    }
    return hash;
}

enum python_record_part {
    PYTHON_RECORD_NAME,
    PYTHON_RECORD_FILE,
    PYTHON_RECORD_LINE_TABLE,
};

/* Appends it to `walk->record` and returns its size, or clears `complete` if it cannot be read. */
ABI_INLINE uint64_t python_add_part(struct python_walk *walk, void *host, uint64_t object,
                                    uint32_t part)
{
    const struct python_layout *layout = &walk->process.layout;
    struct python_code_record *record = &walk->record;
    bool is_string = part != PYTHON_RECORD_LINE_TABLE;
    uint32_t copy =
        python_fetch(walk, host, object, is_string ? layout->ascii_data : layout->bytes_data);
    struct python_text text = python_text_in(walk, copy, is_string);
    uint64_t limit = PYTHON_LINE_TABLE_MAX;
    if (part == PYTHON_RECORD_NAME) {
        limit = PYTHON_NAME_MAX;
        record->name_width = text.width;
    } else if (is_string) {
        limit = PYTHON_FILE_MAX;
        record->file_width = text.width;
    }
    uint64_t used =
        at_most(record->name_size + record->file_size, PYTHON_NAME_MAX + PYTHON_FILE_MAX);
    uint64_t size = at_most(at_most(text.size, limit), PYTHON_LINE_TABLE_MAX);
    if (copy && host_read(host, record->bytes + used, (uint32_t)size,
                          python_characters(host, object, text)))
        return size;
    record->complete = false;
    return 0;
}

/* Fills all of `walk->record` but its key and pid from `walk->code`. Returns the size to send. */
ABI_INLINE uint64_t python_describe_code(struct python_walk *walk, void *host)
{
    const struct python_code *code = &walk->code;
    struct python_code_record *record = &walk->record;
    record->kind = RECORD_PYTHON_CODE;
    record->address = code->address;
    record->identity = python_code_identity(code);
    record->first_line = code->first_line;
    record->line_table_format = (uint8_t)walk->process.layout.line_table_format;
    record->complete = true;
    record->name_size = record->file_size = 0;
    record->name_size =
        (uint32_t)PYTHON_CALL(python_add_part, walk, host, code->name, PYTHON_RECORD_NAME);
    record->file_size =
        (uint32_t)PYTHON_CALL(python_add_part, walk, host, code->file, PYTHON_RECORD_FILE);
    record->line_table_size = (uint32_t)PYTHON_CALL(python_add_part, walk, host, code->line_table,
                                                    PYTHON_RECORD_LINE_TABLE);
    return offsetof(struct python_code_record, bytes) + record->name_size + record->file_size +
           record->line_table_size;
}

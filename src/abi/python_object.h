/*
 * Reads CPython's objects out of a target for the frame walker.
 *
 * Nothing read is trusted.
 */
#pragma once

#include "abi/capture.h"
#include "abi/host.h"
#include "abi/python_layout.h"

enum {
    PYTHON_WORD = sizeof(void *), /* only interpreters of our own word size are walked */
    PYTHON_WINDOW_WORDS = 256 / PYTHON_WORD,
    PYTHON_BLOCK_SIZE =
        2048, /* it divides a page, so a block adds no page to those of its object */
    /* How much of a name and of a path is read before its length is known. */
    PYTHON_NAME_WINDOW = 96,
    PYTHON_FILE_WINDOW = 192,
    /* Of a longer text, half of these are taken from each end. */
    PYTHON_DIGEST_WORDS = 32,
};

/* The first bytes of an object, fetched at once because each read has a price. */
struct python_window {
    uintptr_t words[PYTHON_WINDOW_WORDS];
};

/*
 * An object with its neighbours. Frames lie one above the other, and the code objects of a module
 * side by side, so one read of a block often serves many.
 */
struct python_block {
    uint64_t start, end;
    uintptr_t words[2 * PYTHON_BLOCK_SIZE / PYTHON_WORD];
};

/* The fields of a code object. */
struct python_code {
    uint64_t address, type, name, file, line_table, size;
    uint64_t instructions; /* the bytes object, or the array of copies, where there is one */
    int32_t first_line;
};

ABI_INLINE bool python_fetch(void *host, struct python_window *window, uint32_t size,
                             uint64_t address)
{
    return host_read(host, window, (uint32_t)at_most(size, sizeof *window), address);
}

/* The bytes from `offset` to the end of its word. */
ABI_INLINE uint64_t python_field(const struct python_window *window, uint32_t offset)
{
    return window->words[offset / PYTHON_WORD % PYTHON_WINDOW_WORDS] >> (offset % PYTHON_WORD * 8);
}

ABI_INLINE uint64_t python_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

/* Which of its neighbours are read with an object. */
enum python_reach {
    PYTHON_ALONE,
    PYTHON_WITH_THOSE_BELOW,
    PYTHON_WITH_ALL,
};

ABI_INLINE bool python_fetch_block(void *host, struct python_block *block, uint64_t object,
                                   uint32_t size, enum python_reach reach)
{
    uint64_t end = object + size;
    if (object % PYTHON_WORD || end < object)
        return false;
    if (object >= block->start && end <= block->end)
        return true;
    block->start = reach == PYTHON_ALONE ? object : object - object % PYTHON_BLOCK_SIZE;
    block->end = reach != PYTHON_WITH_ALL || end - block->start > PYTHON_BLOCK_SIZE
                     ? end
                     : block->start + PYTHON_BLOCK_SIZE;
    if (!host_read(host, block->words,
                   (uint32_t)at_most(block->end - block->start, sizeof block->words), block->start))
        block->end = 0;
    return block->end;
}

/* A whole word of an object that has been fetched. */
ABI_INLINE uint64_t python_block_word(const struct python_block *block, uint64_t object,
                                      uint64_t offset)
{
    return block->words[(object - block->start + offset) % sizeof block->words / PYTHON_WORD];
}

/* As python_field(), of such an object. */
ABI_INLINE uint64_t python_block_field(const struct python_block *block, uint64_t object,
                                       uint32_t offset)
{
    return python_block_word(block, object, offset) >> (offset % PYTHON_WORD * 8);
}

/* Neighbours are only worth reading along if this object is near the one before. */
ABI_INLINE bool python_fetch_object(void *host, struct python_block *block, uint64_t object,
                                    uint32_t size)
{
    bool is_near = block->end && (object ^ block->start) < 2 * PYTHON_BLOCK_SIZE;
    return python_fetch_block(host, block, object, size, is_near ? PYTHON_WITH_ALL : PYTHON_ALONE);
}

ABI_INLINE bool python_read_code(void *host, const struct python_layout *layout,
                                 struct python_block *block, uint64_t address,
                                 struct python_code *code)
{
    if (!python_fetch_object(host, block, address, layout->code_size))
        return false;
    code->address = address;
    code->type = python_block_word(block, address, layout->object_type);
    code->size = python_block_word(block, address, layout->object_size);
    code->instructions =
        python_block_word(block, address, layout->code_copies ?: layout->code_instructions);
    code->name = python_block_word(block, address, layout->code_name);
    code->file = python_block_word(block, address, layout->code_file);
    code->line_table = python_block_word(block, address, layout->code_line_table);
    code->first_line = (int32_t)python_block_field(block, address, layout->code_first_line);
    return true;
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

/* A hash of `size` bytes at a word boundary. The block may hold them already. */
ABI_INLINE uint64_t python_digest(void *host, struct python_block *block, uint64_t address,
                                  uint64_t size)
{
    uint64_t hash = size;
    size = at_most(size, sizeof block->words);
    if (!python_fetch_block(host, block, address, (uint32_t)size, PYTHON_ALONE))
        return 0;
    uint32_t words = (uint32_t)size / PYTHON_WORD;
    uint32_t count = (uint32_t)at_most(words, PYTHON_DIGEST_WORDS);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t position = i < PYTHON_DIGEST_WORDS / 2 ? i : i + words - count;
        hash = python_mix(hash, python_block_word(block, address, position * PYTHON_WORD));
    }
    uint64_t rest = python_block_word(block, address, words * PYTHON_WORD);
    return python_mix(hash, rest & ((UINT64_C(1) << size % PYTHON_WORD * 8) - 1));
}

/*
 * Code that is compiled, freed and compiled again tends to get the very same addresses, so only
 * its text tells it apart.
 */
ABI_INLINE uint64_t python_text_digest(void *host, const struct python_layout *layout,
                                       struct python_block *block, uint32_t window, uint64_t string)
{
    /* The next page may be absent. */
    uint32_t size = (uint32_t)at_most(4096 - string % 4096, window);
    if (!python_fetch_object(host, block, string,
                             size > layout->ascii_data ? size : layout->ascii_data))
        return 0;
    struct python_text text =
        python_text_of(layout, python_block_word(block, string, layout->string_state),
                       python_block_word(block, string, layout->string_length));
    uint64_t characters = string + text.offset;
    return python_digest(host, block, text.compact ? characters : host_pointer(host, characters),
                         text.size);
}

ABI_INLINE uint64_t python_bytes_digest(void *host, const struct python_layout *layout,
                                        struct python_block *block, uint64_t bytes)
{
    if (!python_fetch_object(host, block, bytes, layout->bytes_data))
        return 0;
    return python_digest(host, block, bytes + layout->bytes_data,
                         python_block_word(block, bytes, layout->object_size));
}

/* Returns how many bytes it copied, and clears `record->complete` if it could not. */
ABI_INLINE uint32_t python_copy_text(void *host, const struct python_layout *layout,
                                     struct python_window *window, uint64_t string,
                                     struct python_code_record *record, uint8_t *copy,
                                     uint32_t limit, uint8_t *width)
{
    if (python_fetch(host, window, layout->ascii_data, string)) {
        struct python_text text = python_text_of(layout, python_field(window, layout->string_state),
                                                 python_field(window, layout->string_length));
        uint64_t address = string + text.offset;
        if (!text.compact)
            address = host_pointer(host, address);
        *width = text.width;
        uint64_t size = at_most(text.size, limit);
        if (host_read(host, copy, (uint32_t)size, address))
            return (uint32_t)size;
    }
    record->complete = false;
    return 0;
}

/* Fills all of a record but its key and pid, and returns the size to send. */
ABI_INLINE uint64_t python_describe_code(void *host, const struct python_layout *layout,
                                         struct python_window *window,
                                         const struct python_code *code,
                                         struct python_code_record *record)
{
    record->kind = RECORD_PYTHON_CODE;
    record->address = code->address;
    record->identity = python_code_identity(code);
    record->first_line = code->first_line;
    record->line_table_format = (uint8_t)layout->line_table_format;
    record->complete = true;
    record->name_size = python_copy_text(host, layout, window, code->name, record, record->bytes,
                                         PYTHON_NAME_MAX, &record->name_width);
    uint64_t used = at_most(record->name_size, PYTHON_NAME_MAX);
    record->file_size =
        python_copy_text(host, layout, window, code->file, record, record->bytes + used,
                         PYTHON_FILE_MAX, &record->file_width);
    used = at_most(record->name_size + record->file_size, PYTHON_NAME_MAX + PYTHON_FILE_MAX);

    uintptr_t stated = 0;
    bool has_size = host_read(host, &stated, sizeof stated, code->line_table + layout->object_size);
    uint64_t size = at_most(stated, PYTHON_LINE_TABLE_MAX);
    if (!has_size || !host_read(host, record->bytes + used, (uint32_t)size,
                                code->line_table + layout->bytes_data)) {
        record->complete = false;
        size = 0;
    }
    record->line_table_size = (uint32_t)size;
    return offsetof(struct python_code_record, bytes) + used + size;
}

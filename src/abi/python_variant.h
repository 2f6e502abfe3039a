/*
 * Tells apart Python functions that have one name and start on one line, such as two lambdas. The
 * call hooks use it too.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct python_variant {
    char text[16];
};

#define PYTHON_DIGEST_START 0x811c9dc5

/* FNV-1a */
static inline uint32_t python_digest_byte(uint32_t digest, uint8_t byte)
{
    return (digest ^ byte) * 0x01000193;
}

/* Takes a number of a location table: six bits to a byte, lowest first. */
static inline uint32_t python_take_varint(const uint8_t **next, const uint8_t *end)
{
    uint32_t value = 0;
    uint8_t byte = 0x40;
    for (unsigned shift = 0; (byte & 0x40) && shift < 32 && *next < end; shift += 6) {
        byte = *(*next)++;
        value |= (uint32_t)(byte & 0x3f) << shift;
    }
    return value;
}

/*
 * Where the first instruction that has a place starts, counted from 1; or 0. An entry starts with
 * a byte 1FFFFLLL, and its form F says how the columns follow.
 */
static inline uint32_t python_first_column(const uint8_t *next, const uint8_t *end)
{
    while (end - next >= 2) {
        uint8_t first = *next++;
        unsigned form = first & 0x80 ? first >> 3 & 0xf : 0xf;
        uint32_t column = 0;
        if (form < 10) {
            column = form * 8 + (*next >> 4 & 7);
        } else if (form < 13) {
            column = *next;
        } else if (form == 14) {
            python_take_varint(&next, end); /* the step to its line */
            python_take_varint(&next, end); /* and to its last line */
            column = python_take_varint(&next, end);
            column -= column > 0;
        }
        if (column)
            return column + 1;
    }
    return 0;
}

/* `has_columns` is for CPython 3.11 and later. The result is a `variant` of `struct function`. */
static inline struct python_variant python_variant_of(const char *name, const char *file,
                                                      const uint8_t *line_table, size_t size,
                                                      bool has_columns)
{
    struct python_variant variant = {""};
    bool is_anonymous = *name && name[strlen(name) - 1] == '>';
    /* "<string>" stands for any number of texts, such as the methods of all dataclasses. */
    bool is_generated = file[0] == '<' && strncmp(file, "<frozen ", strlen("<frozen ")) != 0;
    if (strcmp(name, "<module>") == 0 || (!is_anonymous && !is_generated))
        return variant;
    uint32_t column =
        has_columns && !is_generated ? python_first_column(line_table, line_table + size) : 0;
    uint32_t digest = PYTHON_DIGEST_START; /* of no more than every reader has */
    for (size_t i = 0; i < size && i < 256; i++)
        digest = python_digest_byte(digest, line_table[i]);
    snprintf(variant.text, sizeof variant.text, column ? ":%u" : "#%08x", column ?: digest);
    return variant;
}

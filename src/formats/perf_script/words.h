/* Steps through the words of a line. perf pads its columns, so a word's width is evidence too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Empty where the line has no more. */
struct word {
    const char *start, *end;
};

static inline bool is_blank(char character)
{
    return character == ' ' || character == '\t';
}

static inline size_t word_length(struct word word)
{
    return (size_t)(word.end - word.start);
}

static inline bool words_are_equal(struct word a, struct word b)
{
    return word_length(a) == word_length(b) && memcmp(a.start, b.start, word_length(a)) == 0;
}

struct word word_after(const char *position);
struct word word_before(const char *line, const char *position);
/* Its length with the blanks before it, but for the one that ends the column before. */
size_t word_width(const char *line, struct word word);
bool word_consists_of(struct word word, const char *characters);

/* These fail on anything but digits, and on a number that does not fit. */
bool word_as_decimal(struct word word, uint64_t *number);
bool word_as_hexadecimal(struct word word, uint64_t *number);
/* "12.345678:", in nanoseconds. */
bool word_as_time(struct word word, uint64_t *time);

/* The first word of a text as a hexadecimal number. Returns where it ends, or NULL if it is none.
 */
const char *take_hexadecimal(struct word text, uint64_t *number);

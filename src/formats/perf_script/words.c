#include "formats/perf_script/words.h"

#include <string.h>

struct word word_after(const char *position)
{
    while (is_blank(*position))
        position++;
    struct word word = {position, position};
    while (*word.end && !is_blank(*word.end))
        word.end++;
    return word;
}

struct word word_before(const char *line, const char *position)
{
    while (position > line && is_blank(position[-1]))
        position--;
    struct word word = {position, position};
    while (word.start > line && !is_blank(word.start[-1]))
        word.start--;
    return word;
}

size_t word_width(const char *line, struct word word)
{
    const char *start = word.start;
    while (start > line && is_blank(start[-1]))
        start--;
    return (size_t)(word.end - start) - (start > line);
}

bool word_consists_of(struct word word, const char *characters)
{
    return word.end > word.start && strspn(word.start, characters) >= word_length(word);
}

bool word_as_decimal(struct word word, uint64_t *number)
{
    uint64_t value = *number = 0;
    for (const char *next = word.start; next < word.end; next++) {
        unsigned digit = (uint8_t)*next - '0';
        if (digit > 9 || __builtin_mul_overflow(value, 10U, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *number = value;
    return word.end > word.start;
}

bool word_as_hexadecimal(struct word word, uint64_t *number)
{
    *number = 0;
    for (const char *next = word.start; next < word.end; next++) {
        bool is_letter = *next >= 'a' && *next <= 'f';
        if ((!is_letter && (*next < '0' || *next > '9')) || *number >> 60)
            return false;
        *number = *number << 4 | (uint64_t)(is_letter ? *next - 'a' + 10 : *next - '0');
    }
    return word.end > word.start;
}

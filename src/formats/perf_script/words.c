#include "formats/perf_script/words.h"

#include "base/system.h"

enum {
    FRACTION_DIGITS = 9,
    NO_DIGIT = 16,
};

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

/* By a table, since letters and digits come in no order that a processor could guess. */
static unsigned hexadecimal_digit(char character)
{
    static const uint8_t plus_one[UINT8_MAX + 1] = {['0'] = 1, 2,  3,          4,  5,  6,  7,  8,
                                                    9,         10, ['a'] = 11, 12, 13, 14, 15, 16};
    return plus_one[(uint8_t)character] - 1U;
}

const char *take_hexadecimal(struct word text, uint64_t *number)
{
    while (text.start < text.end && is_blank(*text.start))
        text.start++;
    uint64_t value = 0;
    const char *next = text.start;
    for (; next < text.end && hexadecimal_digit(*next) < NO_DIGIT && !(value >> 60); next++)
        value = value << 4 | hexadecimal_digit(*next);
    *number = value;
    return next > text.start && (next == text.end || is_blank(*next)) ? next : NULL;
}

bool word_as_hexadecimal(struct word word, uint64_t *number)
{
    return take_hexadecimal(word, number);
}

bool word_as_time(struct word word, uint64_t *time)
{
    bool ends_in_colon = word_length(word) && word.end[-1] == ':';
    const char *dot = ends_in_colon ? memchr(word.start, '.', word_length(word)) : NULL;
    if (!dot)
        return false;
    struct word digits = {dot + 1, word.end - 1};
    uint64_t seconds;
    uint64_t fraction;
    if (!word_as_decimal((struct word){word.start, dot}, &seconds) ||
        !word_as_decimal(digits, &fraction) || word_length(digits) > FRACTION_DIGITS)
        return false;
    for (size_t i = word_length(digits); i < FRACTION_DIGITS; i++)
        fraction *= 10;
    return !__builtin_mul_overflow(seconds, SECOND, time) &&
           !__builtin_add_overflow(*time, fraction, time);
}

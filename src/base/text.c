#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/system.h"

static bool continues_character(char byte)
{
    return ((uint8_t)byte & 0xc0) == 0x80;
}

uint32_t text_next_character(const char **text)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const char *start = (*text)++;
    uint32_t character = (uint8_t)*start;
    if (character < 0x80)
        return character;
    if (character < 0xc0 || character > 0xf4)
        return INVALID_CHARACTER;
    int following = 1 + (character >= 0xe0) + (character >= 0xf0);
    character &= 0x3fU >> following;
    for (int i = 1; i <= following; i++) {
        if (!continues_character(start[i]))
            return INVALID_CHARACTER;
        character = character << 6 | ((uint8_t)start[i] & 0x3f);
    }
    if (character < smallest[following] || character > 0x10ffff ||
        (character >= 0xd800 && character < 0xe000))
        return INVALID_CHARACTER;
    *text += following;
    return character;
}

/* Controls, line separators, overrides of the writing direction, and what XML forbids. */
static bool is_unprintable(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069) || character == 0xfeff ||
           character == 0xfffe || character == 0xffff;
}

static bool is_markup(uint32_t character)
{
    return character == '<' || character == '>' || character == '&';
}

static void add_printable(struct buffer *buffer, const char *text, bool for_xml)
{
    static const char *const entities[128] = {
        ['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['"'] = "&quot;", ['\''] = "&#39;",
    };
    while (*text) {
        const char *start = text;
        while (*text >= ' ' && *text <= '~' && !(for_xml && entities[(uint8_t)*text]))
            text++;
        if (text > start) {
            buffer_add(buffer, start, (size_t)(text - start));
            continue;
        }
        uint32_t character = text_next_character(&text);
        if (character == INVALID_CHARACTER)
            buffer_printf(buffer, "\\x%02x", (uint8_t)*start);
        else if (is_unprintable(character))
            buffer_printf(buffer, character < 0x80 ? "\\x%02x" : "\\u%04x", character);
        else if (for_xml && character < COUNT_OF(entities) && entities[character])
            buffer_add_string(buffer, entities[character]);
        else
            buffer_add(buffer, start, (size_t)(text - start));
    }
}

void buffer_add_printable(struct buffer *buffer, const char *text)
{
    add_printable(buffer, text, false);
}

void buffer_add_xml(struct buffer *buffer, const char *text)
{
    add_printable(buffer, text, true);
}

void buffer_add_json(struct buffer *buffer, const char *text)
{
    buffer_add_byte(buffer, '"');
    while (*text) {
        uint32_t character = text_next_character(&text);
        if (character == '"' || character == '\\')
            buffer_printf(buffer, "\\%c", (char)character);
        else if (is_unprintable(character) || is_markup(character))
            buffer_printf(buffer, "\\u%04x", character);
        else
            buffer_add_utf8(buffer, character);
    }
    buffer_add_byte(buffer, '"');
}

void buffer_add_quoted(struct buffer *buffer, const char *text)
{
    CLEANUP(buffer_free) struct buffer printable = {0};
    buffer_add_printable(&printable, text);
    buffer_add_byte(buffer, '"');
    for (const char *next = buffer_text(&printable); *next; next++) {
        if (*next == '"' || *next == '\\')
            buffer_add_byte(buffer, '\\');
        buffer_add_byte(buffer, (uint8_t)*next);
    }
    buffer_add_byte(buffer, '"');
}

static bool is_plain_in_shell(char byte)
{
    return (uint8_t)byte >= 0x80 || isalnum((uint8_t)byte) || strchr("_-+./:@%,=", byte);
}

void buffer_add_shell_word(struct buffer *buffer, const char *text)
{
    bool is_quoted = !*text || *text == '='; /* zsh expands =NAME */
    for (const char *next = text; *next; next++)
        is_quoted |= !is_plain_in_shell(*next);
    buffer_add_string(buffer, is_quoted ? "'" : "");
    for (; *text; text++)
        if (*text == '\'')
            buffer_add_string(buffer, "'\\''");
        else
            buffer_add_byte(buffer, (uint8_t)*text);
    buffer_add_string(buffer, is_quoted ? "'" : "");
}

static bool is_printable(const char *text)
{
    while (*text) {
        uint32_t character = text_next_character(&text);
        if (character == INVALID_CHARACTER || is_unprintable(character))
            return false;
    }
    return true;
}

/* dash lacks $'...', so that is used only for the final newlines, which $(...) would drop. */
void buffer_add_printable_shell_word(struct buffer *buffer, const char *text)
{
    if (is_printable(text)) {
        buffer_add_shell_word(buffer, text);
        return;
    }
    const char *end = text + strlen(text);
    while (end > text && end[-1] == '\n')
        end--;
    buffer_add_string(buffer, "\"$(printf '");
    for (; text < end; text++)
        buffer_printf(buffer, isalnum((uint8_t)*text) || strchr("_./", *text) ? "%c" : "\\%03o",
                      (uint8_t)*text);
    buffer_add_string(buffer, "')\"");
    for (; *text; text++)
        buffer_add_string(buffer, "$'\\n'");
}

/* Writes backwards from `end`, and returns the start. */
static char *put_digits(char *end, uint64_t number)
{
    do
        *--end = (char)('0' + number % 10);
    while (number /= 10);
    return end;
}

void buffer_add_decimal(struct buffer *buffer, uint64_t number)
{
    char digits[20];
    const char *start = put_digits(digits + sizeof digits, number);
    buffer_add(buffer, start, (size_t)(digits + sizeof digits - start));
}

void buffer_add_right_aligned(struct buffer *buffer, const char *text, size_t width)
{
    size_t size = strlen(text);
    size_t blanks = width - min_u64(width, size);
    memset(buffer_extend(buffer, blanks), ' ', blanks);
    buffer_add(buffer, text, size);
}

struct number_text count_text(uint64_t count)
{
    struct number_text number;
    char digits[20];
    const char *end = digits + sizeof digits;
    char *next = number.text;
    for (const char *digit = put_digits(digits + sizeof digits, count); digit < end; digit++) {
        if (next > number.text && (end - digit) % 3 == 0)
            *next++ = ',';
        *next++ = *digit;
    }
    *next = '\0';
    return number;
}

struct number_text fixed_text(double value, int decimals)
{
    static const uint32_t scales[] = {1, 10, 100};
    struct number_text number;
    double scaled = value * scales[decimals];
    bool is_usual = !signbit(scaled) && scaled < 1e9;
    uint32_t whole = is_usual ? (uint32_t)scaled : 0;
    /* Near a half, the rounding of the product may have decided, and only printf is exact. */
    if (!is_usual || fabs(scaled - whole - 0.5) < 1e-6) {
        snprintf(number.text, sizeof number.text, "%.*f", decimals, value);
        return number;
    }
    whole += scaled - whole > 0.5;
    char digits[16] = {0};
    char *start = digits + sizeof digits - 1;
    for (int i = 0; i < decimals; i++, whole /= 10)
        *--start = (char)('0' + whole % 10);
    if (decimals)
        *--start = '.';
    start = put_digits(start, whole);
    memcpy(number.text, start, (size_t)(digits + sizeof digits - start));
    return number;
}

struct number_text number_of(uint64_t count, const char *thing)
{
    struct number_text number = count_text(count);
    size_t size = strlen(number.text);
    snprintf(number.text + size, sizeof number.text - size, " %s%s", thing, count == 1 ? "" : "s");
    return number;
}

/* Three digits, in the largest unit that they fit. */
static struct number_text scaled_text(uint64_t amount, double factor, const char *const *units)
{
    double value = (double)amount;
    size_t unit = 0;
    for (; value >= 999.5 && units[unit + 1]; unit++)
        value /= factor;
    int decimals = unit ? (value < 9.995) + (value < 99.95) : 0;
    struct number_text number = fixed_text(value, decimals);
    char *end = number.text + strlen(number.text);
    *end = ' ';
    memcpy(end + 1, units[unit], strlen(units[unit]) + 1);
    return number;
}

struct number_text duration_text(uint64_t nanoseconds)
{
    return scaled_text(nanoseconds, 1000, (const char *[]){"ns", "us", "ms", "s", NULL});
}

struct number_text size_text(uint64_t bytes)
{
    return scaled_text(bytes, 1024,
                       (const char *[]){"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", NULL});
}

line_texts split_lines(char *text)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    line_texts lines = {0};
    text += starts_with(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
    bool has_returns = strchr(text, '\r');
    while (*text) {
        vector_push(&lines, text);
        char *end = has_returns ? text + strcspn(text, "\r\n") : strchrnul(text, '\n');
        text = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
    }
    return lines;
}

size_t text_length(const char *text)
{
    size_t length = 0;
    for (; *text; text++)
        length += !continues_character(*text);
    return length;
}

size_t text_prefix_size(const char *text, size_t characters)
{
    const char *end = text;
    for (; *end && characters; characters--)
        text_next_character(&end);
    return (size_t)(end - text);
}

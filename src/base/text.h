/*
 * Puts untrusted text and numbers into the forms that outputs need. Whatever bytes go in, the
 * result is valid UTF-8 that means nothing to a terminal, a browser or a parser but text.
 */
#pragma once

#include "base/buffer.h"

/* Control characters and invalid bytes become visible escapes, such as \x1b. */
void buffer_add_printable(struct buffer *buffer, const char *text);
/* Printable, and with entities for markup. Also fit for the value of an attribute. */
void buffer_add_xml(struct buffer *buffer, const char *text);
/* A quoted JSON string that may stand inside a script element. Invalid bytes become U+FFFD. */
void buffer_add_json(struct buffer *buffer, const char *text);
/* Printable, and then quoted as in C. It is also JSON, for readers that do not decode \u. */
void buffer_add_quoted(struct buffer *buffer, const char *text);
/* One word for a POSIX shell, quoted if it needs that. It holds the text's own bytes. */
void buffer_add_shell_word(struct buffer *buffer, const char *text);
/* The same word in printable characters, for a command that the user is to copy. */
void buffer_add_printable_shell_word(struct buffer *buffer, const char *text);
/* "1234567", several times as fast as printf. */
void buffer_add_decimal(struct buffer *buffer, uint64_t number);
/* As "%*s". */
void buffer_add_right_aligned(struct buffer *buffer, const char *text, size_t width);

/* A number for people to read, as an argument of printf: count_text(calls).text */
struct number_text {
    char text[48];
};

/* "1,234,567" */
struct number_text count_text(uint64_t count);
/* As "%.*f" with up to 2 decimals, and several times as fast. */
struct number_text fixed_text(double value, int decimals);
/* "1 call", "1,250 calls" */
struct number_text number_of(uint64_t count, const char *thing);
/* "1.25 s", "31.0 ms" */
struct number_text duration_text(uint64_t nanoseconds);
/* "512 B", "1.25 MiB" */
struct number_text size_text(uint64_t bytes);

typedef VECTOR(char *) line_texts;

/* Cuts a text into its lines, in place, after any byte order mark. The caller frees the list. */
line_texts split_lines(char *text);

#define INVALID_CHARACTER UINT32_MAX

/* Steps over one character, or over one byte if none starts there. */
uint32_t text_next_character(const char **text);
/* The number of characters of valid UTF-8. */
size_t text_length(const char *text);
/* The number of bytes that its first `characters` take. */
size_t text_prefix_size(const char *text, size_t characters);

static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

#include "io/line_reader.h"

#include "base/system.h"

#include <inttypes.h>

enum {
    MAX_LINE_SIZE = 16 << 20,
    LONGEST_CHARACTER = 4
};

/* Steps over the byte-order mark. A text without one is UTF-8. */
static enum text_encoding read_byte_order_mark(struct cursor *text)
{
    static const char *const marks[] = {[ENCODING_UTF8] = "\xef\xbb\xbf",
                                        [ENCODING_UTF16_LE] = "\xff\xfe",
                                        [ENCODING_UTF16_BE] = "\xfe\xff"};
    for (enum text_encoding encoding = ENCODING_UTF8; encoding < COUNT_OF(marks); encoding++) {
        size_t size = strlen(marks[encoding]);
        if (text->size >= size && memcmp(text->bytes, marks[encoding], size) == 0) {
            text->position = size;
            return encoding;
        }
    }
    return ENCODING_UTF8;
}

/* False if the text ends inside the character, in which case nothing is taken. */
static bool next_utf16(struct cursor *text, uint32_t *character)
{
    struct cursor probe = *text;
    *character = cursor_u16(&probe);
    if ((*character & 0xfc00) == 0xd800) {
        uint32_t low = cursor_u16(&probe);
        if ((low & 0xfc00) == 0xdc00)
            *character = 0x10000 + ((*character & 0x3ff) << 10) + (low & 0x3ff);
        else if (!probe.failed)
            probe.position -= 2;
    }
    if (!probe.failed)
        *text = probe;
    return !probe.failed;
}

/* A carriage return ends lines only in a text that has no newline. */
static char detect_line_end(struct cursor text)
{
    return memchr(text.bytes, '\r', text.size) && !memchr(text.bytes, '\n', text.size) ? '\r'
                                                                                       : '\n';
}

/* Appends the text up to and with the next line end, and tells whether there was one. */
static bool decode_line(enum text_encoding encoding, char line_end, struct cursor *text,
                        struct buffer *line)
{
    if (encoding == ENCODING_UTF8) {
        const uint8_t *start = text->bytes + text->position;
        const uint8_t *newline = memchr(start, line_end, cursor_remaining(text));
        size_t size = newline ? (size_t)(newline - start) + 1 : cursor_remaining(text);
        buffer_add(line, cursor_bytes(text, size), size);
        return newline;
    }
    text->big_endian = encoding == ENCODING_UTF16_BE;
    uint32_t character = 0;
    while (character != (uint8_t)line_end && next_utf16(text, &character))
        buffer_add_utf8(line, character);
    return character == (uint8_t)line_end;
}

void line_reader_free(struct line_reader *reader)
{
    buffer_free(&reader->line);
}

static bool take_plain_line(struct line_reader *reader)
{
    struct cursor line;
    if (!line_reader_peek(reader, &line))
        return false;
    buffer_add(&reader->line, line.bytes, line.size);
    input_consume(reader->input, line.size);
    return true;
}

static bool gather_line(struct line_reader *reader, bool *whole, struct error *error)
{
    struct cursor text;
    do {
        if (!input_peek(reader->input, LONGEST_CHARACTER, &text, error))
            return false;
        if (!reader->encoding)
            reader->encoding = read_byte_order_mark(&text);
        if (!reader->line_end)
            reader->line_end = detect_line_end(text);
        *whole = decode_line(reader->encoding, reader->line_end, &text, &reader->line);
        input_consume(reader->input, text.position);
        if (reader->line.size > MAX_LINE_SIZE)
            return fail(error, "Check that the file is a profile.",
                        "line %" PRIu64 " is longer than %d MiB", reader->number,
                        MAX_LINE_SIZE >> 20);
    } while (!*whole && text.position);
    return true;
}

char *line_reader_next(struct line_reader *reader, struct error *error)
{
    struct buffer *text = &reader->line;
    bool whole = true;
    text->size = 0;
    reader->number++;
    reader->failed = !take_plain_line(reader) && !gather_line(reader, &whole, error);
    /* The last line of a stream that was cut may have lost the end of a name or a number. */
    if (reader->failed || !text->size || (!whole && reader->input->cut))
        return NULL;
    if (memchr(text->bytes, '\0', text->size)) {
        fail(error, "Check that the file is text, and not damaged.",
             "line %" PRIu64 " holds a NUL byte", reader->number);
        reader->failed = true;
        return NULL;
    }
    text->size = length_without_line_end(text->bytes, text->size);
    reader->is_unfinished = !whole;
    return buffer_text(text);
}

bool line_reader_next_block(struct line_reader *reader, struct cursor *block, struct error *error)
{
    enum {
        BLOCK_SIZE_MAX = 128 << 10
    };
    struct cursor text;
    if (!input_peek(reader->input, LONGEST_CHARACTER, &text, error))
        return false;
    text.size = min_u64(text.size, BLOCK_SIZE_MAX);
    if (!reader->encoding)
        reader->encoding = read_byte_order_mark(&text);
    reader->line.size = 0;
    while (decode_line(reader->encoding, '\n', &text, &reader->line))
        ;
    input_consume(reader->input, text.position);
    *block = cursor_over(reader->line.bytes, reader->line.size);
    return true;
}

bool head_starts_with_any(struct cursor head, const char *characters)
{
    enum text_encoding encoding = read_byte_order_mark(&head);
    head.big_endian = encoding == ENCODING_UTF16_BE;
    for (;;) {
        uint64_t character = cursor_unsigned(&head, encoding == ENCODING_UTF8 ? 1 : 2);
        if (!character || character > INT8_MAX || !strchr(" \t\r\n", (int)character))
            return character && character <= INT8_MAX && strchr(characters, (int)character);
    }
}

char *text_of_head(struct cursor head)
{
    return text_of_first_lines(head, SIZE_MAX);
}

char *text_of_first_lines(struct cursor head, size_t count)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    enum text_encoding encoding = read_byte_order_mark(&head);
    char line_end = detect_line_end(head);
    for (; count && decode_line(encoding, line_end, &head, &text); count--)
        buffer_text(&text)[text.size - 1] = '\n';
    if (strlen(buffer_text(&text)) == text.size)
        return TAKE(text.bytes);
    /* The lines before the damage show the format, whose reader can then say where it is. */
    char *last_newline = strrchr(text.bytes, '\n');
    if (!last_newline)
        return NULL;
    last_newline[1] = '\0';
    return TAKE(text.bytes);
}

void trim_end(char *text)
{
    for (size_t length = strlen(text); length && strchr(" \t\r", text[length - 1]);)
        text[--length] = '\0';
}

bool cut_suffix(char *text, const char *suffix)
{
    if (!ends_with(text, suffix))
        return false;
    text[strlen(text) - strlen(suffix)] = '\0';
    return true;
}

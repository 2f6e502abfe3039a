#include "ui/fields.h"

#include "base/text.h"

enum {
    VALUE_COLUMN = 10
};

void add_field(struct buffer *out, const char *title, const char *value)
{
    add_field_at(out, VALUE_COLUMN, title, value);
}

void add_field_at(struct buffer *out, int column, const char *title, const char *value)
{
    if (!value || !*value)
        return;
    buffer_printf(out, "%-*s", column, title);
    add_printable_line(out, value);
}

void add_printable_line(struct buffer *out, const char *text)
{
    buffer_add_printable(out, text);
    buffer_add_byte(out, '\n');
}

size_t add_shortened(struct buffer *out, const char *text, size_t width)
{
    CLEANUP(buffer_free) struct buffer safe = {0};
    buffer_add_printable(&safe, text);
    size_t length = text_length(buffer_text(&safe));
    if (length > width) {
        safe.size = text_prefix_size(safe.bytes, width - 3);
        buffer_add_string(&safe, "...");
    }
    buffer_add(out, safe.bytes, safe.size);
    return min_u64(length, width);
}

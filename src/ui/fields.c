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

void add_shortened(struct buffer *out, const char *text, size_t width)
{
    size_t start = out->size;
    buffer_add_printable(out, text);
    if (out->size - start > width && text_length(buffer_text(out) + start) > width) {
        out->size = start + text_prefix_size(out->bytes + start, width - 3);
        buffer_add_string(out, "...");
    }
}

/* The pieces of plain text that every report lays out alike. Any text that goes in is escaped. */
#pragma once

#include "base/buffer.h"

/* A line of a header, such as "Command:  make". Nothing is added if the value is NULL or "". */
void add_field(struct buffer *out, const char *title, const char *value);
/* The same with the value at another column. */
void add_field_at(struct buffer *out, int column, const char *title, const char *value);
void add_printable_line(struct buffer *out, const char *text);
/* Shortens it to `width` characters. */
void add_shortened(struct buffer *out, const char *text, size_t width);

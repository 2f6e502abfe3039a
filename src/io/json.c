#include "io/json.h"

#include "base/text.h"

#include <inttypes.h>

/* Adds the comma that a further member or item needs. */
static void separate(struct buffer *out, const char *first, const char *later)
{
    char last = out->bytes[out->size - 1];
    buffer_add_string(out, last == '{' || last == '[' ? first : later);
}

void json_key(struct buffer *out, const char *key)
{
    separate(out, "", ", ");
    buffer_printf(out, "\"%s\": ", key);
}

void json_text(struct buffer *out, const char *key, const char *value)
{
    json_key(out, key);
    if (value)
        buffer_add_json(out, value);
    else
        buffer_add_string(out, "null");
}

void json_number(struct buffer *out, const char *key, uint64_t value)
{
    json_key(out, key);
    buffer_printf(out, "%" PRIu64, value);
}

void json_real(struct buffer *out, const char *key, double value)
{
    json_key(out, key);
    buffer_printf(out, "%.9g", value);
}

void json_begin_list(struct buffer *out, const char *key)
{
    buffer_printf(out, ",\n \"%s\": [", key);
}

void json_begin_row(struct buffer *out)
{
    separate(out, "\n  {", ",\n  {");
}

void json_text_row(struct buffer *out, const char *text)
{
    separate(out, "\n  ", ",\n  ");
    buffer_add_json(out, text);
}

#include "io/json.h"

#include "base/text.h"

#include <math.h>

/* Whether every way of quoting leaves it as it is. */
static bool is_plain(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '<' &&
           byte != '>' && byte != '&';
}

static void add_quoted(const struct json *json, const char *text)
{
    size_t length = 0;
    while (is_plain(text[length]))
        length++;
    if (text[length]) {
        (json->quote ?: buffer_add_json)(json->out, text);
        return;
    }
    char *quoted = buffer_extend(json->out, length + 2);
    memcpy(quoted + 1, text, length);
    quoted[0] = quoted[length + 1] = '"';
}

/* `line_break` is NULL to stay on the line. */
static struct buffer *begin_value(struct json *json, const char *key, const char *line_break)
{
    struct buffer *out = json->out;
    if (json->has_items)
        buffer_add_byte(out, ',');
    if (line_break)
        buffer_add_string(out, json->is_compact ? "\n" : line_break);
    else if (json->has_items && !json->is_compact)
        buffer_add_byte(out, ' ');
    json->has_items = true;
    if (key) {
        add_quoted(json, key);
        buffer_add_byte(out, ':');
        if (!json->is_compact)
            buffer_add_byte(out, ' ');
    }
    return out;
}

struct buffer *json_raw(struct json *json, const char *key)
{
    return begin_value(json, key, json->broken_into_lines & 1 ? "\n  " : NULL);
}

static void open_bracket(struct json *json, char bracket)
{
    buffer_add_byte(json->out, (uint8_t)bracket);
    json->arrays = json->arrays << 1 | (bracket == '[');
    json->broken_into_lines <<= 1;
    json->has_items = false;
}

void json_object(struct json *json, const char *key)
{
    json_raw(json, key);
    open_bracket(json, '{');
}

void json_array(struct json *json, const char *key)
{
    json_raw(json, key);
    open_bracket(json, '[');
}

void json_rows(struct json *json, const char *key)
{
    begin_value(json, key, json->has_items ? "\n " : NULL);
    open_bracket(json, '[');
    json_break_lines(json);
}

void json_end(struct json *json)
{
    buffer_add_byte(json->out, json->arrays & 1 ? ']' : '}');
    json->arrays >>= 1;
    json->broken_into_lines >>= 1;
    json->has_items = true;
}

void json_finish(struct json *json)
{
    json_end(json);
    buffer_add_byte(json->out, '\n');
}

void json_break_lines(struct json *json)
{
    json->broken_into_lines |= 1;
}

void json_text(struct json *json, const char *key, const char *value)
{
    struct buffer *out = json_raw(json, key);
    if (value)
        add_quoted(json, value);
    else
        buffer_add_string(out, "null");
}

void json_number(struct json *json, const char *key, uint64_t value)
{
    buffer_add_decimal(json_raw(json, key), value);
}

void json_signed(struct json *json, const char *key, int64_t value)
{
    struct buffer *out = json_raw(json, key);
    if (value < 0)
        buffer_add_byte(out, '-');
    buffer_add_decimal(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void json_real(struct json *json, const char *key, double value)
{
    if (isfinite(value))
        buffer_printf(json_raw(json, key), "%.9g", value);
    else
        json_text(json, key, NULL);
}

void json_bool(struct json *json, const char *key, bool value)
{
    buffer_add_string(json_raw(json, key), value ? "true" : "false");
}

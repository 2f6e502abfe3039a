#include "io/json_reader.h"

#include "io/line_reader.h"

#include <inttypes.h>
#include <yajl/yajl_parse.h>

#define DAMAGED "Check that the file is whole, and that its writer has finished."
#define NO_PLACE SIZE_MAX

enum {
    DEPTH_MAX = 1000,
    /* yajl holds a whole token, and scans it anew with each block. */
    TOKEN_SIZE_MAX = 4 << 20,
    WHOLE_DIGITS_MAX = 19,
};

struct open_value {
    size_t place, path_size;
};

struct parser {
    struct json_listener *listener;
    struct error *error;
    yajl_handle yajl;
    struct buffer path, text;
    size_t place; /* that of `path`, for the next value */
    VECTOR(struct open_value) open;
    uint64_t offset, bytes_without_token;
};

static void parser_free(struct parser *parser)
{
    if (parser->yajl)
        yajl_free(parser->yajl);
    buffer_free(&parser->path);
    buffer_free(&parser->text);
    vector_free(&parser->open);
}

static void find_place(struct parser *parser)
{
    const char *path = buffer_text(&parser->path);
    parser->place = NO_PLACE;
    for (size_t i = 0; i < parser->listener->place_count && parser->place == NO_PLACE; i++)
        if (strcmp(parser->listener->places[i].path, path) == 0)
            parser->place = i;
}

static bool hand_over(struct parser *parser, enum json_kind kind, struct json_value value)
{
    static const char *const kinds[] = {[JSON_NUMBER] = "a number",
                                        [JSON_TEXT] = "a string",
                                        [JSON_OBJECT] = "an object",
                                        [JSON_ARRAY] = "an array"};
    parser->bytes_without_token = 0;
    if (parser->place == NO_PLACE)
        return true;
    const struct json_place *place = &parser->listener->places[parser->place];
    if (place->kind != kind)
        return fail(parser->error, DAMAGED, "%s is not %s", place->path, kinds[place->kind]);
    value.place = parser->place;
    return parser->listener->take(parser->listener, &value, parser->error);
}

static const char *text_of(struct parser *parser, const void *bytes, size_t size)
{
    parser->text.size = 0;
    buffer_add(&parser->text, bytes, size);
    return buffer_text(&parser->text);
}

static int take_null(void *context)
{
    ((struct parser *)context)->bytes_without_token = 0;
    return true;
}

static int take_truth(void *context, int truth)
{
    return hand_over(context, JSON_NUMBER, (struct json_value){.number = truth});
}

static int take_number(void *context, const char *digits, size_t size)
{
    /* Most are small and whole, and strtold() would take most of the time. */
    uint64_t whole = 0;
    size_t count = 0;
    while (count < min_u64(size, WHOLE_DIGITS_MAX) && digits[count] >= '0' && digits[count] <= '9')
        whole = whole * 10 + (uint64_t)(digits[count++] - '0');
    long double number = count == size ? whole : strtold(text_of(context, digits, size), NULL);
    return hand_over(context, JSON_NUMBER, (struct json_value){.number = number});
}

static int take_text(void *context, const unsigned char *bytes, size_t size)
{
    return hand_over(context, JSON_TEXT,
                     (struct json_value){.text = text_of(context, bytes, size)});
}

static int take_key(void *context, const unsigned char *bytes, size_t size)
{
    enum {
        KEY_SIZE_MAX = 64 /* of those that are asked for */
    };
    struct parser *parser = context;
    parser->bytes_without_token = 0;
    parser->path.size = vector_last(&parser->open)->path_size;
    buffer_add_string(&parser->path, parser->open.count > 1 ? "." : "");
    /* No key may pass for a path, or for a shorter key. */
    for (size_t i = 0; i < min_u64(size, KEY_SIZE_MAX); i++)
        buffer_add_byte(&parser->path, strchr(".[", bytes[i]) ? '?' : bytes[i]);
    find_place(parser);
    return true;
}

static bool open_value(struct parser *parser, enum json_kind kind)
{
    if (parser->open.count == DEPTH_MAX)
        return fail(parser->error, DAMAGED, "the JSON is nested over %d deep", DEPTH_MAX);
    if (!hand_over(parser, kind, (struct json_value){0}))
        return false;
    vector_push(&parser->open, (struct open_value){parser->place, parser->path.size});
    if (kind == JSON_ARRAY) {
        buffer_add_string(&parser->path, "[]");
        find_place(parser);
    }
    return true;
}

static bool close_value(struct parser *parser, enum json_kind kind)
{
    struct open_value closed = parser->open.items[--parser->open.count];
    parser->place = closed.place;
    parser->path.size = closed.path_size;
    return hand_over(parser, kind, (struct json_value){.is_end = true});
}

static int open_object(void *context)
{
    return open_value(context, JSON_OBJECT);
}

static int close_object(void *context)
{
    return close_value(context, JSON_OBJECT);
}

static int open_array(void *context)
{
    return open_value(context, JSON_ARRAY);
}

static int close_array(void *context)
{
    return close_value(context, JSON_ARRAY);
}

static bool start(struct parser *parser)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = take_null,
        .yajl_boolean = take_truth,
        .yajl_number = take_number,
        .yajl_string = take_text,
        .yajl_start_map = open_object,
        .yajl_map_key = take_key,
        .yajl_end_map = close_object,
        .yajl_start_array = open_array,
        .yajl_end_array = close_array,
    };
    parser->place = NO_PLACE;
    parser->yajl = yajl_alloc(&callbacks, NULL, parser);
    /* Outputs escape what is not UTF-8. */
    return (parser->yajl && yajl_config(parser->yajl, yajl_dont_validate_strings, 1)) ||
           fail(parser->error, "Free some memory.", "cannot read JSON");
}

static bool feed(struct parser *parser, struct cursor block)
{
    parser->bytes_without_token += block.size;
    yajl_status status = yajl_parse(parser->yajl, block.bytes, block.size);
    if (status == yajl_status_error) {
        char *problem = (char *)yajl_get_error(parser->yajl, 0, NULL, 0);
        fail(parser->error, DAMAGED, "malformed JSON (%.*s)", (int)strcspn(problem, ".\n"),
             problem);
        yajl_free_error(parser->yajl, (unsigned char *)problem);
    } else if (status == yajl_status_ok && parser->bytes_without_token > TOKEN_SIZE_MAX) {
        fail(parser->error, DAMAGED, "a JSON value is longer than %d MiB", TOKEN_SIZE_MAX >> 20);
        status = yajl_status_error;
    }
    parser->offset += yajl_get_bytes_consumed(parser->yajl);
    return status == yajl_status_ok ||
           fail_within(parser->error, "at offset %" PRIu64, parser->offset);
}

bool json_read(struct input *input, struct json_listener *listener, struct error *error)
{
    CLEANUP(parser_free) struct parser parser = {listener, .error = error};
    CLEANUP(line_reader_free) struct line_reader text = {.input = input};
    if (!start(&parser))
        return false;
    struct cursor block;
    do {
        if (!line_reader_next_block(&text, &block, error) || (block.size && !feed(&parser, block)))
            return false;
    } while (block.size);
    return !parser.open.count ||
           fail(error, DAMAGED, "the JSON is cut short at offset %" PRIu64, parser.offset);
}

struct sighting {
    struct json_listener listener;
    bool is_found;
};

static bool stop_at_first(struct json_listener *listener, const struct json_value *value,
                          struct error *error)
{
    (void)value;
    CONTAINER_OF(listener, struct sighting, listener)->is_found = true;
    return fail(error, NULL, "found");
}

bool json_head_has(struct cursor head, const struct json_place *places, size_t count)
{
    if (!head_starts_with_any(head, "{["))
        return false;
    AUTO_FREE char *text = text_of_head(head);
    struct sighting sighting = {{places, count, stop_at_first}, false};
    struct error ignored;
    CLEANUP(parser_free) struct parser parser = {&sighting.listener, .error = &ignored};
    if (text && start(&parser))
        feed(&parser, cursor_over(text, strlen(text)));
    return sighting.is_found;
}

#include "formats/speedscope/document.h"

#include "base/system.h"
#include "formats/speedscope/speedscope.h"
#include "io/json_reader.h"
#include "io/number_queue.h"
#include "profile/level.h"

#include <inttypes.h>

enum place {
    AT_FRAMES,
    AT_SAMPLES,
    AT_EVENTS,
    TELLING_PLACES,
    AT_SAMPLED_FRAME = TELLING_PLACES,
    AT_SAMPLE,
    AT_WEIGHT,
    AT_EVENT,
    AT_EVENT_TYPE,
    AT_EVENT_TIME,
    AT_EVENT_FRAME,
    AT_PROFILE,
    AT_NAME,
    AT_UNIT,
    AT_END,
    AT_EXPORTER,
    AT_FRAME,
    AT_FRAME_NAME,
    AT_FILE,
    AT_LINE,
    AT_COLUMN,
};

static const struct json_place places[] = {
    [AT_FRAMES] = {"shared.frames", JSON_ARRAY},
    [AT_SAMPLES] = {"profiles[].samples", JSON_ARRAY},
    [AT_EVENTS] = {"profiles[].events", JSON_ARRAY},
    [AT_SAMPLED_FRAME] = {"profiles[].samples[][]", JSON_NUMBER},
    [AT_SAMPLE] = {"profiles[].samples[]", JSON_ARRAY},
    [AT_WEIGHT] = {"profiles[].weights[]", JSON_NUMBER},
    [AT_EVENT] = {"profiles[].events[]", JSON_OBJECT},
    [AT_EVENT_TYPE] = {"profiles[].events[].type", JSON_TEXT},
    [AT_EVENT_TIME] = {"profiles[].events[].at", JSON_NUMBER},
    [AT_EVENT_FRAME] = {"profiles[].events[].frame", JSON_NUMBER},
    [AT_PROFILE] = {"profiles[]", JSON_OBJECT},
    [AT_NAME] = {"profiles[].name", JSON_TEXT},
    [AT_UNIT] = {"profiles[].unit", JSON_TEXT},
    [AT_END] = {"profiles[].endValue", JSON_NUMBER},
    [AT_EXPORTER] = {"exporter", JSON_TEXT},
    [AT_FRAME] = {"shared.frames[]", JSON_OBJECT},
    [AT_FRAME_NAME] = {"shared.frames[].name", JSON_TEXT},
    [AT_FILE] = {"shared.frames[].file", JSON_TEXT},
    [AT_LINE] = {"shared.frames[].line", JSON_NUMBER},
    [AT_COLUMN] = {"shared.frames[].col", JSON_NUMBER},
};

/* A frame opens or closes. */
struct change {
    char type;
    long double time;
    uint32_t frame;
};

struct parser {
    struct json_listener listener;
    struct document *document;
    struct map path_positions;

    /* Of the present profile */
    struct map sum_positions;
    struct number_queue paths, early_weights;
    bool has_all_samples;
    uint32_t path;
    size_t depth;
    struct change change;
    long double now, end;
};

void document_free(struct document *document)
{
    string_pool_free(&document->strings);
    vector_free(&document->frames);
    vector_free(&document->paths);
    vector_free(&document->sums);
    vector_free(&document->profiles);
}

static void forget_profile(struct parser *parser)
{
    map_free(&parser->sum_positions);
    number_queue_free(&parser->paths);
    number_queue_free(&parser->early_weights);
    *parser = (struct parser){parser->listener, parser->document,
                              .path_positions = parser->path_positions};
}

static void parser_free(struct parser *parser)
{
    forget_profile(parser);
    map_free(&parser->path_positions);
}

bool speedscope_recognize(struct cursor head)
{
    return json_head_has(head, places, TELLING_PLACES);
}

static bool enter_frame(struct parser *parser, uint32_t frame, struct error *error)
{
    struct listed_path path = {parser->path, frame};
    parser->path = map_position(&parser->path_positions, key_of_pair(path.parent, frame)) + 1;
    if (parser->path == parser->document->paths.count)
        vector_push(&parser->document->paths, path);
    /* One more, for a process. */
    return parser->depth++ <= LEVELS_MAX || fail_too_deep(error);
}

static void add_to_sums(struct parser *parser, struct path_sum more)
{
    struct document *document = parser->document;
    size_t position = vector_last(&document->profiles)->first_sum +
                      map_position(&parser->sum_positions, more.path);
    if (position == document->sums.count)
        vector_push(&document->sums, (struct path_sum){.path = more.path});
    document->sums.items[position].samples += more.samples;
    document->sums.items[position].weight += more.weight;
}

static bool weigh_next_sample(struct parser *parser, long double weight, struct error *error)
{
    double path;
    if (parser->paths.taken == parser->paths.count)
        return fail(error, SPEEDSCOPE_DAMAGED, "a profile has more weights than samples");
    if (weight < 0)
        return fail(error, SPEEDSCOPE_DAMAGED, "a weight is negative");
    if (!number_queue_take(&parser->paths, &path, error))
        return false;
    add_to_sums(parser, (struct path_sum){(uint32_t)path, 1, weight});
    return true;
}

static void pass_time(struct parser *parser, long double until)
{
    if (parser->path && until > parser->now)
        add_to_sums(parser, (struct path_sum){parser->path, 0, until - parser->now});
    parser->now = until;
}

static bool apply_change(struct parser *parser, struct error *error)
{
    const struct change *change = &parser->change;
    const struct listed_path *open = &parser->document->paths.items[parser->path];
    if (parser->path && change->time < parser->now)
        return fail(error, SPEEDSCOPE_DAMAGED, "an event is earlier than the one before it");
    pass_time(parser, change->time);
    if (change->type == 'O')
        return enter_frame(parser, change->frame, error);
    if (change->type != 'C' || !parser->path || open->frame != change->frame)
        return fail(error, SPEEDSCOPE_DAMAGED,
                    "an event neither opens a frame, nor closes the innermost one");
    parser->path = open->parent;
    parser->depth--;
    return true;
}

static bool end_profile(struct parser *parser, struct error *error)
{
    for (double weight; parser->early_weights.taken < parser->early_weights.count;)
        if (!number_queue_take(&parser->early_weights, &weight, error) ||
            !weigh_next_sample(parser, weight, error))
            return false;
    if (parser->paths.taken < parser->paths.count)
        return fail(error, SPEEDSCOPE_DAMAGED,
                    "a profile has %" PRIu64 " samples, but %" PRIu64 " weights",
                    parser->paths.count, parser->paths.taken);
    pass_time(parser, parser->end);
    vector_last(&parser->document->profiles)->end_sum = parser->document->sums.count;
    forget_profile(parser);
    return true;
}

static bool take_sampled(struct parser *parser, const struct json_value *value, struct error *error)
{
    if (value->place == AT_WEIGHT)
        return parser->has_all_samples && !parser->early_weights.count
                   ? weigh_next_sample(parser, value->number, error)
                   : number_queue_add(&parser->early_weights, (double)value->number, error);
    if (parser->has_all_samples)
        return fail(error, SPEEDSCOPE_DAMAGED, "a profile has two lists of samples");
    parser->has_all_samples = value->place == AT_SAMPLES && value->is_end;
    uint32_t path = parser->path;
    parser->depth = parser->path = 0;
    return value->place != AT_SAMPLE || !value->is_end ||
           number_queue_add(&parser->paths, path, error);
}

static void take_definition(struct document *document, const struct json_value *value)
{
    const char *text = string_pool_intern(&document->strings, value->text);
    if (value->place == AT_EXPORTER)
        document->is_ours = starts_with(text, SPEEDSCOPE_EXPORTER);
    else if (value->place == AT_NAME)
        vector_last(&document->profiles)->name = text;
    else if (value->place == AT_UNIT)
        vector_last(&document->profiles)->unit = text;
    else if (value->place == AT_FRAME && !value->is_end)
        vector_push(&document->frames, (struct listed_frame){.name = "", .file = ""});
    else if (value->place == AT_FRAME_NAME)
        vector_last(&document->frames)->name = text;
    else if (value->place == AT_FILE)
        vector_last(&document->frames)->file = text;
    else if (value->place == AT_LINE)
        json_as_index(value, &vector_last(&document->frames)->line);
    else if (value->place == AT_COLUMN)
        json_as_index(value, &vector_last(&document->frames)->column);
}

static bool take_value(struct json_listener *listener, const struct json_value *value,
                       struct error *error)
{
    struct parser *parser = CONTAINER_OF(listener, struct parser, listener);
    struct document *document = parser->document;
    switch (value->place) {
    case AT_SAMPLED_FRAME:
    case AT_EVENT_FRAME:
        if (!json_as_index(value, &parser->change.frame))
            return fail(error, SPEEDSCOPE_DAMAGED, "%Lg is no position of a frame", value->number);
        return value->place == AT_EVENT_FRAME || enter_frame(parser, parser->change.frame, error);
    case AT_SAMPLES:
    case AT_SAMPLE:
    case AT_WEIGHT:
        return take_sampled(parser, value, error);
    case AT_EVENT:
        if (value->is_end)
            return apply_change(parser, error);
        parser->change = (struct change){.time = parser->now};
        return true;
    case AT_EVENT_TYPE:
        parser->change.type = value->text[0];
        return true;
    case AT_EVENT_TIME:
    case AT_END:
        *(value->place == AT_END ? &parser->end : &parser->change.time) = value->number;
        return true;
    case AT_PROFILE:
        if (value->is_end)
            return end_profile(parser, error);
        vector_push(&document->profiles, (struct listed_profile){"", "", document->sums.count, 0});
        return true;
    default:
        take_definition(document, value);
        return true;
    }
}

bool document_read(struct document *document, struct input *input, struct error *error)
{
    CLEANUP(parser_free)
    struct parser parser = {{places, COUNT_OF(places), take_value}, .document = document};
    vector_push(&document->paths, (struct listed_path){0});
    return json_read(input, &parser.listener, error);
}

/*
 * V8's .cpuprofile, from `node --cpu-prof` and Chrome's DevTools: a tree of nodes, the node of each
 * sample, and the microseconds before each. It is Profiler.Profile of the DevTools protocol.
 */
#include "formats/format.h"

#include "base/system.h"
#include "io/json_reader.h"
#include "io/number_queue.h"
#include "profile/collection.h"
#include "profile/wait.h"
#include "resolve/offline/foreign_code.h"
#include "resolve/offline/units.h"
#include "runtimes/node/names.h"

#include <inttypes.h>
#include <math.h>

#define DAMAGED "Check that the file is whole, and that Chrome's DevTools open it."
#define MICROSECOND 1000

enum place {
    AT_CALL_FRAME,
    AT_DELTAS,
    TELLING_PLACES,
    AT_NODE = TELLING_PLACES,
    AT_ID,
    AT_NAME,
    AT_URL,
    AT_LINE,
    AT_COLUMN,
    AT_HITS,
    AT_CHILD,
    AT_PARENT,
    AT_TICKS,
    AT_TICKS_LINE,
    AT_TICKS_COUNT,
    AT_START,
    AT_END,
    AT_SAMPLE,
    AT_DELTA,
};

static const struct json_place places[] = {
    [AT_CALL_FRAME] = {"nodes[].callFrame", JSON_OBJECT},
    [AT_DELTAS] = {"timeDeltas", JSON_ARRAY},
    [AT_NODE] = {"nodes[]", JSON_OBJECT},
    [AT_ID] = {"nodes[].id", JSON_NUMBER},
    [AT_NAME] = {"nodes[].callFrame.functionName", JSON_TEXT},
    [AT_URL] = {"nodes[].callFrame.url", JSON_TEXT},
    [AT_LINE] = {"nodes[].callFrame.lineNumber", JSON_NUMBER},
    [AT_COLUMN] = {"nodes[].callFrame.columnNumber", JSON_NUMBER},
    [AT_HITS] = {"nodes[].hitCount", JSON_NUMBER},
    [AT_CHILD] = {"nodes[].children[]", JSON_NUMBER},
    [AT_PARENT] = {"nodes[].parent", JSON_NUMBER},
    [AT_TICKS] = {"nodes[].positionTicks[]", JSON_OBJECT},
    [AT_TICKS_LINE] = {"nodes[].positionTicks[].line", JSON_NUMBER},
    [AT_TICKS_COUNT] = {"nodes[].positionTicks[].ticks", JSON_NUMBER},
    [AT_START] = {"startTime", JSON_NUMBER},
    [AT_END] = {"endTime", JSON_NUMBER},
    [AT_SAMPLE] = {"samples[]", JSON_NUMBER},
    [AT_DELTA] = {"timeDeltas[]", JSON_NUMBER},
};

/* So many of a node's samples were on this line. The file does not say which. */
struct ticks {
    uint32_t line, count;
    stack_id stack; /* 0 until it is needed */
};

struct node {
    const char *name, *url;
    uint32_t id, line, column, hits;
    size_t next_ticks, end_ticks;
    stack_id stack;
    bool has_stack, is_on_path, is_idle;
};

struct parser {
    struct json_listener listener;
    struct reading *reading;
    VECTOR(struct node) nodes;
    VECTOR(struct ticks) ticks;
    VECTOR(uint32_t) children;     /* of the present node */
    uint32_t parent;               /* likewise, plus one */
    struct map positions, parents; /* by id */
    double start, end;
    struct number_queue samples, deltas;
    VECTOR(struct node *) path;
    type_id type;
    thread_id thread;
};

static void parser_free(struct parser *parser)
{
    vector_free(&parser->nodes);
    vector_free(&parser->ticks);
    vector_free(&parser->children);
    map_free(&parser->positions);
    map_free(&parser->parents);
    number_queue_free(&parser->samples);
    number_queue_free(&parser->deltas);
    vector_free(&parser->path);
}

static bool cpuprofile_recognize(struct cursor head)
{
    return json_head_has(head, places, TELLING_PLACES);
}

static bool end_node(struct parser *parser, struct error *error)
{
    struct node *node = vector_last(&parser->nodes);
    node->end_ticks = parser->ticks.count;
    if (map_position(&parser->positions, node->id) != parser->nodes.count - 1)
        return fail(error, DAMAGED, "two nodes have the id %" PRIu32, node->id);
    vector_for_each (child, &parser->children)
        map_insert(&parser->parents, *child)->number = node->id;
    if (parser->parent)
        map_insert(&parser->parents, node->id)->number = parser->parent - 1;
    parser->children.count = parser->parent = 0;
    return true;
}

static bool take_member(struct parser *parser, const struct json_value *value, struct error *error)
{
    struct node *node = vector_last(&parser->nodes);
    uint32_t number;
    bool is_index = json_as_index(value, &number);
    switch (value->place) {
    case AT_NAME:
    case AT_URL:
        *(value->place == AT_NAME ? &node->name : &node->url) =
            string_pool_intern(parser->reading->profile->strings, value->text);
        return true;
    case AT_LINE: /* these count from 0, and are -1 if unknown */
    case AT_COLUMN:
        *(value->place == AT_LINE ? &node->line : &node->column) = is_index ? number + 1 : 0;
        return true;
    case AT_TICKS:
        if (!value->is_end)
            vector_push(&parser->ticks, (struct ticks){0});
        return true;
    case AT_TICKS_LINE:
        vector_last(&parser->ticks)->line = number;
        return true;
    case AT_TICKS_COUNT:
        vector_last(&parser->ticks)->count = number;
        break;
    case AT_ID:
        node->id = number;
        break;
    case AT_HITS:
        node->hits = number;
        break;
    case AT_CHILD:
        vector_push(&parser->children, number);
        break;
    case AT_PARENT:
        parser->parent = number + 1;
        break;
    default:
        break;
    }
    return is_index || fail(error, DAMAGED, "%s is no count", places[value->place].path);
}

static bool take_value(struct json_listener *listener, const struct json_value *value,
                       struct error *error)
{
    struct parser *parser = CONTAINER_OF(listener, struct parser, listener);
    switch (value->place) {
    case AT_SAMPLE:
        return number_queue_add(&parser->samples, (double)value->number, error);
    case AT_DELTA:
        return number_queue_add(&parser->deltas, (double)value->number, error);
    case AT_START:
    case AT_END:
        *(value->place == AT_START ? &parser->start : &parser->end) = (double)value->number;
        return true;
    case AT_DELTAS:
        return true;
    case AT_NODE:
        if (value->is_end)
            return end_node(parser, error);
        vector_push(&parser->nodes,
                    (struct node){.name = "", .url = "", .next_ticks = parser->ticks.count});
        return true;
    default:
        return take_member(parser, value, error);
    }
}

static struct node *node_with(const struct parser *parser, const union map_value *id)
{
    const union map_value *position = id ? map_find(&parser->positions, id->number) : NULL;
    return position ? &parser->nodes.items[position->number] : NULL;
}

static stack_id push_node(struct profile *profile, stack_id caller, struct node *node)
{
    if (!*node->url && strcmp(node->name, "(root)") == 0)
        return caller;
    if (!*node->url && strcmp(node->name, "(garbage collector)") == 0)
        return profile_add_stack(profile, caller, profile_add_collection(profile));
    CLEANUP(jit_name_free) struct jit_name name = {.kind = CODE_JIT};
    node_name_function(&name, node->name, node->url, node->line, node->column);
    /* "(program)" and "(idle)" are V8 itself. */
    struct function function = !*node->url && node->name[0] == '('
                                   ? (struct function){.name = node->name}
                                   : jit_name_function(&name, profile);
    stack_id stack = profile_add_stack(profile, caller, profile_add_bare_frame(profile, &function));
    node->is_idle = !*node->url && strcmp(node->name, "(idle)") == 0;
    return node->is_idle ? profile_add_wait(profile, stack, WAIT_OTHER) : stack;
}

static bool find_stack(struct parser *parser, struct node *node, struct error *error)
{
    for (; node && !node->has_stack;
         node = node_with(parser, map_find(&parser->parents, node->id))) {
        if (node->is_on_path)
            return fail(error, DAMAGED, "node %" PRIu32 " is its own ancestor", node->id);
        node->is_on_path = true;
        vector_push(&parser->path, node);
    }
    for (stack_id stack = node ? node->stack : 0; parser->path.count;) {
        node = parser->path.items[--parser->path.count];
        stack = node->stack = push_node(parser->reading->profile, stack, node);
        node->has_stack = true;
    }
    return true;
}

/* The stack for the node's next samples. It lowers `count` to those that are on the same line. */
static stack_id take_line(struct parser *parser, struct node *node, uint32_t *count)
{
    struct profile *profile = parser->reading->profile;
    while (node->next_ticks < node->end_ticks && !parser->ticks.items[node->next_ticks].count)
        node->next_ticks++;
    if (node->next_ticks == node->end_ticks || !node->stack || !*node->url)
        return node->stack;
    struct ticks *ticks = &parser->ticks.items[node->next_ticks];
    *count = (uint32_t)min_u64(*count, ticks->count);
    ticks->count -= *count;
    if (!ticks->stack) {
        struct stack whole = profile->stacks.items[node->stack];
        function_id function = profile->frames.items[whole.frame].locations[0].function;
        ticks->stack = profile_add_stack(profile, whole.caller,
                                         frame_at_line(profile, function, NULL, ticks->line));
    }
    return ticks->stack;
}

static bool pass_on(struct parser *parser, struct event event, struct error *error)
{
    event.thread = parser->thread;
    event.cpu = CPU_UNKNOWN;
    return parser->reading->sink->accept(parser->reading->sink, &event, error);
}

static bool to_nanoseconds(double microseconds, uint64_t *nanoseconds, struct error *error)
{
    return round_weight(&(double){0}, (long double)microseconds * MICROSECOND, nanoseconds) ||
           fail(error, DAMAGED, "%g microseconds is no time of a profile", microseconds);
}

/* A sample stands for the time before it. V8 has a few out of order, which then weigh nothing. */
static bool pass_on_samples(struct parser *parser, uint64_t latest, struct error *error)
{
    if (parser->samples.count != parser->deltas.count)
        return fail(error, DAMAGED, "there are %" PRIu64 " samples, but %" PRIu64 " timeDeltas",
                    parser->samples.count, parser->deltas.count);
    double now = parser->start;
    for (uint64_t i = 0; i < parser->samples.count; i++) {
        double id;
        double delta;
        uint64_t time;
        if (!number_queue_take(&parser->samples, &id, error) ||
            !number_queue_take(&parser->deltas, &delta, error) ||
            !to_nanoseconds(fmax(now += delta, 0), &time, error))
            return false;
        struct node *node =
            id >= 0 && id < UINT32_MAX ? node_with(parser, &(union map_value){(uint64_t)id}) : NULL;
        if (!node)
            return fail(error, DAMAGED, "sample %" PRIu64 " is of node %g, which is missing", i,
                        id);
        if (!find_stack(parser, node, error))
            return false;
        time = max_u64(time, latest);
        struct sample sample = {parser->type, take_line(parser, node, &(uint32_t){1}),
                                time - latest,
                                .state = node->is_idle ? STATE_WAITING : STATE_RUNNING};
        latest = time;
        if (!pass_on(parser, (struct event){EVENT_SAMPLE, .time = time, .sample = sample}, error))
            return false;
    }
    return true;
}

/* For a file without samples. As in DevTools, the hits share the duration. */
static bool pass_on_hits(struct parser *parser, uint64_t duration, struct error *error)
{
    uint64_t hits = 0;
    double owed = 0;
    vector_for_each (node, &parser->nodes)
        hits += node->hits;
    vector_for_each (node, &parser->nodes) {
        if (!find_stack(parser, node, error))
            return false;
        for (uint32_t count; (count = node->hits); node->hits -= count) {
            struct sum sum = {parser->type, take_line(parser, node, &count),
                              .state = node->is_idle ? STATE_WAITING : STATE_RUNNING};
            sum.samples = count;
            round_weight(&owed, (long double)duration * count / hits, &sum.weight);
            if (!pass_on(parser, (struct event){EVENT_SUM, .sum = sum}, error))
                return false;
        }
    }
    return true;
}

static bool cpuprofile_read(struct reading *reading, struct error *error)
{
    struct profile *profile = reading->profile;
    CLEANUP(parser_free)
    struct parser parser = {{places, COUNT_OF(places), take_value}, .reading = reading};
    uint64_t start;
    uint64_t end;
    if (!json_read(reading->input, &parser.listener, error) ||
        !to_nanoseconds(parser.start, &start, error) ||
        !to_nanoseconds(fmax(parser.start, parser.end), &end, error))
        return false;
    profile_add_number(profile, PROPERTY_START, start);
    profile_add_number(profile, PROPERTY_END, end);
    parser.thread = thread_named(profile, "v8");
    parser.type = profile_add_type(
        profile, &(struct event_type){"wall", UNIT_NANOSECONDS, .attributes = TYPE_WALL_TIME});
    return parser.samples.count ? pass_on_samples(&parser, start, error)
                                : pass_on_hits(&parser, end - start, error);
}

const struct format cpuprofile_format = {
    .name = "cpuprofile",
    .description = "V8's, from Node.js and Chrome",
    .recognize = cpuprofile_recognize,
    .read = cpuprofile_read,
};

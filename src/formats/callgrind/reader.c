/* Valgrind's manual has the grammar, under "Callgrind Format Specification". */
#include "formats/callgrind/callgrind.h"

#include "analysis/estimate/arc_graph.h"
#include "base/system.h"
#include "base/text.h"
#include "formats/callgrind/names.h"
#include "io/line_reader.h"
#include "resolve/offline/foreign_code.h"
#include "resolve/offline/reserved_names.h"
#include "resolve/offline/units.h"

#include <errno.h>
#include <inttypes.h>

#define BLANKS " \t"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"

enum {
    EVENTS_MAX = 16384,
    POSITIONS_MAX = 3,
    /* Up to this many, each event's graph also has the calls that cost it nothing. */
    FEW_EVENTS = 32,
};

struct column {
    type_id type;
    uint64_t scale;
    uint64_t sum; /* since the last line of totals, in the file's unit */
};

struct parser {
    struct reading *reading;
    struct line_reader lines;
    struct callgrind_names names;
    struct map long_names; /* of events, by their interned names */
    VECTOR(struct column) columns;
    VECTOR(struct arc_graph) graphs; /* by type */
    VECTOR(type_id) used_types;
    struct process process;
    int32_t tid;
    bool lacks_counts, is_valgrinds, has_ended, is_noted;

    size_t position_count, line_position; /* the second may be past the end */
    uint64_t positions[POSITIONS_MAX];
    const char *object, *file, *function_file;
    struct named_function function;
    frame_id line_frame; /* 0 until it is needed */

    const char *callee_object, *callee_file; /* NULL unless the next call has them */
    struct named_function callee;
    bool is_in_call;
    uint64_t calls;
};

static void parser_free(struct parser *parser)
{
    line_reader_free(&parser->lines);
    callgrind_names_free(&parser->names);
    map_free(&parser->long_names);
    vector_free(&parser->columns);
    vector_for_each (graph, &parser->graphs)
        arc_graph_free(graph);
    vector_free(&parser->graphs);
    vector_free(&parser->used_types);
}

bool callgrind_recognize(struct cursor head)
{
    enum {
        HEADER_LINES_MAX = 1000
    };
    /* The first line rules out most other texts, whose thousand lines can be long. */
    AUTO_FREE char *first = text_of_first_lines(head, 1);
    if (first && strchr(first, ';') && *first != '#' && first[strspn(first, LETTERS)] != ':')
        return false;
    AUTO_FREE char *text = text_of_first_lines(head, HEADER_LINES_MAX);
    if (text && starts_with(text, "# callgrind format"))
        return true;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        trim_end(line);
        const char *colon = line + strspn(line, LETTERS);
        if (starts_with(line, "events:"))
            return colon[1 + strspn(colon + 1, BLANKS "0123456789")] && !strchr(line, ';');
        if (*line && *line != '#' && (colon == line || *colon != ':'))
            break;
    }
    return false;
}

static bool fail_at_line(const struct parser *parser, const char *problem, struct error *error)
{
    return fail(error, "Check that the file is whole, and that KCachegrind opens it.",
                "line %" PRIu64 " %s", parser->lines.number, problem);
}

/* Steps over it and the blanks after it. Cachegrind writes "." for 0. */
static bool take_number(const char **text, uint64_t *number)
{
    char *end = (char *)*text + 1;
    errno = 0;
    *number = 0;
    if (**text >= '0' && **text <= '9')
        *number = strtoull(*text, &end, starts_with(*text, "0x") ? 16 : 10);
    else if (**text != '.')
        return false;
    *text = end + strspn(end, BLANKS);
    return !errno && (!*end || *text > end);
}

static bool take_positions(struct parser *parser, const char **text)
{
    for (size_t i = 0; i < parser->position_count; i++) {
        char sign = **text;
        uint64_t number = 0;
        *text += sign == '+' || sign == '-' || sign == '*';
        if (sign == '*')
            *text += strspn(*text, BLANKS);
        else if (!take_number(text, &number))
            return false;
        uint64_t last = parser->positions[i];
        parser->positions[i] =
            sign == '-' ? last - number : number + (sign == '+' || sign == '*' ? last : 0);
        if (i == parser->line_position && parser->positions[i] != last)
            parser->line_frame = 0;
    }
    return true;
}

static struct arc_site present_site(struct parser *parser)
{
    uint64_t line = parser->line_position < parser->position_count
                        ? parser->positions[parser->line_position]
                        : 0;
    if (!line || line > UINT32_MAX || !parser->function.frame)
        return whole_function(parser->function.frame);
    if (!parser->line_frame)
        parser->line_frame =
            frame_at_line(parser->names.profile, parser->function.id, parser->file, (uint32_t)line);
    return (struct arc_site){parser->function.frame, parser->line_frame};
}

static struct arc_graph *graph_of(struct parser *parser, type_id type)
{
    if (!parser->graphs.items[type].arcs.count)
        vector_push(&parser->used_types, type);
    return &parser->graphs.items[type];
}

static void add_cost(struct parser *parser, const struct column *column, uint64_t weight)
{
    if (!parser->is_in_call) {
        if (weight)
            arc_graph_add_own(graph_of(parser, column->type), present_site(parser), weight, 0);
        return;
    }
    if (!weight && column->type && parser->columns.count > FEW_EVENTS)
        return;
    struct arc_graph *graph = graph_of(parser, column->type);
    struct named_function callee = parser->callee;
    arc_graph_add_calls(graph, present_site(parser), callee.frame, parser->calls, weight);
    if (callee.is_recursion)
        arc_graph_add_total(graph, callee.frame, 0, parser->calls);
    else if (callee.frame != parser->function.frame)
        arc_graph_add_total(graph, callee.frame, weight, 0);
}

static bool take_costs(struct parser *parser, const char *text, struct error *error)
{
    if (!parser->columns.count)
        return fail_at_line(parser, "has costs, but no line of events comes before it", error);
    if (!take_positions(parser, &text))
        return fail_at_line(parser, "does not start with a position", error);
    parser->has_ended = false;
    size_t least = !parser->is_in_call ? 0 : parser->columns.count <= FEW_EVENTS ? FEW_EVENTS : 1;
    for (size_t i = 0; i < parser->columns.count && (*text || i < least); i++) {
        struct column *column = &parser->columns.items[i];
        uint64_t cost = 0;
        if (*text == '-')
            return fail(error, "Compare the two runs with `stackwell diff BEFORE AFTER`.",
                        "line %" PRIu64 " has a negative cost, as in a file of cg_diff",
                        parser->lines.number);
        if (*text && (!take_number(&text, &cost) || cost > UINT64_MAX / column->scale))
            return fail_at_line(parser, "has a cost that is no number from 0 to 2^64", error);
        column->sum += parser->is_in_call ? 0 : cost;
        add_cost(parser, column, cost * column->scale);
    }
    parser->is_in_call = false;
    return !*text || fail_at_line(parser, "has more costs than there are events", error);
}

static bool take_calls(struct parser *parser, const char *text, struct error *error)
{
    text += strspn(text, BLANKS);
    if (!take_number(&text, &parser->calls) || !parser->callee.frame)
        return fail_at_line(parser, "is a call without a count, or without a callee", error);
    parser->is_in_call = true;
    parser->callee_object = parser->callee_file = NULL;
    return true;
}

static bool take_specification(struct parser *parser, const char *key, const char *text,
                               struct error *error)
{
    static const char *const files[] = {"fl", "fi", "fe", "cfi", "cfl", "jfi"};
    if (strcmp(key, "calls") == 0)
        return take_calls(parser, text, error);
    if (strcmp(key, "jump") == 0 || strcmp(key, "jcnd") == 0)
        return true;
    enum name_kind kind = ends_with(key, "fn")   ? NAME_OF_FUNCTION
                          : ends_with(key, "ob") ? NAME_OF_OBJECT
                                                 : NAME_OF_FILE;
    if (strlen(key) > 3 || (kind == NAME_OF_FILE && !equals_any(key, files, COUNT_OF(files))))
        return fail_at_line(parser, "has a key that the callgrind format does not have", error);
    const char *name = callgrind_name(&parser->names, kind, text);
    if (!name)
        return fail_at_line(parser, "refers to a number that no name was given", error);
    if (strcmp(key, "cfn") == 0)
        parser->callee = callgrind_function(&parser->names, parser->callee_object ?: parser->object,
                                            parser->callee_file ?: parser->file, name);
    else if (strcmp(key, "fn") == 0)
        parser->function = callgrind_function(&parser->names, parser->object,
                                              parser->file = parser->function_file, name);
    else if (key[0] == 'c')
        *(kind == NAME_OF_FILE ? &parser->callee_file : &parser->callee_object) = name;
    else if (key[0] != 'j')
        *(kind == NAME_OF_FILE ? &parser->file : &parser->object) = name;
    if (strcmp(key, "fl") == 0)
        parser->function_file = name;
    parser->line_frame = 0;
    return true;
}

/* From the end of "Time_(10ns)" or "sysTime (elapsed us)", or from all of "Nanoseconds". */
static struct unit unit_in(const char *title)
{
    const char *open = ends_with(title, ")") ? strrchr(title, '(') : NULL;
    AUTO_FREE char *text = copy_string(open ? open + 1 : title);
    cut_suffix(text, ")");
    char *word = open && strchr(text, ' ') ? strrchr(text, ' ') + 1 : text;
    uint64_t factor = strtoull(word, &word, 10);
    struct unit unit = unit_named(word);
    if (unit.name == word || (!open && strlen(title) < 2) || factor > 1000)
        return (struct unit){UNIT_COUNT, 1};
    unit.scale *= max_u64(factor, 1);
    return unit;
}

static struct column column_named(struct parser *parser, const char *name)
{
    struct profile *profile = parser->names.profile;
    const char *title = map_pointer(&parser->long_names, (uintptr_t)profile_intern(profile, name));
    struct unit unit = unit_in(title ?: name);
    struct event_type type = {name, unit.name,
                              .attributes = parser->is_valgrinds ? TYPE_COUNTED : 0};
    AUTO_FREE char *own = copy_string(title ?: "");
    char *open = strrchr(own, '(');
    if (parser->names.are_ours && open && open > own && cut_suffix(open, ")")) {
        open[-1] = '\0';
        unit.scale = 1;
        type = (struct event_type){own, .unit = open + 1};
        type.attributes = attributes_by_own_name(&type);
    }
    return (struct column){profile_add_type(profile, &type), .scale = unit.scale};
}

static bool take_events(struct parser *parser, char *text, struct error *error)
{
    parser->columns.count = 0;
    for (char *name; (name = strsep(&text, BLANKS));) {
        if (!*name)
            continue;
        struct column column = column_named(parser, name);
        if (column.type >= EVENTS_MAX || parser->columns.count == EVENTS_MAX)
            return fail_at_line(parser, "brings more than 16,384 events", error);
        vector_push(&parser->columns, column);
    }
    vector_resize(&parser->graphs, parser->names.profile->types.count);
    return true;
}

/* "NAME : LONG NAME". An event that is a formula of others is left to the viewers. */
static void take_long_name(struct parser *parser, char *text)
{
    char *colon = strchr(text, ':');
    if (!colon)
        return;
    *colon++ = '\0';
    trim_end(text);
    map_insert(&parser->long_names, (uintptr_t)profile_intern(parser->names.profile, text))
        ->pointer = (void *)profile_intern(parser->names.profile, colon + strspn(colon, BLANKS));
}

static bool take_position_kinds(struct parser *parser, char *text, struct error *error)
{
    parser->position_count = 0;
    parser->line_position = POSITIONS_MAX;
    for (char *kind; (kind = strsep(&text, BLANKS));) {
        if (strcmp(kind, "line") == 0)
            parser->line_position = parser->position_count;
        parser->position_count += *kind != '\0';
    }
    return (parser->position_count && parser->position_count <= POSITIONS_MAX) ||
           fail_at_line(parser, "does not list one to three kinds of position", error);
}

/* Xdebug's summary is no sum of its lines. */
static void check_totals(struct parser *parser, const char *text)
{
    bool is_right = true;
    vector_for_each (column, &parser->columns) {
        uint64_t stated;
        if (is_right && parser->is_valgrinds && take_number(&text, &stated) &&
            stated != column->sum) {
            reading_warn(
                parser->reading,
                "the costs before line %" PRIu64 " add up to %s, not to the %s that it states",
                parser->lines.number, count_text(column->sum).text, count_text(stated).text);
            is_right = false;
        }
        column->sum = 0;
    }
    parser->has_ended = true;
}

static bool pass_on_graphs(struct parser *parser, struct error *error)
{
    struct profile *profile = parser->names.profile;
    if (!parser->used_types.count)
        return true;
    struct thread thread = {profile_add_process(profile, &parser->process), parser->tid,
                            parser->process.name};
    vector_for_each (type, &parser->used_types) {
        struct arc_graph *graph = &parser->graphs.items[*type];
        /* Outputs add up the calls of all events. */
        graph->hides_calls = *type || parser->lacks_counts;
        if (!parser->is_noted)
            arc_graph_note(graph, profile, "a callgrind file");
        parser->is_noted = true;
        if (!arc_graph_pass_on(graph, profile, profile_add_thread(profile, &thread), *type,
                               parser->reading->sink, error))
            return false;
        arc_graph_free(graph);
        *graph = (struct arc_graph){0};
    }
    parser->used_types.count = 0;
    return true;
}

/* The parts of one thread make one graph, since a call can go on from one into the next. */
static bool take_task(struct parser *parser, int32_t *id, const char *text, struct error *error)
{
    int32_t number = (int32_t)min_u64(strtoull(text, NULL, 10), INT32_MAX);
    if (number != *id && !pass_on_graphs(parser, error))
        return false;
    *id = number;
    return true;
}

static void take_command(struct parser *parser, char *text)
{
    profile_add_property(parser->names.profile, PROPERTY_COMMAND, text);
    text[strcspn(text, BLANKS)] = '\0';
    parser->process.name = profile_intern(parser->names.profile, base_name(text));
}

static bool take_header(struct parser *parser, const char *key, char *text, struct error *error)
{
    text += strspn(text, BLANKS);
    if (strcmp(key, "events") == 0)
        return take_events(parser, text, error);
    if (strcmp(key, "positions") == 0)
        return take_position_kinds(parser, text, error);
    if (strcmp(key, "pid") == 0 || strcmp(key, "thread") == 0)
        return take_task(parser, *key == 'p' ? &parser->process.pid : &parser->tid, text, error);
    if (strcmp(key, "version") == 0 && strtoull(text, NULL, 10) > 1)
        return fail_at_line(parser, "gives a version of the callgrind format above 1", error);
    if (strcmp(key, "creator") == 0) {
        parser->names.are_ours = starts_with(text, CALLGRIND_CREATOR);
        parser->is_valgrinds = starts_with(text, "callgrind-");
    } else if (strcmp(key, "desc") == 0) {
        parser->lacks_counts |= starts_with(text, CALLGRIND_NO_COUNTS);
        parser->is_valgrinds |= starts_with(text, "I1 cache:");
    } else if (strcmp(key, "event") == 0) {
        take_long_name(parser, text);
    } else if (strcmp(key, "cmd") == 0) {
        take_command(parser, text);
    } else if (strcmp(key, "totals") == 0 ||
               (strcmp(key, "summary") == 0 && parser->columns.count &&
                parser->columns.items->sum)) {
        check_totals(parser, text);
    }
    return true;
}

static bool take_line(struct parser *parser, char *line, struct error *error)
{
    trim_end(line);
    if (!*line || *line == '#')
        return true;
    if (strchr("0123456789+-*", *line))
        return take_costs(parser, line, error);
    if (parser->is_in_call)
        return fail_at_line(parser, "follows a call, and does not give its cost", error);
    char *end = line + strspn(line, LETTERS);
    char separator = *end;
    if (end == line || (separator != '=' && separator != ':'))
        return fail_at_line(parser, "is not in the callgrind format", error);
    *end = '\0';
    return separator == '=' ? take_specification(parser, line, end + 1, error)
                            : take_header(parser, line, end + 1, error);
}

bool callgrind_read(struct reading *reading, struct error *error)
{
    const char *nothing = profile_intern(reading->profile, "");
    CLEANUP(parser_free)
    struct parser parser = {
        .reading = reading,
        .lines.input = reading->input,
        .names.profile = reading->profile,
        .process = {.pid = -1, .parent_pid = -1},
        .tid = -1,
        .position_count = 1,
        .object = nothing,
        .file = nothing,
        .function_file = nothing,
    };
    bool is_cut = false;
    for (char *line; !is_cut && (line = line_reader_next(&parser.lines, error));) {
        is_cut = !take_line(&parser, line, error);
        if (is_cut && !parser.lines.is_unfinished)
            return false;
    }
    if (parser.lines.failed)
        return false;
    if (is_cut || parser.is_in_call ||
        ((parser.is_valgrinds || parser.names.are_ours) && !parser.has_ended))
        reading_warn(reading, "the file is cut short, so costs and calls are missing");
    return pass_on_graphs(&parser, error);
}

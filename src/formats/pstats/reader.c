/*
 * The files of Python's pstats module, as cProfile, profile and profiling.sampling write them:
 *
 *     {(file, line, name): (primitive calls, calls, own time, total time, callers)}
 *
 * `callers` has the same keys. Its values are (calls, primitive calls, own time, total time), or
 * one count. In a sampled file the counts are samples, and a key is a line; its last key says so.
 */
#include "formats/format.h"

#include "analysis/estimate/arc_graph.h"
#include "base/system.h"
#include "formats/pstats/marshal.h"
#include "profile/gap.h"
#include "resolve/offline/foreign_code.h"
#include "symbols/names.h"

#include <math.h>

#define MALFORMED "has an entry that is not that of a function"
#define ADDRESS_MARK " at 0x"
#define OF_A_TYPE " of type object"

struct entry {
    const struct marshal_value *key;
    uint64_t primitive_calls, calls, own, total;
    size_t first_caller, end_caller;
    frame_id frame;
    uint64_t in_callees; /* by their own entries */
};

struct caller {
    const struct marshal_value *key;
    uint64_t calls, total;
    frame_id frame;
};

struct parser {
    struct reading *reading;
    struct marshal_reader values;
    VECTOR(struct entry) entries;
    VECTOR(struct caller) callers;
    struct map entry_of_frame;
    struct map name_of_label; /* of the builtins whose label has an address */
    bool is_sampled, has_bare_counts, has_negative_times;
    struct arc_graph graph;
};

static void parser_free(struct parser *parser)
{
    marshal_reader_free(&parser->values);
    vector_free(&parser->entries);
    vector_free(&parser->callers);
    map_free(&parser->entry_of_frame);
    map_free_with_values(&parser->name_of_label);
    arc_graph_free(&parser->graph);
}

/* `kinds` has a letter for each item: a number, a text or a dictionary. */
static bool is_tuple_of(const struct marshal_value *value, const char *kinds)
{
    if (value->kind != MARSHAL_TUPLE || value->count != strlen(kinds))
        return false;
    for (size_t i = 0; kinds[i]; i++) {
        const struct marshal_value *item = &value->items[i];
        enum marshal_kind kind = kinds[i] == 'n'   ? MARSHAL_NUMBER
                                 : kinds[i] == 't' ? MARSHAL_TEXT
                                                   : MARSHAL_DICTIONARY;
        if (item->kind != kind)
            return false;
    }
    return true;
}

/* What is too large fails later, with the sum. A calibrated profile can have negative times. */
static uint64_t whole_number(struct parser *parser, const struct marshal_value *value, double scale)
{
    double number = value->number * scale + 0.5;
    parser->has_negative_times |= number < 0;
    return number < 0 ? 0 : number < 0x1p64 ? (uint64_t)number : UINT64_MAX;
}

static bool read_callers(struct parser *parser, struct error *error)
{
    struct marshal_value key;
    struct marshal_value value;
    while (marshal_next(&parser->values, &key, error)) {
        if (key.kind == MARSHAL_END)
            return true;
        if (!marshal_next(&parser->values, &value, error))
            return false;
        bool is_bare = value.kind == MARSHAL_NUMBER;
        if (!is_tuple_of(&key, "tnt") || !(is_bare || is_tuple_of(&value, "nnnn")))
            return marshal_fail(&parser->values, MALFORMED, error);
        struct caller caller = {key.items,
                                .calls = whole_number(parser, is_bare ? &value : value.items, 1)};
        caller.total = is_bare ? 0 : whole_number(parser, &value.items[3], SECOND);
        parser->has_bare_counts |= is_bare;
        vector_push(&parser->callers, caller);
    }
    return false;
}

static bool read_entry(struct parser *parser, const struct marshal_value *key, struct error *error)
{
    struct marshal_value value;
    if (!marshal_next(&parser->values, &value, error))
        return false;
    if (is_tuple_of(key, "t") && strcmp(key->items[0].text, "__sampled__") == 0) {
        parser->is_sampled = true;
        return true;
    }
    if (!is_tuple_of(key, "tnt") || !is_tuple_of(&value, "nnnnd"))
        return marshal_fail(&parser->values, MALFORMED, error);
    struct entry entry = {
        .key = key->items,
        .primitive_calls = whole_number(parser, &value.items[0], 1),
        .calls = whole_number(parser, &value.items[1], 1),
        .own = whole_number(parser, &value.items[2], SECOND),
        .total = whole_number(parser, &value.items[3], SECOND),
        .first_caller = parser->callers.count,
    };
    if (!read_callers(parser, error))
        return false;
    entry.end_caller = parser->callers.count;
    vector_push(&parser->entries, entry);
    return true;
}

static bool read_entries(struct parser *parser, struct error *error)
{
    struct marshal_value key;
    if (!marshal_next(&parser->values, &key, error)) /* the dictionary */
        return false;
    while (marshal_next(&parser->values, &key, error)) {
        if (key.kind == MARSHAL_END)
            return true;
        if (!read_entry(parser, &key, error))
            return false;
    }
    return false;
}

/* "<method 'sort' of 'list' objects>" is "list.sort", as in a recording. The caller frees it. */
static char *name_of_builtin(const char *label)
{
    static const char *const before[] = {"<built-in method builtins.", "<built-in method ",
                                         "<method '"};
    const char *name = label;
    for (size_t i = 0; i < COUNT_OF(before) && name == label; i++)
        name += starts_with(label, before[i]) ? strlen(before[i]) : 0;
    if (name == label || !ends_with(label, ">"))
        return copy_string(label);
    const char *type = strstr(name, "' of '");
    if (!type)
        return format_string("%.*s", (int)strlen(name) - 1, name);
    const char *type_name = type + strlen("' of '");
    return format_string("%.*s.%.*s", (int)strcspn(type_name, "'"), type_name, (int)(type - name),
                         name);
}

/* cProfile's spelling of a builtin, and that of the module profile. */
static bool is_key_of_builtin(const struct marshal_value *key)
{
    return !(key[1].number >= 1) && (strcmp(key[0].text, "~") == 0 || !*key[0].text);
}

static int compare_labels(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/*
 * Some labels end in an address, as "<built-in method __new__ of type object at 0x7f15...>" does.
 * It differs in each run, so a number tells them apart instead: "__new__", "__new__#2".
 */
static void name_labels_with_addresses(struct parser *parser)
{
    VECTOR(const char *) labels = {0};
    vector_for_each (entry, &parser->entries)
        if (is_key_of_builtin(entry->key) && strstr(entry->key[2].text, ADDRESS_MARK))
            vector_push(&labels, entry->key[2].text);
    vector_sort(&labels, compare_labels);
    size_t number = 0;
    vector_for_each (label, &labels) {
        if (map_find(&parser->name_of_label, (uintptr_t)*label))
            continue;
        size_t length = (size_t)(strstr(*label, ADDRESS_MARK) - *label);
        bool is_namesake = number && strncmp(label[-1], *label, length + strlen(ADDRESS_MARK)) == 0;
        number = is_namesake ? number + 1 : 1;
        AUTO_FREE char *rest = format_string("%.*s>", (int)length, *label);
        AUTO_FREE char *name = name_of_builtin(rest);
        if (ends_with(name, OF_A_TYPE))
            name[strlen(name) - strlen(OF_A_TYPE)] = '\0';
        map_insert(&parser->name_of_label, (uintptr_t)*label)->pointer =
            is_namesake ? format_string("%s#%zu", name, number) : copy_string(name);
    }
    vector_free(&labels);
}

static frame_id frame_of_key(struct parser *parser, const struct marshal_value *key)
{
    struct profile *profile = parser->reading->profile;
    uint32_t line = key[1].number > 0 && key[1].number < UINT32_MAX ? (uint32_t)key[1].number : 0;
    const char *file = key[0].text;
    bool is_builtin = is_key_of_builtin(key);
    const char *label = key[2].text;
    const char *numbered = map_pointer(&parser->name_of_label, (uintptr_t)label);
    AUTO_FREE char *name = !is_builtin ? copy_string(label)
                           : numbered  ? copy_string(numbered)
                                       : name_of_builtin(label);
    struct function function = {
        .kind = is_builtin ? CODE_NATIVE : CODE_PYTHON,
        .name = name_bounded(profile->strings, name),
        .file = is_builtin ? NULL : file,
        .line = parser->is_sampled ? 0 : line,
    };
    return frame_at_line(profile, profile_add_function(profile, &function), NULL,
                         parser->is_sampled ? line : 0);
}

static struct entry *entry_of(const struct parser *parser, frame_id frame)
{
    return map_pointer(&parser->entry_of_frame, frame);
}

static void find_frames(struct parser *parser)
{
    name_labels_with_addresses(parser);
    vector_for_each (entry, &parser->entries) {
        entry->frame = frame_of_key(parser, entry->key);
        map_insert(&parser->entry_of_frame, entry->frame)->pointer = entry;
    }
    vector_for_each (entry, &parser->entries) {
        for (size_t i = entry->first_caller; i < entry->end_caller; i++) {
            struct caller *caller = &parser->callers.items[i];
            caller->frame = frame_of_key(parser, caller->key);
            if (entry_of(parser, caller->frame) && caller->frame != entry->frame)
                entry_of(parser, caller->frame)->in_callees += caller->total;
        }
    }
}

static void add_samples(struct parser *parser, const struct entry *entry)
{
    uint64_t period = entry->calls ? (entry->total + entry->calls / 2) / entry->calls : 0;
    arc_graph_add_own(&parser->graph, whole_function(entry->frame), entry->own,
                      entry->primitive_calls);
    arc_graph_add_total(&parser->graph, entry->frame, entry->total, 0);
    for (size_t i = entry->first_caller; i < entry->end_caller; i++) {
        const struct caller *caller = &parser->callers.items[i];
        arc_graph_add_calls(&parser->graph, whole_function(caller->frame), entry->frame, 0,
                            caller->calls * period);
    }
}

static uint64_t recursive_calls_of(const struct entry *entry)
{
    return entry->calls - min_u64(entry->calls, entry->primitive_calls);
}

static uint64_t time_under(const struct entry *entry)
{
    return entry->total - min_u64(entry->total, entry->own);
}

/*
 * cProfile keeps only the last of the functions with one key, such as the __init__ of all data
 * classes, but credits it with the callees of all. So the others' callers have time that no callee
 * explains, and it has more callees than time. One frame stands for all that were dropped.
 */
struct dropped {
    frame_id frame;
    uint64_t total, in_callees;
};

static uint64_t surplus(uint64_t a, uint64_t b)
{
    enum {
        ROUNDING_MAX = 100
    };
    return a > b && a - b > ROUNDING_MAX ? a - b : 0;
}

static uint64_t shortfall_of(const struct entry *entry)
{
    return surplus(time_under(entry), entry->in_callees);
}

/* The calls of a recursive function overlap. */
static uint64_t excess_of(const struct entry *entry)
{
    return recursive_calls_of(entry) ? 0 : surplus(entry->in_callees, time_under(entry));
}

/*
 * Whether dropped functions explain all that does not add up. They do not since Python 3.12 if
 * there were threads: cProfile then takes the calls of one for those of another.
 */
static bool callers_are_sound(const struct parser *parser)
{
    double unexplained = 0;
    double own = 0;
    double in_roots = 0;
    double largest = 0;
    vector_for_each (entry, &parser->entries) {
        unexplained += (double)shortfall_of(entry) - (double)excess_of(entry);
        own += (double)entry->own;
        in_roots += entry->first_caller == entry->end_caller ? (double)entry->total : 0;
        largest = fmax(largest, (double)entry->total);
    }
    double missing = fmax(fmax(largest, parser->callers.count ? in_roots : 0) - own, 0);
    return !parser->has_bare_counts && unexplained <= missing + own / 1000;
}

static frame_id frame_of_dropped(struct parser *parser, struct dropped *dropped)
{
    return dropped->frame = profile_add_gap(parser->reading->profile, GAP_CALLS_UNKNOWN);
}

static void add_caller(struct parser *parser, const struct caller *caller, frame_id callee,
                       struct dropped *dropped)
{
    struct entry *entry = entry_of(parser, caller->frame);
    uint64_t moved = 0;
    if (entry && entry->frame != callee && !parser->graph.has_rough_arc_costs && excess_of(entry)) {
        moved = min_u64(caller->total, excess_of(entry));
        entry->in_callees -= moved;
        dropped->in_callees += moved;
        arc_graph_add_calls(&parser->graph, whole_function(frame_of_dropped(parser, dropped)),
                            callee, 0, moved);
    }
    arc_graph_add_calls(&parser->graph, whole_function(caller->frame), callee, caller->calls,
                        caller->total - moved);
}

static void add_function(struct parser *parser, const struct entry *entry, struct dropped *dropped)
{
    struct arc_graph *graph = &parser->graph;
    arc_graph_add_own(graph, whole_function(entry->frame), entry->own, 0);
    arc_graph_add_total(graph, entry->frame, entry->total, recursive_calls_of(entry));
    uint64_t from_outside = entry->calls;
    for (size_t i = entry->first_caller; i < entry->end_caller; i++) {
        struct caller caller = parser->callers.items[i];
        caller.calls = min_u64(caller.calls, from_outside);
        from_outside -= caller.calls;
        if (parser->has_bare_counts && caller.calls)
            caller.total = entry->total / entry->calls * caller.calls;
        add_caller(parser, &caller, entry->frame, dropped);
    }
    if (from_outside)
        arc_graph_add_calls(graph, whole_function(0), entry->frame, from_outside, 0);
    uint64_t unexplained = shortfall_of(entry);
    if (graph->has_rough_arc_costs || !unexplained)
        return;
    dropped->total += unexplained;
    arc_graph_add_calls(graph, whole_function(entry->frame), frame_of_dropped(parser, dropped), 0,
                        unexplained);
}

static void fill_graph(struct parser *parser)
{
    struct dropped dropped = {0};
    find_frames(parser);
    parser->graph.has_rough_arc_costs = !parser->is_sampled && !callers_are_sound(parser);
    vector_for_each (entry, &parser->entries) {
        if (parser->is_sampled)
            add_samples(parser, entry);
        else
            add_function(parser, entry, &dropped);
    }
    if (!dropped.frame)
        return;
    arc_graph_add_own(&parser->graph, whole_function(dropped.frame),
                      dropped.total - min_u64(dropped.total, dropped.in_callees), 0);
    arc_graph_add_total(&parser->graph, dropped.frame, dropped.total, 0);
}

static bool pstats_read(struct reading *reading, struct error *error)
{
    struct profile *profile = reading->profile;
    CLEANUP(parser_free)
    struct parser parser = {reading, .values = {reading->input, .profile = profile}};
    if (!read_entries(&parser, error))
        return false;
    if (parser.has_negative_times)
        reading_warn(reading, "negative times count as 0");
    fill_graph(&parser);
    struct event_type type = {.name = parser.is_sampled ? "time" : TYPE_NAME_TRACED,
                              .unit = UNIT_NANOSECONDS,
                              .attributes = parser.is_sampled ? 0 : TYPE_COUNTED};
    arc_graph_note(&parser.graph, profile, "a pstats file");
    return arc_graph_pass_on(&parser.graph, profile, thread_named(profile, "python"),
                             profile_add_type(profile, &type), reading->sink, error);
}

const struct format pstats_format = {
    .name = "pstats",
    .description = "Python's cProfile",
    .recognize = marshal_starts_table,
    .read = pstats_read,
};

#include "formats/folded/folded.h"

#include "base/system.h"
#include "io/line_reader.h"
#include "profile/level.h"
#include "resolve/offline/foreign_code.h"
#include "resolve/offline/reserved_names.h"
#include "resolve/offline/units.h"
#include "runtimes/runtime.h"
#include "symbols/names.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

#define DIGITS "0123456789"
#define BLANKS " \t"

enum {
    KNOWN_SIZE_MAX = 24 << 20 /* beyond this, all items are forgotten */
};

struct weight {
    uint64_t whole;
    double fraction;
};

/* What the start of a text shows of the numbers that end its lines. */
struct survey {
    int weight_count; /* up to two; the first line decides on one */
    bool has_fractions;
    double largest;
};

/* One item between semicolons, taken apart. */
struct item {
    struct function function;
    uint32_t line;
    bool inlined;
};

/* What the text of an item has come to. Most come again and again. */
struct known_item {
    struct location location;
    frame_id frame; /* of the item on its own, once that has been needed */
    bool inlined;
};

/* Where a frame begins in the line before, and all that came of the text up to there. */
struct resumption {
    size_t start;
    size_t end; /* of what has shown that a frame begins there */
    stack_id stack;
};

struct parser {
    struct reading *reading;
    struct line_reader lines;
    type_id type;
    bool has_two_weights; /* "before after", as in the input of a differential flame graph */
    uint64_t scale;
    bool has_rounded;
    double owed;                      /* by rounding, to the next line */
    VECTOR(struct pooled_text) items; /* of the present line */
    thread_id thread;                 /* likewise */
    struct buffer previous;           /* the line before */
    VECTOR(struct resumption) resumptions;
    struct buffer first_text; /* of the line before, which most lines share */
    thread_id first_thread;   /* that it names, or 0 if it is code */
    struct string_pool texts;
    size_t known_size;               /* of the texts */
    VECTOR(struct known_item) known; /* in the order of `texts` */
    VECTOR(uint32_t) gathered;       /* the items of the frame being put together */
    VECTOR(struct location) locations;
};

static void parser_free(struct parser *parser)
{
    line_reader_free(&parser->lines);
    string_pool_free(&parser->texts);
    vector_free(&parser->items);
    buffer_free(&parser->previous);
    vector_free(&parser->resumptions);
    buffer_free(&parser->first_text);
    vector_free(&parser->known);
    vector_free(&parser->gathered);
    vector_free(&parser->locations);
}

/* Takes a number off the end of the line, if there is one with something before it. */
static bool cut_weight(char *line, struct weight *weight)
{
    char *number = line + strlen(line);
    while (number > line && strchr(DIGITS ".eE+-", number[-1]))
        number--;
    if (number == line || !strchr(BLANKS, number[-1]) || !strspn(number, DIGITS))
        return false;
    char *end;
    errno = 0;
    *weight = (struct weight){.whole = strtoull(number, &end, 10)};
    if (errno)
        return false;
    if (*end) {
        /* Scripts print small times as 1.5e-05. */
        bool has_exponent = strpbrk(end, "eE");
        double rest = *end == '.' && !end[1] ? 0 : strtod(has_exponent ? number : end, &end);
        if ((*end && strcmp(end, ".") != 0) || !(rest >= 0 && rest < 0x1p64))
            return false;
        weight->whole = has_exponent ? (uint64_t)rest : weight->whole;
        weight->fraction = has_exponent ? rest - floor(rest) : rest;
    }
    *number = '\0';
    trim_end(line);
    return true;
}

/* The name of a thread can start with "#" too. */
static bool is_blank_or_comment(const char *line)
{
    if (line[0] != '#')
        return !*line;
    const char *last_word = strrchr(line, ' ');
    bool has_weight = last_word && !last_word[1 + strspn(last_word + 1, DIGITS)];
    return !strchr(line, ';') || (line[1] == ' ' && !has_weight);
}

static struct survey survey_lines(char *text, bool is_cut)
{
    struct survey survey = {0};
    for (char *line; (line = strsep(&text, "\n")) && (text || !is_cut);) {
        struct weight weight;
        trim_end(line);
        if (is_blank_or_comment(line))
            continue;
        if (!cut_weight(line, &weight)) {
            survey.weight_count = survey.weight_count > 0;
            break;
        }
        survey.has_fractions |= weight.fraction > 0;
        survey.largest = fmax(survey.largest, (double)weight.whole + weight.fraction);
        survey.weight_count = survey.weight_count != 1 && cut_weight(line, &weight) ? 2 : 1;
    }
    return survey;
}

static struct survey survey_head(struct cursor head, size_t line_count)
{
    head.size = min_u64(head.size, FORMAT_HEAD_SIZE);
    AUTO_FREE char *text = text_of_first_lines(head, line_count);
    if (!text)
        return (struct survey){0};
    bool is_cut = head.size == FORMAT_HEAD_SIZE;
    /* One stack can be longer than the head. */
    if (is_cut && !strchr(text, '\n'))
        return (struct survey){.weight_count = strchr(text, ';') != NULL};
    return survey_lines(text, is_cut);
}

bool folded_recognize(struct cursor head)
{
    /* The first line that is no comment decides. */
    return survey_head(head, 1).weight_count > 0 || survey_head(head, SIZE_MAX).weight_count > 0;
}

/* The next semicolon, but not the one in a Rust type such as `[u8; 2]`; or else the NUL. */
static char *end_of_item(char *item)
{
    char *next = strchrnul(item, ';');
    if (!*next || next[1] != ' ')
        return next;
    size_t open_brackets = 0;
    for (next = item; *next && (*next != ';' || (open_brackets && next[1] == ' ')); next++) {
        if (*next == '[')
            open_brackets++;
        else if (*next == ']' && open_brackets)
            open_brackets--;
    }
    return next;
}

/* Takes " (file.py)" or " (file:line)" off the name. Other parentheses belong to the name. */
static void cut_source(char *text, struct item *item)
{
    char *open = strrchr(text, '(');
    if (!open || open - text < 2 || open[-1] != ' ' || !ends_with(open, ")"))
        return;
    char *file = open + 1;
    char *end = file + strlen(file) - 1;
    char *colon = strrchr(file, ':');
    size_t digits = colon ? strspn(colon + 1, DIGITS) : 0;
    bool has_line = digits && digits < 10 && colon > file && colon + 1 + digits == end;
    char *file_end = has_line ? colon : end;
    *file_end = '\0';
    enum code_kind kind = source_file_kind(file);
    if (!has_line && kind == CODE_NATIVE) {
        *file_end = ')';
        return;
    }
    open[-1] = '\0';
    item->function.file = file;
    item->line = has_line ? (uint32_t)strtoul(colon + 1, NULL, 10) : 0;
    if (item->function.kind == CODE_NATIVE && !item->inlined)
        item->function.kind = kind;
}

/* async-profiler marks interpreted methods and those of the first compiler in this way. */
static bool cut_jvm_tier(char *text)
{
    return cut_suffix(text, "_[0]") || cut_suffix(text, "_[1]");
}

static void cut_kind(char *text, struct item *item)
{
    if (cut_suffix(text, SUFFIX_KERNEL))
        item->function.kind = CODE_KERNEL;
    else if (cut_suffix(text, SUFFIX_JIT) || cut_jvm_tier(text))
        item->function.kind = CODE_JIT;
    else
        item->inlined = cut_suffix(text, SUFFIX_INLINED);
}

static struct item parse_item(char *text)
{
    struct item item = {.function.name = text};
    size_t length = strlen(text);
    /* A suffix alone is a name. */
    if (length > strlen(SUFFIX_KERNEL) && text[length - 1] == ']')
        cut_kind(text, &item);
    cut_source(text, &item);
    recognize_synthetic(&item.function);
    return item;
}

/* Not every tool starts its lines with a process. */
static bool is_plainly_code(const struct item *item)
{
    return item->function.kind != CODE_NATIVE || item->function.file || item->function.synthetic ||
           item->inlined;
}

/* The thread of the process that the first item of a line names, or 0. */
static thread_id thread_of_item(struct parser *parser, const char *text)
{
    if (strcmp(text, buffer_text(&parser->first_text)) == 0)
        return parser->first_thread;
    parser->first_text.size = 0;
    buffer_add_string(&parser->first_text, text);
    AUTO_FREE char *copy = copy_string(text);
    struct item item = parse_item(copy);
    return parser->first_thread =
               is_plainly_code(&item) ? 0 : thread_named(parser->reading->profile, text);
}

static void learn_item(struct parser *parser, const char *whole)
{
    struct profile *profile = parser->reading->profile;
    AUTO_FREE char *text = copy_string(whole);
    struct item item = parse_item(text);
    if (strlen(text) > STRING_SIZE_MAX)
        item.function.name = name_bounded(profile->strings, text);
    struct location location = {profile_add_function(profile, &item.function), item.line,
                                profile_intern(profile, item.function.file)};
    vector_push(&parser->known, (struct known_item){location, .inlined = item.inlined});
    parser->known_size += strlen(whole);
}

static frame_id make_frame(struct parser *parser)
{
    struct profile *profile = parser->reading->profile;
    parser->locations.count = 0;
    vector_for_each (position, &parser->gathered)
        vector_push(&parser->locations, parser->known.items[*position].location);
    struct frame frame = {
        .kind = profile->functions.items[parser->locations.items[0].function].kind,
        .locations = parser->locations.items,
        .location_count = (uint32_t)parser->locations.count,
    };
    return profile_add_frame(profile, &frame);
}

/* Puts the frame that has been gathered, if any, on top of the stack. */
static stack_id push_frame(struct parser *parser, stack_id stack)
{
    if (!parser->gathered.count)
        return stack;
    frame_id several = 0;
    frame_id *frame = parser->gathered.count == 1
                          ? &parser->known.items[parser->gathered.items[0]].frame
                          : &several;
    *frame = *frame ?: make_frame(parser);
    parser->gathered.count = 0;
    return profile_add_stack(parser->reading->profile, stack, *frame);
}

static size_t common_size(const char *a, const char *b, size_t limit)
{
    enum {
        BLOCK = 16
    };
    size_t size = 0;
    while (limit - size >= BLOCK && memcmp(a + size, b + size, BLOCK) == 0)
        size += BLOCK;
    while (size < limit && a[size] == b[size])
        size++;
    return size;
}

/* Lines are usually sorted, so most of one is as in the line before, and need not be parsed. */
static struct resumption resume(struct parser *parser, const char *line)
{
    struct buffer *previous = &parser->previous;
    size_t size = strlen(line);
    size_t common = common_size(line, buffer_text(previous), min_u64(size, previous->size));
    previous->size = common;
    buffer_add(previous, line + common, size - common);
    /* A line that may have too many items is counted from its start. */
    if (size > LEVELS_MAX)
        parser->resumptions.count = 0;
    while (parser->resumptions.count) {
        struct resumption last = parser->resumptions.items[--parser->resumptions.count];
        if (last.end <= common)
            return last;
    }
    return (struct resumption){0};
}

/* Lists the items that are frames, from `start` on. False if they are too many. */
static bool split_line(struct parser *parser, char *line, size_t start)
{
    parser->items.count = 0;
    line += start;
    for (size_t position = start > 0; position <= LEVELS_MAX; position++) {
        char *end = end_of_item(line);
        bool is_last = !*end;
        *end = '\0';
        if (!position)
            parser->thread = *line ? thread_of_item(parser, line) : 0;
        if (*line && (position || !parser->thread))
            vector_push(&parser->items, (struct pooled_text){line, .length = (size_t)(end - line)});
        if (is_last)
            return true;
        line = end + 1;
    }
    return false;
}

/* False if it is too deep. */
static bool parse_stack(struct parser *parser, char *line, struct event *event)
{
    if (parser->known_size > KNOWN_SIZE_MAX) {
        string_pool_free(&parser->texts);
        parser->known.count = parser->known_size = 0;
    }
    struct resumption from = resume(parser, line);
    if (!split_line(parser, line, from.start))
        return false;
    event->thread = parser->thread;
    event->sum.stack = from.stack;
    string_pool_find_all(&parser->texts, parser->items.items, parser->items.count);
    vector_for_each (item, &parser->items)
        if (item->position < parser->known.count)
            __builtin_prefetch(&parser->known.items[item->position].frame);
    vector_for_each (item, &parser->items) {
        if (item->position == parser->known.count)
            learn_item(parser, item->text);
        size_t start = (size_t)(item->text - line);
        if (!parser->known.items[item->position].inlined) {
            event->sum.stack = push_frame(parser, event->sum.stack);
            /* Where an item ends depends on the two characters after it. */
            vector_push(&parser->resumptions,
                        (struct resumption){start, start + item->length + 2, event->sum.stack});
        }
        vector_push(&parser->gathered, item->position);
    }
    event->sum.stack = push_frame(parser, event->sum.stack);
    return true;
}

static bool scale_weight(struct parser *parser, struct weight weight, uint64_t *scaled)
{
    uint64_t part;
    parser->has_rounded |= weight.fraction > 0 && parser->scale == 1;
    return round_weight(&parser->owed, (long double)weight.fraction * parser->scale, &part) &&
           !__builtin_mul_overflow(weight.whole, parser->scale, scaled) &&
           !__builtin_add_overflow(*scaled, part, scaled);
}

static bool parse_line(struct parser *parser, char *line, struct error *error)
{
    trim_end(line);
    if (is_blank_or_comment(line))
        return true;
    struct weight weight;
    struct weight before;
    if (!cut_weight(line, &weight))
        return fail(error, "Each line of folded stacks is `process;outer;...;leaf WEIGHT`.",
                    "line %" PRIu64 " does not end in a weight from 0 to 2^64",
                    parser->lines.number);
    if (parser->has_two_weights)
        cut_weight(line, &before);
    struct event event = {.kind = EVENT_SUM, .cpu = CPU_UNKNOWN, .sum.type = parser->type};
    if (!scale_weight(parser, weight, &event.sum.weight))
        return fail(error, "Scale the weights so that all are whole numbers.",
                    "line %" PRIu64 " has too large a weight, beside those with fractions",
                    parser->lines.number);
    event.sum.samples = parser->scale == 1 ? event.sum.weight : 0;
    if (!parse_stack(parser, line, &event))
        return fail_too_deep(error);
    return parser->reading->sink->accept(parser->reading->sink, &event, error);
}

bool folded_read(struct reading *reading, struct error *error)
{
    struct cursor head;
    if (!input_peek(reading->input, FORMAT_HEAD_SIZE, &head, error))
        return false;
    struct survey survey = survey_head(head, SIZE_MAX);
    struct unit unit =
        survey.has_fractions ? unit_for_fractions(survey.largest) : unit_named(UNIT_COUNT);
    struct event_type type = {.name = "samples", .unit = unit.name, .attributes = TYPE_UNNAMED};
    CLEANUP(parser_free)
    struct parser parser = {
        .reading = reading,
        .lines.input = reading->input,
        .type = profile_add_type(reading->profile, &type),
        .has_two_weights = survey.weight_count == 2,
        .scale = unit.scale,
    };
    for (char *line; (line = line_reader_next(&parser.lines, error));)
        if (!parse_line(&parser, line, error))
            return false;
    if (parser.lines.failed)
        return false;
    if (parser.has_two_weights)
        reading_warn(reading, "the lines have two weights; using the second");
    if (unit.scale > 1)
        reading_warn(reading, "the weights have fractions, so they are counted in %s", unit.name);
    if (parser.has_rounded)
        reading_warn(reading, "fractional weights were rounded to whole numbers");
    return true;
}

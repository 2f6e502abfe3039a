/* The callgrind format, for KCachegrind and others. See docs/reference/formats.md. */
#include "formats/callgrind/callgrind.h"

#include "base/map.h"
#include "base/text.h"
#include "formats/callgrind/costs.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    /* callgrind_annotate wants the command before "events:", and KCachegrind wants that early. */
    COMMAND_LENGTH_MAX = 200
};

struct printer {
    const struct cost_table *table;
    struct buffer *out;
    struct map objects, files, names; /* the ids of the texts that have been spelled out */
    const char *object, *file;        /* that the next line belongs to */
};

static void add_header_line(struct buffer *out, const char *key, const char *text)
{
    buffer_add_string(out, key);
    buffer_add_printable(out, text);
    buffer_add_byte(out, '\n');
}

/* A word that KCachegrind also takes in its formulas. */
static const char *take_event_name(struct string_pool *taken, const char *name)
{
    CLEANUP(buffer_free) struct buffer word = {0};
    buffer_add_string(&word, isascii(*name) && isalpha(*name) ? "" : "event_");
    for (; *name; name++)
        buffer_add_byte(&word, isascii(*name) && isalnum(*name) ? (uint8_t)*name : '_');
    for (size_t known = taken->strings.count;; buffer_printf(&word, "_%zu", known + 1)) {
        const char *interned = string_pool_intern(taken, buffer_text(&word));
        if (taken->strings.count > known)
            return interned;
    }
}

static void add_events(struct buffer *out, const struct cost_table *table)
{
    CLEANUP(string_pool_free) struct string_pool words = {0};
    vector_for_each (column, &table->columns) {
        buffer_printf(out, "event: %s : ", take_event_name(&words, column->type->name));
        AUTO_FREE char *title = format_string("%s (%s)", column->type->name, column->type->unit);
        add_header_line(out, "", title);
    }
    buffer_add_string(out, "events:");
    vector_for_each (word, &words.strings)
        buffer_printf(out, " %s", *word);
    buffer_add_byte(out, '\n');
}

static void add_sums(struct buffer *out, const char *key, const struct cost_table *table)
{
    buffer_add_string(out, key);
    vector_for_each (column, &table->columns)
        buffer_printf(out, " %" PRIu64, column->tally->measures.weight);
    buffer_add_byte(out, '\n');
}

static void add_header(struct buffer *out, const struct totals *totals,
                       const struct cost_table *table)
{
    buffer_add_string(
        out, "# callgrind format\nversion: 1\ncreator: " CALLGRIND_CREATOR STACKWELL_VERSION "\n");
    const char *command = profile_property(totals->profile, PROPERTY_COMMAND);
    if (command && *command) {
        int size = (int)text_prefix_size(command, COMMAND_LENGTH_MAX);
        AUTO_FREE char *start = format_string("%.*s%s", size, command, command[size] ? "..." : "");
        add_header_line(out, "cmd: ", start);
    }
    CLEANUP(buffer_free) struct buffer facts = {0};
    describe_amount(&facts, totals);
    buffer_add_string(&facts, "; ");
    describe_trust(&facts, totals);
    add_header_line(out, "desc: Profile: ", buffer_text(&facts));
    if (!table->has_call_counts)
        buffer_add_string(out, "desc: " CALLGRIND_NO_COUNTS "; a count is a number of samples\n");
    buffer_add_string(out, "positions: line\n");
    add_events(out, table);
    add_sums(out, "summary:", table);
    CLEANUP(remark_list_free) remark_list remarks = totals_remarks(totals);
    vector_for_each (remark, &remarks)
        add_header_line(out, "# ", *remark);
}

/* Spells a text out the first time. An id also keeps a text such as "(1)" from being misread. */
static void add_name(struct buffer *out, const char *key, struct map *ids, const char *text)
{
    size_t known = ids->count;
    uint32_t position = map_position(ids, (uintptr_t)text);
    buffer_printf(out, position < known ? "%s=(%u)\n" : "%s=(%u) %s\n", key, position + 1, text);
}

/* KCachegrind binds an id to a file and an object too, so each function needs its own. */
static void add_function_name(struct printer *printer, const char *key, uint32_t function)
{
    buffer_printf(printer->out, "%s=(%u)", key, function + 1);
    if (!map_insert(&printer->names, function)->number++)
        buffer_printf(printer->out, " %s", printer->table->functions.items[function].name);
    buffer_add_byte(printer->out, '\n');
}

static void begin_function(struct printer *printer, uint32_t position)
{
    const struct cost_function *function = &printer->table->functions.items[position];
    printer->object = function->object;
    printer->file = function->file;
    buffer_add_byte(printer->out, '\n');
    add_name(printer->out, "ob", &printer->objects, function->object);
    add_name(printer->out, "fl", &printer->files, function->file);
    add_function_name(printer, "fn", position);
}

static void add_call(struct printer *printer, const struct cost_line *line)
{
    const struct cost_function *callee = &printer->table->functions.items[line->callee];
    if (callee->object != printer->object)
        add_name(printer->out, "cob", &printer->objects, callee->object);
    if (callee->file != printer->file)
        add_name(printer->out, "cfi", &printer->files, callee->file);
    add_function_name(printer, "cfn", line->callee);
    /* After "calls=0", readers would take the cost for the caller's own. */
    buffer_printf(printer->out, "calls=%" PRIu64 " %u\n", max_u64(line->calls, 1), callee->line);
}

static void add_line(struct printer *printer, const struct cost_line *line)
{
    const struct cost_table *table = printer->table;
    const cost_list *costs = &line->costs;
    size_t count = costs->count;
    while (count && !costs->items[count - 1].weight)
        count--;
    if (line->callee != NO_CALLEE && !count && !line->calls)
        return;
    if (line->file != printer->file) {
        bool is_own = line->file == table->functions.items[line->function].file;
        add_name(printer->out, is_own ? "fe" : "fi", &printer->files, line->file);
        printer->file = line->file;
    }
    if (line->callee != NO_CALLEE)
        add_call(printer, line);
    buffer_printf(printer->out, "%u", line->line);
    for (size_t i = 0, column = 0; i < count; i++, column++) {
        for (; column < costs->items[i].column; column++)
            buffer_add_string(printer->out, " 0");
        buffer_printf(printer->out, " %" PRIu64, costs->items[i].weight);
    }
    buffer_add_string(printer->out, count ? "" : " 0");
    buffer_add_byte(printer->out, '\n');
}

static void callgrind_write(const struct totals *totals, struct stream *stream)
{
    CLEANUP(cost_table_free) struct cost_table table = cost_table_build(totals);
    struct printer printer = {.table = &table, .out = &stream->pending};
    add_header(printer.out, totals, &table);
    vector_for_each (line, &table.lines) {
        if (line == table.lines.items || line->function != line[-1].function)
            begin_function(&printer, (uint32_t)line->function);
        add_line(&printer, line);
        stream_drain(stream);
    }
    add_sums(printer.out, "\ntotals:", &table);
    map_free(&printer.objects);
    map_free(&printer.files);
    map_free(&printer.names);
}

const struct format callgrind_format = {
    .name = "callgrind",
    .description = "callers and source lines, for KCachegrind",
    .file_names = {"*.callgrind", "callgrind.out*"},
    .has_every_event = true,
    .recognize = callgrind_recognize,
    .read = callgrind_read,
    .write_totals = callgrind_write,
};

/* stackwell report: where the time went, in a browser, as text or as JSON. */
#include "ui/report/report.h"
#include "analysis/call_tree.h"
#include "cli/options/groups.h"
#include "convert/conversion.h"
#include "recorder/files/live_outputs.h"
#include "ui/browser/browser.h"

#include <unistd.h>

#define PERF_RECORDING "perf.data"

struct report_options {
    text_list inputs;
    struct filters filters;
    struct reader_options reader;
    const char *source;   /* a function or a file */
    const char *assembly; /* a function */
    struct row_choice rows;
    bool json, graph, tree, plain;
};

static void report_options_free(struct report_options *options)
{
    vector_free(&options->inputs);
    filters_free(&options->filters);
}

static bool read_order(void *settings, const char *text, struct error *error)
{
    static const char *const names[] = {
        [ORDER_SELF] = "self", [ORDER_TOTAL] = "total", [ORDER_CALLS] = "calls"};
    struct report_options *options = settings;
    for (options->rows.order = ORDER_SELF; options->rows.order < COUNT_OF(names);
         options->rows.order++)
        if (strcasecmp(text, names[options->rows.order]) == 0)
            return true;
    return fail_usage(error, "It is self, total or calls.", "--order: '%s' is no column", text);
}

static bool read_top(void *settings, const char *text, struct error *error)
{
    char *end;
    long count = strtol(text, &end, 10);
    ((struct report_options *)settings)->rows.limit = (size_t)count;
    return (count > 0 && !*end) ||
           fail_usage(error, "For example: --top 20", "--top: '%s' is not a number of rows", text);
}

static const struct option_row own_options[] = {
    {"--stdio", "print plain text on a terminal too", INTO(struct report_options, plain)},
    {"--order COLUMN", "sort the functions by self, total or calls", READ_BY(read_order)},
    {"--top N", "print only the first N functions, or groups of --by", READ_BY(read_top)},
    {"--source FUNCTION",
     "print its source with the cost of each line; also FILE:FUNCTION, or a whole FILE",
     INTO(struct report_options, source)},
    {"--asm FUNCTION", "print its instructions with the cost of each, beside their source lines",
     INTO(struct report_options, assembly)},
    {"-g, --graph", "print the callers and callees of each function",
     INTO(struct report_options, graph)},
    {"--tree", "print a call tree of what takes at least 1%, with Python's libraries cut short",
     INTO(struct report_options, tree)},
    {"--json", "print JSON", INTO(struct report_options, json)},
    {"-i, --input FILE", "another way to name an input", INTO(struct report_options, inputs)},
    {0},
};

static const char *default_input(void)
{
    bool only_perfs = access(DEFAULT_RECORDING, F_OK) != 0 && access(PERF_RECORDING, F_OK) == 0;
    return only_perfs ? PERF_RECORDING : DEFAULT_RECORDING;
}

/* The option that asks for a report without a table of functions, or NULL. */
static const char *special_report(const struct report_options *options)
{
    if (options->assembly)
        return "--asm";
    return options->source ? "--source" : options->tree ? "--tree" : NULL;
}

static bool check_rows(const struct report_options *options, struct error *error)
{
    const struct row_choice *rows = &options->rows;
    if ((rows->order || rows->limit) && special_report(options))
        return fail_usage(error, "It is for the table of functions.",
                          "%s cannot be combined with %s", rows->order ? "--order" : "--top",
                          special_report(options));
    return !rows->order || !options->filters.by.count || options->json || options->graph ||
           fail_usage(error, "Groups are always sorted by their totals.",
                      "--order cannot be combined with --by");
}

/* --sort is perf's name for --by, but it reads like --order. */
static bool explain_unknown_key(const struct filters *filters, struct error *error)
{
    static const char *const columns[] = {"self", "total", "calls"};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        AUTO_FREE char *quoted = format_string("'%s'", columns[i]);
        if (key_list_find(&filters->by, columns[i]) && strstr(error->cause, quoted))
            fail_remedy(error, "--sort groups, as in perf. To sort the functions, use --order %s.",
                        columns[i]);
    }
    return false;
}

static bool parse(char **arguments, struct report_options *options, struct error *error)
{
    char **files;
    if (!parse_options(&report_command, arguments, options, &files, error))
        return false;
    for (; *files; files++)
        vector_push(&options->inputs, *files);
    if (!options->inputs.count)
        vector_push(&options->inputs, default_input());
    if (!check_rows(options, error))
        return false;
    const char *other = options->json     ? "--json"
                        : options->graph  ? "--graph"
                        : options->tree   ? "--tree"
                        : options->source ? "--source"
                                          : NULL;
    if (options->assembly && other)
        return fail_usage(error, "Give only one of them.", "--asm cannot be combined with %s",
                          other);
    if (options->tree && (options->json || options->graph || options->source))
        return fail_usage(error, "Give only one of them. --json --graph has all calls.",
                          "--tree cannot be combined with %s",
                          options->json    ? "--json"
                          : options->graph ? "--graph"
                                           : "--source");
    if ((options->source || options->assembly) && options->filters.by.count)
        return fail_usage(error, "Choose one group with --where KEY=VALUE.",
                          "%s cannot be combined with --by", special_report(options));
    return !options->source || !(options->json || options->graph) ||
           fail_usage(error, "Give only one of them. --json --lines has the cost of each line.",
                      "--source cannot be combined with %s", options->json ? "--json" : "--graph");
}

static bool report(const struct report_options *options, struct buffer *text, struct error *error)
{
    bool browses = !options->plain && !options->json && !options->graph &&
                   !special_report(options) && !options->rows.order && !options->rows.limit &&
                   !options->filters.by.count && may_browse();
    /* The browser drops frames itself, so that it can bring the interpreter's back. */
    struct filters filters =
        browses ? filters_for_whole_stacks(&options->filters) : options->filters;
    filters.arguments |= browses; /* what is only on the screen is not passed on */
    CLEANUP(conversion_free)
    struct conversion conversion = {.filters = &filters,
                                    .wants_code = browses || options->assembly,
                                    .omits_lines = !browses && !options->assembly &&
                                                   !options->source && !options->json,
                                    .wants_threads = browses || options->json,
                                    .looks_up_names = options->source || options->assembly,
                                    .skips_shares = browses};
    bool is_read = conversion_read_files(&conversion, &options->inputs, &options->reader, error);
    const struct totals *totals = is_read ? conversion_sum_up(&conversion, error) : NULL;
    print_warnings(&conversion.warnings);
    if (!totals)
        return explain_unknown_key(&filters, error);
    if (options->rows.order == ORDER_CALLS && !totals->event->measures.calls)
        return fail(error, "`stackwell trace` counts them.", "--order calls: %s has no calls",
                    totals->type.name);
    if (browses && totals->event->entries.count)
        return browse_recording(&options->filters, options->reader.symfs, totals, error);
    if (options->assembly)
        return report_instructions(text, totals, options->assembly, options->reader.symfs, error);
    if (options->source)
        return report_source(text, totals, options->source, error);
    if (options->tree && !call_tree_check_size(totals, error))
        return false;
    if (options->tree)
        report_tree(text, totals);
    else
        (options->json ? report_json : report_text)(text, totals, options->graph, options->rows);
    return true;
}

static int run(char **arguments)
{
    CLEANUP(report_options_free) struct report_options options = {0};
    struct error error;
    if (!parse(arguments, &options, &error))
        return print_failure(&error);
    ignore_write_signals();
    CLEANUP(buffer_free) struct buffer text = {0};
    return report(&options, &text, &error) ? print_output(&text) : print_failure(&error);
}

static const struct option_group groups[] = {
    {"Options", own_options, 0},
    {NULL, binary_options, offsetof(struct report_options, reader)},
    INPUT_FILTER_GROUPS(offsetof(struct report_options, filters)),
    {NULL, grouping_options, offsetof(struct report_options, filters)},
    {0},
};

const struct command report_command = {
    .name = "report",
    .summary = "show where the time went",
    .run = run,
    .options = groups,
    .usage = "Usage: stackwell report [FILE]... [--json] [--graph | --tree] [--by KEY] [FILTERS]\n"
             "       stackwell report [FILE]... --source FUNCTION|FILE [FILTERS]\n"
             "       stackwell report [FILE]... --asm FUNCTION [FILTERS]\n"
             "\n"
             "Shows where the time went: by layer, by process and by function. FILE is anything\n"
             "that `stackwell convert` reads; by default " DEFAULT_RECORDING
             ", or else " PERF_RECORDING ".\n"
             "Of a Python program, your own functions and lines come first.\n"
             "Where calls were counted, it adds their number and the time per call.\n"
             "On a terminal it is a browser, in which ? lists the keys. Piped, it is plain text.\n",
    .examples = "  stackwell report --only-module 'myext*' --lines\n"
                "  stackwell report --order total --top 20\n"
                "  stackwell report --tree --hide 'package=pytest|pluggy'\n"
                "  stackwell report --source compute\n"
                "  stackwell report --graph --focus '^parse'\n",
};

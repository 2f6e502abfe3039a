/* stackwell report: where the time went, in a browser, as text or as JSON. */
#include "ui/report/report.h"
#include "cli/browsing.h"
#include "cli/options/filters.h"
#include "cli/options/readers.h"
#include "convert/conversion.h"
#include "recorder/files/live_outputs.h"
#include "ui/browser/browser.h"
#include "ui/report/source_report.h"

#include <unistd.h>

#define PERF_RECORDING "perf.data"

struct report_options {
    VECTOR(const char *) inputs;
    struct filters filters;
    struct reader_options reader;
    const char *source; /* a function */
    bool json, graph, plain, help;
};

static void report_options_free(struct report_options *options)
{
    vector_free(&options->inputs);
    filters_free(&options->filters);
}

static void describe(struct buffer *help)
{
    buffer_add_string(
        help,
        "Usage: stackwell report [FILE]... [--json] [--graph] [--source FUNCTION] [FILTERS]\n"
        "\n"
        "Shows where the time went: by layer, by process and by function. FILE is anything\n"
        "that `stackwell convert` reads; by default " DEFAULT_RECORDING ", or else " PERF_RECORDING
        ".\n"
        "Where calls were counted, it adds their number and the time per call.\n"
        "On a terminal it is a browser, in which ? lists the keys. Piped, it is plain text.\n"
        "\n"
        "Options:\n"
        "  --stdio             print plain text on a terminal too\n"
        "  --source FUNCTION   print its source with the cost of each line; also FILE:FUNCTION\n"
        "  --graph             print the callers and callees of each function\n"
        "  --json              print JSON\n"
        "  -i, --input FILE    another way to name an input\n");
    describe_reader_options(help);
    buffer_add_byte(help, '\n');
    describe_filter_options(help);
    buffer_add_string(help, "\nExamples:\n"
                            "  stackwell report --only-module 'myext*' --lines\n"
                            "  stackwell report --source compute\n"
                            "  stackwell report --graph --focus '^parse'\n");
}

static const char *default_input(void)
{
    bool only_perfs = access(DEFAULT_RECORDING, F_OK) != 0 && access(PERF_RECORDING, F_OK) == 0;
    return only_perfs ? PERF_RECORDING : DEFAULT_RECORDING;
}

static bool parse(int count, char **arguments, struct report_options *options, struct error *error)
{
    enum {
        OPTION_JSON = FIRST_COMMAND_OPTION,
        OPTION_SOURCE,
        OPTION_STDIO,
    };
    static const struct option known[] = {
        {"json", no_argument, NULL, OPTION_JSON},
        {"source", required_argument, NULL, OPTION_SOURCE},
        {"stdio", no_argument, NULL, OPTION_STDIO},
        {"graph", no_argument, NULL, 'g'},
        {"input", required_argument, NULL, 'i'},
        {"help", no_argument, NULL, 'h'},
        READER_OPTIONS,
        FILTER_OPTIONS,
        {0},
    };
    for (int option;
         (option = next_option(count, arguments, ":i:gh", known, error)) != OPTIONS_END;) {
        if (option == OPTION_JSON)
            options->json = true;
        else if (option == OPTION_SOURCE)
            options->source = optarg;
        else if (option == OPTION_STDIO)
            options->plain = true;
        else if (option == 'g')
            options->graph = true;
        else if (option == 'i')
            vector_push(&options->inputs, optarg);
        else if (option == 'h')
            options->help = true;
        else if (!apply_reader_option(&options->reader, option, optarg) &&
                 !apply_filter_option(&options->filters, option, optarg, error))
            return false;
    }
    for (int i = optind; i < count; i++)
        vector_push(&options->inputs, arguments[i]);
    if (!options->inputs.count)
        vector_push(&options->inputs, default_input());
    return !options->source || !(options->json || options->graph) ||
           fail_usage(error, "Give only one of them. --json --lines has the cost of each line.",
                      "--source cannot be combined with %s", options->json ? "--json" : "--graph");
}

static const struct totals *read_inputs(struct conversion *conversion,
                                        const struct report_options *options, struct error *error)
{
    const struct totals *totals = NULL;
    if (conversion_read_files(conversion, options->inputs.items, options->inputs.count,
                              &options->reader, error))
        totals = conversion_sum_up(conversion, error);
    print_warnings(conversion_warnings(conversion));
    return totals;
}

/* The browser drops frames itself, so that it can bring the interpreter's back. */
static bool browse(const struct report_options *options, struct buffer *text, struct error *error)
{
    struct filters whole_stacks = filters_for_whole_stacks(&options->filters);
    whole_stacks.arguments = true; /* what is only on the screen is not passed on */
    output_list no_outputs = {0};
    CLEANUP(conversion_free_indirect)
    struct conversion *conversion = conversion_new(&whole_stacks, &no_outputs);
    const struct totals *totals = read_inputs(conversion, options, error);
    if (!totals)
        return false;
    if (!totals->event->entries.count) {
        report_functions(text, totals);
        return true;
    }
    CLEANUP(browser_free_indirect) struct browser *browser = browser_new(&options->filters, NULL);
    return browser_set_input(browser, totals->profile, totals->tally, error) &&
           browser_run(browser, error);
}

static bool report(const struct report_options *options, struct buffer *text, struct error *error)
{
    if (!options->plain && !options->json && !options->graph && !options->source && may_browse())
        return browse(options, text, error);
    output_list no_outputs = {0};
    CLEANUP(conversion_free_indirect)
    struct conversion *conversion = conversion_new(&options->filters, &no_outputs);
    const struct totals *totals = read_inputs(conversion, options, error);
    if (!totals)
        return false;
    if (options->source)
        return report_source(text, totals, options->source, error);
    if (options->json)
        report_json(text, totals, options->graph);
    else if (options->graph)
        report_call_graph(text, totals);
    else
        report_functions(text, totals);
    return true;
}

static int run(int count, char **arguments)
{
    CLEANUP(report_options_free) struct report_options options = {0};
    struct error error;
    if (!parse(count, arguments, &options, &error))
        return print_failure(&error);
    if (options.help)
        return print_help(&report_command);
    ignore_write_signals();
    CLEANUP(buffer_free) struct buffer text = {0};
    return report(&options, &text, &error) ? print_output(&text) : print_failure(&error);
}

const struct command report_command = {
    .name = "report",
    .summary = "show where the time went",
    .describe = describe,
    .run = run,
};

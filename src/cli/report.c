/* stackwell report: where the time went, as text or JSON. */
#include "ui/report.h"
#include "cli/filter_options.h"
#include "cli/live_outputs.h"
#include "cli/reader_options.h"
#include "formats/conversion.h"

#include <unistd.h>

#define PERF_RECORDING "perf.data"

struct report_options {
    VECTOR(const char *) inputs;
    struct filters filters;
    struct reader_options reader;
    bool json, graph, help;
};

static void report_options_free(struct report_options *options)
{
    vector_free(&options->inputs);
    filters_free(&options->filters);
}

static void describe(struct buffer *help)
{
    buffer_add_string(
        help, "Usage: stackwell report [FILE]... [--json] [--graph] [FILTERS]\n"
              "\n"
              "Prints where the time went: by layer, by process and by function. FILE is anything\n"
              "that `stackwell convert` reads; by default " DEFAULT_RECORDING
              ", or else " PERF_RECORDING ".\n"
              "Where calls were counted, it adds their number and the time per call.\n"
              "\n"
              "Options:\n"
              "  --graph             show the callers and callees of each function\n"
              "  --json              print JSON\n"
              "  -i, --input FILE    another way to name an input\n");
    describe_reader_options(help);
    buffer_add_byte(help, '\n');
    describe_filter_options(help);
    buffer_add_string(help, "\nExamples:\n"
                            "  stackwell report --only-module 'myext*' --lines\n"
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
        OPTION_JSON = FIRST_COMMAND_OPTION
    };
    static const struct option known[] = {
        {"json", no_argument, NULL, OPTION_JSON},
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
    return true;
}

static bool report(const struct report_options *options, struct buffer *text, struct error *error)
{
    output_list no_outputs = {0};
    CLEANUP(conversion_free_indirect)
    struct conversion *conversion = conversion_new(&options->filters, &no_outputs);
    const struct totals *totals = NULL;
    if (conversion_read_files(conversion, options->inputs.items, options->inputs.count,
                              &options->reader, error))
        totals = conversion_sum_up(conversion, error);
    print_warnings(conversion_warnings(conversion));
    if (!totals)
        return false;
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
    .summary = "print where the time went",
    .describe = describe,
    .run = run,
};

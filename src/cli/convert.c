/* stackwell convert: any inputs to any outputs. */
#include "cli/filter_options.h"
#include "cli/reader_options.h"
#include "formats/conversion.h"

struct convert_options {
    VECTOR(const char *) inputs, outputs;
    const char *format;
    struct filters filters;
    struct reader_options reader;
    bool help;
};

static void convert_options_free(struct convert_options *options)
{
    vector_free(&options->inputs);
    vector_free(&options->outputs);
    filters_free(&options->filters);
}

static void describe(struct buffer *help)
{
    buffer_add_string(
        help, "Usage: stackwell convert FILE... -o OUT [-o OUT]... [--to FORMAT] [FILTERS]\n"
              "\n"
              "Writes profiles in another format. Inputs are recognized by their content, also in\n"
              "gzip or zstd, and several are merged. - is standard input or output.\n"
              "\n"
              "Options:\n"
              "  -o, --output OUT    where to write; the ending picks the format\n"
              "  --to FORMAT         the format, whatever the ending; folded for -o -\n"
              "  -i, --input FILE    another way to name an input\n");
    describe_reader_options(help);
    buffer_add_byte(help, '\n');
    describe_filter_options(help);
    buffer_add_string(help, "\nFormats:\n");
    describe_formats(help);
    buffer_add_string(help, "\nExamples:\n"
                            "  stackwell convert stackwell.data -o profile.html -o profile.svg\n"
                            "  stackwell convert stackwell.data --only-module 'myext*' -o -\n");
}

static bool parse(int count, char **arguments, struct convert_options *options, struct error *error)
{
    enum {
        OPTION_TO = FIRST_COMMAND_OPTION
    };
    static const struct option known[] = {
        {"output", required_argument, NULL, 'o'},
        {"input", required_argument, NULL, 'i'},
        {"to", required_argument, NULL, OPTION_TO},
        {"help", no_argument, NULL, 'h'},
        READER_OPTIONS,
        FILTER_OPTIONS,
        {0},
    };
    for (int option;
         (option = next_option(count, arguments, ":o:i:h", known, error)) != OPTIONS_END;) {
        if (option == 'o')
            vector_push(&options->outputs, optarg);
        else if (option == 'i')
            vector_push(&options->inputs, optarg);
        else if (option == OPTION_TO)
            options->format = optarg;
        else if (option == 'h')
            options->help = true;
        else if (!apply_reader_option(&options->reader, option, optarg) &&
                 !apply_filter_option(&options->filters, option, optarg, error))
            return false;
    }
    for (int i = optind; i < count; i++)
        vector_push(&options->inputs, arguments[i]);
    return options->help || (options->inputs.count && options->outputs.count) ||
           fail_usage(error, "For example: stackwell convert stackwell.data -o profile.html",
                      options->inputs.count ? "convert needs an output (-o)"
                                            : "convert needs a file to read");
}

static bool convert(const struct convert_options *options, struct error *error)
{
    struct output_request request = {
        .paths = options->outputs.items,
        .count = options->outputs.count,
        .format = options->format,
    };
    CLEANUP(output_list_free) output_list outputs = {0};
    if (!output_list_open(&outputs, &request, error))
        return false;
    CLEANUP(conversion_free_indirect)
    struct conversion *conversion = conversion_new(&options->filters, &outputs);
    const struct totals *totals = NULL;
    if (conversion_read_files(conversion, options->inputs.items, options->inputs.count,
                              &options->reader, error))
        totals = conversion_sum_up(conversion, error);
    print_warnings(conversion_warnings(conversion));
    if (totals && !totals->event->entries.count)
        print_warning("the input holds no samples");
    bool written = totals && conversion_write(conversion, error);
    print_warnings(conversion_writer_warnings(conversion));
    return written;
}

static int run(int count, char **arguments)
{
    CLEANUP(convert_options_free) struct convert_options options = {0};
    struct error error;
    if (!parse(count, arguments, &options, &error))
        return print_failure(&error);
    if (options.help)
        return print_help(&convert_command);
    ignore_write_signals();
    return convert(&options, &error) ? STATUS_OK : print_failure(&error);
}

const struct command convert_command = {
    .name = "convert",
    .summary = "write a profile as a flame graph, or in another format",
    .describe = describe,
    .run = run,
};

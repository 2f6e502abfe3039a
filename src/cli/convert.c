/* stackwell convert: any inputs to any outputs. */
#include "base/system.h"
#include "cli/options/filters.h"
#include "cli/options/push.h"
#include "cli/options/readers.h"
#include "convert/conversion.h"
#include "push/upload.h"

enum {
    OPTION_TO = FIRST_COMMAND_OPTION,
    OPTION_TO_CTF,
    OPTION_ALL,
    OPTION_TOD,
    OPTION_AS_CYCLES,
    OPTION_NO_SOURCE,
};

struct convert_options {
    VECTOR(const char *) inputs, outputs;
    const char *format, *ctf_folder;
    struct writer_options writer;
    struct filters filters;
    struct reader_options reader;
    struct push_options push;
    bool help;
};

static void convert_options_free(struct convert_options *options)
{
    vector_free(&options->inputs);
    vector_free(&options->outputs);
    filters_free(&options->filters);
    push_options_free(&options->push);
}

static void describe(struct buffer *help)
{
    buffer_add_string(
        help, "Usage: stackwell convert FILE... -o OUT [-o OUT]... [--to FORMAT] [FILTERS]\n"
              "       stackwell convert FILE... --push URL [--label KEY=VALUE]... [FILTERS]\n"
              "\n"
              "Writes profiles in another format. Inputs are recognized by their content, also in\n"
              "gzip or zstd, and several are merged. - is standard input or output.\n"
              "\n"
              "Options:\n"
              "  -o, --output OUT    where to write; the ending picks the format\n"
              "  --to FORMAT         the format, whatever the ending; folded for -o -\n"
              "  -i, --input FILE    another way to name an input\n"
              "  --no-source         leave source code out of recordings and pages\n");
    describe_reader_options(help);
    buffer_add_string(
        help, "\n"
              "For CTF:\n"
              "  --to-ctf DIR        as in perf: writes DIR, from perf.data if no FILE is given\n"
              "  --all               also forks, exits, new names and mappings\n"
              "  --tod               the time of day, not the time since boot\n"
              "  --as-cycles         for Trace Compass's flame graph: calls the event \"cycles\",\n"
              "                      and gives each function an address in names/functions.map\n"
              "\n");
    describe_push_options(help, false);
    describe_filter_options(help);
    buffer_add_string(help, "\nFormats:\n");
    describe_formats(help);
    buffer_add_string(help, "\nExamples:\n"
                            "  stackwell convert stackwell.data -o profile.html -o profile.svg\n"
                            "  stackwell convert stackwell.data --only-module 'myext*' -o -\n");
}

static bool apply(struct convert_options *options, int option, struct error *error)
{
    switch (option) {
    case 'o':
        vector_push(&options->outputs, optarg);
        return true;
    case 'i':
        vector_push(&options->inputs, optarg);
        return true;
    case OPTION_TO:
        options->format = optarg;
        return true;
    case OPTION_TO_CTF:
        options->ctf_folder = optarg;
        return true;
    case OPTION_ALL:
        options->writer.task_events = true;
        return true;
    case OPTION_TOD:
        options->writer.wall_clock = true;
        return true;
    case OPTION_AS_CYCLES:
        options->writer.as_cycles = true;
        return true;
    case OPTION_NO_SOURCE:
        options->writer.no_source = true;
        return true;
    case 'h':
        options->help = true;
        return true;
    case 'f': /* perf's --force, which changes nothing here */
        return true;
    default:
        if (is_push_option(option))
            return apply_push_option(&options->push, option, optarg, error);
        return apply_reader_option(&options->reader, option, optarg) ||
               apply_filter_option(&options->filters, option, optarg, error);
    }
}

static bool parse(int count, char **arguments, struct convert_options *options, struct error *error)
{
    static const struct option known[] = {
        {"output", required_argument, NULL, 'o'},
        {"input", required_argument, NULL, 'i'},
        {"to", required_argument, NULL, OPTION_TO},
        {"to-ctf", required_argument, NULL, OPTION_TO_CTF},
        {"all", no_argument, NULL, OPTION_ALL},
        {"tod", no_argument, NULL, OPTION_TOD},
        {"as-cycles", no_argument, NULL, OPTION_AS_CYCLES},
        {"no-source", no_argument, NULL, OPTION_NO_SOURCE},
        {"force", no_argument, NULL, 'f'},
        {"help", no_argument, NULL, 'h'},
        PUSH_OPTIONS,
        READER_OPTIONS,
        FILTER_OPTIONS,
        {0},
    };
    for (int option;
         (option = next_option(count, arguments, ":o:i:fh", known, error)) != OPTIONS_END;)
        if (!apply(options, option, error))
            return false;
    for (int i = optind; i < count; i++)
        vector_push(&options->inputs, arguments[i]);
    if (options->ctf_folder && !options->inputs.count)
        vector_push(&options->inputs, "perf.data");
    if (!complete_push_options(&options->push, error))
        return false;
    bool has_output = options->outputs.count || options->ctf_folder || options->push.url;
    return options->help || (options->inputs.count && has_output) ||
           fail_usage(error, "For example: stackwell convert stackwell.data -o profile.html",
                      options->inputs.count ? "convert needs an output (-o)"
                                            : "convert needs a file to read");
}

static bool check_ctf_options(const struct writer_options *options, const output_list *outputs,
                              struct error *error)
{
    const char *given = options->task_events  ? "--all"
                        : options->wall_clock ? "--tod"
                                              : "--as-cycles";
    vector_for_each (output, outputs)
        if (strcmp(output->format->name, "ctf") == 0)
            return true;
    return !(options->task_events || options->wall_clock || options->as_cycles) ||
           fail_usage(
               error,
               "Leave it out, or add -o NAME.ctf. For the interpreter's frames, give --all-frames.",
               "%s applies only to CTF", given);
}

static bool push(const struct convert_options *options, const struct destination *destination,
                 const struct totals *totals, struct error *error)
{
    CLEANUP(buffer_free) struct buffer summary = {0};
    const char *input = base_name(options->inputs.items[0]);
    input = strcmp(input, "-") == 0 ? "" : input;
    AUTO_FREE char *name = format_string("%.*s", (int)strcspn(input, "."), input);
    if (!upload_totals(destination, &options->push.labels, totals, name, print_warning, &summary,
                       error))
        return false;
    print_note(buffer_text(&summary));
    return true;
}

static bool has_events(const struct totals *totals)
{
    vector_for_each (event, &totals->tally->events)
        if (event->entries.count)
            return true;
    return false;
}

static bool convert(const struct convert_options *options, struct error *error)
{
    struct output_request request = {
        .paths = options->outputs.items,
        .count = options->outputs.count,
        .format = options->format,
        .ctf_folder = options->ctf_folder,
        .options = options->writer,
    };
    CLEANUP(destination_free) struct destination destination = {0};
    if (options->push.url && !destination_load(&destination, &options->push, print_warning, error))
        return false;
    CLEANUP(output_list_free) output_list outputs = {0};
    if (!output_list_open(&outputs, &request, error) ||
        !check_ctf_options(&options->writer, &outputs, error) ||
        !output_list_check_spares(&outputs, options->reader.exe, error) ||
        !output_list_check_spares(&outputs, options->reader.kallsyms, error) ||
        !output_list_check_spares(&outputs, options->push.credentials_file, error) ||
        !output_list_check_spares(&outputs, options->push.ca_file, error))
        return false;
    CLEANUP(conversion_free_indirect)
    struct conversion *conversion = conversion_new(&options->filters, &outputs);
    if (options->push.url)
        conversion_take_every_event(conversion);
    const struct totals *totals = NULL;
    if (conversion_read_files(conversion, options->inputs.items, options->inputs.count,
                              &options->reader, error))
        totals = conversion_sum_up(conversion, error);
    print_warnings(conversion_warnings(conversion));
    if (totals && !totals->event->entries.count)
        print_warning("the input holds no samples");
    bool written =
        totals && conversion_write(conversion, has_events(totals) ? RUN_GOOD : RUN_EMPTY, error);
    print_warnings(conversion_writer_warnings(conversion));
    /* Last, since it gives up root. */
    return written && (!options->push.url || push(options, &destination, totals, error));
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

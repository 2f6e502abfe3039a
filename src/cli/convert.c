/* stackwell convert: any inputs to any outputs. */
#include "base/system.h"
#include "cli/options/groups.h"
#include "convert/conversion.h"
#include "push/upload.h"

struct convert_options {
    text_list inputs;
    struct output_request outputs;
    struct filters filters;
    struct reader_options reader;
    struct push_options push;
};

static void convert_options_free(struct convert_options *options)
{
    vector_free(&options->inputs);
    vector_free(&options->outputs.paths);
    filters_free(&options->filters);
    vector_free(&options->push.labels);
}

static const struct option_row own_options[] = {
    {"-i, --input FILE", "another way to name an input", INTO(struct convert_options, inputs)},
    {"-f, --force", NULL, .kind = OPTION_IGNORED}, /* as in perf */
    {0},
};

static const struct option_row ctf_options[] = {
    {"--to-ctf DIR", "as in perf: writes DIR, from perf.data if no FILE is given",
     INTO(struct output_request, ctf_folder)},
    {"--all", "also forks, exits, new names and mappings",
     INTO(struct output_request, options.task_events)},
    {"--tod", "the time of day, not the time since boot",
     INTO(struct output_request, options.wall_clock)},
    {"--as-cycles",
     "for Trace Compass's flame graph: calls the event \"cycles\", and gives each function an "
     "address in names/functions.map",
     INTO(struct output_request, options.as_cycles)},
    {"--as-lttng",
     "for Trace Compass's views of the kernel: gives tracepoints LTTng's names, and adds "
     "processes, system calls' names and packets",
     INTO(struct output_request, options.as_lttng)},
    {0},
};

static bool parse(char **arguments, struct convert_options *options, struct error *error)
{
    char **files;
    if (!parse_options(&convert_command, arguments, options, &files, error))
        return false;
    for (; *files; files++)
        vector_push(&options->inputs, *files);
    if (options->outputs.ctf_folder && !options->inputs.count)
        vector_push(&options->inputs, "perf.data");
    bool has_output =
        options->outputs.paths.count || options->outputs.ctf_folder || options->push.url;
    return (options->inputs.count && has_output) ||
           fail_usage(error, "For example: stackwell convert stackwell.data -o profile.html",
                      options->inputs.count ? "convert needs an output (-o)"
                                            : "convert needs a file to read");
}

static bool check_ctf_options(const struct writer_options *options, const output_list *outputs,
                              struct error *error)
{
    const char *given = options->task_events  ? "--all"
                        : options->wall_clock ? "--tod"
                        : options->as_lttng   ? "--as-lttng"
                                              : "--as-cycles";
    vector_for_each (output, outputs)
        if (strcmp(output->format->name, "ctf") == 0)
            return true;
    return !(options->task_events || options->wall_clock || options->as_cycles ||
             options->as_lttng) ||
           fail_usage(
               error,
               "Leave it out, or add -o NAME.ctf. For the interpreter's frames, give --all-frames.",
               "%s applies only to CTF", given);
}

static bool push(const struct convert_options *options, const struct destination *destination,
                 const struct totals *totals, struct error *error)
{
    const char *input = base_name(options->inputs.items[0]);
    input = strcmp(input, "-") == 0 ? "" : input;
    AUTO_FREE char *name = format_string("%.*s", (int)strcspn(input, "."), input);
    return upload_totals(destination, &options->push.labels, totals, name, error);
}

static bool convert(const struct convert_options *options, struct error *error)
{
    CLEANUP(destination_free) struct destination destination = {0};
    if (options->push.url && !destination_load(&destination, &options->push, error))
        return false;
    CLEANUP(output_list_free) output_list outputs = {0};
    if (!output_list_open(&outputs, &options->outputs, error) ||
        !check_ctf_options(&options->outputs.options, &outputs, error) ||
        !output_list_check_spares(&outputs, options->reader.exe, error) ||
        !output_list_check_spares(&outputs, options->reader.kallsyms, error) ||
        !output_list_check_spares(&outputs, options->push.credentials_file, error) ||
        !output_list_check_spares(&outputs, options->push.ca_file, error))
        return false;
    CLEANUP(conversion_free)
    struct conversion conversion = {&options->filters,
                                    outputs,
                                    .takes_every_event = options->push.url,
                                    .omits_lines = !options->push.url,
                                    .only_writes = !options->push.url,
                                    .label_flags = options->push.url ? VIEW_FEW_LABELS : 0};
    bool is_read = conversion_read_files(&conversion, &options->inputs, &options->reader, error);
    const struct totals *totals = is_read ? conversion_sum_up(&conversion, error) : NULL;
    if (totals && strcmp(options->inputs.items[0], "-") != 0)
        conversion.totals.input_name = base_name(options->inputs.items[0]);
    print_warnings(&conversion.warnings);
    if (totals && !totals->event->entries.count)
        print_warning("the input holds no samples");
    bool written =
        totals &&
        conversion_write(&conversion, tally_is_empty(totals->tally) ? RUN_EMPTY : RUN_GOOD, error);
    print_warnings(&conversion.writer_warnings);
    /* Last, since it gives up root. */
    return written && (!options->push.url || push(options, &destination, totals, error));
}

static int run(char **arguments)
{
    CLEANUP(convert_options_free) struct convert_options options = {0};
    struct error error;
    if (!parse(arguments, &options, &error))
        return print_failure(&error);
    ignore_write_signals();
    return convert(&options, &error) ? STATUS_OK : print_failure(&error);
}

static void list_formats(struct buffer *help)
{
    buffer_add_string(help, "Formats:\n");
    describe_formats(help);
}

static const struct option_group groups[] = {
    {"Options", output_options, offsetof(struct convert_options, outputs)},
    {NULL, own_options, 0},
    {NULL, binary_options, offsetof(struct convert_options, reader)},
    {"For CTF", ctf_options, offsetof(struct convert_options, outputs)},
    {"For Grafana Pyroscope", push_options, offsetof(struct convert_options, push)},
    INPUT_FILTER_GROUPS(offsetof(struct convert_options, filters)),
    {NULL, grouping_options, offsetof(struct convert_options, filters)},
    {0},
};

const struct command convert_command = {
    .name = "convert",
    .summary = "write a profile as a flame graph, or in another format",
    .run = run,
    .options = groups,
    .usage = "Usage: stackwell convert FILE... -o OUT [-o OUT]... [--to FORMAT] [FILTERS]\n"
             "       stackwell convert FILE... --push URL [--label KEY=VALUE]... [FILTERS]\n"
             "\n"
             "Writes profiles in another format. Inputs are recognized by their content, also in\n"
             "gzip or zstd, and several are merged. - is standard input or output. Without --to,\n"
             "standard output gets folded stacks.\n",
    .describe_formats = list_formats,
    .examples = "  stackwell convert stackwell.data -o profile.html -o profile.svg\n"
                "  stackwell convert stackwell.data --only-module 'myext*' -o -\n",
};

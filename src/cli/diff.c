/* stackwell diff: what changed between two profiles, and a gate for continuous integration. */
#include "ui/diff/diff.h"
#include "cli/options/groups.h"
#include "convert/conversion.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

#define EXAMPLE "For example: stackwell diff old.data new.data --fail-above 5"

static const struct diff_format {
    const char *name, *ending;
    void (*write)(const struct comparison *comparison, struct stream *stream);
} diff_formats[] = {
    {"html", ".html", diff_write_html},       {"svg", ".svg", diff_write_svg},
    {"folded", ".folded", diff_write_folded}, {"json", ".json", diff_write_json},
    {"text", ".txt", diff_write_text},
};

struct diff_output {
    const struct diff_format *format;
    struct output_file *file;
};

struct diff {
    const char *inputs[SIDE_COUNT];
    text_list paths;
    VECTOR(struct diff_output) outputs;
    const char *format;
    double limit; /* of --fail-above, or negative */
    bool json, by_share;
    struct reader_options reader;
    /* AFTER's are a copy that owns nothing, with BEFORE's event where it has that. */
    struct filters filters[SIDE_COUNT];
    struct conversion conversions[SIDE_COUNT];
    const struct totals *totals[SIDE_COUNT];
};

static void diff_free(struct diff *diff)
{
    conversion_free(&diff->conversions[BEFORE]);
    conversion_free(&diff->conversions[AFTER]);
    filters_free(&diff->filters[BEFORE]);
    vector_for_each (output, &diff->outputs)
        output_file_free(output->file);
    vector_free(&diff->outputs);
    vector_free(&diff->paths);
}

static bool read_limit(void *settings, const char *text, struct error *error)
{
    struct diff *diff = settings;
    char *end;
    diff->limit = strtod(text, &end);
    return (end != text && (!*end || strcmp(end, "%") == 0) && isfinite(diff->limit) &&
            diff->limit >= 0) ||
           fail_usage(error, EXAMPLE, "--fail-above takes a percentage, not '%s'", text);
}

static const struct option_row own_options[] = {
    {"-o, --output OUT",
     "also write a differential flame graph (.html, .svg), folded stacks with two weights "
     "(.folded), or the table (.txt, .json)",
     INTO(struct diff, paths)},
    {"--to FORMAT", "html, svg, folded, text or json, whatever the ending",
     INTO(struct diff, format)},
    {"--fail-above P",
     "exit with 3 if a function's self time has grown, beyond noise, by more than P percent of "
     "BEFORE's total",
     READ_BY(read_limit)},
    {"--shares", "compare shares of each total, for runs of different lengths",
     INTO(struct diff, by_share)},
    {"--json", "print JSON", INTO(struct diff, json)},
    {0},
};

static bool parse(char **arguments, struct diff *diff, struct error *error)
{
    char **files;
    if (!parse_options(&diff_command, arguments, diff, &files, error))
        return false;
    int count = 0;
    while (files[count])
        count++;
    if (count != SIDE_COUNT)
        return fail_usage(error, EXAMPLE, "diff takes two files, not %d", count);
    diff->inputs[BEFORE] = files[BEFORE];
    diff->inputs[AFTER] = files[AFTER];
    if (diff->format && !diff->paths.count)
        vector_push(&diff->paths, "-");
    return strcmp(diff->inputs[BEFORE], "-") != 0 || strcmp(diff->inputs[AFTER], "-") != 0 ||
           fail_usage(error, "Give the other one as a file.", "only one input can be -");
}

static const struct diff_format *format_of(const char *path, const char *name, struct error *error)
{
    if (!name && strcmp(path, "-") == 0)
        name = "folded";
    for (const struct diff_format *format = diff_formats;
         format < diff_formats + COUNT_OF(diff_formats); format++)
        if (name ? strcmp(name, format->name) == 0 : ends_with(path, format->ending))
            return format;
    if (name)
        fail_usage(error, "It writes html, svg, folded, json and text.",
                   "diff has no output format '%s'", name);
    else
        fail_usage(error, "End it in .html, .svg, .folded, .json or .txt, or give --to FORMAT.",
                   "cannot tell the format of %s from its name", path);
    return NULL;
}

static bool open_outputs(struct diff *diff, struct error *error)
{
    vector_for_each (path, &diff->paths) {
        const struct diff_format *format = format_of(*path, diff->format, error);
        struct output_file *file =
            format ? output_file_open(*path, &(struct output_file_options){0}, error) : NULL;
        if (!file)
            return false;
        vector_push(&diff->outputs, (struct diff_output){format, file});
        const char *inputs[] = {diff->inputs[BEFORE], diff->inputs[AFTER], diff->reader.exe,
                                diff->reader.kallsyms};
        for (size_t i = 0; i < COUNT_OF(inputs); i++)
            if (inputs[i] && !output_file_check_spares(file, inputs[i], error))
                return false;
    }
    return true;
}

static const struct totals *sum_up(struct diff *diff, enum side side, struct error *error)
{
    struct filters *filters = &diff->filters[side];
    if (side == AFTER && !filters->event) {
        filters->event = diff->totals[BEFORE]->type.name;
        const struct totals *same_event = conversion_sum_up(&diff->conversions[side], error);
        if (same_event && same_event->event->measures.weight)
            return same_event;
        filters->event = NULL;
    }
    return conversion_sum_up(&diff->conversions[side], error);
}

static bool read_side(struct diff *diff, enum side side, struct error *error)
{
    const char *path = diff->inputs[side];
    struct conversion *conversion = &diff->conversions[side];
    conversion->filters = &diff->filters[side];
    bool read = conversion_read_files(conversion, &(text_list){&path, 1, 0}, &diff->reader, error);
    diff->totals[side] = read ? sum_up(diff, side, error) : NULL;
    print_warnings(&conversion->warnings);
    if (!diff->totals[side])
        return read && fail_within(error, "%s", path);
    /* A gate must not pass because the second run recorded nothing. */
    return diff->totals[side]->event->measures.weight ||
           fail(error, "Record it again with more work, or at a higher rate (record -F).",
                "%s holds no samples to compare", path);
}

static bool write_outputs(const struct diff *diff, const struct comparison *comparison,
                          struct error *error)
{
    bool output_is_taken = false;
    vector_for_each (output, &diff->outputs) {
        CLEANUP(stream_free)
        struct stream stream = {.descriptor = output->file->descriptor, .name = output->file->name};
        output->format->write(comparison, &stream);
        if (!stream_flush(&stream, error) || !output_file_publish(output->file, RUN_GOOD, error))
            return false;
        if (output->file->place.diversion)
            print_warning("%s", output->file->place.diversion);
        output_is_taken |= output->file->in_place;
    }
    if (output_is_taken)
        return true;
    CLEANUP(stream_free) struct stream stream = {STDOUT_FILENO, "standard output", {0}, 0};
    (diff->json ? diff_write_json : diff_write_text)(comparison, &stream);
    /* As with `| head`, after which the gate still has to be passed. */
    return stream_flush(&stream, error) || stream.failure == EPIPE;
}

static int check_gate(const struct comparison *comparison, double limit)
{
    int status = STATUS_OK;
    vector_for_each (function, &comparison->functions) {
        if (limit < 0 || !is_regression(function, limit))
            continue;
        print_note(
            "regression: %.400s has grown by %.2f%% of the total%s (limit %g%%, noise %.2f%%)",
            function->caption->name, function->self.growth, comparison->by_share ? "" : " before",
            limit, function->self.noise);
        status = STATUS_REGRESSION;
    }
    return status;
}

static int run(char **arguments)
{
    CLEANUP(diff_free) struct diff diff = {.limit = -1};
    struct error error;
    if (!parse(arguments, &diff, &error))
        return print_failure(&error);
    ignore_write_signals();
    diff.filters[AFTER] = diff.filters[BEFORE];
    if (!open_outputs(&diff, &error) || !read_side(&diff, BEFORE, &error) ||
        !read_side(&diff, AFTER, &error))
        return print_failure(&error);
    CLEANUP(comparison_free)
    struct comparison comparison = comparison_build(diff.inputs, diff.totals, diff.by_share);
    if (!write_outputs(&diff, &comparison, &error))
        return print_failure(&error);
    return check_gate(&comparison, diff.limit);
}

static const struct option_group groups[] = {
    {"Options", own_options, 0},
    {NULL, binary_options, offsetof(struct diff, reader)},
    INPUT_FILTER_GROUPS(offsetof(struct diff, filters[BEFORE])),
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .summary = "compare two profiles, and fail on a regression",
    .run = run,
    .options = groups,
    .usage =
        "Usage: stackwell diff BEFORE AFTER [-o OUT]... [--fail-above PERCENT] [FILTERS]\n"
        "\n"
        "Prints how each function's self time has changed, and whether sampling noise explains\n"
        "it. The files are anything that `stackwell convert` reads.\n",
    .examples = "  stackwell diff stackwell.data.old stackwell.data -o diff.html\n"
                "  stackwell diff main.data branch.data --fail-above 5\n",
};

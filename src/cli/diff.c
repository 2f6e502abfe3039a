/* stackwell diff: what changed between profiles, and a gate for continuous integration. */
#include "ui/diff/diff.h"
#include "analysis/comparison/gate.h"
#include "analysis/estimate/arc_graph.h"
#include "cli/options/groups.h"
#include "convert/conversion.h"

#include <errno.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXAMPLE "For example: stackwell diff old.data new.data --fail-above 5"
#define RUNS_EXAMPLE "For several runs: stackwell diff old-*.data --vs new-*.data"

enum {
    RUNS_MAX = 200
};

static const struct diff_format {
    const char *name, *ending;
    void (*write)(const struct comparison *comparison, struct stream *stream);
} diff_formats[] = {
    {"html", ".html", diff_write_html},       {"svg", ".svg", diff_write_svg},
    {"folded", ".folded", diff_write_folded}, {"json", ".json", diff_write_json},
    {"text", ".txt", diff_write_text},        {"markdown", ".md", diff_write_markdown},
};

struct diff_output {
    const struct diff_format *format;
    struct output_file *file;
};

struct diff {
    run_list runs;
    bool has_divider; /* --vs */
    text_list paths;
    VECTOR(struct diff_output) outputs;
    const char *format;
    struct comparison_options options;
    bool json;
    struct reader_options reader;
    struct filters filters;
    struct run_reader {
        /* A copy that owns nothing, with the first run's event where this one has that. */
        struct filters filters;
        struct conversion conversion;
    } * readers; /* by run */
    /* The runs of a side must call a function the same, whichever namesakes each has sampled. */
    struct namesakes namesakes[SIDE_COUNT];
};

static void diff_free(struct diff *diff)
{
    for (size_t i = 0; diff->readers && i < diff->runs.count; i++)
        conversion_free(&diff->readers[i].conversion);
    free(diff->readers);
    namesakes_free(&diff->namesakes[BEFORE]);
    namesakes_free(&diff->namesakes[AFTER]);
    filters_free(&diff->filters);
    vector_for_each (output, &diff->outputs)
        output_file_free(output->file);
    vector_free(&diff->outputs);
    vector_free(&diff->paths);
    vector_free(&diff->runs);
}

static void take_input(void *settings, const char *path)
{
    struct diff *diff = settings;
    vector_push(&diff->runs,
                (struct run){.name = path, .side = diff->has_divider ? AFTER : BEFORE});
}

static bool read_per(void *settings, const char *text, struct error *error)
{
    double *per = ((struct diff *)settings)->options.per;
    char *end;
    per[BEFORE] = strtod(text, &end);
    per[AFTER] = *end == ':' ? strtod(end + 1, &end) : 0;
    return (!*end && per[BEFORE] >= 1e-9 && per[BEFORE] <= 1e18 && per[AFTER] >= 1e-9 &&
            per[AFTER] <= 1e18) ||
           fail_usage(error, "For runs that served 1000 and 1500 requests: --per 1000:1500",
                      "--per takes two positive numbers, not '%s'", text);
}

static bool read_limit(void *settings, const char *text, struct error *error)
{
    struct diff *diff = settings;
    char *end;
    diff->options.limit = strtod(text, &end);
    return (end != text && (!*end || strcmp(end, "%") == 0) && isfinite(diff->options.limit) &&
            diff->options.limit >= 0) ||
           fail_usage(error, EXAMPLE, "--fail-above takes a percentage, not '%s'", text);
}

static const struct option_row own_options[] = {
    {"--vs", "stands between the runs before and the runs after", INTO(struct diff, has_divider),
     .only_once = RUNS_EXAMPLE},
    {"-o, --output OUT",
     "also write a differential flame graph (.html, .svg), folded stacks with two weights "
     "(.folded), or the table (.txt, .json, .md)",
     INTO(struct diff, paths)},
    {"--to FORMAT", "html, svg, folded, text, json or markdown, whatever the ending",
     INTO(struct diff, format)},
    {"--fail-above P",
     "exit with 3 if the whole or a function has grown, beyond noise, by more than P percent of "
     "BEFORE's total",
     READ_BY(read_limit)},
    {"--per N:M", "compare the cost of an item, if a run did N of them before and M after",
     READ_BY(read_per)},
    {"--shares", "compare shares of each total, for runs of different lengths",
     INTO(struct diff, options.by_share)},
    {"--json", "print JSON", INTO(struct diff, json)},
    {0},
};

static bool is_one_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && same_file(&first, &second);
}

/* A run that counted twice would make the runs seem to agree. */
static bool check_distinct(const run_list *runs, struct error *error)
{
    vector_for_each (run, runs)
        for (const struct run *earlier = runs->items; earlier < run; earlier++) {
            if (strcmp(run->name, "-") == 0 && strcmp(earlier->name, "-") == 0)
                return fail_usage(error, "Give the other one as a file.",
                                  "only one input can be -");
            if (runs->count > SIDE_COUNT && is_one_file(run->name, earlier->name))
                return fail_usage(error, "Name each run once.", "%s is given twice", run->name);
        }
    return true;
}

static bool parse(char **arguments, struct diff *diff, struct error *error)
{
    run_list *runs = &diff->runs;
    if (!parse_options(&diff_command, arguments, diff, &(char **){0}, error))
        return false;
    if (!diff->has_divider && runs->count != SIDE_COUNT)
        return fail_usage(error, runs->count > SIDE_COUNT ? RUNS_EXAMPLE : EXAMPLE,
                          "without --vs, diff takes two files, not %zu", runs->count);
    if (!diff->has_divider)
        runs->items[AFTER].side = AFTER;
    if (!runs->count || runs->items[0].side == runs->items[runs->count - 1].side)
        return fail_usage(error, RUNS_EXAMPLE, "--vs needs a file on each side");
    if (runs->count > RUNS_MAX)
        return fail_usage(error, "Give fewer; a handful on each side is enough.",
                          "diff takes at most %d files, not %zu", RUNS_MAX, runs->count);
    if (diff->options.by_share && diff->options.per[BEFORE])
        return fail_usage(error, "Leave one of them out.",
                          "shares do not depend on the work done, so --per excludes --shares");
    if (diff->format && !diff->paths.count)
        vector_push(&diff->paths, "-");
    return check_distinct(runs, error);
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
        fail_usage(error, "It writes html, svg, folded, json, text and markdown.",
                   "diff has no output format '%s'", name);
    else
        fail_usage(error,
                   "End it in .html, .svg, .folded, .json, .txt or .md, or give --to FORMAT.",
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
        const char *others[] = {diff->reader.exe, diff->reader.kallsyms};
        for (size_t i = 0; i < COUNT_OF(others); i++)
            if (others[i] && !output_file_check_spares(file, others[i], error))
                return false;
        vector_for_each (run, &diff->runs)
            if (!output_file_check_spares(file, run->name, error))
                return false;
    }
    return true;
}

/* `first` is NULL for the first run. */
static const struct totals *sum_up(struct run_reader *reader, const struct totals *first,
                                   struct error *error)
{
    if (first && !reader->filters.event) {
        reader->filters.event = first->type.name;
        const struct totals *same_event = conversion_sum_up(&reader->conversion, error);
        if (same_event && same_event->event->measures.weight)
            return same_event;
        reader->filters.event = NULL;
    }
    return conversion_sum_up(&reader->conversion, error);
}

static bool read_run(struct diff *diff, size_t position, struct error *error)
{
    struct run *run = &diff->runs.items[position];
    struct run_reader *reader = &diff->readers[position];
    struct conversion *conversion = &reader->conversion;
    reader->filters = diff->filters;
    conversion->filters = &reader->filters;
    conversion->namesakes = &diff->namesakes[run->side];
    bool read =
        conversion_read_files(conversion, &(text_list){&run->name, 1, 0}, &diff->reader, error);
    run->totals = read ? sum_up(reader, diff->runs.items[0].totals, error) : NULL;
    print_warnings(&conversion->warnings);
    if (!run->totals)
        return read && fail_within(error, "%s", run->name);
    AUTO_FREE char *estimate = warning_of_estimated_stacks(run->totals->profile, run->name);
    if (estimate && diff->outputs.count)
        print_warning("%s", estimate);
    /* A gate must not pass because a run recorded nothing. */
    if (!run->totals->event->measures.weight)
        return fail(error, "Record it again with more work, or at a higher rate (record -F).",
                    "%s holds no samples to compare", run->name);
    const struct run *previous = position ? run - 1 : run;
    return previous->side != run->side || previous == run ||
           have_one_unit(previous->totals, run->totals) ||
           fail(error, "Record the runs of one side in the same way.", "%s has %s, but %s has %s",
                run->name, run->totals->type.name, previous->name, previous->totals->type.name);
}

static bool read_runs(struct diff *diff, struct error *error)
{
    diff->readers = allocate(diff->runs.count, sizeof *diff->readers);
    uint64_t sums[SIDE_COUNT] = {0};
    vector_for_each (run, &diff->runs) {
        if (!read_run(diff, (size_t)(run - diff->runs.items), error))
            return false;
        uint64_t *sum = &sums[run->side];
        if (__builtin_add_overflow(*sum, run->totals->event->measures.weight, sum))
            return fail(error, "Give fewer runs.", "with %s, the weights exceed 64 bits",
                        run->name);
    }
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        namesakes_forget_names(&diff->namesakes[side]);
    for (size_t i = 0; i < diff->runs.count; i++)
        namesakes_rename(diff->readers[i].conversion.namesakes,
                         diff->readers[i].conversion.profile);
    return true;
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

static int check_gate(const struct comparison *comparison)
{
    CLEANUP(remark_list_free) remark_list failures = gate_failures(comparison);
    enum {
        NAMED_MAX = 10
    };
    for (size_t i = 0; i < failures.count && i < NAMED_MAX; i++)
        print_note("regression: %s", failures.items[i]);
    if (failures.count > NAMED_MAX)
        print_note("and %zu more, which --json lists", failures.count - NAMED_MAX);
    return failures.count ? STATUS_REGRESSION : STATUS_OK;
}

static int run(char **arguments)
{
    CLEANUP(diff_free) struct diff diff = {.options.limit = -1};
    struct error error;
    if (!parse(arguments, &diff, &error))
        return print_failure(&error);
    ignore_write_signals();
    if (!open_outputs(&diff, &error) || !read_runs(&diff, &error))
        return print_failure(&error);
    CLEANUP(comparison_free)
    struct comparison comparison = comparison_build(&diff.runs, diff.options);
    if (!write_outputs(&diff, &comparison, &error))
        return print_failure(&error);
    return check_gate(&comparison);
}

static const struct option_group groups[] = {
    {"Options", own_options, 0},
    {NULL, binary_options, offsetof(struct diff, reader)},
    INPUT_FILTER_GROUPS(offsetof(struct diff, filters)),
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .summary = "compare profiles, and fail on a regression",
    .run = run,
    .options = groups,
    .take_operand = take_input,
    .usage =
        "Usage: stackwell diff BEFORE AFTER [-o OUT]... [--fail-above PERCENT] [FILTERS]\n"
        "       stackwell diff BEFORE... --vs AFTER... [--per N:M] [OPTIONS]\n"
        "\n"
        "Prints which functions have changed, and whether noise explains it. With several runs\n"
        "on a side, the noise is also that between them. The files are anything that\n"
        "`stackwell convert` reads.\n",
    .examples = "  stackwell diff stackwell.data.old stackwell.data -o diff.html\n"
                "  stackwell diff main-*.data --vs branch-*.data --fail-above 5 -o comment.md\n",
};

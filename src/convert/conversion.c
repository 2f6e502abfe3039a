#include "convert/conversion.h"

#include "analysis/call_tree.h"
#include "analysis/estimate/arc_graph.h"
#include "formats/perf_data/perf_data.h"
#include "process/owners.h"
#include "process/source/age.h"
#include "profile/labels.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The way to one output. A format that takes single events has a view and a profile of its own. */
struct branch {
    struct output *output;
    struct stream stream;
    struct profile *profile;
    struct writing writing;
    struct event_writer *writer;
    struct view view;
    struct sink sink; /* between the view and the writer */
    bool has_sums, has_timed_events, has_times;
};

static bool distribute(struct sink *sink, const struct event *event, struct error *error)
{
    struct conversion *conversion = CONTAINER_OF(sink, struct conversion, sink);
    if (conversion->unnamed < conversion->source->functions.count) {
        namesakes_name(conversion->namesakes, conversion->source, conversion->unnamed);
        conversion->unnamed = (function_id)conversion->source->functions.count;
    }
    struct view **view = conversion->views.items;
    if (conversion->skips_stacks && event->kind == EVENT_SAMPLE) {
        struct event bare = *event;
        bare.sample.stack = 0;
        if (!view_accept(*view++, &bare, error))
            return false;
    }
    for (; view <= vector_last(&conversion->views); view++)
        if (!view_accept(*view, event, error))
            return false;
    return true;
}

static void expect_stack(struct sink *sink, stack_id stack)
{
    vector_for_each (view, &CONTAINER_OF(sink, struct conversion, sink)->views)
        stack_memo_prefetch(&(*view)->imported_stacks, stack);
}

static bool pass_to_writer(struct sink *sink, const struct event *event, struct error *error)
{
    struct branch *branch = CONTAINER_OF(sink, struct branch, sink);
    if (event->kind == EVENT_SAMPLE || event->kind == EVENT_ENTER || event->kind == EVENT_LEAVE) {
        branch->has_timed_events = true;
        branch->has_times |= event->time > 0;
    } else if (event->kind == EVENT_SUM || event->kind == EVENT_CALL_SUM) {
        branch->has_sums = true;
        if (branch->output->format->needs_times)
            return true;
    }
    stream_drain(&branch->stream);
    return branch->writer->sink.accept(&branch->writer->sink, event, error);
}

static void start_branch(struct conversion *conversion, struct branch *branch,
                         struct output *output)
{
    branch->output = output;
    branch->stream.descriptor = output->file ? output->file->descriptor : -1;
    branch->stream.name = output->name;
    if (!output->format->new_writer)
        return;
    branch->profile = profile_new_beside(conversion->profile);
    branch->writing = (struct writing){
        .name = output->name,
        .profile = branch->profile,
        .stream = &branch->stream,
        .folder = output->folder,
        .filters = conversion->filters,
        .options = &output->options,
        .warnings = &conversion->writer_warnings,
    };
    branch->sink.accept = pass_to_writer;
    branch->writer = output->format->new_writer(&branch->writing);
    unsigned flags = output->format->view_flags | (output->options.no_source ? VIEW_NO_SOURCE : 0);
    conversion->keeps_labels |= (flags & (VIEW_LABELS | VIEW_FEW_LABELS)) != 0;
    conversion->wants_code |= output->format->has_code && !output->options.no_source;
    view_init(&branch->view, conversion->filters, flags, branch->profile, &branch->sink);
    vector_push(&conversion->views, &branch->view);
}

static void start(struct conversion *conversion)
{
    conversion->sink.accept = distribute;
    conversion->namesakes = conversion->namesakes ?: &conversion->own_namesakes;
    conversion->keeps_labels = conversion->label_flags;
    conversion->profile = profile_new();
    tally_init(&conversion->tally, conversion->profile);
    tally_queue_init(&conversion->queue, &conversion->tally, !conversion->wants_threads);
    view_init(&conversion->view, conversion->filters,
              VIEW_ALL_EVENTS | VIEW_GROUPS | VIEW_DURATIONS |
                  (conversion->looks_up_names ? 0 : VIEW_MAY_BORROW) | conversion->label_flags,
              conversion->profile, &conversion->queue.sink);
    vector_push(&conversion->views, &conversion->view);
    vector_resize(&conversion->branches, conversion->outputs.count);
    for (size_t i = 0; i < conversion->outputs.count; i++)
        start_branch(conversion, &conversion->branches.items[i], &conversion->outputs.items[i]);
}

void conversion_free(struct conversion *conversion)
{
    vector_for_each (view, &conversion->views)
        view_free(*view);
    vector_for_each (branch, &conversion->branches) {
        if (branch->writer)
            branch->writer->free(branch->writer);
        profile_free(branch->profile);
        stream_free(&branch->stream);
    }
    vector_free(&conversion->views);
    vector_free(&conversion->branches);
    profile_free(conversion->profile);
    tally_queue_free(&conversion->queue);
    tally_free(&conversion->tally);
    namesakes_free(&conversion->own_namesakes);
    remark_list_free(&conversion->warnings);
    remark_list_free(&conversion->writer_warnings);
}

/* What another user's file says about its processes must give that user no more rights. */
static void note_supplier(struct profile *source, const struct input *input)
{
    struct stat status;
    if (fstat(input->descriptor, &status) == 0 && status.st_uid && status.st_uid != geteuid())
        profile_add_number(source, PROPERTY_SUPPLIER, status.st_uid);
}

static bool allows_strays(const struct conversion *conversion)
{
    const struct filters *filters = conversion->filters;
    vector_for_each (output, &conversion->outputs)
        if (!output->format->takes_strays || output->options.as_cycles)
            return false;
    return conversion->outputs.count && !conversion->takes_every_event && !filters->focus.count &&
           !filters_drop_frames(filters) && !filters->where_code.count && !filters->by.count;
}

static bool omits_lines(const struct conversion *conversion)
{
    vector_for_each (output, &conversion->outputs)
        if (!output->format->omits_lines)
            return false;
    return conversion->omits_lines && !conversion->filters->lines;
}

static bool read_input(struct conversion *conversion, struct input *input,
                       const struct reader_options *options, struct error *error)
{
    const struct format *format = format_of_input(input, error);
    if (!format)
        return fail_within(error, "%s", input->name);
    /* The strings of later inputs go with them, so that many inputs take no more memory than one.
     */
    CLEANUP(profile_free_indirect)
    struct profile *source =
        conversion->input_count++ ? profile_new() : profile_new_beside(conversion->profile);
    struct reading reading = {
        .input = input,
        .profile = source,
        .sink = &conversion->sink,
        .warnings = &conversion->warnings,
        .options = options,
        .only_totals = conversion->views.count == 1,
        .allows_strays = allows_strays(conversion),
        .wants_code = conversion->wants_code,
        .omits_lines = omits_lines(conversion),
        .expect_stack = expect_stack,
        .label_filters = conversion->keeps_labels ? NULL : conversion->filters,
    };
    /* An output that takes strays needs the totals only to choose an event. */
    conversion->skips_stacks = conversion->only_writes && reading.allows_strays &&
                               !filters_drop_anything(conversion->filters);
    conversion->source = source;
    conversion->unnamed = 1;
    vector_for_each (view, &conversion->views) {
        view_begin_source(*view, source);
        view_borrow(*view, source, view == vector_last(&conversion->views));
    }
    bool read = format->read(&reading, error);
    note_supplier(source, input);
    note_date_of_input(source, input->descriptor);
    if (read && input->cut)
        reading_warn(&reading, "the compressed data is cut short; using what comes before the cut");
    vector_for_each (view, &conversion->views) {
        read = read && view_close_source(*view, error);
        view_end_source(*view);
    }
    return (read && tally_queue_flush(&conversion->queue, error)) ||
           fail_within(error, "%s", input->name);
}

bool conversion_read_descriptor(struct conversion *conversion, int descriptor, const char *name,
                                struct error *error)
{
    start(conversion);
    CLEANUP(input_close) struct input input;
    return input_open_descriptor(&input, descriptor, name, error) &&
           read_input(conversion, &input, &(struct reader_options){0}, error);
}

static bool check_input(struct conversion *conversion, const char *path, struct error *error)
{
    if (strcmp(path, "-") != 0 && faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) != 0)
        return fail_errno(error, "Check the path. `stackwell record` makes a recording.",
                          "%s: cannot open", path);
    AUTO_FREE char *file = perf_data_file_of(path);
    if (!output_list_check_spares(&conversion->outputs, file, error))
        return false;
    AUTO_FREE char *later = path_of_later_run(path);
    if (later)
        vector_push(&conversion->warnings,
                    format_string("%s is from a later run than %s", later, path));
    return true;
}

static bool streams_to_terminal(const struct conversion *conversion)
{
    vector_for_each (branch, &conversion->branches)
        if (branch->writer && isatty(branch->stream.descriptor))
            return true;
    return false;
}

/* With --separate-threads, callgrind leaves an empty NAME beside NAME-01, NAME-02 and so on. */
static bool is_stub_of_threads(const char *name, const text_list *paths)
{
    struct stat status;
    if (stat(name, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size)
        return false;
    AUTO_FREE char *first_thread = format_string("%s-01", name);
    return equals_any(first_thread, paths->items, paths->count);
}

bool conversion_read_files(struct conversion *conversion, const text_list *paths,
                           const struct reader_options *options, struct error *error)
{
    start(conversion);
    vector_for_each (name, paths)
        if (!check_input(conversion, *name, error))
            return false;
    vector_for_each (name, paths) {
        if (is_stub_of_threads(*name, paths))
            continue;
        AUTO_FREE char *path = perf_data_file_of(*name);
        CLEANUP(input_close) struct input input;
        if (!input_open(&input, path, error))
            return fail_within(error, "%s", input.name);
        if (!streams_to_terminal(conversion))
            progress_begin(&input.progress, input.name);
        if (!read_input(conversion, &input, options, error))
            return false;
    }
    return true;
}

/* Merged inputs can hold different events, and it must not look as if all had been added. */
static void note_other_events(struct conversion *conversion, type_id chosen)
{
    const struct event_type *types = conversion->profile->types.items;
    CLEANUP(buffer_free) struct buffer others = {0};
    for (type_id type = 0; type < conversion->profile->types.count; type++) {
        if (type == chosen || !tally_of_type(&conversion->tally, type)->entries.count)
            continue;
        /* A report lists these by itself. */
        if (types[type].attributes & TYPE_OF_MEMORY && conversion->view.heap.summary.has_blocks)
            continue;
        const char *difference = types[type].unit == types[chosen].unit ? "set of fields" : "unit";
        if (types[type].name != types[chosen].name)
            buffer_printf(&others, "%s%s", others.size ? ", " : "", types[type].name);
        else /* --event cannot tell them apart */
            vector_push(
                &conversion->warnings,
                format_string(
                    "another input has %s with a different %s, so it is not added; read it alone",
                    types[type].name, difference));
    }
    bool shows_one = !conversion->branches.count && !conversion->takes_every_event;
    vector_for_each (branch, &conversion->branches)
        shows_one |= !branch->output->format->has_every_event;
    if (others.size && shows_one && !conversion->filters->event)
        vector_push(&conversion->warnings,
                    format_string("showing only %s; --event chooses another: %s",
                                  types[chosen].name, buffer_text(&others)));
}

/* A function that came before its namesakes still has the name that it got alone. */
static void rename_functions(struct conversion *conversion)
{
    namesakes_forget_names(&conversion->own_namesakes);
    namesakes_rename(conversion->namesakes, conversion->profile);
    vector_for_each (branch, &conversion->branches)
        if (branch->profile)
            namesakes_rename(conversion->namesakes, branch->profile);
}

static size_t count_keys_with_values(const struct conversion *conversion, type_id type)
{
    size_t count = 0;
    vector_for_each (key, &conversion->filters->by) {
        bool has_value = false;
        vector_for_each (entry, &tally_of_type(&conversion->tally, type)->entries)
            label_for_each (label, &conversion->profile->label_sets.items[entry->labels])
                has_value |= *label->value && strcmp(label->key, key->name) == 0;
        count += has_value;
    }
    return count;
}

/* The first event may lack a managed heap, which has no peak, or the labels of --by. */
static type_id most_telling_type(const struct conversion *conversion, type_id first)
{
    const struct profile *profile = conversion->profile;
    type_id best = first;
    if (conversion->view.heap.summary.managed && first != TYPE_UNKNOWN &&
        profile->types.items[first].attributes & TYPE_OF_MEMORY)
        best = memory_type(profile, POOL_HEAP, TYPE_ALLOCATED, UNIT_BYTES);
    size_t most = count_keys_with_values(conversion, best);
    for (type_id type = 0; most < conversion->filters->by.count && type < profile->types.count;
         type++) {
        size_t count = count_keys_with_values(conversion, type);
        best = count > most ? type : best;
        most = max_u64(most, count);
    }
    return best;
}

const struct totals *conversion_sum_up(struct conversion *conversion, struct error *error)
{
    vector_for_each (each, &conversion->views)
        if (!heap_replay_finish(&(*each)->heap, error))
            return NULL;
    if (!tally_queue_flush(&conversion->queue, error))
        return NULL;
    const struct heap_summary *heap = &conversion->view.heap.summary;
    conversion->tally.heap = heap->has_blocks || heap->input_count ? heap : NULL;
    rename_functions(conversion);
    const struct filters *filters = conversion->filters;
    const struct view *view = &conversion->view;
    type_id type;
    if (!view_check_keys(view, error) ||
        !tally_choose_type(&conversion->tally, filters->event, &type, error))
        return NULL;
    if (!filters->event)
        type = most_telling_type(conversion, type);
    if (!tally_of_type(&conversion->tally, type)->entries.count && view->dropped_samples &&
        !conversion->allows_no_match) {
        view_explain_emptiness(view, error);
        return NULL;
    }
    if (filters->hide.count && !(view->ever_matched & MATCHES_HIDE))
        vector_push(&conversion->warnings,
                    copy_string("--hide matches no function; `stackwell report` lists them"));
    note_other_events(conversion, type);
    conversion->chosen = type;
    conversion->totals = (conversion->skips_shares ? totals_without_shares : totals_of_type)(
        &conversion->tally, filters, type);
    return call_tree_check_size(&conversion->totals, error) ? &conversion->totals : NULL;
}

/* Formats that are made from the totals have no labels, so the groups of --by become frames. */
static void write_totals(struct conversion *conversion, struct branch *branch)
{
    struct totals totals = conversion->totals;
    CLEANUP(tally_free) struct tally framed;
    tally_init(&framed, conversion->profile);
    if (conversion->filters->by.count) {
        CLEANUP(group_framer_free)
        struct group_framer framer = {conversion->profile, .keys = &conversion->filters->by};
        tally_in_groups(&framer, &conversion->tally, &framed);
        totals.tally = &framed;
        totals.event = tally_of_type(&framed, conversion->chosen);
    }
    branch->output->format->write_totals(&totals, &branch->stream);
}

/* For a format with a time axis: fails if there were only sums, and warns if there were some. */
static bool check_times(const struct branch *branch, struct error *error)
{
    const struct writing *writing = &branch->writing;
    if (!branch->has_sums)
        return true;
    if (branch->has_timed_events) {
        writing_warn(writing, "leaving out the part of the input that has sums without times");
        return true;
    }
    bool is_traced = totals_are_traced(writing->totals);
    fail(error, NULL, "cannot write %s: it needs the time of each %s, and the input has only sums",
         writing->name, is_traced ? "call" : "sample");
    return fail_remedy(error, "%s. Sums can become a flame graph, callgrind, speedscope or dot.",
                       is_traced ? "Trace with --timeline"
                                 : "Convert a recording, a perf.data file or perf script text");
}

static bool finish_branch(struct conversion *conversion, struct branch *branch, struct error *error)
{
    const struct format *format = branch->output->format;
    branch->writing.totals = &conversion->totals;
    branch->writing.chosen = conversion->chosen;
    branch->writing.lacks_times = branch->has_timed_events && !branch->has_times;
    if (format->needs_times && !check_times(branch, error))
        return false;
    if (branch->writer && conversion->filters->by.count && !format->is_recording &&
        !(format->view_flags & (VIEW_GROUPS | VIEW_GROUP_FRAMES)))
        writing_warn(&branch->writing, "this format has no place for the groups of --by");
    char *estimate = warning_of_estimated_stacks(conversion->profile, branch->output->name);
    if (estimate)
        vector_push(&conversion->writer_warnings, estimate);
    if (!branch->writer)
        write_totals(conversion, branch);
    else if (branch->writer->finish && !branch->writer->finish(branch->writer, error))
        return false;
    return branch->output->folder || stream_flush(&branch->stream, error);
}

bool conversion_write(struct conversion *conversion, enum run_outcome outcome, struct error *error)
{
    bool all_written = true;
    struct error later_error;
    vector_for_each (branch, &conversion->branches) {
        struct error *own = all_written ? error : &later_error;
        all_written &= finish_branch(conversion, branch, own) &&
                       output_publish(branch->output, outcome, &conversion->writer_warnings, own);
    }
    return all_written;
}

#include "recorder/files/live_outputs.h"

#include "base/system.h"
#include "base/text.h"
#include "convert/conversion.h"
#include "recorder/caller.h"
#include "sources/target/program.h"
#include "ui/fields.h"
#include "ui/messages.h"
#include "ui/report/report.h"

#include <unistd.h>

/* With less than both, a run has shown no more than a program's start and exit. */
#define EMPTY_TIME (10 * MILLISECOND)

enum {
    EMPTY_SAMPLES = 10
};

/* Its program, its input, and every file that an argument names, also as in --option=FILE. */
static bool check_spares_command(const output_list *outputs, char *const *command,
                                 struct error *error)
{
    AUTO_FREE char *program = program_path(command[0]);
    if (!output_list_check_spares(outputs, program, error) ||
        !output_list_check_spares(outputs, "-", error))
        return false;
    for (char *const *word = command + 1; *word; word++) {
        const char *equals = strchr(*word, '=');
        if (!output_list_check_spares(outputs, *word, error) ||
            !output_list_check_spares(outputs, equals ? equals + 1 : NULL, error))
            return false;
    }
    return true;
}

bool live_outputs_open(struct live_outputs *outputs, const struct output_request *request,
                       char *const *command, const struct profile *profile, struct error *error)
{
    struct output_request by_default = {.paths = {&(const char *){DEFAULT_RECORDING}, 1, 0},
                                        .owner = request->owner};
    outputs->unlisted = request->unlisted;
    outputs->only_addresses = request->only_addresses;
    return output_list_open(&outputs->others, request->paths.count ? request : &by_default,
                            error) &&
           (!command || check_spares_command(&outputs->others, command, error)) &&
           live_recording_open(&outputs->recording, &outputs->others, request->owner, profile,
                               error);
}

void live_outputs_free(struct live_outputs *outputs)
{
    live_recording_free(&outputs->recording);
    output_list_free(&outputs->others);
    *outputs = (struct live_outputs){0};
}

/* The reader shares the writer's place in the file, so that is put back. */
static bool read_back(const struct live_outputs *outputs, struct conversion *conversion,
                      struct error *error)
{
    const struct stream *recording = &outputs->recording.stream;
    bool done =
        conversion_read_descriptor(conversion, recording->descriptor, recording->name, error);
    lseek(recording->descriptor, 0, SEEK_END);
    return done;
}

static bool is_empty_run(const struct totals *totals)
{
    for (type_id type = 0; type < totals->profile->types.count; type++) {
        const struct event_tally *event = tally_of_type(totals->tally, type);
        const struct event_type *definition = &totals->profile->types.items[type];
        /* The shortest run can meet the timer, and that sample weighs a whole period. */
        bool is_slight = strcmp(definition->unit, UNIT_NANOSECONDS) == 0 &&
                         event->measures.samples < EMPTY_SAMPLES &&
                         event->measures.weight < EMPTY_TIME + definition->period;
        if (event->measures.calls || (event->measures.samples && !is_slight))
            return false;
    }
    return true;
}

/* The file that a preview has published must not be written to again. */
static bool restart_previewed(struct live_outputs *outputs, struct error *error)
{
    return !outputs->has_previewed || output_file_restart(outputs->others.items->file, error);
}

bool live_outputs_preview(struct live_outputs *outputs, const struct filters *filters,
                          struct error *error)
{
    if (!live_recording_flush(&outputs->recording, error) || !restart_previewed(outputs, error))
        return false;
    const struct output *first = outputs->others.items;
    if (!outputs->others.count || !first->file || first->file->in_place)
        return true;
    outputs->has_previewed = true;
    CLEANUP(conversion_free)
    struct conversion conversion = {filters, .outputs = {outputs->others.items, 1, 0}};
    const struct totals *totals =
        read_back(outputs, &conversion, error) ? conversion_sum_up(&conversion, error) : NULL;
    if (!totals)
        return false;
    const struct output_place *place = &first->file->place;
    if (is_empty_run(totals) && !output_place_is_vacant(place) && !output_place_is_held(place))
        return true;
    return conversion_write(&conversion, RUN_GOOD, error);
}

static void describe_next(struct buffer *text, const char *recording, bool offers_page)
{
    CLEANUP(buffer_free) struct buffer word = {0};
    buffer_add_string(&word, *recording == '-' ? "./" : "");
    buffer_add_printable_shell_word(&word, recording);
    CLEANUP(buffer_free) struct buffer next = {0};
    buffer_printf(&next, "stackwell report %s", buffer_text(&word));
    if (offers_page)
        buffer_printf(&next, ", or stackwell convert %s -o profile.html", buffer_text(&word));
    add_field(text, "Next:", buffer_text(&next));
}

/* A recording that is not whole is named by the failure instead. */
static void describe_files(struct buffer *text, const struct live_outputs *outputs, bool is_whole)
{
    const struct output *wanted = &outputs->recording.wanted;
    const char *recording = is_whole && wanted->is_written ? output_location(wanted) : NULL;
    CLEANUP(buffer_free) struct buffer names = {0};
    buffer_add_string(&names, recording ? recording : "");
    vector_for_each (output, &outputs->others)
        if (output->is_written &&
            !(outputs->unlisted && strcmp(output->name, outputs->unlisted) == 0))
            buffer_printf(&names, "%s%s", names.size ? ", " : "", output_location(output));
    add_field(text, "Wrote:", buffer_text(&names));
    if (recording)
        describe_next(text, recording, !outputs->others.count);
}

static void warn(const remark_list *warnings)
{
    print_warnings(warnings);
    caller_note_warnings(warnings);
}

static void note_diversion(const struct output *output)
{
    const struct output_place *place = output->is_written ? output_place_of(output) : NULL;
    if (place && strcmp(place->location, place->path) != 0)
        caller_note_diversion(output->name, place->location);
}

/* It goes on after a failure, and reports the first. */
static bool write_outputs(struct live_outputs *outputs, const struct filters *filters,
                          enum run_outcome outcome, struct error *error)
{
    struct live_recording *recording = &outputs->recording;
    struct error later;
    bool is_whole = recording->writer->finish(recording->writer, error);
    bool is_ready = restart_previewed(outputs, is_whole ? error : &later);
    recording->wanted.is_written = false;
    vector_for_each (output, &outputs->others)
        output->is_written = false;

    CLEANUP(conversion_free) struct conversion conversion = {filters, .outputs = outputs->others};
    bool is_read = is_ready && read_back(outputs, &conversion, is_whole ? error : &later);
    const struct totals *totals =
        is_read ? conversion_sum_up(&conversion, is_whole ? error : &later) : NULL;
    bool done = is_whole && totals;
    warn(&conversion.warnings);
    if (!is_whole || !is_read)
        outcome = RUN_FAILED;
    else if (totals && outcome != RUN_FAILED && is_empty_run(totals) &&
             !conversion.view.dropped_samples)
        outcome = RUN_EMPTY;

    CLEANUP(remark_list_free) remark_list warnings = {0};
    done &= live_recording_publish(recording, outcome, &warnings, done ? error : &later);
    warn(&warnings);
    if (!totals)
        return false;
    done &= conversion_write(&conversion, outcome, done ? error : &later);
    warn(&conversion.writer_warnings);
    CLEANUP(buffer_free) struct buffer summary = {0};
    if (!outputs->only_addresses)
        report_summary(&summary, totals);
    describe_files(&summary, outputs, is_whole);
    write_all(STDERR_FILENO, summary.bytes, summary.size);
    CLEANUP(remark_list_free) remark_list shortcomings = report_summary_warnings(totals);
    caller_note_warnings(&shortcomings);
    return done;
}

bool live_outputs_finish(struct live_outputs *outputs, const struct filters *filters,
                         enum run_outcome outcome, struct error *error)
{
    struct live_recording *recording = &outputs->recording;
    ignore_write_signals();
    /* Its failure was printed when it happened, and will not be again. */
    bool was_cut = recording->stream.failure;
    bool done = write_outputs(outputs, filters, outcome, error);
    note_diversion(&recording->wanted);
    vector_for_each (output, &outputs->others)
        note_diversion(output);
    if (done) {
        live_recording_drop_spare(recording);
        return true;
    }
    const char *kept = live_recording_keep(recording);
    if (!kept)
        return false;
    if (was_cut)
        print_note("the recording up to the failure is kept as %s", kept);
    AUTO_FREE char *remedy = copy_string(error->remedy);
    return fail_remedy(error, "%s The recording is kept as %s, for `stackwell convert`.", remedy,
                       kept);
}

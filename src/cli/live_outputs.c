#include "cli/live_outputs.h"

#include "base/system.h"
#include "base/text.h"
#include "cli/command.h"
#include "formats/conversion.h"
#include "formats/recording/recording.h"
#include "formats/temporary_file.h"
#include "ui/fields.h"
#include "ui/report.h"

#include <unistd.h>

struct live_outputs {
    struct output_file *recording;
    bool is_temporary;
    output_list others;
    struct stream stream;
    struct event_writer *writer;
};

/* Takes the first recording that can be read back out of the list. */
static struct output_file *take_recording(output_list *outputs)
{
    vector_for_each (output, outputs) {
        struct output_file *file = output->file;
        if (!output->format->is_recording || file->in_place)
            continue;
        memmove(output, output + 1, (size_t)(vector_last(outputs) - output) * sizeof *output);
        outputs->count--;
        return file;
    }
    return NULL;
}

static struct output_file *open_temporary(const struct file_owner *owner, struct error *error)
{
    const char *folders[] = {temporary_folder(), "."};
    struct output_file_options options = {.is_recording = true, .owner = owner};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_FREE char *path = format_string("%s/stackwell-%d-%llx.data", folders[i], getpid(),
                                             (unsigned long long)clock_nanoseconds(CLOCK_REALTIME));
        struct output_file *file = output_file_open(path, &options, error);
        if (file)
            return file;
    }
    fail_errno(error, "Set TMPDIR to a folder that you can write to, or add a .data output.",
               "cannot make a temporary recording in %s or here", temporary_folder());
    return NULL;
}

struct live_outputs *live_outputs_open(const struct output_request *request,
                                       const struct profile *profile, struct error *error)
{
    static const char *const default_path = DEFAULT_RECORDING;
    struct output_request by_default = {
        .paths = &default_path, .count = 1, .owner = request->owner};
    struct live_outputs *outputs = allocate(1, sizeof *outputs);
    if (output_list_open(&outputs->others, request->count ? request : &by_default, error)) {
        outputs->recording = take_recording(&outputs->others);
        outputs->is_temporary = !outputs->recording;
        if (outputs->is_temporary)
            outputs->recording = open_temporary(request->owner, error);
    }
    if (!outputs->recording) {
        live_outputs_free(outputs);
        return NULL;
    }
    outputs->stream.descriptor = outputs->recording->descriptor;
    outputs->stream.name = outputs->recording->name;
    outputs->writer = recording_writer_new(profile, &outputs->stream);
    return outputs;
}

void live_outputs_free(struct live_outputs *outputs)
{
    if (!outputs)
        return;
    if (outputs->writer)
        outputs->writer->free(outputs->writer);
    stream_free(&outputs->stream);
    output_file_free(outputs->recording);
    output_list_free(&outputs->others);
    free(outputs);
}

struct sink *live_outputs_sink(struct live_outputs *outputs)
{
    return &outputs->writer->sink;
}

bool live_outputs_publish(struct live_outputs *outputs, struct error *error)
{
    return outputs->is_temporary ||
           (live_outputs_flush(outputs, error) && output_file_publish(outputs->recording, error));
}

bool live_outputs_flush(struct live_outputs *outputs, struct error *error)
{
    return recording_writer_flush(outputs->writer, error);
}

/* The reader shares the writer's place in the file, so that is put back. */
static bool read_back(const struct live_outputs *outputs, struct conversion *conversion,
                      struct error *error)
{
    CLEANUP(input_close) struct input input;
    const struct output_file *recording = outputs->recording;
    bool done = input_open_descriptor(&input, recording->descriptor, recording->name, error) &&
                conversion_read(conversion, &input, error);
    lseek(recording->descriptor, 0, SEEK_END);
    return done;
}

bool live_outputs_preview(struct live_outputs *outputs, const struct filters *filters,
                          struct error *error)
{
    if (!live_outputs_flush(outputs, error))
        return false;
    const struct output *first = outputs->others.items;
    if (!outputs->others.count || !first->file || first->file->in_place)
        return true;
    struct output_request request = {.paths = &first->name,
                                     .count = 1,
                                     .format = first->format->name,
                                     .options = first->options};
    CLEANUP(output_list_free) output_list preview = {0};
    if (!output_list_open(&preview, &request, error))
        return false;
    CLEANUP(conversion_free_indirect)
    struct conversion *conversion = conversion_new(filters, &preview);
    return read_back(outputs, conversion, error) && conversion_sum_up(conversion, error) &&
           conversion_write(conversion, error);
}

static void describe_files(struct buffer *text, const struct live_outputs *outputs)
{
    const char *recording = outputs->is_temporary ? NULL : outputs->recording->name;
    CLEANUP(buffer_free) struct buffer names = {0};
    buffer_add_string(&names, recording ? recording : "");
    vector_for_each (output, &outputs->others)
        buffer_printf(&names, "%s%s", names.size ? ", " : "", output->name);
    add_field(text, "Wrote:", buffer_text(&names));
    if (!recording)
        return;
    CLEANUP(buffer_free) struct buffer quoted = {0};
    buffer_add_string(&quoted, *recording == '-' ? "./" : "");
    buffer_add_printable_shell_word(&quoted, recording);
    const char *word = buffer_text(&quoted);
    CLEANUP(buffer_free) struct buffer next = {0};
    buffer_printf(&next, "stackwell report %s", word);
    if (!outputs->others.count)
        buffer_printf(&next, ", or stackwell convert %s -o profile.html", word);
    add_field(text, "Next:", buffer_text(&next));
}

static bool convert_recording(struct live_outputs *outputs, const struct filters *filters,
                              struct error *error)
{
    CLEANUP(conversion_free_indirect)
    struct conversion *conversion = conversion_new(filters, &outputs->others);
    if (!read_back(outputs, conversion, error))
        return false;
    const struct totals *totals = conversion_sum_up(conversion, error);
    print_warnings(conversion_warnings(conversion));
    if (!totals)
        return false;
    bool written = conversion_write(conversion, error);
    print_warnings(conversion_writer_warnings(conversion));
    CLEANUP(buffer_free) struct buffer summary = {0};
    report_summary(&summary, totals);
    if (written)
        describe_files(&summary, outputs);
    write_all(STDERR_FILENO, summary.bytes, summary.size);
    return written;
}

static bool keep_recording(struct live_outputs *outputs, struct error *error)
{
    struct error ignored;
    if (!output_file_publish(outputs->recording, &ignored))
        return false;
    AUTO_FREE char *remedy = copy_string(error->remedy);
    return fail_remedy(error, "%s The recording is kept as %s, for `stackwell convert`.", remedy,
                       outputs->recording->name);
}

bool live_outputs_finish(struct live_outputs *outputs, const struct filters *filters,
                         struct error *error)
{
    static const struct filters no_filters;
    ignore_write_signals();
    bool whole =
        outputs->writer->finish(outputs->writer, error) && live_outputs_publish(outputs, error);
    struct error later_error;
    if (!convert_recording(outputs, filters ? filters : &no_filters, whole ? error : &later_error))
        return keep_recording(outputs, error);
    return whole;
}

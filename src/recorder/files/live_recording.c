#include "recorder/files/live_recording.h"

#include "base/system.h"
#include "formats/recording/recording.h"
#include "ui/fields.h"
#include "ui/messages.h"

#include <unistd.h>

enum {
    /* Each one copies the file, on the thread that drains. */
    RESCUES_MAX = 4
};

static struct output_file *current_file(const struct live_recording *recording)
{
    return recording->spare ? recording->spare : recording->wanted.file;
}

static void use_current_file(struct live_recording *recording)
{
    const struct output_file *file = current_file(recording);
    recording->stream.descriptor = file->descriptor;
    free(recording->location);
    recording->stream.name = recording->location = copy_string(output_file_location(file));
    if (recording->is_deferred)
        return;
    CLEANUP(buffer_free) struct buffer note = {0};
    buffer_add_string(&note, "  The recording so far is kept as ");
    add_printable_line(&note, recording->stream.name);
    set_out_of_memory_note(buffer_text(&note));
}

static void take_wanted(struct live_recording *recording, output_list *outputs)
{
    vector_for_each (output, outputs) {
        if (!output->format->is_recording || output->file->in_place)
            continue;
        recording->wanted = *output;
        memmove(output, output + 1, (size_t)(vector_last(outputs) - output) * sizeof *output);
        outputs->count--;
        return;
    }
}

/* It starts with the contents of `source`, if that is given. */
static struct output_file *open_spare(const struct live_recording *recording, const char *path,
                                      const struct output_file *source, struct error *error)
{
    struct output_file_options config = {
        .is_recording = true, .is_new = true, .owner = &recording->owner};
    struct output_file *file = output_file_open(path, &config, error);
    if (file && (!source || output_file_adopt(file, source, error)) &&
        ((recording->is_deferred && !source) || output_file_publish(file, RUN_GOOD, error)))
        return file;
    output_file_free(file);
    return NULL;
}

static struct output_file *open_temporary(const struct live_recording *recording,
                                          const struct output_file *source, struct error *error)
{
    const char *folders[] = {temporary_folder(), "."};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_FREE char *path =
            format_string("%s/stackwell-%d.unfinished.data", folders[i], getpid());
        struct output_file *file = open_spare(recording, path, source, error);
        if (file)
            return file;
    }
    fail_remedy(error, "Set TMPDIR to a folder that you can write to, or add a .data output.");
    fail_within(error, "cannot make a temporary recording in %s or here", temporary_folder());
    return NULL;
}

static bool give_name(struct live_recording *recording, const output_list *others,
                      struct error *error)
{
    struct output_file *wanted = recording->wanted.file;
    if (wanted && recording->is_deferred)
        return true;
    if (wanted && !wanted->place.found.st_mode)
        return output_file_publish(wanted, RUN_GOOD, error);
    const struct output_place *beside = wanted ? &wanted->place : NULL;
    vector_for_each (output, others)
        beside = beside ? beside : output_place_of(output);
    AUTO_FREE char *path = beside ? output_place_unfinished_path(beside) : NULL;
    recording->spare =
        path ? open_spare(recording, path, NULL, error) : open_temporary(recording, NULL, error);
    return recording->spare;
}

bool live_recording_open(struct live_recording *recording, output_list *outputs,
                         const struct file_owner *owner, const struct profile *profile,
                         struct error *error)
{
    recording->owner = owner ? *owner : (struct file_owner){(uid_t)-1, (gid_t)-1};
    take_wanted(recording, outputs);
    if (!give_name(recording, outputs, error))
        return false;
    use_current_file(recording);
    recording->writer = recording_writer_new(profile, &recording->stream);
    return stream_flush(&recording->stream, error);
}

void live_recording_free(struct live_recording *recording)
{
    set_out_of_memory_note("");
    if (!recording->has_begun && !recording->is_deferred && current_file(recording))
        output_file_withdraw(current_file(recording));
    if (recording->writer)
        recording->writer->free(recording->writer);
    stream_free(&recording->stream);
    free(recording->location);
    output_file_free(recording->spare);
    output_file_free(recording->wanted.file);
}

void live_recording_drop_spare(struct live_recording *recording)
{
    set_out_of_memory_note("");
    if (recording->spare)
        output_file_withdraw(recording->spare);
}

bool live_recording_publish(struct live_recording *recording, enum run_outcome outcome,
                            remark_list *warnings, struct error *error)
{
    struct output *wanted = &recording->wanted;
    if (!wanted->file)
        return true;
    if ((recording->spare && !output_file_adopt(wanted->file, recording->spare, error)) ||
        !output_publish(wanted, outcome, warnings, error))
        return false;
    live_recording_drop_spare(recording);
    output_file_free(TAKE(recording->spare));
    use_current_file(recording);
    return true;
}

bool live_recording_begin(struct live_recording *recording, struct error *error)
{
    recording->has_begun = true;
    if (!live_recording_flush(recording, error))
        return false;
    /* An empty file, as from mktemp, is replaced at once. A failure is reported at the end. */
    struct output_file *wanted = recording->wanted.file;
    CLEANUP(remark_list_free) remark_list warnings = {0};
    if (wanted && wanted->place.found.st_mode && wanted->place.holds_nothing &&
        output_place_has_folder(&wanted->place) && output_place_is_vacant(&wanted->place))
        live_recording_publish(recording, RUN_GOOD, &warnings, &(struct error){0});
    return true;
}

static bool has_no_name(const struct output_file *file)
{
    struct stat status;
    return fstat(file->descriptor, &status) == 0 && !status.st_nlink;
}

/* Not back into its folder: the command wants that clean, and may be about to remove it. */
static bool rescue(struct live_recording *recording)
{
    struct error ignored;
    struct output_file *copy = open_temporary(recording, current_file(recording), &ignored);
    if (!copy)
        return false;
    struct output_file *removed = recording->spare;
    recording->spare = copy;
    use_current_file(recording);
    output_file_free(removed);
    return true;
}

bool live_recording_flush(struct live_recording *recording, struct error *error)
{
    if (!recording_writer_flush(recording->writer, error))
        return false;
    if (recording->rescues == RESCUES_MAX || !has_no_name(current_file(recording)))
        return true;
    recording->rescues++;
    AUTO_FREE char *before = copy_string(recording->stream.name);
    if (rescue(recording))
        print_note("%s was removed; until the end, the recording is in %s", before,
                   recording->stream.name);
    return true;
}

const char *live_recording_keep(struct live_recording *recording)
{
    struct output_file *file = current_file(recording);
    if (output_place_has_folder(&file->place) && output_place_is_held(&file->place))
        output_place_locate(&file->place);
    else if (!rescue(recording))
        return NULL;
    use_current_file(recording);
    return recording->stream.name;
}

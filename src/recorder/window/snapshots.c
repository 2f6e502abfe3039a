#include "recorder/window/snapshots.h"

#include "base/system.h"
#include "sources/target/launch.h"
#include "ui/messages.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* The snapshots that go with one output. */
struct snapshot_series {
    struct output_place place;
    const char *format;
    struct writer_options options;
};

struct snapshot_writer {
    pid_t pid;
    unsigned number;
};

/* It has a place of its own, which it can move to a new folder while the output keeps the old. */
static bool add_series(struct snapshots *snapshots, const char *path, const char *format,
                       const struct writer_options *options, struct error *error)
{
    vector_push(&snapshots->series,
                (struct snapshot_series){.format = format, .options = *options});
    return output_place_open(&vector_last(&snapshots->series)->place, path, invoking_user()) ||
           fail_to_write(error, path);
}

static bool add_output(struct snapshots *snapshots, const struct output *output,
                       struct error *error)
{
    const struct output_place *place = output->format ? output_place_of(output) : NULL;
    return !place ||
           add_series(snapshots, place->path, output->format->name, &output->options, error);
}

bool snapshots_open(struct snapshots *snapshots, const struct live_outputs *outputs,
                    const struct writer_options *options, struct error *error)
{
    if (!add_output(snapshots, &outputs->recording.wanted, error))
        return false;
    vector_for_each (output, &outputs->others)
        if (!add_output(snapshots, output, error))
            return false;
    return snapshots->series.count ||
           add_series(snapshots, DEFAULT_RECORDING, NULL, options, error);
}

void snapshots_free(struct snapshots *snapshots)
{
    vector_for_each (series, &snapshots->series)
        output_place_close(&series->place);
    vector_free(&snapshots->series);
    vector_free(&snapshots->writers);
}

static bool is_taken(const struct snapshots *snapshots, unsigned number)
{
    vector_for_each (series, &snapshots->series)
        if (output_place_has_number(&series->place, number))
            return true;
    return false;
}

/* Those of earlier runs stay. */
static unsigned next_number(const struct snapshots *snapshots)
{
    unsigned number = snapshots->latest_number + 1;
    while (is_taken(snapshots, number))
        number++;
    return number;
}

char *snapshots_next_path(const struct snapshots *snapshots)
{
    return output_place_numbered_path(&snapshots->series.items->place, next_number(snapshots));
}

static bool is_folder_of_series(const struct snapshots *snapshots, int descriptor)
{
    vector_for_each (series, &snapshots->series)
        if (series->place.folder == descriptor)
            return true;
    return false;
}

/* A perf event that the recorder closes would go on firing for as long as a fork has it open. */
static void leave_recorder(const struct snapshots *snapshots)
{
    int highest = STDERR_FILENO;
    vector_for_each (series, &snapshots->series)
        highest = series->place.folder > highest ? series->place.folder : highest;
    close_descriptors_from(highest + 1);
    for (int descriptor = STDERR_FILENO + 1; descriptor < highest; descriptor++)
        if (!is_folder_of_series(snapshots, descriptor))
            close(descriptor);
    prctl(PR_SET_NAME, "snapshot-writer");
    if (getpriority(PRIO_PROCESS, 0) < 0)
        setpriority(PRIO_PROCESS, 0, 0);
}

/* The name is known long before, so a link may have been put there, or on the way. */
static bool open_numbered(const struct snapshot_series *series, unsigned number,
                          output_list *outputs, struct error *error)
{
    AUTO_FREE const char *path = output_place_numbered_path(&series->place, number);
    struct output_request request = {.paths = {&path, 1, 0},
                                     .format = series->format,
                                     .owner = invoking_user(),
                                     .options = series->options};
    if (!output_list_open(outputs, &request, error))
        return false;
    const struct output_place *opened = output_place_of(vector_last(outputs));
    if (!opened || !output_place_is_new_beside(opened, &series->place))
        return fail(error, "Send the signal again.", "something else has taken the name %s", path);
    if (vector_last(outputs)->folder)
        vector_last(outputs)->name = opened->path;
    return true;
}

static _Noreturn void be_writer(const struct snapshots *snapshots, snapshot_filler *fill,
                                void *context)
{
    leave_recorder(snapshots);
    struct error error;
    struct live_outputs outputs = {.recording.is_deferred = true};
    struct profile *profile = profile_new();
    bool done = true;
    vector_for_each (series, &snapshots->series)
        done = done && open_numbered(series, snapshots->latest_number, &outputs.others, &error);
    done = done &&
           live_recording_open(&outputs.recording, &outputs.others, invoking_user(), profile,
                               &error) &&
           fill(context, &outputs, profile, &error);
    live_outputs_free(&outputs);
    _exit(done ? STATUS_OK : print_failure(&error));
}

void snapshots_write(struct snapshots *snapshots, snapshot_filler *fill, void *context)
{
    /* A failure shows when the output is opened. */
    vector_for_each (series, &snapshots->series)
        output_place_restore_folder(&series->place);
    snapshots->latest_number = next_number(snapshots);
    pid_t pid = fork();
    if (pid == 0)
        be_writer(snapshots, fill, context);
    if (pid > 0) {
        vector_push(&snapshots->writers, (struct snapshot_writer){pid, snapshots->latest_number});
        return;
    }
    struct error error;
    fail_errno(&error, "Free some memory, or raise the limit on processes (ulimit -u).",
               "cannot start to write snapshot %u", snapshots->latest_number);
    print_failure(&error);
    snapshots->failures++;
}

void snapshots_reap(struct snapshots *snapshots, bool waits)
{
    size_t left = 0;
    vector_for_each (writer, &snapshots->writers) {
        int status = 0;
        if (!TEMP_FAILURE_RETRY(waitpid(writer->pid, &status, waits ? 0 : WNOHANG)))
            snapshots->writers.items[left++] = *writer;
        snapshots->failures += status != 0;
        if (WIFSIGNALED(status))
            print_warning("snapshot %u is lost, since signal %d has ended its writer",
                          writer->number, WTERMSIG(status));
    }
    snapshots->writers.count = left;
}

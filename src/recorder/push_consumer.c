#include "recorder/push_consumer.h"

#include "base/system.h"
#include "formats/recording/recording.h"
#include "push/continuous/uploader.h"
#include "push/drops.h"
#include "recorder/files/file_consumer.h"
#include "ui/messages.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#define DEFAULT_INTERVAL (10 * SECOND)
/* A window ends once its frames have names. Each try may keep us from the rings this long. */
#define NAMING_PATIENCE (10 * MILLISECOND)
#define OVERTIME_MAX (60 * SECOND)

enum {
    /* A few megabytes. Renewal has the frames that are still in use looked up again. */
    DEFINITIONS_MAX = 64 << 10
};

/* The events of one interval, as a recording in memory. */
struct window {
    struct stream stream;
    struct event_writer *writer;
    uint64_t opened, due; /* from kernel_clock() */
    uint64_t flushed;
    bool is_shown; /* to the uploader */
};

struct push_consumer {
    struct consumer consumer;
    struct sink sink;
    struct consumer *files; /* NULL without outputs */
    struct sink *files_sink;
    struct uploader uploader;
    struct window window;
    struct drops drops;
    uint64_t interval;
    size_t told_properties;
};

static struct push_consumer *pusher_of(struct consumer *consumer)
{
    return CONTAINER_OF(consumer, struct push_consumer, consumer);
}

static void window_free(struct window *window)
{
    if (!window->writer)
        return;
    window->writer->free(window->writer);
    window->writer = NULL;
    close_indirect(&window->stream.descriptor);
    stream_free(&window->stream);
}

static bool window_open(struct window *window, const struct profile *profile, struct error *error)
{
    int file = memfd_create("stackwell-window", MFD_CLOEXEC);
    if (file < 0)
        return fail_errno(error, NULL, "cannot make room for the next profile");
    window->stream = (struct stream){.descriptor = file, .name = "the next profile"};
    window->writer = recording_writer_new(profile, &window->stream);
    window->is_shown = false;
    return true;
}

static bool accept_event(struct sink *sink, const struct event *event, struct error *error)
{
    struct push_consumer *pusher = CONTAINER_OF(sink, struct push_consumer, sink);
    struct event_writer *writer = pusher->window.writer;
    bool counts =
        event->kind == EVENT_SAMPLE || event->kind == EVENT_LOSS || event_is_of_memory(event);
    struct sink *files =
        event->kind == EVENT_BIRTH && event->birth.is_restated ? NULL : pusher->files_sink;
    return (!counts || !writer || writer->sink.accept(&writer->sink, event, error)) &&
           (!files || files->accept(files, event, error));
}

static struct sink *open_sinks(struct consumer *consumer, struct recorder *recorder,
                               struct error *error)
{
    struct push_consumer *pusher = pusher_of(consumer);
    const struct recorder_config *config = recorder->config;
    if (!uploader_start(&pusher->uploader, &config->push, &config->filters, error) ||
        !window_open(&pusher->window, recorder->profile, error))
        return NULL;
    if (pusher->files)
        pusher->files_sink = pusher->files->open(pusher->files, recorder, error);
    return !pusher->files || pusher->files_sink ? &pusher->sink : NULL;
}

/* With files, the summary has them. */
static void tell_notes(struct push_consumer *pusher, const struct profile *profile)
{
    for (; pusher->told_properties < profile->properties.count; pusher->told_properties++) {
        const struct property *property = &profile->properties.items[pusher->told_properties];
        if (!pusher->files && strcmp(property->key, PROPERTY_NOTE) == 0)
            print_note("%s", property->value);
    }
}

static bool begin(struct consumer *consumer, struct recorder *recorder, struct error *error)
{
    struct push_consumer *pusher = pusher_of(consumer);
    const struct recorder_config *config = recorder->config;
    pusher->window.opened = kernel_clock();
    pusher->window.due = pusher->window.opened + pusher->interval;
    print_note("recording with the %s sampler, and pushing to %s every %g s",
               recorder->sources.name, config->push.url, (double)pusher->interval / (double)SECOND);
    tell_notes(pusher, recorder->profile);
    return !pusher->files || pusher->files->begin(pusher->files, recorder, error);
}

/* So that the uploader can send the interval in progress if we are killed. */
static bool flush_window(struct push_consumer *pusher, uint64_t now, struct error *error)
{
    struct window *window = &pusher->window;
    if (now < max_u64(window->opened, window->flushed) + FLUSH_INTERVAL)
        return true;
    window->flushed = now;
    if (!recording_writer_flush(window->writer, error))
        return false;
    struct time_span so_far = {.from = window->opened + wall_clock_offset()};
    if (!window->is_shown)
        window->is_shown =
            uploader_give(&pusher->uploader, window->stream.descriptor, so_far, error);
    return true;
}

static bool hand_over(struct push_consumer *pusher, uint64_t end, struct error *error)
{
    struct window *window = &pusher->window;
    /* Taken anew each time: over days the clock is set, and a machine is suspended. */
    uint64_t offset = wall_clock_offset();
    struct time_span time = {window->opened + offset, end + offset};
    bool given = window->writer->finish(window->writer, error) &&
                 uploader_give(&pusher->uploader, window->stream.descriptor, time, error);
    window_free(window);
    if (!given && error->number == EAGAIN)
        drops_add(&pusher->drops, DROP_NOT_STORED, time, error);
    drops_tell(&pusher->drops, end);
    return given || error->number == EAGAIN;
}

static bool tick(struct consumer *consumer, struct recorder *recorder, uint64_t now,
                 struct error *error)
{
    struct push_consumer *pusher = pusher_of(consumer);
    struct window *window = &pusher->window;
    if (pusher->files && !pusher->files->tick(pusher->files, recorder, now, error))
        return false;
    if (now < window->due)
        return flush_window(pusher, now, error);
    if (!recorder_release(recorder, false, error))
        return false;
    if (!resolver_await_names(recorder->sources.resolver, NAMING_PATIENCE) &&
        now < window->due + OVERTIME_MAX)
        return flush_window(pusher, now, error);
    resolver_hurry_names(recorder->sources.resolver);
    tell_notes(pusher, recorder->profile);
    if (!hand_over(pusher, now, error))
        return false;
    if (recorder_should_renew(recorder, DEFINITIONS_MAX))
        source_set_renew(&recorder->sources);
    uint64_t interval = pusher->interval;
    window->opened = now;
    window->due += ((now - window->due) / interval + 1) * interval;
    if (!window_open(window, recorder->profile, error))
        return false;
    source_set_restate(&recorder->sources);
    return true;
}

static void stopped(struct consumer *consumer, struct recorder *recorder)
{
    struct push_consumer *pusher = pusher_of(consumer);
    if (pusher->files)
        pusher->files->stopped(pusher->files, recorder);
}

/* Sending a long backlog takes time, and the user may rather leave it for the next run. */
static bool await_uploader(const struct uploader *uploader, struct recorder *recorder,
                           struct error *error)
{
    shutdown(uploader->channel, SHUT_WR);
    /* The signal that has stopped us can come twice, as from a shell and from sudo. */
    uint64_t deaf_until = kernel_clock() + SECOND;
    struct pollfd waits[] = {{uploader->channel, POLLIN, 0},
                             {recorder->signals.descriptor, POLLIN, 0}};
    while (poll(waits, COUNT_OF(waits), -1) <= 0 || !waits[0].revents)
        if (signal_relay_handle(&recorder->signals, recorder->launch.pid) != STOP_NONE &&
            kernel_clock() > deaf_until)
            return fail(error, "The next run sends what is in the spool.",
                        "pushing was interrupted");
    struct upload_outcome outcome = uploader_outcome(uploader);
    if (*outcome.summary)
        print_note("%s", outcome.summary);
    *error = outcome.error;
    return !outcome.failed;
}

static bool finish(struct consumer *consumer, struct recorder *recorder, struct error *error)
{
    struct push_consumer *pusher = pusher_of(consumer);
    tell_notes(pusher, recorder->profile);
    bool done = !pusher->window.writer ||
                hand_over(pusher, profile_number(recorder->profile, PROPERTY_END, 0), error);
    drops_tell(&pusher->drops, UINT64_MAX);
    struct error later;
    if (pusher->files)
        done &= pusher->files->finish(pusher->files, recorder, done ? error : &later);
    return await_uploader(&pusher->uploader, recorder, done ? error : &later) && done;
}

static void close_sinks(struct consumer *consumer)
{
    struct push_consumer *pusher = pusher_of(consumer);
    window_free(&pusher->window);
    uploader_free(&pusher->uploader);
    if (pusher->files)
        pusher->files->close(pusher->files);
}

int record_and_push(struct recorder_config *config, struct error *error)
{
    struct file_consumer outputs = file_consumer_new();
    struct consumer *files = config->outputs.paths.count ? &outputs.consumer : NULL;
    struct push_consumer pusher = {
        .consumer = {.open = open_sinks,
                     .begin = begin,
                     .tick = tick,
                     .stopped = stopped,
                     .finish = finish,
                     .close = close_sinks,
                     .ignores_owners = !files,
                     .keeps_source = files,
                     .is_live = true},
        .sink = {accept_event},
        .files = files,
        .interval = config->push.interval ?: DEFAULT_INTERVAL,
    };
    return recorder_run(config, &pusher.consumer, error);
}

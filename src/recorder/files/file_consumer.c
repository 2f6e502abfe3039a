#include "recorder/files/file_consumer.h"

#include "base/system.h"
#include "recorder/caller.h"
#include "ui/messages.h"

#include <signal.h>
#include <stdio.h>

/* A command that fails with less than both has not got to its work. */
#define FALSE_START_CPU_TIME (500 * MILLISECOND)
#define FALSE_START_DURATION (5 * SECOND)

static struct file_consumer *files_of(struct consumer *consumer)
{
    return CONTAINER_OF(consumer, struct file_consumer, consumer);
}

static struct sink *open_outputs(struct consumer *consumer, struct recorder *recorder,
                                 struct error *error)
{
    const struct recorder_config *config = recorder->config;
    struct output_request request = config->outputs;
    request.owner = invoking_user();
    struct live_outputs *outputs = &files_of(consumer)->outputs;
    bool is_open = live_outputs_open(outputs, &request, config->command, recorder->profile, error);
    return is_open ? &outputs->recording.writer->sink : NULL;
}

static void close_outputs(struct consumer *consumer)
{
    live_outputs_free(&files_of(consumer)->outputs);
}

/* A caller's requests are only seen between two waits, so those stay short. */
static void plan_flush(struct file_consumer *files, const struct recorder *recorder, uint64_t now)
{
    files->flush_due = now + FLUSH_INTERVAL;
    if (recorder->config->target.kind != TARGET_CALLER)
        files->consumer.tick_due = files->flush_due;
}

static bool announce(struct consumer *consumer, struct recorder *recorder, struct error *error)
{
    const struct recorder_config *config = recorder->config;
    struct file_consumer *files = files_of(consumer);
    if (!live_recording_begin(&files->outputs.recording, error))
        return false;
    if (config->target.kind == TARGET_CALLER)
        caller_reply(NULL, &recorder->sources.invitations);
    else if (!config->command && !config->duration)
        fputs("stackwell: recording; press Ctrl-C to stop\n", stderr);
    plan_flush(files, recorder, kernel_clock());
    return true;
}

static void serve_caller(struct consumer *consumer, struct recorder *recorder)
{
    char request = caller_request();
    if (request == HELPER_FLUSH) {
        source_set_drain(&recorder->sources, kernel_clock());
        recorder_complete_profile(recorder);
        struct error error;
        bool written =
            recorder_release(recorder, false, &error) &&
            live_outputs_preview(&files_of(consumer)->outputs, &recorder->config->filters, &error);
        if (!written)
            print_failure(&error);
        caller_reply(written ? NULL : &error, NULL);
    }
    consumer->has_enough = request == HELPER_STOP;
}

static bool tick(struct consumer *consumer, struct recorder *recorder, uint64_t now,
                 struct error *error)
{
    struct file_consumer *files = files_of(consumer);
    if (recorder->config->target.kind == TARGET_CALLER)
        serve_caller(consumer, recorder);
    if (now < files->flush_due)
        return true;
    plan_flush(files, recorder, now);
    return live_recording_flush(&files->outputs.recording, error);
}

static void flush_last_events(struct consumer *consumer, struct recorder *recorder)
{
    (void)recorder;
    struct error reported_by_finish;
    live_recording_flush(&files_of(consumer)->outputs.recording, &reported_by_finish);
}

/* These are the usual ways to end a server, and 124 is the status of timeout(1). */
static bool was_told_to_end(int status)
{
    return status == 124 || status == 128 + SIGHUP || status == 128 + SIGINT ||
           status == 128 + SIGKILL || status == 128 + SIGPIPE || status == 128 + SIGTERM;
}

enum run_outcome outcome_of_command(const struct recorder *recorder)
{
    const struct launch *launch = &recorder->launch;
    if (!launch->status || was_told_to_end(launch->status))
        return RUN_GOOD;
    uint64_t duration = profile_number(recorder->profile, PROPERTY_END, 0) -
                        profile_number(recorder->profile, PROPERTY_START, 0);
    return launch->cpu_time.total < (int64_t)FALSE_START_CPU_TIME && duration < FALSE_START_DURATION
               ? RUN_FAILED
               : RUN_ENDED_BADLY;
}

/* They are closed at once, since the command may run on, and others may want their names. */
static bool write_outputs(struct consumer *consumer, struct recorder *recorder, struct error *error)
{
    struct live_outputs *outputs = &files_of(consumer)->outputs;
    bool written = live_outputs_finish(outputs, &recorder->config->filters,
                                       outcome_of_command(recorder), error);
    live_outputs_free(outputs);
    return written;
}

struct file_consumer file_consumer_new(void)
{
    return (struct file_consumer){.consumer = {
                                      .open = open_outputs,
                                      .begin = announce,
                                      .tick = tick,
                                      .stopped = flush_last_events,
                                      .finish = write_outputs,
                                      .close = close_outputs,
                                      .keeps_source = true,
                                  }};
}

int record_to_files(struct recorder_config *config, struct error *error)
{
    struct file_consumer files = file_consumer_new();
    return recorder_run(config, &files.consumer, error);
}

#include "recorder/window/window_consumer.h"

#include "base/system.h"
#include "recorder/files/file_consumer.h"
#include "recorder/window/replay.h"
#include "recorder/window/snapshots.h"
#include "ui/messages.h"

#include <unistd.h>

#define CUT_INTERVAL_MIN (100 * MILLISECOND)
#define REQUEST_INTERVAL (50 * MILLISECOND)
/* Each wait for names may keep us from the rings this long. */
#define NAMING_PATIENCE (10 * MILLISECOND)
/* How long a snapshot waits for a runtime to list its code, and for debug information. */
#define LISTING_PATIENCE (2 * SECOND)
#define OVERTIME_MAX (60 * SECOND)

enum {
    /* A window starts at a cut, so it is up to one of these longer than was asked for. */
    STRETCHES_PER_WINDOW = 50,
    /* Cuts are at least this many times as far apart as they take. */
    CUT_PACE = 200,
    HISTORY_SIZE_MAX = 512 << 20,
    STRETCH_SIZE_MAX = HISTORY_SIZE_MAX / STRETCHES_PER_WINDOW,
    /* Renewal has the frames that are in use looked up again, so a small profile is left alone. */
    ROWS_SMALL = 64 << 10,
    ROWS_LARGE = 2 << 20,
    SNAPSHOTS_AT_ONCE = 8,
};

/* A snapshot that waits for the names of its frames. */
struct request {
    uint64_t end; /* the number of the stretch that follows it */
    uint64_t time;
    size_t frame_count;
};

struct window_consumer {
    struct consumer consumer;
    struct recorder *recorder;
    struct history history;
    struct profile *profile; /* of the outputs */
    struct live_outputs outputs;
    struct snapshots snapshots;
    VECTOR(struct request) requests;
    uint64_t next_cut, previous_cost;
    uint64_t end;        /* as in a request, once the recording has stopped */
    size_t named_frames; /* all before this one have their names */
};

static struct window_consumer *window_of(struct consumer *consumer)
{
    return CONTAINER_OF(consumer, struct window_consumer, consumer);
}

static struct sink *open_outputs(struct consumer *consumer, struct recorder *recorder,
                                 struct error *error)
{
    struct window_consumer *self = window_of(consumer);
    const struct recorder_config *config = recorder->config;
    struct output_request request = config->outputs;
    request.owner = invoking_user();
    self->recorder = recorder;
    self->profile = profile_new();
    self->outputs.recording.is_deferred = true;
    history_init(&self->history, recorder->profile);
    bool is_open =
        live_outputs_open(&self->outputs, &request, config->command, self->profile, error) &&
        snapshots_open(&self->snapshots, &self->outputs, &request.options, error);
    return is_open ? &self->history.sink : NULL;
}

static bool begin(struct consumer *consumer, struct recorder *recorder, struct error *error)
{
    (void)error;
    struct window_consumer *self = window_of(consumer);
    const struct recorder_config *config = recorder->config;
    struct stretch *first = history_present(&self->history);
    first->start = first->generation->start = profile_number(recorder->profile, PROPERTY_START, 0);
    self->next_cut = consumer->tick_due = first->start + CUT_INTERVAL_MIN;
    recorder->signals.takes_requests = true;
    AUTO_FREE char *path = snapshots_next_path(&self->snapshots);
    print_note("recording the last %g s; `kill -USR2 %d` writes them to %s%s",
               (double)config->window / (double)SECOND, getpid(), path,
               config->command || config->duration ? "" : ", and Ctrl-C stops");
    return true;
}

/* Gives the number of the new stretch. */
static uint64_t cut(struct window_consumer *self, uint64_t time)
{
    return history_cut(&self->history, time, accounting_open_balances(self->recorder->accounting));
}

static void take_requests(struct window_consumer *self, uint64_t end, uint64_t time)
{
    for (unsigned *count = &self->recorder->signals.requests; *count; --*count)
        if (self->requests.count + self->snapshots.writers.count < SNAPSHOTS_AT_ONCE)
            vector_push(&self->requests,
                        (struct request){end, time, self->recorder->profile->frames.count});
        else
            print_warning("ignoring SIGUSR2, since %d snapshots are still being written",
                          SNAPSHOTS_AT_ONCE);
}

static bool has_named(struct window_consumer *self, size_t frame_count)
{
    const struct frame *frames = self->recorder->profile->frames.items;
    while (self->named_frames < frame_count &&
           (!self->named_frames || frames[self->named_frames].location_count))
        self->named_frames++;
    return self->named_frames >= frame_count;
}

static size_t new_rows(const struct generation *generation)
{
    return generation_row_count(generation) - generation->inherited_rows;
}

/*
 * A frame that has no name by the renewal keeps only its address, and Java lists its code only as
 * it ends. So it takes a large profile to renew without them. A window spans three profiles at most
 * until they are large.
 */
static bool should_renew(struct window_consumer *self, uint64_t now)
{
    struct recorder *recorder = self->recorder;
    const struct generation *generation = history_present(&self->history)->generation;
    size_t rows = new_rows(generation);
    bool is_due = rows > ROWS_LARGE || getenv(RENEWAL_TEST_VARIABLE) ||
                  (rows > max_u64(ROWS_SMALL, generation->inherited_rows) &&
                   now - generation->start >= recorder->config->window / 2);
    if (!is_due || !source_set_can_renew(&recorder->sources))
        return false;
    return rows > 2 * (size_t)ROWS_LARGE ||
           (source_keeper_settle(recorder->keeper) &&
            resolver_await_names(recorder->sources.resolver, NAMING_PATIENCE) &&
            (rows > ROWS_LARGE || has_named(self, recorder->profile->frames.count)));
}

static void renew(struct window_consumer *self)
{
    struct recorder *recorder = self->recorder;
    resolver_hurry_names(recorder->sources.resolver);
    size_t true_names = recorder->profile->named_frames.count;
    struct profile *old = recorder_retire_profile(recorder);
    history_renew(&self->history, old, true_names, recorder->sources.resolver);
    self->named_frames = 0;
    vector_for_each (request, &self->requests)
        request->frame_count = 0;
}

static bool end_stretch(struct window_consumer *self, uint64_t now, struct error *error)
{
    struct recorder *recorder = self->recorder;
    uint64_t length = recorder->config->window;
    uint64_t start = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    source_set_flush(&recorder->sources, now);
    accounting_read_since(recorder->accounting, now);
    uint64_t cost = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start;
    if (!recorder_release(recorder, false, error))
        return false;
    now = kernel_clock();
    struct request latest = {cut(self, now), .time = now};
    take_requests(self, latest.end, now);
    const struct request *oldest = self->requests.count ? self->requests.items : &latest;
    history_expire(&self->history, oldest->time - min_u64(oldest->time, length), HISTORY_SIZE_MAX,
                   oldest->end);
    if (should_renew(self, now))
        renew(self);
    /* A single costly one is forgiven. */
    uint64_t rest = max_u64(CUT_PACE * min_u64(cost, self->previous_cost), CUT_INTERVAL_MIN);
    self->next_cut = now + max_u64(length / STRETCHES_PER_WINDOW, rest);
    self->previous_cost = cost;
    return true;
}

static bool write_window(struct window_consumer *self, uint64_t end, struct live_outputs *outputs,
                         struct profile *profile, enum run_outcome outcome, struct error *error)
{
    const struct recorder_config *config = self->recorder->config;
    struct error later;
    bool is_whole = replay_window(&self->history, end, config->window, profile,
                                  &outputs->recording.writer->sink, error);
    /* The recording's own failure comes again, and then says where the rest is kept. */
    if (!is_whole && outputs->recording.stream.failure)
        print_failure(error);
    return live_outputs_finish(outputs, &config->filters, is_whole ? outcome : RUN_FAILED,
                               is_whole ? error : &later) &&
           is_whole;
}

static bool fill_snapshot(void *context, struct live_outputs *outputs, struct profile *profile,
                          struct error *error)
{
    struct window_consumer *self = context;
    if (!self->end)
        recorder_complete_profile(self->recorder);
    return write_window(self, self->requests.items->end, outputs, profile, RUN_GOOD, error);
}

static void serve_oldest_request(struct window_consumer *self)
{
    snapshots_write(&self->snapshots, fill_snapshot, self);
    memmove(self->requests.items, self->requests.items + 1,
            --self->requests.count * sizeof *self->requests.items);
}

/* A fork has no other thread, so it must not find the source keeper's at work. */
static bool can_serve(struct window_consumer *self, const struct request *request, uint64_t now)
{
    bool is_idle = resolver_await_names(self->recorder->sources.resolver, NAMING_PATIENCE);
    return (has_named(self, request->frame_count) ||
            now > request->time + (is_idle ? LISTING_PATIENCE : OVERTIME_MAX)) &&
           source_keeper_settle(self->recorder->keeper);
}

static bool tick(struct consumer *consumer, struct recorder *recorder, uint64_t now,
                 struct error *error)
{
    struct window_consumer *self = window_of(consumer);
    snapshots_reap(&self->snapshots, false);
    const struct stretch *present = history_present(&self->history);
    bool is_full =
        present->events.size > STRETCH_SIZE_MAX ||
        (new_rows(present->generation) > ROWS_LARGE && now > present->start + CUT_INTERVAL_MIN);
    if ((now >= self->next_cut || is_full || recorder->signals.requests) &&
        !end_stretch(self, now, error))
        return false;
    while (self->requests.count && can_serve(self, self->requests.items, now))
        serve_oldest_request(self);
    if (self->requests.count)
        consumer->tick_due = now + REQUEST_INTERVAL;
    else if (now >= consumer->tick_due)
        consumer->tick_due = now + FLUSH_INTERVAL;
    consumer->tick_due = min_u64(consumer->tick_due, self->next_cut);
    return true;
}

static void stopped(struct consumer *consumer, struct recorder *recorder)
{
    struct window_consumer *self = window_of(consumer);
    uint64_t time = profile_number(recorder->profile, PROPERTY_END, 0);
    self->end = cut(self, time);
}

static bool finish(struct consumer *consumer, struct recorder *recorder, struct error *error)
{
    struct window_consumer *self = window_of(consumer);
    /* A program may ask for a snapshot as the last thing that it does. */
    take_requests(self, self->end, 0);
    while (self->requests.count)
        serve_oldest_request(self);
    snapshots_reap(&self->snapshots, true);
    bool written = write_window(self, self->end, &self->outputs, self->profile,
                                outcome_of_command(recorder), error);
    live_outputs_free(&self->outputs);
    unsigned failures = self->snapshots.failures;
    return written && (!failures || fail(error, "The reasons are further up.",
                                         "%u of the snapshots could not be written", failures));
}

static void close_outputs(struct consumer *consumer)
{
    struct window_consumer *self = window_of(consumer);
    snapshots_free(&self->snapshots);
    live_outputs_free(&self->outputs);
    profile_free(self->profile);
    history_free(&self->history);
    vector_free(&self->requests);
}

int record_window(struct recorder_config *config, struct error *error)
{
    struct window_consumer window = {.consumer = {.open = open_outputs,
                                                  .begin = begin,
                                                  .tick = tick,
                                                  .stopped = stopped,
                                                  .finish = finish,
                                                  .close = close_outputs,
                                                  .keeps_source = true,
                                                  .retires_profiles = true}};
    return recorder_run(config, &window.consumer, error);
}

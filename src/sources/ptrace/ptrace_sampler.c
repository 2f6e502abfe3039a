/*
 * The two sources that are made of an observer. The ptrace sampler stops the threads that run. The
 * wait poller leaves those to another sampler.
 */
#include "base/system.h"
#include "sources/ptrace/access.h"
#include "sources/ptrace/observer.h"

struct ptrace_sampler {
    struct source source;
    const struct source_request *request;
    struct observer *observer;
};

static struct ptrace_sampler *from_source(struct source *source)
{
    return CONTAINER_OF(source, struct ptrace_sampler, source);
}

static bool check_request(const struct source_request *request, struct error *error)
{
    const struct target *target = request->target;
    const struct chosen_event *event = request->events->items;
    if (target->kind != TARGET_COMMAND && target->kind != TARGET_PROCESSES)
        return fail(error, "Use the bpf or the perf sampler, or name processes with -p.",
                    "the ptrace sampler cannot record a cgroup or the whole machine");
    if (request->events->count != 1 || !event_is_clock(event) || event->exclude_user)
        return fail(error, "Use the bpf or the perf sampler for other events.",
                    "the ptrace sampler records only " DEFAULT_EVENT);
    vector_for_each (pid, &target->pids.ids)
        if (!process_check_stopping(*pid, error))
            return false;
    return true;
}

static struct source *source_of_kind(const struct source_kind *kind,
                                     const struct source_request *request)
{
    struct ptrace_sampler *self = allocate(1, sizeof *self);
    *self = (struct ptrace_sampler){.source = {.kind = kind, .descriptor = -1}, .request = request};
    return &self->source;
}

static struct source *open_sampler(const struct source_request *request, struct error *error)
{
    return check_request(request, error) ? source_of_kind(&ptrace_sampler, request) : NULL;
}

/* The caller of stackwell_start() lets us in only once it has heard from us. */
static struct source *open_poller(const struct source_request *request, struct error *error)
{
    const struct target *target = request->target;
    if (target->kind == TARGET_MACHINE || target->kind == TARGET_CGROUP) {
        fail(error, "Run stackwell with sudo, or name processes with -p.",
             "only the bpf sampler records the waiting of a cgroup or the whole machine");
        return NULL;
    }
    vector_for_each (pid, &target->pids.ids) {
        if (target->kind != TARGET_CALLER && !process_check_access(*pid, error)) {
            fail_within(error, "--wall");
            return NULL;
        }
    }
    return source_of_kind(&wait_poller, request);
}

static void close_sampler(struct source *source)
{
    observer_free(from_source(source)->observer);
    free(from_source(source));
}

static void update(struct source *source, uint64_t time)
{
    source->drain_interval = observer_drain(from_source(source)->observer, time);
}

static bool start(struct source *source, struct resolver *resolver, struct error *error)
{
    (void)error;
    struct ptrace_sampler *self = from_source(source);
    const struct source_request *request = self->request;
    bool was_named = request->sampler && strcmp(request->sampler, source->kind->name) == 0;
    self->observer = observer_new(request, request->events->items, resolver,
                                  was_named ? STOPS_ANY_THREAD : STOPS_HARMLESSLY);
    if (request->is_backup)
        return true;
    accounting_explain_all(request->accounting, GAP_UNSAMPLED_NOT_CAUGHT);
    if (source->kind->harm) {
        AUTO_FREE char *note = format_string("Beware that %s.", source->kind->harm);
        profile_add_property(request->profile, PROPERTY_NOTE, note);
    }
    if (request->target->kind != TARGET_COMMAND) {
        update(source, kernel_clock());
        accounting_restart(request->accounting);
    }
    return true;
}

static bool start_poller(struct source *source, struct resolver *resolver, struct error *error)
{
    (void)error;
    struct ptrace_sampler *self = from_source(source);
    self->observer =
        observer_new(self->request, events_wall(self->request->events), resolver, STOPS_NO_THREAD);
    return true;
}

static void forget_ids(struct source *source)
{
    observer_forget_stacks(from_source(source)->observer);
}

static void stop(struct source *source)
{
    struct ptrace_sampler *self = from_source(source);
    if (source->kind == &ptrace_sampler && !self->request->is_backup)
        accounting_end(self->request->accounting);
    observer_stop(self->observer);
}

static bool add_task(struct source *source, struct task_id task, struct error *error)
{
    if (!process_check_stopping(task.pid, error))
        return false;
    observer_add_task(from_source(source)->observer, task);
    source->drain_interval = 0;
    return true;
}

static void remove_process(struct source *source, int32_t pid)
{
    observer_remove_process(from_source(source)->observer, pid);
}

const struct source_kind ptrace_sampler = {
    .name = "ptrace",
    .gives =
        GIVES_SAMPLES | GIVES_WAITS | GIVES_CAPTURES | GIVES_INTERPRETED_FRAMES | GIVES_PROCESSES,
#ifdef __aarch64__
    .harm = "on aarch64 the ptrace sampler can make a system call end short or with EINTR",
#endif
    .open = open_sampler,
    .close = close_sampler,
    .start = start,
    .update = update,
    .stop = stop,
    .forget_ids = forget_ids,
    .add_task = add_task,
    .remove_process = remove_process,
};

const struct source_kind wait_poller = {
    .name = "waits",
    .gives = GIVES_WAITS | GIVES_CAPTURES,
    .open = open_poller,
    .close = close_sampler,
    .start = start_poller,
    .update = update,
    .stop = stop,
    .forget_ids = forget_ids,
};

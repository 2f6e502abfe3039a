/*
 * The two sources that poll. The ptrace sampler stops the threads that run. The
 * wait poller leaves those to another sampler.
 */
#include "sources/ptrace/access.h"
#include "sources/ptrace/poller.h"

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

static struct source *open_sampler(const struct source_request *request, struct error *error)
{
    return check_request(request, error) ? poller_open(&ptrace_sampler, request) : NULL;
}

/* The caller of stackwell_start() lets us in only once it has heard from us. */
static bool check_waiting(const struct target *target, struct error *error)
{
    if (target->kind == TARGET_MACHINE || target->kind == TARGET_CGROUP)
        return fail(error, "Run stackwell with sudo, or name processes with -p.",
                    "only the bpf sampler records the waiting of a cgroup or the whole machine");
    vector_for_each (pid, &target->pids.ids)
        if (target->kind != TARGET_CALLER && !process_check_access(*pid, error))
            return fail_within(error, "--wall");
    return true;
}

static struct source *open_waits(const struct source_request *request, struct error *error)
{
    return check_waiting(request->target, error) ? poller_open(&wait_poller, request) : NULL;
}

const struct source_kind ptrace_sampler = {
    .name = "ptrace",
    .gives =
        GIVES_SAMPLES | GIVES_WAITS | GIVES_CAPTURES | GIVES_INTERPRETED_FRAMES | GIVES_PROCESSES,
#ifdef __aarch64__
    .harm = "on aarch64 the ptrace sampler can make a system call end short or with EINTR",
#endif
    .open = open_sampler,
    .close = poller_close,
    .start = poller_start,
    .update = poller_update,
    .stop = poller_stop,
    .keep_stacks = poller_keep_stacks,
    .add_task = poller_add_task,
    .remove_process = poller_remove_process,
};

const struct source_kind wait_poller = {
    .name = "waits",
    .gives = GIVES_WAITS | GIVES_CAPTURES,
    .open = open_waits,
    .close = poller_close,
    .start = poller_start,
    .update = poller_update,
    .stop = poller_stop,
    .keep_stacks = poller_keep_stacks,
};

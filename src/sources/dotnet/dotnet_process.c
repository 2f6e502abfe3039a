#include "sources/dotnet/dotnet_process.h"

#include "base/system.h"
#include "base/text.h"
#include "resolve/late_events.h"
#include "runtimes/dotnet/follower.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* The runtime sends its events every 0.1 s, and so it does the names of their methods. */
#define USUAL_LAG (300 * MILLISECOND)
/* All other events wait for ours, so there has to be an end to that. */
#define LONGEST_LAG (3 * SECOND)

enum {
    READ_SIZE = 256 << 10
};

static struct dotnet_process *process_of(struct activity *activity)
{
    return CONTAINER_OF(activity, struct dotnet_process, activity);
}

/* No other source may tell of the mappings that a runtime makes for its code. */
static stack_id find_stack(struct activity *activity, const struct ready_chain *chain,
                           uint64_t time)
{
    struct dotnet_process *process = process_of(activity);
    struct capture capture = {{time, process->pid, process->pid, CPU_UNKNOWN}, .user_chain = chain};
    stack_id stack = resolver_stack(process->resolver, &capture);
    if (!resolver_may_lack_mapping(process->resolver) || process->reviewed_at >= time)
        return stack;
    process->reviewed_at = process->now;
    if (procfs_live_thread(process->pid))
        resolver_review(process->resolver, process->pid, process->now);
    return resolver_stack(process->resolver, &capture);
}

/* A thread that has ended before we have looked stays unknown. */
static int32_t our_tid(struct dotnet_process *process, uint64_t thread)
{
    if (!thread || thread > INT32_MAX)
        return -1;
    if (!process->has_other_ids)
        return (int32_t)thread;
    if (!map_find(&process->tids, thread) && process->tids_read_at != process->now) {
        process->tids_read_at = process->now;
        CLEANUP(id_list_free) struct id_list tids = {0};
        procfs_list_threads(process->pid, &tids);
        struct task_status status;
        vector_for_each (tid, &tids.ids)
            if (procfs_read_status(*tid, &status))
                map_insert(&process->tids, (uint32_t)status.inner_tid)->number = (uint32_t)*tid;
    }
    const union map_value *tid = map_find(&process->tids, thread);
    return tid ? (int32_t)tid->number : -1;
}

static thread_id find_thread(struct activity *activity, uint64_t thread)
{
    struct dotnet_process *process = process_of(activity);
    struct moment moment = {process->now, process->pid, our_tid(process, thread), CPU_UNKNOWN};
    return resolver_past_thread(process->resolver, &moment);
}

static void pass_on(struct activity *activity, struct event *event)
{
    resolver_pass_on_late(process_of(activity)->resolver, event);
}

struct dotnet_process *dotnet_process_new(struct resolver *resolver, struct profile *profile,
                                          int32_t pid, unsigned topics, bool is_starting)
{
    struct dotnet_process *process = allocate(1, sizeof *process);
    uint64_t now = kernel_clock();
    struct task_status status = {.inner_tid = pid};
    procfs_read_status(pid, &status);
    const char *name = resolver_thread_name(resolver, &(struct moment){now, pid, pid, CPU_UNKNOWN});
    *process = (struct dotnet_process){
        .pid = pid,
        .owed_since = now,
        .activity = {profile, topics, .find_stack = find_stack, .find_thread = find_thread,
                     .pass_on = pass_on},
        .resolver = resolver,
        .name = format_string("%s (%d)", name, pid),
        .stream = memfd_create("stackwell-events", MFD_CLOEXEC),
        .clock_offset = time_namespace_offset(proc_path(pid, "timens_offsets").path),
        .has_other_ids = status.inner_tid != pid,
    };
    our_tid(process, (uint32_t)status.inner_tid);
    struct follower_task task = {topics, is_starting};
    process->follower = process->stream < 0 ? -1 : follower_start(pid, process->stream, task);
    if (process->follower < 0)
        fail_errno(&process->failure, "Raise the limits on processes and open files.",
                   "no process could be started to ask for them");
    return process;
}

void dotnet_process_free(struct dotnet_process *process)
{
    close_indirect(&process->follower);
    close_indirect(&process->stream);
    activity_free(&process->activity);
    buffer_free(&process->bytes);
    nettrace_free(&process->trace);
    event_queue_free(&process->queue);
    map_free(&process->tids);
    free(process->name);
    free(process);
}

static void take_report(struct dotnet_process *process, struct follower_report report)
{
    struct error *failure = &process->failure;
    if (report.news == FOLLOWER_RELAYS_LATE)
        profile_add_note(process->activity.profile,
                         "%s had begun to run when it was asked for its .NET events, so the first "
                         "few may be missing.",
                         process->name);
    if (report.news == FOLLOWER_RELAYS || report.news == FOLLOWER_RELAYS_LATE)
        process->has_session = true;
    else if (report.news == FOLLOWER_OVERRUN)
        fail(failure, "Do not stop Stackwell while it records.",
             "too many of them were left unread");
    else if (report.news == FOLLOWER_REFUSED)
        fail(failure, "Stop some of the other tools that trace it.",
             "the runtime refused an EventPipe session");
    else if (report.news == FOLLOWER_UNREACHABLE)
        fail(failure,
             "Start it without DOTNET_EnableDiagnostics=0, and leave its socket in its /tmp.",
             "the runtime's diagnostics socket cannot be reached (%s)", strerror(report.error));
}

/* False if nothing has come by the deadline. */
static bool hear_follower(struct dotnet_process *process, uint64_t deadline)
{
    uint64_t now = kernel_clock();
    bool waits = now < deadline && !procfs_is_stopped(process->pid);
    struct pollfd wait = {process->follower, POLLIN, 0};
    if (wait.fd < 0 || poll(&wait, 1, waits ? (int)((deadline - now) / MILLISECOND) : 0) <= 0)
        return false;
    struct follower_report report;
    if (recv(process->follower, &report, sizeof report, 0) == sizeof report)
        take_report(process, report);
    else
        close_indirect(&process->follower);
    return true;
}

void dotnet_process_await_session(struct dotnet_process *process, uint64_t deadline)
{
    while (!process->has_session && hear_follower(process, deadline)) {
    }
}

static void release(struct dotnet_process *process, uint64_t time)
{
    time = min_u64(time, process->left_at ?: UINT64_MAX);
    for (const struct nettrace_event *event; (event = event_queue_next(&process->queue, time));)
        activity_accept(&process->activity, event);
    process->owed_since = max_u64(process->owed_since, time);
}

/* False if there was nothing. What has been read is given back to the kernel. */
static bool read_more(struct dotnet_process *process)
{
    struct buffer *bytes = &process->bytes;
    ssize_t size = pread(process->stream, buffer_extend(bytes, READ_SIZE), READ_SIZE,
                         (off_t)process->read_size);
    bytes->size -= READ_SIZE - (size > 0 ? (size_t)size : 0);
    if (size <= 0)
        return false;
    process->read_size += (size_t)size;
    process->read_at = process->now;
    fallocate(process->stream, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
              (off_t)process->read_size);
    struct cursor rest = cursor_over(bytes->bytes, bytes->size);
    for (struct nettrace_event event; nettrace_next(&process->trace, &rest, &event);) {
        event.time -= process->clock_offset;
        if (activity_wants(&process->activity, &event))
            event_queue_add(&process->queue, &event);
    }
    process->activity.pointer_size = process->trace.facts.pointer_size;
    bytes->size = process->trace.is_damaged ? 0 : cursor_remaining(&rest);
    memmove(bytes->bytes, bytes->bytes + rest.position, bytes->size);
    return true;
}

static uint64_t sorted_until(const struct dotnet_process *process)
{
    return process->trace.sorted_until ? process->trace.sorted_until - process->clock_offset : 0;
}

static void read_all_events(struct dotnet_process *process, uint64_t time)
{
    process->now = time;
    while (read_more(process))
        release(process, min_u64(sorted_until(process), time - USUAL_LAG));
}

static void conclude(struct dotnet_process *process)
{
    const struct nettrace *trace = &process->trace;
    struct profile *profile = process->activity.profile;
    release(process, UINT64_MAX);
    if (trace->is_damaged)
        fail(&process->failure, "Please report this, with the runtime's version.",
             "the runtime has sent what cannot be read");
    else if (!*process->failure.cause && !process->has_session)
        fail(&process->failure, "Let it run, and record for longer.", "the runtime did not answer");
    else if (!*process->failure.cause && !trace->has_ended)
        profile_add_note(profile,
                         "%s was killed, crashed or stood still before it had sent all its .NET "
                         "events. Those of its last 0.1 s may be missing.",
                         process->name);
    if (trace->lost)
        profile_add_note(profile,
                         "%s made its .NET events faster than it could send them, and dropped %s. "
                         "Their figures are too low. Ask for fewer kinds of event at once.",
                         process->name, count_text(trace->lost).text);
    else if (trace->has_ended)
        activity_finish(&process->activity, process->left_at ?: process->now);
    process->owed_since = 0;
}

/*
 * Only the next batch tells that the one before is whole. If none comes, the runtime has nothing
 * more to say.
 */
void dotnet_process_update(struct dotnet_process *process, uint64_t time)
{
    if (!process->owed_since)
        return;
    while (hear_follower(process, 0)) {
    }
    read_all_events(process, time);
    if (process->follower < 0)
        conclude(process);
    else if (time >= process->read_at + USUAL_LAG)
        release(process, time - USUAL_LAG);
    else
        release(process,
                max_u64(min_u64(sorted_until(process), time - USUAL_LAG), time - LONGEST_LAG));
    activity_forget_stacks(&process->activity);
}

void dotnet_process_leave(struct dotnet_process *process, uint64_t time)
{
    process->left_at = time;
    if (process->follower >= 0)
        shutdown(process->follower, SHUT_WR);
}

void dotnet_process_finish(struct dotnet_process *process, uint64_t deadline)
{
    while (hear_follower(process, deadline)) {
    }
    close_indirect(&process->follower);
    dotnet_process_update(process, kernel_clock());
}

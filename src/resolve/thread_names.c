/* The part of the resolver that gives threads the names that their interpreter has for them. */
#include "resolve/resolver_state.h"

#include "base/system.h"

#include <stdio.h>

/* Reading the names may take this long at once, and then one part in TIME_SHARE_INVERSE. */
#define FREE_TIME (20 * MILLISECOND)

enum {
    TIME_SHARE_INVERSE = 200,
    /* A thread may be renamed, so they are read again when this many times their cost has gone. */
    REFRESH_FACTOR = 2000,
    /* A thread has its name only once it has run for a moment, and some never have one. */
    SEARCHES_MAX = 3,
};

static void read_names(const struct resolver *resolver, struct live_process *process)
{
    struct given_names *given = &process->given_names;
    struct known_interpreter known = interpreters_readable(resolver, process);
    uint64_t now = kernel_clock();
    if (given->paid_until > now + FREE_TIME * TIME_SHARE_INVERSE)
        return;
    uint64_t start = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    struct map names = {0};
    struct task_status status;
    if (procfs_read_status(process->pid, &status)) {
        given->has_other_ids = status.inner_tid != process->pid;
        known.interpreter->runtime->interpreter->name_threads(procfs_live_thread(process->pid),
                                                              known, &names);
    }
    /* A process that has ended keeps those from before. */
    if (names.count) {
        map_free_with_values(&given->by_id);
        given->by_id = names;
    }
    uint64_t cost = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start;
    given->read_at = now;
    given->refresh_at = now + max_u64(SECOND, cost * REFRESH_FACTOR);
    given->paid_until = max_u64(given->paid_until, now) + cost * TIME_SHARE_INVERSE;
}

/* NULL if it has none. */
static const char *find_name(const struct live_process *process, const struct live_thread *thread)
{
    struct task_status status = {.inner_tid = thread->tid};
    if (process->given_names.has_other_ids && !procfs_read_status(thread->tid, &status))
        return NULL;
    const char *name = map_pointer(&process->given_names.by_id, (uint32_t)status.inner_tid);
    /* A name that the program gave to the kernel says more than a serial number. */
    bool has_own =
        strcmp(thread->name, process->name) != 0 && !starts_with(thread->name, "Thread-");
    return name && has_own && starts_with(name, "Thread-") ? NULL : name;
}

void thread_names_update(const struct resolver *resolver, struct live_process *process,
                         struct live_thread *thread, uint64_t time)
{
    if (thread->tid == process->pid || !interpreters_readable(resolver, process).interpreter)
        return;
    const struct given_names *given = &process->given_names;
    bool is_sought = !*thread->given_name && thread->name_searches < SEARCHES_MAX;
    if (time > (is_sought ? given->read_at : given->refresh_at))
        read_names(resolver, process);
    if (thread->named_at == given->read_at)
        return;
    thread->named_at = given->read_at;
    thread->name_searches++;
    const char *name = find_name(process, thread);
    if (!name)
        return;
    snprintf(thread->given_name, sizeof thread->given_name, "%s", name);
    thread->row = 0;
}

const char *resolver_thread_title(struct resolver *resolver, const struct moment *moment)
{
    struct live_process *process = resolver_process(resolver, moment->pid, moment->time);
    struct live_thread *thread = resolver_thread(resolver, process, moment->tid);
    thread_names_update(resolver, process, thread, moment->time);
    return thread_title(thread);
}

#include "sources/agent/agent_threads.h"

#include "base/map.h"
#include "sources/events/perf_ring.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    NUDGE_NANOSECONDS = 20000,
    NUDGES_MAX = 4,
};

void new_threads_free(struct new_threads *threads)
{
    id_list_free(&threads->unarmed);
    id_list_free(&threads->unreached);
    vector_for_each (event, &threads->nudges)
        close(*event);
    vector_free(&threads->nudges);
}

int agent_signal(const struct agent_memory *memory)
{
    return memory->signal == AGENT_SECOND_SIGNAL ? AGENT_SECOND_SIGNAL : AGENT_SIGNAL;
}

/* A perf event sends the signal, once and only in user mode, where it cuts no system call short. */
static void nudge(struct new_threads *threads, int32_t tid, int signal)
{
    struct task_status status;
    if (!procfs_read_status(tid, &status) || !status.is_running)
        return;
    struct perf_event_attr attributes = {.size = sizeof attributes,
                                         .type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_TASK_CLOCK,
                                         .sample_period = NUDGE_NANOSECONDS,
                                         .disabled = true,
                                         .exclude_kernel = true,
                                         .exclude_hv = true};
    bool is_blocked = status.blocked_signals >> (signal - 1) & 1;
    AUTO_CLOSE int event = is_blocked ? -1 : perf_open(&attributes, tid, -1, 0);
    if (event >= 0 && fcntl(event, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) == 0 &&
        fcntl(event, F_SETSIG, signal) == 0 && fcntl(event, F_SETFL, O_ASYNC) == 0 &&
        ioctl(event, PERF_EVENT_IOC_REFRESH, 1) == 0)
        vector_push(&threads->nudges, take_descriptor(&event));
    else
        vector_push(&threads->unreached.ids, tid);
}

/*
 * Any thread can make a timer for another, and does at its next sample. When none has been
 * sampled since the last look, some of the new threads are asked to.
 */
void agent_find_new_threads(int32_t pid, struct agent_memory *memory, struct new_threads *threads)
{
    CLEANUP(map_free) struct map armed = {0};
    for (size_t i = min_u64(memory->thread_count, AGENT_THREADS_MAX); i-- > 0;)
        map_insert(&armed, (uint32_t)memory->threads[i]);
    CLEANUP(id_list_free) struct id_list tids = {0};
    procfs_list_threads(pid, &tids);
    CLEANUP(new_threads_free) struct new_threads before = *threads;
    *threads = (struct new_threads){0};
    struct id_list *unarmed = &threads->unarmed;
    bool is_unanswered = memory->wanted[0] != 0;
    vector_for_each (tid, &tids.ids)
        if (!map_find(&armed, (uint32_t)*tid))
            vector_push(&unarmed->ids, *tid);
    for (size_t i = AGENT_WANTED_MAX; i-- > 0;)
        memory->wanted[i] = i < unarmed->ids.count ? unarmed->ids.items[i] : 0;
    vector_for_each (tid, &unarmed->ids)
        if (is_unanswered && threads->nudges.count < NUDGES_MAX &&
            id_list_contains(&before.unarmed, *tid))
            nudge(threads, *tid, agent_signal(memory));
}

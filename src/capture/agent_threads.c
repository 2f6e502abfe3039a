#include "capture/agent_threads.h"

#include "base/map.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Only a thread that is running: the signal would cut short the system call of a sleeping one. */
static bool nudge(int32_t pid, int32_t tid)
{
    struct task_status status;
    if (!procfs_read_status(tid, &status) || !status.is_running ||
        status.blocked_signals >> (AGENT_SIGNAL - 1) & 1)
        return false;
    siginfo_t info = {.si_signo = AGENT_SIGNAL, .si_code = SI_QUEUE};
    info.si_value.sival_int = AGENT_NUDGE;
    return syscall(SYS_rt_tgsigqueueinfo, pid, tid, AGENT_SIGNAL, &info) == 0;
}

/*
 * Any thread can make a timer for another, and does at its next sample. When none has been
 * sampled since the last look, one of the new threads is asked to.
 */
void agent_find_new_threads(int32_t pid, struct agent_memory *memory, struct id_list *unarmed)
{
    CLEANUP(map_free) struct map armed = {0};
    for (size_t i = min_u64(memory->thread_count, AGENT_THREADS_MAX); i-- > 0;)
        map_insert(&armed, (uint32_t)memory->threads[i]);
    CLEANUP(id_list_free) struct id_list tids = {0};
    procfs_list_threads(pid, &tids);
    CLEANUP(id_list_free) struct id_list before = *unarmed;
    *unarmed = (struct id_list){0};
    bool is_unanswered = memory->wanted[0] != 0;
    vector_for_each (tid, &tids.ids)
        if (!map_find(&armed, (uint32_t)*tid))
            vector_push(&unarmed->ids, *tid);
    for (size_t i = AGENT_WANTED_MAX; i-- > 0;)
        memory->wanted[i] = i < unarmed->ids.count ? unarmed->ids.items[i] : 0;
    vector_for_each (tid, &unarmed->ids)
        if (is_unanswered && id_list_contains(&before, *tid) && nudge(pid, *tid))
            break;
}

/* The hooks in a running process, whose runtime has loaded them for `stackwell trace -p`. */
#include "calls/session/functions.h"
#include "calls/session/join.h"
#include "calls/session/questions.h"
#include "calls/tree/thread_slots.h"

#include <string.h>
#include <sys/mman.h>

enum {
    IDLE_NAPS_MAX = 10000,
};

/* Room for the memory of either mode, since each trace has its own at the same address. */
static struct call_memory *place;

/* A later trace needs the threads' ids and the functions, whose ids old code still holds. */
static void keep_for_later(struct call_memory *copy, const struct call_memory *memory)
{
    copy->function_count = memory ? up_to(memory->function_count, CALLS_FUNCTIONS_MAX) : 1;
    copy->text_size = memory ? up_to(memory->text_size, CALLS_TEXT_SIZE) : 1;
    if (!memory)
        return;
    memcpy(copy->threads, memory->threads,
           up_to(memory->thread_count, CALLS_THREADS_MAX) * sizeof *copy->threads);
    memcpy(copy->functions, memory->functions, copy->function_count * sizeof *copy->functions);
    memcpy(copy->text, memory->text, copy->text_size);
}

/* Lets go of the shared memory. */
static bool make_private(void)
{
    size_t size = calls_memory_size(CALLS_TIMELINE);
    struct call_memory *copy = reserve_memory(size);
    if (!copy)
        return false;
    madvise(copy, size, MADV_DONTDUMP);
    keep_for_later(copy, trace_link.memory);
    if (place && mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) == MAP_FAILED) {
        munmap(copy, size);
        return false;
    }
    trace_link.memory = place = place ?: copy;
    return true;
}

bool stackwell_calls_attach(const struct agent_invitation *invitation, const char *patterns,
                            int channel)
{
    link_begin_epoch();
    threads_retire();
    trace_link.patterns = patterns;
    return (place || make_private()) &&
           link_join_region(invitation, AGENT_FROM_START, channel) == 0;
}

void stackwell_calls_stop(void)
{
    if (link_check())
        link_leave(0);
}

static void await_idle(struct thread *thread)
{
    for (int naps = 0; *(volatile uintptr_t *)&thread->busy_at && naps < IDLE_NAPS_MAX; naps++)
        nap();
}

void stackwell_calls_release(void)
{
    threads_visit(await_idle);
    trace_link.patterns = NULL;
    make_private();
}

#include "calls/tree/thread_slots.h"

#include "calls/base/sandbox.h"
#include "calls/session/join.h"
#include "calls/session/questions.h"
#include "common/stand_in_stack.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FRAMES_FIRST = 256,
    /* With so many slots in use, some are most likely of threads that have ended. */
    SLOTS_BETWEEN_WAKES = 64,
    NO_SLOT = CALLS_THREADS_MAX,
    /* A hook that a signal handler has jumped out of stays busy for good. */
    RETIRING_NAPS_MAX = 10000,
};

/* Their epoch never comes, and their count keeps hook_try() from writing to them. */
static struct thread not_seen_yet = {.epoch = UINT32_MAX, .deferred_count = 1};
static struct thread without_slot = {.epoch = UINT32_MAX, .deferred_count = 1};
static _Atomic uint32_t preparing_count;
__thread struct thread *own_thread = &not_seen_yet;

/* Each has pages of its own. One from before a fork belongs to no slot. */
static struct thread *by_slot[CALLS_THREADS_MAX];

static uint32_t claim_free_slot(struct call_memory *memory)
{
    for (uint32_t slot = CALLS_THREAD_OF_CALIBRATION + 1; slot < CALLS_THREADS_MAX; slot++) {
        uint32_t state = memory->threads[slot].state;
        if (state != THREAD_FREE ||
            !atomic_compare_exchange_strong(&memory->threads[slot].state, &state, THREAD_CLAIMED))
            continue;
        uint32_t count = memory->thread_count;
        while (count <= slot &&
               !atomic_compare_exchange_weak(&memory->thread_count, &count, slot + 1))
            ;
        return slot;
    }
    return NO_SLOT;
}

/* The stackwell process sees threads end too, but later, and not in another PID namespace. */
static bool mark_ended_threads(struct call_memory *memory)
{
    bool any = false;
    pid_t pid = getpid();
    for (uint32_t slot = 0; slot < memory->thread_count && slot < CALLS_THREADS_MAX; slot++) {
        struct call_thread *other = &memory->threads[slot];
        uint32_t state = other->state;
        pid_t tid = other->tid;
        if (state == THREAD_RUNNING && sandbox_allows(SYS_tgkill) &&
            syscall(SYS_tgkill, pid, tid, 0) != 0 && errno == ESRCH && other->tid == tid)
            atomic_compare_exchange_strong(&other->state, &state, THREAD_ENDED);
        any |= other->state == THREAD_ENDED;
    }
    return any;
}

static uint32_t claim_slot(void)
{
    struct call_memory *memory = trace_link.memory;
    uint32_t slot = claim_free_slot(memory);
    if (slot % SLOTS_BETWEEN_WAKES != 0 || !mark_ended_threads(memory))
        return slot;
    link_ask();
    return slot == NO_SLOT ? claim_free_slot(memory) : slot;
}

/* It keeps the frames that `thread` has. */
static bool attach(struct thread *thread, uint32_t slot)
{
    struct call_memory *memory = trace_link.memory;
    tree_free(&thread->tree);
    if (!tree_init(&thread->tree) ||
        (!thread->frames && !thread_resize_stack(thread, FRAMES_FIRST)))
        return false;
    thread->nodes = memory->nodes;
    thread->shared = &memory->threads[slot];
    thread->shared->root = thread->tree.root;
    thread->ring =
        trace_link.mode == CALLS_TIMELINE ? memory->events + calls_ring_start(slot) : NULL;
    thread->ring_mask = calls_ring_size(slot) - 1;
    thread->room = calls_ring_size(slot) / 4;
    thread->life = trace_link.life;
    thread->slot = slot;
    thread->has_timer = false;
    by_slot[slot] = thread;
    return true;
}

static void forget_calls(struct thread *thread)
{
    thread->top = thread->frames;
    thread->busy_at = thread->signal_stack_size = 0;
    thread->deferred_count = 0;
}

static struct thread *thread_of_slot(uint32_t slot)
{
    struct thread *thread = by_slot[slot];
    if (!thread || thread->life != trace_link.life || thread->slot != slot) {
        thread = own_memory_reserve(sizeof *thread);
        if (!thread || !attach(thread, slot))
            return NULL;
    }
    forget_calls(thread);
    return thread;
}

static void begin(struct thread *thread)
{
    struct call_thread *shared = thread->shared;
    *thread->frames = (struct frame){.node = thread->tree.root, .charged = thread->tree.root};
    thread_delete_timer(thread);
    thread->has_tried_timer = false;
    thread->is_end_watched = false;
    thread->returns_to_root = 0;
    shared->tid = own_thread_id();
    shared->charged = thread->tree.root;
    shared->since = cycle_counter();
    shared->deferred = 0;
    shared->is_stamping = false;
    thread_note_name(thread);
    shared->state = THREAD_RUNNING;
}

/* `forked` is what this thread had in the parent process or an earlier region, or NULL. */
static struct thread *start(struct thread *forked)
{
    if (forked && forked->life < trace_link.region_life)
        forget_calls(forked);
    uint32_t slot = claim_slot();
    if (slot == NO_SLOT)
        return &without_slot;
    /* A slot that is in use again has a tree already, which its reader goes on with. */
    bool is_fresh = !trace_link.memory->threads[slot].root;
    struct thread *thread =
        forked && is_fresh && attach(forked, slot) ? forked : thread_of_slot(slot);
    if (!thread)
        return &without_slot;
    begin(thread);
    stack_continue_after_fork(thread);
    return thread;
}

static struct thread *prepare(void)
{
    uint32_t epoch = trace_link.gate->epoch;
    if (trace_link.is_over)
        return NULL;
    struct thread *thread = own_thread;
    /* The child of vfork() would take a slot for its parent's thread, and end it with itself. */
    if (thread == &not_seen_yet && getpid() != trace_link.pid)
        return NULL;
    if (thread == &not_seen_yet || thread->life != trace_link.life)
        own_thread = thread = start(thread == &not_seen_yet ? NULL : thread);
    if (thread == &without_slot)
        return NULL;
    /* The hook that this one has interrupted may be looking at the tree. */
    if (!thread->busy_at) {
        tree_check_unloads(&thread->tree);
        thread->epoch = epoch;
    }
    return thread;
}

struct thread *thread_prepare(void)
{
    if (!link_check() || own_thread == &without_slot)
        return NULL;
    SHELTERED;
    preparing_count++;
    struct thread *thread = prepare();
    preparing_count--;
    return thread;
}

static void free_thread(struct thread *thread)
{
    tree_free(&thread->tree);
    munmap(thread->frames,
           (size_t)(thread->last_frame + 1 - thread->frames) * sizeof(struct frame));
    if (thread->more_deferred)
        munmap(thread->more_deferred, DEFERRED_MAX * sizeof(struct deferred_step));
    munmap(thread, sizeof *thread);
}

/* In a forked child that has never joined, the slots are its parent's. */
void threads_retire(void)
{
    pid_t pid = getpid();
    int naps = pid == trace_link.pid ? 0 : RETIRING_NAPS_MAX;
    for (; preparing_count && naps < RETIRING_NAPS_MAX; naps++)
        nap();
    preparing_count = 0;
    for (uint32_t slot = 0; slot < CALLS_THREADS_MAX; slot++)
        if (by_slot[slot] && (by_slot[slot]->life != trace_link.life ||
                              by_slot[slot]->slot != slot || pid != trace_link.pid))
            by_slot[slot] = NULL;
    for (uint32_t slot = CALLS_THREAD_OF_CALIBRATION + 1; slot < CALLS_THREADS_MAX; slot++) {
        struct thread *thread = by_slot[slot];
        if (!thread)
            continue;
        bool has_ended = syscall(SYS_tgkill, pid, thread->shared->tid, 0) != 0 && errno == ESRCH;
        for (; !has_ended && thread->busy_at && naps < RETIRING_NAPS_MAX; naps++)
            nap();
        by_slot[slot] = NULL;
        if (has_ended)
            free_thread(thread);
    }
}

struct thread *thread_for_calibration(void)
{
    SHELTERED;
    struct thread *thread = thread_of_slot(CALLS_THREAD_OF_CALIBRATION);
    if (thread) {
        begin(thread);
        thread->has_tried_timer = thread->is_end_watched = true;
        /* A ring in use has no page left to fault in. */
        thread->ring_mask = CALLS_PER_CALIBRATION - 1;
    }
    return thread;
}

void threads_visit(void (*visit)(struct thread *thread))
{
    for (uint32_t slot = 0; slot < CALLS_THREADS_MAX; slot++)
        if (by_slot[slot] && by_slot[slot]->life == trace_link.life)
            visit(by_slot[slot]);
}

static struct own_range range_of(const void *start, size_t size)
{
    return (struct own_range){(uintptr_t)start, (uintptr_t)start + size};
}

/* A child still has the memory of its parent's threads. */
void threads_visit_ranges(void (*visit)(struct own_range range, void *context), void *context)
{
    for (uint32_t slot = 0; slot < CALLS_THREADS_MAX; slot++) {
        const struct thread *thread = by_slot[slot];
        if (!thread)
            continue;
        visit(range_of(thread->tree.edges, (thread->tree.mask + 1) * sizeof(struct edge)), context);
        visit(range_of(thread->more_deferred, DEFERRED_MAX * sizeof(struct deferred_step)),
              context);
        visit(range_of(thread->tick_stack, STAND_IN_STACK_SIZE), context);
    }
}

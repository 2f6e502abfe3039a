#include "heap/hooks/sampling.h"

#include "heap/base/interpreter.h"
#include "heap/live/mappings.h"
#include "heap/live/records.h"
#include "heap/sampling/budget.h"
#include "sampler/session/session.h"

#include <errno.h>

enum {
    /* Outside a recording. A countdown that is under way when one starts is valid as it is. */
    IDLE_INTERVAL = 64 << 10,
};

static atomic_bool is_over;

void sampling_begin(void)
{
    is_over = false;
    self = (struct heap_thread){.nesting = self.nesting};
}

/*
 * When the python command has run its program, it frees every module's variables. What the program
 * has piled up would then seem never to have leaked, so the recording ends before that.
 */
struct heap_memory *heap_hold(void)
{
    struct heap_memory *memory = is_over ? NULL : (struct heap_memory *)connection_hold();
    if (!memory)
        return NULL;
    const struct interpreter *interpreter = interpreter_known();
    if (interpreter && interpreter->is_program && interpreter->is_finalizing() &&
        !atomic_exchange(&is_over, true) && connection_is_own())
        record_end(memory);
    if (!is_over && !memory->agent.stopped)
        return memory;
    connection_release();
    return NULL;
}

/* Before system calls of ours. The child of vfork() has our variables, but not our thread. */
static bool may_call_kernel(void)
{
    return !session_leave_if_sandboxed() && connection_is_own();
}

static void take_sample(struct heap_memory *memory, void *block, size_t size, struct pick pick,
                        bool is_mapping)
{
    uint64_t begun_at = budget_begin_sample();
    if (is_mapping)
        mappings_add(memory, (uintptr_t)block, size, pick);
    else
        blocks_add(memory, block, size, pick);
    budget_end_sample(begun_at);
    after_sample(memory);
}

/* Gives the interval for the next countdown. */
static uint64_t consider(void *block, size_t size, struct call_point point, bool is_mapping)
{
    struct heap_memory *memory = heap_hold();
    if (!memory)
        return IDLE_INTERVAL;
    /* A block that is still listed at this address was freed out of our sight. */
    if (!is_mapping)
        before_free(block);
    unsigned size_class = size_class_of(size);
    struct pick pick = sites_pick(memory, point, size, countdown_weight(size));
    bool pays = budget_picks_candidate();
    if ((pick.count || pays) && may_call_kernel()) {
        if (pays)
            budget_pay_for_candidates(size_class);
        if (pick.count)
            take_sample(memory, block, size, pick, is_mapping);
    }
    connection_release();
    return budget_candidate_interval(size_class, pick.interval);
}

static void end_countdown(void *block, size_t size, struct call_point point, bool is_mapping)
{
    unsigned size_class = size_class_of(size);
    if (self.nesting || !block || !size) {
        self.met_nested = true;
        if (self.levels[size_class])
            countdown_restart(size_class, UINT64_C(1) << self.levels[size_class]);
        return;
    }
    if (!before_candidate(is_mapping))
        return;
    int saved = errno;
    self.nesting++;
    bool is_first = !self.levels[size_class];
    if (is_first)
        countdown_restart(size_class, budget_candidate_interval(size_class, 0));
    if (!is_first || !countdown_passes(size))
        countdown_restart(size_class, consider(block, size, point, is_mapping));
    self.nesting--;
    errno = saved;
}

__attribute__((noinline)) void sample_block(void *block, size_t size)
{
    end_countdown(block, size, CALL_POINT(), false);
}

__attribute__((noinline)) void sample_mapping(void *start, size_t size)
{
    end_countdown(start, size, CALL_POINT(), true);
}

/* It keeps the connection held for resize_end(). */
struct resize resize_begin(const void *block)
{
    struct heap_memory *memory = heap_hold();
    int32_t slot = memory ? blocks_detach(block) : NO_SLOT;
    if (memory && slot == NO_SLOT)
        connection_release();
    return (struct resize){slot == NO_SLOT ? NULL : memory, slot};
}

void resize_end(struct resize resize, const void *block, bool is_freed)
{
    if (is_freed)
        blocks_bury(resize.memory, resize.slot, block);
    else
        blocks_reattach(resize.slot, block);
    connection_release();
}

void bury_block(const void *block)
{
    struct resize resize = resize_begin(block);
    if (resize.memory)
        resize_end(resize, block, true);
}

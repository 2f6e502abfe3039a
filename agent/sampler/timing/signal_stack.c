#include "sampler/timing/signal_stack.h"

#include "common/common.h"
#include "sampler/base/libc.h"
#include "sampler/timing/sampling_signal.h"

enum {
    /* What our handler takes, and what a handler of the program's is expected to. */
    HANDLER_SIZE = 3 * 1024,
    PROGRAM_HANDLER_SIZE = 8 * 1024,
};

/* The signal that we add to the masks of handlers with SA_ONSTACK, and where we have. */
static _Atomic int held_off;
static bool was_added[NSIG];

int signal_stack_set_action(int number, const struct sigaction *action, struct sigaction *old)
{
    int ours = held_off;
    if (!ours || number <= 0 || number >= NSIG)
        return real_functions()->sigaction(number, action, old);
    struct sigaction masked = action ? *action : (struct sigaction){0};
    bool adds = masked.sa_flags & SA_ONSTACK && sigismember(&masked.sa_mask, ours) == 0;
    if (adds)
        sigaddset(&masked.sa_mask, ours);
    if (real_functions()->sigaction(number, action ? &masked : NULL, old) != 0)
        return -1;
    if (old && was_added[number])
        sigdelset(&old->sa_mask, ours);
    if (action)
        was_added[number] = adds;
    return 0;
}

static void hold_off_during_handlers(void)
{
    int none = 0;
    if (!sees_calls() || !atomic_compare_exchange_strong(&held_off, &none, sampling_signal))
        return;
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (real_functions()->sigaction(number, NULL, &action) == 0 && action.sa_flags & SA_ONSTACK)
            signal_stack_set_action(number, &action, NULL);
    }
}

/* Changes `current` to our stack if it is none, or too small. */
static bool stand_in(stack_t *current)
{
    size_t needed = signal_frame_size() + HANDLER_SIZE;
    if (current->ss_size >= needed) {
        if (current->ss_size < 2 * needed + PROGRAM_HANDLER_SIZE)
            hold_off_during_handlers();
        return false;
    }
    if (!stand_in_stack_make(reserve_memory))
        return false;
    stand_in_stack_replace(current);
    return true;
}

bool signal_stack_provide(char **stack, stack_t *current)
{
    if (!stand_in_stack)
        stand_in_stack = *stack;
    bool changes = stand_in(current);
    if (stand_in_stack)
        *stack = stand_in_stack;
    return changes;
}

int signal_stack_set(const stack_t *stack, stack_t *old)
{
    return stand_in_sigaltstack(real_functions()->sigaltstack, sampling_signal ? stand_in : NULL,
                                stack, old);
}

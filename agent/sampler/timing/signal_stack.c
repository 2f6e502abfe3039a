#include "sampler/timing/signal_stack.h"

#include "common/common.h"
#include "sampler/base/libc.h"
#include "sampler/timing/sampling_signal.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum {
    /* The program's own handlers with SA_ONSTACK get to run on it too, so it is generous. */
    STACK_SIZE = 512 * 1024,
    GUARD_SIZE = 64 * 1024,
    /* What our handler takes, and what a handler of the program's is expected to. */
    HANDLER_SIZE = 3 * 1024,
    PROGRAM_HANDLER_SIZE = 8 * 1024,
    /* The kernel's signal frame with AVX-512, for kernels that do not state its size. */
    USUAL_FRAME_SIZE = 3632,
    AUXILIARY_FRAME_SIZE = 51, /* AT_MINSIGSTKSZ */
};

static __thread char *own_stack __attribute__((tls_model("initial-exec")));
/* What the program believes it has, while it has ours. */
static __thread stack_t hidden __attribute__((tls_model("initial-exec")));

/* The signal that we add to the masks of handlers with SA_ONSTACK, and where we have. */
static _Atomic int held_off;
static bool was_added[NSIG];

static size_t room_for_ours(void)
{
    size_t frame = getauxval(AUXILIARY_FRAME_SIZE);
    return (frame ? frame : USUAL_FRAME_SIZE) + HANDLER_SIZE;
}

static bool is_ours(const stack_t *stack)
{
    return own_stack && stack->ss_size && stack->ss_sp == own_stack + GUARD_SIZE;
}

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
    size_t needed = room_for_ours();
    if (current->ss_size >= needed) {
        if (current->ss_size < 2 * needed + PROGRAM_HANDLER_SIZE)
            hold_off_during_handlers();
        return false;
    }
    if (!own_stack && (own_stack = reserve_memory(GUARD_SIZE + STACK_SIZE)))
        mprotect(own_stack, GUARD_SIZE, PROT_NONE);
    if (!own_stack)
        return false;
    hidden = current->ss_size ? *current : (stack_t){.ss_flags = SS_DISABLE};
    *current = (stack_t){.ss_sp = own_stack + GUARD_SIZE, .ss_size = STACK_SIZE};
    return true;
}

bool signal_stack_provide(char **stack, stack_t *current)
{
    if (!own_stack)
        own_stack = *stack;
    bool changes = stand_in(current);
    if (own_stack)
        *stack = own_stack;
    return changes;
}

char *signal_stack_own(void)
{
    return own_stack;
}

void signal_stack_release(void)
{
    stack_t current;
    if (!own_stack || real_functions()->sigaltstack(NULL, &current) != 0 ||
        (is_ours(&current) && real_functions()->sigaltstack(&hidden, NULL) != 0))
        return;
    munmap(own_stack, GUARD_SIZE + STACK_SIZE);
    own_stack = NULL;
}

/* The kernel judges the program's stack first. Our signal waits until it is known to fit. */
static int set_and_stand_in(const stack_t *stack, stack_t *old)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    real_functions()->pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = real_functions()->sigaltstack(stack, old);
    int saved = errno;
    stack_t current;
    if (result == 0 && real_functions()->sigaltstack(NULL, &current) == 0 && stand_in(&current))
        real_functions()->sigaltstack(&current, NULL);
    real_functions()->pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = saved;
    return result;
}

int signal_stack_set(const stack_t *stack, stack_t *old)
{
    stack_t was_hidden = hidden;
    int result = stack && sampling_signal ? set_and_stand_in(stack, old)
                                          : real_functions()->sigaltstack(stack, old);
    if (result == 0 && old && is_ours(old)) {
        was_hidden.ss_flags |= was_hidden.ss_size ? old->ss_flags & SS_ONSTACK : 0;
        *old = was_hidden;
    }
    return result;
}

/*
 * An alternate signal stack of ours, for a thread that has none or one too small for our signal.
 * The program does not see it: sigaltstack() goes on showing the stack that the program has set.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

enum {
    /* With a guard. The program's handlers with SA_ONSTACK run on it too, so it is generous. */
    STAND_IN_STACK_SIZE = 576 << 10
};

typedef int sigaltstack_function(const stack_t *stack, stack_t *old);

/* The calling thread's mapping, or NULL. It may be set to one that an ended thread has left. */
extern __thread char *stand_in_stack __attribute__((tls_model("initial-exec")));

/* What the kernel puts on the stack for one signal. It uses the C library. */
size_t signal_frame_size(void);

/* Makes the calling thread's mapping, unless it has one. */
bool stand_in_stack_make(void *(*reserve)(size_t size));
/* Changes `current` to ours, which must have been made. The caller installs it. */
void stand_in_stack_replace(stack_t *current);
/* Gives the thread the program's stack back and unmaps ours, unless it is in use. */
void stand_in_stack_release(sigaltstack_function *real);

/*
 * As sigaltstack(), for the program. If `stand_in` is given, it gets a stack that the kernel has
 * accepted, and says whether it has replaced that.
 */
int stand_in_sigaltstack(sigaltstack_function *real, bool (*stand_in)(stack_t *current),
                         const stack_t *stack, stack_t *old);

/*
 * Makes sure that our signal finds room on a thread's alternate stack.
 *
 * A thread without one gets ours, since its usual stack may be too full. So does one whose own
 * cannot hold our signal. The program sees neither. On a stack that can hold one signal but not
 * two, our signal is kept from interrupting the program's handlers.
 */
#pragma once

#include "common/stand_in_stack.h"

/*
 * `stack` is where a stack of ours is kept from one thread to the next, or NULL at first. Changes
 * `current` to that if the calling thread needs it; the caller then installs it.
 */
bool signal_stack_provide(char **stack, stack_t *current);

/* As sigaltstack() and sigaction(), for the program. */
int signal_stack_set(const stack_t *stack, stack_t *old);
int signal_stack_set_action(int number, const struct sigaction *action, struct sigaction *old);

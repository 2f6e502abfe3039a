/*
 * Python 3.11 needs no C stack for a call, unless it has an evaluator, and older ones need more
 * with it. So that recursion goes as deep as without the hooks, it goes on on a further stack.
 */
#pragma once

#include <stdbool.h>

/* Whether half of the present stack is used. */
bool is_stack_low(void);
void run_with_more_stack(void (*function)(void *argument), void *argument);

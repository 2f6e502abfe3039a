/*
 * What the profiler needs of an architecture. Its assembly file has all of these.
 *
 * The compiler puts a hook's call where any register can be in use, so a hook keeps every one. Its
 * stub saves the integer registers, and the C that it calls is compiled to touch no others.
 */
#pragma once

#include "coreclr/method.h"

/* What the runtime calls. They lead to open_call(), close_calls() and replace_call(). */
void enter_stub(void);
void leave_stub(void);
void tail_call_stub(void);

/* Runs code that may use vector registers, such as the C library, from a hook. */
void call_keeping_vectors(void (*function)(const void *argument), const void *argument);

/* An empty method, as the runtime would compile it with hooks, or for NULL without. */
void empty_method(const struct method *method);

/*
 * What every library that runs in a target needs: memory, variables, /proc and the loader.
 *
 * Unless it says otherwise, a function here uses of the C library only the bare wrappers of system
 * calls. So it may run in a signal handler or a hook, and no thread can be cancelled in it.
 */
#pragma once

#include "abi/agent.h"

#include <sys/types.h>

#define EXPORTED __attribute__((visibility("default")))

pid_t own_thread_id(void);
/* Private, zeroed, and backed only where touched. NULL on failure. */
void *reserve_memory(size_t size);
void nap(void);

/* The value of an environment variable, or NULL. Always NULL in a privileged program. */
const char *variable_named(const char *name);
/* Exactly `size` bytes after a label, such as "\nState:\t", in a status file. */
bool proc_read_text(const char *path, const char *label, char *value, size_t size);
/* The number after a label, such as "\nThreads:\t", in a status file. */
bool proc_read_number(const char *path, const char *label, uint64_t *number);

/* These two use more of the C library, but may run in a signal handler. */

/* In nanoseconds. */
uint64_t time_on(clockid_t clock);
/* Whether this is the python command, and not a program that embeds the interpreter. */
bool program_is_python(void);

/* These two use the loader. */

/* The definition that ours stands in front of. */
void *find_real(const char *name);
/* As pthread_atfork() for the child. */
bool call_after_fork(void (*function)(void));

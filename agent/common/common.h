/*
 * What every library that runs in a target needs: memory, and the way to the stackwell process.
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
/* False if the variable holds none. */
bool invitation_read(const char *variable, struct agent_invitation *invitation);

/* Makes and maps memory to pass in a hello. Gives its descriptor, or a negated errno. */
int shared_memory_make(const char *name, size_t size, void **memory);
/* Its two halves. The second replaces what is at `place`, unless that is NULL; NULL on failure. */
int shared_file_make(const char *name, size_t size);
void *shared_file_map(int file, size_t size, void *place);
/*
 * Completes the hello with who we are, and sends it with the memory's file and, unless that is -1,
 * our /proc/self/maps. Never blocks, and waits for no answer. Gives 0 or a negated errno.
 */
int say_hello(const struct agent_invitation *invitation, struct agent_hello hello, int file,
              int maps);
/* Wakes the stackwell process. Gives 0 or a negated errno. */
int knock(const struct agent_invitation *invitation);
/* As by Ctrl-Z or a debugger, so that waiting for it is in vain. It reads a file of /proc. */
bool recorder_is_stopped(void);

/* The number after a label, such as "\nThreads:\t", in a status file. */
bool proc_read_number(const char *path, const char *label, uint64_t *number);

/* These two use the loader. */

/* The definition that ours stands in front of. */
void *find_real(const char *name);
/* As pthread_atfork() for the child. */
bool call_after_fork(void (*function)(void));

/*
 * The way to the stackwell process: its invitation, the memory to share, and the hello that passes
 * it. As in common.h, all of this may run in a signal handler or a hook.
 */
#pragma once

#include "common/common.h"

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
/* The same on a connection that the stackwell process has made, unless that is -1. */
int say_hello_on(int channel, const struct agent_invitation *invitation, struct agent_hello hello,
                 int file, int maps);
/* Wakes the stackwell process. Gives 0 or a negated errno. */
int knock(const struct agent_invitation *invitation);
/* As by Ctrl-Z or a debugger, so that waiting for it is in vain. It reads a file of /proc. */
bool recorder_is_stopped(void);

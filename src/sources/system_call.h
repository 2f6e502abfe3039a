/* What the number and arguments of a system call say about the thread that is in it. */
#pragma once

#include "process/thread_files.h"
#include "profile/wait.h"
#include "runtimes/python/interpreter.h"

/* What a thread that is asleep in the call waits for. `python` is of its process. */
enum wait system_call_wait(const struct system_call *call, const struct known_python *python);
/* The address of the futex that it waits on, or 0. */
uint64_t system_call_futex(const struct system_call *call);

/* Whether the call has had no effect if it fails with EINTR, and so can be made again. */
bool system_call_can_restart(const struct system_call *call);

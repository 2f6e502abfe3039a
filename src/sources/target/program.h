/* What can be told about a command from its file, before it runs. */
#pragma once

#include <stdbool.h>

enum program_kind {
    PROGRAM_ORDINARY, /* also one that cannot be found or read */
    PROGRAM_STATIC,
    PROGRAM_PRIVILEGED, /* it gains a user, a group or capabilities as it starts */
    PROGRAM_FOREIGN,    /* for another architecture than ours */
};

/* The file that execvp() would run, or NULL. The caller frees it. */
char *program_path(const char *name);
/* `name` is looked up in the same way. A script counts as its interpreter. */
enum program_kind program_kind_of(const char *name);
/* A guess, from its name, its arguments and whether it is a script. */
bool command_may_run_interpreter(char *const *command);

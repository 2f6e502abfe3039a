/*
 * The text of PROPERTY_COMMAND, which says what was recorded: a command line as a shell would take
 * it, "NAME (pid N)" for each running process, or one of the two below.
 */
#pragma once

#include "base/buffer.h"

#define COMMAND_OF_MACHINE "all processes"
#define COMMAND_OF_CGROUP "cgroup " /* and its path */

/* `words` ends with NULL. */
void command_add_words(struct buffer *command, char *const *words);

/* Arguments can hold secrets, so this is all that most outputs get. The caller frees it. */
char *command_without_arguments(const char *command);

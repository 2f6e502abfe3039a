/* Arranges for the runtime of a command to list its generated code, and clears up afterwards. */
#pragma once

#include "runtimes/jit/leftovers.h"
#include "runtimes/runtime.h"

struct preparation {
    VECTOR(char *) arguments; /* the command to run, with a NULL after it; borrowed */
    struct buffer variables;  /* for its environment: "NAME=VALUE", each with a NUL */
    char *program;            /* its file, without links, or "" */
    struct buffer script;     /* the beginning of that file or of a shell script that it is given */
    char *folder;             /* a temporary one, if it was asked for */
    struct leftovers leftovers;
};

/* `program` is the file that the command names, or NULL. Any other command is left as it is. */
void preparation_init(struct preparation *preparation, char *const *command, const char *program);
/* Call it when the command has its process, and before it runs. */
void preparation_watch(struct preparation *preparation, int32_t pid);
/* Call it when the command has ended. A zeroed one needs nothing. */
void preparation_free(struct preparation *preparation);

/* For the runtimes. */
bool preparation_mentions(const struct preparation *preparation, const char *text);
void preparation_set(struct preparation *preparation, const char *name, const char *value);
/* Puts an option before the command's own arguments. */
void preparation_insert(struct preparation *preparation, const char *option);
/* One in which any user's files can be made and mapped as code. False if there is no such place. */
bool preparation_make_folder(struct preparation *preparation);
/* Puts a file that anyone can read into that folder. */
bool preparation_add_file(const struct preparation *preparation, const char *name,
                          const char *text);
/* Whether the runtime can write its perf map, which is then removed in the end. */
bool preparation_expect_perf_map(struct preparation *preparation);

/* Decides whether a file that a profile names may be shown as source. */
#pragma once

#include "base/error.h"
#include "process/root.h"

/* Those who must all be able to read a file that is not public. */
struct audience {
    VECTOR(const struct identity *) members;
    bool is_anyone;        /* a member is not known, so only public files will do */
    bool only_source_code; /* the text is passed on, so a public file too must look like that */
};

/* A descriptor for reading, or -1. `error->number` is ENOENT if there is no such file. */
int source_open(const struct root *root, const struct audience *audience, const char *path,
                struct error *error);

/* Such as .c or .py. */
bool has_source_ending(const char *path);

/* The text of one source file: all of it from the disk, or the lines that a profile has kept. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "profile/profile.h"

#include <sys/stat.h>

/* A zeroed one has no lines. */
struct source_file {
    char *path;        /* where it was found */
    const char *doubt; /* a sentence, if it is only on the user's word that it is the right text */
    uint32_t line_count;

    /* From the disk */
    struct stat status;
    uint64_t version; /* see source_version_of() */
    line_texts lines;
    struct buffer text;

    /* Or else */
    const struct profile *keeper;
    const char *kept_path;
};

/* These fill a zeroed file, which a failure leaves so. */
bool source_file_load(struct source_file *file, int descriptor, const char *path,
                      struct error *error);
/* False if no line is kept. Borrows the profile, which has interned the path. */
bool source_file_from_profile(struct source_file *file, const struct profile *profile,
                              const char *path);
void source_file_free(struct source_file *file);

/* Without its ending, not escaped for any output, and maybe not UTF-8. NULL if it has none such. */
const char *source_file_line(const struct source_file *file, uint64_t number);

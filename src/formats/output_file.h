/*
 * A file that appears under its name only when it is published, in one step.
 *
 * Standard output ("-"), devices and pipes cannot be replaced, and are written in place.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct file_owner {
    uid_t uid;
    gid_t gid;
};

struct output_file_options {
    bool is_recording;              /* only its owner may read it; what it replaces is kept */
    const struct file_owner *owner; /* NULL for ourselves */
};

struct output_file {
    const char *name; /* for messages */
    int descriptor;   /* also readable, unless `in_place` */
    bool in_place;

    int folder; /* held open, so that a change to the path cannot redirect the file */
    char *path, *final_name, *temporary_name;
    bool keeps_old, published;
};

/* Fails now if the file could not be published later. */
struct output_file *output_file_open(const char *path, const struct output_file_options *options,
                                     struct error *error);
/* A file that was not published leaves no trace. */
void output_file_free(struct output_file *file);

/* Gives the file its name, and an older recording NAME.old. Writing may go on afterwards. */
bool output_file_publish(struct output_file *file, struct error *error);

/* A hidden name for what is not published yet. The caller frees it. */
char *new_temporary_name(void);

/* Fails if writing or publishing would destroy an input, of which "-" is standard input. */
bool output_file_check_spares(const struct output_file *file, const char *input,
                              struct error *error);
bool output_files_collide(const struct output_file *a, const struct output_file *b);

/*
 * A file that appears under its name only when it is published, in one step. output_place.h says
 * which name that is.
 *
 * Standard output ("-"), devices and pipes cannot be replaced, and are written in place.
 */
#pragma once

#include "base/error.h"
#include "io/output_place.h"

struct output_file_options {
    bool is_recording;              /* only its owner may read it; what it replaces is kept */
    bool is_new;                    /* its name is of our own choosing, and replaces nothing */
    const struct file_owner *owner; /* NULL for ourselves */
};

struct output_file {
    const char *name; /* for messages */
    int descriptor;   /* also readable, unless `in_place` */
    bool in_place;
    struct output_place place; /* unless `in_place` */

    char *path, *temporary_name;
    bool is_recording;
};

/* Fails now if the file could not be published later, or if it would replace a program. */
struct output_file *output_file_open(const char *path, const struct output_file_options *options,
                                     struct error *error);
/* A file that was not published leaves no trace. */
void output_file_free(struct output_file *file);

/*
 * Gives the file its name. Writing may go on afterwards. Done again, it brings back a file that
 * has been removed meanwhile.
 */
bool output_file_publish(struct output_file *file, enum run_outcome outcome, struct error *error);
/* Where a published file is. */
const char *output_file_location(const struct output_file *file);
/* Removes a published file, unless another has its name by now. */
void output_file_withdraw(struct output_file *file);

/* Makes it empty for a later version, which takes the place of any that was published. */
bool output_file_restart(struct output_file *file, struct error *error);
/* Gives it the contents of another file, and that file's position for writing. */
bool output_file_adopt(struct output_file *file, const struct output_file *source,
                       struct error *error);

/* Fails if writing or publishing would destroy an input, of which "-" is standard input. */
bool output_file_check_spares(const struct output_file *file, const char *input,
                              struct error *error);
bool output_files_collide(const struct output_file *a, const struct output_file *b);

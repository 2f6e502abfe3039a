/* The outputs of one command, each with its format. A zeroed list is empty. */
#pragma once

#include "convert/output_file.h"
#include "formats/format.h"

struct output {
    const struct format *format;
    const char *name;         /* for messages; borrowed */
    struct output_file *file; /* NULL for a folder */
    struct output_folder *folder;
    struct writer_options options;
    bool is_written;
};

typedef VECTOR(struct output) output_list;

/* What the command line asks for. */
struct output_request {
    text_list paths;
    const char *format;             /* from --to; NULL to go by each path's ending */
    const struct file_owner *owner; /* NULL for ourselves */
    const char *ctf_folder;         /* from --to-ctf: one more output, whatever its name */
    const char *extra_path;         /* one more output, by its ending whatever `format` is */
    const char *unlisted;           /* one of `paths` that a summary is not to name */
    bool only_addresses;            /* no output has names, and no summary is wanted */
    struct writer_options options;
};

/* Opens them all, so that a bad one fails before any work. Free the list even then. */
bool output_list_open(output_list *outputs, const struct output_request *request,
                      struct error *error);
void output_list_free(output_list *outputs);

/* Fails if an output would destroy this input, of which "-" is standard input. It may be NULL. */
bool output_list_check_spares(const output_list *outputs, const char *input, struct error *error);

/* Adds a warning if the output has to give way to what has its name. */
bool output_publish(struct output *output, enum run_outcome outcome, remark_list *warnings,
                    struct error *error);
/* NULL for one that is written in place. */
const struct output_place *output_place_of(const struct output *output);
/* Where it is once it has been written. */
const char *output_location(const struct output *output);

/* Chooses the lines of a source file that go with a profile: the sampled ones, in their context. */
#pragma once

#include "process/source/file.h"

/* A line that is on some stack, or on which such a function starts. */
struct source_mark {
    const char *file;
    function_id function;
    uint32_t line;
    double share;
    uint64_t order; /* while they are sorted */
};

struct marked_file {
    const char *path;
    const struct source_mark *marks; /* by function and line */
    size_t count;
    double share; /* the largest */
};

struct marked_files {
    VECTOR(struct marked_file) files; /* by share, and then by path */
    VECTOR(struct source_mark) marks;
};

/* `shares` is by frame, and one that is negative leaves its frame out. NULL takes every frame. */
struct marked_files marked_files_of(const struct profile *profile, const double *shares);
void marked_files_free(struct marked_files *marked);

enum excerpt_kind {
    EXCERPT_FOR_PAGE, /* exactly what web/page/source_view.js lists */
    EXCERPT_FOR_ALL,  /* also what a terminal shows */
};

typedef VECTOR(struct kept_line) line_list;

/* Replaces the list, in ascending order. The texts are the file's. */
void excerpt_choose(const struct profile *profile, const struct marked_file *marked,
                    const struct source_file *file, enum excerpt_kind kind, line_list *lines);

/* Guesses where the function that starts at `definition`, and includes line `known`, ends. */
uint64_t last_line_of_function(const struct source_file *file, uint64_t definition, uint64_t known);

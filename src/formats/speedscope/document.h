/*
 * What a speedscope file says, with the samples of each profile added up by stack. Frames may come
 * last in the file, so stacks are of their positions. A zeroed document is empty.
 */
#pragma once

#include "base/string_pool.h"
#include "io/input.h"

#define SPEEDSCOPE_DAMAGED "Check that the file is whole, and that speedscope opens it."

struct listed_frame {
    const char *name, *file;
    uint32_t line, column;
};

/* Path 0 is the empty stack. A path comes after its parent. */
struct listed_path {
    uint32_t parent, frame;
};

struct path_sum {
    uint32_t path;
    uint64_t samples;
    long double weight;
};

struct listed_profile {
    const char *name, *unit;
    size_t first_sum, end_sum;
};

struct document {
    struct string_pool strings;
    bool is_ours;
    VECTOR(struct listed_frame) frames;
    VECTOR(struct listed_path) paths;
    VECTOR(struct path_sum) sums;
    VECTOR(struct listed_profile) profiles;
};

void document_free(struct document *document);
bool document_read(struct document *document, struct input *input, struct error *error);

/* What an output shows for one level of a stack. It borrows the strings of the profile. */
#pragma once

#include "base/buffer.h"
#include "profile/layer.h"

struct caption {
    function_id function; /* 0 for the root and for a process */
    const char *name;
    const char *file; /* of `line` if there is one, or else of the function */
    uint32_t line;    /* 0 without --lines */
    bool inlined;
    bool is_hidden; /* only in paths that keep such levels */
    enum layer layer;
    const char *origin; /* the function's, if it takes that to tell it from another; or NULL */
};

typedef VECTOR(struct caption) caption_list;

struct caption caption_of_location(const struct profile *profile, const struct location *location,
                                   bool inlined, bool lines);
/* The caption's position in the list, to which it is added if it is new. */
uint32_t caption_intern(caption_list *captions, struct hash_index *index,
                        const struct caption *caption);

/*
 * "name", "name (file.py)", "name (file:line)" or "name (in module)", not yet escaped for any
 * output.
 */
void describe_caption(struct buffer *text, const struct caption *caption);
/* "name", or with --lines "name (file:line)", for where the module is shown beside it. */
void describe_name_and_line(struct buffer *text, const struct caption *caption);
/* "/path/file:line": the caption's line, or else where its function is defined. May add nothing. */
void describe_source(struct buffer *text, const struct profile *profile,
                     const struct caption *caption);

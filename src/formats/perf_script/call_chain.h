/*
 * Gathers the lines of one call chain, leaf first, and makes a stack of them.
 *
 * A long input repeats the same few thousand lines, so each is taken apart once and then found
 * by its text. A zeroed chain with the first two members set is ready.
 */
#pragma once

#include "base/map.h"
#include "profile/profile.h"

struct chain_link {
    uint32_t frame, source; /* positions in `known`; the source's plus one, or 0 */
};

struct call_chain {
    struct profile *profile; /* borrowed */
    bool keeps_addresses;    /* which makes many more distinct stacks */

    VECTOR(struct chain_link) links;
    VECTOR(struct known_line) known;
    struct hash_index index;
    struct arena texts;
    size_t text_size;
    struct map composite_frames; /* by the hash of their links */
    VECTOR(struct location) locations;
};

void call_chain_free(struct call_chain *chain);

/* Adds the line if it has been seen as a frame before. */
bool call_chain_add_known(struct call_chain *chain, const char *line, size_t length);
/* The line must start with an address. */
void call_chain_add_frame(struct call_chain *chain, const char *line);
/* For the frame that was added last. */
void call_chain_add_source(struct call_chain *chain, const char *line);

/* Leaves the chain empty. */
stack_id call_chain_take_stack(struct call_chain *chain);

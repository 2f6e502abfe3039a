/*
 * Gathers the lines of one call chain, leaf first, and makes a stack of them.
 *
 * A long input repeats the same few thousand lines, so each is taken apart once and then found
 * by its text, or without its address where that does not count. A zeroed chain with the first two
 * members set is ready.
 */
#pragma once

#include "base/map.h"
#include "formats/perf_script/words.h"
#include "profile/profile.h"

/* A text that is known as one of these says nothing of the others. */
enum line_kind {
    LINE_SOURCE,
    LINE_FRAME,
    LINE_TABBED_FRAME,
    LINE_SAMPLE_FRAME, /* all that follows the event in a sample's line */
};

struct chain_link {
    uint32_t frame;                  /* a position in `known` */
    uint32_t source : 31;            /* likewise plus one, or 0 */
    uint32_t has_callee_address : 1; /* that of the link before */
};

struct call_chain {
    struct profile *profile; /* borrowed */
    bool keeps_addresses;    /* which makes many more distinct stacks */

    VECTOR(struct chain_link) links;
    uint64_t latest_address;
    VECTOR(struct known_line) known;
    uint32_t latest; /* the position of the frame that was added last, plus one; or 0 */
    struct hash_index index;
    struct arena texts;
    size_t text_size;
    struct map composite_frames; /* by the hash of their links */
    /* Many lines differ only in their offsets, so these are worked out once. */
    struct map kinds;     /* plus one, by a module and whether the address is the kernel's */
    struct map functions; /* by the hash of a symbol, its module and its kind */
    VECTOR(struct location) locations;
};

void call_chain_free(struct call_chain *chain);

/* A frame's line must start with an address. A source line is for the frame before it. */
void call_chain_add(struct call_chain *chain, const char *line, enum line_kind kind);
/* The same for any text, but only if it is known as such a line. */
bool call_chain_add_known(struct call_chain *chain, struct word line, enum line_kind kind);
/*
 * Adds the lines with tabs at the start of a text, up to `limit`, for as long as each is what came
 * after the one before last time. It steps over them and their newlines, and returns their count.
 */
size_t call_chain_add_expected(struct call_chain *chain, struct word *text, size_t limit);

/* Leaves the chain empty. */
stack_id call_chain_take_stack(struct call_chain *chain);

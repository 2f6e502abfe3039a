/* Names addresses in one binary, at once, for the formats that hold nothing but addresses. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "symbols/symbols.h"
#include "unwind/table.h"

/* A zeroed one has no binary, and names every address by its module and offset. */
struct code_names {
    struct binary *binary;
    struct symbols *symbols;
    struct unwind_table *table; /* NULL for an unknown architecture */
};

/* Takes over the binary. */
struct code_names code_names_of(struct binary *binary);
void code_names_free(struct code_names *names);

/* Fills in the real function at an ELF address and those inlined into it, and gives their count. */
uint32_t code_names_look_up(struct code_names *names, struct profile *profile,
                            const struct frame *frame,
                            struct location locations[SOURCE_FRAMES_MAX]);

/*
 * How many of these ELF addresses do not come right after a call. Where they are return addresses
 * from a profile, that shows a binary to be another build. 0 for an unknown architecture.
 */
size_t count_false_returns(const struct binary *binary, const uint64_t *addresses, size_t count);

/* Opens the program that --exe names. The caller releases it. */
struct binary *open_exe(const char *path, struct error *error);

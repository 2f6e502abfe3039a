/* Reads the generated code of a running process, and learns its frames from the instructions. */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "process/procfs.h"
#include "unwind/architecture.h"

/* Fill in `pid`, and leave the rest zero. */
struct live_code {
    int32_t pid;
    struct map places;            /* by address */
    struct mapping_list mappings; /* only where the memory itself may not be read */
    uint64_t mappings_read_at;
};

void live_code_free(struct live_code *code);

/* Empty if it cannot be read. The caller frees the bytes. */
struct cursor live_code_read(struct live_code *code, uint64_t start, uint64_t size);

/*
 * These two are for code whose start and end are not known. Their results hold until the next call.
 */

/* Enough of the bytes before an address to tell whether it follows a call. */
struct cursor live_code_before(struct live_code *code, uint64_t address);
/* From the instructions that lead on to a return. Neither linked nor of any size, if none do. */
const struct frame_shape *live_code_shape(struct live_code *code,
                                          const struct architecture *architecture, uint64_t address,
                                          bool is_return);
/* Other code may be at the addresses that were examined. */
void live_code_forget_places(struct live_code *code);

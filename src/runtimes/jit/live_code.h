/*
 * Reads the generated code of a running process, and learns its frames from the instructions.
 *
 * What was read serves also the samples that are resolved after the code or the process is gone.
 */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "process/procfs.h"
#include "unwind/step_plan.h"
#include "unwind/table.h"

/* Fill in `pid`, and leave the rest zero. */
struct live_code {
    int32_t pid;
    uint64_t time; /* when its owner advances this, each place is compared with the memory again */
    struct map places;  /* by address */
    struct map windows; /* of the code around places, by block */
    struct arena rules;
    uint64_t first_time, time_spent; /* on following instructions */
    struct mapping_list mappings;    /* only where the memory itself may not be read */
    uint64_t mappings_read_at;
    uint64_t memfd_inode; /* of the latest one among them that was read, or 0 */
    int memfd;
};

void live_code_free(struct live_code *code);

/* Empty if it cannot be read. The caller frees the bytes. */
struct cursor live_code_read(struct live_code *code, uint64_t start, uint64_t size);

/* These are for code whose start and end are not known. Their results hold until the next call. */

/* The instruction before an address and a few from there on. Empty if they cannot be read. */
struct cursor live_code_excerpt(struct live_code *code, uint64_t address);
/*
 * For code that need not keep a frame pointer: from the instructions that lead on to a return
 * within `mapping`. It has no rules if none do, or if this has taken more than its share of the
 * time.
 */
struct step_attempt live_code_step(struct live_code *code, struct address_range mapping,
                                   uint64_t address, bool is_return);
/* From the instructions that lead on to a return. Neither linked nor of any size, if none do. */
const struct frame_shape *live_code_shape(struct live_code *code,
                                          const struct architecture *architecture, uint64_t address,
                                          bool is_return);
/* Other code may be at the addresses that were examined. */
void live_code_forget_places(struct live_code *code);

/* Whether these bytes were replaced by other code, and not just patched. False if unknown. */
bool live_code_has_replaced(struct live_code *code, struct cursor earlier);

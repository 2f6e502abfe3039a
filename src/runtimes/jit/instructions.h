/*
 * The instructions of a process's generated code: the causes of its samples, and what the profile
 * keeps of its hot functions.
 */
#pragma once

#include "base/map.h"
#include "profile/profile.h"

struct jit_piece;
struct jit_process;

/* A zeroed one is empty. */
struct jit_instructions {
    struct map causes;                /* of struct causes, by piece or by registered function */
    VECTOR(struct hot_place) waiting; /* for their frames' names */
    VECTOR(struct kept_piece) kept;
    size_t compared; /* the number of the process's pieces that those were compared with */
};

void jit_instructions_free(struct jit_instructions *instructions);

/* As causes_find(). Without a piece, the address may be in registered code. */
uint64_t jit_cause_of(struct jit_process *process, const struct jit_piece *piece, uint64_t address);

/* Has the profile keep the function of a frame, once that is named. `piece` may be NULL. */
void jit_keep_code(struct jit_process *process, frame_id frame, struct jit_piece *piece,
                   uint64_t time);
/* Call it when frames have got their names. */
void jit_keep_named_code(struct jit_process *process);
/* After a renewal of the profile. */
void jit_instructions_forget_ids(struct jit_instructions *instructions);

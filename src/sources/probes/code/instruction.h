/* What an instruction of this machine means for placing a probe on it, or after it. */
#pragma once

#include "base/cursor.h"

enum probe_flow {
    GOES_ON,
    GOES_TO_CALLEE,
    GOES_EITHER_WAY,
    GOES_AWAY, /* by a jump */
    GOES_BACK, /* to the caller */
    GOES_NOWHERE,
};

struct probe_instruction {
    uint64_t address;
    uint64_t target; /* of a direct call or jump; otherwise 0 */
    uint8_t size;    /* 0 if no compiler would have made these bytes */
    uint8_t flow;
    bool takes_probe; /* every kernel accepts one here, and runs the instruction correctly */
    bool is_emulated; /* by the kernel, which otherwise has to single-step it */
    bool is_padding;  /* it does nothing at all */
    bool is_addition; /* as before the jump of a switch */
    /* It takes no time to speak of, and its effect on the stack pointer is known. */
    bool can_be_passed;
    bool sets_frame_pointer;
    int32_t stack_change;
};

struct probe_instruction probe_instruction_at(struct cursor code, uint64_t address);
/*
 * The target, if the bytes at an address read as a direct call or jump, whether or not an
 * instruction starts there. Otherwise 0. It is quick enough for each byte of a file.
 */
uint64_t apparent_target(struct cursor code, uint64_t address, bool *is_call, bool *is_short);
/* Whether the instruction before a return address seems to be a direct call. */
bool follows_direct_call(struct cursor code, uint64_t address);

/* What a call leaves on the stack. */
extern const unsigned return_slot_size;

/*
 * Puts calls of the hooks into a method's body:
 *
 *     frame = enter(argument);
 *     try { the body, with "result = ...; leave" for each return } fault { leave(frame); }
 *     leave(frame);
 *     return result;
 *
 * A tail call cannot be made from a protected block. So a body with one gets no such block, and is
 * left before each return and each tail call.
 */
#pragma once

#include "abi/dotnet_il.h"

/* It is called as a managed function, which saves the way out of the runtime and back. */
typedef uintptr_t il_hook(uintptr_t argument);

struct il_plan {
    il_hook *enter, *leave, *leave_for_tail_call;
    uint32_t argument;
    uint32_t hook_signature; /* its token */
    uint32_t locals;         /* the token of the old ones, then the frame, then any result */
    uint16_t frame_local;
    bool has_result;
    /* Whether a last call of this token must stay a tail call, though it lacks the prefix. */
    bool (*needs_tail_call)(void *context, uint32_t callee);
    void *context;
};

/* The runtime's COR_IL_MAP, by which stack traces keep their lines. */
struct il_place {
    uint32_t old_offset, new_offset;
    int32_t is_accurate;
};

struct il_rewritten {
    uint8_t *bytes; /* with the header */
    struct il_place *places;
    uint32_t size, place_count;
    bool has_tail_calls;
};

/* False if the body makes no sense, or memory runs out. Free the result in either case. */
bool il_rewrite(const struct il_body *body, const struct il_plan *plan,
                struct il_rewritten *result);
void il_rewritten_free(struct il_rewritten *result);

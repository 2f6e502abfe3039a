#include "coreclr/instrumenting.h"

#include "coreclr/metadata.h"
#include "coreclr/tracer.h"

#include <stdlib.h>
#include <string.h>

enum {
    LOCALS_SIGNATURE = 0x07,
    TYPE_VOID = 0x01,
    TYPE_NATIVE_INT = 0x18,
    LOCALS_MAX = 0xfff0,
    CHAIN_MAX = 64,
};

struct subject {
    struct definition definition;
    struct com_object *metadata;
};

/* The methods that a call leads to by last calls alone. */
struct chain {
    uint32_t rows[CHAIN_MAX];
    size_t count;
};

static void extend(struct chain *chain, uint32_t row)
{
    for (size_t i = 0; i < chain->count; i++)
        if (chain->rows[i] == row)
            return;
    if (row && chain->count < CHAIN_MAX)
        chain->rows[chain->count++] = row;
}

/*
 * The compiler turns a last call into a jump, and a recursion of those may be deeper than the
 * stack allows. Other last calls can become real ones.
 */
static bool is_tail_recursion(void *context, token callee)
{
    const struct subject *subject = context;
    struct chain chain = {0};
    extend(&chain, metadata_callee(subject->metadata, callee));
    for (size_t i = 0; i < chain.count; i++) {
        if (chain.rows[i] == subject->definition.row)
            return true;
        struct il_body body;
        if (!runtime_body((struct definition){subject->definition.module, chain.rows[i]}, &body))
            continue;
        for (struct il_instruction next = {0}; il_next(&body, &next);)
            if (il_is_last_call(&body, &next))
                extend(&chain, metadata_callee(subject->metadata, il_callee(&body, &next)));
    }
    return false;
}

/* A number of a signature is big-endian, and its first bits tell its size. */
static uint8_t *put_count(uint8_t *next, uint32_t count)
{
    int size = count < 0x80 ? 1 : count < 0x4000 ? 2 : 4;
    count |= size == 4 ? 0xc0000000 : size == 2 ? 0x8000 : 0;
    while (size--)
        *next++ = (uint8_t)(count >> 8 * size);
    return next;
}

static bool add_locals(const struct subject *subject, token old, struct il_plan *plan)
{
    static const uint8_t none[] = {LOCALS_SIGNATURE, 0};
    struct dotnet_blob types =
        old ? metadata_signature(subject->metadata, old) : (struct dotnet_blob){none, sizeof none};
    struct dotnet_blob method =
        metadata_method_facts(subject->metadata, subject->definition.row).signature;
    if (!types.bytes || !method.bytes)
        return false;
    uint32_t count = dotnet_signature_locals(&types);
    struct dotnet_blob result = dotnet_signature_result(method);
    uint8_t *bytes =
        result.size && count < LOCALS_MAX ? malloc(types.size + result.size + 6) : NULL;
    if (!bytes)
        return false;
    plan->frame_local = (uint16_t)count;
    plan->has_result = *result.bytes != TYPE_VOID;
    *bytes = LOCALS_SIGNATURE;
    uint8_t *next = put_count(bytes + 1, count + 1 + plan->has_result);
    next = mempcpy(next, types.bytes, types.size);
    *next++ = TYPE_NATIVE_INT;
    next = mempcpy(next, result.bytes, plan->has_result ? result.size : 0);
    plan->locals = metadata_add_signature(subject->definition.module,
                                          (struct dotnet_blob){bytes, (uint32_t)(next - bytes)});
    free(bytes);
    return plan->locals;
}

bool instrument(struct definition definition, struct method *method, struct com_object *control)
{
    /* A static method with one parameter: its result, and then that. */
    static const uint8_t hook[] = {0, 1, TYPE_NATIVE_INT, TYPE_NATIVE_INT};
    struct subject subject = {definition, metadata_open(definition.module)};
    if (!subject.metadata)
        return false;
    struct il_plan plan = {
        .enter = method->resumes ? tracer_resume : tracer_enter,
        .leave = tracer_leave,
        .leave_for_tail_call = tracer_leave_for_tail_call,
        .argument = method->id,
        .hook_signature =
            metadata_add_signature(definition.module, (struct dotnet_blob){hook, sizeof hook}),
        .needs_tail_call = is_tail_recursion,
        .context = &subject,
    };
    struct il_body body;
    struct il_rewritten rewritten = {0};
    bool is_given = plan.hook_signature && runtime_body(definition, &body) &&
                    add_locals(&subject, body.locals, &plan) &&
                    il_rewrite(&body, &plan, &rewritten) && runtime_give_body(control, &rewritten);
    method->has_tail_calls = rewritten.has_tail_calls;
    il_rewritten_free(&rewritten);
    com_release(subject.metadata);
    return is_given;
}

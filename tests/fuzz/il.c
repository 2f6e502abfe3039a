/* The body of a .NET method, the signatures that go with it, and a table of inlining. */
#include "fuzz.h"

#include "abi/dotnet_signature.h"
#include "coreclr/il_rewriter.h"
#include "coreclr/inlining_table.h"

#include <stdlib.h>

static bool is_odd(void *context, uint32_t callee)
{
    (void)context;
    return callee & 1;
}

static bool starts_instruction(const struct il_body *body, int64_t offset)
{
    for (struct il_instruction next = {0}; next.start < offset && il_next(body, &next);)
        if (next.start == offset)
            return true;
    return false;
}

/* What is written can be read again to its end, and branches only to its instructions. */
static void check(const struct il_rewritten *rewritten, uint32_t clause_count)
{
    struct il_body body;
    if (!il_read_body(rewritten->bytes, rewritten->size, &body) ||
        body.clause_count != clause_count + !rewritten->has_tail_calls)
        abort();
    struct il_instruction next = {0};
    while (il_next(&body, &next))
        if (il_target_count(&body, &next) && !starts_instruction(&body, il_target(&body, &next, 0)))
            abort();
    if (next.end != body.code_size)
        abort();
}

static void ignore_pair(void *context, uint32_t inlined_row, uint32_t inliner_row)
{
    (void)context, (void)inlined_row, (void)inliner_row;
}

void fuzz_il(struct cursor bytes)
{
    inlining_table_visit((struct inlining_table){bytes.bytes, (uint32_t)bytes.size, bytes.size & 1},
                         ignore_pair, NULL);
    struct dotnet_blob blob = {bytes.bytes, (uint32_t)bytes.size};
    struct dotnet_blob result = dotnet_signature_result(blob);
    dotnet_signature_generic_type(blob);
    dotnet_signature_locals(&blob);
    struct il_body body;
    if (!il_read_body(bytes.bytes, bytes.size, &body))
        return;
    struct il_plan plan = {.has_result = result.size && *result.bytes & 1,
                           .needs_tail_call = is_odd};
    struct il_rewritten rewritten;
    if (il_rewrite(&body, &plan, &rewritten))
        check(&rewritten, body.clause_count);
    il_rewritten_free(&rewritten);
}

#include "capture/calls/findings.h"

#include "base/system.h"
#include "base/text.h"
#include "capture/calls/runtimes.h"

#include <ctype.h>

#define BUILD_REMEDY                                                                               \
    "Compile the code to be counted with -finstrument-functions, or with -pg. To profile it as "   \
    "it is, use `stackwell record`."
#define LOAD_REMEDY                                                                                \
    "Link it dynamically, and let it keep LD_PRELOAD and " CALLS_VARIABLE                          \
    ": put `stackwell trace --` after env -i, sudo or a container's command. The hooks also need " \
    "Unix sockets, and no ulimit -f or -v below 600 MB."

static void add_note(const struct trace_context *context, const char *text)
{
    profile_add_property(context->calls.profile, PROPERTY_NOTE, text);
}

static void add_failure_note(const struct trace_context *context, const struct error *error)
{
    AUTO_FREE char *note = format_string("%s. %s", error->cause, error->remedy);
    if (starts_with(note, "the ") || starts_with(note, "no"))
        note[0] = (char)toupper(note[0]);
    add_note(context, note);
}

/* Both kinds of native hook are one kind of code, so each weighs by its calls. */
static void state_costs(const struct trace_context *context)
{
    static const enum code_kind code_of[HOOK_KIND_COUNT] = {
        [HOOK_PYTHON] = CODE_PYTHON, [HOOK_DOTNET] = CODE_DOTNET};
    for (enum code_kind code = CODE_NATIVE; code <= CODE_DOTNET; code++) {
        double time = 0;
        double calls = 0;
        for (size_t kind = 0; kind < HOOK_KIND_COUNT; kind++) {
            if (code_of[kind] != code || !context->costs[kind].count)
                continue;
            uint64_t cost = context->costs[kind].sum / context->costs[kind].count;
            time += (double)context->calls.calls[kind] * (double)cost / CALLS_REHEARSED;
            calls += (double)context->calls.calls[kind];
        }
        AUTO_FREE char *key = format_string(PROPERTY_HOOK_COST "%s", code_kind_name(code));
        if (calls > 0)
            profile_add_number(context->calls.profile, key,
                               max_u64(1, (uint64_t)(time / calls + 0.5)));
    }
}

static void state_gprof_time(const struct trace_context *context)
{
    if (!context->calls.calls[HOOK_GPROF])
        return;
    add_note(context,
             context->calls.mode == CALLS_SUMMED
                 ? "Code built with -pg has exact counts; its time is CPU time from samples."
                 : "Code built with -pg reports no returns, so each such call seems to last "
                   "until the next call or sample. -finstrument-functions gives exact ends.");
    if (context->facts & CALLS_NO_TIMER)
        add_note(context, "Some -pg code could not be sampled, since the program handles SIGURG or "
                          "may not make a timer. Build with -finstrument-functions for its time.");
}

static void state_tail_calls(const struct trace_context *context)
{
    if (context->facts & CALLS_DOTNET_TAIL_CALLS)
        add_note(context, "Some .NET methods ended in a tail call. Such a call is counted, but "
                          "stands under the method's caller.");
}

static void state_losses(const struct trace_context *context)
{
    if (context->calls.is_damaged)
        add_note(context, "The program overwrote the memory of the hooks, so calls are missing and "
                          "counts may be wrong.");
    if (context->facts & CALLS_INLINED_EXIT_SKIPPED)
        add_note(context, "An exception skipped the exit hook of an inlined function, as in code "
                          "from clang. The counts are exact, but calls after the catch can have "
                          "that function as their caller. Compile with -fno-inline, or with gcc.");
    if (!context->lost)
        return;
    CLEANUP(buffer_free) struct buffer note = {0};
    buffer_add_count(&note, context->lost);
    buffer_add_string(&note, " calls are not counted: the hooks had no room for more threads, "
                             "functions or callers, or the program died in a signal handler. "
                             "Trace fewer functions with --only.");
    add_note(context, buffer_text(&note));
}

static bool check_loading(const char *unhooked, struct error *error)
{
    return !unhooked || fail(error, LOAD_REMEDY, "the hooks did not load in %s", unhooked);
}

static bool check_calls(const struct trace_context *context, const char *program,
                        struct error *error)
{
    for (size_t kind = 0; kind < HOOK_KIND_COUNT; kind++)
        if (context->calls.calls[kind])
            return true;
    const glob_list *only = &context->calls.tracing->only;
    if (only->count &&
        (context->unwanted_count || context->facts & (CALLS_PYTHON_HOOKED | CALLS_DOTNET_HOOKED)))
        return fail(
            error,
            "A pattern has to match the whole name of a function, or of its module or Python "
            "file, as in 'parse_*' or 'myext*'. Native code needs -finstrument-functions or -pg.",
            "no function that ran matches --only '%s'%s", only->items[0],
            only->count > 1 ? " or the other patterns" : "");
    return fail(error,
                BUILD_REMEDY " A program that it starts must be linked dynamically and keep its "
                             "environment, with LD_PRELOAD.",
                "nothing to trace: %s ran no code with hooks", program);
}

void findings_state(const struct trace_context *context, const char *program, const char *unhooked)
{
    const uint64_t *calls = context->calls.calls;
    state_costs(context);
    state_gprof_time(context);
    state_tail_calls(context);
    state_losses(context);
    struct error error;
    if (!check_loading(unhooked, &error) || !runtimes_check(context, &error) ||
        !check_calls(context, program, &error))
        add_failure_note(context, &error);
    if (calls[HOOK_PYTHON] && !calls[HOOK_INSTRUMENTED] && !calls[HOOK_GPROF] &&
        !context->calls.tracing->only.count)
        add_note(context, "Only Python functions were traced. To count those of an extension too, "
                          "compile it with -finstrument-functions or -pg.");
}

/* What a trace has to tell about itself: the cost of its hooks, and what is missing and why. */
#include "sources/calls/trace_state.h"

#include "base/system.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>

#define BUILD_REMEDY                                                                               \
    "Compile the code to be counted with -finstrument-functions, or with -pg. To profile it as "   \
    "it is, use `stackwell record`."
#define LOAD_REMEDY                                                                                \
    "Link it dynamically, and let it keep LD_PRELOAD and " CALLS_VARIABLE                          \
    ": put `stackwell trace --` after env -i, sudo or a container's command. The hooks also need " \
    "Unix sockets, no seccomp filter that forbids their calls, and no hard ulimit -f or -v below " \
    "800 MB, or 2 GB for a timeline."

#define REGION_REMEDY                                                                              \
    "A region reaches only forked children, and the workers of multiprocessing that start in it. " \
    "`stackwell trace` follows all."

enum {
    UNSAMPLED_SHARE_INVERSE = 100
};

static void add_failure_note(const struct trace *trace, const struct error *error)
{
    AUTO_FREE char *note = format_string("%s. %s", error->cause, error->remedy);
    if (starts_with(note, "the ") || starts_with(note, "no"))
        note[0] = (char)toupper(note[0]);
    profile_add_note(trace->profile, "%s", note);
}

/* The nanoseconds that the hooks add to so many calls; 0 if that was not measured. */
static double cost_of(const struct hook_account *hooks, enum call_way way, uint64_t calls)
{
    uint64_t calibrated = hooks->costs[way].count * CALLS_PER_CALIBRATION;
    return calibrated ? (double)calls * (double)hooks->costs[way].sum / (double)calibrated : 0;
}

/* Both kinds of native hook are one kind of code, so each weighs by its calls. */
static void state_cost_of_code(const struct trace *trace, enum code_kind code, uint64_t start)
{
    static const enum code_kind code_of[HOOK_KIND_COUNT] = {
        [HOOK_PYTHON] = CODE_PYTHON, [HOOK_DOTNET] = CODE_DOTNET};
    uint64_t calls = 0;
    double of_calls = 0;
    double of_others = 0;
    for (size_t kind = 0; kind < HOOK_KIND_COUNT; kind++) {
        const struct hook_account *hooks = &trace->hooks[kind];
        if (code_of[kind] != code || !hooks->costs[WAY_USUAL].count)
            continue;
        uint64_t counted = trace->calls[kind];
        uint64_t callbacks = min_u64(hooks->callbacks, counted);
        calls += counted;
        of_calls += cost_of(hooks, WAY_USUAL, counted - callbacks) +
                    cost_of(hooks, WAY_CALLBACK, callbacks);
        of_others += cost_of(hooks, WAY_USUAL, hooks->resumptions) +
                     cost_of(hooks, WAY_LEFT_OUT, hooks->left_out);
    }
    struct profile *profile = trace->profile;
    AUTO_FREE char *cost_key = format_string(PROPERTY_HOOK_COST "%s", code_kind_name(code));
    if (calls)
        profile_add_number(profile, cost_key,
                           max_u64(1, (uint64_t)(of_calls / (double)calls + 0.5)));
    AUTO_FREE char *time_key = format_string(PROPERTY_HOOK_TIME "%s", code_kind_name(code));
    AUTO_FREE char *sums =
        format_string("%" PRIu64 " %" PRIu64 " %.0f", start, calls, of_calls + of_others);
    if (of_calls + of_others > 0)
        profile_add_property(profile, time_key, sums);
}

static void state_costs(const struct trace *trace)
{
    struct profile *profile = trace->profile;
    uint64_t start = profile_number(profile, PROPERTY_START, 0);
    for (enum code_kind code = CODE_NATIVE; code <= CODE_DOTNET; code++)
        state_cost_of_code(trace, code, start);
    AUTO_FREE char *cpu_time = format_string("%" PRIu64 " %" PRIu64, start, trace->cpu_time);
    profile_add_property(profile, PROPERTY_TRACED_CPU, cpu_time);
}

static void state_gprof_time(const struct trace *trace)
{
    if (!trace->calls[HOOK_GPROF])
        return;
    profile_add_note(
        trace->profile, "%s",
        trace->mode == CALLS_SUMMED
            ? "Code built with -pg has exact counts; its time is CPU time from samples."
            : "Code built with -pg reports no returns, so each such call seems to last "
              "until the next call or sample. -finstrument-functions gives exact ends.");
    if (trace->facts & CALLS_NO_TIMER)
        profile_add_note(trace->profile,
                         "Some -pg code could not be sampled, since the program may not make a "
                         "timer. Build with -finstrument-functions for its time.");
    if (trace->unsampled > trace->cpu_time / UNSAMPLED_SHARE_INVERSE && trace->mode == CALLS_SUMMED)
        profile_add_note(trace->profile,
                         "%s of CPU time is not in the -pg functions' times, since their threads "
                         "were off the CPU at each tick. Build with -finstrument-functions.",
                         duration_text(trace->unsampled).text);
}

static const struct {
    enum calls_fact fact;
    const char *note;
} notes_of_facts[] = {
    {CALLS_DOTNET_TAIL_CALLS, "Some .NET methods ended in a tail call. Such a call is counted, but "
                              "stands under the method's caller."},
    {CALLS_DOTNET_EXPRESSIONS,
     "The program uses compiled expressions, as minimal APIs and EF Core do. Where one had inlined "
     "a small method before the trace, those calls are not counted. `stackwell trace -- COMMAND` "
     "counts them."},
    {CALLS_INLINED_EXIT_SKIPPED,
     "An exception skipped the exit hook of an inlined function, as in code from clang. The counts "
     "are exact, but calls after the catch can have that function as their caller. Compile with "
     "-fno-inline, or with gcc."},
    {CALLS_LEFT_SANDBOX, "A process installed a seccomp filter that forbids the hooks' system "
                         "calls, so its later calls are not counted. Use `stackwell record`."},
    {CALLS_LEFT_UNREAD, "Stackwell was stopped while a process needed it, so that ran on "
                        "untraced. Without --timeline and --print, a stop loses nothing."},
    {CALLS_CHILD_MISSED,
     "The calls of some forked processes are not counted, since a sandbox or a limit kept them "
     "from reaching Stackwell. Use `stackwell record`."},
    {CALLS_VERDICT_MISSED,
     "Stackwell was stopped, so functions that first ran then are traced whatever --only says."},
    {CALLS_PROGRAM_MISSED,
     "A process installed a seccomp filter under which the hooks cannot load, "
     "so any program that it started is not traced. Use `stackwell record`."},
    {CALLS_STACKS_SWITCHED,
     "A thread switched stacks, as coroutines and greenlets do. The counts are exact, but callers "
     "and times mix those stacks. `stackwell record` keeps them apart."},
    {CALLS_EVALUATOR_REPLACED,
     "The program set its own Python frame evaluator, as torch.compile does, so calls can be "
     "missing from then on. Python 3.12 and later are traced in another way."},
    {CALLS_SUBINTERPRETER_SEEN,
     "The program has subinterpreters, whose calls are not counted. `stackwell record` sees them."},
    {CALLS_SITES_SHARE_PATHS,
     "There were too many call paths to time each by the line of its call, so some of that time is "
     "on another line of the same caller. Counts and the functions' times are exact."},
    {CALLS_SHARED_LIMIT, "The hooks' memory counted against a hard limit (ulimit -v or -d), so the "
                         "program had less than without them. Make it a soft limit."},
};

static void state_losses(const struct trace *trace)
{
    if (trace->is_damaged)
        profile_add_note(trace->profile,
                         "The program overwrote the memory of the hooks, so calls are missing and "
                         "counts may be wrong.");
    for (size_t i = 0; i < COUNT_OF(notes_of_facts); i++)
        if (trace->facts & notes_of_facts[i].fact)
            profile_add_note(trace->profile, "%s", notes_of_facts[i].note);
    if (trace->has_slowed_program)
        profile_add_note(trace->profile,
                         "Calls came faster than they could be written, so the program had to "
                         "wait, and its times are too long. Trace fewer functions with --only.");
    if (trace->lost)
        profile_add_note(trace->profile,
                         "%s calls are not counted: the hooks had no room for more threads, "
                         "functions or callers, or the program died in a signal handler. "
                         "Trace fewer functions with --only.",
                         count_text(trace->lost).text);
}

static void state_omissions(const struct trace *trace)
{
    static const char *const causes[OMISSION_COUNT] = {
        [OMITTED_WITHOUT_IL] = "Not traced, since they have no IL that can be rewritten",
        [OMITTED_INTRINSIC] = "Not traced, since the compiler has its own code for them",
        [OMITTED_TRANSIENT] =
            "Not traced, since their assembly is collectible or built at run time",
        [OMITTED_REFUSED] = "Not traced, since they or some instantiations could not be rewritten",
        [OMITTED_FIXED_INLINER] =
            "Calls are missing that were inlined into methods which cannot be compiled again",
        [OMITTED_UNKNOWN_INLINERS] =
            "Inlined calls can be missing unless the program runs with DOTNET_ReadyToRun=0, in "
            "assemblies that were precompiled into one image",
        [OMITTED_IN_RUNNING_LOOP] =
            "A loop that was running before the trace keeps its code, so calls that it had inlined "
            "are not counted. That may be so for",
    };
    for (size_t reason = 0; reason < OMISSION_COUNT; reason++) {
        uint64_t more = trace->omitted[reason].count - trace->omitted[reason].named;
        AUTO_FREE char *rest = format_string(" and %s more", count_text(more).text);
        if (trace->omitted[reason].count)
            profile_add_note(trace->profile, "%s: %s%s.", causes[reason],
                             trace->omitted[reason].names.bytes, more ? rest : "");
    }
}

static bool check_calls(const struct trace *trace, const char *program, struct error *error)
{
    for (size_t kind = 0; kind < HOOK_KIND_COUNT; kind++)
        if (trace->calls[kind])
            return true;
    if (trace->is_attached)
        return fail(error, "Calls that had begun before the trace are not counted.",
                    "none of the methods that match --only was called");
    const glob_list *only = &trace->tracing->only;
    if (only->count &&
        (trace->unwanted_count || trace->facts & (CALLS_PYTHON_HOOKED | CALLS_DOTNET_HOOKED)))
        return fail(
            error,
            "A pattern has to match the whole name of a function, or of its module or Python "
            "file, as in 'parse_*' or 'myext*'. Native code needs -finstrument-functions or -pg.",
            "no function that ran matches --only '%s'%s", only->items[0],
            only->count > 1 ? " or the other patterns" : "");
    if (trace->is_region)
        return trace->facts & CALLS_PYTHON_HOOKED ||
               fail(error, BUILD_REMEDY, "nothing to trace: %s ran no code with hooks", program);
    return fail(error,
                BUILD_REMEDY " A program that it starts must be linked dynamically, keep its "
                             "environment with LD_PRELOAD, and not be in a sandbox.",
                "nothing to trace: %s ran no code with hooks", program);
}

void trace_notes_add(const struct trace *trace, const char *program, const char *unhooked)
{
    const uint64_t *calls = trace->calls;
    state_costs(trace);
    state_gprof_time(trace);
    state_losses(trace);
    state_omissions(trace);
    struct error error;
    if ((unhooked && !fail(&error, trace->is_region ? REGION_REMEDY : LOAD_REMEDY,
                           "the hooks did not load in %s", unhooked)) ||
        (trace->without_hooks && !trace->without_hooks->tracing->explain_absence(&error)) ||
        !check_calls(trace, program, &error))
        add_failure_note(trace, &error);
    if (calls[HOOK_PYTHON] && !calls[HOOK_INSTRUMENTED] && !calls[HOOK_GPROF] &&
        !trace->tracing->only.count && !trace->is_region)
        profile_add_note(trace->profile,
                         "Only Python functions were traced. To count those of an extension too, "
                         "compile it with -finstrument-functions or -pg.");
}

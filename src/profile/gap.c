#include "profile/gap.h"

const struct gap_text gap_texts[GAP_COUNT] = {
    [GAP_NONE] = {"", ""},
    [GAP_TOO_MANY_FRAMES] = {"[truncated: more than 2048 frames]",
                             "Only the innermost 2,048 frames of a stack are kept."},
    [GAP_STACK_CUT] = {"[truncated: stack copy ended]",
                       "The bpf sampler copies up to 512 KiB of a stack; the perf sampler up to "
                       "64 KiB, and only as far as the first untouched page. Probes copy 16 KiB "
                       "between two traced calls."},
    [GAP_NO_RULES] = {"[broken: no unwind rules]",
                      "Build the code under this frame with -fasynchronous-unwind-tables or "
                      "-fno-omit-frame-pointer."},
    [GAP_NO_FILE] = {"[broken: file not readable]",
                     "The file of the code under this frame was gone, changed or not readable. "
                     "Keep it in place while recording."},
    [GAP_BAD_FRAME] =
        {"[broken: bad return address]",
         "The stack was being switched, or the code under this frame has wrong unwind "
         "rules or, for `perf record -g`, no frame pointer."},
    [GAP_PYTHON_MISSING] = {"[python frames missing]",
                            "The interpreter had only just been loaded, or was changing its "
                            "frames at that instant."},
    [GAP_NO_USER_STACK] = {"[user stack missing]",
                           "The kernel gave the event but not the thread's stack. Record fewer "
                           "events, or at a lower rate."},
    [GAP_CHAIN_CUT] = {"[truncated: call chain limit]",
                       "The kernel keeps kernel.perf_event_max_stack frames of a call chain, and "
                       "the processor's branch recorder 32. Raise the sysctl, or use `stackwell "
                       "record`."},
    [GAP_CHAIN_ENDED] = {"[truncated: call chain ended]",
                         "The code under this frame has no frame pointer. Build it with "
                         "-fno-omit-frame-pointer, or use `stackwell record`."},
    [GAP_RUNTIME_LIMIT] = {"[truncated: more than 100 frames]",
                           ".NET gives only the innermost 100 frames with an event."},
    [GAP_CALLS_UNKNOWN] = {"[calls not known]",
                           "The input's call graph does not tell which calls stand there: it has "
                           "cycles, or cProfile has dropped functions that share a name and a "
                           "line. `stackwell record` and `stackwell trace` keep whole stacks."},
    [GAP_OUTSIDER] = {"[idle or other task]",
                      "The CPU was idle, or ran a task that had ended or was outside this PID "
                      "namespace. Timelines need these events, but they have no stack."},
    [GAP_NOT_UNWOUND] = {"[not unwound: other architecture]",
                         "Record with frame pointers (`perf record -g`), or read the output of "
                         "`perf script` from that machine."},
    [GAP_CALLER_MISSING] =
        {"[caller missing]",
         "A chain of frame pointers skips the caller of a function without a frame, and the "
         "kernel's that of a retpoline. For a perf.data, record with `--call-graph dwarf`."},
    [GAP_CALLERS_FOLDED] =
        {"[folded: outer callers not kept]",
         "Below 2,000 frames, or after a million distinct paths, a traced call keeps its count, "
         "its own time and its direct caller only. --only makes for fewer paths."},
    [GAP_UNSAMPLED_BETWEEN] = {"[unsampled: between samples]",
                               "No timer runs while a task starts, ends or is switched, and a "
                               "short run ends between two samples."},
    [GAP_UNSAMPLED_THREADS] = {"[unsampled: short threads]",
                               "Threads ended before their timer fired. As root, only the first "
                               "few are missed, until the timers have moved to the CPUs."},
    [GAP_UNSAMPLED_CHILDREN] =
        {"[unsampled: ended children]",
         "It is the time of child processes that were too short to be sampled, and that of their "
         "exits. As root, only the first few are missed."},
    [GAP_UNSAMPLED_START] = {"[unsampled: program start]",
                             "The exec and the loader run before the signal sampler is in a "
                             "program. The bpf sampler (run stackwell with sudo) sees them."},
    [GAP_UNSAMPLED_SYSTEM] = {"[unsampled: system time]",
                              "The callers of this time in the kernel are not known. Run "
                              "stackwell with sudo to see them."},
    [GAP_UNSAMPLED_UNREACHED] = {"[unsampled: process not reached]",
                                 "No sampler was in the process at that time. The bpf sampler "
                                 "(run stackwell with sudo) reaches every process."},
    [GAP_UNSAMPLED_NOT_CAUGHT] = {"[unsampled: not caught running]",
                                  "The ptrace sampler misses threads that run only briefly, or "
                                  "that are very many. The bpf sampler (run stackwell with sudo) "
                                  "does not."},
    [GAP_UNSAMPLED_TICKS] =
        {"[unsampled: between ticks]",
         "Without perf events the kernel's tick is the only timer, and a thread "
         "that runs briefly or shares its CPU can miss it. Run stackwell with sudo."},
    [GAP_UNSAMPLED_LOCKSTEP] = {"[unsampled: in step with the tick]",
                                "Without perf events the kernel's tick is the only timer, and this "
                                "work always met or always missed it. Run stackwell with sudo."},
    [GAP_UNSAMPLED_RATE] = {"[unsampled: rate too high]",
                            "Samples were throttled or lost. Use a lower rate (record -F)."},
    [GAP_UNSAMPLED_MULTIPLEXED] = {"[unsampled: counter multiplexed]",
                                   "The event had a hardware counter only part of the time, and "
                                   "the rest is an estimate. Record fewer events at once."},
};

frame_id profile_add_gap(struct profile *profile, enum gap gap)
{
    if (profile->gap_frames[gap])
        return profile->gap_frames[gap];
    enum code_kind kind = gap == GAP_PYTHON_MISSING ? CODE_PYTHON : CODE_NATIVE;
    struct function function = {
        .kind = kind, .name = gap_texts[gap].name, .synthetic = SYNTHETIC_GAP, .gap = gap};
    return profile->gap_frames[gap] = profile_add_bare_frame(profile, &function);
}

enum gap frame_gap(const struct profile *profile, frame_id frame)
{
    return function_of_frame(profile, frame)->gap;
}

/* The gap is the root, and has at most the frame for the kernel under it. */
enum gap stack_unsampled_reason(const struct profile *profile, stack_id stack)
{
    if (!profile->gaps)
        return GAP_NONE;
    const struct stack *node = &profile->stacks.items[stack];
    if (node->caller)
        node = &profile->stacks.items[node->caller];
    enum gap gap = node->caller ? GAP_NONE : frame_gap(profile, node->frame);
    return gap_is_unsampled(gap) ? gap : GAP_NONE;
}

#include "sources/ptrace/stack/stack_reader.h"

#include "base/system.h"
#include "profile/gap.h"
#include "sources/ptrace/restart/trampoline.h"

/* If reading the mappings takes longer, only some stops may last for it. */
#define MAPPINGS_COST_OF_ANY_STOP (MILLISECOND / 2)

enum {
    /* Mappings are read when they are this many times as old as reading them takes. */
    MAPPINGS_AGE_FACTOR = 400,
    MAPPINGS_AGE_FACTOR_IF_BROKEN = 20,
    BLOCKED_TRIES = 6,
};

static bool are_mappings_due(const struct tracked_thread *thread, uint64_t age_factor)
{
    const struct tracked_process *process = thread->process;
    return thread->tracker->now - process->mappings_read_at > age_factor * process->mappings_cost;
}

/* True if that has changed anything. */
static bool tell_mappings(const struct tracked_thread *thread, const struct mapping_list *list,
                          uint32_t stamp)
{
    struct tracked_process *process = thread->process;
    struct moment moment = tracker_moment(thread);
    process->mappings_read_at = thread->tracker->now;
    process->mappings.only_adds = !thread->tracker->is_alone;
    return new_mappings_tell(&process->mappings, list, stamp, thread->tracker->resolver, &moment);
}

/* `wanted` is the stamp of the snapshot that needs them, or 0. True if they have changed. */
static bool refresh_mappings(const struct tracked_thread *thread, uint64_t age_factor,
                             uint32_t wanted)
{
    struct tracked_process *process = thread->process;
    if (!are_mappings_due(thread, age_factor))
        return false;
    uint64_t start = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    struct task_id id = thread->subject.id;
    uint32_t before = loader_read_stamp(&process->mappings.loader, id.tid);
    CLEANUP(mapping_list_free) struct mapping_list list = {0};
    if (!procfs_read_mappings(id.pid, id.tid, &list) || !list.mappings.count)
        return false;
    uint32_t after = loader_read_stamp(&process->mappings.loader, id.tid);
    process->mappings_cost = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start;
    return !has_unloaded_between(wanted ? wanted : before, after) &&
           tell_mappings(thread, &list, before);
}

struct subject *tracker_subject(struct tracked_thread *thread)
{
    struct subject *subject = &thread->subject;
    const struct tracked_process *process = thread->process;
    refresh_mappings(thread, MAPPINGS_AGE_FACTOR, 0);
    subject->loader = process->mappings.loader;
    subject->listed_stamp = process->mappings.stamp;
    subject->may_list = thread->tracker->looks_once ||
                        process->mappings_cost <= MAPPINGS_COST_OF_ANY_STOP ||
                        are_mappings_due(thread, MAPPINGS_AGE_FACTOR_IF_BROKEN);
    subject->main_stack_top = thread->stat.main_stack_top;
    subject->python =
        known_python_of(resolver_interpreter(thread->tracker->resolver, subject->id.pid));
    if (!subject->descriptor)
        subject->descriptor = thread_descriptor_address(subject->id);
    return subject;
}

static bool has_gap(const struct profile *profile, stack_id stack)
{
    for (; stack; stack = profile->stacks.items[stack].caller)
        if (frame_gap(profile, profile->stacks.items[stack].frame))
            return true;
    return false;
}

stack_id tracker_resolve(struct tracked_thread *thread, struct snapshot *snapshot)
{
    struct moment moment = tracker_moment(thread);
    uint32_t stamp;
    const struct mapping_list *list = snapshot_mappings(snapshot, &stamp);
    if (list)
        tell_mappings(thread, list, stamp);
    const struct new_mappings *known = &thread->process->mappings;
    stack_id stack = snapshot_resolve(snapshot, thread->tracker->resolver, &moment,
                                      new_mappings_are_in_doubt(known, stamp));
    if (has_gap(thread->tracker->profile, stack) &&
        refresh_mappings(thread, MAPPINGS_AGE_FACTOR_IF_BROKEN, stamp))
        stack = snapshot_resolve(snapshot, thread->tracker->resolver, &moment,
                                 new_mappings_are_in_doubt(known, stamp));
    return stack;
}

static bool snapshot_in_place(struct tracked_thread *thread, const struct blocked_place *place)
{
    struct subject *subject = &thread->subject;
    /* A wait is seldom read again, so the search for a new thread's state cannot be put off. */
    subject->python_cache.walks_until_search = 0;
    /* Only a match with the descriptor holds for good. */
    if (subject->python.process.runtime && !(subject->python_id && subject->descriptor))
        python_owners_identify(&thread->process->python_owners, subject, place->stack_pointer,
                               thread->tracker->now);
    const struct architecture *architecture = architecture_of_host();
    struct registers registers = {.pc = place->program_counter};
    register_set(&registers, architecture->program_counter, place->program_counter);
    register_set(&registers, architecture->stack_pointer, place->stack_pointer);
    for (int i = 0;
         architecture->argument_registers && place->call.number >= 0 && i < SYSTEM_CALL_ARGUMENTS;
         i++)
        register_set(&registers, architecture->argument_registers[i], place->call.arguments[i]);
    /* The workers of io_uring belong to a process but never run its code. */
    uint32_t flags = (place->program_counter ? CAPTURE_HAS_USER : 0) |
                     (thread_is_foreign(&thread->stat) ? CAPTURE_FOREIGN_ABI : 0);
    return snapshot_take(thread->tracker->snapshot, subject, &registers, flags);
}

static enum wait wait_of(const struct tracked_thread *thread, const struct system_call *call)
{
    if (thread_is_stopped(&thread->stat))
        return WAIT_STOPPED;
    return thread_is_foreign(&thread->stat) ? WAIT_OTHER
                                            : system_call_wait(call, &thread->subject.python);
}

static bool has_run_since(const struct tracked_thread *thread, struct thread_times *times)
{
    uint64_t runs = times->runs;
    return !thread_read_times(thread->subject.id, thread->schedstat, times) || times->runs != runs;
}

/*
 * A copy is good if the thread was not given a CPU meanwhile. Some never wait that long, so two
 * copies that give the same whole stack will also do: a torn one would not come twice.
 */
bool tracker_read_blocked(struct tracked_thread *thread, struct blocked_thread *blocked)
{
    struct tracker *tracker = thread->tracker;
    struct thread_times times = thread->times;
    stack_id unconfirmed = 0;
    for (int i = 0; i < BLOCKED_TRIES; i++) {
        uint64_t runtime = tracker_subject(thread)->python.process.runtime;
        struct blocked_place place;
        if (!thread_read_place(thread->subject.id, &place))
            continue;
        detour_look_through(thread->subject.id.tid, &place.program_counter, &place.stack_pointer,
                            &place.call, &(uint64_t){0});
        if (!snapshot_in_place(thread, &place))
            continue;
        bool has_run = has_run_since(thread, &times);
        *blocked = (struct blocked_thread){
            .call = place.call,
            .wait = wait_of(thread, &place.call),
            .stack = tracker_resolve(thread, tracker->snapshot),
        };
        bool is_whole = !has_gap(tracker->profile, blocked->stack);
        /*
         * It may be broken by a library that is too new for the mappings to be read again yet, or
         * by a Python thread that is newer than this round's list of them.
         */
        blocked->stayed = times.runs == thread->times.runs &&
                          (is_whole || (thread->process->mappings_read_at == tracker->now &&
                                        thread->broken_after_runs == times.runs));
        thread->broken_after_runs = is_whole ? 0 : times.runs;
        if (runtime !=
            known_python_of(resolver_interpreter(tracker->resolver, thread->process->pid))
                .process.runtime)
            continue;
        if (!has_run || (is_whole && blocked->stack == unconfirmed))
            return true;
        unconfirmed = blocked->stack;
    }
    return false;
}

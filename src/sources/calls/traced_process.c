#include "sources/calls/traced_process.h"

#include "base/system.h"
#include "process/cpu_time.h"

#include <sys/mman.h>

#define NAME_PATIENCE (20 * MILLISECOND)
#define THREAD_NAMES_INTERVAL (100 * MILLISECOND)
/* A thread that is stopped in the middle of an event must not hold up the others for good. */
#define HOLD_MAX (500 * MILLISECOND)

struct traced_process *traced_process_new(struct trace *trace, const struct agent_arrival *arrival)
{
    struct traced_process *process = allocate(1, sizeof *process);
    *process =
        (struct traced_process){.trace = trace, .agent = *arrival, .memory = arrival->call_memory};
    return process;
}

static void end_thread(struct traced_process *process, struct thread_reader *thread)
{
    if (!thread->is_running)
        return;
    thread_reader_end(thread);
    struct moment moment = call_frames_moment(process, thread->tid);
    if (moment.tid != moment.pid)
        resolver_exit(process->trace->resolver, &moment, &(struct fork){0});
}

static void take_omissions(struct trace *trace, const struct call_memory *memory)
{
    for (size_t reason = 0; reason < OMISSION_COUNT; reason++) {
        const struct omitted_functions *shared = &memory->omitted[reason];
        uint32_t count = shared->count;
        trace->omitted[reason].count += count;
        for (size_t i = 0; i < count && trace->omitted[reason].named < CALLS_OMITTED_NAMES; i++)
            buffer_printf(&trace->omitted[reason].names, "%s%.*s",
                          trace->omitted[reason].named++ ? ", " : "", CALLS_OMITTED_NAME_SIZE - 1,
                          shared->names[i]);
    }
}

static void take_totals(struct trace *trace, const struct traced_process *process)
{
    uint32_t facts = process->memory->facts;
    trace->facts |= facts;
    for (size_t i = 0; runtimes[i] && !trace->without_hooks; i++)
        if (runtimes[i]->tracing && runtimes[i]->tracing->ran_without_hooks(facts))
            trace->without_hooks = runtimes[i];
    trace->lost += min_u64(process->memory->lost, UINT64_MAX >> 16);
    trace->unsampled += min_u64(process->memory->unsampled, UINT64_MAX >> 16);
    struct hook_account *hooks = trace->hooks;
    for (size_t kind = 0; kind < HOOK_KIND_COUNT; kind++) {
        for (size_t way = 0; way < CALL_WAY_COUNT; way++) {
            uint64_t cost = call_clock_duration(&trace->clock, process->memory->cost[kind][way]);
            hooks[kind].costs[way].sum += cost;
            hooks[kind].costs[way].count += cost != 0;
        }
    }
    hooks[HOOK_PYTHON].left_out += process->memory->python_left_out;
    for (size_t slot = CALLS_THREAD_OF_CALIBRATION + 1; slot < process->threads.count; slot++) {
        const struct call_thread *thread = &process->memory->threads[slot];
        for (size_t kind = 0; kind < COUNT_OF(thread->callbacks); kind++) {
            hooks[kind].callbacks += thread->callbacks[kind];
            hooks[kind].left_out += thread->left_out[kind];
        }
        hooks[HOOK_PYTHON].resumptions += thread->python_resumptions;
        hooks[HOOK_DOTNET].resumptions += thread->dotnet_resumptions;
    }
}

void traced_process_free(struct traced_process *process)
{
    struct call_memory *memory = process->memory;
    memory->stopped = true;
    call_reader_look(process);
    vector_for_each (thread, &process->threads)
        end_thread(process, *thread);
    struct moment moment = call_frames_moment(process, 0);
    if (process->is_introduced)
        resolver_exit(process->trace->resolver, &moment, &(struct fork){0});
    take_totals(process->trace, process);
    take_omissions(process->trace, memory);
    process->trace->cpu_time += process->cpu_time;
    vector_for_each (thread, &process->threads) {
        vector_free(&(*thread)->nodes);
        vector_free(&(*thread)->open);
        buffer_free(&(*thread)->backlog);
        free(*thread);
    }
    vector_free(&process->threads);
    vector_free(&process->frames);
    vector_free(&process->positions);
    address_space_free(&process->mapped);
    munmap(memory, calls_memory_size(process->trace->mode));
    free(process);
}

bool traced_process_listen(struct traced_process *process)
{
    process->memory->heartbeat++;
    process->asked = process->memory->asked;
    return process->asked != process->memory->answered;
}

uint64_t traced_process_horizon(const struct traced_process *process)
{
    const struct call_clock *clock = &process->trace->clock;
    const struct call_memory *memory = process->memory;
    uint64_t horizon = UINT64_MAX;
    size_t count = process->ended_at ? 0 : min_u64(memory->thread_count, CALLS_THREADS_MAX);
    for (size_t slot = CALLS_THREAD_OF_CALIBRATION + 1; slot < count; slot++) {
        uint64_t since = memory->threads[slot].since;
        if (memory->threads[slot].is_stamping)
            horizon = min_u64(horizon, since);
    }
    uint64_t held = max_u64(horizon, process->trace->complete_until);
    return held < clock->now && call_clock_duration(clock, clock->now - held) < HOLD_MAX
               ? held
               : clock->now;
}

static void read_mapping_of(struct traced_process *process, uint64_t address)
{
    CLEANUP(mapping_list_free) struct mapping_list list = {0};
    if (!agent_read_mappings(&process->agent, CALLS_MEMORY_NAME, &list))
        return;
    process->noted_mapping = 0;
    const struct memory_mapping *mapping = mapping_list_find(&list, address);
    if (mapping)
        call_frames_map(process, mapping, process->trace->horizon);
}

static bool is_chosen(const struct trace *trace, const struct frame *frame)
{
    const glob_list *only = &trace->tracing->only;
    const struct function *function = &trace->profile->functions.items[frame->locations->function];
    const struct module *module = &trace->profile->modules.items[frame->module];
    return glob_list_matches(only, function->name) || glob_list_matches(only, module->name) ||
           glob_list_matches(only, module->path);
}

/* False while the function's name is still being looked up. */
static bool answer(struct traced_process *process, uint32_t id)
{
    struct trace *trace = process->trace;
    struct call_memory *memory = process->memory;
    if (!id || id >= CALLS_FUNCTIONS_MAX)
        return true;
    struct call_function *function = &memory->functions[id];
    uint64_t address = function->address;
    uint32_t unloads = memory->unloads;
    if (unloads != process->unloads) {
        /* The last calls of the code that is gone need the mappings as they were. */
        call_reader_look(process);
        address_space_free(&process->mapped);
    }
    process->unloads = unloads;
    if (!address_space_find(&process->mapped, address))
        read_mapping_of(process, address);
    const struct region *region = address_space_find(&process->mapped, address);
    function->mapping_start = region ? region->start : address;
    function->mapping_end = region ? region->end : address + 1;

    frame_id frame = trace->tracing->only.count ? call_frames_find(process, id) : 0;
    if (!frame)
        return true;
    const struct profile *profile = trace->profile;
    if (!profile->frames.items[frame].location_count)
        resolver_await_names(trace->resolver, NAME_PATIENCE);
    if (!profile->frames.items[frame].location_count)
        return false;
    bool is_wanted = is_chosen(trace, &profile->frames.items[frame]);
    function->verdict = is_wanted ? VERDICT_WANTED : VERDICT_UNWANTED;
    trace->unwanted_count += !is_wanted;
    return true;
}

void traced_process_serve(struct traced_process *process)
{
    struct call_memory *memory = process->memory;
    bool has_questions = memory->answered != process->asked;
    bool is_answered = true;
    for (size_t slot = 0; slot < process->threads.count; slot++) {
        struct thread_reader *thread = process->threads.items[slot];
        if (thread->shared->state == THREAD_ENDED && !thread->has_next &&
            (!thread->ring || thread->tail == thread->shared->head) &&
            thread->seen_alive <= process->trace->horizon)
            end_thread(process, thread);
        if (has_questions && is_answered)
            is_answered = answer(process, thread->shared->question);
    }
    if (has_questions && is_answered) {
        memory->answered = process->asked;
        wake_waiters(&memory->answered);
    }
}

static void read_thread_name(struct thread_reader *thread)
{
    struct task_status status;
    if (!procfs_read_status(thread->tid, &status) ||
        strncmp(thread->name, status.name, sizeof thread->name - 1) == 0)
        return;
    memcpy(thread->name, status.name, sizeof thread->name - 1);
    thread->row = 0;
}

/*
 * Outside our PID namespace only the main thread can be found. The others end at their last event.
 */
static bool can_watch(const struct traced_process *process, const struct thread_reader *thread)
{
    return agent_shares_pids(&process->agent) || thread->tid == process->agent.hello.pid;
}

bool traced_process_read_cpu_time(struct traced_process *process)
{
    uint64_t time;
    if (!cpu_time_of_process(process->agent.pid, &time))
        return false;
    process->cpu_time = max_u64(process->cpu_time, time);
    return true;
}

size_t traced_process_check_threads(struct traced_process *process)
{
    const struct call_clock *clock = &process->trace->clock;
    if (!process->ended_at)
        traced_process_read_cpu_time(process);
    int32_t live_thread = process->ended_at ? 0 : procfs_live_thread(process->agent.pid);
    if (!process->ended_at && !live_thread)
        traced_process_end_now(process);
    bool reads_names =
        call_clock_duration(clock, clock->now - process->names_read_at) > THREAD_NAMES_INTERVAL;
    if (reads_names)
        process->names_read_at = clock->now;
    size_t count = 1;
    vector_for_each (entry, &process->threads) {
        struct thread_reader *thread = *entry;
        if (process->ended_at || !thread->is_running || thread->shared->state != THREAD_RUNNING)
            continue;
        count++;
        if (!can_watch(process, thread))
            continue;
        /* A main thread that has ended stays in /proc, as a zombie, until the others have too. */
        if (thread->tid == process->agent.hello.pid
                ? live_thread != process->agent.pid
                : !procfs_has_thread(process->agent.pid, thread->tid)) {
            thread->shared->state = THREAD_ENDED;
            continue;
        }
        thread->seen_alive = clock->now;
        if (reads_names && agent_shares_pids(&process->agent))
            read_thread_name(thread);
    }
    return count;
}

void traced_process_end_now(struct traced_process *process)
{
    process->ended_at = process->trace->clock.now;
    uint64_t alive = process->trace->was_away
                         ? min_u64(process->memory->exited_at, process->ended_at)
                         : process->ended_at;
    call_reader_look(process);
    vector_for_each (thread, &process->threads)
        if ((*thread)->shared->state == THREAD_RUNNING && can_watch(process, *thread))
            (*thread)->seen_alive = max_u64((*thread)->seen_alive, alive);
}

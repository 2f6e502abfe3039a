#include "sources/calls/traced_process.h"

#include "base/system.h"
#include "sources/accounting/cpu_time.h"
#include "sources/calls/call_ring.h"

#include <sys/mman.h>

#define NAME_PATIENCE (20 * MILLISECOND)
#define LISTENER_PATIENCE (5 * SECOND)
#define THREAD_NAMES_INTERVAL (100 * MILLISECOND)
/* A thread that is stopped in the middle of an event must not hold up the others for good. */
#define HOLD_MAX (500 * MILLISECOND)

static struct traced_process *process_of(struct call_host *host)
{
    return CONTAINER_OF(host, struct traced_process, host);
}

/* Without a time, the resolver gives it that of the latest call. */
static struct moment moment_of(const struct traced_process *process, int32_t tid)
{
    return (struct moment){0, process->agent.pid,
                           tid == process->agent.hello.pid || tid <= 0 ? process->agent.pid : tid,
                           CPU_UNKNOWN};
}

static void introduce(struct traced_process *process)
{
    if (process->is_introduced)
        return;
    process->is_introduced = true;
    const struct agent_hello *hello = &process->agent.hello;
    struct moment moment = moment_of(process, 0);
    resolver_expect_exec(process->context->resolver, moment.pid,
                         agent_shares_pids(&process->agent) ? hello->parent_pid : -1);
    resolver_rename(process->context->resolver, &moment, hello->name,
                    hello->origin == AGENT_FROM_EXEC);
}

static frame_id native_frame(struct call_host *host, uint64_t address)
{
    struct traced_process *process = process_of(host);
    struct resolver *resolver = process->context->resolver;
    introduce(process);
    frame_id frame = resolver_function_frame(resolver, process->agent.pid, address);
    if (process->context->calls.tracing->listener)
        resolver_await_names(resolver, LISTENER_PATIENCE);
    return frame;
}

static void tell_mapping(struct traced_process *process, const struct memory_mapping *mapping,
                         uint64_t ticks)
{
    introduce(process);
    struct moment moment = moment_of(process, 0);
    moment.time = call_clock_time(&process->context->calls.clock, ticks);
    resolver_map(process->context->resolver, &moment, mapping);
    address_space_map(&process->mapped,
                      &(struct region){mapping->start, mapping->start + mapping->size, 0, NULL});
}

/* Ids rise with time. So the earlier functions come first, while their mappings still stand. */
static void map_function(struct call_host *host, struct call_reader *reader, uint32_t id)
{
    struct traced_process *process = process_of(host);
    const struct call_function *functions = reader->memory->functions;
    while (process->settled + 1 < id) {
        const struct call_function *earlier = &functions[++process->settled];
        if (hook_is_native(earlier->kind) &&
            (earlier->text || address_space_find(&process->mapped, earlier->address)))
            call_reader_frame(reader, process->settled);
    }
    uint32_t text = functions[id].text;
    if (text == process->noted_mapping)
        return;
    process->noted_mapping = text;
    char line[CALLS_STRING_MAX];
    uint64_t ticks = call_reader_noted_mapping(reader, text, line);
    const struct trace_context *context = process->context;
    int32_t pid = process->agent.pid;
    /* The event must not move the timeline on, but the file is judged by when it was seen. */
    uint64_t age = context->calls.clock.now - min_u64(ticks, context->calls.clock.now);
    struct memory_mapping mapping = {.pid = pid,
                                     .tid = pid,
                                     .build_id = "",
                                     .listed_at = clock_nanoseconds(CLOCK_REALTIME) -
                                                  call_clock_duration(&context->calls.clock, age)};
    if (procfs_parse_mapping(line, &mapping))
        tell_mapping(process, &mapping, min_u64(ticks, context->horizon));
}

static thread_id thread_row(struct call_host *host, const struct thread_reader *thread)
{
    struct traced_process *process = process_of(host);
    struct resolver *resolver = process->context->resolver;
    introduce(process);
    struct moment moment = moment_of(process, thread->tid);
    return resolver_thread_row(resolver, &moment, thread->name);
}

static void emit(struct call_host *host, struct event *event)
{
    resolver_pass_on(process_of(host)->context->resolver, event);
}

struct traced_process *traced_process_new(struct trace_context *context,
                                          const struct agent_arrival *arrival)
{
    struct traced_process *process = allocate(1, sizeof *process);
    *process = (struct traced_process){
        .host = {native_frame, thread_row, emit, map_function},
        .reader = {.context = &context->calls,
                   .host = &process->host,
                   .memory = arrival->call_memory},
        .context = context,
        .agent = *arrival,
    };
    return process;
}

static void end_thread(struct traced_process *process, struct thread_reader *thread)
{
    if (!thread->is_running)
        return;
    thread_reader_end(thread);
    struct moment moment = moment_of(process, thread->tid);
    if (moment.tid != moment.pid)
        resolver_exit(process->context->resolver, &moment, &(struct fork){0});
}

static void take_totals(struct trace_context *context, const struct call_reader *reader)
{
    uint32_t facts = reader->memory->facts;
    context->facts |= facts;
    for (size_t i = 0; runtimes[i] && !context->without_hooks; i++)
        if (runtimes[i]->tracing && runtimes[i]->tracing->ran_without_hooks(facts))
            context->without_hooks = runtimes[i];
    context->lost += reader->lost + min_u64(reader->memory->lost, UINT64_MAX >> 16);
    context->unsampled += min_u64(reader->memory->unsampled, UINT64_MAX >> 16);
    struct hook_account *hooks = context->hooks;
    for (size_t kind = 0; kind < HOOK_KIND_COUNT; kind++) {
        for (size_t way = 0; way < CALL_WAY_COUNT; way++) {
            uint64_t cost =
                call_clock_duration(&context->calls.clock, reader->memory->cost[kind][way]);
            hooks[kind].costs[way].sum += cost;
            hooks[kind].costs[way].count += cost != 0;
        }
    }
    hooks[HOOK_PYTHON].left_out += reader->memory->python_left_out;
    for (size_t slot = CALLS_THREAD_OF_CALIBRATION + 1; slot < reader->threads.count; slot++) {
        const struct call_thread *thread = &reader->memory->threads[slot];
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
    struct call_memory *memory = process->reader.memory;
    memory->stopped = true;
    call_reader_look(&process->reader);
    vector_for_each (thread, &process->reader.threads)
        end_thread(process, *thread);
    struct moment moment = moment_of(process, 0);
    if (process->is_introduced)
        resolver_exit(process->context->resolver, &moment, &(struct fork){0});
    take_totals(process->context, &process->reader);
    process->context->cpu_time += process->cpu_time;
    call_reader_free(&process->reader);
    address_space_free(&process->mapped);
    munmap(memory, calls_memory_size(process->context->calls.mode));
    free(process);
}

bool traced_process_listen(struct traced_process *process)
{
    process->reader.memory->heartbeat++;
    process->asked = process->reader.memory->asked;
    return process->asked != process->reader.memory->answered;
}

uint64_t traced_process_horizon(const struct traced_process *process)
{
    const struct call_clock *clock = &process->context->calls.clock;
    const struct call_memory *memory = process->reader.memory;
    uint64_t horizon = UINT64_MAX;
    size_t count = process->ended_at ? 0 : min_u64(memory->thread_count, CALLS_THREADS_MAX);
    for (size_t slot = CALLS_THREAD_OF_CALIBRATION + 1; slot < count; slot++) {
        uint64_t since = memory->threads[slot].since;
        if (memory->threads[slot].is_stamping)
            horizon = min_u64(horizon, since);
    }
    uint64_t held = max_u64(horizon, process->context->complete_until);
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
    vector_for_each (mapping, &list.mappings)
        if (address - mapping->start < mapping->size)
            tell_mapping(process, mapping, process->context->horizon);
}

static bool is_chosen(const struct call_context *context, const struct frame *frame)
{
    const glob_list *only = &context->tracing->only;
    const struct function *function =
        &context->profile->functions.items[frame->locations->function];
    const struct module *module = &context->profile->modules.items[frame->module];
    return glob_list_matches(only, function->name) || glob_list_matches(only, module->name) ||
           glob_list_matches(only, module->path);
}

/* False while the function's name is still being looked up. */
static bool answer(struct traced_process *process, uint32_t id)
{
    struct trace_context *context = process->context;
    struct call_memory *memory = process->reader.memory;
    if (!id || id >= CALLS_FUNCTIONS_MAX)
        return true;
    struct call_function *function = &memory->functions[id];
    uint64_t address = function->address;
    uint32_t unloads = memory->unloads;
    if (unloads != process->unloads) {
        /* The last calls of the code that is gone need the mappings as they were. */
        call_reader_look(&process->reader);
        process->mapped.regions.count = 0;
    }
    process->unloads = unloads;
    if (!address_space_find(&process->mapped, address))
        read_mapping_of(process, address);
    const struct region *region = address_space_find(&process->mapped, address);
    function->mapping_start = region ? region->start : address;
    function->mapping_end = region ? region->end : address + 1;

    frame_id frame =
        context->calls.tracing->only.count ? call_reader_frame(&process->reader, id) : 0;
    if (!frame)
        return true;
    const struct profile *profile = context->calls.profile;
    if (!profile->frames.items[frame].location_count)
        resolver_await_names(context->resolver, NAME_PATIENCE);
    if (!profile->frames.items[frame].location_count)
        return false;
    bool is_wanted = is_chosen(&context->calls, &profile->frames.items[frame]);
    function->verdict = is_wanted ? VERDICT_WANTED : VERDICT_UNWANTED;
    context->unwanted_count += !is_wanted;
    return true;
}

void traced_process_serve(struct traced_process *process)
{
    struct call_memory *memory = process->reader.memory;
    bool has_questions = memory->answered != process->asked;
    bool is_answered = true;
    for (size_t slot = 0; slot < process->reader.threads.count; slot++) {
        struct thread_reader *thread = process->reader.threads.items[slot];
        if (thread->shared->state == THREAD_ENDED && !thread->has_next &&
            (!thread->ring || thread->tail == thread->shared->head) &&
            thread->seen_alive <= process->context->horizon)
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
    const struct call_clock *clock = &process->context->calls.clock;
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
    vector_for_each (entry, &process->reader.threads) {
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
    process->ended_at = process->context->calls.clock.now;
    uint64_t alive = process->context->was_away
                         ? min_u64(process->reader.memory->exited_at, process->ended_at)
                         : process->ended_at;
    call_reader_look(&process->reader);
    vector_for_each (thread, &process->reader.threads)
        if ((*thread)->shared->state == THREAD_RUNNING && can_watch(process, *thread))
            (*thread)->seen_alive = max_u64((*thread)->seen_alive, alive);
}

/* Tells the resolver of a traced process, and turns the ids of its functions into frames. */
#include "sources/calls/trace_state.h"

#include "base/system.h"

#define LISTENER_PATIENCE (5 * SECOND)

/* Without a time, the resolver gives it that of the latest call. */
struct moment call_frames_moment(const struct traced_process *process, int32_t tid)
{
    return (struct moment){0, process->agent.pid,
                           tid == process->agent.hello.pid || tid <= 0 ? process->agent.pid : tid,
                           CPU_UNKNOWN};
}

void call_frames_introduce(struct traced_process *process)
{
    if (process->is_introduced)
        return;
    process->is_introduced = true;
    const struct agent_hello *hello = &process->agent.hello;
    struct moment moment = call_frames_moment(process, 0);
    resolver_expect_exec(process->trace->resolver, moment.pid,
                         agent_shares_pids(&process->agent) ? hello->parent_pid : -1);
    resolver_rename(process->trace->resolver, &moment, hello->name,
                    hello->origin == AGENT_FROM_EXEC);
}

void call_frames_add_thread(struct thread_reader *thread)
{
    call_frames_introduce(thread->process);
    struct moment moment = call_frames_moment(thread->process, thread->tid);
    thread->row = resolver_thread_row(thread->process->trace->resolver, &moment, thread->name);
}

void call_frames_map(struct traced_process *process, const struct memory_mapping *mapping,
                     uint64_t ticks)
{
    call_frames_introduce(process);
    struct moment moment = call_frames_moment(process, 0);
    moment.time = call_clock_time(&process->trace->clock, ticks);
    resolver_map(process->trace->resolver, &moment, mapping);
    address_space_map(&process->mapped,
                      &(struct region){mapping->start, mapping->start + mapping->size, 0, NULL});
}

/* Moves `start` past the string. */
static void copy_text(const struct call_memory *memory, size_t *start, char text[CALLS_STRING_MAX])
{
    size_t length = 0;
    while (length < CALLS_STRING_MAX - 1 && *start < CALLS_TEXT_SIZE - length &&
           (text[length] = READ_ONCE(memory->text[*start + length])))
        length++;
    text[length] = '\0';
    *start += length + 1;
}

/* Ids rise with time. So the earlier functions come first, while their mappings still stand. */
static void map_function(struct traced_process *process, uint32_t id)
{
    const struct call_function *functions = process->memory->functions;
    while (process->settled + 1 < id) {
        const struct call_function *earlier = &functions[++process->settled];
        if (hook_is_native(earlier->kind) &&
            (earlier->text || address_space_find(&process->mapped, earlier->address)))
            call_frames_find(process, process->settled);
    }
    uint32_t text = functions[id].text;
    if (text == process->noted_mapping)
        return;
    process->noted_mapping = text;
    /* The hooks' note: when they read /proc/PID/maps, in ticks, and then that line of it. */
    uint64_t ticks;
    size_t start = min_u64(text, CALLS_TEXT_SIZE - sizeof ticks);
    memcpy(&ticks, process->memory->text + start, sizeof ticks);
    start += sizeof ticks;
    char line[CALLS_STRING_MAX];
    copy_text(process->memory, &start, line);
    const struct trace *trace = process->trace;
    int32_t pid = process->agent.pid;
    /* The event must not move the timeline on, but the file is judged by when it was seen. */
    uint64_t age = trace->clock.now - min_u64(ticks, trace->clock.now);
    struct memory_mapping mapping = {.pid = pid,
                                     .tid = pid,
                                     .build_id = "",
                                     .listed_at = clock_nanoseconds(CLOCK_REALTIME) -
                                                  call_clock_duration(&trace->clock, age)};
    if (procfs_parse_mapping(line, &mapping))
        call_frames_map(process, &mapping, min_u64(ticks, trace->horizon));
}

static frame_id native_frame(struct traced_process *process, uint64_t address)
{
    struct resolver *resolver = process->trace->resolver;
    call_frames_introduce(process);
    frame_id frame = resolver_function_frame(resolver, process->agent.pid, address);
    if (process->trace->tracing->listener)
        resolver_await_names(resolver, LISTENER_PATIENCE);
    return frame;
}

static frame_id managed_frame(const struct traced_process *process,
                              const struct call_function *shared, enum hook_kind kind)
{
    struct profile *profile = process->trace->profile;
    char name[CALLS_STRING_MAX];
    char origin[CALLS_STRING_MAX];
    size_t start = min_u64(READ_ONCE(shared->text), CALLS_TEXT_SIZE);
    copy_text(process->memory, &start, name);
    copy_text(process->memory, &start, origin);
    struct function function = {.kind = kind == HOOK_PYTHON ? CODE_PYTHON : CODE_DOTNET,
                                .name = *name ? name : "[unnamed]",
                                .line = shared->line};
    char *rest = name;
    strsep(&rest, CALLS_NAME_SEPARATOR);
    function.signature = strsep(&rest, CALLS_NAME_SEPARATOR);
    function.variant = rest;
    if (kind == HOOK_PYTHON)
        function.file = origin;
    else if (*origin)
        function.module = profile_add_module(profile, origin, NULL);
    struct location location = {profile_add_function(profile, &function), function.line,
                                function.file};
    return profile_add_frame(
        profile,
        &(struct frame){.kind = function.kind, .locations = &location, .location_count = 1});
}

frame_id call_frames_find(struct traced_process *process, uint32_t function)
{
    if (!function || function >= CALLS_FUNCTIONS_MAX)
        return 0;
    vector_resize(&process->frames, max_u64(process->frames.count, function + 1));
    const struct call_function *shared = &process->memory->functions[function];
    uint32_t kind = READ_ONCE(shared->kind);
    if (!process->frames.items[function] && hook_is_native(kind) && shared->text)
        map_function(process, function);
    frame_id *frame = &process->frames.items[function];
    if (!*frame && kind < HOOK_KIND_COUNT)
        *frame = hook_is_native(kind) ? native_frame(process, shared->address)
                                      : managed_frame(process, shared, kind);
    return *frame;
}

frame_id call_frames_at_site(struct traced_process *process, frame_id caller, uint64_t site)
{
    struct trace *trace = process->trace;
    struct frame frame = trace->profile->frames.items[caller];
    if (frame.kind == CODE_PYTHON) {
        struct location location = *frame.locations;
        location.line = (uint32_t)site;
        frame.locations = &location;
        return profile_add_frame(trace->profile, &frame);
    }
    frame_id moved =
        resolver_call_site_frame(trace->resolver, process->agent.pid, site & ~CALLS_SITE_INLINED,
                                 caller, site & CALLS_SITE_INLINED);
    /* A site in code without hooks can have any function above it, and its frame only one name. */
    union map_value *first = map_insert(&trace->callers_at_sites, moved);
    first->number = first->number ?: caller;
    return first->number == caller ? moved : caller;
}

/* Reads the call trees of a process's threads, and passes on their sums. */
#include "sources/calls/trace_state.h"

#include "profile/gap.h"

enum {
    NODE_DEPTH_MAX = CALLS_DEPTH_MAX + 3 /* with a gap, a caller and a callee */
};

static bool describe_node(struct thread_reader *thread, struct node_copy *copy)
{
    struct traced_process *process = thread->process;
    const struct call_node *shared = &process->memory->nodes[copy->id];
    const struct node_copy *parent = thread_reader_node(thread, READ_ONCE(shared->parent));
    if (!parent || parent->depth >= NODE_DEPTH_MAX)
        return false;
    struct profile *profile = process->trace->profile;
    uint32_t function = READ_ONCE(shared->function);
    frame_id frame = function == CALLS_GAP ? profile_add_gap(profile, GAP_CALLERS_FOLDED)
                                           : call_frames_find(process, function);
    if (!frame)
        return false;
    if (function != CALLS_GAP)
        copy->kind = READ_ONCE(process->memory->functions[function].kind) % HOOK_KIND_COUNT;
    copy->parent = (uint32_t)(parent - thread->nodes.items);
    copy->depth = parent->depth + 1;
    uint64_t site = READ_ONCE(process->memory->sites[copy->id]);
    stack_id callers = parent->stack;
    if (site && parent->kind != HOOK_KIND_COUNT && process->trace->mode == CALLS_SUMMED) {
        struct stack caller = profile->stacks.items[callers];
        callers = profile_add_stack(profile, caller.caller,
                                    call_frames_at_site(process, caller.frame, site));
    }
    copy->stack = profile_add_stack(profile, callers, frame);
    return true;
}

static bool take_node(struct thread_reader *thread, uint32_t id)
{
    struct traced_process *process = thread->process;
    if (id >= CALLS_NODES_MAX)
        return false;
    vector_resize(&process->positions, max_u64(process->positions.count, id + 1));
    struct node_copy copy = {.id = id, .kind = HOOK_KIND_COUNT};
    if (process->positions.items[id] || (thread->nodes.count && !describe_node(thread, &copy)))
        return false;
    vector_push(&thread->nodes, copy);
    process->positions.items[id] = (uint32_t)thread->nodes.count;
    return true;
}

static void take_nodes(struct thread_reader *thread)
{
    const struct call_node *nodes = thread->process->memory->nodes;
    uint32_t id = thread->nodes.count ? nodes[vector_last(&thread->nodes)->id].next
                                      : READ_ONCE(thread->shared->root);
    while (id && take_node(thread, id))
        id = nodes[id].next;
    thread->process->trace->is_damaged |= id != 0;
}

static void look_at_thread(struct thread_reader *thread)
{
    const struct call_thread *shared = thread->shared;
    uint32_t state = shared->state;
    thread->process->trace->is_damaged |= state > THREAD_ENDED;
    if (!thread->is_running && state != THREAD_RUNNING && state != THREAD_ENDED)
        return;
    if (!thread->is_running) {
        thread->is_running = true;
        thread->tid = shared->tid;
        thread->seen_alive = 0;
        thread->row = 0;
        thread->name[0] = thread->stated_name[0] = '\0';
    }
    char name[AGENT_NAME_SIZE] = "";
    memcpy(name, shared->name, sizeof name - 1);
    if (strcmp(name, thread->stated_name) != 0) {
        memcpy(thread->stated_name, name, sizeof name);
        memcpy(thread->name, name, sizeof name);
        thread->row = 0;
    }
    /* In this order, so that the nodes of all those events are known. */
    call_ring_look(thread);
    take_nodes(thread);
}

void call_reader_look(struct traced_process *process)
{
    struct call_memory *memory = process->memory;
    size_t count = min_u64(memory->thread_count, CALLS_THREADS_MAX);
    for (uint32_t slot = (uint32_t)process->threads.count; slot < count; slot++) {
        struct thread_reader *thread = allocate(1, sizeof *thread);
        *thread = (struct thread_reader){.process = process, .shared = &memory->threads[slot]};
        call_ring_init(thread, slot);
        vector_push(&process->threads, thread);
    }
    for (size_t slot = CALLS_THREAD_OF_CALIBRATION + 1; slot < process->threads.count; slot++)
        look_at_thread(process->threads.items[slot]);
}

struct node_sums {
    uint64_t calls, self, total;
    uint64_t sampled; /* in the -pg code that it has called */
};

/* A timed call includes the -pg code that it runs, whose samples then take their part of it. */
static uint64_t self_time(const struct thread_reader *thread, const struct node_copy *node,
                          struct node_sums *sums)
{
    const struct trace *trace = thread->process->trace;
    uint64_t stated = READ_ONCE(thread->process->memory->nodes[node->id].self);
    uint64_t sampled = sums[node - thread->nodes.items].sampled;
    if (node->kind == HOOK_KIND_COUNT ||
        (node->kind == HOOK_GPROF && trace->mode == CALLS_SUMMED)) {
        uint64_t limit = 2 * call_clock_duration(&trace->clock, UINT64_MAX);
        uint64_t self = node->kind == HOOK_GPROF ? min_u64(stated, limit) : 0;
        sums[node->parent].sampled += sampled + self;
        return self;
    }
    /* The threads that have had a slot did so in turn, so together they took no longer either. */
    uint64_t self = call_clock_duration(&trace->clock, stated + node->open_ticks);
    return self - min_u64(self, sampled);
}

static uint64_t advance(uint64_t *passed_on, uint64_t value)
{
    uint64_t known = value - min_u64(value, *passed_on);
    *passed_on += known;
    return known;
}

void thread_reader_sum(struct thread_reader *thread)
{
    struct traced_process *process = thread->process;
    struct trace *trace = process->trace;
    if (trace->tracing->timeline || !thread->is_running)
        return;
    AUTO_FREE struct node_sums *sums = allocate(thread->nodes.count, sizeof *sums);
    for (size_t i = thread->nodes.count; i-- > 1;) {
        struct node_copy *node = &thread->nodes.items[i];
        uint64_t calls = READ_ONCE(process->memory->nodes[node->id].calls);
        /* Without a call or a tick more, a better rate of the clock is no news. */
        uint64_t stated = READ_ONCE(process->memory->nodes[node->id].self) + node->open_ticks;
        sums[i].calls = node->kind < HOOK_KIND_COUNT ? advance(&node->calls, calls) : 0;
        uint64_t self = self_time(thread, node, sums);
        sums[i].self = advance(&node->stated, stated) ? advance(&node->self, self) : 0;
        sums[i].total += sums[i].self;
        sums[node->parent].total += sums[i].total;
    }
    for (size_t i = 1; i < thread->nodes.count; i++) {
        const struct node_copy *node = &thread->nodes.items[i];
        if (!sums[i].calls && !sums[i].self)
            continue;
        trace->calls[node->kind] += sums[i].calls;
        resolver_pass_on(trace->resolver,
                         &(struct event){.kind = EVENT_CALL_SUM,
                                         .thread = thread_reader_row(thread),
                                         .cpu = CPU_UNKNOWN,
                                         .call_sum = {trace->type, node->stack, sums[i].calls,
                                                      sums[i].self, sums[i].total}});
    }
}

void thread_reader_end(struct thread_reader *thread)
{
    look_at_thread(thread);
    uint64_t left_at = thread->process->memory->left_at;
    if (left_at)
        thread->seen_alive = min_u64(thread->seen_alive, left_at);
    call_ring_finish(thread);
    struct node_copy *running = thread_reader_node(thread, READ_ONCE(thread->shared->charged));
    uint64_t since = READ_ONCE(thread->shared->since);
    if (running && since < thread->seen_alive)
        running->open_ticks += thread->seen_alive - since;
    thread_reader_sum(thread);
    thread->process->trace->lost += thread->shared->deferred;
    thread->is_running = false;
    thread->shared->state = THREAD_FREE;
}

#include "sources/probes/calls/pairing.h"

void call_sums_free(struct call_sums *sums)
{
    vector_free(&sums->sums);
    map_free(&sums->sum_positions);
    duration_table_free(&sums->durations);
}

static uint32_t position_of_sum(struct call_sums *sums, thread_id thread, stack_id stack)
{
    uint32_t position = map_position(&sums->sum_positions, key_of_pair(thread, stack));
    if (position == sums->sums.count)
        vector_push(&sums->sums, (struct event){EVENT_CALL_SUM, thread, CPU_UNKNOWN,
                                                .call_sum = {.type = sums->type, .stack = stack}});
    return position;
}

void call_sums_add(struct call_sums *sums, thread_id thread, stack_id stack, uint64_t calls)
{
    uint32_t position = position_of_sum(sums, thread, stack);
    sums->sums.items[position].call_sum.calls += calls;
}

void call_sums_pass_on(struct call_sums *sums)
{
    vector_for_each (sum, &sums->sums) {
        struct event event = *sum;
        if (event.call_sum.calls || event.call_sum.self)
            resolver_pass_on(sums->resolver, &event);
        sum->call_sum = (struct call_sum){.type = sums->type, .stack = event.call_sum.stack};
    }
    vector_for_each (bucket, &sums->durations.buckets) {
        struct event event = event_of_bucket(bucket);
        resolver_pass_on(sums->resolver, &event);
    }
    duration_table_free(&sums->durations);
}

static void announce(const struct call_sums *sums, const struct open_call *call,
                     enum event_kind kind, uint64_t time)
{
    struct call_listener *listener = sums->tracing->listener;
    if (!listener && !sums->tracing->timeline)
        return;
    struct event event = {kind, call->thread, CPU_UNKNOWN, .time = time,
                          .call = {sums->type, call->traced_stack, false}};
    if (listener)
        listener->hear(listener, sums->profile, &event, call->traced_depth, time - call->start);
    if (sums->tracing->timeline)
        resolver_pass_on(sums->resolver, &event);
}

struct open_call *open_call_of_thread(const struct process_calls *calls, int32_t tid)
{
    const union map_value *frame = map_find(&calls->innermost, (uint32_t)tid);
    return frame ? open_call_at(calls, frame->number) : NULL;
}

/* It has no child. `time` is what its parent loses to it. */
static void forget(struct process_calls *calls, struct open_call *call, uint64_t time)
{
    struct open_call *parent = call->parent;
    if (parent && parent->frame == call->frame)
        map_insert(&calls->by_frame, call->frame)->pointer = parent;
    else
        map_remove(&calls->by_frame, call->frame);
    union map_value *innermost = map_find(&calls->innermost, (uint32_t)call->tid);
    if (innermost && innermost->number == call->frame)
        innermost->number = parent ? parent->frame : 0;
    if (parent) {
        parent->time_of_callees += time;
        parent->child = NULL;
    }
    free(calls->spare);
    calls->spare = call;
}

void pairing_abandon(struct process_calls *calls, struct open_call *call)
{
    const struct open_call *kept = call->parent;
    while (call->child)
        call = call->child;
    while (call != kept) {
        struct open_call *parent = call->parent;
        call->function->unended++;
        forget(calls, call, call->time_of_callees);
        call = parent;
    }
}

static void end(struct process_calls *calls, struct call_sums *sums, struct open_call *call,
                uint64_t time)
{
    if (call->child)
        pairing_abandon(calls, call->child);
    time = max_u64(time, call->start);
    uint64_t duration = time - call->start;
    bool is_timeline = sums->tracing->timeline;
    if (!is_timeline) {
        struct call_sum *sum = &sums->sums.items[call->sum].call_sum;
        sum->total += duration;
        sum->self += duration - min_u64(duration, call->time_of_callees);
    }
    duration_table_add(&sums->durations, call->thread,
                       (struct durations){sums->type,
                                          is_timeline ? call->traced_stack : call->stack, 1,
                                          duration});
    announce(sums, call, EVENT_LEAVE, time);
    forget(calls, call, duration);
}

void pairing_enter(struct process_calls *calls, struct call_sums *sums,
                   const struct open_call *new_call)
{
    struct open_call *parent = new_call->parent;
    if (parent && parent->child)
        pairing_abandon(calls, parent->child);
    for (struct open_call *other;
         (other = open_call_at(calls, new_call->frame)) && other != parent;)
        pairing_abandon(calls, other);
    struct open_call *call = TAKE(calls->spare) ?: allocate(1, sizeof *call);
    *call = *new_call;
    map_insert(&calls->by_frame, call->frame)->pointer = call;
    map_insert(&calls->innermost, (uint32_t)call->tid)->number = call->frame;
    if (parent)
        parent->child = call;
    call->function->calls++;
    if (!sums->tracing->timeline) {
        call->sum = position_of_sum(sums, call->thread, call->stack);
        sums->sums.items[call->sum].call_sum.calls++;
    }
    announce(sums, call, EVENT_ENTER, call->start);
}

/* A call that has jumped to another ends with it. */
static void end_frame(struct process_calls *calls, struct call_sums *sums,
                      const struct call_record *record)
{
    for (struct open_call *call; (call = open_call_at(calls, record->frame)) &&
                                 call->return_address == record->return_address;) {
        if (call->lost_entries != record->lost_entries ||
            (call->may_have_ended && record->step == STEP_RETURN_SITE)) {
            pairing_abandon(calls, call);
            continue;
        }
        if (sums->tracing->timeline && !call->child)
            sums->has_switched_stacks |= open_call_of_thread(calls, record->tid) != call;
        end(calls, sums, call, record->time);
    }
}

static void end_thrown_calls(struct process_calls *calls, struct call_sums *sums,
                             const struct call_record *record)
{
    const union map_value *thrown = map_find(&calls->thrown, (uint32_t)record->tid);
    uint64_t lowest = thrown ? thrown->number : UINT64_MAX;
    map_remove(&calls->thrown, (uint32_t)record->tid);
    struct open_call *call = open_call_of_thread(calls, record->tid);
    while (call && call->frame < lowest)
        call = call->parent;
    while (call && call->frame <= record->frame && !call->may_have_ended) {
        struct open_call *parent = call->parent;
        end(calls, sums, call, record->time);
        call = parent;
    }
}

void pairing_step(struct process_calls *calls, struct call_sums *sums,
                  const struct call_record *record)
{
    if (record->step == STEP_THROW)
        map_insert(&calls->thrown, (uint32_t)record->tid)->number = record->frame;
    else if (record->step == STEP_CATCH)
        end_thrown_calls(calls, sums, record);
    else
        end_frame(calls, sums, record);
}

void process_calls_free(struct process_calls *calls)
{
    AUTO_FREE uint64_t *frames = allocate(calls->by_frame.count, sizeof *frames);
    size_t count = 0;
    map_for_each (entry, &calls->by_frame)
        frames[count++] = entry->key;
    for (size_t i = 0; i < count; i++)
        for (struct open_call *call; (call = open_call_at(calls, frames[i]));)
            pairing_abandon(calls, call);
    free(TAKE(calls->spare));
    map_free(&calls->by_frame);
    map_free(&calls->innermost);
    map_free(&calls->thrown);
}

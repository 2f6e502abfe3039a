#include "sources/kernel/feed.h"

#include "base/hash.h"
#include "base/system.h"
#include "perf/side_band.h"
#include "profile/field.h"
#include "runtimes/python/interpreter.h"
#include "sources/capture_record.h"

/* The two records of one firing are microseconds apart, unless a virtual CPU is paused between. */
#define FIRING_TIME_MAX (50 * MILLISECOND)
/* Reading every counter costs too much to do it for a rate that the kernel has no trouble with. */
#define RISKY_PERIOD (MILLISECOND / 5)
#define REVIEW_INTERVAL (50 * MILLISECOND)

#define THROTTLING_NOTE                                                                            \
    "The kernel held back samples that came too fast. Use a lower -F, or a higher -c."

void kernel_feed_free(struct kernel_feed *feed)
{
    map_free_with_values(&feed->firings);
    kernel_waits_free(&feed->waits);
    outsiders_free(&feed->outsiders);
    buffer_free(&feed->payload);
    vector_free(&feed->flushed);
}

void kernel_feed_keep_stacks(struct kernel_feed *feed, struct renewal *renewal)
{
    map_for_each (entry, &feed->firings)
        renewal_keep_stack(renewal, &((struct firing *)entry->value.pointer)->stack);
    kernel_waits_keep_stacks(&feed->waits, renewal);
}

static void note(const struct kernel_feed *feed, const char *text)
{
    profile_add_property(feed->request->profile, PROPERTY_NOTE, text);
}

/* perf gives the number 0 both to the idle task and to every task outside our PID namespace. */
static bool is_wanted(const struct kernel_feed *feed, const struct moment *moment,
                      const struct chosen_event *event)
{
    if (moment->pid < 0 || moment->tid < 0 || (moment->pid == 0 && feed->in_pid_namespace))
        return false;
    /* A thread's own events also fire when a stranger wakes it. */
    bool from_anyone = feed->counters->per_cpu ||
                       (event && (event_is_tracepoint(event) || feed->counters->cpu_timers.count));
    return !from_anyone || !feed->counters->follows_processes ||
           resolver_knows(feed->resolver, moment->pid);
}

static bool is_idleness(const struct kernel_feed *feed, const struct capture *capture,
                        const struct chosen_event *event)
{
    return capture->moment.pid == 0 && !feed->request->include_idle && event_interrupts(event) &&
           !capture_is_in_interrupt(capture, &feed->interrupts);
}

/*
 * A CPU's timer still meets a process whose own events have ended: in its exit, or after the exec
 * of a setuid program. Its mappings are then no longer known. False if nothing is left of the
 * capture.
 */
static bool keep_what_is_known(const struct kernel_feed *feed, struct capture *capture)
{
    if (!feed->counters->cpu_timers.count ||
        resolver_is_running(feed->resolver, capture->moment.pid))
        return true;
    capture->flags = 0;
    return capture->kernel_count;
}

/*
 * The processor notes a precise address, but the chain and the registers are of the interrupt that
 * follows. `chain` is the capture's, and has room for one frame.
 */
static void place_precise_leaf(struct capture *capture, uint64_t *chain, uint64_t address,
                               bool is_in_kernel)
{
    if (!is_in_kernel) {
        capture->kernel_count = 0;
        capture->precise_address = address;
        return;
    }
    if (capture->kernel_count)
        capture->kernel_interrupted = chain[0];
    else
        capture->linked_frames.count = 0; /* they began there */
    chain[0] = address;
    capture->kernel_count = max_u64(capture->kernel_count, 1);
}

static struct moment moment_of(const struct kernel_feed *feed, const struct perf_record *record)
{
    return perf_record_moment(&feed->counters->plans.items[0].attributes, record);
}

void kernel_feed_preview(const struct kernel_feed *feed, const struct perf_record *record)
{
    struct perf_mapping mapping;
    if (record->type != PERF_RECORD_MMAP2 || !perf_parse_mapping(record, &mapping))
        return;
    struct moment moment = moment_of(feed, record);
    if ((mapping.build_id[0] || !mapping_is_anonymous(mapping.memory.path)) &&
        is_wanted(feed, &moment, NULL))
        resolver_prepare(feed->resolver, &mapping.memory, moment.time);
}

void kernel_feed_side_band(struct kernel_feed *feed, const struct perf_record *record)
{
    struct moment moment = moment_of(feed, record);
    feed->latest_change = moment.time;
    if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT)
        feed->latest_turnover = moment.time;
    if (record->type == PERF_RECORD_EXIT)
        kernel_waits_forget(&feed->waits, moment.tid);
    /* A stand-in's events stay in their process. Its children are the signal sampler's again. */
    if (feed->request->is_stand_in && record->type == PERF_RECORD_FORK &&
        perf_parse_task_change(record).pid != moment.pid)
        return;
    if (record->type == PERF_RECORD_LOST) {
        note(feed, "Processes changed faster than they could be followed, so some stacks may be "
                   "broken.");
        resolver_distrust_tasks(feed->resolver);
    } else if (!feed->counters->follows_processes || record->type == PERF_RECORD_KSYMBOL ||
               is_wanted(feed, &moment, NULL)) {
        perf_apply_side_band(feed->resolver, record, moment);
    }
}

static struct firing *firing_of(struct kernel_feed *feed, int32_t cpu,
                                const struct chosen_event *event)
{
    union map_value *slot = map_insert(&feed->firings, key_of_pair((uint32_t)cpu, event->type));
    if (!slot->pointer)
        slot->pointer = allocate(1, sizeof(struct firing));
    return slot->pointer;
}

/* When one of our threads wakes another, the events of both report it. */
static bool is_repeated(struct firing *firing, const struct perf_sample *sample)
{
    uint64_t digest = hash_mix(hash_bytes(sample->payload.bytes, sample->payload.size),
                               (uint32_t)sample->moment.tid);
    bool repeated = digest == firing->digest && sample->stream_id != firing->stream_id;
    firing->digest = repeated ? 0 : digest;
    firing->stream_id = sample->stream_id;
    return repeated;
}

static stack_id take_stack(const struct kernel_feed *feed, struct firing *firing,
                           const struct moment *moment)
{
    bool matches = firing->has_stack && firing->moment.tid == moment->tid &&
                   moment->time - firing->moment.time < FIRING_TIME_MAX;
    firing->has_stack = false;
    return matches ? firing->stack : resolver_gap(feed->resolver, GAP_NO_USER_STACK);
}

static const void *copy_payload(struct kernel_feed *feed, const struct perf_sample *sample)
{
    feed->payload.size = 0;
    buffer_add(&feed->payload, sample->payload.bytes, sample->payload.size);
    return feed->payload.bytes;
}

/* The scheduler's fields name other tasks, which may be outside our PID namespace. */
static const void *without_strangers(struct kernel_feed *feed, const struct chosen_event *event,
                                     const struct perf_sample *sample)
{
    copy_payload(feed, sample);
    const char *own_name = resolver_thread_name(feed->resolver, &sample->moment);
    const struct event_type *type = &feed->request->profile->types.items[event->type];
    for (const struct field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        if (field->kind != FIELD_STRING || !ends_with(field->name, "comm"))
            continue;
        struct cursor name = field_bytes(field, sample->payload);
        if (name.size && strncmp((const char *)name.bytes, own_name, name.size) != 0)
            memset(feed->payload.bytes + (name.bytes - sample->payload.bytes), 0, name.size);
    }
    return feed->payload.bytes;
}

/*
 * A viewer charges a task for the time since its CPU's last switch, so a whole machine's trace
 * needs every switch to or from a task that it shows. Where the task that leaves is outside our PID
 * namespace or was reaped, the switch goes to the idle task, without a stack. So does a step of a
 * disk's request.
 */
static void feed_unowned(const struct kernel_feed *feed, struct moment moment,
                         struct sample *sample)
{
    moment.pid = moment.tid = 0;
    sample->stack = resolver_gap(feed->resolver, GAP_OUTSIDER);
    resolver_sample(feed->resolver, &moment, sample);
}

/* `tasks` is NULL unless this is a sched_switch that was held. */
static void feed_sample(struct kernel_feed *feed, const struct perf_record *record,
                        const struct switch_tasks *tasks)
{
    struct cursor body = record->body;
    const union map_value *plan = map_find(&feed->counters->plan_by_id, cursor_u64(&body));
    struct perf_sample parsed;
    if (!plan || !plan->number ||
        !perf_parse_sample(&feed->counters->plans.items[plan->number].attributes, record, &parsed))
        return;
    const struct chosen_event *event = &feed->request->events->items[plan->number - 1];
    const struct event_type *type = &feed->request->profile->types.items[event->type];
    bool is_switch = feed->request->target->kind == TARGET_MACHINE && type_is_switch(type);
    if (is_switch && feed->masks_switches && !tasks) {
        outsiders_hold_switch(&feed->outsiders, parsed.moment.cpu, record);
        return;
    }
    struct sample sample = {.type = event->type,
                            .weight = parsed.period,
                            .payload = parsed.payload.bytes,
                            .payload_size = (uint32_t)parsed.payload.size};
    if (tasks) {
        sample.payload = copy_payload(feed, &parsed);
        if (!outsiders_mask_switch(&feed->outsiders, type, &feed->payload, *tasks))
            return;
    }
    bool is_owned = is_wanted(feed, &parsed.moment, event);
    bool is_request = feed->masks_switches && type_is_disk_request(type);
    if (is_request) {
        sample.payload = copy_payload(feed, &parsed);
        if (!outsiders_mask_request(&feed->outsiders, type, &feed->payload, is_owned))
            return;
    }
    if (!is_owned) {
        if (is_switch || is_request)
            feed_unowned(feed, parsed.moment, &sample);
        return;
    }
    if (feed->masks_switches && outsiders_are_subject(&feed->outsiders, type, parsed.payload))
        return;
    struct firing *firing =
        event_is_tracepoint(event) ? firing_of(feed, parsed.moment.cpu, event) : NULL;
    if (firing && !feed->counters->per_cpu && is_repeated(firing, &parsed))
        return;
    if (firing && feed->in_pid_namespace && !tasks)
        sample.payload = without_strangers(feed, event, &parsed);

    if (firing && feed->bpf_gives_stacks && event->user_stack) {
        sample.stack = take_stack(feed, firing, &parsed.moment);
    } else if (!event->lacks_stack) {
        uint64_t chain[CAPTURE_KERNEL_FRAMES_MAX];
        struct capture capture = perf_sample_capture(&parsed, feed->architecture, chain);
        if (event->precision)
            place_precise_leaf(&capture, chain, parsed.ip,
                               (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
                                   PERF_RECORD_MISC_KERNEL);
        if (is_idleness(feed, &capture, event) || !keep_what_is_known(feed, &capture))
            return;
        capture.is_from_timer = event_is_clock(event);
        sample.stack = resolver_stack(feed->resolver, &capture);
    }
    resolver_sample(feed->resolver, &parsed.moment, &sample);
}

static void feed_held_switch(struct kernel_feed *feed, const struct perf_record *record)
{
    struct moment moment = moment_of(feed, record);
    const struct perf_record *held = outsiders_take_switch(&feed->outsiders, moment.cpu);
    struct cursor other_tid = cursor_at(&record->body, sizeof(uint32_t));
    int32_t other = (int32_t)cursor_u32(&other_tid);
    bool is_arrival = !(record->misc & PERF_RECORD_MISC_SWITCH_OUT);
    struct switch_tasks tasks = {is_arrival ? other : moment.tid, is_arrival ? moment.tid : other};
    if (outsiders_missed_switch(&feed->outsiders, moment.cpu, is_arrival, tasks))
        kernel_feed_loss(feed, moment.time, moment.cpu, 1);
    if (held && !is_arrival)
        feed_sample(feed, held, &tasks);
}

void kernel_feed_loss(const struct kernel_feed *feed, uint64_t time, int cpu, uint64_t count)
{
    const event_list *events = feed->request->events;
    struct loss loss = {events->count == 1 ? events->items[0].type : TYPE_UNKNOWN, count};
    resolver_loss(feed->resolver, &(struct moment){time, -1, -1, cpu}, &loss);
}

void kernel_feed_perf(struct kernel_feed *feed, const struct perf_record *record)
{
    if (record->type == PERF_RECORD_SAMPLE) {
        feed_sample(feed, record, NULL);
    } else if (record->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        feed_held_switch(feed, record);
    } else if (record->type == PERF_RECORD_LOST) {
        struct cursor count = cursor_at(&record->body, sizeof(uint64_t));
        uint64_t lost = cursor_u64(&count);
        struct moment moment = moment_of(feed, record);
        feed->lost_samples += lost;
        /* The next record of a switch may be that of another one. */
        outsiders_take_switch(&feed->outsiders, moment.cpu);
        kernel_feed_loss(feed, moment.time, moment.cpu, lost);
    } else if (record->type == PERF_RECORD_THROTTLE) {
        note(feed, THROTTLING_NOTE);
        accounting_explain_overload(feed->request->accounting);
    }
}

void kernel_feed_bpf(struct kernel_feed *feed, struct cursor record)
{
    if (record_kind(record) == RECORD_PYTHON_CODE)
        resolver_runtime_record(feed->resolver, &python_runtime, record);
    const struct wait_record *wait = wait_record_of(record);
    if (wait && wait->pid > 0 && wait->tid > 0)
        kernel_waits_sample(&feed->waits, wait, feed->resolver, feed->request->profile,
                            events_wall(feed->request->events)->type);
    const struct capture_record *head = capture_record_head(record);
    struct capture capture;
    if (!head || !capture_record_parse(record, feed->architecture, &capture))
        return;
    if (head->event == WAIT_STACK_EVENT) {
        kernel_waits_hold(&feed->waits, head->tid, head->period,
                          resolver_stack(feed->resolver, &capture));
        return;
    }
    const struct chosen_event *event = &feed->request->events->items[head->event];
    uint64_t chain[CAPTURE_KERNEL_FRAMES_MAX];
    if (event->precision) {
        uint64_t address = capture.kernel_chain[0];
        /* A precise event's chain is perf's own, which may begin with its mark for the kernel. */
        size_t first = 1 + (capture.kernel_count > 1 &&
                            capture.kernel_chain[1] == (uint64_t)PERF_CONTEXT_KERNEL);
        capture.kernel_count -= first;
        capture.kernel_chain =
            memcpy(chain, capture.kernel_chain + first, capture.kernel_count * sizeof *chain);
        place_precise_leaf(&capture, chain, address, (int64_t)address < 0);
    }
    if (!is_wanted(feed, &capture.moment, event) || is_idleness(feed, &capture, event) ||
        !keep_what_is_known(feed, &capture))
        return;
    capture.is_from_timer = event_is_clock(event);
    stack_id stack = resolver_stack(feed->resolver, &capture);
    if (event_is_tracepoint(event)) {
        struct firing *firing = firing_of(feed, capture.moment.cpu, event);
        firing->has_stack = true;
        firing->moment = capture.moment;
        firing->stack = stack;
        return;
    }
    uint64_t weight = event->period ? event->period : head->period;
    resolver_sample(feed->resolver, &capture.moment,
                    &(struct sample){.type = event->type, .stack = stack, .weight = weight});
}

/* An event whose samples go to the BPF program has no ring in which the kernel would say so. */
static bool was_throttled(const struct chosen_event *event, const struct counter_totals *totals)
{
    double seconds = (double)totals->time_running / (double)SECOND;
    return event->period && event_interrupts(event) &&
           (double)totals->count / (double)event->period >
               0.8 * (double)events_rate_limit() * seconds;
}

void kernel_feed_review(struct kernel_feed *feed, uint64_t time)
{
    const event_list *events = feed->request->events;
    const struct chosen_event *clock = events_cpu_clock(events);
    if (!clock || clock->period > RISKY_PERIOD || time < feed->next_review)
        return;
    feed->next_review = time + REVIEW_INTERVAL;
    struct counter_totals totals =
        counters_read(feed->counters, (uint32_t)(clock - events->items) + 1);
    if (totals.lost > feed->lost_at_review || was_throttled(clock, &totals))
        accounting_explain_overload(feed->request->accounting);
    feed->lost_at_review = totals.lost;
}

/* An event that has not had its turn yet gives nothing to go by, so its time waits for the next. */
void kernel_feed_flush(struct kernel_feed *feed, uint64_t time)
{
    const event_list *events = feed->request->events;
    vector_resize(&feed->flushed, events->count);
    for (uint32_t i = 0; i < events->count; i++) {
        const struct chosen_event *event = &events->items[i];
        if (!event_interrupts(event) || event_is_clock(event))
            continue;
        struct counter_totals *before = &feed->flushed.items[i];
        struct counter_totals now = counters_read(feed->counters, i + 1);
        if (now.time_running <= before->time_running || now.count < before->count ||
            now.time_enabled < before->time_enabled)
            continue;
        struct counter_totals gained = {.count = now.count - before->count,
                                        .time_enabled = now.time_enabled - before->time_enabled,
                                        .time_running = now.time_running - before->time_running};
        *before = now;
        resolver_unsampled(feed->resolver, 0, time,
                           &(struct unsampled){event->type, GAP_UNSAMPLED_MULTIPLEXED,
                                               counter_totals_missed(&gained), false});
    }
}

void kernel_feed_finish(struct kernel_feed *feed, uint64_t time)
{
    const event_list *events = feed->request->events;
    uint64_t lost = 0;
    for (uint32_t i = 0; i < events->count; i++) {
        const struct chosen_event *event = &events->items[i];
        struct counter_totals totals = counters_read(feed->counters, i + 1);
        lost += totals.lost;
        if (was_throttled(event, &totals)) {
            note(feed, THROTTLING_NOTE);
            accounting_explain_overload(feed->request->accounting);
        }
    }
    kernel_feed_flush(feed, time);
    /* A ring tells of a loss only with the next record that fits. */
    if (lost > feed->lost_samples)
        kernel_feed_loss(feed, time, CPU_UNKNOWN, lost - feed->lost_samples);
}

#include "runtimes/dotnet/activity.h"

#include "base/hash.h"
#include "base/system.h"
#include "profile/collection.h"
#include "profile/heap.h"
#include "profile/labels.h"
#include "profile/wait.h"

#include <math.h>

#define BACKGROUND "background"
/* The chance of each byte is one in this many. */
#define SAMPLED_BYTES 102400.0
/* A forged amount must not overflow the totals. */
#define AMOUNT_MAX (UINT64_C(1) << 40)

enum {
    STACK_DEPTH_MAX = 100, /* the runtime's */
    SUSPENDED_TO_COLLECT = 1,
    SUSPENDED_TO_FINISH_MARKING = 6,
    COLLECTION_IN_BACKGROUND = 1,
};

static const struct event_type pause_type = {TYPE_NAME_PAUSES, UNIT_NANOSECONDS,
                                             .attributes = TYPE_REPORTED};
static const struct event_type contention_type = {TYPE_NAME_CONTENTION, UNIT_NANOSECONDS,
                                                  .attributes = TYPE_REPORTED};
static const struct event_type exception_type = {TYPE_NAME_EXCEPTIONS, UNIT_COUNT, 1,
                                                 .attributes = TYPE_REPORTED};
/* In the order of the bits of enum topic. */
static const struct event_type *const types[] = {&pause_type, &contention_type, &exception_type};

/* These only carry out what their caller is to answer for, and differ from version to version. */
static const char *const machinery[] = {
    "System.Runtime.EH.",
    "System.Diagnostics.Tracing.NativeRuntimeEventSource.",
    "System.Threading.Monitor.",
    "System.Threading.Lock.",
};

static void opening_free(struct opening *opening)
{
    buffer_free(&opening->stack);
    free(opening);
}

void activity_free(struct activity *activity)
{
    map_for_each (entry, &activity->contentions)
        opening_free(entry->value.pointer);
    map_free(&activity->contentions);
    map_free(&activity->suspensions);
    map_free(&activity->stacks);
    buffer_free(&activity->pause.trigger.stack);
    buffer_free(&activity->text);
}

const struct event_type *activity_type_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(types[i]->name, name) == 0)
            return types[i];
    return NULL;
}

unsigned activity_topics_of(const struct profile *profile)
{
    unsigned topics = 0;
    vector_for_each (type, &profile->types)
        for (size_t i = 0; i < COUNT_OF(types); i++)
            topics |= strcmp(types[i]->name, type->name) == 0 ? 1U << i : 0;
    return topics;
}

bool activity_wants(const struct activity *activity, const struct nettrace_event *event)
{
    if (event->provider != NETTRACE_RUNTIME ||
        (event->id == ALLOCATION_TICK && activity->ignores_ticks))
        return false;
    for (size_t i = 0; i < COUNT_OF(topic_events); i++)
        if (topic_events[i].id == event->id)
            return activity->topics & topic_events[i].topic;
    return false;
}

/* `fault` is an instruction that has raised an exception itself. It is no return address. */
static stack_id stack_of(struct activity *activity, struct cursor bytes, uint64_t time,
                         uint64_t fault)
{
    uint64_t addresses[STACK_DEPTH_MAX];
    size_t count = 0;
    while (count < STACK_DEPTH_MAX && cursor_remaining(&bytes) >= activity->pointer_size)
        addresses[count++] = cursor_unsigned(&bytes, activity->pointer_size);
    if (!count)
        return 0;
    uint64_t hash = hash_mix(hash_bytes(addresses, count * sizeof *addresses), fault);
    const union map_value *known = map_find(&activity->stacks, hash);
    if (known)
        return (stack_id)known->number;
    struct ready_chain chain = {addresses, count,
                                count == STACK_DEPTH_MAX ? GAP_RUNTIME_LIMIT : GAP_NONE,
                                .interrupted = fault, .is_reported = true};
    stack_id stack = activity->find_stack(activity, &chain, time);
    map_insert(&activity->stacks, hash)->number = stack;
    return stack;
}

stack_id activity_stack(struct activity *activity, const struct nettrace_event *event)
{
    return stack_of(activity, event->stack, event->time, 0);
}

void activity_forget_stacks(struct activity *activity)
{
    map_free(&activity->stacks);
}

static stack_id without_machinery(const struct profile *profile, stack_id stack)
{
    for (;;) {
        const struct stack *node = &profile->stacks.items[stack];
        const char *name = function_of_frame(profile, node->frame)->bare_name;
        if (!node->caller || !starts_with_any(name, machinery, COUNT_OF(machinery)))
            return stack;
        stack = node->caller;
    }
}

static void open_at(struct opening *opening, const struct nettrace_event *event)
{
    opening->time = event->time;
    opening->stack.size = 0;
    buffer_add(&opening->stack, event->stack.bytes,
               min_u64(event->stack.size, STACK_DEPTH_MAX * sizeof(uint64_t)));
}

static stack_id stack_of_opening(struct activity *activity, const struct opening *opening)
{
    return stack_of(activity, cursor_over(opening->stack.bytes, opening->stack.size), opening->time,
                    0);
}

static label_set_id one_label(struct activity *activity, const char *key, const char *value)
{
    return profile_add_label_set(activity->profile, &(struct sample_label){key, value, "", false},
                                 *value != 0);
}

static const char *take_text(struct activity *activity, struct cursor *payload)
{
    activity->text.size = 0;
    nettrace_take_text(payload, &activity->text);
    return buffer_text(&activity->text);
}

static void pass_on(struct activity *activity, uint64_t thread, struct event event)
{
    event.thread = activity->find_thread(activity, thread);
    event.cpu = CPU_UNKNOWN;
    activity->pass_on(activity, &event);
}

static const char *reason_name(uint32_t reason)
{
    switch (reason) {
    case 0:
    case 5:
        return "allocation";
    case 4:
    case 6:
        return "large allocation";
    case 1:
    case 7:
    case 10:
    case 17:
        return "induced";
    case 2:
    case 9:
    case 11:
    case 13:
        return "low memory";
    default:
        return "other";
    }
}

/* A pause that starts a background collection may hold a young one too. */
static void begin_collection(struct activity *activity, struct cursor payload)
{
    static const char *const generations[] = {"0", "1", "2"};
    cursor_u32(&payload); /* its number */
    uint32_t generation = cursor_u32(&payload);
    const char *reason = reason_name(cursor_u32(&payload));
    bool in_background = cursor_u32(&payload) == COLLECTION_IN_BACKGROUND;
    if (in_background)
        activity->background_reason = reason;
    if (activity->pause.generation)
        return;
    activity->pause.generation = in_background ? BACKGROUND : generations[min_u64(generation, 2)];
    activity->pause.reason = reason;
}

/* Several threads can ask at once, and for other purposes too. Only one at a time gets it. */
static void ask_for_suspension(struct activity *activity, const struct nettrace_event *event)
{
    uint64_t reason = cursor_number_at(&event->payload, 0, sizeof(uint32_t));
    if (reason == SUSPENDED_TO_COLLECT || reason == SUSPENDED_TO_FINISH_MARKING)
        map_insert(&activity->suspensions, event->thread)->number = event->time;
    else
        map_remove(&activity->suspensions, event->thread);
}

static void begin_pause(struct activity *activity, const struct nettrace_event *event)
{
    const union map_value *asked = map_find(&activity->suspensions, event->thread);
    activity->pause.since = asked ? max_u64(asked->number, activity->restarted_at) : 0;
    activity->pause.generation = NULL;
    map_remove(&activity->suspensions, event->thread);
}

/* It ends as the restart begins. From then on threads run, and may keep the restarter waiting. */
static void end_pause(struct activity *activity, uint64_t time)
{
    struct pause *pause = &activity->pause;
    uint64_t since = pause->since;
    pause->since = 0;
    if (!since || time <= since)
        return;
    activity->restarted_at = time;
    struct profile *profile = activity->profile;
    bool has_collected = pause->generation;
    const char *reason = has_collected ? pause->reason : activity->background_reason;
    struct sample_label labels[] = {{LABEL_GENERATION, pause->generation ?: BACKGROUND, "", false},
                                    {LABEL_REASON, reason, "", false}};
    stack_id stack = has_collected ? stack_of_opening(activity, &pause->trigger) : 0;
    if (has_collected)
        pause->trigger.stack.size = 0;
    struct sample sample = {profile_add_type(profile, &pause_type),
                            profile_add_stack(profile, stack, profile_add_collection(profile)),
                            .weight = time - since};
    activity->paused += sample.weight;
    pass_on(activity, 0,
            (struct event){.labels = profile_add_label_set(profile, labels, reason ? 2 : 0),
                           .time = time,
                           .sample = sample});
}

static void begin_contention(struct activity *activity, const struct nettrace_event *event)
{
    struct opening *wait = map_find_or_add(&activity->contentions, event->thread, sizeof *wait);
    open_at(wait, event);
    /* After flags, the runtime's instance, the lock and its object, from .NET 8 on. */
    wait->owner = cursor_number_at(&event->payload, 3 + 2 * activity->pointer_size, 8);
}

static void pass_on_contention(struct activity *activity, uint64_t thread,
                               const struct opening *wait, uint64_t time)
{
    struct profile *profile = activity->profile;
    if (time <= wait->time)
        return;
    activity->text.size = 0;
    if (wait->owner) {
        thread_id row = activity->find_thread(activity, wait->owner);
        const struct thread *owner = &profile->threads.items[row];
        buffer_printf(&activity->text, owner->tid > 0 ? "%s (%d)" : "%s", owner->name, owner->tid);
    }
    label_set_id labels = one_label(activity, LABEL_OWNER, buffer_text(&activity->text));
    stack_id stack = without_machinery(profile, stack_of_opening(activity, wait));
    struct sample sample = {profile_add_type(profile, &contention_type),
                            profile_add_wait(profile, stack, WAIT_LOCK), time - wait->time,
                            .state = STATE_WAITING};
    pass_on(activity, thread, (struct event){.labels = labels, .time = time, .sample = sample});
}

/* The end has the duration too, which tells if lost events have left it with another's start. */
static void end_contention(struct activity *activity, const struct nettrace_event *event)
{
    struct opening *wait = map_pointer(&activity->contentions, event->thread);
    if (!wait)
        return;
    map_remove(&activity->contentions, event->thread);
    uint64_t bits = cursor_number_at(&event->payload, 3, sizeof bits);
    double duration;
    memcpy(&duration, &bits, sizeof duration);
    if (!(duration > 0 && (double)(event->time - wait->time) > 2 * duration + (double)SECOND))
        pass_on_contention(activity, event->thread, wait, event->time);
    opening_free(wait);
}

/* Its message is left out, since that can hold anything of the user's. */
static void pass_on_exception(struct activity *activity, const struct nettrace_event *event)
{
    struct profile *profile = activity->profile;
    struct cursor payload = event->payload;
    label_set_id labels = one_label(activity, LABEL_TYPE, take_text(activity, &payload));
    take_text(activity, &payload);
    /* The runtime takes one off this address, unless it is that of a fault. */
    uint64_t fault = cursor_unsigned(&payload, activity->pointer_size);
    stack_id stack = stack_of(activity, event->stack, event->time, fault);
    struct sample sample = {profile_add_type(profile, &exception_type),
                            without_machinery(profile, stack), .weight = 1};
    pass_on(activity, event->thread,
            (struct event){.labels = labels, .time = event->time, .sample = sample});
}

/* `amount` is in bytes. The number of objects is rounded up or down by chance, without bias. */
static void pass_on_allocation(struct activity *activity, const struct nettrace_event *event,
                               const char *type, uint64_t size, double amount)
{
    struct profile *profile = activity->profile;
    if (!size || size > AMOUNT_MAX || amount > (double)AMOUNT_MAX)
        return;
    double chance = (double)(hash_mix(event->time, event->thread) >> 32) * 0x1p-32;
    struct birth birth = {memory_type(profile, POOL_HEAP, TYPE_ALLOCATED, UNIT_BYTES),
                          activity_stack(activity, event), size,
                          .count = (uint64_t)(amount / (double)size + chance)};
    if (birth.count)
        pass_on(activity, event->thread,
                (struct event){EVENT_BIRTH, .labels = one_label(activity, LABEL_TYPE, type),
                               .time = event->time, .birth = birth});
}

/* It has the bytes since the tick before, and the object that has completed them. */
static void take_tick(struct activity *activity, const struct nettrace_event *event)
{
    struct cursor payload = event->payload;
    cursor_bytes(&payload, 10); /* a short amount, the kind of heap and the runtime's instance */
    uint64_t amount = cursor_u64(&payload);
    cursor_bytes(&payload, activity->pointer_size); /* the type's id */
    const char *type = take_text(activity, &payload);
    cursor_bytes(&payload, 4 + activity->pointer_size); /* the heap and the address */
    /* Before .NET 6 it has no size. */
    pass_on_allocation(activity, event, type, cursor_u64(&payload) ?: amount, (double)amount);
}

static void take_sampled_allocation(struct activity *activity, const struct nettrace_event *event)
{
    struct cursor payload = event->payload;
    cursor_bytes(&payload, 6 + activity->pointer_size); /* the heap, the instance, the type's id */
    const char *type = take_text(activity, &payload);
    cursor_bytes(&payload, activity->pointer_size); /* the address */
    uint64_t size = cursor_u64(&payload);
    if (size)
        pass_on_allocation(activity, event, type, size,
                           (double)size / -expm1(-(double)size / SAMPLED_BYTES));
}

void activity_accept(struct activity *activity, const struct nettrace_event *event)
{
    switch ((enum runtime_event)event->id) {
    case COLLECTION_TRIGGERED:
        open_at(&activity->pause.trigger, event);
        break;
    case SUSPENSION_BEGUN:
        ask_for_suspension(activity, event);
        break;
    case SUSPENSION_DONE:
        begin_pause(activity, event);
        break;
    case COLLECTION_BEGUN:
        begin_collection(activity, event->payload);
        break;
    case RESTART_BEGUN:
        end_pause(activity, event->time);
        break;
    case CONTENTION_BEGUN:
        begin_contention(activity, event);
        break;
    case CONTENTION_ENDED:
        end_contention(activity, event);
        break;
    case EXCEPTION_THROWN:
        pass_on_exception(activity, event);
        break;
    case ALLOCATION_TICK:
        take_tick(activity, event);
        break;
    case ALLOCATION_SAMPLED:
        take_sampled_allocation(activity, event);
        break;
    }
}

void activity_finish(struct activity *activity, uint64_t time)
{
    end_pause(activity, time);
    map_for_each (entry, &activity->contentions)
        pass_on_contention(activity, entry->key, entry->value.pointer, time);
}

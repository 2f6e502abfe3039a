#include "formats/ctf/lttng/layout.h"

#include "formats/ctf/lttng/packets.h"
#include "formats/ctf/lttng/renaming.h"
#include "formats/ctf/lttng/system_calls.h"
#include "formats/ctf/lttng/threads.h"

#include <linux/version.h>

enum {
    MINOR_BITS = 20 /* of a device's number inside the kernel */
};

struct lttng_layout {
    const struct profile *profile;
    struct ctf_trace *trace;
    VECTOR(struct lttng_type) types;
    struct lttng_threads threads;
    struct lttng_packets packets;
    struct lttng_calls calls;
    struct buffer payload;
    uint32_t kernel;
    uint64_t start; /* the time of the earliest tracepoint, or 0 */
    bool has_switches;
};

struct lttng_layout *lttng_layout_new(const struct profile *profile, struct ctf_trace *trace)
{
    struct lttng_layout *layout = allocate(1, sizeof *layout);
    *layout = (struct lttng_layout){.profile = profile, .trace = trace};
    char *rest;
    uint32_t major = (uint8_t)strtoul(profile_property(profile, PROPERTY_KERNEL) ?: "", &rest, 10);
    if (*rest == '.')
        layout->kernel = KERNEL_VERSION(major, (uint32_t)(uint8_t)strtoul(rest + 1, NULL, 10), 0);
    return layout;
}

void lttng_layout_free(struct lttng_layout *layout)
{
    if (!layout)
        return;
    vector_for_each (type, &layout->types)
        lttng_type_free(type);
    vector_free(&layout->types);
    lttng_threads_free(&layout->threads);
    lttng_packets_free(&layout->packets);
    lttng_calls_free(&layout->calls);
    buffer_free(&layout->payload);
    free(layout);
}

static const struct lttng_type *type_of(struct lttng_layout *layout, type_id type)
{
    while (layout->types.count <= type) {
        struct lttng_type next = lttng_type_of(&layout->profile->types.items[layout->types.count]);
        vector_push(&layout->types, next);
    }
    return &layout->types.items[type];
}

void lttng_layout_follow(struct lttng_layout *layout, const struct event *event)
{
    lttng_calls_follow(&layout->calls, layout->profile, event);
}

void lttng_layout_rename(struct lttng_layout *layout, type_id type, struct ctf_form *form)
{
    const struct event_type *renamed = &type_of(layout, type)->renamed;
    if (renamed->name)
        *form = (struct ctf_form){renamed->name, renamed, form->payload};
}

/* One firing of a tracepoint. */
struct occurrence {
    const struct event *event;
    const struct lttng_type *type;
    struct cursor payload;
    uint64_t time;
    uint32_t running; /* the kernel's number of its thread */
};

static uint64_t integer_at(const struct occurrence *fired, size_t position)
{
    return field_integer(fired->type->needed[position], fired->payload);
}

static void follow_threads(struct lttng_layout *layout, const struct occurrence *fired)
{
    const struct lttng_type *type = fired->type;
    const struct event *event = fired->event;
    struct lttng_threads *threads = &layout->threads;
    lttng_threads_meet(threads, layout->profile, fired->running, event->thread);
    if (type->role == LTTNG_SWITCH) {
        layout->has_switches = true;
        lttng_threads_switch(threads, event->cpu, (uint32_t)integer_at(fired, 1),
                             field_bytes(type->needed[2], fired->payload));
    } else if (type->running) {
        lttng_threads_infer_switch(threads, layout->trace, event->cpu, fired->time, fired->running,
                                   layout->profile->threads.items[event->thread].name);
    }
    if (type->role == LTTNG_FORK)
        lttng_threads_fork(threads, (uint32_t)integer_at(fired, 0), fired->time);
}

static void follow_packets(struct lttng_layout *layout, const struct occurrence *fired)
{
    enum lttng_role role = fired->type->role;
    int32_t cpu = fired->event->cpu;
    if (role == LTTNG_SOFTIRQ_ENTRY || role == LTTNG_SOFTIRQ_EXIT)
        lttng_packets_softirq(&layout->packets, cpu, integer_at(fired, 0),
                              role == LTTNG_SOFTIRQ_ENTRY);
    if (role == LTTNG_WAKE_UP)
        lttng_packets_wake_up(&layout->packets, layout->trace, cpu, fired->time);
    if (role != LTTNG_SEND && role != LTTNG_RECEIVE)
        return;
    struct packet_event packet = {cpu, fired->time, integer_at(fired, 0), integer_at(fired, 1),
                                  field_bytes(fired->type->needed[2], fired->payload)};
    if (role == LTTNG_SEND)
        lttng_packets_send(&layout->packets, layout->trace, &packet);
    else
        lttng_packets_receive(&layout->packets, &packet);
}

/* Its page has the number -1. Trace Compass would count it. */
static bool is_failed_allocation(const struct occurrence *fired)
{
    const struct field *page = fired->type->needed[1];
    return fired->type->role == LTTNG_PAGE_ALLOCATION && page &&
           integer_at(fired, 1) == (page->size == sizeof(uint32_t) ? UINT32_MAX : UINT64_MAX);
}

void lttng_layout_prepare(struct lttng_layout *layout, const struct event *event, uint64_t time,
                          struct ctf_form *form)
{
    const struct sample *sample = &event->sample;
    /* Trace Compass gives up on an event of a known name that has no CPU. */
    if (!form->type->is_tracepoint || !ctf_is_cpu(event->cpu))
        return;
    const struct lttng_type *type = type_of(layout, sample->type);
    struct occurrence fired = {event, type, payload_of_sample(form->type, sample), .time = time};
    fired.running = (uint32_t)field_integer(type->running, fired.payload);
    layout->start = min_u64(layout->start ?: time, time);
    follow_threads(layout, &fired);
    follow_packets(layout, &fired);
    if (type->role == LTTNG_CALL_ENTRY || type->role == LTTNG_CALL_EXIT)
        form->name = lttng_calls_name(
            &layout->calls, layout->profile,
            &(struct raw_call){.number = integer_at(&fired, 0),
                               .pid = process_of_thread(layout->profile, event->thread)->pid,
                               .kernel_id = fired.running,
                               .is_exit = type->role == LTTNG_CALL_EXIT,
                               .kernel_is_64_bit = type->needed[0]->size == sizeof(uint64_t)});
    if (!is_failed_allocation(&fired))
        lttng_layout_rename(layout, sample->type, form);
    if (!type->changes.count || !sample->payload_size)
        return;
    layout->payload.size = 0;
    buffer_add(&layout->payload, sample->payload, sample->payload_size);
    lttng_convert(type, layout->kernel, &layout->payload);
    form->payload = layout->payload.bytes;
}

static void dump_disks(struct lttng_layout *layout, uint64_t time)
{
    property_for_each (property, layout->profile, PROPERTY_DISK) {
        char *rest;
        uint32_t major = (uint32_t)strtoul(property->value, &rest, 10);
        uint32_t minor = *rest == ':' ? (uint32_t)strtoul(rest + 1, &rest, 10) : 0;
        if (*rest != ' ')
            continue;
        struct ctf_fields *fields =
            ctf_begin_event(layout->trace, ctf_kind_named("lttng_statedump_block_device"), 0, time);
        ctf_number(fields, CTF_U32, "dev", major << MINOR_BITS | minor);
        ctf_string(fields, "diskname", rest + 1);
    }
}

bool lttng_layout_finish(struct lttng_layout *layout)
{
    if (layout->start) {
        dump_disks(layout, layout->start - 1);
        lttng_threads_dump(&layout->threads, layout->trace, layout->profile, layout->start - 1);
    }
    return layout->has_switches;
}

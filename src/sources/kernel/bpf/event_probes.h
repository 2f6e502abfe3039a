/* For probes as events: sends a capture, and then the fields. */
#pragma once

#include "probes.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, FETCH_PLANS_MAX);
    __type(key, uint32_t);
    __type(value, struct fetch_plan);
} fetch_plans SEC(".maps");

/*
 * These programs stay on their CPU, but another task or an interrupt can come between. So whoever
 * counts itself in first has the scratch. Gives its slot, or -1 if all of this CPU's are taken.
 */
static __always_inline int claim_scratch(void)
{
    for (uint32_t i = 0; i < PROBE_SCRATCHES; i++) {
        uint32_t slot =
            settings.first_probe_scratch + bpf_get_smp_processor_id() * PROBE_SCRATCHES + i;
        struct scratch *scratch = scratch_at(slot);
        if (!scratch)
            break;
        add_atomically(&scratch->claims, 1);
        if (*(volatile uint64_t *)&scratch->claims == 1)
            return (int)slot;
        add_atomically(&scratch->claims, -1);
    }
    return -1;
}

__noinline int fetch_field(uint32_t slot, uint32_t position)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch)
        return 0;
    struct fields_record *record = &scratch->fields;
    const struct fetch_plan *plan = bpf_map_lookup_elem(&fetch_plans, &record->plan);
    uint64_t index = at_most(position, FETCHES_MAX - 1);
    if (!plan || position >= plan->count)
        return 0;
    const struct fetch *fetch = &plan->fetches[index];
    uint64_t value = scratch->operands[at_most(fetch->base, NO_FETCH_REGISTER)] + fetch->offset +
                     (scratch->operands[at_most(fetch->index, NO_FETCH_REGISTER)] << fetch->scale);
    uint64_t *result = &record->values[index];
    *result = fetch->memory_size ? 0 : value;
    long status = 0;
    if (fetch->memory_size)
        status =
            bpf_probe_read_user(result, at_most(fetch->memory_size, sizeof *result), (void *)value);
    if (fetch->text && status == 0) {
        char *text = scratch->texts[at_most(fetch->text - 1, FETCHED_TEXTS_MAX - 1)];
        status = (int64_t)*result < 0
                     ? bpf_probe_read_kernel_str(text, FETCHED_TEXT_SIZE, (void *)*result)
                     : bpf_probe_read_user_str(text, FETCHED_TEXT_SIZE, (void *)*result);
    }
    record->failures |= (uint32_t)(status < 0) << index;
    return 1;
}

__noinline int send_fields(uint32_t slot)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch)
        return 0;
    struct fields_record *record = &scratch->fields;
    record->kind = RECORD_FIELDS;
    record->plan = scratch->capture.event;
    record->pid = scratch->capture.pid;
    record->tid = scratch->capture.tid;
    record->cpu = scratch->capture.cpu;
    record->failures = 0;
    for (uint32_t i = 0; i < FETCHES_MAX && fetch_field(slot, i);)
        i++;
    const struct fetch_plan *plan = bpf_map_lookup_elem(&fetch_plans, &record->plan);
    uint64_t size = sizeof *record +
                    at_most(plan ? plan->text_count : 0, FETCHED_TEXTS_MAX) * FETCHED_TEXT_SIZE;
    record->time = bpf_ktime_get_ns();
    return bpf_ringbuf_output(&ring, record, size, ring_wake_up_flag(size)) == 0;
}

/* Stacks leave a quarter of the ring to the fields, so that a burst still has its count. */
static __always_inline bool has_room_for_stack(void)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) <
           bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 4 * 3;
}

static __always_inline void report_hit(void *context, uint32_t plan, bool is_in_kernel,
                                       bool with_callbacks)
{
    if (probe_control.is_off)
        return;
    int slot = claim_scratch();
    struct scratch *scratch = slot < 0 ? NULL : scratch_at(slot);
    if (!scratch) {
        add_atomically(&lost_captures, 1);
        return;
    }
    if (begin_capture(current_task(), scratch, plan, 1)) {
        if (is_in_kernel) {
            long size =
                bpf_get_stack(context, scratch->kernel_chain, sizeof scratch->kernel_chain, 0);
            scratch->capture.kernel_count = size > 0 ? (uint32_t)size / sizeof(uint64_t) : 0;
        }
        if (has_room_for_stack())
            finish_capture_in(slot, with_callbacks);
        else
            take_own_registers(slot);
        if (is_in_kernel)
            read_kernel_arguments(context, scratch->operands);
        else
            bpf_probe_read_kernel(scratch->operands, sizeof scratch->capture.registers,
                                  scratch->capture.registers);
        if (!send_fields(slot))
            add_atomically(&lost_captures, 1);
    }
    add_atomically(&scratch->claims, -1);
}

static __always_inline int on_user_probe(void *context, uint32_t bank, bool with_callbacks)
{
    union probe_cookie cookie = cookie_of_probe(context, bank);
    if (is_for_target(cookie))
        report_hit(context, cookie.fetch_plan, false, with_callbacks);
    return 0;
}

/* The first plans are those of the slots. */
static __always_inline int on_kernel_function(void *context, uint32_t slot, bool with_callbacks)
{
    if (is_in_scope())
        report_hit(context, slot, true, with_callbacks);
    return 0;
}

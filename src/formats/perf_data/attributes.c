#include "formats/perf_data/attributes.h"

#include "base/system.h"
#include "perf/counter_names.h"

#include <inttypes.h>

enum {
    FLAGS_OFFSET = offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t)
};

/* A big-endian compiler hands out bit fields from the top of the word. */
static uint64_t reverse_bits(uint64_t word)
{
    uint64_t reversed = 0;
    for (int bit = 0; bit < 64; bit++)
        reversed = reversed << 1 | (word >> bit & 1);
    return reversed;
}

static void take_flags(struct cursor *bytes, struct perf_event_attr *attributes)
{
    uint64_t flags = bytes->big_endian ? reverse_bits(cursor_u64(bytes)) : cursor_u64(bytes);
    memcpy((char *)attributes + FLAGS_OFFSET, &flags, sizeof flags);
    if (bytes->big_endian)
        attributes->precise_ip = (attributes->precise_ip & 1) << 1 | attributes->precise_ip >> 1;
}

struct perf_event_attr attributes_parse(struct cursor bytes)
{
    struct perf_event_attr attributes = {0};
    attributes.type = cursor_u32(&bytes);
    attributes.size = cursor_u32(&bytes);
    attributes.config = cursor_u64(&bytes);
    attributes.sample_period = cursor_u64(&bytes);
    attributes.sample_type = cursor_u64(&bytes);
    attributes.read_format = cursor_u64(&bytes);
    take_flags(&bytes, &attributes);
    bytes = cursor_at(&bytes, offsetof(struct perf_event_attr, branch_sample_type));
    attributes.branch_sample_type = cursor_u64(&bytes);
    attributes.sample_regs_user = cursor_u64(&bytes);
    attributes.sample_stack_user = cursor_u32(&bytes);
    attributes.clockid = (int32_t)cursor_u32(&bytes);
    bytes = cursor_at(&bytes, offsetof(struct perf_event_attr, sample_max_stack));
    attributes.sample_max_stack = cursor_u16(&bytes);
    return attributes;
}

static void add_counter_name(struct buffer *name, uint32_t type, uint64_t config)
{
    if (type == PERF_TYPE_TRACEPOINT)
        buffer_printf(name, "tracepoint-%" PRIu64, config);
    else if (!counter_add_name(name, type, config))
        buffer_printf(name, "type-%" PRIu32 "/config=0x%" PRIx64 "/", type, config);
}

char *attributes_name(const struct perf_event_attr *attributes)
{
    struct buffer name = {0};
    add_counter_name(&name, attributes->type, attributes->config);
    const char *level = attributes->exclude_kernel ? "u" : attributes->exclude_user ? "k" : "";
    if (*level || attributes->precise_ip)
        buffer_printf(&name, ":%s%.*s", level, (int)attributes->precise_ip, "ppp");
    return buffer_text(&name);
}

bool attributes_are_clock(const struct perf_event_attr *attributes)
{
    return attributes->type == PERF_TYPE_SOFTWARE &&
           (attributes->config == PERF_COUNT_SW_CPU_CLOCK ||
            attributes->config == PERF_COUNT_SW_TASK_CLOCK);
}

bool attributes_are_dummy(const struct perf_event_attr *attributes)
{
    return attributes->type == PERF_TYPE_SOFTWARE && attributes->config == PERF_COUNT_SW_DUMMY;
}

bool attributes_are_bpf_output(const struct perf_event_attr *attributes)
{
    return attributes->type == PERF_TYPE_SOFTWARE && attributes->config == PERF_COUNT_SW_BPF_OUTPUT;
}

uint64_t attributes_usual_period(const struct perf_event_attr *attributes)
{
    if (!attributes->freq)
        return attributes->sample_period;
    return attributes_are_clock(attributes) && attributes->sample_freq
               ? SECOND / attributes->sample_freq
               : 0;
}

bool attributes_time_every_record(const struct perf_event_attr *attributes)
{
    return attributes->sample_id_all && (attributes->sample_type & PERF_SAMPLE_TIME);
}

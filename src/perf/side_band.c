#include "perf/side_band.h"

struct perf_task_change perf_parse_task_change(const struct perf_record *record)
{
    struct cursor body = record->body;
    struct perf_task_change change;
    change.pid = (int32_t)cursor_u32(&body);
    change.parent.parent_pid = (int32_t)cursor_u32(&body);
    change.tid = (int32_t)cursor_u32(&body);
    change.parent.parent_tid = (int32_t)cursor_u32(&body);
    return change;
}

/* The trailer names the task that was running, which need not be the one the record is about. */
static bool is_about(struct moment *moment, int32_t pid, int32_t tid)
{
    moment->pid = pid;
    moment->tid = tid;
    return pid > 0 && tid > 0;
}

static void apply_task_change(struct resolver *resolver, const struct perf_record *record,
                              struct moment moment)
{
    struct perf_task_change change = perf_parse_task_change(record);
    if (!is_about(&moment, change.pid, change.tid))
        return;
    if (record->type == PERF_RECORD_FORK)
        resolver_fork(resolver, &moment, &change.parent);
    else
        resolver_exit(resolver, &moment, &change.parent);
}

static void apply_name(struct resolver *resolver, const struct perf_record *record,
                       struct moment moment)
{
    struct cursor body = record->body;
    int32_t pid = (int32_t)cursor_u32(&body);
    int32_t tid = (int32_t)cursor_u32(&body);
    const char *name = cursor_string(&body);
    if (!body.failed && is_about(&moment, pid, tid))
        resolver_rename(resolver, &moment, name, record->misc & PERF_RECORD_MISC_COMM_EXEC);
}

static void apply_mapping(struct resolver *resolver, const struct perf_record *record,
                          struct moment moment)
{
    struct perf_mapping mapping;
    if (perf_parse_mapping(record, &mapping) &&
        is_about(&moment, mapping.memory.pid, mapping.memory.tid))
        resolver_map(resolver, &moment, &mapping.memory);
}

static void apply_kernel_symbol(struct resolver *resolver, const struct perf_record *record)
{
    struct cursor body = record->body;
    uint64_t start = cursor_u64(&body);
    uint32_t size = cursor_u32(&body);
    uint16_t type = cursor_u16(&body);
    uint16_t flags = cursor_u16(&body);
    const char *name = cursor_string(&body);
    if (!body.failed && type == PERF_RECORD_KSYMBOL_TYPE_BPF &&
        !(flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
        resolver_kernel_symbol(resolver, start, size, name, "[bpf]");
}

void perf_apply_side_band(struct resolver *resolver, const struct perf_record *record,
                          struct moment moment)
{
    switch (record->type) {
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        apply_task_change(resolver, record, moment);
        break;
    case PERF_RECORD_COMM:
        apply_name(resolver, record, moment);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        apply_mapping(resolver, record, moment);
        break;
    case PERF_RECORD_KSYMBOL:
        apply_kernel_symbol(resolver, record);
        break;
    default:
        break;
    }
}

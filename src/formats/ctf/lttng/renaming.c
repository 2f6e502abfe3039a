#include "formats/ctf/lttng/renaming.h"

#include "base/system.h"

#include <linux/version.h>

/* `needed` lists the fields that it must have. One with a $ is a text, and the others are integers.
 */
struct known_tracepoint {
    const char *name, *lttng_name;
    const char *needed;
    enum lttng_role role;
};

static const struct known_tracepoint known_tracepoints[] = {
    {"sched:sched_switch", "sched_switch", "prev_pid next_pid $next_comm prev_state", LTTNG_SWITCH},
    {"sched:sched_waking", "sched_waking", "pid", LTTNG_WAKE_UP},
    {"sched:sched_wakeup", "sched_wakeup", "pid", LTTNG_WAKE_UP},
    {"sched:sched_wakeup_new", "sched_wakeup_new", "pid", LTTNG_OTHER},
    {"sched:sched_migrate_task", "sched_migrate_task", "pid dest_cpu", LTTNG_OTHER},
    {"sched:sched_pi_setprio", "sched_pi_setprio", "pid newprio", LTTNG_OTHER},
    {"sched:sched_process_fork", "sched_process_fork", "child_pid $child_comm parent_pid",
     LTTNG_FORK},
    {"sched:sched_process_exec", "sched_process_exec", "pid", LTTNG_OTHER},
    {"sched:sched_process_exit", "sched_process_exit", "pid", LTTNG_OTHER},
    {"sched:sched_process_free", "sched_process_free", "pid", LTTNG_OTHER},
    {"irq:irq_handler_entry", "irq_handler_entry", "irq $name", LTTNG_OTHER},
    {"irq:irq_handler_exit", "irq_handler_exit", "irq", LTTNG_OTHER},
    {"irq:softirq_raise", "irq_softirq_raise", "vec", LTTNG_OTHER},
    {"irq:softirq_entry", "irq_softirq_entry", "vec", LTTNG_SOFTIRQ_ENTRY},
    {"irq:softirq_exit", "irq_softirq_exit", "vec", LTTNG_SOFTIRQ_EXIT},
    {"timer:hrtimer_expire_entry", "timer_hrtimer_expire_entry", "hrtimer", LTTNG_OTHER},
    {"timer:hrtimer_expire_exit", "timer_hrtimer_expire_exit", "hrtimer", LTTNG_OTHER},
    {"power:cpu_frequency", "power_cpu_frequency", "state cpu_id", LTTNG_OTHER},
    {"block:block_rq_insert", "block_rq_insert", "dev sector nr_sector $rwbs", LTTNG_OTHER},
    {"block:block_rq_issue", "block_rq_issue", "dev sector nr_sector $rwbs", LTTNG_OTHER},
    {"block:block_rq_complete", "block_rq_complete", "dev sector nr_sector $rwbs", LTTNG_OTHER},
    {"block:block_bio_frontmerge", "block_bio_frontmerge", "dev sector nr_sector $rwbs",
     LTTNG_OTHER},
    /* Before Linux 4.1 the first field is a pointer, `page`. */
    {"kmem:mm_page_alloc", "kmem_mm_page_alloc", "order", LTTNG_PAGE_ALLOCATION},
    {"kmem:mm_page_free", "kmem_mm_page_free", "order", LTTNG_OTHER},
    /* LTTng's events of these names have the packet's headers, which perf's lack. */
    {"net:net_dev_queue", NULL, "skbaddr len $name", LTTNG_SEND},
    {"net:netif_receive_skb", NULL, "skbaddr len $name", LTTNG_RECEIVE},
    /* Each call has a name of its own. */
    {"raw_syscalls:sys_enter", NULL, "id", LTTNG_CALL_ENTRY},
    {"raw_syscalls:sys_exit", NULL, "id", LTTNG_CALL_EXIT},
};

/* The kernel's `pid` is a thread's id. */
static const char *const scheduler_fields[][2] = {
    {"pid", "tid"},         {"prev_pid", "prev_tid"},     {"next_pid", "next_tid"},
    {"old_pid", "old_tid"}, {"parent_pid", "parent_tid"}, {"child_pid", "child_tid"},
};

enum conversion {
    CONVERT_PRIORITY,
    CONVERT_STATE,
    CONVERT_OPERATION,
};

struct changed_value {
    enum conversion conversion;
    uint32_t offset, size;
};

enum {
    /* The kernel's priority of a nice value of -20. */
    FIRST_ORDINARY_PRIORITY = 100,

    /* The kernel's own states of a task, which LTTng and Trace Compass use. */
    TASK_INTERRUPTIBLE = 1,
    TASK_UNINTERRUPTIBLE = 2,
    TASK_STOPPED = 4,
    TASK_TRACED = 8,
    TASK_DEAD = 64,
    TASK_PARKED = 512,
    TASK_NOLOAD = 1024,
    /* From Linux 4.14 on, sched_switch has these in place of the higher ones. */
    REPORTED_DEAD = 16,
    REPORTED_ZOMBIE = 32,
    REPORTED_PARKED = 64,
    REPORTED_IDLE = 128,
};

static bool find_needed(const struct event_type *type, const char *names, struct lttng_type *result)
{
    for (const struct field **next = result->needed; *names; next++) {
        bool is_text = *names == '$';
        names += is_text;
        size_t length = strcspn(names, " ");
        AUTO_FREE char *name = format_string("%.*s", (int)length, names);
        *next = type_find_field(type, name, is_text ? FIELD_STRING : FIELD_INTEGER);
        if (!*next)
            return false;
        names += length + (names[length] == ' ');
    }
    return true;
}

static void plan_change(struct lttng_type *result, const struct field *field,
                        enum conversion conversion)
{
    if (field->place == FIELD_IN_PLACE && field->size >= sizeof(uint32_t))
        vector_push(&result->changes,
                    (struct changed_value){conversion, field->offset, field->size});
}

static void rename_fields(struct lttng_type *result, bool is_of_scheduler)
{
    struct event_type *type = &result->renamed;
    struct field *fields = copy_bytes(type->fields, type->field_count * sizeof *fields);
    type->fields = fields;
    for (struct field *field = fields; field < fields + type->field_count; field++) {
        if (field->kind == FIELD_STRING && strcmp(field->name, "rwbs") == 0) {
            plan_change(result, field, CONVERT_OPERATION);
            *field = (struct field){field->name, .offset = field->offset, .size = sizeof(uint32_t),
                                    .element_size = sizeof(uint32_t)};
        }
        if (!is_of_scheduler || field->kind != FIELD_INTEGER || field->size > sizeof(uint64_t))
            continue;
        if (ends_with(field->name, "prio"))
            plan_change(result, field, CONVERT_PRIORITY);
        if (strcmp(field->name, "prev_state") == 0)
            plan_change(result, field, CONVERT_STATE);
        for (size_t i = 0; i < COUNT_OF(scheduler_fields); i++)
            if (strcmp(field->name, scheduler_fields[i][0]) == 0)
                field->name = scheduler_fields[i][1];
    }
}

/* The tracepoints of single calls have their names already. */
static char *name_of_call(const char *name)
{
    static const char *const prefixes[][2] = {{"syscalls:sys_enter_", "syscall_entry_"},
                                              {"syscalls:sys_exit_", "syscall_exit_"}};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(name, prefixes[i][0]))
            return format_string("%s%s", prefixes[i][1], name + strlen(prefixes[i][0]));
    return NULL;
}

struct lttng_type lttng_type_of(const struct event_type *type)
{
    struct lttng_type result = {.renamed = *type,
                                .running = type_find_field(type, "common_pid", FIELD_INTEGER)};
    result.renamed.name = type->is_tracepoint ? name_of_call(type->name) : NULL;
    for (size_t i = 0; type->is_tracepoint && i < COUNT_OF(known_tracepoints); i++) {
        const struct known_tracepoint *known = &known_tracepoints[i];
        if (strcmp(known->name, type->name) != 0 || !find_needed(type, known->needed, &result))
            continue;
        result.role = known->role;
        result.renamed.name = known->lttng_name ? copy_string(known->lttng_name) : NULL;
    }
    if (result.role == LTTNG_PAGE_ALLOCATION)
        result.needed[1] = type_find_field(type, "pfn", FIELD_INTEGER);
    if (result.renamed.name)
        rename_fields(&result, starts_with(type->name, "sched:"));
    return result;
}

void lttng_type_free(struct lttng_type *type)
{
    if (type->renamed.name)
        free((void *)type->renamed.fields);
    free((void *)type->renamed.name);
    vector_free(&type->changes);
}

/*
 * A thread that was preempted has one high bit, which moves between versions and must become 0.
 * Trace Compass takes any thread without one of the two lowest bits to be waiting for a CPU.
 */
static uint64_t own_state_of(uint64_t state, uint32_t kernel)
{
    if (state & (TASK_STOPPED | TASK_TRACED))
        return state | TASK_INTERRUPTIBLE;
    if (kernel && kernel < KERNEL_VERSION(4, 14, 0)) {
        if (state == TASK_PARKED && kernel >= KERNEL_VERSION(3, 9, 0))
            return state | TASK_INTERRUPTIBLE;
        return state >= TASK_PARKED && !(state & (state - 1)) ? 0 : state;
    }
    if (state & (REPORTED_DEAD | REPORTED_ZOMBIE))
        return TASK_DEAD;
    if (state & REPORTED_PARKED)
        return TASK_PARKED | TASK_INTERRUPTIBLE;
    if (state & REPORTED_IDLE)
        return TASK_NOLOAD | TASK_UNINTERRUPTIBLE;
    return state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE);
}

/* The letters are an F if a flush comes first, the operation, and its options. */
static uint32_t operation_bits_of(const char *letters, size_t size)
{
    static const struct {
        char letter;
        uint32_t bit;
    } meanings[] = {{'W', 1}, {'D', 2}, {'R', 4}, {'A', 8}, {'S', 32}, {'M', 64}, {'E', 128}};
    enum {
        FLUSH = 256,
        FORCED_TO_MEDIUM = 512,
        FLUSH_FIRST = 1024
    };
    size = strnlen(letters, size);
    size_t operation = size > 1 && letters[0] == 'F' && strchr("WDRFN", letters[1]);
    uint32_t bits = operation ? FLUSH_FIRST : 0;
    for (size_t place = operation; place < size; place++) {
        if (letters[place] == 'F')
            bits |= place == operation ? FLUSH : FORCED_TO_MEDIUM;
        for (size_t i = 0; i < COUNT_OF(meanings); i++)
            bits |= letters[place] == meanings[i].letter ? meanings[i].bit : 0;
    }
    return bits;
}

void lttng_convert(const struct lttng_type *type, uint32_t kernel, struct buffer *payload)
{
    vector_for_each (change, &type->changes) {
        if ((uint64_t)change->offset + change->size > payload->size)
            continue;
        char *place = payload->bytes + change->offset;
        size_t size = change->conversion == CONVERT_OPERATION ? sizeof(uint32_t) : change->size;
        struct cursor bytes = cursor_over(place, size);
        bytes.big_endian = type->renamed.big_endian;
        uint64_t value = cursor_unsigned(&bytes, size);
        if (change->conversion == CONVERT_OPERATION)
            value = operation_bits_of(place, change->size);
        else if (change->conversion == CONVERT_STATE)
            value = own_state_of(value, kernel);
        else
            value -= FIRST_ORDINARY_PRIORITY;
        for (size_t i = 0; i < size; i++)
            place[bytes.big_endian ? size - 1 - i : i] = (char)(value >> 8 * i);
    }
}

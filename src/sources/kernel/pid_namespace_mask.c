#include "sources/kernel/pid_namespace_mask.h"

#include "base/hash.h"
#include "base/system.h"
#include "profile/field.h"

#define NOT_INSIDE_NAME "[idle or other]"

enum {
    /* A request that is merged into another is never completed. */
    REQUESTS_MAX = 1 << 16
};

struct held_switch {
    bool is_held;
    struct perf_record record;
    struct buffer body;
};

void outsiders_free(struct outsiders *outsiders)
{
    map_for_each (entry, &outsiders->held) {
        struct held_switch *held = entry->value.pointer;
        buffer_free(&held->body);
        free(held);
    }
    map_free(&outsiders->held);
    map_free(&outsiders->expected);
    map_free(&outsiders->insiders);
    map_free(&outsiders->requests);
}

bool type_is_switch(const struct event_type *type)
{
    return strcmp(type->name, "sched:sched_switch") == 0;
}

void outsiders_hold_switch(struct outsiders *outsiders, int32_t cpu,
                           const struct perf_record *record)
{
    union map_value *slot = map_insert(&outsiders->held, (uint32_t)cpu);
    if (!slot->pointer)
        slot->pointer = allocate(1, sizeof(struct held_switch));
    struct held_switch *held = slot->pointer;
    held->is_held = true;
    held->body.size = 0;
    buffer_add(&held->body, record->body.bytes, record->body.size);
    held->record = *record;
    held->record.body.bytes = (const uint8_t *)held->body.bytes;
}

const struct perf_record *outsiders_take_switch(struct outsiders *outsiders, int32_t cpu)
{
    struct held_switch *held = map_pointer(&outsiders->held, (uint32_t)cpu);
    if (!held || !held->is_held)
        return NULL;
    held->is_held = false;
    return &held->record;
}

bool outsiders_missed_switch(struct outsiders *outsiders, int32_t cpu, bool is_arrival,
                             struct switch_tasks tasks)
{
    union map_value *expected = map_insert(&outsiders->expected, (uint32_t)cpu);
    bool is_missed = is_arrival && tasks.next > 0 && expected->number != (uint32_t)tasks.next;
    expected->number = is_arrival ? 0 : (uint32_t)tasks.next;
    return is_missed;
}

static uint32_t task_in(const struct event_type *type, struct cursor payload, const char *name)
{
    return (uint32_t)field_integer(type_find_field(type, name, FIELD_INTEGER), payload);
}

/* A task that was reaped has no number in any namespace, and stays what it was. */
static bool is_inside(struct outsiders *outsiders, uint32_t kernel_tid, int32_t tid)
{
    if (tid > 0)
        map_insert(&outsiders->insiders, kernel_tid);
    else if (tid == 0)
        map_remove(&outsiders->insiders, kernel_tid);
    return map_find(&outsiders->insiders, kernel_tid);
}

static void erase_fields(const struct event_type *type, struct buffer *payload, const char *prefix)
{
    for (const struct field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        struct cursor bytes = field_bytes(field, cursor_over(payload->bytes, payload->size));
        if (!bytes.size || !starts_with(field->name, prefix) ||
            strcmp(field->name, "common_type") == 0)
            continue;
        char *place = payload->bytes + (bytes.bytes - (const uint8_t *)payload->bytes);
        memset(place, 0, bytes.size);
        if (field->kind == FIELD_STRING && bytes.size >= sizeof NOT_INSIDE_NAME)
            memcpy(place, NOT_INSIDE_NAME, sizeof NOT_INSIDE_NAME);
    }
}

bool outsiders_mask_switch(struct outsiders *outsiders, const struct event_type *type,
                           struct buffer *payload, struct switch_tasks tasks)
{
    struct cursor fields = cursor_over(payload->bytes, payload->size);
    bool from_inside = is_inside(outsiders, task_in(type, fields, "prev_pid"), tasks.previous);
    bool to_inside = is_inside(outsiders, task_in(type, fields, "next_pid"), tasks.next);
    if (!from_inside) {
        erase_fields(type, payload, "common_");
        erase_fields(type, payload, "prev_");
    }
    if (!to_inside)
        erase_fields(type, payload, "next_");
    return from_inside || to_inside;
}

bool outsiders_are_subject(struct outsiders *outsiders, const struct event_type *type,
                           struct cursor payload)
{
    if (!starts_with(type->name, "sched:"))
        return false;
    map_insert(&outsiders->insiders, task_in(type, payload, "common_pid"));
    uint32_t child = task_in(type, payload, "child_pid");
    if (child)
        map_insert(&outsiders->insiders, child);
    uint32_t subject = task_in(type, payload, "pid");
    return subject && !map_find(&outsiders->insiders, subject);
}

bool type_is_disk_request(const struct event_type *type)
{
    static const char *const names[] = {"block:block_rq_insert", "block:block_rq_issue",
                                        "block:block_rq_complete"};
    return equals_any(type->name, names, COUNT_OF(names));
}

bool outsiders_mask_request(struct outsiders *outsiders, const struct event_type *type,
                            struct buffer *payload, bool is_inside)
{
    struct cursor fields = cursor_over(payload->bytes, payload->size);
    uint64_t sector = field_integer(type_find_field(type, "sector", FIELD_INTEGER), fields);
    /* A flush is issued at sector 0, and completed at -1. */
    uint64_t key = hash_mix(field_integer(type_find_field(type, "dev", FIELD_INTEGER), fields),
                            sector == UINT64_MAX ? 0 : sector);
    bool completes = ends_with(type->name, "complete");
    if (outsiders->requests.count == REQUESTS_MAX)
        map_free(&outsiders->requests);
    if (is_inside && !completes)
        map_insert(&outsiders->requests, key);
    if (!map_find(&outsiders->requests, key))
        return false;
    if (completes)
        map_remove(&outsiders->requests, key);
    if (!is_inside)
        erase_fields(type, payload, "comm"); /* and common_ */
    return true;
}

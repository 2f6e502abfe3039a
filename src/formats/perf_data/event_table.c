#include "formats/perf_data/event_table.h"

#include "base/hash.h"
#include "base/system.h"
#include "formats/perf_data/attributes.h"
#include "formats/perf_data/layout.h"
#include "perf/core_kinds.h"
#include "perf/off_cpu.h"

enum {
    EVENTS_MAX = 16384,
    LEGACY_NAME_SIZE = 64,
    UPDATE_OF_NAME = 2,
};

void event_table_free(struct event_table *table)
{
    vector_free(&table->events);
    map_free(&table->by_id);
    vector_free(&table->described);
    vector_free(&table->legacy);
    map_free(&table->formats);
    map_free(&table->name_uses);
    arena_free(&table->arena);
}

bool event_table_add(struct event_table *table, struct cursor attributes, struct cursor ids,
                     struct error *error)
{
    if (attributes.failed || attributes.size < PERF_ATTR_SIZE_VER0)
        return fail_malformed(error, attributes.origin, "an event has an impossible size");
    if (table->events.count == EVENTS_MAX)
        return fail_malformed(error, attributes.origin, "there are too many events");
    struct recorded_event *event = arena_allocate(&table->arena, sizeof *event);
    event->attributes = attributes_parse(attributes);
    table->big_endian = attributes.big_endian;
    table->has_bpf_output |= attributes_are_bpf_output(&event->attributes);
    event->position = table->events.count;
    event->type = TYPE_UNKNOWN;
    vector_push(&table->events, event);
    while (cursor_remaining(&ids) >= WORD_SIZE)
        map_insert(&table->by_id, cursor_u64(&ids))->pointer = event;
    return true;
}

/* NULL if it is empty. */
static const char *take_name(struct event_table *table, struct cursor *bytes, uint64_t size)
{
    const char *name = cursor_bytes(bytes, size);
    size_t length = name ? strnlen(name, size) : 0;
    return length ? arena_copy(&table->arena, name, length) : NULL;
}

void event_table_take_descriptions(struct event_table *table, struct cursor *bytes)
{
    uint32_t count = cursor_u32(bytes);
    uint32_t attributes_size = cursor_u32(bytes);
    table->described.count = 0;
    while (table->described.count < min_u64(count, EVENTS_MAX) && !bytes->failed) {
        struct listed_name entry = {attributes_parse(cursor_slice(bytes, attributes_size)).config,
                                    NULL};
        uint64_t id_count = cursor_u32(bytes);
        entry.name = take_name(table, bytes, cursor_u32(bytes));
        struct cursor ids = cursor_slice(bytes, id_count * WORD_SIZE);
        struct recorded_event *event =
            id_count ? map_pointer(&table->by_id, cursor_u64(&ids)) : NULL;
        if (event && !event->name)
            event->name = entry.name;
        vector_push(&table->described, entry);
    }
}

void event_table_take_legacy_names(struct event_table *table, struct cursor *bytes)
{
    while (cursor_remaining(bytes) && table->legacy.count < EVENTS_MAX) {
        struct listed_name entry = {.config = cursor_u64(bytes)};
        entry.name = take_name(table, bytes, min_u64(cursor_remaining(bytes), LEGACY_NAME_SIZE));
        vector_push(&table->legacy, entry);
    }
}

void event_table_take_update(struct event_table *table, struct cursor *bytes)
{
    uint64_t kind = cursor_u64(bytes);
    struct recorded_event *event = map_pointer(&table->by_id, cursor_u64(bytes));
    if (event && kind == UPDATE_OF_NAME)
        event->name = take_name(table, bytes, cursor_remaining(bytes));
}

void event_table_take_simpleperf_ids(struct event_table *table, struct cursor *bytes)
{
    for (uint64_t count = cursor_u64(bytes); count && !bytes->failed; count--) {
        uint64_t position = cursor_u64(bytes);
        uint64_t id = cursor_u64(bytes);
        if (position < table->events.count)
            map_insert(&table->by_id, id)->pointer = table->events.items[position];
    }
}

/* Events either agree on where the id stands, or all have an identifier. */
static uint64_t id_position(uint64_t fields, const struct perf_record *record)
{
    uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        before = after = 0;
    if (record->type == PERF_RECORD_SAMPLE)
        return (uint64_t)__builtin_popcountll(fields & before) * WORD_SIZE;
    return record->body.size - (uint64_t)(1 + __builtin_popcountll(fields & after)) * WORD_SIZE;
}

struct recorded_event *event_table_writer_of(const struct event_table *table,
                                             const struct perf_record *record)
{
    struct recorded_event *first = table->events.items[0];
    uint64_t fields = first->attributes.sample_type;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    if (table->events.count == 1 || !(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)))
        return first;
    uint64_t id = cursor_number_at(&record->body, id_position(fields, record), WORD_SIZE);
    struct recorded_event *event = map_pointer(&table->by_id, id);
    /* What the recorder makes up itself has the first event's layout, and the id 0. */
    return event || (is_sample && id) ? event : first;
}

bool event_table_is_ambiguous(const struct event_table *table)
{
    size_t count = 0;
    vector_for_each (event, &table->events)
        count += !attributes_are_dummy(&(*event)->attributes) &&
                 !((*event)->attributes.sample_type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER));
    return count > 1;
}

static const char *name_in(const name_list *list, const struct recorded_event *event)
{
    const struct listed_name *entry =
        event->position < list->count ? &list->items[event->position] : NULL;
    return entry && entry->config == event->attributes.config ? entry->name : NULL;
}

/* Viewers know a tracepoint by its plain name, without the terms that it was recorded with. */
static char *name_of(const struct event_table *table, const struct recorded_event *event,
                     const struct recorded_format *format)
{
    const char *name = event->name ? event->name : name_in(&table->described, event);
    if (!name)
        name = name_in(&table->legacy, event);
    if (format &&
        (!name || (starts_with(name, format->name) && strchr("/:", name[strlen(format->name)]))))
        name = format->name;
    return name ? copy_string(name) : attributes_name(&event->attributes);
}

bool event_table_is_off_cpu(const struct event_table *table, const struct recorded_event *event)
{
    if (!attributes_are_bpf_output(&event->attributes))
        return false;
    AUTO_FREE char *name = name_of(table, event, NULL);
    return starts_with(name, OFF_CPU_EVENT);
}

bool event_table_has_off_cpu(const struct event_table *table)
{
    for (size_t i = 0; table->has_bpf_output && i < table->events.count; i++)
        if (event_table_is_off_cpu(table, table->events.items[i]))
            return true;
    return false;
}

/* Two events with one name would be added together. So are those of different kinds of core. */
static char *unique_name(struct event_table *table, const struct recorded_event *event,
                         const char *given)
{
    uint32_t type = event->attributes.type;
    uint64_t core_kind = type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE
                             ? event->attributes.config >> 32
                             : 0;
    uint64_t key = hash_mix(hash_bytes(given, strlen(given)), core_kind);
    uint64_t uses = ++map_insert(&table->name_uses, key)->number;
    AUTO_FREE char *name = event_name_for_all_cores(given);
    return uses == 1 ? TAKE(name) : format_string("%s#%" PRIu64, name, uses);
}

static const struct field bpf_output_field = {
    .name = FIELD_OF_BPF_OUTPUT, .kind = FIELD_ARRAY, .element_size = sizeof(uint32_t)};

static void define_type(struct event_table *table, struct recorded_event *event,
                        struct profile *profile)
{
    const struct perf_event_attr *attributes = &event->attributes;
    bool is_tracepoint = attributes->type == PERF_TYPE_TRACEPOINT;
    const struct recorded_format *format =
        is_tracepoint ? map_pointer(&table->formats, attributes->config) : NULL;
    AUTO_FREE char *given_name = name_of(table, event, format);
    AUTO_FREE char *name = unique_name(table, event, given_name);
    uint64_t id;
    if (format && tracepoint_add_type(profile, name, format->system, format->text, format->machine,
                                      &event->type, &id))
        return;
    table->lacks_formats |= is_tracepoint;
    struct event_type type = {
        .name = name,
        .unit = attributes_are_clock(attributes) ? UNIT_NANOSECONDS : UNIT_COUNT,
        .period = attributes_usual_period(attributes),
        .attributes = attributes_are_clock(attributes) ? TYPE_CPU_TIME : 0,
        .is_tracepoint = is_tracepoint,
    };
    if (event_table_is_off_cpu(table, event)) {
        type.unit = UNIT_NANOSECONDS;
        type.period = 0;
    } else if (attributes_are_bpf_output(attributes)) {
        type.big_endian = table->big_endian;
        type.fields = &bpf_output_field;
        type.field_count = 1;
    }
    event->type = profile_add_type(profile, &type);
}

void event_table_define_types(struct event_table *table, struct profile *profile)
{
    for (; table->defined_count < table->events.count; table->defined_count++) {
        struct recorded_event *event = table->events.items[table->defined_count];
        if (!attributes_are_dummy(&event->attributes))
            define_type(table, event, profile);
    }
}

type_id event_table_type_of(struct event_table *table, struct recorded_event *event,
                            struct profile *profile)
{
    event_table_define_types(table, profile);
    if (event->type == TYPE_UNKNOWN)
        define_type(table, event, profile);
    return event->type;
}

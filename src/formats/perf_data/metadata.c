#include "formats/perf_data/metadata.h"

#include "base/hash.h"
#include "base/system.h"
#include "formats/perf_data/attributes.h"
#include "formats/perf_data/record_stream.h"

enum {
    BUILD_ID_SIZE = 20,
    BUILD_ID_FIELD_SIZE = 24,
    MISC_HAS_BUILD_ID_SIZE = 1 << 15,
    CLOCK_DATA_VERSION = 1,
};

void metadata_free(struct metadata *metadata)
{
    event_table_free(&metadata->events);
    map_free(&metadata->build_ids);
    string_pool_free(&metadata->strings);
}

/* Old recorders pad a shorter build id with zeros, and do not give its size. */
static size_t size_without_padding(const uint8_t id[BUILD_ID_SIZE])
{
    static const uint8_t zeros[4];
    size_t size = BUILD_ID_SIZE;
    while (size && memcmp(id + size - sizeof zeros, zeros, sizeof zeros) == 0)
        size -= sizeof zeros;
    return size;
}

static void take_build_id(struct metadata *metadata, uint16_t misc, struct cursor *body)
{
    cursor_u32(body); /* the process of a virtual machine */
    const uint8_t *id = cursor_bytes(body, BUILD_ID_FIELD_SIZE);
    const char *path = cursor_string(body);
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (body->failed || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
        mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    size_t size = misc & MISC_HAS_BUILD_ID_SIZE ? min_u64(id[BUILD_ID_SIZE], BUILD_ID_SIZE)
                                                : size_without_padding(id);
    char text[BUILD_ID_TEXT_SIZE];
    build_id_text(id, size, text);
    /* perf lists the kernel under the path of its vmlinux, if it has found one. */
    if (mode == PERF_RECORD_MISC_KERNEL && starts_with(base_name(path), "vmlinux"))
        path = KERNEL_PATH;
    union map_value *slot = map_insert(&metadata->build_ids, hash_bytes(path, strlen(path)));
    bool conflicts = slot->pointer && strcmp(slot->pointer, text) != 0;
    slot->pointer = (void *)string_pool_intern(&metadata->strings, conflicts ? "" : text);
}

static void take_build_ids(struct metadata *metadata, struct cursor *bytes)
{
    while (cursor_remaining(bytes)) {
        cursor_u32(bytes); /* a record's type */
        uint16_t misc = cursor_u16(bytes);
        struct cursor body = cursor_slice(bytes, (uint64_t)cursor_u16(bytes) - RECORD_HEADER_SIZE);
        take_build_id(metadata, misc, &body);
        bytes->failed |= body.failed;
    }
}

static const char *take_string(struct metadata *metadata, struct cursor *bytes)
{
    uint32_t size = cursor_u32(bytes);
    const char *text = cursor_bytes(bytes, size);
    return text ? string_pool_add(&metadata->strings, text, size) : "";
}

static void take_command(struct metadata *metadata, struct cursor *bytes)
{
    CLEANUP(buffer_free) struct buffer command = {0};
    for (uint32_t count = cursor_u32(bytes); count && !bytes->failed; count--) {
        const char *word = take_string(metadata, bytes);
        buffer_printf(&command, "%s%s", command.size ? " " : "",
                      command.size ? word : base_name(word));
    }
    metadata->command = string_pool_intern(&metadata->strings, buffer_text(&command));
}

static void take_clock(struct metadata *metadata, struct cursor *bytes)
{
    if (cursor_u32(bytes) != CLOCK_DATA_VERSION)
        return;
    cursor_u32(bytes); /* which clock */
    uint64_t wall_time = cursor_u64(bytes);
    metadata->provenance.wall_offset = wall_time - cursor_u64(bytes);
}

bool metadata_wants_feature(uint64_t feature)
{
    return (feature >= FEATURE_TRACING_DATA && feature <= FEATURE_EVENTS) ||
           feature == FEATURE_CLOCK;
}

bool metadata_take_feature(struct metadata *metadata, uint64_t feature, struct cursor bytes,
                           struct error *error)
{
    if (!bytes.size)
        return true;
    if (feature == FEATURE_TRACING_DATA)
        return event_table_take_formats(&metadata->events, bytes, error);
    if (feature == FEATURE_BUILD_IDS)
        take_build_ids(metadata, &bytes);
    else if (feature == FEATURE_HOST)
        metadata->provenance.host = take_string(metadata, &bytes);
    else if (feature == FEATURE_RELEASE)
        metadata->provenance.release = take_string(metadata, &bytes);
    else if (feature == FEATURE_ARCHITECTURE)
        metadata->architecture = take_string(metadata, &bytes);
    else if (feature == FEATURE_CPUS &&
             cursor_bytes(&bytes, 4)) /* the first count has offline ones */
        metadata->cpu_count = cursor_u32(&bytes);
    else if (feature == FEATURE_COMMAND)
        take_command(metadata, &bytes);
    else if (feature == FEATURE_EVENTS)
        event_table_take_descriptions(&metadata->events, &bytes);
    else if (feature == FEATURE_CLOCK)
        take_clock(metadata, &bytes);
    return !bytes.failed ||
           fail_malformed(error, cursor_offset(&bytes), "a feature section is incomplete");
}

static bool take_attributes(struct metadata *metadata, struct cursor body, struct error *error)
{
    uint32_t size = attributes_parse(body).size;
    struct cursor attributes = cursor_slice(&body, size ? size : PERF_ATTR_SIZE_VER0);
    return event_table_add(&metadata->events, attributes, body, error);
}

bool metadata_take_record(struct metadata *metadata, const struct perf_record *record,
                          struct error *error)
{
    struct cursor body = record->body;
    switch (record->type) {
    case TOOL_ATTRIBUTES:
        return take_attributes(metadata, body, error);
    case TOOL_TRACING_DATA:
        return metadata_take_feature(metadata, FEATURE_TRACING_DATA, body, error);
    case TOOL_FEATURE: {
        uint64_t feature = cursor_u64(&body);
        return metadata_take_feature(metadata, feature,
                                     cursor_slice(&body, cursor_remaining(&body)), error);
    }
    case TOOL_EVENT_TYPE:
        event_table_take_legacy_names(&metadata->events, &body);
        break;
    case TOOL_EVENT_UPDATE:
        event_table_take_update(&metadata->events, &body);
        break;
    case SIMPLEPERF_EVENT_IDS:
        event_table_take_simpleperf_ids(&metadata->events, &body);
        break;
    case TOOL_BUILD_ID:
        take_build_id(metadata, record->misc, &body);
        break;
    case TOOL_COUNTING:
        return fail(error, "Read it with `perf stat report`. `perf record` takes samples.",
                    "is from `perf stat record`, which keeps counts and no samples");
    case TOOL_AUXTRACE:
        metadata->has_hardware_trace = true;
        break;
    default:
        break;
    }
    return !body.failed || fail_malformed(error, record_offset(record), "a record is incomplete");
}

const char *metadata_build_id(const struct metadata *metadata, const char *path)
{
    const char *build_id = map_pointer(&metadata->build_ids, hash_bytes(path, strlen(path)));
    return build_id ? build_id : "";
}

static const char *clock_name(const struct perf_event_attr *attributes)
{
    static const char *const names[] = {
        [CLOCK_REALTIME] = "realtime",
        [CLOCK_MONOTONIC] = "monotonic",
        [CLOCK_MONOTONIC_RAW] = "monotonic_raw",
        [CLOCK_BOOTTIME] = "boottime",
        [CLOCK_TAI] = "tai",
    };
    if (!attributes->use_clockid)
        return "perf";
    return (uint32_t)attributes->clockid < COUNT_OF(names) ? names[attributes->clockid] : NULL;
}

static void add_if_known(struct profile *profile, const char *key, const char *value)
{
    if (value && *value)
        profile_add_property(profile, key, value);
}

void metadata_add_properties(const struct metadata *metadata, struct profile *profile)
{
    profile_add_property(profile, PROPERTY_SAMPLER, "perf.data");
    add_if_known(profile, PROPERTY_COMMAND, metadata->command);
    add_if_known(profile, PROPERTY_HOST, metadata->provenance.host);
    add_if_known(profile, PROPERTY_KERNEL, metadata->provenance.release);
    add_if_known(profile, PROPERTY_ARCHITECTURE, metadata->architecture);
    if (metadata->events.events.count)
        add_if_known(profile, PROPERTY_CLOCK,
                     clock_name(&metadata->events.events.items[0]->attributes));
    if (metadata->cpu_count)
        profile_add_number(profile, PROPERTY_CPUS, metadata->cpu_count);
    if (metadata->provenance.wall_offset)
        profile_add_number(profile, PROPERTY_WALL_OFFSET, metadata->provenance.wall_offset);
}

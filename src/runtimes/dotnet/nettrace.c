#include "runtimes/dotnet/nettrace.h"

#include "runtimes/dotnet/method_events.h"

#define SIGNATURE "Nettrace\x14\0\0\0!FastSerialization.1"

enum {
    TAG_END_OF_STREAM = 1,
    TAG_BEGIN = 5,
    TAG_END = 6,
    TYPE_NAME_MAX = 64,
    TRACE_OBJECT_SIZE = 48,
    BLOCK_SIZE_MAX = 16 << 20,
    BLOCK_HAS_SHORT_HEADERS = 1,
    KINDS_MAX = 1 << 16,
    ACTIVITY_SIZE = 16,
    REPLACEMENT_CHARACTER = 0xfffd,
};

/* Which fields an event's header has. The others are as in the event before. */
enum {
    HAS_KIND = 1,
    HAS_SEQUENCE = 2,
    HAS_THREAD = 4,
    HAS_STACK = 8,
    HAS_ACTIVITY = 16,
    HAS_RELATED_ACTIVITY = 32,
    HAS_SIZE = 128,
};

struct header {
    uint64_t kind, time, size;
};

void nettrace_free(struct nettrace *trace)
{
    map_free(&trace->kinds);
}

static bool is_surrogate(uint32_t unit, uint32_t first)
{
    return unit - first < 0x400;
}

void nettrace_take_text(struct cursor *payload, struct buffer *text)
{
    for (uint32_t unit; (unit = cursor_u16(payload));) {
        uint32_t next = (uint32_t)cursor_number_at(payload, payload->position, 2);
        if (is_surrogate(unit, 0xd800) && is_surrogate(next, 0xdc00))
            unit = 0x10000 + ((unit & 0x3ff) << 10 | (cursor_u16(payload) & 0x3ff));
        else if (is_surrogate(unit, 0xd800) || is_surrogate(unit, 0xdc00))
            unit = REPLACEMENT_CHARACTER;
        buffer_add_utf8(text, unit);
    }
}

static void take_header(struct cursor *block, struct header *header)
{
    uint8_t fields = cursor_u8(block);
    if (fields & HAS_KIND)
        header->kind = cursor_uleb(block);
    /* A sequence number comes with a thread and a CPU. */
    int unused = (fields & HAS_SEQUENCE ? 3 : 0) + !!(fields & HAS_THREAD) + !!(fields & HAS_STACK);
    while (unused--)
        cursor_uleb(block);
    header->time += cursor_uleb(block);
    cursor_bytes(block, fields & HAS_ACTIVITY ? ACTIVITY_SIZE : 0);
    cursor_bytes(block, fields & HAS_RELATED_ACTIVITY ? ACTIVITY_SIZE : 0);
    if (fields & HAS_SIZE)
        header->size = cursor_uleb(block);
}

static void define_kind(struct nettrace *trace, struct cursor payload)
{
    uint32_t kind = cursor_u32(&payload);
    CLEANUP(buffer_free) struct buffer name = {0};
    nettrace_take_text(&payload, &name);
    enum nettrace_provider provider =
        strcmp(buffer_text(&name), NETTRACE_RUNTIME_NAME) == 0     ? NETTRACE_RUNTIME
        : strcmp(name.bytes, NETTRACE_RUNTIME_NAME "Rundown") == 0 ? NETTRACE_RUNDOWN
                                                                   : NETTRACE_OTHER;
    map_insert(&trace->kinds, kind)->number = key_of_pair(provider, cursor_u32(&payload));
    trace->is_damaged |= payload.failed || trace->kinds.count > KINDS_MAX;
}

/* Without `events` to take them, they are the definitions of kinds. */
static void read_events(struct nettrace *trace, struct cursor block, struct method_events *events)
{
    uint16_t start = cursor_u16(&block);
    block.failed |= !(cursor_u16(&block) & BLOCK_HAS_SHORT_HEADERS);
    block = cursor_at(&block, start);
    for (struct header header = {0}; cursor_remaining(&block) && !trace->is_damaged;) {
        take_header(&block, &header);
        struct cursor payload = cursor_slice(&block, header.size);
        const union map_value *kind = map_find(&trace->kinds, header.kind);
        if (!events)
            define_kind(trace, payload);
        else if (kind && !block.failed)
            method_events_accept(
                events, &(struct nettrace_event){(enum nettrace_provider)(kind->number >> 32),
                                                 (uint32_t)kind->number, header.time, payload});
    }
    trace->is_damaged |= block.failed;
}

static bool has_text(struct cursor bytes, const char *text)
{
    return bytes.size == strlen(text) && memcmp(bytes.bytes, text, bytes.size) == 0;
}

/* Zeros that are read past the end are no damage: the rest is yet to come. */
static void require(struct nettrace *trace, const struct cursor *bytes, bool holds)
{
    trace->is_damaged |= !holds && !bytes->failed;
}

static void take_object(struct nettrace *trace, struct cursor *bytes, struct method_events *events)
{
    uint8_t tag = cursor_u8(bytes);
    trace->has_ended = tag == TAG_END_OF_STREAM;
    if (trace->has_ended)
        return;
    require(trace, bytes, tag == TAG_BEGIN);
    cursor_bytes(bytes, 2 + 2 * sizeof(uint32_t)); /* its type's tags and versions */
    uint32_t size = cursor_u32(bytes);
    require(trace, bytes, size <= TYPE_NAME_MAX);
    struct cursor type = cursor_slice(bytes, size);
    cursor_u8(bytes);
    size = TRACE_OBJECT_SIZE;
    if (!has_text(type, "Trace")) {
        size = cursor_u32(bytes);
        require(trace, bytes, size <= BLOCK_SIZE_MAX);
        cursor_bytes(bytes, -cursor_offset(bytes) % 4);
    }
    struct cursor block = cursor_slice(bytes, size);
    require(trace, bytes, cursor_u8(bytes) == TAG_END);
    if (bytes->failed || trace->is_damaged)
        return;
    if (has_text(type, "MetadataBlock"))
        read_events(trace, block, NULL);
    else if (has_text(type, "EventBlock"))
        read_events(trace, block, events);
}

static void take_signature(struct nettrace *trace, struct cursor *bytes)
{
    const void *found = cursor_bytes(bytes, sizeof SIGNATURE - 1);
    require(trace, bytes, found && memcmp(found, SIGNATURE, sizeof SIGNATURE - 1) == 0);
}

size_t nettrace_parse(struct nettrace *trace, struct cursor bytes, struct method_events *events)
{
    bytes.origin = trace->offset;
    while (cursor_remaining(&bytes) && !trace->has_ended && !trace->is_damaged) {
        if (trace->offset)
            take_object(trace, &bytes, events);
        else
            take_signature(trace, &bytes);
        if (!bytes.failed)
            trace->offset = cursor_offset(&bytes);
    }
    return (size_t)(trace->offset - bytes.origin);
}

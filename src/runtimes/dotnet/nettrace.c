#include "runtimes/dotnet/nettrace.h"

#include "base/system.h"

#define SIGNATURE NETTRACE_MAGIC "\x14\0\0\0!FastSerialization.1"
/* So that a part of a second can be multiplied by SECOND. */
#define FREQUENCY_MAX (10 * SECOND)

enum {
    TAG_END_OF_STREAM = 1,
    TAG_BEGIN = 5,
    TAG_END = 6,
    TYPE_NAME_MAX = 64,
    TRACE_OBJECT_SIZE = 48,
    BLOCK_SIZE_MAX = 16 << 20,
    BLOCK_HAS_SHORT_HEADERS = 1,
    KINDS_MAX = 1 << 16,
    /* The runtime lets its stacks expire after about 10 MB of events. */
    STACK_BYTES_MAX = 256 << 20,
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
    IS_SORTED = 64,
    HAS_SIZE = 128,
};

static const char *const provider_names[] = {
    [NETTRACE_RUNTIME] = NETTRACE_RUNTIME_NAME,
    [NETTRACE_RUNDOWN] = (NETTRACE_RUNTIME_NAME "Rundown"),
    [NETTRACE_SAMPLER] = "Microsoft-DotNETCore-SampleProfiler",
    [NETTRACE_SESSION] = "Microsoft-DotNETCore-EventPipe",
};

void nettrace_free(struct nettrace *trace)
{
    map_free_with_values(&trace->kinds);
    map_free(&trace->sequences);
    map_free(&trace->stacks);
    buffer_free(&trace->stack_bytes);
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

static uint64_t time_of(const struct nettrace *trace, uint64_t ticks)
{
    uint64_t frequency = trace->facts.frequency;
    return ticks / frequency * SECOND + ticks % frequency * SECOND / frequency;
}

static void read_facts(struct nettrace *trace, struct cursor object)
{
    struct nettrace_facts *facts = &trace->facts;
    struct tm date = {.tm_year = cursor_u16(&object) - 1900};
    date.tm_mon = cursor_u16(&object) - 1;
    date.tm_wday = cursor_u16(&object);
    date.tm_mday = cursor_u16(&object);
    date.tm_hour = cursor_u16(&object);
    date.tm_min = cursor_u16(&object);
    date.tm_sec = cursor_u16(&object);
    time_t seconds = timegm(&date);
    uint64_t fraction = cursor_u16(&object) * MILLISECOND;
    facts->start_date = seconds > 0 ? (uint64_t)seconds * SECOND + fraction : 0;
    uint64_t ticks = cursor_u64(&object);
    facts->frequency = cursor_u64(&object);
    facts->pointer_size = cursor_u32(&object);
    facts->pid = (int32_t)(cursor_u32(&object) & INT32_MAX);
    cursor_u32(&object); /* the number of CPUs */
    facts->sampling_period = cursor_u32(&object);
    trace->is_damaged = !facts->frequency || facts->frequency > FREQUENCY_MAX ||
                        (facts->pointer_size != 4 && facts->pointer_size != 8);
    if (!trace->is_damaged)
        facts->start_time = time_of(trace, ticks);
}

static void begin_block(struct nettrace *trace, struct cursor block)
{
    uint16_t start = cursor_u16(&block);
    block.failed |= !(cursor_u16(&block) & BLOCK_HAS_SHORT_HEADERS);
    trace->block = cursor_at(&block, start);
    trace->header = (struct nettrace_header){0};
    trace->is_damaged |= trace->block.failed;
}

/* Reads the next header of the block, and gives the payload after it. */
static struct cursor take_record(struct nettrace *trace)
{
    struct cursor *block = &trace->block;
    struct nettrace_header *header = &trace->header;
    uint8_t fields = cursor_u8(block);
    if (fields & HAS_KIND)
        header->kind = cursor_uleb(block);
    if (fields & HAS_SEQUENCE) {
        header->sequence += (uint32_t)cursor_uleb(block);
        header->writing_thread = cursor_uleb(block);
        cursor_uleb(block); /* the CPU */
    }
    header->sequence++;
    if (fields & HAS_THREAD)
        header->thread = cursor_uleb(block);
    if (fields & HAS_STACK)
        header->stack = cursor_uleb(block);
    header->ticks += cursor_uleb(block);
    cursor_bytes(block, fields & HAS_ACTIVITY ? ACTIVITY_SIZE : 0);
    cursor_bytes(block, fields & HAS_RELATED_ACTIVITY ? ACTIVITY_SIZE : 0);
    if (fields & HAS_SIZE)
        header->size = cursor_uleb(block);
    if (fields & IS_SORTED && header->kind)
        trace->sorted_until = max_u64(trace->sorted_until, time_of(trace, header->ticks));
    struct cursor payload = cursor_slice(block, header->size);
    trace->is_damaged |= block->failed;
    return payload;
}

/* A kind is kept as an event that has only its provider, id and version. */
static void define_kind(struct nettrace *trace, struct cursor payload)
{
    struct nettrace_event *kind =
        map_find_or_add(&trace->kinds, cursor_u32(&payload), sizeof *kind);
    CLEANUP(buffer_free) struct buffer name = {0};
    nettrace_take_text(&payload, &name);
    *kind = (struct nettrace_event){.id = cursor_u32(&payload)};
    for (enum nettrace_provider i = NETTRACE_RUNTIME; i < COUNT_OF(provider_names); i++)
        if (strcmp(buffer_text(&name), provider_names[i]) == 0)
            kind->provider = i;
    nettrace_take_text(&payload, &name);
    cursor_u64(&payload); /* its keywords */
    kind->version = cursor_u32(&payload);
    trace->is_damaged |= payload.failed || trace->kinds.count > KINDS_MAX;
}

static void read_kinds(struct nettrace *trace, struct cursor block)
{
    begin_block(trace, block);
    while (cursor_remaining(&trace->block) && !trace->is_damaged)
        define_kind(trace, take_record(trace));
}

static void read_stacks(struct nettrace *trace, struct cursor block)
{
    uint32_t id = cursor_u32(&block);
    for (uint32_t count = cursor_u32(&block); count && !block.failed; count--, id++) {
        struct cursor stack = cursor_slice(&block, cursor_u32(&block));
        if (!stack.size)
            continue;
        map_insert(&trace->stacks, id)->number =
            key_of_pair((uint32_t)trace->stack_bytes.size, (uint32_t)stack.size);
        buffer_add(&trace->stack_bytes, stack.bytes, stack.size);
    }
    trace->is_damaged |= block.failed || trace->stack_bytes.size > STACK_BYTES_MAX;
}

/* Each thread numbers its events, also those that are dropped. A new thread starts again. */
static uint64_t *count_losses(struct nettrace *trace, uint64_t thread, uint32_t attempted)
{
    uint64_t *latest = &map_insert(&trace->sequences, thread)->number;
    if (attempted > *latest) {
        trace->lost += attempted - *latest;
        *latest = attempted;
    }
    return latest;
}

static void read_sequence_point(struct nettrace *trace, struct cursor block)
{
    trace->sorted_until = max_u64(trace->sorted_until, time_of(trace, cursor_u64(&block)));
    for (uint32_t count = cursor_u32(&block); count && !block.failed; count--) {
        uint64_t thread = cursor_u64(&block);
        /* Whoever ends a session numbers one more event, which comes too late for it. */
        count_losses(trace, thread, (uint32_t)max_u64(cursor_u32(&block), 1) - 1);
    }
    map_free(&trace->stacks);
    trace->stack_bytes.size = 0;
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

static void take_object(struct nettrace *trace, struct cursor *bytes)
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
    bool is_first = !trace->facts.frequency;
    require(trace, bytes, has_text(type, "Trace") == is_first);
    size = TRACE_OBJECT_SIZE;
    if (!is_first) {
        size = cursor_u32(bytes);
        require(trace, bytes, size <= BLOCK_SIZE_MAX);
        cursor_bytes(bytes, -cursor_offset(bytes) % 4);
    }
    struct cursor block = cursor_slice(bytes, size);
    require(trace, bytes, cursor_u8(bytes) == TAG_END);
    if (bytes->failed || trace->is_damaged)
        return;
    if (is_first)
        read_facts(trace, block);
    else if (has_text(type, "MetadataBlock"))
        read_kinds(trace, block);
    else if (has_text(type, "StackBlock"))
        read_stacks(trace, block);
    else if (has_text(type, "SPBlock"))
        read_sequence_point(trace, block);
    else if (has_text(type, "EventBlock"))
        begin_block(trace, block);
}

static void take_signature(struct nettrace *trace, struct cursor *bytes)
{
    const void *found = cursor_bytes(bytes, sizeof SIGNATURE - 1);
    require(trace, bytes, found && memcmp(found, SIGNATURE, sizeof SIGNATURE - 1) == 0);
}

static bool take_event(struct nettrace *trace, struct nettrace_event *event)
{
    struct cursor payload = take_record(trace);
    const struct nettrace_header *header = &trace->header;
    const struct nettrace_event *kind = map_pointer(&trace->kinds, header->kind);
    if (trace->is_damaged || !kind)
        return false;
    *count_losses(trace, header->writing_thread, header->sequence - 1) = header->sequence;
    *event = *kind;
    event->time = time_of(trace, header->ticks);
    event->thread = header->thread;
    event->payload = payload;
    const union map_value *stack = map_find(&trace->stacks, header->stack);
    if (stack)
        event->stack =
            cursor_over(trace->stack_bytes.bytes + (stack->number >> 32), (uint32_t)stack->number);
    return true;
}

bool nettrace_next(struct nettrace *trace, struct cursor *bytes, struct nettrace_event *event)
{
    while (!trace->has_ended && !trace->is_damaged) {
        if (cursor_remaining(&trace->block)) {
            if (take_event(trace, event))
                return true;
            continue;
        }
        struct cursor rest = *bytes;
        rest.origin = trace->offset - rest.position;
        if (trace->offset)
            take_object(trace, &rest);
        else
            take_signature(trace, &rest);
        if (rest.failed || trace->is_damaged)
            break;
        trace->offset = cursor_offset(&rest);
        bytes->position = rest.position;
    }
    return false;
}

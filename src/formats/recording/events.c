/* The records of events. */
#include "formats/recording/coder.h"

/* So that each direction gets code of its own, which never asks which one it is. */
#define INLINE_ALL_CALLS __attribute__((flatten))

static unsigned bits_of_sample(const struct event *event, const struct sample *previous)
{
    const struct sample *sample = &event->sample;
    return (sample->type != previous->type ? SAMPLE_HAS_TYPE : 0) |
           (sample->weight != previous->weight ? SAMPLE_HAS_WEIGHT : 0) |
           (sample->state != previous->state ? SAMPLE_HAS_STATE : 0) |
           (sample->counter_id != previous->counter_id ? SAMPLE_HAS_COUNTER : 0) |
           (sample->payload_size ? SAMPLE_HAS_PAYLOAD : 0) |
           (sample->extras.word_count ? SAMPLE_HAS_EXTRAS : 0) |
           (event->labels ? SAMPLE_HAS_LABELS : 0);
}

/* `carried` keeps the file's id of the type. */
static void code_sample(const struct coder *coder, struct sample *carried, struct event *event)
{
    struct sample *sample = &event->sample;
    carried->stack = code_id(coder, TAG_STACK, sample->stack);
    uint64_t bits = code_number(coder, bits_of_sample(event, carried));
    if (bits & SAMPLE_HAS_TYPE)
        carried->type = code_u32(coder, sample->type);
    if (bits & SAMPLE_HAS_WEIGHT)
        carried->weight = code_number(coder, sample->weight);
    if (bits & SAMPLE_HAS_STATE)
        carried->state = code_up_to(coder, sample->state, STATE_RUNNABLE);
    if (bits & SAMPLE_HAS_COUNTER)
        carried->counter_id = code_number(coder, sample->counter_id);
    if (coder->in)
        *sample = *carried;
    sample->type = translate(coder, TAG_TYPE, carried->type);
    if (bits & SAMPLE_HAS_PAYLOAD) {
        sample->payload_size = code_u32(coder, sample->payload_size);
        sample->payload = code_bytes(coder, sample->payload, sample->payload_size);
    }
    if (bits & SAMPLE_HAS_EXTRAS) {
        struct sample_extras *extras = &sample->extras;
        extras->kinds = code_up_to(coder, extras->kinds, EXTRAS_ALL);
        extras->word_count = code_u32(coder, extras->word_count);
        extras->words = code_bytes(coder, extras->words, extras->word_count * sizeof(uint64_t));
    }
    if (bits & SAMPLE_HAS_LABELS)
        event->labels = code_id(coder, TAG_LABELS, event->labels);
}

/* Whether a record has its last, optional field. */
static bool has_more(const struct coder *coder, bool is_wanted)
{
    return coder->in ? cursor_remaining(coder->in) > 0 : is_wanted;
}

static void code_birth(const struct coder *coder, struct event *event)
{
    struct birth *birth = &event->birth;
    birth->type = code_id(coder, TAG_TYPE, birth->type);
    birth->stack = code_id(coder, TAG_STACK, birth->stack);
    birth->size = code_number(coder, birth->size);
    birth->count = code_number(coder, birth->count);
    birth->block = code_u32(coder, birth->block);
    birth->is_earlier = code_number(coder, birth->is_earlier) & BIRTH_IS_EARLIER;
    event->labels = code_id(coder, TAG_LABELS, event->labels);
    if (coder->in)
        coder->in->failed |= !birth->count || birth->size > UINT64_MAX / birth->count;
}

static void code_details(const struct coder *coder, struct event_context *context,
                         struct event *event)
{
    switch (event->kind) {
    case EVENT_SAMPLE:
        code_sample(coder, &context->sample, event);
        break;
    case EVENT_LOSS:
        event->loss.type = code_u32(coder, event->loss.type);
        if (event->loss.type != TYPE_UNKNOWN)
            event->loss.type = translate(coder, TAG_TYPE, event->loss.type);
        event->loss.count = code_number(coder, event->loss.count);
        break;
    case EVENT_ENTER:
    case EVENT_LEAVE:
        event->call.type = code_id(coder, TAG_TYPE, event->call.type);
        event->call.stack = code_id(coder, TAG_STACK, event->call.stack);
        if (has_more(coder, event->call.continued))
            event->call.continued = code_number(coder, CALL_CONTINUED) & CALL_CONTINUED;
        break;
    case EVENT_FORK:
    case EVENT_EXIT:
        if (event->kind == EVENT_EXIT && !has_more(coder, true))
            break;
        event->fork.parent_pid = code_i32(coder, event->fork.parent_pid);
        event->fork.parent_tid = code_i32(coder, event->fork.parent_tid);
        break;
    case EVENT_MAPPING:
    case EVENT_PERF_MMAP:
    case EVENT_PERF_MMAP2:
        event->mapping.module = code_id(coder, TAG_MODULE, event->mapping.module);
        event->mapping.start = code_number(coder, event->mapping.start);
        event->mapping.size = code_number(coder, event->mapping.size);
        event->mapping.file_offset = code_number(coder, event->mapping.file_offset);
        event->mapping.module_address = code_number(coder, event->mapping.module_address);
        break;
    case EVENT_SUM:
        event->sum.type = code_id(coder, TAG_TYPE, event->sum.type);
        event->sum.stack = code_id(coder, TAG_STACK, event->sum.stack);
        event->sum.weight = code_number(coder, event->sum.weight);
        event->sum.samples = code_number(coder, event->sum.samples);
        event->sum.state = code_up_to(coder, event->sum.state, STATE_RUNNABLE);
        if (has_more(coder, event->labels))
            event->labels = code_id(coder, TAG_LABELS, event->labels);
        break;
    case EVENT_CALL_SUM:
        event->call_sum.type = code_id(coder, TAG_TYPE, event->call_sum.type);
        event->call_sum.stack = code_id(coder, TAG_STACK, event->call_sum.stack);
        event->call_sum.calls = code_number(coder, event->call_sum.calls);
        event->call_sum.self = code_number(coder, event->call_sum.self);
        event->call_sum.total = code_number(coder, event->call_sum.total);
        break;
    case EVENT_DURATIONS:
        event->durations.type = code_id(coder, TAG_TYPE, event->durations.type);
        event->durations.stack = code_id(coder, TAG_STACK, event->durations.stack);
        event->durations.count = code_number(coder, event->durations.count);
        event->durations.longest = code_number(coder, event->durations.longest);
        break;
    case EVENT_BIRTH:
        code_birth(coder, event);
        break;
    case EVENT_DEATH:
        event->death.block = code_u32(coder, event->death.block);
        event->death.fate = code_up_to(coder, event->death.fate, FATE_UNKNOWN);
        break;
    case EVENT_RESIDENT:
        event->resident.pid = code_i32(coder, event->resident.pid);
        event->resident.anonymous = code_number(coder, event->resident.anonymous);
        event->resident.shared = code_number(coder, event->resident.shared);
        break;
    case EVENT_EXEC:
    case EVENT_RENAME:
        break;
    }
}

INLINE_ALL_CALLS bool decode_event(struct decoder *decoder, struct event_context *context,
                                   uint64_t tag, struct cursor *record, struct event *event)
{
    const struct coder coder = {.in = record, .decoder = decoder};
    /* Events of kinds still to come start with their time too, and the next one builds on it. */
    context->time += (uint64_t)zigzag_decode(cursor_uleb(record));
    if (tag > EVENT_DURATIONS)
        return false;
    *event = (struct event){.kind = (enum event_kind)tag, .time = context->time};
    event->thread = code_id(&coder, TAG_THREAD, 0);
    event->cpu = code_i32(&coder, 0);
    code_details(&coder, context, event);
    return !record->failed;
}

/* A traced program waits for these, by the million. The tag and the length take a byte each. */
static void encode_call(struct buffer *chunk, struct event_context *context,
                        const struct event *event)
{
    enum {
        SIZE_MOST = 3 + 5 * ULEB_SIZE_MAX
    };
    uint8_t *start = buffer_extend(chunk, SIZE_MOST);
    uint8_t *next = put_uleb(start + 2, zigzag_encode((int64_t)(event->time - context->time)));
    context->time = event->time;
    next = put_uleb(next, event->thread);
    next = put_uleb(next, zigzag_encode(event->cpu));
    next = put_uleb(next, event->call.type);
    next = put_uleb(next, event->call.stack);
    if (event->call.continued)
        *next++ = CALL_CONTINUED;
    start[0] = (uint8_t)event->kind;
    start[1] = (uint8_t)(next - start - 2);
    chunk->size -= SIZE_MOST - (size_t)(next - start);
}

INLINE_ALL_CALLS void encode_event(struct buffer *chunk, struct event_context *context,
                                   const struct event *event)
{
    if (event->kind == EVENT_ENTER || event->kind == EVENT_LEAVE) {
        encode_call(chunk, context, event);
        return;
    }
    const struct coder coder = {.out = chunk};
    struct event copy = *event;
    struct sized_part part;
    buffer_add_byte(chunk, (uint8_t)event->kind);
    begin_part(&coder, &part);
    code_number(&coder, zigzag_encode((int64_t)(event->time - context->time)));
    context->time = event->time;
    code_id(&coder, TAG_THREAD, event->thread);
    code_i32(&coder, event->cpu);
    code_details(&coder, context, &copy);
    end_part(&coder, &part);
}

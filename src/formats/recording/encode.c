#include "formats/recording/encode.h"

#include "profile/labels.h"

#include <string.h>

static void add_signed(struct buffer *out, int64_t value)
{
    buffer_add_uleb(out, zigzag_encode(value));
}

static void add_text(struct buffer *out, const char *text)
{
    buffer_add(out, text, strlen(text) + 1);
}

/* Starts a part that is prefixed by its length, and gives what end_part() needs. */
static size_t begin_part(struct buffer *out)
{
    buffer_add_byte(out, 0);
    return out->size;
}

static void end_part(struct buffer *out, size_t start)
{
    size_t length = out->size - start;
    size_t extra = 0;
    for (size_t rest = length >> 7; rest; rest >>= 7)
        extra++;
    if (extra) {
        buffer_extend(out, extra);
        memmove(out->bytes + start + extra, out->bytes + start, length);
    }
    out->size = start - 1;
    buffer_add_uleb(out, length);
    out->size += length;
}

static size_t begin_record(struct buffer *out, unsigned tag)
{
    buffer_add_uleb(out, tag);
    return begin_part(out);
}

static void encode_property(struct buffer *out, const struct property *property)
{
    size_t start = begin_record(out, TAG_PROPERTY);
    add_text(out, property->key);
    add_text(out, property->value);
    end_part(out, start);
}

static void encode_field(struct buffer *out, const struct field *field)
{
    size_t start = begin_part(out);
    add_text(out, field->name);
    buffer_add_uleb(out, field->kind);
    buffer_add_uleb(out, field->place);
    buffer_add_uleb(out, field->offset);
    buffer_add_uleb(out, field->size);
    buffer_add_uleb(out, field->element_size);
    buffer_add_uleb(out, (field->is_signed ? FIELD_IS_SIGNED : 0) |
                             (field->is_address ? FIELD_IS_ADDRESS : 0));
    end_part(out, start);
}

static void encode_type(struct buffer *out, const struct event_type *type)
{
    size_t start = begin_record(out, TAG_TYPE);
    add_text(out, type->name);
    add_text(out, type->unit);
    buffer_add_uleb(out, type->period);
    buffer_add_uleb(out, (type->is_tracepoint ? TYPE_IS_TRACEPOINT : 0) |
                             (type->big_endian ? TYPE_IS_BIG_ENDIAN : 0) |
                             type->attributes << TYPE_ATTRIBUTES_SHIFT);
    buffer_add_uleb(out, type->field_count);
    for (uint32_t i = 0; i < type->field_count; i++)
        encode_field(out, &type->fields[i]);
    end_part(out, start);
}

static void encode_process(struct buffer *out, const struct process *process)
{
    size_t start = begin_record(out, TAG_PROCESS);
    add_signed(out, process->pid);
    add_signed(out, process->parent_pid);
    add_text(out, process->name);
    end_part(out, start);
}

static void encode_thread(struct buffer *out, const struct thread *thread)
{
    size_t start = begin_record(out, TAG_THREAD);
    buffer_add_uleb(out, thread->process);
    add_signed(out, thread->tid);
    add_text(out, thread->name);
    end_part(out, start);
}

static void encode_module(struct buffer *out, const struct module *module)
{
    size_t start = begin_record(out, TAG_MODULE);
    add_text(out, module->path);
    add_text(out, module->build_id);
    buffer_add_uleb(out, module->variant);
    end_part(out, start);
}

static void encode_distinction(struct buffer *out, const struct function *function)
{
    size_t start = begin_record(out, TAG_DISTINCTION);
    add_text(out, function->signature);
    add_text(out, function->variant);
    end_part(out, start);
}

static void encode_synthetic(struct buffer *out, const struct function *function)
{
    size_t start = begin_record(out, TAG_SYNTHETIC);
    buffer_add_uleb(out, function->synthetic);
    buffer_add_uleb(out, function->wait);
    end_part(out, start);
}

static void encode_function(struct buffer *out, const struct function *function)
{
    if (function->synthetic && !function->gap)
        encode_synthetic(out, function);
    if (*function->signature || *function->variant)
        encode_distinction(out, function);
    size_t start = begin_record(out, TAG_FUNCTION);
    buffer_add_uleb(out, function->kind);
    buffer_add_uleb(out, function->module);
    add_text(out, function->bare_name);
    add_text(out, function->file);
    buffer_add_uleb(out, function->line);
    buffer_add_uleb(out, function->role);
    buffer_add_uleb(out, function->gap);
    end_part(out, start);
}

static void encode_locations(struct buffer *out, const struct location *locations, uint32_t count)
{
    buffer_add_uleb(out, count);
    for (uint32_t i = 0; i < count; i++) {
        size_t start = begin_part(out);
        buffer_add_uleb(out, locations[i].function);
        buffer_add_uleb(out, locations[i].line);
        add_text(out, locations[i].file);
        end_part(out, start);
    }
}

static void encode_frame(struct buffer *out, const struct frame *frame)
{
    size_t start = begin_record(out, TAG_FRAME);
    buffer_add_uleb(out, frame->kind);
    buffer_add_uleb(out, frame->module);
    buffer_add_uleb(out, frame->address);
    buffer_add_uleb(out, frame->flags);
    encode_locations(out, frame->locations, frame->module ? 0 : frame->location_count);
    end_part(out, start);
}

static void encode_frame_name(struct buffer *out, const struct profile *profile, frame_id id)
{
    const struct frame *frame = &profile->frames.items[id];
    size_t start = begin_record(out, TAG_FRAME_NAME);
    buffer_add_uleb(out, id);
    encode_locations(out, frame->locations, frame->location_count);
    end_part(out, start);
}

static void encode_stack(struct buffer *out, const struct profile *profile, size_t id)
{
    const struct stack *stack = &profile->stacks.items[id];
    size_t start = begin_record(out, TAG_STACK);
    buffer_add_uleb(out, id - stack->caller);
    buffer_add_uleb(out, stack->frame);
    end_part(out, start);
}

static void encode_source(struct buffer *out, const struct kept_source *source)
{
    size_t start = begin_record(out, TAG_SOURCE);
    add_text(out, source->path);
    buffer_add_uleb(out, source->version);
    buffer_add_uleb(out, source->line_count);
    for (uint32_t i = 0; i < source->line_count; i++) {
        buffer_add_uleb(out, source->lines[i].number - (i ? source->lines[i - 1].number : 0));
        add_text(out, source->lines[i].text);
    }
    end_part(out, start);
}

static void encode_label_set(struct buffer *out, const struct label_set *set)
{
    size_t start = begin_record(out, TAG_LABELS);
    buffer_add_uleb(out, set->count);
    label_for_each (label, set) {
        size_t part = begin_part(out);
        add_text(out, label->key);
        add_text(out, label->value);
        add_text(out, label->unit);
        buffer_add_uleb(out, label->is_number ? LABEL_IS_NUMBER : 0);
        end_part(out, part);
    }
    end_part(out, start);
}

bool encode_next_definition(struct buffer *chunk, const struct profile *profile,
                            struct watermarks *done)
{
    if (done->properties < profile->properties.count)
        encode_property(chunk, &profile->properties.items[done->properties++]);
    else if (done->types < profile->types.count)
        encode_type(chunk, &profile->types.items[done->types++]);
    else if (done->processes < profile->processes.count)
        encode_process(chunk, &profile->processes.items[done->processes++]);
    else if (done->threads < profile->threads.count)
        encode_thread(chunk, &profile->threads.items[done->threads++]);
    else if (done->modules < profile->modules.count)
        encode_module(chunk, &profile->modules.items[done->modules++]);
    else if (done->functions < profile->functions.count)
        encode_function(chunk, &profile->functions.items[done->functions++]);
    else if (done->frames < profile->frames.count)
        encode_frame(chunk, &profile->frames.items[done->frames++]);
    else if (done->named_frames < profile->named_frames.count)
        encode_frame_name(chunk, profile, profile->named_frames.items[done->named_frames++]);
    else if (done->stacks < profile->stacks.count)
        encode_stack(chunk, profile, done->stacks++);
    else if (done->sources < profile->kept_sources.count)
        encode_source(chunk, &profile->kept_sources.items[done->sources++]);
    else if (done->label_sets < profile->label_sets.count)
        encode_label_set(chunk, &profile->label_sets.items[done->label_sets++]);
    else
        return false;
    return true;
}

static void encode_sample(struct buffer *out, struct sample *previous, const struct sample *sample,
                          label_set_id labels)
{
    unsigned bits = (sample->type != previous->type ? SAMPLE_HAS_TYPE : 0) |
                    (sample->weight != previous->weight ? SAMPLE_HAS_WEIGHT : 0) |
                    (sample->state != previous->state ? SAMPLE_HAS_STATE : 0) |
                    (sample->counter_id != previous->counter_id ? SAMPLE_HAS_COUNTER : 0) |
                    (sample->payload_size ? SAMPLE_HAS_PAYLOAD : 0) |
                    (sample->extras.word_count ? SAMPLE_HAS_EXTRAS : 0) |
                    (labels ? SAMPLE_HAS_LABELS : 0);
    buffer_add_uleb(out, sample->stack);
    buffer_add_uleb(out, bits);
    if (bits & SAMPLE_HAS_TYPE)
        buffer_add_uleb(out, sample->type);
    if (bits & SAMPLE_HAS_WEIGHT)
        buffer_add_uleb(out, sample->weight);
    if (bits & SAMPLE_HAS_STATE)
        buffer_add_uleb(out, sample->state);
    if (bits & SAMPLE_HAS_COUNTER)
        buffer_add_uleb(out, sample->counter_id);
    if (bits & SAMPLE_HAS_PAYLOAD) {
        buffer_add_uleb(out, sample->payload_size);
        buffer_add(out, sample->payload, sample->payload_size);
    }
    if (bits & SAMPLE_HAS_EXTRAS) {
        buffer_add_uleb(out, sample->extras.kinds);
        buffer_add_uleb(out, sample->extras.word_count);
        buffer_add(out, sample->extras.words, sample->extras.word_count * sizeof(uint64_t));
    }
    if (bits & SAMPLE_HAS_LABELS)
        buffer_add_uleb(out, labels);
    *previous = *sample;
}

#define ADD_NUMBERS(out, ...)                                                                      \
    add_numbers(out, (const uint64_t[]){__VA_ARGS__}, COUNT_OF(((const uint64_t[]){__VA_ARGS__})))

static void add_numbers(struct buffer *out, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_add_uleb(out, numbers[i]);
}

static void encode_details(struct buffer *out, struct event_context *context,
                           const struct event *event)
{
    switch (event->kind) {
    case EVENT_SAMPLE:
        encode_sample(out, &context->sample, &event->sample, event->labels);
        break;
    case EVENT_LOSS:
        ADD_NUMBERS(out, event->loss.type, event->loss.count);
        break;
    case EVENT_FORK:
    case EVENT_EXIT:
        add_signed(out, event->fork.parent_pid);
        add_signed(out, event->fork.parent_tid);
        break;
    case EVENT_MAPPING:
    case EVENT_PERF_MMAP:
    case EVENT_PERF_MMAP2:
        ADD_NUMBERS(out, event->mapping.module, event->mapping.start, event->mapping.size,
                    event->mapping.file_offset, event->mapping.module_address);
        break;
    case EVENT_SUM:
        ADD_NUMBERS(out, event->sum.type, event->sum.stack, event->sum.weight, event->sum.samples,
                    event->sum.state);
        if (event->labels)
            buffer_add_uleb(out, event->labels);
        break;
    case EVENT_CALL_SUM:
        ADD_NUMBERS(out, event->call_sum.type, event->call_sum.stack, event->call_sum.calls,
                    event->call_sum.self, event->call_sum.total);
        break;
    case EVENT_ENTER:
    case EVENT_LEAVE:
    case EVENT_EXEC:
    case EVENT_RENAME:
        break;
    }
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

void encode_event(struct buffer *chunk, struct event_context *context, const struct event *event)
{
    if (event->kind == EVENT_ENTER || event->kind == EVENT_LEAVE) {
        encode_call(chunk, context, event);
        return;
    }
    size_t start = begin_record(chunk, event->kind);
    add_signed(chunk, (int64_t)(event->time - context->time));
    context->time = event->time;
    buffer_add_uleb(chunk, event->thread);
    add_signed(chunk, event->cpu);
    encode_details(chunk, context, event);
    end_part(chunk, start);
}

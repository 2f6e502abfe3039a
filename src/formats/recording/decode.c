#include "formats/recording/decode.h"

#include "profile/field.h"
#include "profile/kept_sources.h"
#include "profile/labels.h"
#include "profile/level.h"
#include "resolve/offline/reserved_names.h"

void decoder_init(struct decoder *decoder, struct profile *profile)
{
    *decoder = (struct decoder){.profile = profile};
    vector_push(&decoder->processes, 0);
    vector_push(&decoder->threads, 0);
    vector_push(&decoder->modules, 0);
    vector_push(&decoder->functions, 0);
    vector_push(&decoder->frames, 0);
    vector_push(&decoder->stacks, 0);
    vector_push(&decoder->label_sets, 0);
}

void decoder_free(struct decoder *decoder)
{
    vector_free(&decoder->types);
    vector_free(&decoder->processes);
    vector_free(&decoder->threads);
    vector_free(&decoder->modules);
    vector_free(&decoder->functions);
    vector_free(&decoder->frames);
    vector_free(&decoder->stacks);
    vector_free(&decoder->label_sets);
    vector_free(&decoder->locations);
}

static uint32_t read_up_to(struct cursor *record, uint32_t largest)
{
    uint64_t value = cursor_uleb(record);
    record->failed |= value > largest;
    return record->failed ? 0 : (uint32_t)value;
}

static uint32_t read_u32(struct cursor *record)
{
    return read_up_to(record, UINT32_MAX);
}

static int32_t read_i32(struct cursor *record)
{
    return (int32_t)zigzag_decode(read_u32(record));
}

static uint32_t translate(struct cursor *record, const id_list *ids, uint64_t id)
{
    record->failed |= id >= ids->count;
    return record->failed ? 0 : ids->items[id];
}

static uint32_t read_id(struct cursor *record, const id_list *ids)
{
    return translate(record, ids, cursor_uleb(record));
}

static struct cursor read_part(struct cursor *record)
{
    return cursor_slice(record, cursor_uleb(record));
}

static void decode_property(struct decoder *decoder, struct cursor *record)
{
    const char *key = cursor_string(record);
    const char *value = cursor_string(record);
    profile_add_property(decoder->profile, key, value);
}

static void decode_field(struct cursor *record, struct field *field)
{
    struct cursor part = read_part(record);
    field->name = cursor_string(&part);
    field->kind = read_up_to(&part, FIELD_ARRAY);
    field->place = read_up_to(&part, FIELD_AFTER_FIELD);
    field->offset = read_up_to(&part, FIELD_END_MAX);
    field->size = read_up_to(&part, FIELD_END_MAX);
    field->element_size = read_up_to(&part, FIELD_END_MAX);
    uint64_t bits = cursor_uleb(&part);
    field->is_signed = bits & FIELD_IS_SIGNED;
    field->is_address = bits & FIELD_IS_ADDRESS;
    record->failed |= part.failed;
}

static void decode_type(struct decoder *decoder, struct cursor *record)
{
    struct event_type type = {.name = cursor_string(record)};
    type.unit = cursor_string(record);
    type.period = cursor_uleb(record);
    uint64_t bits = cursor_uleb(record);
    type.is_tracepoint = bits & TYPE_IS_TRACEPOINT;
    type.big_endian = bits & TYPE_IS_BIG_ENDIAN;
    type.field_count = read_up_to(record, FIELDS_MAX);
    AUTO_FREE struct field *fields = allocate(type.field_count, sizeof *fields);
    for (uint32_t i = 0; i < type.field_count; i++)
        decode_field(record, &fields[i]);
    type.fields = fields;
    type.attributes = decoder->goes_by_names ? attributes_by_own_name(&type)
                                             : (uint32_t)(bits >> TYPE_ATTRIBUTES_SHIFT);
    vector_push(&decoder->types, profile_add_type(decoder->profile, &type));
}

static void decode_process(struct decoder *decoder, struct cursor *record)
{
    struct process process = {.pid = read_i32(record)};
    process.parent_pid = read_i32(record);
    process.name = cursor_string(record);
    vector_push(&decoder->processes, profile_add_process(decoder->profile, &process));
}

static void decode_thread(struct decoder *decoder, struct cursor *record)
{
    struct thread thread = {.process = read_id(record, &decoder->processes)};
    thread.tid = read_i32(record);
    thread.name = cursor_string(record);
    vector_push(&decoder->threads, profile_add_thread(decoder->profile, &thread));
}

static void decode_module(struct decoder *decoder, struct cursor *record)
{
    const char *path = cursor_string(record);
    const char *build_id = cursor_string(record);
    uint64_t variant = cursor_uleb(record);
    vector_push(&decoder->modules,
                profile_add_module_variant(decoder->profile, path, build_id, variant));
}

static void decode_distinction(struct decoder *decoder, struct cursor *record)
{
    decoder->signature = string_pool_intern(&decoder->profile->strings, cursor_string(record));
    decoder->variant = string_pool_intern(&decoder->profile->strings, cursor_string(record));
}

static void decode_synthetic(struct decoder *decoder, struct cursor *record)
{
    decoder->synthetic = read_up_to(record, SYNTHETIC_COUNT - 1);
    decoder->wait = read_up_to(record, WAIT_COUNT - 1);
}

static void decode_function(struct decoder *decoder, struct cursor *record)
{
    struct function function = {.kind = read_up_to(record, CODE_JIT)};
    function.module = read_id(record, &decoder->modules);
    function.name = cursor_string(record);
    function.file = cursor_string(record);
    function.line = read_u32(record);
    function.role = read_up_to(record, ROLE_GLUE);
    function.gap = read_up_to(record, GAP_COUNT - 1);
    function.synthetic = function.gap ? SYNTHETIC_GAP : decoder->synthetic;
    function.wait = decoder->wait;
    decoder->synthetic = SYNTHETIC_NONE;
    decoder->wait = WAIT_NONE;
    bool is_in_file = decoder->profile->modules.items[function.module].path[0] == '/';
    if (decoder->goes_by_names && !is_in_file && !function.gap)
        recognize_synthetic(&function);
    function.signature = TAKE(decoder->signature);
    function.variant = TAKE(decoder->variant);
    vector_push(&decoder->functions, profile_add_function(decoder->profile, &function));
}

/* Fills decoder->locations, and gives their number. */
static uint32_t decode_locations(struct decoder *decoder, struct cursor *record)
{
    uint32_t count = read_up_to(record, (uint32_t)min_u64(LEVELS_MAX, cursor_remaining(record)));
    vector_resize(&decoder->locations, count);
    vector_for_each (location, &decoder->locations) {
        struct cursor part = read_part(record);
        location->function = read_id(&part, &decoder->functions);
        location->line = read_u32(&part);
        location->file = cursor_string(&part);
        record->failed |= part.failed;
    }
    return count;
}

static void decode_frame(struct decoder *decoder, struct cursor *record)
{
    struct frame frame = {.kind = read_up_to(record, CODE_JIT)};
    frame.module = read_id(record, &decoder->modules);
    frame.address = cursor_uleb(record);
    frame.flags = read_u32(record);
    frame.location_count = decode_locations(decoder, record);
    frame.locations = decoder->locations.items;
    vector_push(&decoder->frames, profile_add_frame(decoder->profile, &frame));
}

static void decode_frame_name(struct decoder *decoder, struct cursor *record)
{
    frame_id frame = read_id(record, &decoder->frames);
    uint32_t count = decode_locations(decoder, record);
    profile_name_frame(decoder->profile, frame, decoder->locations.items, count);
}

static void decode_stack(struct decoder *decoder, struct cursor *record)
{
    uint64_t distance = cursor_uleb(record);
    stack_id caller = translate(record, &decoder->stacks, decoder->stacks.count - distance);
    frame_id frame = read_id(record, &decoder->frames);
    vector_push(&decoder->stacks, profile_add_stack(decoder->profile, caller, frame));
}

static void decode_source(struct decoder *decoder, struct cursor *record)
{
    struct kept_source source = {.path = cursor_string(record)};
    source.version = cursor_uleb(record);
    source.line_count = read_up_to(record, (uint32_t)(cursor_remaining(record) / 2));
    AUTO_FREE struct kept_line *lines = allocate(source.line_count, sizeof *lines);
    for (uint32_t i = 0, number = 0; i < source.line_count; i++) {
        uint32_t step = read_up_to(record, UINT32_MAX - number);
        record->failed |= !step;
        number += step;
        lines[i] = (struct kept_line){number, cursor_string(record)};
    }
    source.lines = lines;
    if (!record->failed)
        profile_add_kept_source(decoder->profile, &source);
}

static void decode_label_set(struct decoder *decoder, struct cursor *record)
{
    uint32_t count =
        read_up_to(record, (uint32_t)min_u64(SAMPLE_LABELS_MAX, cursor_remaining(record)));
    AUTO_FREE struct sample_label *labels = allocate(count, sizeof *labels);
    for (uint32_t i = 0; i < count; i++) {
        struct cursor part = read_part(record);
        labels[i].key = cursor_string(&part);
        labels[i].value = cursor_string(&part);
        labels[i].unit = cursor_string(&part);
        labels[i].is_number = cursor_uleb(&part) & LABEL_IS_NUMBER;
        if (!filters_need_label(decoder->label_filters, labels[i].key))
            labels[i] = (struct sample_label){.key = labels[i].key};
        record->failed |= part.failed;
    }
    vector_push(&decoder->label_sets, profile_add_label_set(decoder->profile, labels, count));
}

void decode_definition(struct decoder *decoder, uint64_t tag, struct cursor *record)
{
    static void (*const decoders[])(struct decoder *, struct cursor *) = {
        [TAG_PROPERTY] = decode_property, [TAG_TYPE] = decode_type,
        [TAG_PROCESS] = decode_process,   [TAG_THREAD] = decode_thread,
        [TAG_MODULE] = decode_module,     [TAG_FUNCTION] = decode_function,
        [TAG_FRAME] = decode_frame,       [TAG_FRAME_NAME] = decode_frame_name,
        [TAG_STACK] = decode_stack,       [TAG_DISTINCTION] = decode_distinction,
        [TAG_SOURCE] = decode_source,     [TAG_SYNTHETIC] = decode_synthetic,
        [TAG_LABELS] = decode_label_set,
    };
    if (tag < COUNT_OF(decoders))
        decoders[tag](decoder, record);
}

/* `carried` keeps the file's id of the type. */
static void decode_sample(const struct decoder *decoder, struct sample *carried,
                          struct cursor *record, struct event *event)
{
    struct sample *sample = &event->sample;
    carried->stack = read_id(record, &decoder->stacks);
    uint64_t bits = cursor_uleb(record);
    if (bits & SAMPLE_HAS_TYPE)
        carried->type = read_u32(record);
    if (bits & SAMPLE_HAS_WEIGHT)
        carried->weight = cursor_uleb(record);
    if (bits & SAMPLE_HAS_STATE)
        carried->state = read_up_to(record, STATE_RUNNABLE);
    if (bits & SAMPLE_HAS_COUNTER)
        carried->counter_id = cursor_uleb(record);
    *sample = *carried;
    sample->type = translate(record, &decoder->types, carried->type);
    if (bits & SAMPLE_HAS_PAYLOAD) {
        sample->payload_size = read_u32(record);
        sample->payload = cursor_bytes(record, sample->payload_size);
    }
    if (bits & SAMPLE_HAS_EXTRAS) {
        struct sample_extras *extras = &sample->extras;
        extras->kinds = read_up_to(record, EXTRAS_ALL);
        extras->word_count = read_u32(record);
        extras->words = cursor_bytes(record, extras->word_count * sizeof(uint64_t));
    }
    if (bits & SAMPLE_HAS_LABELS)
        event->labels = read_id(record, &decoder->label_sets);
}

static void decode_loss(const struct decoder *decoder, struct cursor *record, struct loss *loss)
{
    loss->type = read_u32(record);
    if (loss->type != TYPE_UNKNOWN)
        loss->type = translate(record, &decoder->types, loss->type);
    loss->count = cursor_uleb(record);
}

static void decode_mapping(const struct decoder *decoder, struct cursor *record,
                           struct mapping *mapping)
{
    mapping->module = read_id(record, &decoder->modules);
    mapping->start = cursor_uleb(record);
    mapping->size = cursor_uleb(record);
    mapping->file_offset = cursor_uleb(record);
    mapping->module_address = cursor_uleb(record);
}

static void decode_sum(const struct decoder *decoder, struct cursor *record, struct sum *sum)
{
    sum->type = read_id(record, &decoder->types);
    sum->stack = read_id(record, &decoder->stacks);
    sum->weight = cursor_uleb(record);
    sum->samples = cursor_uleb(record);
    sum->state = read_up_to(record, STATE_RUNNABLE);
}

static void decode_call_sum(const struct decoder *decoder, struct cursor *record,
                            struct call_sum *sum)
{
    sum->type = read_id(record, &decoder->types);
    sum->stack = read_id(record, &decoder->stacks);
    sum->calls = cursor_uleb(record);
    sum->self = cursor_uleb(record);
    sum->total = cursor_uleb(record);
}

static void decode_details(const struct decoder *decoder, struct event_context *context,
                           struct cursor *record, struct event *event)
{
    switch (event->kind) {
    case EVENT_SAMPLE:
        decode_sample(decoder, &context->sample, record, event);
        break;
    case EVENT_LOSS:
        decode_loss(decoder, record, &event->loss);
        break;
    case EVENT_ENTER:
    case EVENT_LEAVE:
        event->call.type = read_id(record, &decoder->types);
        event->call.stack = read_id(record, &decoder->stacks);
        event->call.continued = cursor_remaining(record) && (cursor_uleb(record) & CALL_CONTINUED);
        break;
    case EVENT_FORK:
    case EVENT_EXIT:
        if (event->kind == EVENT_EXIT && !cursor_remaining(record))
            break;
        event->fork.parent_pid = read_i32(record);
        event->fork.parent_tid = read_i32(record);
        break;
    case EVENT_MAPPING:
    case EVENT_PERF_MMAP:
    case EVENT_PERF_MMAP2:
        decode_mapping(decoder, record, &event->mapping);
        break;
    case EVENT_SUM:
        decode_sum(decoder, record, &event->sum);
        if (cursor_remaining(record))
            event->labels = read_id(record, &decoder->label_sets);
        break;
    case EVENT_CALL_SUM:
        decode_call_sum(decoder, record, &event->call_sum);
        break;
    case EVENT_EXEC:
    case EVENT_RENAME:
        break;
    }
}

bool decode_event(const struct decoder *decoder, struct event_context *context, uint64_t tag,
                  struct cursor *record, struct event *event)
{
    /* Events of kinds still to come start with their time too, and the next one builds on it. */
    context->time += (uint64_t)zigzag_decode(cursor_uleb(record));
    if (tag > EVENT_PERF_MMAP2)
        return false;
    *event = (struct event){.kind = (enum event_kind)tag, .time = context->time};
    event->thread = read_id(record, &decoder->threads);
    event->cpu = read_i32(record);
    decode_details(decoder, context, record, event);
    return !record->failed;
}

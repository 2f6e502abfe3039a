/* Each function here writes the row `id` of one table, or reads a row and adds it to the profile.
 */
#include "formats/recording/coder.h"

#include "profile/field.h"
#include "profile/kept_code.h"
#include "profile/kept_sources.h"
#include "profile/labels.h"
#include "profile/level.h"
#include "resolve/offline/reserved_names.h"

/* Row 0 of these tables means "none", and is not stored. */
static bool has_implied_row(enum definition_tag tag)
{
    return (tag >= TAG_PROCESS && tag <= TAG_FRAME) || tag == TAG_STACK || tag == TAG_LABELS;
}

void decoder_init(struct decoder *decoder, struct profile *profile)
{
    *decoder = (struct decoder){.profile = profile};
    for (enum definition_tag tag = 0; tag < TAG_COUNT; tag++)
        decoder->unchanged[tag] = has_implied_row(tag);
}

static void count_definitions(const struct profile *profile, size_t result[TAG_COUNT])
{
    const size_t counts[TAG_COUNT] = {
        [TAG_PROPERTY] = profile->properties.count, [TAG_TYPE] = profile->types.count,
        [TAG_PROCESS] = profile->processes.count,   [TAG_THREAD] = profile->threads.count,
        [TAG_MODULE] = profile->modules.count,      [TAG_FUNCTION] = profile->functions.count,
        [TAG_FRAME] = profile->frames.count,        [TAG_FRAME_NAME] = profile->named_frames.count,
        [TAG_STACK] = profile->stacks.count,        [TAG_SOURCE] = profile->kept_sources.count,
        [TAG_LABELS] = profile->label_sets.count,   [TAG_CODE] = profile->kept_code.count,
    };
    memcpy(result, counts, sizeof counts);
}

void decoder_init_as_is(struct decoder *decoder, struct profile *profile)
{
    *decoder = (struct decoder){.profile = profile};
    count_definitions(profile, decoder->unchanged);
}

void decoder_free(struct decoder *decoder)
{
    for (enum definition_tag tag = 0; tag < TAG_COUNT; tag++)
        vector_free(&decoder->ids[tag]);
    vector_free(&decoder->locations);
}

/* Codes the length of a list, and gives a copy of its items or room for them. The caller frees it.
 */
static void *code_list(const struct coder *coder, const void *items, size_t item_size,
                       uint32_t *count, uint32_t limit)
{
    if (coder->in)
        limit = (uint32_t)min_u64(limit, cursor_remaining(coder->in));
    *count = code_up_to(coder, *count, limit);
    return coder->in ? allocate(*count, item_size) : copy_bytes(items, *count * item_size);
}

static uint32_t code_property(const struct coder *coder, uint32_t id)
{
    struct property row = coder->in ? (struct property){0} : coder->source->properties.items[id];
    row.key = code_text(coder, row.key);
    row.value = code_text(coder, row.value);
    if (coder->in)
        profile_add_property(coder->decoder->profile, row.key, row.value);
    return 0;
}

static void code_field(const struct coder *coder, struct field *field)
{
    struct sized_part part;
    begin_part(coder, &part);
    field->name = code_text(coder, field->name);
    field->kind = code_up_to(coder, field->kind, FIELD_ARRAY);
    field->place = code_up_to(coder, field->place, FIELD_AFTER_FIELD);
    field->offset = code_up_to(coder, field->offset, FIELD_END_MAX);
    field->size = code_up_to(coder, field->size, FIELD_END_MAX);
    field->element_size = code_up_to(coder, field->element_size, FIELD_END_MAX);
    uint64_t bits = code_number(coder, (field->is_signed ? FIELD_IS_SIGNED : 0) |
                                           (field->is_address ? FIELD_IS_ADDRESS : 0));
    field->is_signed = bits & FIELD_IS_SIGNED;
    field->is_address = bits & FIELD_IS_ADDRESS;
    end_part(coder, &part);
}

static uint32_t code_type(const struct coder *coder, uint32_t id)
{
    struct event_type row = coder->in ? (struct event_type){0} : coder->source->types.items[id];
    row.name = code_text(coder, row.name);
    row.unit = code_text(coder, row.unit);
    row.period = code_number(coder, row.period);
    uint64_t bits = code_number(coder, (row.is_tracepoint ? TYPE_IS_TRACEPOINT : 0) |
                                           (row.big_endian ? TYPE_IS_BIG_ENDIAN : 0) |
                                           row.attributes << TYPE_ATTRIBUTES_SHIFT);
    AUTO_FREE struct field *fields =
        code_list(coder, row.fields, sizeof *fields, &row.field_count, FIELDS_MAX);
    for (uint32_t i = 0; i < row.field_count; i++)
        code_field(coder, &fields[i]);
    if (!coder->in)
        return id;
    row.fields = fields;
    row.is_tracepoint = bits & TYPE_IS_TRACEPOINT;
    row.big_endian = bits & TYPE_IS_BIG_ENDIAN;
    row.attributes = coder->decoder->goes_by_names ? attributes_by_own_name(&row)
                                                   : (uint32_t)(bits >> TYPE_ATTRIBUTES_SHIFT);
    return profile_add_type(coder->decoder->profile, &row);
}

static uint32_t code_process(const struct coder *coder, uint32_t id)
{
    struct process row = coder->in ? (struct process){0} : coder->source->processes.items[id];
    row.pid = code_i32(coder, row.pid);
    row.parent_pid = code_i32(coder, row.parent_pid);
    row.name = code_text(coder, row.name);
    return coder->in ? profile_add_process(coder->decoder->profile, &row) : id;
}

static uint32_t code_thread(const struct coder *coder, uint32_t id)
{
    struct thread row = coder->in ? (struct thread){0} : coder->source->threads.items[id];
    row.process = code_id(coder, TAG_PROCESS, row.process);
    row.tid = code_i32(coder, row.tid);
    row.name = code_text(coder, row.name);
    return coder->in ? profile_add_thread(coder->decoder->profile, &row) : id;
}

static uint32_t code_module(const struct coder *coder, uint32_t id)
{
    struct module row = coder->in ? (struct module){0} : coder->source->modules.items[id];
    row.path = code_text(coder, row.path);
    row.build_id = code_text(coder, row.build_id);
    row.variant = code_number(coder, row.variant);
    return coder->in ? profile_add_module_variant(coder->decoder->profile, row.path, row.build_id,
                                                  row.variant)
                     : id;
}

static struct function function_at(const struct coder *coder, uint32_t id)
{
    return coder->in ? coder->decoder->next_function : coder->source->functions.items[id];
}

static uint32_t code_distinction(const struct coder *coder, uint32_t id)
{
    const char *signature = code_text(coder, function_at(coder, id).signature);
    const char *variant = code_text(coder, function_at(coder, id).variant);
    struct decoder *decoder = coder->decoder;
    if (coder->in) {
        decoder->next_function.signature = profile_intern(decoder->profile, signature);
        decoder->next_function.variant = profile_intern(decoder->profile, variant);
    }
    return 0;
}

static uint32_t code_synthetic(const struct coder *coder, uint32_t id)
{
    struct function row = function_at(coder, id);
    row.synthetic = code_up_to(coder, row.synthetic, SYNTHETIC_COUNT - 1);
    row.wait = code_up_to(coder, row.wait, WAIT_COUNT - 1);
    if (coder->in)
        coder->decoder->next_function = row;
    return 0;
}

static uint32_t code_function(const struct coder *coder, uint32_t id)
{
    struct function row = function_at(coder, id);
    row.kind = code_up_to(coder, row.kind, CODE_JIT);
    row.module = code_id(coder, TAG_MODULE, row.module);
    row.name = code_text(coder, row.bare_name);
    row.file = code_text(coder, row.file);
    row.line = code_u32(coder, row.line);
    row.role = code_up_to(coder, row.role, ROLE_COUNT - 1);
    row.gap = code_up_to(coder, row.gap, GAP_COUNT - 1);
    if (!coder->in)
        return id;
    struct decoder *decoder = coder->decoder;
    decoder->next_function = (struct function){0};
    if (row.gap)
        row.synthetic = SYNTHETIC_GAP;
    else if (decoder->goes_by_names && decoder->profile->modules.items[row.module].path[0] != '/')
        recognize_synthetic(&row);
    return profile_add_function(decoder->profile, &row);
}

/* When reading, the frame's locations hold until the next call. */
static inline void code_locations(const struct coder *coder, struct frame *frame)
{
    uint32_t limit =
        coder->in ? (uint32_t)min_u64(LEVELS_MAX, cursor_remaining(coder->in)) : LEVELS_MAX;
    frame->location_count = code_up_to(coder, frame->location_count, limit);
    if (coder->in)
        frame->locations = vector_reserve(&coder->decoder->locations, frame->location_count);
    for (uint32_t i = 0; i < frame->location_count; i++) {
        struct location location = coder->in ? (struct location){0} : frame->locations[i];
        struct sized_part part;
        begin_part(coder, &part);
        location.function = code_id(coder, TAG_FUNCTION, location.function);
        location.line = code_u32(coder, location.line);
        location.file = code_text(coder, location.file);
        end_part(coder, &part);
        if (coder->in)
            coder->decoder->locations.items[i] = location;
    }
}

/*
 * A writer lists no row twice, so one needs no search while no two rows that it may refer to have
 * become one here.
 */
static bool has_kept_ids(const struct decoder *decoder, enum definition_tag tag, size_t row_count)
{
    return !decoder->ids[tag].count && decoder->unchanged[tag] == row_count;
}

static bool has_kept_frames(const struct decoder *decoder)
{
    const struct profile *profile = decoder->profile;
    return has_kept_ids(decoder, TAG_MODULE, profile->modules.count) &&
           has_kept_ids(decoder, TAG_FUNCTION, profile->functions.count) &&
           has_kept_ids(decoder, TAG_FRAME, profile->frames.count);
}

static uint32_t code_frame(const struct coder *coder, uint32_t id)
{
    struct frame row = coder->in ? (struct frame){0} : coder->source->frames.items[id];
    row.kind = code_up_to(coder, row.kind, CODE_JIT);
    row.module = code_id(coder, TAG_MODULE, row.module);
    row.address = code_number(coder, row.address);
    row.flags = code_u32(coder, row.flags);
    if (row.module) /* its name has a record of its own */
        row.location_count = 0;
    code_locations(coder, &row);
    if (!coder->in)
        return id;
    struct profile *profile = coder->decoder->profile;
    return has_kept_frames(coder->decoder) && (row.module || row.location_count)
               ? profile_append_frame(profile, &row)
               : profile_add_frame(profile, &row);
}

static uint32_t code_frame_name(const struct coder *coder, uint32_t id)
{
    id = code_id(coder, TAG_FRAME, coder->in ? 0 : coder->source->named_frames.items[id]);
    struct frame row = coder->in ? (struct frame){0} : coder->source->frames.items[id];
    code_locations(coder, &row);
    if (coder->in)
        profile_name_frame(coder->decoder->profile, id, row.locations, row.location_count);
    return 0;
}

static bool has_kept_stacks(const struct decoder *decoder)
{
    return !decoder->ids[TAG_FRAME].count &&
           has_kept_ids(decoder, TAG_STACK, decoder->profile->stacks.count);
}

/* Most definitions are these, so it is worth having its calls inlined. */
__attribute__((flatten)) static uint32_t code_stack(const struct coder *coder, uint32_t id)
{
    struct stack row = coder->in ? (struct stack){0} : coder->source->stacks.items[id];
    row.caller = translate(coder, TAG_STACK, id - code_number(coder, id - row.caller));
    row.frame = code_id(coder, TAG_FRAME, row.frame);
    if (!coder->in)
        return id;
    struct profile *profile = coder->decoder->profile;
    return has_kept_stacks(coder->decoder) ? profile_append_stack(profile, row.caller, row.frame)
                                           : profile_add_stack(profile, row.caller, row.frame);
}

/* The value of a LEB128 number of up to four bytes, which are all that `bytes` has. */
static inline uint32_t leb_in_word(uint64_t bytes)
{
    return (uint32_t)((bytes & 0x7f) | (bytes >> 1 & 0x3f80) | (bytes >> 2 & 0x1fc000) |
                      (bytes >> 3 & 0xfe00000));
}

/*
 * Both numbers of such a record are in one word, and are taken from it without a branch on their
 * lengths, which a processor cannot guess. It stops at any record that it is in doubt about.
 */
void decode_usual_stacks(struct decoder *decoder, struct cursor *records)
{
    if (!has_kept_stacks(decoder))
        return;
    struct profile *profile = decoder->profile;
    size_t frame_count = decoder->unchanged[TAG_FRAME];
    /* These are copies, which stay in registers. */
    struct cursor rest = *records;
    stack_id id = (stack_id)profile->stacks.count;
    for (struct cursor next = rest; cursor_u8(&next) == TAG_STACK; next = rest) {
        size_t size = cursor_u8(&next);
        uint64_t word = cursor_u64(&next);
        uint64_t ends = ~word & 0x8080808080808080;
        uint64_t later_ends = ends & (ends - 1);
        if (next.failed || !later_ends)
            break;
        unsigned first_bits = (unsigned)__builtin_ctzll(ends) + 1;
        unsigned both_bits = (unsigned)__builtin_ctzll(later_ends) + 1;
        uint32_t distance = leb_in_word(word & (ends ^ (ends - 1)));
        frame_id frame = leb_in_word((word & (later_ends ^ (later_ends - 1))) >> first_bits);
        if (both_bits != 8 * size || first_bits > 32 || both_bits - first_bits > 32 ||
            distance - 1 >= id || frame >= frame_count)
            break;
        struct stack *stacks = vector_reserve(&profile->stacks, (size_t)id + 1);
        stacks[id] = (struct stack){id - distance, frame};
        id++;
        rest.position += 2 + size;
    }
    *records = rest;
    profile->stacks.count = id;
    decoder->unchanged[TAG_STACK] = profile->stacks.count;
}

static uint32_t code_source(const struct coder *coder, uint32_t id)
{
    struct kept_source row =
        coder->in ? (struct kept_source){0} : coder->source->kept_sources.items[id];
    row.path = code_text(coder, row.path);
    row.version = code_number(coder, row.version);
    AUTO_FREE struct kept_line *lines =
        code_list(coder, row.lines, sizeof *lines, &row.line_count, UINT32_MAX);
    for (uint32_t i = 0, number = 0; i < row.line_count; i++) {
        uint32_t step = code_up_to(coder, lines[i].number - number, UINT32_MAX - number);
        if (coder->in && (coder->in->failed |= !step))
            return 0;
        number += step;
        lines[i] = (struct kept_line){number, code_text(coder, lines[i].text)};
    }
    row.lines = lines;
    if (!coder->in || coder->in->failed)
        return 0;
    /* Lines are many, and few are equal, so they are not looked up. */
    struct profile *profile = coder->decoder->profile;
    for (uint32_t i = 0; i < row.line_count; i++)
        lines[i].text = arena_copy(&profile->strings->arena, lines[i].text,
                                   strnlen(lines[i].text, STRING_SIZE_MAX));
    profile_add_kept_source(profile, &row, profile->strings);
    return 0;
}

static uint32_t code_label_set(const struct coder *coder, uint32_t id)
{
    struct label_set row = coder->in ? (struct label_set){0} : coder->source->label_sets.items[id];
    uint32_t count = (uint32_t)row.count;
    AUTO_FREE struct sample_label *labels =
        code_list(coder, row.labels, sizeof *labels, &count, SAMPLE_LABELS_MAX);
    for (struct sample_label *label = labels; label < labels + count; label++) {
        struct sized_part part;
        begin_part(coder, &part);
        label->key = code_text(coder, label->key);
        label->value = code_text(coder, label->value);
        label->unit = code_text(coder, label->unit);
        label->is_number =
            code_number(coder, label->is_number ? LABEL_IS_NUMBER : 0) & LABEL_IS_NUMBER;
        end_part(coder, &part);
        if (coder->in && !filters_need_label(coder->decoder->label_filters, label->key))
            *label = (struct sample_label){.key = label->key};
    }
    return coder->in ? profile_add_label_set(coder->decoder->profile, labels, count) : id;
}

static void code_lines_of_code(const struct coder *coder, const struct kept_code *code,
                               struct code_line *lines)
{
    for (uint32_t i = 0, offset = 0; i < code->line_count; i++) {
        struct code_line *line = &lines[i];
        line->offset = offset += code_up_to(coder, line->offset - offset, code->size - offset);
        line->file = code_up_to(coder, line->file, code->text_count - 1);
        line->line = code_u32(coder, line->line);
        line->inlined = code_up_to(coder, line->inlined, code->text_count - 1);
        line->own_line = code_u32(coder, line->own_line);
    }
}

static uint32_t code_machine_code(const struct coder *coder, uint32_t id)
{
    struct kept_code row = coder->in ? (struct kept_code){0} : coder->source->kept_code.items[id];
    row.module = code_id(coder, TAG_MODULE, row.module);
    row.function = code_id(coder, TAG_FUNCTION, row.function);
    row.encoding = code_up_to(coder, row.encoding, ENCODING_COUNT - 1);
    row.start = code_number(coder, row.start);
    row.size = code_up_to(coder, row.size, (uint32_t)min_u64(DECODED_SIZE_MAX, ~row.start));
    row.bytes = code_bytes(coder, row.bytes, row.size);
    AUTO_FREE const char **texts =
        code_list(coder, row.texts, sizeof *texts, &row.text_count, UINT32_MAX);
    if (coder->in && (coder->in->failed |= !row.size || !row.text_count))
        return 0;
    for (uint32_t i = 0; i < row.text_count; i++)
        texts[i] = code_text(coder, texts[i]);
    AUTO_FREE struct code_line *lines =
        code_list(coder, row.lines, sizeof *lines, &row.line_count, row.size);
    code_lines_of_code(coder, &row, lines);
    AUTO_FREE struct code_target *targets =
        code_list(coder, row.targets, sizeof *targets, &row.target_count, 2 * row.size);
    for (struct code_target *target = targets; target < targets + row.target_count; target++) {
        uint64_t distance = zigzag_encode((int64_t)(target->address - row.start));
        target->address = row.start + (uint64_t)zigzag_decode(code_number(coder, distance));
        target->name = code_up_to(coder, target->name, row.text_count - 1);
    }
    row.texts = texts;
    row.lines = lines;
    row.targets = targets;
    if (coder->in && !coder->in->failed)
        profile_add_kept_code(coder->decoder->profile, &row);
    return 0;
}

/* Each gives the row's id in the profile, or 0 if nothing refers to such rows. */
static uint32_t (*const coders[TAG_COUNT])(const struct coder *coder, uint32_t id) = {
    [TAG_PROPERTY] = code_property, [TAG_TYPE] = code_type,
    [TAG_PROCESS] = code_process,   [TAG_THREAD] = code_thread,
    [TAG_MODULE] = code_module,     [TAG_FUNCTION] = code_function,
    [TAG_FRAME] = code_frame,       [TAG_FRAME_NAME] = code_frame_name,
    [TAG_STACK] = code_stack,       [TAG_DISTINCTION] = code_distinction,
    [TAG_SOURCE] = code_source,     [TAG_SYNTHETIC] = code_synthetic,
    [TAG_LABELS] = code_label_set,  [TAG_CODE] = code_machine_code,
};

void decode_definition(struct decoder *decoder, uint64_t tag, struct cursor *record)
{
    if (tag >= TAG_COUNT)
        return;
    struct coder coder = {.in = record, .decoder = decoder};
    size_t position = decoder->unchanged[tag] + decoder->ids[tag].count;
    uint32_t id = coders[tag](&coder, (uint32_t)position);
    if (id == position && !decoder->ids[tag].count)
        decoder->unchanged[tag]++;
    else
        vector_push(&decoder->ids[tag], id);
}

static void encode_definition(const struct coder *coder, enum definition_tag tag, uint32_t id)
{
    if (tag == TAG_FUNCTION) {
        const struct function *function = &coder->source->functions.items[id];
        if (function->synthetic && !function->gap)
            encode_definition(coder, TAG_SYNTHETIC, id);
        if (*function->signature || *function->variant)
            encode_definition(coder, TAG_DISTINCTION, id);
    }
    struct sized_part part;
    buffer_add_byte(coder->out, (uint8_t)tag);
    begin_part(coder, &part);
    coders[tag](coder, id);
    end_part(coder, &part);
}

void encode_definitions(struct buffer *chunk, size_t limit, const struct profile *profile,
                        size_t done[TAG_COUNT])
{
    size_t counts[TAG_COUNT];
    count_definitions(profile, counts);
    const struct coder coder = {.out = chunk, .source = profile};
    for (enum definition_tag tag = 0; tag < TAG_COUNT; tag++) {
        done[tag] = max_u64(done[tag], has_implied_row(tag));
        while (done[tag] < counts[tag] && chunk->size < limit)
            encode_definition(&coder, tag, (uint32_t)done[tag]++);
    }
}

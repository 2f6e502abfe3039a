#include "formats/perf_data/translator.h"

#include "base/hash.h"
#include "base/system.h"
#include "formats/perf_data/attributes.h"
#include "perf/side_band.h"
#include "resolve/offline/file_finder.h"

#include <unistd.h>

enum {
    MISC_FORK_OF_EXISTING_TASK = 1 << 13,
    MISC_DROPPED_BY_FILTER = 1 << 15,
    HASHED_CHAIN_SIZE = 16 * WORD_SIZE,
};

static bool check_listing(const char *path, struct error *error)
{
    const char *remedy = "Give --kallsyms a copy of the recorded machine's /proc/kallsyms.";
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return fail_errno(error, remedy, "cannot open %s", path);
    return S_ISREG(status.st_mode) || fail(error, remedy, "%s is not a regular file", path);
}

static int open_jit_list(struct jit_archive *archive, const char *path)
{
    return file_finder_open_list(CONTAINER_OF(archive, struct translator, jit_archive)->files,
                                 path);
}

static bool has_monotonic_clock(struct jit_archive *archive)
{
    const struct event_table *table =
        &CONTAINER_OF(archive, struct translator, jit_archive)->metadata->events;
    const struct perf_event_attr *first = &table->events.items[0]->attributes;
    return first->use_clockid && first->clockid == CLOCK_MONOTONIC;
}

bool translator_open(struct translator *translator, struct reading *reading,
                     struct metadata *metadata, struct error *error)
{
    const struct reader_options *options = reading->options;
    if (options->kallsyms && !check_listing(options->kallsyms, error))
        return false;
    provenance_read_dates(&metadata->provenance, reading->input->descriptor);
    metadata->provenance.links_to_files = true;
    translator->files = file_finder_new(&metadata->provenance, options->symfs, error);
    if (!translator->files)
        return false;
    translator->reading = reading;
    translator->metadata = metadata;
    translator->kernel =
        (struct recorded_kernel){{recorded_kernel_name}, .metadata = metadata, .options = options};
    translator->jit_archive = (struct jit_archive){open_jit_list, has_monotonic_clock};
    /* Whoever has supplied the file may get to see what is made of it. */
    struct stat status = {0};
    fstat(reading->input->descriptor, &status);
    struct resolver_options settings = {
        .keeps_code = reading->wants_code,
        .detail = reading->omits_lines ? DETAIL_NAMES : DETAIL_LINES,
        .code_user = status.st_uid ?: geteuid(),
        .architecture = architecture_of_host(), /* until a sample says otherwise */
        .recorded = &translator->kernel.machine,
        .jit_archive = &translator->jit_archive,
        .unwalked_note = "perf does not record Python frames; `stackwell record` does.",
    };
    translator->resolver = resolver_new(reading->profile, reading->sink, &settings);
    return true;
}

void translator_free(struct translator *translator)
{
    if (!translator->files)
        return;
    resolver_free(translator->resolver);
    file_finder_free(translator->files);
    recorded_kernel_free(&translator->kernel);
    map_free(&translator->last_readings);
    vector_free(&translator->extra_words);
    for (size_t i = 0; i < RECENT_CHAINS; i++) {
        vector_free(&translator->recent[i].strays);
        buffer_free(&translator->recent[i].words);
    }
}

static type_id type_of(const struct translator *translator, struct recorded_event *event)
{
    return event_table_type_of(&translator->metadata->events, event, translator->reading->profile);
}

/* They hold until the next call. The sample's stack must be the latest one made. */
static struct sample_extras extras_of(struct translator *translator,
                                      const struct recorded_sample *sample)
{
    const struct perf_sample *fields = &sample->fields;
    const struct {
        enum sample_extra kind;
        uint64_t sampled_as, value;
    } known[] = {
        {EXTRA_STREAM_ID, PERF_SAMPLE_STREAM_ID, fields->stream_id},
        {EXTRA_WEIGHT, PERF_SAMPLE_WEIGHT_TYPE, fields->weight},
        {EXTRA_DATA_SOURCE, PERF_SAMPLE_DATA_SRC, fields->data_source},
        {EXTRA_TRANSACTION, PERF_SAMPLE_TRANSACTION, fields->transaction},
    };
    uint32_t kinds = 0;
    translator->extra_words.count = 0;
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (sample->attributes->sample_type & known[i].sampled_as) {
            kinds |= known[i].kind;
            vector_push(&translator->extra_words, known[i].value);
        }
    }
    for (size_t i = 0; i < translator->skid_count; i++)
        vector_push(&translator->extra_words, translator->skid[i]);
    return (struct sample_extras){kinds, (uint32_t)translator->extra_words.count,
                                  translator->extra_words.items};
}

static void emit_sample(struct translator *translator, struct recorded_event *event,
                        const struct perf_sample *fields, struct sample *sample)
{
    sample->type = type_of(translator, event);
    bool has_payload = event->attributes.type == PERF_TYPE_TRACEPOINT ||
                       attributes_are_bpf_output(&event->attributes);
    sample->payload = has_payload ? fields->payload.bytes : NULL;
    sample->payload_size = has_payload ? (uint32_t)fields->payload.size : 0;
    resolver_sample(translator->resolver, &fields->moment, sample);
}

/* An inherited counter has one id, but counts for each thread. */
static uint64_t increase_of(struct translator *translator, const struct recorded_sample *sample,
                            struct perf_reading reading)
{
    uint32_t tid = sample->attributes->inherit ? (uint32_t)sample->fields.moment.tid : 0;
    union map_value *last = map_insert(&translator->last_readings, hash_mix(reading.id, tid));
    uint64_t increase = reading.value - (reading.value >= last->number ? last->number : 0);
    last->number = reading.value;
    return increase;
}

/* One event fires for its whole group, and each member weighs what it has counted since. */
static void emit_readings(struct translator *translator, struct recorded_event *leader,
                          const struct recorded_sample *sample, struct sample made)
{
    struct perf_sample without_payload = {.moment = sample->fields.moment};
    struct cursor readings = sample->fields.readings;
    for (struct perf_reading reading; perf_next_reading(sample->attributes, &readings, &reading);) {
        struct recorded_event *event = leader;
        if (sample->attributes->read_format & PERF_FORMAT_GROUP)
            event = map_pointer(&translator->metadata->events.by_id, reading.id);
        made.weight = increase_of(translator, sample, reading);
        made.counter_id = reading.id;
        if (event && (made.weight || event == leader))
            emit_sample(translator, event, event == leader ? &sample->fields : &without_payload,
                        &made);
    }
}

/* An event that was sampled by frequency, without its periods, has only that to go by. */
static uint64_t weight_of(const struct recorded_sample *sample)
{
    if (sample->attributes->sample_type & PERF_SAMPLE_PERIOD)
        return sample->fields.period;
    return max_u64(attributes_usual_period(sample->attributes), 1);
}

static bool repeats_chain(const struct recent_chain *recent, const struct recorded_sample *sample)
{
    const struct perf_sample *fields = &sample->fields;
    return recent->attributes == sample->attributes && recent->ip == fields->ip &&
           recent->pid == fields->moment.pid && recent->mode == sample->mode &&
           recent->words.size == fields->chain.size &&
           memcmp(recent->words.bytes, fields->chain.bytes, fields->chain.size) == 0;
}

/* Faults and tracepoints come in bursts from a few places. The result holds until the next call. */
static const struct recent_chain *find_stack(struct translator *translator,
                                             const struct recorded_sample *sample)
{
    const struct perf_sample *fields = &sample->fields;
    const struct reading *reading = translator->reading;
    bool chain_tells_all = fields->chain.size && !fields->registers_abi && !fields->branches.size &&
                           !sample->is_deferred && !reading->wants_code &&
                           !resolver_has_generated_code(translator->resolver);
    uint64_t hash = chain_tells_all ? hash_bytes(fields->chain.bytes,
                                                 min_u64(fields->chain.size, HASHED_CHAIN_SIZE))
                                    : 0;
    struct recent_chain *recent = &translator->recent[hash % RECENT_CHAINS];
    if (chain_tells_all && recent->other_records == translator->other_records &&
        repeats_chain(recent, sample)) {
        translator->skid_count = 0;
        return recent;
    }
    recent->strays.count = recent->words.size = 0;
    recent->stack =
        stack_of_sample(translator, sample, reading->allows_strays ? &recent->strays : NULL);
    recent->attributes = chain_tells_all && !translator->skid_count ? sample->attributes : NULL;
    recent->other_records = translator->other_records;
    recent->mode = sample->mode;
    recent->pid = fields->moment.pid;
    recent->ip = fields->ip;
    buffer_add(&recent->words, fields->chain.bytes, fields->chain.size);
    return recent;
}

void translate_sample(struct translator *translator, struct recorded_event *event,
                      const struct recorded_sample *sample)
{
    event->has_samples = true;
    const struct perf_sample *fields = &sample->fields;
    const struct recent_chain *found = find_stack(translator, sample);
    const stray_list *strays = &found->strays;
    struct sample made = {
        .stack = found->stack, .weight = weight_of(sample), .counter_id = fields->id};
    made.strays = strays->items;
    made.stray_count = (uint32_t)strays->count;
    translator->has_met_strays |= strays->count > 0;
    made.extras = extras_of(translator, sample);
    if (fields->readings.size && (sample->attributes->read_format & PERF_FORMAT_ID) &&
        translator->metadata->events.by_id.count)
        emit_readings(translator, event, sample, made);
    else
        emit_sample(translator, event, fields, &made);
}

static void list_mapping(struct translator *translator, const struct perf_record *record,
                         const struct moment *moment, struct memory_mapping mapping)
{
    if (!mapping.build_id[0])
        mapping.build_id =
            metadata_build_id(translator->metadata,
                              starts_with(mapping.path, KERNEL_PATH) ? KERNEL_PATH : mapping.path);
    enum event_kind kind = record->type == PERF_RECORD_MMAP ? EVENT_PERF_MMAP : EVENT_PERF_MMAP2;
    resolver_list_mapping(translator->resolver, moment, kind, &mapping);
}

/* A 64-bit kernel has a second vDSO for 32-bit programs. */
static const char *listed_build_id(const struct metadata *metadata,
                                   const struct memory_mapping *mapping)
{
    bool is_second_vdso = strcmp(mapping->path, VDSO_PATH) == 0 && mapping->start <= UINT32_MAX &&
                          metadata->architecture && strstr(metadata->architecture, "64");
    return metadata_build_id(metadata, is_second_vdso ? "[vdso32]" : mapping->path);
}

static void translate_mapping(struct translator *translator, const struct perf_record *record,
                              struct moment moment)
{
    struct perf_mapping mapping;
    perf_parse_mapping(record, &mapping);
    moment.pid = mapping.memory.pid;
    moment.tid = mapping.memory.tid > 0 || moment.pid <= 0 ? mapping.memory.tid : moment.pid;
    list_mapping(translator, record, &moment, mapping.memory);
    if (perf_record_mode(record) == PERF_RECORD_MISC_KERNEL)
        recorded_kernel_map(&translator->kernel, &mapping.memory);
    if (perf_record_mode(record) != PERF_RECORD_MISC_USER ||
        (record->misc & PERF_RECORD_MISC_MMAP_DATA) || mapping.memory.pid <= 0)
        return;
    /* Old kernels give the address of the vDSO as its offset. */
    if (strcmp(mapping.memory.path, VDSO_PATH) == 0)
        mapping.memory.file_offset = 0;
    if (!mapping.memory.build_id[0])
        mapping.memory.build_id = listed_build_id(translator->metadata, &mapping.memory);
    struct mapped_file file = file_finder_find(translator->files, &mapping.memory, moment.time);
    resolver_map_file(translator->resolver, &moment, &mapping.memory, file);
}

static void introduce_task(struct translator *translator, const struct perf_record *record,
                           struct moment moment)
{
    struct perf_task_change change = perf_parse_task_change(record);
    moment.pid = change.pid;
    moment.tid = change.tid;
    if (change.pid > 0 && change.tid > 0)
        resolver_introduce(translator->resolver, &moment, &change.parent);
}

/* Events share their buffers. */
static void emit_buffer_loss(struct translator *translator, const struct moment *moment,
                             uint64_t count)
{
    struct profile *profile = translator->reading->profile;
    event_table_define_types(&translator->metadata->events, profile);
    struct loss loss = {profile->types.count == 1 ? 0 : TYPE_UNKNOWN, count};
    translator->lost_in_buffers += count;
    resolver_loss(translator->resolver, moment, &loss);
}

static void translate_loss(struct translator *translator, struct recorded_event *event,
                           const struct perf_record *record, const struct moment *moment,
                           bool is_synthesized)
{
    struct cursor body = record->body;
    if (record->type == PERF_RECORD_LOST) {
        cursor_u64(&body); /* the id of an event that uses the buffer */
        emit_buffer_loss(translator, moment, cursor_u64(&body));
    } else if (record->misc & MISC_DROPPED_BY_FILTER) {
        return;
    } else if (is_synthesized && (event->attributes.read_format & READ_FORMAT_LOST)) {
        /* perf's closing count, which includes what the buffers have reported. */
        translator->lost_in_all += cursor_u64(&body);
    } else {
        resolver_loss(translator->resolver, moment,
                      &(struct loss){type_of(translator, event), cursor_u64(&body)});
    }
}

void translate_record(struct translator *translator, struct recorded_event *event,
                      const struct perf_record *record, uint64_t time)
{
    translator->other_records++;
    struct moment moment = perf_record_moment(&event->attributes, record);
    bool is_synthesized = !moment.time && attributes_time_every_record(&event->attributes);
    moment.time = time;
    if (is_synthesized)
        moment.cpu = CPU_UNKNOWN;
    if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
        translate_mapping(translator, record, moment);
    else if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
        translate_loss(translator, event, record, &moment, is_synthesized);
    else if (record->type == PERF_RECORD_FORK &&
             (is_synthesized || (record->misc & MISC_FORK_OF_EXISTING_TASK)))
        introduce_task(translator, record, moment);
    else
        perf_apply_side_band(translator->resolver, record, moment);
}

bool translator_finish(struct translator *translator, uint64_t time, struct error *error)
{
    if (translator->lost_in_all > translator->lost_in_buffers)
        emit_buffer_loss(translator, &(struct moment){time, -1, -1, CPU_UNKNOWN},
                         translator->lost_in_all - translator->lost_in_buffers);
    resolver_settle(translator->resolver);
    tell_of_shortfalls(translator);
    return resolver_maintain(translator->resolver, time, error);
}

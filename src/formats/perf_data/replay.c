#include "formats/perf_data/replay.h"

#include "base/hash.h"
#include "base/system.h"
#include "formats/perf_data/attributes.h"
#include "formats/perf_data/off_cpu.h"
#include "formats/perf_data/record_stream.h"

enum {
    /* Held whatever the rounds say, since not every recorder keeps their promise. */
    HELD_SPAN_MIN = 4 << 20,
    /* Beyond this large samples wait in a file, if there are rounds to end their wait. */
    HELD_SIZE_TO_SPILL = 64 << 20,
    SPILLED_SIZE_MIN = 1024,
    /* From this size on they always wait in the input: a second read costs less than new memory. */
    READ_AGAIN_SIZE_MIN = 4096,
    /* Beyond this the oldest record goes, even if an older one may yet come. */
    HELD_SIZE_MAX = 96 << 20,
};

#define HARMLESS_DELAY MILLISECOND

void replay_free(struct replay *replay)
{
    translator_free(&replay->translator);
    ordering_free(&replay->ordering);
    spill_free(&replay->spill);
    map_free(&replay->deferred_chains);
}

/*
 * A kernel can put off a sample's user call chain until the thread leaves the kernel. The sample
 * then ends in a cookie, and a later record with that cookie has the chain.
 */
static uint64_t chain_key_of(int32_t tid, struct cursor cookie)
{
    return hash_mix(cursor_u64(&cookie), (uint32_t)tid) | 1;
}

/* Takes the cookie off a sample's chain. Returns the key of the rest, or 0 if there is none. */
static uint64_t detach_cookie(struct perf_sample *sample)
{
    uint64_t rest = sample->chain.size - 2 * (size_t)WORD_SIZE;
    struct cursor tail = cursor_at(&sample->chain, rest);
    if (cursor_u64(&tail) != CONTEXT_USER_DEFERRED)
        return 0;
    sample->chain.size = rest;
    return chain_key_of(sample->moment.tid, tail);
}

/* Failed if the record is malformed. */
static struct cursor deferred_chain_in(struct cursor body)
{
    body = cursor_at(&body, WORD_SIZE); /* after the cookie */
    return cursor_slice(&body, min_u64(cursor_u64(&body), UINT32_MAX) * WORD_SIZE);
}

/* The record with the chain that goes with `held`. NULL if it has not come yet. */
static const struct held_record *chain_for(const struct replay *replay,
                                           const struct held_record *held)
{
    return map_pointer(&replay->deferred_chains, held->chain_key);
}

/* If it is spilled, the body is a ticket and then the rest. */
static struct perf_record record_in(const struct held_record *held)
{
    return (struct perf_record){
        held->type,
        held->misc,
        {held->bytes, held->size, .origin = held->origin, .big_endian = held->is_big_endian}};
}

static bool take_back(struct replay *replay, struct cursor *body, struct error *error)
{
    struct spill_ticket ticket;
    memcpy(&ticket, body->bytes, sizeof ticket);
    body->bytes += sizeof ticket;
    body->size -= sizeof ticket;
    return spill_take(&replay->spill, ticket, body, error);
}

/* The records that describe what was there before the recording have the time 0. */
static void start(struct replay *replay)
{
    struct profile *profile = replay->translator.reading->profile;
    replay->has_started = true;
    replay->now = replay->earliest;
    metadata_add_properties(replay->translator.metadata, profile);
    if (replay->earliest)
        profile_add_number(profile, PROPERTY_START, replay->earliest);
    event_table_define_types(&replay->translator.metadata->events, profile);
}

static bool pass_on_sample(struct replay *replay, const struct held_record *held,
                           const struct perf_record *record, struct error *error)
{
    /* The parser sets all fields, and to clear them would take as long as that. */
    struct recorded_sample sample;
    sample.attributes = &held->event->attributes;
    sample.mode = perf_record_mode(record);
    sample.is_deferred = false;
    sample.deferred_chain = (struct cursor){0};
    perf_parse_sample(sample.attributes, record, &sample.fields);
    bool is_sum = is_off_cpu_sum(sample.fields.moment.time);
    sample.fields.moment.time = replay->now;
    if (event_table_is_off_cpu(&replay->translator.metadata->events, held->event))
        return off_cpu_unpack(&sample)
                   ? off_cpu_translate(&replay->translator, held->event, &sample, is_sum, error)
                   : fail_malformed(error, record_offset(record),
                                    "an off-CPU sample is incomplete");
    sample.is_deferred = detach_cookie(&sample.fields);
    if (sample.is_deferred && chain_for(replay, held))
        sample.deferred_chain = deferred_chain_in(record_in(chain_for(replay, held)).body);
    translate_sample(&replay->translator, held->event, &sample);
    return true;
}

static bool pass_on_oldest(struct replay *replay, struct error *error)
{
    if (!replay->has_started)
        start(replay);
    const struct held_record *held = ordering_oldest(&replay->ordering);
    replay->now = max_u64(replay->now, held->time);
    replay->late_count += held->time && replay->now - held->time > HARMLESS_DELAY;
    struct perf_record record = record_in(held);
    if (held->is_spilled && !take_back(replay, &record.body, error))
        return false;
    replay->held_span -= sizeof *held + record.body.size;
    if (record.type == PERF_RECORD_SAMPLE) {
        if (!pass_on_sample(replay, held, &record, error))
            return false;
    } else if (record.type != RECORD_CALLCHAIN_DEFERRED) {
        translate_record(&replay->translator, held->event, &record, replay->now);
    } else if (chain_for(replay, held) == held) { /* several events may have written it */
        map_remove(&replay->deferred_chains, held->chain_key);
    }
    ordering_drop_oldest(&replay->ordering);
    return resolver_maintain(replay->translator.resolver, replay->now, error);
}

static bool is_oldest_due(const struct replay *replay)
{
    const struct held_record *held = ordering_oldest(&replay->ordering);
    if (!held || replay->held_span <= HELD_SPAN_MIN)
        return false;
    bool awaits_chain =
        held->type == PERF_RECORD_SAMPLE && held->chain_key && !chain_for(replay, held);
    return replay->ordering.size > HELD_SIZE_MAX ||
           (replay->horizon && held->time <= replay->horizon && !awaits_chain);
}

/* The size of the fixed fields of each kind of record that is of use, and 0 for the others. */
static size_t fixed_size_of(uint32_t type)
{
    static const uint8_t sizes[] = {
        [PERF_RECORD_MMAP] = 32,          [PERF_RECORD_LOST] = 16,
        [PERF_RECORD_COMM] = 8,           [PERF_RECORD_EXIT] = 16,
        [PERF_RECORD_FORK] = 16,          [PERF_RECORD_MMAP2] = 64,
        [PERF_RECORD_LOST_SAMPLES] = 8,   [PERF_RECORD_KSYMBOL] = 16,
        [RECORD_CALLCHAIN_DEFERRED] = 16,
    };
    return type < COUNT_OF(sizes) ? sizes[type] : 0;
}

static bool is_whole(const struct perf_record *record)
{
    if (record->type == RECORD_CALLCHAIN_DEFERRED)
        return !deferred_chain_in(record->body).failed;
    struct cursor rest = cursor_at(&record->body, fixed_size_of(record->type));
    if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2 ||
        record->type == PERF_RECORD_COMM)
        cursor_string(&rest);
    return !rest.failed;
}

/* One round of stack copies from many CPUs can be larger than all the memory that we allow. */
static bool should_spill(const struct replay *replay, const struct perf_record *record, int file)
{
    if (!replay->has_rounds || !replay->latest || record->type != PERF_RECORD_SAMPLE)
        return false;
    return (file >= 0 && record->body.size >= READ_AGAIN_SIZE_MIN) ||
           (replay->ordering.size > HELD_SIZE_TO_SPILL && record->body.size >= SPILLED_SIZE_MIN);
}

/* `unused` is a part of the record's body that nothing will read, or empty. */
static struct held_record *hold(struct replay *replay, const struct perf_record *record,
                                struct cursor unused, int file, struct recorded_event *event,
                                uint64_t time)
{
    if (time == UINT64_MAX) /* perf's other way to say that there is none */
        time = 0;
    if (time) {
        replay->earliest = replay->earliest ? min_u64(replay->earliest, time) : time;
        replay->latest = max_u64(replay->latest, time);
        replay->previous = time;
    } else if (!attributes_time_every_record(&event->attributes)) {
        time = replay->previous;
    }
    struct cursor kept = record->body;
    struct spill_ticket ticket = {0};
    if (should_spill(replay, record, file))
        ticket = spill_put(&replay->spill, &kept, unused, file);
    size_t ticket_size = ticket.size ? sizeof ticket : 0;
    struct held_record *held = ordering_add(&replay->ordering, time, ticket_size + kept.size);
    held->is_big_endian = kept.big_endian;
    held->is_spilled = ticket.size;
    held->type = (uint8_t)record->type;
    held->misc = record->misc;
    held->origin = kept.origin;
    held->event = event;
    if (ticket.size)
        memcpy(held->bytes, &ticket, sizeof ticket);
    memcpy(held->bytes + ticket_size, kept.bytes, kept.size);
    replay->held_span += sizeof *held + record->body.size;
    return held;
}

static bool add_sample(struct replay *replay, const struct perf_record *record, int file,
                       struct recorded_event *event, struct error *error)
{
    if (!event) {
        if (!replay->stray_count++)
            replay->first_stray_offset = record_offset(record);
        return true;
    }
    struct perf_sample sample;
    if (!perf_parse_sample(&event->attributes, record, &sample))
        return fail_malformed(error, record_offset(record), "a sample is shorter than its fields");
    if (is_off_cpu_sum(sample.moment.time) &&
        event_table_is_off_cpu(&replay->translator.metadata->events, event))
        sample.moment.time = replay->latest;
    struct cursor unused = {0};
    if (sample.unused_size)
        unused = cursor_over(sample.stack.bytes + sample.stack.size, sample.unused_size);
    hold(replay, record, unused, file, event, sample.moment.time)->chain_key =
        detach_cookie(&sample);
    return true;
}

static bool add_other(struct replay *replay, const struct perf_record *record,
                      struct recorded_event *event, struct error *error)
{
    if (!is_whole(record))
        return fail_malformed(error, record_offset(record), "a record is shorter than its fields");
    struct moment moment = perf_record_moment(&event->attributes, record);
    struct held_record *held = hold(replay, record, (struct cursor){0}, -1, event, moment.time);
    if (record->type == RECORD_CALLCHAIN_DEFERRED) {
        held->chain_key = chain_key_of(moment.tid, record->body);
        map_insert(&replay->deferred_chains, held->chain_key)->pointer = held;
    }
    return true;
}

bool replay_add(struct replay *replay, const struct perf_record *record, int file, uint64_t *time,
                struct error *error)
{
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    struct metadata *metadata = replay->translator.metadata;
    metadata->was_throttled |= record->type == PERF_RECORD_THROTTLE;
    metadata->lacks_mappings |= record->type == PERF_RECORD_MMAP2 &&
                                (record->misc & PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT);
    if (!is_sample && !fixed_size_of(record->type))
        return true;
    const struct event_table *events = &metadata->events;
    /* The sums of off-CPU time come last, and need the names and mappings of ended tasks. */
    if (record->type == PERF_RECORD_EXIT && event_table_has_off_cpu(events))
        return true;
    if (!events->events.count)
        return fail_malformed(error, record_offset(record), "a record comes before any event");
    struct recorded_event *event = event_table_writer_of(events, record);
    if (is_sample ? !add_sample(replay, record, file, event, error)
                  : !add_other(replay, record, event, error))
        return false;
    *time = replay->previous;
    while (is_oldest_due(replay))
        if (!pass_on_oldest(replay, error))
            return false;
    return true;
}

/* A buffer that was emptied early in this round may hold records as old as the round before. */
void replay_end_round(struct replay *replay)
{
    replay->has_rounds = true;
    replay->horizon = replay->latest_of_last_round;
    replay->latest_of_last_round = replay->latest;
}

static void warn_of_oddities(const struct replay *replay)
{
    struct reading *reading = replay->translator.reading;
    if (replay->stray_count)
        reading_warn(reading,
                     "leaving out samples of no known event: %" PRIu64
                     ", the first at offset %" PRIu64,
                     replay->stray_count, replay->first_stray_offset);
    if (replay->late_count)
        reading_warn(reading,
                     "records too far out of order to be sorted: %" PRIu64
                     "; they are kept with a later time, and their names may be wrong",
                     replay->late_count);
    if (event_table_is_ambiguous(&replay->translator.metadata->events))
        reading_warn(reading, "the samples do not say which event they are of; taking the first");
    if (replay->translator.metadata->events.lacks_formats)
        reading_warn(reading,
                     "the formats of the tracepoints are missing, and so are their fields");
}

bool replay_finish(struct replay *replay, struct error *error)
{
    if (!replay->has_started)
        start(replay);
    ordering_complete(&replay->ordering);
    while (ordering_oldest(&replay->ordering))
        if (!pass_on_oldest(replay, error))
            return false;
    if (replay->now)
        profile_add_number(replay->translator.reading->profile, PROPERTY_END, replay->now);
    warn_of_oddities(replay);
    return translator_finish(&replay->translator, replay->now, error);
}

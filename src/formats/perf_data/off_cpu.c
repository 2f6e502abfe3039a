#include "formats/perf_data/off_cpu.h"

bool off_cpu_unpack(struct recorded_sample *sample)
{
    struct perf_sample *fields = &sample->fields;
    struct cursor raw = fields->payload;
    sample->mode = PERF_RECORD_MISC_USER; /* the program itself ran in the scheduler */
    if (!(sample->attributes->sample_type & PERF_SAMPLE_RAW))
        return true;
    fields->moment.pid = (int32_t)cursor_u32(&raw);
    fields->moment.tid = (int32_t)cursor_u32(&raw);
    fields->period = cursor_u64(&raw);
    fields->chain = cursor_slice(&raw, min_u64(cursor_u64(&raw), UINT32_MAX) * WORD_SIZE);
    fields->ip = cursor_number_at(&fields->chain, WORD_SIZE, WORD_SIZE); /* after the context */
    return !raw.failed;
}

bool off_cpu_translate(struct translator *translator, struct recorded_event *event,
                       const struct recorded_sample *sample, bool is_sum, struct error *error)
{
    struct reading *reading = translator->reading;
    const struct moment *moment = &sample->fields.moment;
    struct sum sum = {event_table_type_of(&translator->metadata->events, event, reading->profile),
                      stack_of_sample(translator, sample, NULL), sample->fields.period, 1,
                      STATE_WAITING};
    if (!is_sum) {
        resolver_sample(translator->resolver, moment,
                        &(struct sample){sum.type, sum.stack, sum.weight, .state = sum.state});
        return true;
    }
    struct event made = {EVENT_SUM, resolver_known_thread(translator->resolver, moment),
                         CPU_UNKNOWN, .sum = sum};
    resolver_settle(translator->resolver);
    return reading->sink->accept(reading->sink, &made, error);
}

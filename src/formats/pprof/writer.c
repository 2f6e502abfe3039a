#include "formats/pprof/pprof.h"

#include "analysis/estimate/arc_graph.h"
#include "formats/pprof/definitions.h"
#include "formats/pprof/schema.h"
#include "formats/pprof/wire.h"
#include "profile/gap.h"
#include "profile/heap.h"
#include "profile/labels.h"

#include <inttypes.h>
#include <stdio.h>
#include <zlib.h>

enum {
    BLOCK_SIZE = 64 << 10,
    GZIP_WINDOW_BITS = 16 + MAX_WBITS,
    ZLIB_MEMORY_LEVEL = 8,
};

enum measure {
    MEASURE_SAMPLES,
    MEASURE_WEIGHT,
    MEASURE_CALLS,
};

struct column {
    type_id type;
    enum measure measure;
};

struct writer {
    const struct writing *writing;
    struct code_layout *layout;
    struct pprof_definitions definitions;
    VECTOR(struct column) columns;
    z_stream gzip;
    struct buffer message, part; /* kept for their memory */
};

static void compress_output(struct writer *writer, int flush)
{
    struct buffer *output = &writer->definitions.output;
    struct stream *stream = writer->writing->stream;
    if (flush != Z_FINISH && output->size < BLOCK_SIZE)
        return;
    writer->gzip.next_in = (Bytef *)output->bytes;
    writer->gzip.avail_in = (uInt)output->size;
    do {
        writer->gzip.next_out = buffer_extend(&stream->pending, BLOCK_SIZE);
        writer->gzip.avail_out = BLOCK_SIZE;
        deflate(&writer->gzip, flush);
        stream->pending.size -= writer->gzip.avail_out;
        stream_drain(stream);
    } while (!writer->gzip.avail_out);
    output->size = 0;
}

static void add_value_type(struct writer *writer, unsigned field, const char *name,
                           const char *unit)
{
    wire_add_number(&writer->part, VALUE_TYPE_NAME,
                    pprof_define_string(&writer->definitions, name));
    wire_add_number(&writer->part, VALUE_TYPE_UNIT,
                    pprof_define_string(&writer->definitions, unit));
    wire_move_bytes(&writer->definitions.output, field, &writer->part);
}

static void add_column(struct writer *writer, struct column column, const char *name,
                       const char *unit)
{
    add_value_type(writer, PROFILE_SAMPLE_TYPE, name, unit);
    vector_push(&writer->columns, column);
}

/* A run so short that all its time is unsampled has the same columns as any other. */
static bool is_sampled(const struct writer *writer, const struct event_tally *event)
{
    return event->measures.samples || !event->measures.weight ||
           stack_unsampled_reason(writer->writing->profile, event->entries.items[0].stack);
}

static void add_columns_of(struct writer *writer, type_id id, const char *name, const char *unit,
                           bool is_alone)
{
    const struct event_tally *event = tally_of_type(&writer->layout->tally, id);
    bool counts_itself = is_alone && event->measures.samples == event->measures.weight &&
                         strcmp(name, COLUMN_SAMPLES) == 0;
    AUTO_FREE char *count_name = format_string("%s_" COLUMN_SAMPLES, name);
    AUTO_FREE char *calls_name = format_string("%s_calls", name);
    /* Pyroscope would take a heap profile with a column of samples for one of CPU time. */
    const struct profile *profile = writer->writing->profile;
    bool is_memory =
        id < profile->types.count && profile->types.items[id].attributes & TYPE_OF_MEMORY;
    if (is_sampled(writer, event) && !counts_itself && !is_memory)
        add_column(writer, (struct column){id, MEASURE_SAMPLES},
                   is_alone && !event->measures.calls ? COLUMN_SAMPLES : count_name, UNIT_COUNT);
    add_column(writer, (struct column){id, MEASURE_WEIGHT}, name, unit);
    if (event->measures.calls)
        add_column(writer, (struct column){id, MEASURE_CALLS}, is_alone ? "calls" : calls_name,
                   UNIT_COUNT);
}

static bool is_other_event(const struct writer *writer, type_id type, type_id chosen)
{
    return type != chosen && tally_of_type(&writer->layout->tally, type)->entries.count;
}

/* `name` is that of the chosen event's column. */
static void add_period(struct writer *writer, const char *name)
{
    const struct totals *totals = writer->writing->totals;
    const struct measures *all =
        &tally_of_type(&writer->layout->tally, writer->writing->chosen)->measures;
    uint64_t period = totals->type.period ?: all->samples ? all->weight / all->samples : 0;
    AUTO_FREE char *key = format_string(PROPERTY_PERIOD_TYPE "%s", totals->type.name);
    AUTO_FREE char *stated = copy_string(profile_property(totals->profile, key) ?: "");
    char *stated_name = stated;
    strsep(&stated_name, " ");
    const char *stated_unit = strsep(&stated_name, " ");
    if (stated_name)
        add_value_type(writer, PROFILE_PERIOD_TYPE, stated_name, stated_unit);
    else if (totals->type.attributes & TYPE_OF_MEMORY)
        add_value_type(writer, PROFILE_PERIOD_TYPE, "space", UNIT_BYTES);
    else
        add_value_type(writer, PROFILE_PERIOD_TYPE, name, totals->type.unit);
    wire_add_number(&writer->definitions.output, PROFILE_PERIOD,
                    stated_name ? strtoull(stated, NULL, 10) : period);
}

static void add_columns(struct writer *writer)
{
    const struct profile *profile = writer->writing->profile;
    const struct event_type *shown = &writer->writing->totals->type;
    type_id chosen = writer->writing->chosen;
    bool is_alone = true;
    /* Servers and compilers look for CPU time under the name "cpu". */
    bool is_renamed = shown->attributes & TYPE_CPU_TIME;
    for (type_id type = 0; type < profile->types.count; type++) {
        is_alone &= !is_other_event(writer, type, chosen);
        is_renamed &= strcmp(profile->types.items[type].name, COLUMN_CPU) != 0;
    }
    const char *name = is_renamed ? COLUMN_CPU : shown->name;
    add_columns_of(writer, chosen, name, shown->unit, is_alone);
    for (type_id type = 0; type < profile->types.count; type++)
        if (is_other_event(writer, type, chosen))
            add_columns_of(writer, type, profile->types.items[type].name,
                           profile->types.items[type].unit, false);

    struct pprof_definitions *definitions = &writer->definitions;
    add_period(writer, name);
    wire_add_number(&definitions->output, PROFILE_DEFAULT_TYPE,
                    pprof_define_string(definitions, name));
    if (is_renamed)
        pprof_add_comment(definitions, COMMENT_CPU_EVENT "%s", shown->name);
}

static void add_facts(struct writer *writer)
{
    static const char *const keys[] = {
        PROPERTY_SAMPLER,         PROPERTY_COMMAND,      PROPERTY_HOST,
        PROPERTY_KERNEL,          PROPERTY_ARCHITECTURE, PROPERTY_NOTE,
        PROPERTY_ESTIMATED_STACKS};
    struct pprof_definitions *definitions = &writer->definitions;
    const struct totals *totals = writer->writing->totals;
    wire_add_number(&definitions->output, PROFILE_TIME, profile_start_date(totals->profile));
    wire_add_number(&definitions->output, PROFILE_DURATION, totals->duration);
    vector_for_each (property, &totals->profile->properties)
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if (strcmp(property->key, keys[i]) == 0)
                pprof_add_comment(definitions, COMMENT_PROPERTY "%s %s", keys[i], property->value);
    pprof_add_comment(definitions, COMMENT_VERSION STACKWELL_VERSION);
    if (totals->tally->lost)
        pprof_add_comment(definitions, COMMENT_LOST "%" PRIu64, totals->tally->lost);
    CLEANUP(remark_list_free) remark_list remarks = totals_remarks(totals);
    vector_for_each (remark, &remarks)
        pprof_add_comment(definitions, "%s", *remark);
}

static void add_label(struct writer *writer, const struct sample_label *label)
{
    struct pprof_definitions *definitions = &writer->definitions;
    wire_add_number(&writer->part, LABEL_KEY, pprof_define_string(definitions, label->key));
    if (label->is_number) {
        wire_add_number(&writer->part, LABEL_NUMBER, (uint64_t)strtoll(label->value, NULL, 10));
        wire_add_number(&writer->part, LABEL_UNIT, pprof_define_string(definitions, label->unit));
    } else {
        wire_add_number(&writer->part, LABEL_STRING,
                        pprof_define_string(definitions, label->value));
    }
    wire_move_bytes(&writer->message, SAMPLE_LABEL, &writer->part);
}

/*
 * Ids are text, since pprof scales numbers like sizes, and drops a 0. What the thread and the state
 * say comes last, as it is the last label that our reader goes by.
 */
static void add_labels(struct writer *writer, const struct tally_entry *entry)
{
    static const char *const states[] = {
        [STATE_RUNNING] = "", [STATE_WAITING] = "waiting", [STATE_RUNNABLE] = "runnable"};
    const struct profile *profile = writer->writing->profile;
    const struct thread *thread = &profile->threads.items[entry->thread];
    const struct process *process = process_of_thread(profile, entry->thread);
    char pid[16];
    char tid[16];
    snprintf(pid, sizeof pid, "%d", process->pid);
    snprintf(tid, sizeof tid, "%d", thread->tid);
    const struct sample_label facts[] = {
        {LABEL_PROCESS, .value = process->name},
        {LABEL_PID, .value = process->pid < 0 ? "" : pid},
        {LABEL_THREAD, .value = thread->name},
        {LABEL_TID, .value = thread->tid < 0 ? "" : tid},
        {LABEL_STATE, .value = states[entry->state]},
    };
    label_for_each (label, &profile->label_sets.items[entry->labels]) {
        bool is_fact = false;
        for (size_t i = 0; i < COUNT_OF(facts); i++)
            is_fact |= *facts[i].value && strcmp(facts[i].key, label->key) == 0;
        if (!is_fact)
            add_label(writer, label);
    }
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (*facts[i].value)
            add_label(writer, &facts[i]);
}

static void add_sample(struct writer *writer, type_id type, const struct tally_entry *entry)
{
    const struct profile *profile = writer->writing->profile;
    for (stack_id id = entry->stack; id; id = profile->stacks.items[id].caller)
        buffer_add_uleb(&writer->part, pprof_define_location(&writer->definitions,
                                                             profile->stacks.items[id].frame));
    wire_move_bytes(&writer->message, SAMPLE_LOCATION, &writer->part);
    const uint64_t measures[] = {[MEASURE_SAMPLES] = entry->measures.samples,
                                 [MEASURE_WEIGHT] = entry->measures.weight,
                                 [MEASURE_CALLS] = entry->measures.calls};
    vector_for_each (column, &writer->columns)
        buffer_add_uleb(&writer->part, column->type == type ? measures[column->measure] : 0);
    wire_move_bytes(&writer->message, SAMPLE_VALUE, &writer->part);
    add_labels(writer, entry);
    wire_move_bytes(&writer->definitions.output, PROFILE_SAMPLE, &writer->message);
}

static bool finish(struct event_writer *base, struct error *error)
{
    struct code_layout *layout = layout_of(base);
    struct writer *writer = &(struct writer){layout->writing, layout, .definitions.layout = layout};
    const struct tally *tally = &writer->layout->tally;
    vector_for_each (event, &tally->events)
        if ((event->measures.weight | event->measures.samples | event->measures.calls) > INT64_MAX)
            return fail(error, "Check that the input is sound, or scale its weights down.",
                        "cannot write %s: the weights add up to more than pprof's 63 bits",
                        writer->writing->name);
    if (deflateInit2(&writer->gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return fail(error, "Free some memory.", "cannot compress %s", writer->writing->name);
    code_layout_arrange(writer->layout, TYPE_UNKNOWN);
    pprof_definitions_begin(&writer->definitions);
    add_columns(writer);
    add_facts(writer);
    for (type_id type = 0; type < tally->events.count; type++) {
        vector_for_each (entry, &tally->events.items[type].entries) {
            add_sample(writer, type, entry);
            compress_output(writer, Z_NO_FLUSH);
        }
    }
    compress_output(writer, Z_FINISH);
    deflateEnd(&writer->gzip);
    pprof_definitions_free(&writer->definitions);
    vector_free(&writer->columns);
    buffer_free(&writer->message);
    buffer_free(&writer->part);
    return true;
}

struct event_writer *pprof_writer_new(const struct writing *writing)
{
    return code_layout_writer_new(writing, finish);
}

const struct format pprof_format = {
    .name = "pprof",
    .description = "a profile for pprof, Pyroscope and Parca",
    .file_names = {"*.pb.gz", "*.pprof"},
    .has_every_event = true,
    .view_flags = VIEW_ALL_TASKS | VIEW_GROUPS | VIEW_LABELS | VIEW_FIELDS,
    .recognize = pprof_recognize,
    .read = pprof_read,
    .new_writer = pprof_writer_new,
};

#include "unit.h"

#include "base/system.h"
#include "formats/recording/recording.h"
#include "formats/recording/records.h"
#include "profile/gap.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

/* Spells out all that an event says and refers to, so that ids do not matter in a comparison. */
struct transcript {
    struct sink sink;
    const struct profile *profile;
    struct buffer text;
};

static void spell_type(struct buffer *text, const struct profile *profile, type_id id)
{
    if (id == TYPE_UNKNOWN)
        return;
    const struct event_type *type = &profile->types.items[id];
    buffer_printf(text, " type %s %s %" PRIu64 " %d %d", type->name, type->unit, type->period,
                  type->is_tracepoint, type->big_endian);
    for (const struct field *field = type->fields; field < type->fields + type->field_count;
         field++)
        buffer_printf(text, " %s %d %d %u %u %u %d %d", field->name, field->kind, field->place,
                      field->offset, field->size, field->element_size, field->is_signed,
                      field->is_address);
}

static void spell_module(struct buffer *text, const struct profile *profile, module_id id)
{
    buffer_printf(text, " %s %s", profile->modules.items[id].path,
                  profile->modules.items[id].build_id);
}

static void spell_stack(struct buffer *text, const struct profile *profile, type_id type,
                        stack_id id)
{
    spell_type(text, profile, type);
    for (; id; id = profile->stacks.items[id].caller) {
        const struct frame *frame = &profile->frames.items[profile->stacks.items[id].frame];
        buffer_printf(text, " frame %d %" PRIx64 " %u", frame->kind, frame->address, frame->flags);
        spell_module(text, profile, frame->module);
        for (uint32_t i = 0; i < frame->location_count; i++) {
            const struct location *at = &frame->locations[i];
            const struct function *function = &profile->functions.items[at->function];
            buffer_printf(text, " %s:%u in %s %s:%u %d %d %d", at->file, at->line, function->name,
                          function->file, function->line, function->kind, function->role,
                          function->gap);
            spell_module(text, profile, function->module);
        }
    }
}

static void spell_numbers(struct buffer *text, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
    buffer_printf(text, " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64, a, b, c, d);
}

static bool transcribe(struct sink *sink, const struct event *event, struct error *error)
{
    (void)error;
    struct transcript *transcript = CONTAINER_OF(sink, struct transcript, sink);
    struct buffer *text = &transcript->text;
    const struct profile *profile = transcript->profile;
    const struct thread *thread = &profile->threads.items[event->thread];
    const struct process *process = &profile->processes.items[thread->process];
    buffer_printf(text, "%d at %" PRIu64 " on %d in %d %s of %d %d %s:", event->kind, event->time,
                  event->cpu, thread->tid, thread->name, process->pid, process->parent_pid,
                  process->name);
    if (event->kind == EVENT_SAMPLE) {
        const struct sample *sample = &event->sample;
        spell_stack(text, profile, sample->type, sample->stack);
        spell_numbers(text, sample->weight, sample->state, sample->counter_id,
                      sample->payload_size);
        for (uint32_t i = 0; i < sample->payload_size; i++)
            buffer_printf(text, "%02x", ((const uint8_t *)sample->payload)[i]);
        const struct sample_extras *extras = &sample->extras;
        buffer_printf(text, " %u ", extras->kinds);
        for (size_t i = 0; i < extras->word_count * sizeof(uint64_t); i++)
            buffer_printf(text, "%02x", ((const uint8_t *)extras->words)[i]);
    } else if (event->kind == EVENT_LOSS) {
        spell_type(text, profile, event->loss.type);
        spell_numbers(text, event->loss.count, 0, 0, 0);
    } else if (event->kind == EVENT_ENTER || event->kind == EVENT_LEAVE) {
        spell_stack(text, profile, event->call.type, event->call.stack);
    } else if (event->kind == EVENT_FORK || event->kind == EVENT_EXIT) {
        buffer_printf(text, " %d %d", event->fork.parent_pid, event->fork.parent_tid);
    } else if (event_has_mapping(event)) {
        const struct mapping *mapping = &event->mapping;
        spell_module(text, profile, mapping->module);
        spell_numbers(text, mapping->start, mapping->size, mapping->file_offset,
                      mapping->module_address);
    } else if (event->kind == EVENT_SUM) {
        spell_stack(text, profile, event->sum.type, event->sum.stack);
        spell_numbers(text, event->sum.weight, event->sum.samples, event->sum.state, 0);
    } else if (event->kind == EVENT_CALL_SUM) {
        spell_stack(text, profile, event->call_sum.type, event->call_sum.stack);
        spell_numbers(text, event->call_sum.calls, event->call_sum.self, event->call_sum.total, 0);
    }
    buffer_add_byte(text, '\n');
    return true;
}

/* In the example's profile, these are the ids. */
enum {
    CLOCK = 0,
    TRACEPOINT = 1,
    THREAD = 1,
    LIBRARY = 1,
    NATIVE_FRAME = 3,
    STACK = 3
};

static const uint8_t payload[300] = {1, 0, 0xff, [299] = 7};
static const struct event example_events[] = {
    {EVENT_FORK, THREAD, CPU_UNKNOWN, .time = 5, .fork = {1, -1}},
    {EVENT_EXEC, THREAD, 0, .time = 6},
    {EVENT_MAPPING, THREAD, 1, .time = 7, .mapping = {LIBRARY, UINT64_MAX - 9, 8, 4096, 0x1000}},
    {EVENT_SAMPLE, THREAD, 1, .time = 8,
     .sample = {CLOCK, STACK, 1001, STATE_WAITING, 0, NULL, 0, .extras = {0}}},
    {EVENT_SAMPLE, THREAD, 1, .time = 9,
     .sample = {CLOCK, STACK, 1001, STATE_WAITING, 0, NULL, 0, .extras = {0}}},
    {EVENT_SAMPLE, 0, 4095, .time = 9,
     .sample = {TRACEPOINT, 0, 1, STATE_RUNNABLE, 77, payload, 300,
                .extras = {EXTRA_WEIGHT, 2, payload}}},
    {EVENT_SAMPLE, THREAD, 0, .time = 4,
     .sample = {CLOCK, 1, 0, STATE_RUNNING, 0, NULL, 0, .extras = {0}}},
    {EVENT_LOSS, 0, 0, .time = 10, .loss = {TYPE_UNKNOWN, 3}},
    {EVENT_LOSS, 0, 0, .time = 11, .loss = {TRACEPOINT, UINT64_MAX}},
    {EVENT_ENTER, THREAD, 0, .time = 12, .call = {CLOCK, STACK, false}},
    {EVENT_LEAVE, THREAD, 0, .time = 13, .call = {CLOCK, 2, false}},
    {EVENT_RENAME, THREAD, 0, .time = 14},
    {EVENT_EXIT, THREAD, 0, .time = UINT64_MAX, .fork = {3, 4}},
    {EVENT_PERF_MMAP2, THREAD, 1, .time = UINT64_MAX, .mapping = {LIBRARY, 1, 2, 3, 0}},
    {EVENT_SUM, THREAD, CPU_UNKNOWN, .time = 0, .sum = {CLOCK, STACK, 900, 9, STATE_WAITING}},
    {EVENT_CALL_SUM, THREAD, CPU_UNKNOWN, .time = 0, .call_sum = {TRACEPOINT, STACK, 12, 34, 56}},
};

static struct profile *example_profile(void)
{
    static const struct field fields[] = {
        {"pointer", FIELD_INTEGER, FIELD_IN_PLACE, 8, 8, 8, false, true},
        {"values", FIELD_ARRAY, FIELD_AFTER_FIELD, 16, 4, 2, true, false},
    };
    struct profile *profile = profile_new();
    profile_add_property(profile, PROPERTY_SAMPLER, "bpf");
    profile_add_type(profile,
                     &(struct event_type){"clock", UNIT_NANOSECONDS, 1001, .fields = NULL});
    profile_add_type(profile, &(struct event_type){"a:b", UNIT_COUNT, 1, 0, true, true, fields, 2});
    process_id process = profile_add_process(profile, &(struct process){INT32_MAX, 1, "app"});
    profile_add_thread(profile, &(struct thread){process, 43, "work\xff\ner"});
    profile_add_module(profile, "/lib/ext.so", "abcd");
    struct function function = {.kind = CODE_PYTHON, .name = "main", .file = "/app.py", .line = 3};
    struct location location = {profile_add_function(profile, &function), 5, "/app.py"};
    frame_id gap = profile_add_gap(profile, GAP_STACK_CUT);
    frame_id python =
        profile_add_frame(profile, &(struct frame){CODE_PYTHON, 0, 0, FRAME_CALLING, 1, &location});
    profile_add_frame(profile,
                      &(struct frame){CODE_NATIVE, LIBRARY, 0x1a40, FRAME_RETURN, 0, NULL});
    stack_id stack = profile_add_stack(profile, profile_add_stack(profile, 0, gap), python);
    assert_int_equal(profile_add_stack(profile, stack, NATIVE_FRAME), STACK);
    return profile;
}

static void name_native_frame(struct profile *profile)
{
    struct function host = {
        .module = LIBRARY, .name = "host", .file = "ext.c", .line = 10, .role = ROLE_BUILTIN};
    struct function guest = {
        .module = LIBRARY, .name = "guest", .file = "ext.h", .line = 2, .role = ROLE_HELPER};
    struct location locations[] = {{profile_add_function(profile, &host), 12, "ext.c"},
                                   {profile_add_function(profile, &guest), 4, "other.h"}};
    profile_name_frame(profile, NATIVE_FRAME, locations, 2);
}

static struct buffer contents_of(int descriptor)
{
    struct buffer file = {0};
    AUTO_FREE char *path = format_string("/proc/self/fd/%d", descriptor);
    assert_true(read_file(path, &file));
    return file;
}

struct example {
    struct buffer file, transcript;
    size_t first_flush; /* the size of the file after the first seven events */
};

static void example_free(struct example *example)
{
    buffer_free(&example->file);
    buffer_free(&example->transcript);
}

/* The native frame is named, and a property added, only after the samples have been written. */
static struct example write_example(void)
{
    struct example example = {0};
    struct error error;
    CLEANUP(profile_free_indirect) struct profile *profile = example_profile();
    AUTO_CLOSE int descriptor = memfd_create("recording", 0);
    CLEANUP(stream_free) struct stream stream = {.descriptor = descriptor, .name = "test"};
    struct event_writer *writer = recording_writer_new(profile, &stream);
    for (size_t i = 0; i < COUNT_OF(example_events); i++) {
        assert_true(writer->sink.accept(&writer->sink, &example_events[i], &error));
        if (i != 6)
            continue;
        assert_true(recording_writer_flush(writer, &error));
        example.first_flush = (size_t)lseek(descriptor, 0, SEEK_CUR);
    }
    name_native_frame(profile);
    profile_add_property(profile, "late", "yes");
    assert_true(writer->finish(writer, &error));
    writer->free(writer);
    example.file = contents_of(descriptor);
    struct transcript transcript = {.profile = profile};
    for (size_t i = 0; i < COUNT_OF(example_events); i++)
        transcribe(&transcript.sink, &example_events[i], &error);
    example.transcript = transcript.text;
    return example;
}

struct outcome {
    bool read;
    size_t warnings, events;
    struct buffer transcript;
    struct error error;
};

static void outcome_free(struct outcome *outcome)
{
    buffer_free(&outcome->transcript);
}

/* `profile` may be NULL. */
static struct outcome read_into(struct profile *profile, const char *bytes, size_t size)
{
    CLEANUP(profile_free_indirect) struct profile *own = profile_new();
    AUTO_CLOSE int descriptor = memfd_create("recording", 0);
    assert_true(write_all(descriptor, bytes, size));
    struct outcome outcome = {0};
    CLEANUP(input_close) struct input input;
    assert_true(input_open_descriptor(&input, descriptor, "test", &outcome.error));
    struct transcript transcript = {{transcribe}, profile ? profile : own, {0}};
    CLEANUP(remark_list_free) remark_list warnings = {0};
    struct reading reading = {
        .input = &input,
        .profile = profile ? profile : own,
        .sink = &transcript.sink,
        .warnings = &warnings,
    };
    outcome.read = recording_read(&reading, &outcome.error);
    outcome.warnings = warnings.count;
    outcome.transcript = transcript.text;
    for (const char *next = buffer_text(&outcome.transcript); (next = strstr(next, " at ")); next++)
        outcome.events++;
    return outcome;
}

TEST(every_kind_of_event_comes_back_with_its_late_names)
{
    CLEANUP(example_free) struct example example = write_example();
    CLEANUP(profile_free_indirect) struct profile *profile = profile_new();
    CLEANUP(outcome_free)
    struct outcome outcome = read_into(profile, example.file.bytes, example.file.size);
    assert_true(outcome.read);
    assert_int_equal(outcome.warnings, 0);
    assert_int_equal(outcome.events, COUNT_OF(example_events));
    assert_string_equal(buffer_text(&outcome.transcript), buffer_text(&example.transcript));
    assert_string_equal(profile_property(profile, "late"), "yes");
}

TEST(ids_are_translated_for_a_profile_that_is_in_use)
{
    CLEANUP(example_free) struct example example = write_example();
    CLEANUP(profile_free_indirect) struct profile *profile = profile_new();
    profile_add_type(profile, &(struct event_type){.name = "other"});
    profile_add_module(profile, "other.so", NULL);
    process_id process = profile_add_process(profile, &(struct process){7, 1, "other"});
    profile_add_thread(profile, &(struct thread){process, 7, "other"});
    profile_add_stack(profile, 0, profile_add_gap(profile, GAP_NO_FILE));
    CLEANUP(outcome_free)
    struct outcome outcome = read_into(profile, example.file.bytes, example.file.size);
    assert_string_equal(buffer_text(&outcome.transcript), buffer_text(&example.transcript));
}

TEST(a_cut_at_any_length_keeps_the_whole_chunks)
{
    CLEANUP(example_free) struct example example = write_example();
    for (size_t size = 0; size < example.file.size; size++) {
        CLEANUP(outcome_free) struct outcome outcome = read_into(NULL, example.file.bytes, size);
        assert_int_equal(outcome.read, size >= FILE_HEADER_SIZE);
        assert_int_equal(outcome.warnings, outcome.read);
        if (size < example.first_flush)
            assert_int_equal(outcome.events, 0);
        else
            assert_true(outcome.events == 7 || outcome.events == COUNT_OF(example_events));
        if (size == example.first_flush)
            assert_non_null(strstr(outcome.transcript.bytes, "ext.so+0x1a40"));
    }
}

TEST(a_changed_byte_is_an_error_or_harmless)
{
    CLEANUP(example_free) struct example example = write_example();
    size_t refused = 0;
    for (size_t i = RECORDING_MAGIC_SIZE; i < example.file.size; i++) {
        example.file.bytes[i] ^= 0x10;
        CLEANUP(outcome_free)
        struct outcome outcome = read_into(NULL, example.file.bytes, example.file.size);
        example.file.bytes[i] ^= 0x10;
        refused += !outcome.read;
        if (outcome.read)
            assert_string_equal(outcome.transcript.bytes, buffer_text(&example.transcript));
        else
            assert_true(strstr(outcome.error.cause, "offset") && *outcome.error.remedy);
    }
    /* The minor version and the empty content of the end mark are all that may change. */
    assert_in_range(example.file.size - refused, 0, RECORDING_MAGIC_SIZE + 2 + 9);
}

/* Gives the number of records that were refused. Whatever is accepted gets looked up. */
static size_t decode_all(struct buffer definitions, struct buffer events)
{
    CLEANUP(profile_free_indirect) struct profile *profile = profile_new();
    CLEANUP(decoder_free) struct decoder decoder;
    decoder_init(&decoder, profile);
    struct transcript transcript = {.profile = profile};
    struct event_context context = {0};
    size_t refused = 0;
    for (int pass = 0; pass < 2; pass++) {
        const struct buffer *chunk = pass ? &events : &definitions;
        struct cursor records = cursor_over(chunk->bytes, chunk->size);
        while (cursor_remaining(&records)) {
            uint64_t tag = cursor_uleb(&records);
            struct cursor record = cursor_slice(&records, cursor_uleb(&records));
            struct event event;
            if (!pass)
                decode_definition(&decoder, tag, &record);
            else if (decode_event(&decoder, &context, tag, &record, &event))
                transcribe(&transcript.sink, &event, NULL);
            refused += record.failed;
        }
    }
    buffer_free(&transcript.text);
    return refused;
}

/* Checksums do not stop a file that was made to be wrong. The sanitizers are the judges here. */
TEST(no_record_leads_outside_a_table)
{
    CLEANUP(profile_free_indirect) struct profile *profile = example_profile();
    name_native_frame(profile);
    CLEANUP(buffer_free) struct buffer definitions = {0};
    CLEANUP(buffer_free) struct buffer events = {0};
    encode_definitions(&definitions, SIZE_MAX, profile, (size_t[TAG_COUNT]){0});
    struct event_context context = {0};
    for (size_t i = 0; i < COUNT_OF(example_events); i++)
        encode_event(&events, &context, &example_events[i]);
    assert_int_equal(decode_all(definitions, events), 0);

    static const char values[] = {0, 4, 0x7f, (char)0xff};
    size_t refused = 0;
    for (size_t i = 0; i < definitions.size + events.size; i++) {
        char *byte =
            i < definitions.size ? &definitions.bytes[i] : &events.bytes[i - definitions.size];
        char original = *byte;
        for (size_t j = 0; j < COUNT_OF(values); j++) {
            *byte = values[j];
            refused += decode_all(definitions, events) > 0;
        }
        *byte = original;
    }
    assert_true(refused > 500);
}

/* Ten seconds of two threads at 999 Hz over 500 stacks, with up to 65 µs of jitter. */
TEST(a_steady_load_takes_few_bytes_for_each_sample)
{
    enum {
        SAMPLES = 20000,
        STACKS = 500,
        PERIOD = 1001001
    };
    CLEANUP(profile_free_indirect) struct profile *profile = example_profile();
    profile_add_thread(profile, &(struct thread){1, 44, "second"});
    for (stack_id caller = STACK; profile->stacks.count < STACKS; caller++)
        profile_add_stack(profile, caller, NATIVE_FRAME);
    AUTO_CLOSE int descriptor = memfd_create("recording", 0);
    CLEANUP(stream_free) struct stream stream = {.descriptor = descriptor, .name = "test"};
    struct event_writer *writer = recording_writer_new(profile, &stream);
    struct error error;
    uint64_t noise = 1;
    for (uint32_t i = 0; i < SAMPLES; i++) {
        noise = noise * 6364136223846793005 + 1442695040888963407;
        struct event event = {EVENT_SAMPLE, 1 + i % 2, (int32_t)(i % 2),
                              (uint64_t)i * PERIOD / 2 + (noise >> 48),
                              .sample = {.stack = (noise >> 24) % STACKS, .weight = PERIOD}};
        assert_true(writer->sink.accept(&writer->sink, &event, &error));
        assert_true(i % 2000 || recording_writer_flush(writer, &error));
    }
    assert_true(writer->finish(writer, &error));
    writer->free(writer);
    off_t size = lseek(descriptor, 0, SEEK_CUR);
    print_message("%.1f bytes for each sample\n", (double)size / SAMPLES);
    assert_in_range(size, 1, 8 * SAMPLES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_event_comes_back_with_its_late_names),
        cmocka_unit_test(ids_are_translated_for_a_profile_that_is_in_use),
        cmocka_unit_test(a_cut_at_any_length_keeps_the_whole_chunks),
        cmocka_unit_test(a_changed_byte_is_an_error_or_harmless),
        cmocka_unit_test(no_record_leads_outside_a_table),
        cmocka_unit_test(a_steady_load_takes_few_bytes_for_each_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

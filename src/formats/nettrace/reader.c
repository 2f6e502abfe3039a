/*
 * Reads the files of dotnet-trace and of DOTNET_EnableEventPipe. The names of most methods come
 * last, in the rundown, so a file is read twice.
 */
#include "base/system.h"
#include "base/text.h"
#include "formats/format.h"
#include "formats/nettrace/frames.h"
#include "profile/collection.h"
#include "profile/command.h"
#include "profile/heap.h"
#include "runtimes/dotnet/activity.h"
#include "runtimes/dotnet/event_queue.h"

#include <inttypes.h>

enum {
    READ_SIZE = 256 << 10,
    PROCESS_DESCRIBED = 1, /* of NETTRACE_SESSION */
    /* A warning is worth it when more than one frame in so many has no name. */
    UNNAMED_SHARE_INVERSE = 100,
};

static const struct event_type sample_type = {"thread-time", .unit = UNIT_NANOSECONDS};

/* The runtime's sampler takes all threads in one round, and then sleeps for its period. */
struct round {
    uint64_t time, length; /* since the round before */
    uint64_t paused;       /* the part of that */
    uint64_t paused_so_far;
    struct map threads;
};

struct parser {
    struct reading *reading;
    struct error *error;
    bool has_failed;
    struct nettrace trace;
    struct nettrace_frames frames;
    struct activity activity;
    struct event_queue queue;

    /* From the first reading */
    struct buffer command_line;
    bool has_samples, has_allocations;
    uint64_t end_time;

    process_id process;
    struct round round;
    uint64_t latest_time;
};

static void parser_free(struct parser *parser)
{
    nettrace_free(&parser->trace);
    nettrace_frames_free(&parser->frames);
    activity_free(&parser->activity);
    event_queue_free(&parser->queue);
    buffer_free(&parser->command_line);
    map_free(&parser->round.threads);
}

static struct parser *parser_of(struct activity *activity)
{
    return CONTAINER_OF(activity, struct parser, activity);
}

static stack_id find_stack(struct activity *activity, const struct ready_chain *chain,
                           uint64_t time)
{
    return nettrace_stack(&parser_of(activity)->frames, chain, time);
}

/* The file has no names of threads. */
static thread_id find_thread(struct activity *activity, uint64_t thread)
{
    process_id process = parser_of(activity)->process;
    struct thread row = {process, thread && thread <= INT32_MAX ? (int32_t)thread : -1,
                         activity->profile->processes.items[process].name};
    return profile_add_thread(activity->profile, &row);
}

static void pass_on(struct activity *activity, struct event *event)
{
    struct parser *parser = parser_of(activity);
    struct sink *sink = parser->reading->sink;
    event->time = parser->latest_time = max_u64(parser->latest_time, event->time);
    parser->has_failed = parser->has_failed || !sink->accept(sink, event, parser->error);
}

/* Rounds come later than the period says, so a sample weighs the time that has really passed. */
static void follow_rounds(struct parser *parser, const struct nettrace_event *event)
{
    struct round *round = &parser->round;
    if (!round->threads.count || map_find(&round->threads, event->thread)) {
        round->length = round->threads.count ? event->time - min_u64(event->time, round->time)
                                             : parser->trace.facts.sampling_period;
        round->time = event->time;
        round->paused = min_u64(parser->activity.paused - round->paused_so_far, round->length);
        round->paused_so_far = parser->activity.paused;
        map_free(&round->threads);
    }
    map_insert(&round->threads, event->thread);
}

static void add_sample(struct parser *parser, const struct nettrace_event *event, stack_id stack,
                       uint64_t weight, uint64_t time)
{
    struct activity *activity = &parser->activity;
    struct event sample = {
        .thread = find_thread(activity, event->thread),
        .cpu = CPU_UNKNOWN,
        .time = time,
        .sample = {profile_add_type(activity->profile, &sample_type), stack, .weight = weight}};
    if (weight)
        pass_on(activity, &sample);
}

/*
 * No round can be taken during a pause, so the next one finds the threads where it held them. A
 * sample says whether it met managed code, but .NET 9 and 10 deny that of nearly all.
 */
static void take_sample(struct parser *parser, const struct nettrace_event *event)
{
    struct profile *profile = parser->reading->profile;
    const struct round *round = &parser->round;
    follow_rounds(parser, event);
    stack_id stack = activity_stack(&parser->activity, event);
    if (round->paused)
        add_sample(
            parser, event, profile_add_stack(profile, stack, profile_add_collection(profile)),
            round->paused, event->time - min_u64(event->time, round->length - round->paused));
    add_sample(parser, event, stack, round->length - round->paused, event->time);
}

static void release(struct parser *parser, uint64_t time)
{
    for (const struct nettrace_event *event; (event = event_queue_next(&parser->queue, time));) {
        if (event->provider == NETTRACE_SAMPLER)
            take_sample(parser, event);
        else
            activity_accept(&parser->activity, event);
    }
}

static void survey_event(struct parser *parser, struct nettrace_event *event)
{
    bool is_runtime = event->provider == NETTRACE_RUNTIME;
    method_events_accept(&parser->frames.events, event);
    parser->has_samples |= event->provider == NETTRACE_SAMPLER;
    parser->activity.ignores_ticks |= is_runtime && event->id == ALLOCATION_SAMPLED;
    parser->has_allocations |=
        is_runtime && (event->id == ALLOCATION_SAMPLED || event->id == ALLOCATION_TICK);
    if (event->provider == NETTRACE_SESSION && event->id == PROCESS_DESCRIBED &&
        !parser->command_line.size)
        nettrace_take_text(&event->payload, &parser->command_line);
    /* The rundown comes once the session has ended. */
    if (event->provider != NETTRACE_RUNDOWN)
        parser->end_time = max_u64(parser->end_time, event->time);
}

static void queue_event(struct parser *parser, struct nettrace_event *event)
{
    if (event->provider != NETTRACE_SAMPLER && !activity_wants(&parser->activity, event))
        return;
    event_queue_add(&parser->queue, event);
    release(parser, parser->trace.sorted_until);
}

static bool read_events(struct parser *parser,
                        void (*take)(struct parser *parser, struct nettrace_event *event))
{
    struct input *input = parser->reading->input;
    struct nettrace *trace = &parser->trace;
    nettrace_free(trace);
    *trace = (struct nettrace){0};
    input_rewind(input);
    for (size_t wanted = READ_SIZE; !trace->has_ended && !trace->is_damaged;) {
        struct cursor bytes;
        if (!input_peek(input, wanted, &bytes, parser->error))
            return false;
        for (struct nettrace_event event; nettrace_next(trace, &bytes, &event);)
            take(parser, &event);
        input_consume(input, bytes.position);
        activity_forget_stacks(&parser->activity);
        if (parser->has_failed || input->ended)
            break;
        wanted = 2 * cursor_remaining(&bytes) + READ_SIZE;
    }
    return !parser->has_failed;
}

/* The runtime joins the words with blanks, and quotes only on Windows. */
static void add_process(struct parser *parser)
{
    struct profile *profile = parser->reading->profile;
    const struct nettrace_facts *facts = &parser->trace.facts;
    char *rest = buffer_text(&parser->command_line);
    bool is_quoted = *rest == '"';
    rest += is_quoted;
    char *program = strsep(&rest, is_quoted ? "\"" : " ");
    const char *name = base_name(strrchr(program, '\\') ? strrchr(program, '\\') + 1 : program);
    parser->process =
        profile_add_process(profile, &(struct process){facts->pid, -1, *name ? name : "dotnet"});
    CLEANUP(buffer_free) struct buffer command = {0};
    command_add_words(&command, (char *[]){program, NULL});
    if (rest && *rest)
        buffer_printf(&command, " %s", rest + strspn(rest, " "));
    if (*program)
        profile_add_property(profile, PROPERTY_COMMAND, buffer_text(&command));
    profile_add_number(profile, PROPERTY_START, facts->start_time);
    profile_add_number(profile, PROPERTY_END, max_u64(parser->end_time, facts->start_time));
    if (facts->start_date)
        profile_add_number(profile, PROPERTY_WALL_OFFSET, facts->start_date - facts->start_time);
}

static void add_types(struct parser *parser)
{
    struct profile *profile = parser->reading->profile;
    if (parser->has_samples) {
        profile_add_type(profile, &sample_type);
        profile_add_note(profile,
                         "thread-time counts every managed thread, whether it runs or waits. The "
                         "runtime samples a thread only where it can stop it, so time can go to a "
                         "caller. `stackwell record` has neither limit.");
    }
    if (parser->has_allocations) {
        profile_add_memory_types(profile, TYPE_ALLOCATED);
        profile_add_note(profile, "%s", NOTE_NO_LIVE_HEAP);
    }
}

static void warn_of_faults(struct parser *parser)
{
    struct reading *reading = parser->reading;
    const struct nettrace *trace = &parser->trace;
    const struct nettrace_frames *frames = &parser->frames;
    if (!trace->has_ended)
        reading_warn(reading, "is %s after offset %" PRIu64 "; using the events before that",
                     trace->is_damaged ? "damaged" : "cut short", trace->offset);
    if (trace->lost)
        reading_warn(reading,
                     "the runtime dropped %s, so the figures are too low; raise dotnet-trace's "
                     "--buffersize",
                     number_of(trace->lost, "event").text);
    if (frames->unnamed_count * UNNAMED_SHARE_INVERSE > frames->count &&
        !frames->events.has_whole_rundown)
        reading_warn(reading,
                     "methods lack names, as the rundown that lists them at the end is "
                     "missing; leave it on, and stop the trace before the process is killed");
}

static bool recognize(struct cursor head)
{
    size_t size = strlen(NETTRACE_MAGIC);
    return head.size >= size + 4 && memcmp(head.bytes, NETTRACE_MAGIC, size) == 0 &&
           cursor_number_at(&head, size + 1, 3) == 0;
}

/* From version 6 on, zeros and the version stand in place of the serializer's name. */
static bool check_version(struct input *input, struct error *error)
{
    struct cursor head;
    if (!input_peek(input, READ_SIZE, &head, error))
        return false;
    cursor_bytes(&head, strlen(NETTRACE_MAGIC));
    return cursor_u32(&head) ||
           fail(error, "Use `dotnet-trace collect` and not `collect-linux`, or `stackwell record`.",
                "is of nettrace version %" PRIu32 ", and only 4 and 5 can be read",
                cursor_u32(&head));
}

static bool read_nettrace(struct reading *reading, struct error *error)
{
    struct profile *profile = reading->profile;
    CLEANUP(parser_free)
    struct parser parser = {
        .reading = reading,
        .error = error,
        .frames.profile = profile,
        .activity = {profile, TOPICS_ALL, .find_stack = find_stack, .find_thread = find_thread,
                     .pass_on = pass_on},
    };
    reading->input->is_read_twice = true;
    if (!check_version(reading->input, error) || !input_as_file(reading->input, error) ||
        !read_events(&parser, survey_event))
        return false;
    if (!parser.end_time && !parser.trace.has_ended)
        return fail(error, "Trace again, and let dotnet-trace finish.",
                    "is %s after offset %" PRIu64 ", before its first event",
                    parser.trace.is_damaged ? "damaged" : "cut short", parser.trace.offset);
    parser.activity.pointer_size = parser.trace.facts.pointer_size;
    nettrace_frames_index(&parser.frames, reading->options->symfs);
    add_process(&parser);
    add_types(&parser);
    if (!read_events(&parser, queue_event))
        return false;
    release(&parser, UINT64_MAX);
    if (parser.trace.has_ended && !parser.trace.lost)
        activity_finish(&parser.activity, parser.end_time);
    if (!parser.latest_time)
        reading_warn(reading, "has no samples, pauses, contention, exceptions or allocations; "
                              "run dotnet-trace with its default profile");
    warn_of_faults(&parser);
    return !parser.has_failed;
}

const struct format nettrace_format = {
    .name = "nettrace",
    .description = "dotnet-trace's .nettrace",
    .recognize = recognize,
    .read = read_nettrace,
};

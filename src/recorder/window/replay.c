#include "recorder/window/replay.h"

#include "base/system.h"
#include "recorder/window/settlement.h"

/* A mapping from before the window. Those of a process are a list, whose tail its children share.
 */
struct earlier_mapping {
    const struct mapping *mapping;
    size_t previous; /* a position plus one, or 0 */
};

struct replay {
    const struct stretch *first, *end;
    struct sink *next;
    struct settlement settlement;
    struct sink counting, copying, importing;
    struct importer importer; /* from the generation at hand */
    uint64_t time;
    bool lacks_names;

    VECTOR(struct earlier_mapping) mappings;
    struct map untold; /* by pid: its latest of those, until the stream has had them */
};

static void replay_free(struct replay *replay)
{
    settlement_free(&replay->settlement);
    importer_free(&replay->importer);
    vector_free(&replay->mappings);
    map_free(&replay->untold);
}

static void follow_change(struct replay *replay, const struct layout_change *change)
{
    bool is_fork = change->kind == EVENT_FORK;
    const union map_value *known =
        map_find(&replay->untold, (uint32_t)(is_fork ? change->parent_pid : change->pid));
    size_t latest = known && change->kind != EVENT_EXEC ? known->number : 0;
    if (change->kind == EVENT_MAPPING) {
        vector_push(&replay->mappings, (struct earlier_mapping){&change->mapping, latest});
        latest = replay->mappings.count;
    }
    if (latest)
        map_insert(&replay->untold, (uint32_t)change->pid)->number = latest;
    else
        map_remove(&replay->untold, (uint32_t)change->pid);
}

/* Just before a process needs them, so that one which had ended by the window leaves no trace. */
static bool tell_earlier_mappings(struct replay *replay, int32_t pid, const struct event *before,
                                  struct error *error)
{
    const union map_value *latest = map_find(&replay->untold, (uint32_t)pid);
    if (!latest)
        return true;
    AUTO_FREE VECTOR(struct mapping) newest_first = {0};
    for (size_t i = latest->number; i; i = replay->mappings.items[i - 1].previous)
        vector_push(&newest_first, *replay->mappings.items[i - 1].mapping);
    map_remove(&replay->untold, (uint32_t)pid);
    struct importer modules = {replay->first->generation->profile,
                               .target = replay->importer.target};
    for (size_t i = newest_first.count; i-- > 0;) {
        struct event event = {EVENT_MAPPING, before->thread, CPU_UNKNOWN, .time = before->time,
                              .mapping = newest_first.items[i]};
        event.mapping.module = import_module(&modules, event.mapping.module);
        if (!replay->next->accept(replay->next, &event, error))
            return false;
    }
    return true;
}

static bool import_event(struct sink *sink, const struct event *original, struct error *error)
{
    struct replay *replay = CONTAINER_OF(sink, struct replay, importing);
    struct event event = *original;
    int32_t pid = process_of_thread(replay->importer.source, event.thread)->pid;
    import_live_event(&replay->importer, &event);
    /* A record can reach its ring a moment after the cut that it belongs before. */
    event.time = replay->time = max_u64(replay->time, event.time);
    if (event.kind == EVENT_EXEC || event.kind == EVENT_FORK)
        follow_change(
            replay, &(struct layout_change){event.kind, pid, .parent_pid = event.fork.parent_pid});
    bool needs_mappings = event.kind == EVENT_SAMPLE || event.kind == EVENT_MAPPING;
    return (!needs_mappings || tell_earlier_mappings(replay, pid, &event, error)) &&
           replay->next->accept(replay->next, &event, error);
}

static bool count_event(struct sink *sink, const struct event *event, struct error *error)
{
    (void)error;
    struct replay *replay = CONTAINER_OF(sink, struct replay, counting);
    settlement_count(&replay->settlement, replay->importer.source, event);
    return true;
}

static bool copy_event(struct sink *sink, const struct event *original, struct error *error)
{
    struct replay *replay = CONTAINER_OF(sink, struct replay, copying);
    struct event event = *original;
    return !settlement_correct(&replay->settlement, replay->importer.source, &event) ||
           import_event(&replay->importing, &event, error);
}

static void leave_generation(struct replay *replay, const struct generation *generation)
{
    const struct profile *source = generation->profile;
    for (size_t i = generation->true_names; i < source->named_frames.count; i++)
        replay->lacks_names |=
            *id_list_at(&replay->importer.frames, source->named_frames.items[i]) != 0;
    import_kept_code(&replay->importer);
    importer_free(&replay->importer);
    replay->importer = (struct importer){.target = replay->importer.target};
}

/* The window's last generation is that of its end, even if that has none of its events. */
static bool read_window(struct replay *replay, struct sink *sink, struct error *error)
{
    for (const struct stretch *stretch = replay->first; stretch <= replay->end;) {
        const struct generation *generation = stretch->generation;
        CLEANUP(decoder_free) struct decoder decoder;
        decoder_init_as_is(&decoder, generation->profile);
        replay->importer.source = generation->profile;
        for (; stretch <= replay->end && stretch->generation == generation; stretch++) {
            if (stretch < replay->end &&
                !packed_events_read(&stretch->events, &decoder, sink, error))
                return false;
            if (stretch == replay->end && sink == &replay->copying &&
                !settlement_book(&replay->settlement, stretch->start, &replay->importing, error))
                return false;
        }
        leave_generation(replay, generation);
    }
    return true;
}

static void copy_header(struct profile *profile, const struct profile *source)
{
    static const char *const own_keys[] = {PROPERTY_START, PROPERTY_END, PROPERTY_WALL_OFFSET};
    vector_for_each (property, &source->properties)
        if (!equals_any(property->key, own_keys, COUNT_OF(own_keys)))
            profile_add_property(profile, property->key, property->value);
    vector_for_each (type, &source->types)
        profile_add_type(profile, type);
}

static void describe_window(const struct replay *replay, struct profile *profile)
{
    for (const struct stretch *stretch = replay->first; stretch <= replay->end; stretch++)
        if (stretch == replay->end || stretch->generation != stretch[1].generation)
            copy_header(profile, stretch->generation->profile);
    /* Taken anew: over days the clock is set, and a machine is suspended. */
    profile_add_number(profile, PROPERTY_WALL_OFFSET, wall_clock_offset());
    profile_add_number(profile, PROPERTY_START, replay->first->start);
    profile_add_number(profile, PROPERTY_END, replay->end->start);
}

bool replay_window(struct history *history, uint64_t end, uint64_t length, struct profile *profile,
                   struct sink *sink, struct error *error)
{
    struct generation *present = history_present(history)->generation;
    present->true_names = present->profile->named_frames.count;
    profile_name_remaining_frames(present->profile);

    CLEANUP(replay_free)
    struct replay replay = {.first = history->stretches.items,
                            .end = &history->stretches.items[end - history->dropped],
                            .next = sink,
                            .counting = {count_event},
                            .copying = {copy_event},
                            .importing = {import_event},
                            .importer.target = profile};
    while (replay.first + 1 < replay.end && replay.first[1].start + length <= replay.end->start)
        replay.first++;
    replay.time = replay.first->start;
    describe_window(&replay, profile);
    uint64_t found = replay.end->start - replay.first->start;
    if (history->dropped && found < length)
        profile_add_note(profile,
                         "Only the last %.3g s had room in memory. Record fewer events, or at a "
                         "lower rate, to keep more.",
                         (double)found / (double)SECOND);
    for (size_t i = 0; i < replay.first->change_count; i++)
        follow_change(&replay, &replay.first->generation->changes.items[i]);

    replay.settlement = settlement_new(&replay.first->balances, &replay.end->balances);
    if (replay.end->balances.all.count && !read_window(&replay, &replay.counting, error))
        return false;
    settlement_close(&replay.settlement);
    if (!read_window(&replay, &replay.copying, error))
        return false;
    if (replay.lacks_names)
        profile_add_note(profile, "Some frames have only an address, since their names had not "
                                  "come yet. For Java, run `jcmd PID Compiler.perfmap` first.");
    return true;
}

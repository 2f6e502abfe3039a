#include "sources/source_set.h"

#include "base/system.h"
#include "sources/probes/sources.h"

#include <poll.h>

/*
 * The table of sources. A row is opened if it gives something that is wanted, and that no row
 * above has given. docs/internals/architecture.md says how to add one.
 */
static const struct source_kind *const source_kinds[] = {
    &chosen_sampler, &wait_poller,  &task_source,   &probe_sampler,
    &chosen_tracer,  &heap_sampler, &dotnet_source,
};

static unsigned wanted_by(const struct source_request *request)
{
    return request->wanted | (request->events->count ? GIVES_SAMPLES : 0) |
           (request->probes && request->probes->count ? GIVES_PROBE_HITS : 0) |
           (events_wall(request->events) ? GIVES_WAITS | GIVES_TASKS : 0);
}

unsigned source_request_gives(const struct source_request *request)
{
    unsigned gives = 0;
    for (size_t i = 0; i < COUNT_OF(source_kinds); i++)
        if (source_kinds[i]->gives & wanted_by(request))
            gives |= source_kinds[i]->gives;
    return gives;
}

struct source *source_kind_open(const struct source_kind *kind,
                                const struct source_request *request, struct error *error)
{
    size_t size = request->set->variables.size;
    struct source *source = kind->open(request, error);
    if (!source)
        request->set->variables.size = size;
    return source;
}

bool source_set_open(struct source_set *set, struct source_request *request, struct error *error)
{
    request->set = set;
    for (size_t i = 0; i < COUNT_OF(source_kinds); i++) {
        if (!(source_kinds[i]->gives & wanted_by(request) & ~set->gives))
            continue;
        struct source *source = source_kind_open(source_kinds[i], request, error);
        if (!source)
            return false;
        vector_push(&set->sources, source);
        set->gives |= source->kind->gives & ~source->lacks;
        set->name = set->name ?: source->kind->name;
    }
    return true;
}

void source_set_connect(struct source_set *set, struct profile *profile, struct sink *sink,
                        struct resolver_options options)
{
    vector_for_each (source, &set->sources) {
        options.architecture = options.architecture ?: (*source)->architecture;
        options.unwalked_note = options.unwalked_note ?: (*source)->unwalked_note;
        options.kernel_is_hidden |= (*source)->kernel_is_hidden;
    }
    options.architecture = options.architecture ?: architecture_of_host();
    options.walks_interpreters = set->gives & GIVES_INTERPRETED_FRAMES;
    options.wall_offset = wall_clock_offset();
    set->resolver = resolver_new(profile, sink, &options);
}

bool source_set_start(struct source_set *set, struct error *error)
{
    while (set->started_count < set->sources.count) {
        struct source *source = set->sources.items[set->started_count++];
        if (!source->kind->start(source, set->resolver, error))
            return false;
    }
    return true;
}

static void close_last(struct source_set *set)
{
    struct source *source = set->sources.items[--set->sources.count];
    set->started_count = min_u64(set->started_count, set->sources.count);
    source->kind->close(source);
}

bool source_set_add(struct source_set *set, struct source *source, struct error *error)
{
    vector_push(&set->sources, source);
    if (source_set_start(set, error))
        return true;
    close_last(set);
    return false;
}

/* Last first, since a source may borrow from the one that has added it. */
void source_set_free(struct source_set *set)
{
    while (set->sources.count)
        close_last(set);
    vector_free(&set->sources);
    buffer_free(&set->variables);
    merge_free(&set->merge);
    resolver_free(set->resolver);
    *set = (struct source_set){0};
}

bool source_set_wait(const struct source_set *set, int descriptor, uint64_t time)
{
    AUTO_FREE struct pollfd *waits = allocate(set->sources.count + 1, sizeof *waits);
    size_t count = 0;
    waits[count++] = (struct pollfd){descriptor, POLLIN, 0};
    vector_for_each (source, &set->sources) {
        waits[count++] = (struct pollfd){(*source)->descriptor, POLLIN, 0};
        time = min_u64(time, (*source)->drain_interval);
    }
    ppoll(waits, count, &(struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)}, NULL);
    return waits[0].revents;
}

void source_set_merge(struct source_set *set, uint64_t time)
{
    for (size_t i = 0; i < set->started_count; i++) {
        struct source *source = set->sources.items[i];
        if (source->kind->prepare)
            source->kind->prepare(source, time);
    }
    merge_drain(&set->merge, time);
}

/* A source that is added by the update of another gets its first in the next drain. */
void source_set_drain(struct source_set *set, uint64_t time)
{
    source_set_merge(set, time);
    for (size_t i = 0, count = set->sources.count; i < count; i++)
        if (set->sources.items[i]->kind->update)
            set->sources.items[i]->kind->update(set->sources.items[i], time);
}

void source_set_flush(struct source_set *set, uint64_t time)
{
    vector_for_each (source, &set->sources)
        if ((*source)->kind->flush)
            (*source)->kind->flush(*source, time);
}

/* By position, since a source may add another as it stops. */
void source_set_stop(struct source_set *set)
{
    for (size_t i = 0; i < set->sources.count; i++) {
        struct source *source = set->sources.items[i];
        if (source->kind->stop)
            source->kind->stop(source);
        else
            source_set_merge(set, kernel_clock());
    }
}

uint64_t source_set_owes_since(const struct source_set *set)
{
    uint64_t time = 0;
    vector_for_each (source, &set->sources)
        time = min_u64(time ?: (*source)->owes_since, (*source)->owes_since ?: time);
    return time;
}

bool source_set_can_renew(const struct source_set *set)
{
    vector_for_each (source, &set->sources)
        if ((*source)->kind->prevents_renewal)
            return false;
    return true;
}

struct profile *source_set_retire_profile(struct source_set *set)
{
    CLEANUP(renewal_free) struct renewal renewal = resolver_renew(set->resolver);
    vector_for_each (source, &set->sources)
        if ((*source)->kind->keep_stacks)
            (*source)->kind->keep_stacks(*source, &renewal);
    return TAKE(renewal.old);
}

void source_set_renew(struct source_set *set)
{
    profile_free(source_set_retire_profile(set));
}

void source_set_restate(struct source_set *set)
{
    vector_for_each (source, &set->sources)
        if ((*source)->kind->restate)
            (*source)->kind->restate(*source);
}

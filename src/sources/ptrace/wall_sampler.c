#include "sources/ptrace/wall_sampler.h"

#include "sources/ptrace/access.h"
#include "sources/ptrace/observer.h"

struct wall_sampler {
    struct sampler sampler;
    struct sampler_kind kind;
    struct sampler *inner;
    const struct sampling *sampling;
    struct observer *observer;
};

static struct wall_sampler *from_sampler(struct sampler *sampler)
{
    return CONTAINER_OF(sampler, struct wall_sampler, sampler);
}

static void close_sampler(struct sampler *sampler)
{
    struct wall_sampler *self = from_sampler(sampler);
    observer_free(self->observer);
    self->inner->kind->close(self->inner);
    free(self);
}

static void drain(struct sampler *sampler, uint64_t time)
{
    struct wall_sampler *self = from_sampler(sampler);
    self->inner->kind->drain(self->inner, time);
    uint64_t next_round = observer_drain(self->observer, time);
    sampler->drain_interval = min_u64(self->inner->drain_interval, next_round);
}

static bool start(struct sampler *sampler, struct resolver *resolver, struct error *error)
{
    struct wall_sampler *self = from_sampler(sampler);
    const struct sampling *sampling = self->sampling;
    self->observer =
        observer_new(sampling, events_wall(sampling->events), resolver, STOPS_NO_THREAD);
    sampler->drain_interval = 0;
    return self->inner->kind->start(self->inner, resolver, error);
}

static void stop(struct sampler *sampler)
{
    struct wall_sampler *self = from_sampler(sampler);
    self->inner->kind->stop(self->inner);
    observer_stop(self->observer);
}

/* The caller of stackwell_start() lets us in only once it has heard from us. */
static bool check_target(const struct target *target, struct error *error)
{
    if (target->kind == TARGET_MACHINE || target->kind == TARGET_CGROUP)
        return fail(error, "Run stackwell with sudo, or name processes with -p.",
                    "only the bpf sampler records the waiting of a cgroup or the whole machine");
    vector_for_each (pid, &target->pids.ids)
        if (target->kind != TARGET_CALLER && !process_check_access(*pid, error))
            return fail_within(error, "--wall");
    return true;
}

struct sampler *wall_sampler_around(struct sampler *inner, const struct sampling *sampling,
                                    struct error *error)
{
    if (!check_target(sampling->target, error)) {
        inner->kind->close(inner);
        return NULL;
    }
    struct wall_sampler *self = allocate(1, sizeof *self);
    *self = (struct wall_sampler){
        .sampler = *inner, .kind = *inner->kind, .inner = inner, .sampling = sampling};
    self->kind.close = close_sampler;
    self->kind.start = start;
    self->kind.drain = drain;
    self->kind.stop = stop;
    self->sampler.kind = &self->kind;
    return &self->sampler;
}

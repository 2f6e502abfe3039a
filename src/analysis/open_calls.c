#include "analysis/open_calls.h"

#include "base/map.h"

struct call_track {
    struct call_step latest;
    struct call_step shown; /* as it was passed on, which is only inside the time asked for */
};

void open_calls_free(struct open_calls *calls)
{
    vector_free(&calls->tracks);
    hash_index_free(&calls->index);
    vector_free(&calls->entered);
    calls->latest = 0;
}

static struct call_track *track_of(struct open_calls *calls, const struct call_step *step)
{
    uint64_t hash = seeded_mix(step->type, key_of_pair((uint32_t)step->pid, (uint32_t)step->tid));
    hash_index_for_each (probe, &calls->index, hash) {
        struct call_track *known = &calls->tracks.items[probe.row];
        if (known->latest.type == step->type && known->latest.pid == step->pid &&
            known->latest.tid == step->tid)
            return known;
    }
    hash_index_add(&calls->index, hash, (uint32_t)calls->tracks.count);
    vector_push(&calls->tracks, (struct call_track){0});
    return vector_last(&calls->tracks);
}

static bool pass_on_sum(const struct open_calls *calls, const struct call_step *before,
                        const struct call_step *after, struct error *error)
{
    uint64_t elapsed = after->time - before->time;
    if (!before->stack || (!elapsed && !before->is_call))
        return true;
    struct event event = {
        .kind = EVENT_CALL_SUM,
        .thread = before->thread,
        .cpu = before->cpu,
        .time = after->time,
        .call_sum = {before->type, before->stack, before->is_call, elapsed, elapsed},
    };
    return calls->next->accept(calls->next, &event, error);
}

static bool pass_on_call(const struct open_calls *calls, const struct call_step *step,
                         enum event_kind kind, stack_id stack, struct error *error)
{
    bool is_counted = step->is_call && stack == step->stack;
    struct event event = {
        .kind = kind,
        .thread = step->thread,
        .cpu = step->cpu,
        .time = step->time,
        .call = {step->type, stack, .continued = kind == EVENT_ENTER && !is_counted},
    };
    return calls->next->accept(calls->next, &event, error);
}

/* A caller's id is below those of its callees, so the larger of two is never common to both. */
static bool pass_on_calls(struct open_calls *calls, stack_id open, const struct call_step *step,
                          struct error *error)
{
    const struct stack *stacks = calls->profile->stacks.items;
    calls->entered.count = 0;
    for (stack_id wanted = step->stack;
         open != wanted || (step->is_call && !calls->entered.count);) {
        if (wanted >= open) {
            vector_push(&calls->entered, wanted);
            wanted = stacks[wanted].caller;
        } else if (pass_on_call(calls, step, EVENT_LEAVE, open, error)) {
            open = stacks[open].caller;
        } else {
            return false;
        }
    }
    while (calls->entered.count)
        if (!pass_on_call(calls, step, EVENT_ENTER, calls->entered.items[--calls->entered.count],
                          error))
            return false;
    return true;
}

static bool show(struct open_calls *calls, struct call_track *track, struct call_step step,
                 struct error *error)
{
    struct call_step before = track->shown;
    step.thread = step.thread ? step.thread : before.thread;
    if (step.stack == before.stack && !step.is_call && step.thread == before.thread)
        return true;
    track->shown = step;
    return calls->as_sums ? pass_on_sum(calls, &before, &step, error)
                          : pass_on_calls(calls, before.stack, &step, error);
}

static struct call_step moved(struct call_step step, uint64_t time, stack_id stack)
{
    step.time = time;
    step.stack = stack;
    step.is_call = false;
    return step;
}

bool open_calls_step(struct open_calls *calls, const struct call_step *step, struct error *error)
{
    struct call_track *track = track_of(calls, step);
    struct call_step before = track->latest;
    struct call_step *now = &track->latest;
    *now = *step;
    now->is_call &= now->stack != 0;
    /* Between calls time may go back, as it does from one merged input to the next. */
    if (before.stack)
        now->time = max_u64(now->time, before.time);
    calls->latest = max_u64(calls->latest, now->time);
    if (now->time < now->from)
        return true;
    if (before.time < now->from &&
        !show(calls, track, moved(before, now->from, before.stack), error))
        return false;
    return show(calls, track, now->time < now->to ? *now : moved(*now, now->to, 0), error);
}

bool open_calls_close(struct open_calls *calls, struct error *error)
{
    for (size_t i = 0; i < calls->tracks.count; i++) {
        struct call_step end = moved(calls->tracks.items[i].latest, calls->latest, 0);
        if (!open_calls_step(calls, &end, error))
            return false;
    }
    return true;
}

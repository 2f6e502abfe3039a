#include "analysis/costs/gil.h"

#include "analysis/costs/subtotals.h"
#include "analysis/stack_memo.h"
#include "base/map.h"
#include "base/system.h"
#include "base/text.h"
#include "profile/wait.h"

/* With waits: the least waiting that counts, as parts of the time held and of the recording. */
#define WAITED_OF_HELD_MIN 0.1
#define WAITED_OF_DURATION_MIN 0.05
/* Without: how much of the recording it has to be held, and by a second thread. */
#define HELD_OF_DURATION_MIN 0.75
#define SECOND_HOLDER_MIN 0.01
#define NAMED_HOLDER_MIN 0.05

enum {
    HOLDERS_NAMED = 3
};

/* The GIL of one process. */
struct contention {
    uint64_t held, waited;
    size_t threads; /* that have held it for a while */
    bool is_bottleneck;
};

struct search {
    struct stack_memo memo;
    const struct totals *totals;
    struct map processes; /* of struct contention, by row */
};

static uint32_t find_flag(struct stack_memo *memo, level_list *levels)
{
    const struct profile *profile = CONTAINER_OF(memo, struct search, memo)->totals->profile;
    return profile->frames.items[levels->items->frame].flags & FRAME_HOLDS_GIL;
}

static struct contention *contention_of(struct search *search, const struct tally_entry *entry)
{
    return map_find_or_add(&search->processes,
                           search->totals->profile->threads.items[entry->thread].process,
                           sizeof(struct contention));
}

static uint64_t holding_thread(const struct profile *profile, const struct tally_entry *entry,
                               void *opaque)
{
    struct search *search = opaque;
    return stack_memo_find(&search->memo, profile, entry->stack)
               ? (uint32_t)profile->threads.items[entry->thread].tid
               : LEFT_OUT;
}

static uint64_t holds_up_others(const struct profile *profile, const struct tally_entry *entry,
                                void *search)
{
    return holding_thread(profile, entry, search) != LEFT_OUT &&
                   contention_of(search, entry)->is_bottleneck
               ? 0
               : LEFT_OUT;
}

/* Gives the sum of the processes where it is a bottleneck. */
static struct contention judge_processes(struct search *search, const subtotal_list *threads)
{
    const struct totals *totals = search->totals;
    double duration = (double)totals->duration;
    vector_for_each (entry, &totals->event->entries)
        if (wait_of_sample(totals->profile, entry->stack, entry->state) == WAIT_GIL)
            contention_of(search, entry)->waited += entry->measures.weight;
    vector_for_each (thread, threads) {
        struct contention *process = contention_of(search, thread->example);
        process->held += thread->measures.weight;
        process->threads += (double)thread->measures.weight >= SECOND_HOLDER_MIN * duration;
    }
    struct contention sum = {0};
    map_for_each (entry, &search->processes) {
        struct contention *process = entry->value.pointer;
        double held = (double)process->held;
        double waited = (double)process->waited;
        process->is_bottleneck =
            totals->type.attributes & TYPE_WALL_TIME
                ? process->held && waited >= WAITED_OF_HELD_MIN * held &&
                      waited >= WAITED_OF_DURATION_MIN * duration
                : process->threads > 1 && held >= HELD_OF_DURATION_MIN * duration;
        if (process->is_bottleneck)
            sum = (struct contention){sum.held + process->held, sum.waited + process->waited,
                                      sum.threads + process->threads, true};
    }
    return sum;
}

static void describe_holders(struct buffer *text, struct search *search,
                             const subtotal_list *threads, uint64_t held)
{
    const struct profile *profile = search->totals->profile;
    AUTO_FREE subtotal_list rows =
        subtotals_by_own_function(search->totals, holds_up_others, search);
    for (size_t i = 0; i < min_u64(rows.count, HOLDERS_NAMED); i++) {
        uint64_t weight = rows.items[i].measures.weight;
        const struct function *function = &profile->functions.items[(function_id)rows.items[i].key];
        if (i == 0 || (double)weight >= NAMED_HOLDER_MIN * (double)held)
            buffer_printf(text, "%s%s (%s) %.0f%%", i ? ", " : " It was held by ", function->name,
                          base_name(function_origin(profile, function)), percent_of(weight, held));
    }
    const struct subtotal *most = threads->items;
    if (most->measures.weight > held / 2 && contention_of(search, most->example)->is_bottleneck)
        buffer_printf(text, "; %.0f%% in thread %s", percent_of(most->measures.weight, held),
                      profile->threads.items[most->example->thread].name);
    buffer_add_byte(text, '.');
}

/* What it takes at the least, which is far quicker to tell. */
static bool may_be_bottleneck(const struct totals *totals)
{
    double duration = (double)totals->duration;
    if (totals->type.attributes & TYPE_WALL_TIME)
        return (double)totals->by_wait[WAIT_GIL] >= WAITED_OF_DURATION_MIN * duration;
    AUTO_FREE uint64_t *weights = allocate(totals->profile->threads.count, sizeof *weights);
    uint64_t largest = 0;
    vector_for_each (entry, &totals->event->entries)
        largest = max_u64(largest, weights[entry->thread] += entry->measures.weight);
    uint64_t whole = totals->event->measures.weight;
    return (double)whole >= HELD_OF_DURATION_MIN * duration &&
           (double)(whole - largest) >= SECOND_HOLDER_MIN * duration;
}

char *gil_remark(const struct totals *totals)
{
    if (!(totals->type.attributes & (TYPE_CPU_TIME | TYPE_WALL_TIME)) || !totals->duration ||
        !(totals->profile->frame_flags & FRAME_HOLDS_GIL) || !may_be_bottleneck(totals))
        return NULL;
    struct search search = {.memo.step_of = find_flag, .totals = totals};
    AUTO_FREE subtotal_list threads = subtotals_by(totals, holding_thread, &search);
    struct contention sum = judge_processes(&search, &threads);
    CLEANUP(buffer_free) struct buffer text = {0};
    if (sum.waited) {
        buffer_add_string(&text, "The GIL is a bottleneck: threads waited ");
        describe_weight(&text, totals, sum.waited);
        buffer_add_string(&text, " for it, while others held it for ");
        describe_weight(&text, totals, sum.held);
        buffer_add_byte(&text, '.');
    } else if (sum.is_bottleneck) {
        buffer_printf(&text,
                      "The GIL may be a bottleneck: it was seldom free, and %zu threads took turns "
                      "with it. `record --wall` shows who waits.",
                      sum.threads);
    }
    if (sum.is_bottleneck)
        describe_holders(&text, &search, &threads, sum.held);
    stack_memo_free(&search.memo);
    map_free_with_values(&search.processes);
    return sum.is_bottleneck ? copy_string(buffer_text(&text)) : NULL;
}

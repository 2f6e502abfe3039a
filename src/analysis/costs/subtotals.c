#include "analysis/costs/subtotals.h"

#include "analysis/stack_memo.h"
#include "base/map.h"
#include "profile/package.h"
#include "profile/wait.h"

static int compare_subtotals(const void *left, const void *right)
{
    const struct subtotal *a = left;
    const struct subtotal *b = right;
    return compare_u64(b->measures.weight, a->measures.weight) ?: compare_u64(a->key, b->key);
}

subtotal_list subtotals_by(const struct totals *totals, entry_key *key_of, void *context)
{
    subtotal_list rows = {0};
    vector_reserve(&rows, 1);
    CLEANUP(map_free) struct map positions = {0}; /* by key */
    vector_for_each (entry, &totals->event->entries) {
        uint64_t key = key_of(totals->profile, entry, context);
        if (key == LEFT_OUT)
            continue;
        uint32_t position = map_position(&positions, key);
        if (position == rows.count)
            vector_push(&rows, (struct subtotal){.key = key, .example = entry});
        struct subtotal *row = &rows.items[position];
        measures_add(&row->measures, entry->measures);
        if (wait_of_sample(totals->profile, entry->stack, entry->state))
            row->waiting += entry->measures.weight;
        else if (layer_of_stack(totals->profile, entry->stack) == LAYER_KERNEL)
            row->kernel += entry->measures.weight;
    }
    vector_sort(&rows, compare_subtotals);
    return rows;
}

static uint64_t key_of_task(const struct profile *profile, const struct tally_entry *entry,
                            void *by_thread)
{
    uint32_t id =
        *(bool *)by_thread ? entry->thread : profile->threads.items[entry->thread].process;
    return id ? key_of_pair((uint32_t)process_of_thread(profile, entry->thread)->pid, id)
              : LEFT_OUT;
}

subtotal_list subtotals_by_task(const struct totals *totals, bool by_thread)
{
    return subtotals_by(totals, key_of_task, &by_thread);
}

struct waiter_search {
    struct stack_memo memo;
    const struct profile *profile;
    entry_key *group_of;
    void *context;
};

/* Event.wait or Monitor.Wait say no more than the kind of wait does, so their caller goes first. */
static function_id choose_waiter(struct stack_memo *memo, function_id outer, function_id inner)
{
    const struct profile *profile = CONTAINER_OF(memo, struct waiter_search, memo)->profile;
    return inner && (!outer || !is_standard_library(profile, &profile->functions.items[inner]) ||
                     is_standard_library(profile, &profile->functions.items[outer]))
               ? inner
               : outer;
}

static function_id find_waiter(struct stack_memo *memo, level_list *levels)
{
    const struct profile *profile = CONTAINER_OF(memo, struct waiter_search, memo)->profile;
    function_id chosen = 0;
    vector_for_each (level, levels) {
        const struct function *function = &profile->functions.items[level->function];
        if (function->kind != CODE_KERNEL && !function->synthetic)
            chosen = choose_waiter(memo, chosen, level->function);
    }
    return chosen;
}

static uint64_t key_of_function(const struct profile *profile, const struct tally_entry *entry,
                                void *opaque)
{
    struct waiter_search *search = opaque;
    uint64_t group = search->group_of(profile, entry, search->context);
    return group == LEFT_OUT ? LEFT_OUT
                             : key_of_pair((uint32_t)group,
                                           stack_memo_find(&search->memo, profile, entry->stack));
}

subtotal_list subtotals_by_own_function(const struct totals *totals, entry_key *group_of,
                                        void *context)
{
    struct waiter_search search = {
        {.step_of = find_waiter, .extend = choose_waiter}, totals->profile, group_of, context};
    subtotal_list rows = subtotals_by(totals, key_of_function, &search);
    stack_memo_free(&search.memo);
    return rows;
}

static uint64_t key_of_wait(const struct profile *profile, const struct tally_entry *entry,
                            void *context __attribute__((unused)))
{
    enum wait wait = wait_of_sample(profile, entry->stack, entry->state);
    return wait ? wait : LEFT_OUT;
}

subtotal_list subtotals_by_wait(const struct totals *totals)
{
    return subtotals_by_own_function(totals, key_of_wait, NULL);
}

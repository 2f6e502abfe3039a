#include "analysis/costs/task_waits.h"

#include "analysis/costs/subtotals.h"
#include "analysis/stack_memo.h"
#include "base/map.h"
#include "profile/labels.h"
#include "profile/package.h"
#include "profile/wait.h"

/* Of the recording's duration. */
#define NAMED_SHARE_MIN 0.01

enum {
    PLACES_NAMED = 4
};

/* Whose code a frame is. A place is the innermost frame of the highest rank in its stack. */
enum rank {
    RANK_NONE,
    RANK_PACKAGE,
    RANK_OWN,
};

struct search {
    struct stack_memo memo;
    const struct profile *profile;
    bool holds_loop; /* which samples are wanted */
    enum rank rank;
};

static enum rank rank_of(const struct profile *profile, frame_id frame)
{
    const struct function *function = function_of_frame(profile, frame);
    if (function->kind != CODE_PYTHON || is_standard_library(profile, function))
        return RANK_NONE;
    return is_python_library(function) ? RANK_PACKAGE : RANK_OWN;
}

static frame_id frame_of_levels(struct stack_memo *memo, level_list *levels)
{
    (void)memo;
    return levels->items->frame;
}

static frame_id find_place(struct stack_memo *memo, frame_id chosen, frame_id frame)
{
    const struct profile *profile = CONTAINER_OF(memo, struct search, memo)->profile;
    return rank_of(profile, frame) >= rank_of(profile, chosen) ? frame : chosen;
}

/* The function, its line and the wait. The time of running is not split by line. */
static uint64_t key_of_place(const struct profile *profile, const struct tally_entry *entry,
                             void *context)
{
    struct search *search = context;
    enum wait wait = wait_of_sample(profile, entry->stack, entry->state);
    frame_id frame = stack_memo_find(&search->memo, profile, entry->stack);
    if (wait == WAIT_EVENT_LOOP || (wait != WAIT_AWAIT) != search->holds_loop ||
        rank_of(profile, frame) != search->rank)
        return LEFT_OUT;
    const struct location *location = profile->frames.items[frame].locations;
    uint32_t line = wait ? location->line : 0;
    return key_of_pair(location->function, line * WAIT_COUNT + wait);
}

static void describe_places(struct buffer *text, const struct totals *totals, struct search *search)
{
    AUTO_FREE subtotal_list rows = subtotals_by(totals, key_of_place, search);
    for (size_t i = 0; i < min_u64(rows.count, PLACES_NAMED); i++) {
        const struct subtotal *row = &rows.items[i];
        if ((double)row->measures.weight < NAMED_SHARE_MIN * (double)totals->duration)
            break;
        const struct function *function = &totals->profile->functions.items[row->key >> 32];
        uint32_t line = (uint32_t)row->key / WAIT_COUNT;
        enum wait wait = (uint32_t)row->key % WAIT_COUNT;
        buffer_printf(text, line ? "%s%s (%s:%u) " : "%s%s (%s) ", i ? ", " : "", function->name,
                      module_title(function->file), line);
        describe_weight(text, totals, row->measures.weight);
        if (search->holds_loop)
            buffer_printf(text, wait ? " blocked in %s" : " %s", wait_names[wait].title);
    }
}

void add_task_remarks(remark_list *remarks, const struct totals *totals)
{
    type_id type;
    struct error absent;
    if (!(totals->type.attributes & TYPE_WALL_TIME) ||
        !tally_choose_type(totals->tally, TYPE_NAME_TASKS, &type, &absent))
        return;
    struct totals tasks = totals_of_type(totals->tally, totals->filters, type);
    struct search search = {.memo = {.step_of = frame_of_levels, .extend = find_place},
                            .profile = totals->profile};
    CLEANUP(buffer_free) struct buffer awaits = {0};
    CLEANUP(buffer_free) struct buffer holders = {0};
    /* A server's own tasks wait all the time, so they are named only if there are no others. */
    for (search.rank = RANK_OWN; search.rank && !awaits.size && !holders.size; search.rank--) {
        search.holds_loop = false;
        describe_places(&awaits, &tasks, &search);
        search.holds_loop = true;
        describe_places(&holders, &tasks, &search);
    }
    stack_memo_free(&search.memo);
    if (awaits.size)
        vector_push(remarks, format_string("Tasks awaited most in %s.", buffer_text(&awaits)));
    if (holders.size)
        vector_push(remarks,
                    format_string("The event loop was held by %s.", buffer_text(&holders)));
}

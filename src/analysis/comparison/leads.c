#include "analysis/comparison/leads.h"

#include "analysis/authorship.h"
#include "analysis/costs/fold.h"
#include "profile/package.h"

#include <math.h>

enum {
    LEADS_MAX = 10
};

/* In percent of the whole. */
#define SMALLEST_LEAD 1.0
/* A function passes its lead on to a callee that has this part of its change. */
#define PASSED_ON 0.8

/* In each process, only code of the highest standing that it has can lead. */
enum standing {
    STANDING_NONE,    /* the kernel, a standard library, or what has no name */
    STANDING_PROGRAM, /* any other code */
    STANDING_OWN,     /* in the sense of analysis/authorship.h */
};

struct place {
    bool can_lead;
    bool is_within; /* the function that is being looked at */
    uint64_t unexplained[SIDE_COUNT];
};

/* A function's part of what is unexplained. */
struct part {
    struct folded_cost sides[SIDE_COUNT];
    uint32_t depth;
};

struct search {
    struct comparison *comparison;
    const struct call_node *nodes;
    uint32_t node_count;
    struct place *places;               /* by node */
    struct function_change **functions; /* by caption */
};

static enum standing standing_of(const struct profile *profile, function_id id, enum author author)
{
    const struct function *function = &profile->functions.items[id];
    if (author == AUTHOR_OWN)
        return STANDING_OWN;
    return id && !function->synthetic && function->kind != CODE_KERNEL &&
                   is_worth_naming(function) && !is_standard_library(profile, function)
               ? STANDING_PROGRAM
               : STANDING_NONE;
}

/* By caption. */
static enum standing *find_standings(const struct comparison *comparison,
                                     const struct call_tree *trees)
{
    enum standing *standings = allocate(comparison->tree.captions.count, sizeof *standings);
    for (size_t run = 0; run < comparison->runs->count; run++) {
        const struct totals *totals = comparison->runs->items[run].totals;
        CLEANUP(authorship_free)
        struct authorship authorship = authorship_of(totals->profile, totals->event);
        for (size_t i = 0; i < trees[run].captions.count; i++) {
            function_id id = trees[run].captions.items[i].function;
            enum standing *known = &standings[comparison->matching.caption_of[run][i]];
            *known = max_u64(*known, standing_of(totals->profile, id, authorship.by_function[id]));
        }
    }
    return standings;
}

/* A function of one side alone may only have been renamed. It cannot lead if others under it can.
 */
static void choose_places(struct search *search, const enum standing *standings)
{
    const struct call_node *nodes = search->nodes;
    AUTO_FREE bool *covers_lasting = allocate(search->node_count, sizeof *covers_lasting);
    for (uint32_t process = 1; process < search->node_count; process = nodes[process].end) {
        enum standing highest = STANDING_PROGRAM;
        for (uint32_t id = process; id < nodes[process].end; id++)
            highest = max_u64(highest, standings[nodes[id].caption]);
        for (uint32_t id = nodes[process].end - 1; id > process; id--) {
            const uint64_t *totals = search->functions[nodes[id].caption]->amounts.total.weights;
            bool is_fit = standings[nodes[id].caption] == highest;
            bool is_lasting = totals[BEFORE] && totals[AFTER];
            search->places[id].can_lead = is_fit && (is_lasting || !covers_lasting[id]);
            covers_lasting[nodes[id].parent] |= covers_lasting[id] || (is_fit && is_lasting);
        }
    }
    for (uint32_t id = 0; id < search->node_count; id++)
        for (enum side side = BEFORE; side < SIDE_COUNT; side++)
            search->places[id].unexplained[side] =
                search->comparison->nodes[id].total.weights[side];
}

/* Caption 0 is the root, within which everything lies. */
static void look_within(struct search *search, uint32_t caption)
{
    search->places[0].is_within = !caption;
    for (uint32_t id = 1; id < search->node_count; id++)
        search->places[id].is_within =
            search->places[search->nodes[id].parent].is_within ||
            (search->places[id].can_lead && search->nodes[id].caption == caption);
}

/* By caption, of the places that lie within. */
static struct part *sum_parts(const struct search *search)
{
    struct part *parts = allocate(search->comparison->tree.captions.count, sizeof *parts);
    for (uint32_t id = 1; id < search->node_count; id++) {
        const struct place *place = &search->places[id];
        if (!place->can_lead || !place->is_within)
            continue;
        struct part *part = &parts[search->nodes[id].caption];
        part->depth = part->depth ?: search->nodes[id].depth;
        for (enum side side = BEFORE; side < SIDE_COUNT; side++)
            fold_node(&part->sides[side], id, search->nodes[id].end,
                      &(struct cost){.total = place->unexplained[side]});
    }
    return parts;
}

static double percent_in(const struct search *search, const struct part *part, enum side side)
{
    return percent_at(search->comparison, side, part->sides[side].cost.total);
}

static double growth_of(const struct search *search, const struct part *part)
{
    return percent_in(search, part, AFTER) - percent_in(search, part, BEFORE);
}

static double size_of(const struct search *search, const struct part *part)
{
    return percent_in(search, part, AFTER) + percent_in(search, part, BEFORE);
}

static bool is_real(const struct search *search, uint32_t caption, const struct part *part)
{
    const struct function_change *function = search->functions[caption];
    double growth = growth_of(search, part);
    if (fabs(growth) < SMALLEST_LEAD || !is_beyond_noise(function->total) ||
        growth * function->total.growth < 0)
        return false;
    const uint64_t *whole = function->amounts.total.weights;
    double whole_size = percent_at(search->comparison, BEFORE, whole[BEFORE]) +
                        percent_at(search->comparison, AFTER, whole[AFTER]);
    return fabs(growth) > function->total.noise * sqrt(size_of(search, part) / whole_size);
}

/* A caption, or 0 if no change is left. */
static uint32_t find_most_changed(struct search *search)
{
    look_within(search, 0);
    AUTO_FREE struct part *parts = sum_parts(search);
    uint32_t best = 0;
    double best_score = 0;
    for (uint32_t caption = 1; caption < search->comparison->tree.captions.count; caption++) {
        if (!is_real(search, caption, &parts[caption]))
            continue;
        double score =
            pow(growth_of(search, &parts[caption]), 2) / size_of(search, &parts[caption]);
        if (score > best_score) {
            best = caption;
            best_score = score;
        }
    }
    return best;
}

/* A caller that does little else has nearly the score of its callee, and chance decides. */
static uint32_t pass_on(struct search *search, uint32_t caller)
{
    look_within(search, caller);
    AUTO_FREE struct part *parts = sum_parts(search);
    uint32_t best = caller;
    for (uint32_t caption = 1; caption < search->comparison->tree.captions.count; caption++) {
        const struct part *part = &parts[caption];
        if (growth_of(search, part) / growth_of(search, &parts[caller]) < PASSED_ON ||
            !is_real(search, caption, part))
            continue;
        double saved = size_of(search, &parts[best]) - size_of(search, part);
        if (saved > 0 || (saved >= 0 && part->depth > parts[best].depth))
            best = caption;
    }
    return best;
}

static void explain(struct search *search, uint32_t lead)
{
    look_within(search, lead);
    AUTO_FREE struct part *parts = sum_parts(search);
    search->functions[lead]->explained = growth_of(search, &parts[lead]);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        AUTO_FREE uint64_t *taken = allocate(search->node_count, sizeof *taken);
        for (uint32_t id = search->node_count - 1; id; id--) {
            struct place *place = &search->places[id];
            taken[id] = place->is_within ? place->unexplained[side] : taken[id];
            place->unexplained[side] -= taken[id];
            taken[search->nodes[id].parent] += taken[id];
        }
    }
}

void find_leads(struct comparison *comparison, const struct call_tree *trees)
{
    const struct call_tree *tree = &comparison->tree;
    AUTO_FREE struct place *places = allocate(tree->nodes.count, sizeof *places);
    AUTO_FREE struct function_change **functions =
        allocate(tree->captions.count, sizeof(struct function_change *));
    vector_for_each (function, &comparison->functions)
        functions[function->caption - tree->captions.items] = function;
    struct search search = {comparison, tree->nodes.items, (uint32_t)tree->nodes.count, places,
                            functions};
    AUTO_FREE enum standing *standings = find_standings(comparison, trees);
    choose_places(&search, standings);
    for (uint32_t count = 0, lead; count < LEADS_MAX && (lead = find_most_changed(&search));
         count++)
        explain(&search, pass_on(&search, lead));
}

#include "analysis/totals.h"

#include "analysis/costs/gil.h"
#include "analysis/costs/hook_costs.h"
#include "analysis/costs/task_waits.h"
#include "analysis/estimate/arc_graph.h"
#include "analysis/heap/balance.h"
#include "base/text.h"
#include "profile/wait.h"

#include <math.h>

#define IS_KNOWN (1U << GAP_NONE)
/* Below this share the Trust line is enough, since a little always falls between samples. */
#define NOTEWORTHY_UNSAMPLED 0.02
#define UNUSUAL_GAP_SHARE 0.05

enum layer layer_of_stack(const struct profile *profile, stack_id stack)
{
    if (!stack)
        return LAYER_PROCESS;
    return layer_of_function(function_of_frame(profile, profile->stacks.items[stack].frame), false);
}

/* What the totals ask of a frame, which the profile has three pointers away. */
struct frame_facts {
    uint8_t layer_plus_one; /* 0 if they are not known yet */
    uint8_t gap;
};

static inline struct frame_facts facts_of(struct frame_facts *known, const struct profile *profile,
                                          frame_id frame)
{
    if (!known[frame].layer_plus_one) {
        const struct function *function = function_of_frame(profile, frame);
        known[frame] = (struct frame_facts){layer_of_function(function, false) + 1, function->gap};
    }
    return known[frame];
}

/*
 * For each stack of the event, one bit for each kind of gap in it. An event with few of them leaves
 * the others alone, since a profile can have thousands of events.
 */
static uint32_t *find_gaps(const struct profile *profile, const struct event_tally *event,
                           struct frame_facts *facts)
{
    enum {
        FEW = 16 /* times less than all */
    };
    const struct stack *stacks = profile->stacks.items;
    uint32_t *gaps = allocate(profile->stacks.count, sizeof *gaps);
    gaps[0] = IS_KNOWN;
    if (event->entries.count > profile->stacks.count / FEW) {
        for (stack_id id = 1; id < profile->stacks.count; id++)
            gaps[id] =
                gaps[stacks[id].caller] | 1U << facts_of(facts, profile, stacks[id].frame).gap;
        return gaps;
    }
    AUTO_FREE VECTOR(stack_id) pending = {0};
    vector_for_each (entry, &event->entries) {
        for (stack_id id = entry->stack; !gaps[id]; id = stacks[id].caller)
            vector_push(&pending, id);
        while (pending.count) {
            stack_id id = pending.items[--pending.count];
            gaps[id] =
                gaps[stacks[id].caller] | 1U << facts_of(facts, profile, stacks[id].frame).gap;
        }
    }
    return gaps;
}

static void measure_gaps(struct totals *totals, struct frame_facts *facts)
{
    const struct event_tally *event = totals->event;
    AUTO_FREE uint32_t *gaps = find_gaps(totals->profile, event, facts);
    uint64_t whole = 0;
    uint64_t broken = 0;
    uint64_t by_gap[GAP_COUNT] = {0};
    vector_for_each (entry, &event->entries) {
        enum gap reason = gaps[entry->stack] == IS_KNOWN
                              ? GAP_NONE
                              : stack_unsampled_reason(totals->profile, entry->stack);
        if (reason) {
            by_gap[reason] += entry->measures.weight;
            totals->unsampled += entry->measures.weight;
            continue;
        }
        uint64_t amount =
            event->measures.samples ? entry->measures.samples : entry->measures.weight;
        whole += amount;
        broken += gaps[entry->stack] != IS_KNOWN ? amount : 0;
        for (enum gap gap = 1; gap < GAP_COUNT && gaps[entry->stack] != IS_KNOWN; gap++)
            by_gap[gap] += gaps[entry->stack] >> gap & 1 && !gap_is_unsampled(gap) ? amount : 0;
    }
    double placed = 1 - percent_of(totals->unsampled, event->measures.weight) / 100;
    totals->complete = placed * (broken ? (double)(whole - broken) / (double)whole : 1);
    for (enum gap gap = 1; gap < GAP_COUNT; gap++) {
        bool is_reason = gap_is_unsampled(gap);
        totals->gap_shares[gap] = is_reason ? percent_of(by_gap[gap], event->measures.weight) / 100
                                            : placed * percent_of(by_gap[gap], whole) / 100;
        enum gap *commonest = is_reason ? &totals->commonest_reason : &totals->commonest_gap;
        if (by_gap[gap] > by_gap[*commonest])
            *commonest = gap;
    }
}

/* Merged recordings each bring a start and an end. */
static uint64_t recorded_duration(const struct profile *profile)
{
    uint64_t duration = 0;
    uint64_t start = UINT64_MAX;
    vector_for_each (property, &profile->properties) {
        uint64_t time = strtoull(property->value, NULL, 10);
        if (strcmp(property->key, PROPERTY_START) == 0) {
            start = time;
        } else if (strcmp(property->key, PROPERTY_END) == 0 && time >= start) {
            duration += time - start;
            start = time;
        }
    }
    return duration;
}

struct totals totals_without_shares(const struct tally *tally, const struct filters *filters,
                                    type_id type)
{
    const struct profile *profile = tally->profile;
    struct totals totals = {
        .profile = profile,
        .tally = tally,
        .filters = filters,
        .type = {.name = "samples", .unit = UNIT_COUNT, .attributes = TYPE_UNNAMED},
        .event = tally_of_type(tally, type),
        .complete = 1,
        .duration = recorded_duration(profile),
    };
    if (type != TYPE_UNKNOWN)
        totals.type = profile->types.items[type];
    return totals;
}

struct totals totals_of_type(const struct tally *tally, const struct filters *filters, type_id type)
{
    const struct profile *profile = tally->profile;
    struct totals totals = totals_without_shares(tally, filters, type);
    AUTO_FREE struct frame_facts *facts = allocate(profile->frames.count, sizeof *facts);
    vector_for_each (entry, &totals.event->entries) {
        frame_id leaf = profile->stacks.items[entry->stack].frame;
        totals.by_layer[entry->stack ? facts_of(facts, profile, leaf).layer_plus_one - 1
                                     : LAYER_PROCESS] += entry->measures.weight;
        totals.by_wait[wait_of_sample(profile, entry->stack, entry->state)] +=
            entry->measures.weight;
    }
    if (profile->gaps)
        measure_gaps(&totals, facts);
    return totals;
}

bool totals_are_traced(const struct totals *totals)
{
    return totals->type.attributes & TYPE_COUNTED;
}

const char *totals_title(const struct totals *totals)
{
    const char *command = profile_property(totals->profile, PROPERTY_COMMAND);
    if (command && *command)
        return command;
    return totals->input_name ?: *totals->type.name ? totals->type.name : "Profile";
}

void describe_weight(struct buffer *text, const struct totals *totals, uint64_t weight)
{
    bool is_time = totals_are_time(totals);
    bool is_size = totals_are_sizes(totals);
    buffer_add_string(text, (is_time   ? duration_text
                             : is_size ? size_text
                                       : count_text)(weight)
                                .text);
    if (!is_time && !is_size && strcmp(totals->type.unit, UNIT_COUNT) != 0)
        buffer_printf(text, " %s", totals->type.unit);
}

int weight_width(const struct totals *totals)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    describe_weight(&text, totals, totals->event->measures.weight);
    const char *widest = totals_are_time(totals)    ? "10.0 ms"
                         : totals_are_sizes(totals) ? "10.0 MiB"
                                                    : "";
    return (int)max_u64(text.size, strlen(widest));
}

void describe_amount(struct buffer *text, const struct totals *totals)
{
    const struct event_tally *event = totals->event;
    bool is_timed = totals_are_traced(totals) && strcmp(totals->type.name, TYPE_NAME_TRACED) == 0;
    /* A format without calls, such as speedscope's, still has the time of a trace. */
    if (event->measures.calls || (is_timed && !event->measures.weight))
        buffer_printf(text, "%s, ", number_of(event->measures.calls, "call").text);
    if (totals_are_traced(totals)) {
        describe_weight(text, totals, event->measures.weight);
        buffer_printf(text, " of %s", is_timed ? "elapsed time" : totals->type.name);
        return;
    }
    if (event->measures.samples || !event->measures.weight) {
        buffer_add_string(text, number_of(event->measures.samples, "sample").text);
        if (event->measures.weight == event->measures.samples) {
            if (!(totals->type.attributes & TYPE_UNNAMED))
                buffer_printf(text, " of %s", totals->type.name);
            return;
        }
        buffer_add_string(text, ", ");
    }
    describe_weight(text, totals, event->measures.weight);
    buffer_printf(text, " of %s", totals->type.name);
}

/* Adds an item to the list that begins at `start`. */
static void list_share(struct buffer *text, size_t start, const struct totals *totals,
                       const char *name, uint64_t weight)
{
    if (weight)
        buffer_printf(text, "%s%s %.1f%%", text->size > start ? ", " : "", name,
                      percent_of(weight, totals->event->measures.weight));
}

void describe_layers(struct buffer *text, const struct totals *totals)
{
    size_t start = text->size;
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
        list_share(text, start, totals,
                   layer == LAYER_PROCESS ? "no frames" : layer_style(layer)->name,
                   totals->by_layer[layer]);
}

void describe_states(struct buffer *text, const struct totals *totals)
{
    size_t start = text->size;
    bool has_waited = totals->by_wait[WAIT_NONE] < totals->event->measures.weight;
    for (enum wait wait = 0; has_waited && wait < WAIT_COUNT; wait++)
        list_share(text, start, totals, wait_names[wait].title, totals->by_wait[wait]);
}

void describe_trust(struct buffer *text, const struct totals *totals)
{
    if (profile_property(totals->profile, PROPERTY_ESTIMATED_STACKS)) {
        buffer_add_string(text, "stacks are estimated from a call graph");
        return;
    }
    if (!profile_property(totals->profile, PROPERTY_SAMPLER) && !totals->commonest_gap &&
        !totals->unsampled && !totals->tally->lost) {
        buffer_add_string(text, "no broken stacks or losses marked in the input");
        return;
    }
    /* Rounded down, so that "100%" means all of them. */
    if (totals->event->entries.count)
        buffer_printf(text, "%g%% of stacks complete, ",
                      floor(totals->complete * 10000 + 1e-9) / 100);
    if (totals->unsampled) {
        buffer_printf(text, "%.2f%% (",
                      fmax(percent_of(totals->unsampled, totals->event->measures.weight), 0.01));
        describe_weight(text, totals, totals->unsampled);
        buffer_add_string(text, ") unsampled, ");
    }
    const char *thing = totals_are_traced(totals) ? "event" : "sample";
    buffer_printf(text, "%s lost", number_of(totals->tally->lost, thing).text);
}

remark_list totals_list_remarks(const struct totals *totals, bool with_usual)
{
    remark_list remarks = {0};
    enum gap gap = totals->commonest_gap;
    if (gap && (with_usual || totals->gap_shares[gap] >= UNUSUAL_GAP_SHARE))
        vector_push(&remarks, format_string("%.2f%% of stacks hold %s. %s",
                                            fmax(100 * totals->gap_shares[gap], 0.01),
                                            gap_texts[gap].name, gap_texts[gap].advice));
    enum gap reason = totals->commonest_reason;
    if (with_usual && totals->gap_shares[reason] >= NOTEWORTHY_UNSAMPLED)
        vector_push(&remarks, format_string("%.2f%% of the total is under %s. %s",
                                            100 * totals->gap_shares[reason],
                                            gap_texts[reason].name, gap_texts[reason].advice));
    if (totals->tally->lost && totals_are_traced(totals))
        vector_push(&remarks, copy_string("Some calls were lost, so the counts are too low. "
                                          "Trace fewer functions (trace --only)."));
    else if (totals->tally->lost && totals->type.attributes & TYPE_OF_MEMORY)
        vector_push(&remarks, copy_string("Samples were lost while Stackwell was behind, so the "
                                          "figures are too low. None shows as a leak."));
    else if (totals->tally->lost && !totals->gap_shares[GAP_UNSAMPLED_RATE])
        vector_push(&remarks, copy_string("Lost samples are in no function's total. A lower rate "
                                          "(record -F) loses fewer."));
    char *gil = with_usual ? gil_remark(totals) : NULL;
    if (gil)
        vector_push(&remarks, gil);
    add_memory_remarks(&remarks, totals, with_usual);
    char *hooks = with_usual ? hook_costs_remark(totals) : NULL;
    if (hooks)
        vector_push(&remarks, hooks);
    if (with_usual)
        add_task_remarks(&remarks, totals);
    property_for_each (property, totals->profile, PROPERTY_NOTE)
        vector_push(&remarks, copy_string(property->value));
    AUTO_FREE char *options = filters_describe(totals->filters);
    if (*options)
        vector_push(&remarks, format_string("Filtered by %s.", options));
    return remarks;
}

remark_list totals_remarks(const struct totals *totals)
{
    return totals_list_remarks(totals, true);
}

void remark_list_free(remark_list *remarks)
{
    vector_for_each (remark, remarks)
        free(*remark);
    vector_free(remarks);
}

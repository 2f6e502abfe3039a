#include "analysis/stack_memo.h"

struct pending_stack {
    stack_id stack;
    frame_id frame;
    bool leads_on;
};

/* What the walk asks of a frame at each of its nodes. The profile has it three pointers away. */
struct frame_summary {
    /* For when it is shown and when it is hidden. With variants, the first is a position there. */
    uint32_t steps[2];
    uint32_t level_count : 21; /* 0 if it is not known yet */
    uint32_t known_steps : 2;  /* a bit for each */
    uint32_t heeds_callees : 1;
    uint32_t leads_on : 2; /* a bit for each answer of its callee */
    uint32_t caller_kind : 3;
    uint32_t role : 3; /* of its only level, or HAS_VARIANTS */
};

enum {
    /* More than its role tells what is hidden of it. That is true of any frame with this role. */
    HAS_VARIANTS = ROLE_UNNAMED
};

_Static_assert(ROLE_COUNT <= 8, "a role fits in a summary");

/* The steps of such a frame, by the kind of its visible caller and by `leads_on`. */
struct frame_variants {
    uint32_t steps[2 * CALLER_METHOD];
    uint16_t known, shown; /* a bit for each */
};

struct step {
    uint32_t number;
    bool is_shown;
};

void stack_memo_free(struct stack_memo *memo)
{
    vector_free(&memo->stacks);
    map_free(&memo->second_values);
    map_free(&memo->method_modules);
    vector_free(&memo->functions);
    vector_free(&memo->frames);
    vector_free(&memo->variants);
    vector_free(&memo->pending);
    vector_free(&memo->levels);
    memo->frame_count = memo->level_count = memo->announced = 0;
    memo->met_too_deep = false;
}

/* Asking that takes a comparison of names, and a function has many frames. */
static unsigned leads_on_of(struct stack_memo *memo, const struct profile *profile,
                            function_id function)
{
    enum {
        IS_KNOWN = 4
    };
    uint8_t *answers = &memo->functions.items[function];
    if (!*answers)
        *answers = IS_KNOWN | function_leads_on(profile, function, false) |
                   function_leads_on(profile, function, true) << 1;
    return *answers % IS_KNOWN;
}

static struct frame_summary summarize(struct stack_memo *memo, const struct profile *profile,
                                      frame_id frame)
{
    const struct frame *row = &profile->frames.items[frame];
    struct frame_summary summary = {
        .level_count = (uint32_t)min_u64(frame_level_count(profile, frame), LEVELS_MAX + 1)};
    if (memo->hides_interpreter) {
        function_id function = row->location_count ? row->locations[0].function : 0;
        summary.role = profile->functions.items[function].role;
        if (row->location_count > 1 && frame_may_be_hidden(profile, frame))
            summary.role = HAS_VARIANTS;
        summary.heeds_callees = summary.role && frame_heeds_callees(profile, frame);
        summary.leads_on = leads_on_of(memo, profile, function);
        summary.caller_kind = visible_caller_of(profile, frame).kind;
    }
    /* A frame without a name may still get one. */
    if (row->location_count)
        memo->frames.items[frame] = summary;
    return summary;
}

static struct step find_step(struct stack_memo *memo, const struct profile *profile, frame_id frame,
                             struct visible_caller caller, bool leads_on)
{
    levels_of_frame(profile, frame, &memo->levels);
    bool is_shown = !memo->hides_interpreter ||
                    levels_hide_interpreter(profile, &memo->levels, caller, leads_on);
    return (struct step){memo->step_of(memo, &memo->levels), is_shown};
}

static struct step variant_step(struct stack_memo *memo, const struct profile *profile,
                                frame_id frame, struct visible_caller caller, bool leads_on)
{
    if (caller.kind == CALLER_METHOD)
        return find_step(memo, profile, frame, caller, leads_on);
    struct frame_summary *summary = &memo->frames.items[frame];
    if (!summary->known_steps) {
        summary->steps[0] = (uint32_t)memo->variants.count;
        summary->known_steps = 1;
        vector_push(&memo->variants, (struct frame_variants){0});
    }
    struct frame_variants *variants = &memo->variants.items[summary->steps[0]];
    unsigned variant = 2 * caller.kind + leads_on;
    if (!(variants->known >> variant & 1)) {
        struct step step = find_step(memo, profile, frame, caller, leads_on);
        variants->steps[variant] = step.number;
        variants->known |= 1U << variant;
        variants->shown |= (unsigned)step.is_shown << variant;
    }
    return (struct step){variants->steps[variant], variants->shown >> variant & 1};
}

static inline struct step step_in_place(struct stack_memo *memo, const struct profile *profile,
                                        frame_id frame, struct visible_caller caller, bool leads_on)
{
    struct frame_summary *summary = &memo->frames.items[frame];
    if (summary->role == HAS_VARIANTS)
        return variant_step(memo, profile, frame, caller, leads_on);
    bool is_hidden = role_is_hidden(summary->role, caller.kind, leads_on);
    if (!(summary->known_steps >> is_hidden & 1)) {
        summary->steps[is_hidden] = find_step(memo, profile, frame, caller, leads_on).number;
        summary->known_steps |= (summary->level_count != 0) << is_hidden;
    }
    return (struct step){summary->steps[is_hidden], !is_hidden};
}

/* Its value is 0 if it is not known yet. */
static inline struct stack_note recall(const struct stack_memo *memo, stack_id stack, bool leads_on)
{
    struct stack_note note = memo->stacks.items[stack];
    if (note.heeds_callees && note.leads_on != leads_on) {
        const union map_value *second = map_find(&memo->second_values, stack);
        memcpy(&note, &(uint64_t){second ? second->number : 0}, sizeof note);
    }
    return note;
}

static inline void remember(struct stack_memo *memo, stack_id stack, struct stack_note note)
{
    _Static_assert(sizeof note == sizeof(uint64_t), "a map can hold it");
    if (memo->stacks.items[stack].value_plus_one)
        memcpy(&map_insert(&memo->second_values, stack)->number, &note, sizeof note);
    else
        memo->stacks.items[stack] = note;
}

/* Lists the nodes up to the first whose value is known, and gives that one. */
static struct stack_note climb(struct stack_memo *memo, const struct profile *profile,
                               stack_id *top, uint64_t *level_count)
{
    const struct stack *stacks = profile->stacks.items;
    stack_id stack = *top;
    struct stack_note note = {0};
    uint64_t levels = 0;
    memo->pending.count = 0;
    for (bool leads_on = false; levels <= LEVELS_MAX; stack = stacks[stack].caller) {
        note = recall(memo, stack, leads_on);
        if (note.value_plus_one)
            break;
        frame_id frame = stacks[stack].frame;
        struct frame_summary summary = memo->frames.items[frame];
        if (!summary.level_count)
            summary = summarize(memo, profile, frame);
        leads_on &= summary.heeds_callees;
        vector_push(&memo->pending, (struct pending_stack){stack, frame, leads_on});
        levels += summary.level_count;
        leads_on = summary.leads_on >> leads_on & 1;
    }
    *top = stack;
    *level_count = levels;
    return note;
}

/*
 * Stacks mostly come in the order of their ids, since each was added for its first sample. So what
 * the next ones need can be fetched early, each of which would be a cache miss.
 */
static void look_ahead(struct stack_memo *memo, const struct profile *profile, stack_id stack)
{
    enum {
        DISTANCE = 32
    };
    const struct stack *stacks = profile->stacks.items;
    size_t end = min_u64((uint64_t)stack + DISTANCE, memo->stacks.count);
    for (size_t id = max_u64(memo->announced, stack); id < end; id++) {
        __builtin_prefetch(&memo->frames.items[stacks[id].frame]);
        __builtin_prefetch(&memo->stacks.items[stacks[id].caller]);
    }
    memo->announced = max_u64(memo->announced, end);
}

static void make_room(struct stack_memo *memo, const struct profile *profile)
{
    vector_resize(&memo->stacks, profile->stacks.count);
    memo->stacks.items[0].value_plus_one = 1;
    vector_resize(&memo->frames, profile->frames.count);
    if (memo->hides_interpreter)
        vector_resize(&memo->functions, profile->functions.count);
}

uint32_t stack_memo_work_out(struct stack_memo *memo, const struct profile *profile, stack_id stack)
{
    if (memo->stacks.count < profile->stacks.count ||
        (memo->hides_interpreter && memo->functions.count < profile->functions.count))
        make_room(memo, profile);
    look_ahead(memo, profile, stack);
    uint64_t added;
    struct stack_note top = climb(memo, profile, &stack, &added);
    if (top.depth + added > LEVELS_MAX) {
        memo->met_too_deep = true;
        return 0;
    }
    memo->frame_count += memo->pending.count;
    memo->level_count += added;
    uint32_t value = top.value_plus_one - 1;
    uint32_t depth = top.depth;
    struct visible_caller visible = {top.visible_kind, 0};
    if (visible.kind == CALLER_METHOD)
        visible.module =
            (module_id)map_insert(&memo->method_modules, key_of_pair(stack, top.leads_on))->number;
    for (size_t i = memo->pending.count; i-- > 0;) {
        struct pending_stack node = memo->pending.items[i];
        struct step step = step_in_place(memo, profile, node.frame, visible, node.leads_on);
        const struct frame_summary *summary = &memo->frames.items[node.frame];
        value = memo->extend ? memo->extend(memo, value, step.number) : step.number ?: value;
        depth += summary->level_count ?: 1;
        visible.kind = step.is_shown ? summary->caller_kind : visible.kind;
        if (visible.kind == CALLER_METHOD || !summary->level_count) {
            if (step.is_shown && memo->hides_interpreter)
                visible = visible_caller_of(profile, node.frame);
            if (visible.kind == CALLER_METHOD)
                map_insert(&memo->method_modules, key_of_pair(node.stack, node.leads_on))->number =
                    visible.module;
        }
        remember(memo, node.stack,
                 (struct stack_note){value + 1, depth, visible.kind, node.leads_on,
                                     summary->heeds_callees});
    }
    return value;
}

uint32_t stack_memo_depth(const struct stack_memo *memo, stack_id stack)
{
    return memo->stacks.items[stack].depth;
}

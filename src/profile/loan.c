#include "profile/loan.h"

enum {
    /* Within these, a tree is within the limits of level.h. A view checks any other exactly. */
    FRAME_LEVELS_MAX = 256,
    DEPTH_MAX = LEVELS_MAX / FRAME_LEVELS_MAX,
};

/* Gives the target the same arrays as the source has. */
static void lend_tables(const struct profile *source, struct profile *target)
{
    target->frames = source->frames;
    target->named_frames = source->named_frames;
    target->stacks = source->stacks;
    target->frame_flags = source->frame_flags;
}

struct loan loan_begin(struct importer *importer, struct profile *source, bool refuses_interpreter)
{
    struct profile *target = importer->target;
    if (target->strings != source->strings || target->modules.count > 1 ||
        target->functions.count > 1 || target->frames.count > 1 || target->stacks.count > 1)
        return (struct loan){0};
    vector_free(&target->frames);
    vector_free(&target->stacks);
    lend_tables(source, target);
    target->frames.count = target->stacks.count = 1;
    target->named_frames.count = 0;
    struct loan loan = {importer, source, .refuses_interpreter = refuses_interpreter};
    vector_push(&loan.depths, 0);
    return loan;
}

static bool functions_are_fit(const struct loan *loan)
{
    const struct profile *source = loan->lender;
    for (size_t id = loan->importer->target->functions.count; id < source->functions.count; id++) {
        const struct function *function = &source->functions.items[id];
        if (!*function->name || (loan->refuses_interpreter && function->role != ROLE_ORDINARY))
            return false;
    }
    return true;
}

static bool frames_are_fit(const struct loan *loan)
{
    const struct profile *source = loan->lender;
    for (size_t id = loan->importer->target->frames.count; id < source->frames.count; id++) {
        const struct frame *frame = &source->frames.items[id];
        if (!frame->location_count || frame->location_count > FRAME_LEVELS_MAX)
            return false;
        for (uint32_t i = 0; i < frame->location_count; i++)
            if (!frame->locations[i].function)
                return false;
    }
    return true;
}

static bool stacks_are_fit(struct loan *loan)
{
    const struct stack *stacks = loan->lender->stacks.items;
    size_t count = loan->lender->stacks.count;
    uint16_t *depths = vector_reserve(&loan->depths, count);
    for (size_t id = loan->depths.count; id < count; id++) {
        depths[id] = depths[stacks[id].caller] + 1;
        if (depths[id] > DEPTH_MAX || !stacks[id].frame)
            return false;
    }
    loan->depths.count = count;
    return true;
}

/* These tables are small, and each profile names its functions apart, so they are copied. */
static bool copies_keep_their_ids(struct importer *importer)
{
    const struct profile *source = importer->source;
    for (module_id id = (module_id)importer->target->modules.count; id < source->modules.count;
         id++)
        if (import_module(importer, id) != id)
            return false;
    vector_reserve(&importer->target->functions, source->functions.count);
    for (function_id id = (function_id)importer->target->functions.count;
         id < source->functions.count; id++)
        if (import_function(importer, id) != id)
            return false;
    return true;
}

/* The target's counts say how much it has borrowed. The source's arrays may have moved since. */
static void copy_tables(const struct profile *source, struct profile *target)
{
    size_t frame_count = target->frames.count;
    size_t stack_count = target->stacks.count;
    target->frames.items = NULL;
    target->stacks.items = NULL;
    target->named_frames.items = NULL;
    vector_free(&target->frames);
    vector_free(&target->stacks);
    vector_free(&target->named_frames);
    target->frame_flags = 0;
    for (size_t id = 0; id < frame_count; id++)
        profile_append_frame(target, &source->frames.items[id]);
    vector_splice(&target->stacks, 0, 0, source->stacks.items, stack_count);
}

static void take_tables(struct profile *source, struct profile *target)
{
    source->frames.items = NULL;
    source->stacks.items = NULL;
    source->named_frames.items = NULL;
    target->lent_arena = source->arena;
    source->arena = (struct arena){0};
}

static void settle(struct loan *loan, bool takes)
{
    struct importer *importer = TAKE(loan->importer);
    vector_free(&loan->depths);
    import_lent_frames(importer, importer->target->frames.count);
    if (takes) {
        import_kept_code(importer);
        importer->shown_frames.count = 0;
        take_tables(loan->lender, importer->target);
    } else {
        copy_tables(loan->lender, importer->target);
    }
}

void loan_extend(struct loan *loan)
{
    if (functions_are_fit(loan) && frames_are_fit(loan) && stacks_are_fit(loan) &&
        copies_keep_their_ids(loan->importer))
        lend_tables(loan->lender, loan->importer->target);
    else
        settle(loan, false);
}

void loan_end(struct loan *loan, bool takes)
{
    if (loan->importer)
        loan_extend(loan);
    if (loan->importer)
        settle(loan, takes);
}

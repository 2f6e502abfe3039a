#include "unwind/chain.h"

#include "unwind/step.h"

static struct native_frame frame_at(const struct unwinder *unwinder, uint64_t address,
                                    bool is_return)
{
    /* A chain has no other registers, and to clear them all would take longer than the rest. */
    struct position position;
    position.registers.pc = address;
    position.registers.value[unwinder->architecture->stack_pointer] = 0;
    position.region = (struct code_region){0};
    position.is_return = is_return && address > unwinder->architecture->thumb_bit;
    locate_position(unwinder, &position);
    return frame_of_position(unwinder, &position);
}

static bool is_same_function(const struct native_frame *a, const struct native_frame *b)
{
    return a->image == b->image && a->function_start == b->function_start;
}

struct native_frame unwind_precise_leaf(const struct unwinder *unwinder, uint64_t address)
{
    struct native_frame leaf = frame_at(unwinder, address, false);
    const struct native_frame *interrupted = unwinder->frames.items;
    leaf.lacks_caller = !is_same_function(&leaf, interrupted) || leaf.piece != interrupted->piece;
    return leaf;
}

static bool has_return_in_register(const struct site *site)
{
    if (!site || (site->kind != SITE_DESCRIBED && site->kind != SITE_INFERRED) ||
        site->signal_frame)
        return false;
    for (size_t i = 0; i < site->rule_count; i++)
        if (site->rules[i].target == site->return_register)
            return site->rules[i].kind == RULE_VALUE;
    return true;
}

/*
 * A prologue saves the register before it links its frame. Once that is linked, the register
 * repeats the chain or, after a call, points into the function itself.
 */
static bool is_skipped_caller(const struct native_frame *leaf, const struct native_frame *linked,
                              const struct native_frame *next)
{
    if (!linked->site || !linked->site->can_be_returned_to)
        return linked->image && !linked->site && has_return_in_register(leaf->site);
    if (has_return_in_register(leaf->site))
        return true;
    bool is_own = linked->image == leaf->image && linked->function_start == leaf->function_start;
    bool is_next = next->image == linked->image && next->address == linked->address;
    return leaf->function_start && !is_own && !is_next;
}

/* False if the leaf's caller is known to be missing. */
static bool restore_from_link_register(struct unwinder *unwinder, const struct ready_chain *chain,
                                       const struct registers *registers)
{
    unsigned link_register = unwinder->architecture->link_register;
    if (!link_register || chain->by_branches || chain->count < 2)
        return true;

    struct native_frame leaf = unwinder->frames.items[0];
    uint64_t address;
    if (!register_get(registers, link_register, &address))
        return !has_return_in_register(leaf.site);
    struct native_frame linked = frame_at(unwinder, address, true);
    if (!is_skipped_caller(&leaf, &linked, &unwinder->frames.items[1]))
        return !has_return_in_register(leaf.site);
    vector_splice(&unwinder->frames, 1, 0, &linked, 1);
    return true;
}

/* What a runtime's plan says of a place. Go's row knows its roots, and which functions lack frames.
 */
enum plan_fact {
    PLAN_IS_KNOWN = 1,
    PLAN_IS_ROOT = 2,
    PLAN_IGNORES_TABLE = 4,
    PLAN_IS_UNLINKED = 8,
};

static unsigned facts_of_plan(const struct unwinder *unwinder, const struct native_frame *frame)
{
    if (frame->site && frame->site->plan_facts)
        return frame->site->plan_facts;
    struct position position = {.registers.pc = frame->address + frame->bias + frame->is_return,
                                .is_return = frame->is_return};
    struct step_plan plan = {0};
    if (!frame->is_generated && locate_position(unwinder, &position))
        unwinder->finder->plan(unwinder->finder, &position, NULL, &plan);
    struct step_attempt first = plan.attempts[0];
    uint8_t facts = PLAN_IS_KNOWN | (plan.is_root ? PLAN_IS_ROOT : 0) |
                    (first.way != STEP_BY_TABLE ? PLAN_IGNORES_TABLE : 0) |
                    (first.way == STEP_BY_SIZE && !first.shape.saved_at ? PLAN_IS_UNLINKED : 0);
    if (frame->site && position.region.has_fixed_plans)
        frame->site->plan_facts = facts;
    return facts;
}

/* Whether the frame pointer is known to be that of a function farther out, or none at all. */
static bool is_unlinked(const struct unwinder *unwinder, const struct native_frame *frame)
{
    const struct architecture *architecture = unwinder->architecture;
    const struct site *site = frame->site;
    if (frame->needs_plan && !frame->is_generated) {
        unsigned facts = facts_of_plan(unwinder, frame);
        if (facts & PLAN_IGNORES_TABLE)
            return facts & PLAN_IS_UNLINKED;
    }
    if (!site || site->kind == SITE_NO_RULES || site->kind == SITE_ROOT)
        return false;
    if (site->signal_frame)
        return true;
    if (site->cfa.kind == RULE_VALUE && site->cfa.base == architecture->frame_pointer)
        return false;
    /* On x86-64, a compiler that sets the frame pointer also describes the frame by it. */
    bool saving_is_enough =
        architecture->link_register || site->kind == SITE_INFERRED || site->cfa.kind != RULE_VALUE;
    for (const struct rule *rule = site->rules; rule < site->rules + site->rule_count; rule++)
        if (rule->target == architecture->frame_pointer)
            return !saving_is_enough;
    return true;
}

static bool is_root(const struct unwinder *unwinder, const struct native_frame *frame)
{
    return (frame->site && frame->site->kind == SITE_ROOT) ||
           (frame->needs_plan && facts_of_plan(unwinder, frame) & PLAN_IS_ROOT);
}

static bool can_be_caller(const struct ready_chain *chain, const struct native_frame *callee,
                          const struct native_frame *frame)
{
    if (!frame->is_return)
        return true;
    if (!frame->site || chain->by_branches || callee->needs_plan || frame->needs_plan)
        return frame->image || frame->is_generated;
    return frame->site->can_be_returned_to || (callee->site && callee->site->signal_frame);
}

static void add_frame(struct unwinder *unwinder, const struct ready_chain *chain, size_t position)
{
    /* Recursion repeats an address. */
    struct native_frame frame =
        position > 1 && chain->addresses[position] == chain->addresses[position - 1]
            ? *vector_last(&unwinder->frames)
            : frame_at(unwinder, chain->addresses[position], chain_returns_to(chain, position));
    vector_push(&unwinder->frames, frame);
}

/* Adds frames from `next` on, up to the first that is no caller. Returns how many precede that. */
static size_t follow_links(struct unwinder *unwinder, const struct ready_chain *chain, size_t *next)
{
    for (size_t count = 1;; count++) {
        if (count == unwinder->frames.count && *next < chain->count)
            add_frame(unwinder, chain, (*next)++);
        const struct native_frame *frame = &unwinder->frames.items[count];
        if (count == unwinder->frames.count || !can_be_caller(chain, frame - 1, frame))
            return count;
    }
}

static struct stray stray_of(struct native_frame frame)
{
    return (struct stray){frame.address + frame.bias + frame.is_return, frame.is_return};
}

/*
 * Whatever follows a wrong link is no caller, even if it has a name. CTF still has its address.
 * Such words mostly point into one heap, where there is nothing to look up.
 */
static void take_strays(struct unwinder *unwinder, const struct ready_chain *chain, size_t first,
                        size_t next)
{
    const struct architecture *architecture = unwinder->architecture;
    struct code_finder *finder = unwinder->finder;
    vector_resize(&unwinder->strays, unwinder->frames.count - first + chain->count - next);
    struct stray *stray = unwinder->strays.items;
    for (size_t i = first; i < unwinder->frames.count; i++)
        *stray++ = stray_of(unwinder->frames.items[i]);
    unwinder->frames.count = first;

    bool words_are_addresses = !architecture->thumb_bit && !architecture->address_widths;
    uint64_t hole = 0;
    uint64_t hole_size = 0;
    for (const uint64_t *word = chain->addresses + next, *end = chain->addresses + chain->count;
         word < end; word++) {
        if (*word - 1 - hole >= hole_size && *word && words_are_addresses && finder->find_hole)
            hole_size = finder->find_hole(finder, *word - 1, &hole);
        *stray++ = *word - 1 - hole < hole_size || !*word
                       ? (struct stray){*word, *word != 0}
                       : stray_of(frame_at(unwinder, *word, true));
    }
}

/* The C library's start-up code has no frame pointer, so a whole chain ends there. */
static enum gap check_end(struct unwinder *unwinder, const struct ready_chain *chain, size_t next)
{
    size_t count = follow_links(unwinder, chain, &next);
    const struct native_frame *frames = unwinder->frames.items;
    /* The links above a greenlet's first function, or Go's scheduler, are left from earlier. */
    for (size_t i = 0; i + 1 < count; i++) {
        if (frames[i].needs_plan && facts_of_plan(unwinder, &frames[i]) & PLAN_IS_ROOT) {
            unwinder->frames.count = i + 1;
            return GAP_NONE;
        }
    }
    size_t known = count;
    while (known > 1 && !frames[known - 1].image && !frames[known - 1].is_generated)
        known--;
    const struct native_frame *last = &frames[known - 1];
    if (is_root(unwinder, last) || (last->site && last->site->is_start_up)) {
        unwinder->frames.count = known;
        return GAP_NONE;
    }
    if (count < unwinder->frames.count) {
        take_strays(unwinder, chain, count, next);
        return GAP_BAD_FRAME;
    }
    /* Without its file, nothing tells whether the last frame is a root. */
    return last->site || last->is_generated ? GAP_CHAIN_ENDED : GAP_NONE;
}

/* `leaf` is where the thread was when the chain was taken. */
static void mark_skipped_callers(struct unwinder *unwinder, const struct native_frame *leaf)
{
    /* 32-bit ARM has no one layout of a frame record. */
    if (unwinder->architecture->thumb_bit)
        return;
    struct native_frame *frames = unwinder->frames.items;
    size_t first = unwinder->architecture->link_register ? 1 : 0;
    for (size_t i = first; i + 1 < unwinder->frames.count; i++) {
        bool has_next = frames[i + 1].image || frames[i + 1].is_generated;
        frames[i].lacks_caller |= has_next && is_unlinked(unwinder, i ? &frames[i] : leaf);
    }
}

enum gap unwind_chain(struct unwinder *unwinder, const struct ready_chain *chain,
                      const struct registers *registers)
{
    unwinder->frames.count = unwinder->strays.count = 0;
    bool is_checked = chain->count && chain->has_callers && !chain->is_reported;
    /* The link register may have a frame that goes between the first two. */
    size_t count = is_checked ? min_u64(chain->count, 2) : chain->count;
    for (size_t i = 0; i < count; i++)
        add_frame(unwinder, chain, i);
    if (!is_checked)
        return chain->gap;
    bool has_caller = restore_from_link_register(unwinder, chain, registers);
    struct native_frame *frames = unwinder->frames.items;
    struct native_frame leaf =
        chain->interrupted ? frame_at(unwinder, chain->interrupted, false) : frames[0];
    frames[0].lacks_caller = !has_caller || !is_same_function(&leaf, &frames[0]);
    enum gap end = check_end(unwinder, chain, count);
    if (!chain->by_branches)
        mark_skipped_callers(unwinder, &leaf);
    return chain->gap != GAP_NONE ? chain->gap : end;
}

bool unwind_other_stack(struct unwinder *unwinder, const struct ready_chain *chain,
                        const struct registers *registers)
{
    const struct stack_memory *memory = unwinder->memory;
    /* The kernel has taken one address for each link, so the copy tells its place in the chain. */
    uint64_t pointer = registers->value[unwinder->architecture->frame_pointer];
    size_t next = 1;
    for (; pointer != unwinder->other_stack; next++)
        if (next >= chain->count || !stack_read(memory, pointer, memory->word_size, &pointer))
            return false;
    for (; next < chain->count; next++) {
        struct position position = {.registers.pc = chain->addresses[next], .is_return = true};
        if (!locate_position(unwinder, &position) || !position.region.needs_plan)
            return false;
        vector_push(&unwinder->frames, frame_of_position(unwinder, &position));
        struct step_plan plan = {0};
        unwinder->finder->plan(unwinder->finder, &position, NULL, &plan);
        if (plan.is_root)
            return true;
    }
    return false;
}

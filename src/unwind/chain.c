#include "unwind/chain.h"

static struct native_frame frame_at(const struct unwinder *unwinder, struct code_finder *finder,
                                    uint64_t address, bool is_return)
{
    is_return &= address > unwinder->architecture->thumb_bit;
    struct code_region region = {0};
    struct site *site;
    code_finder_locate(finder, unwinder->architecture, &address, is_return, &region, &site);
    is_return = site ? site->is_return : is_return;
    return (struct native_frame){.image = region.image,
                                 .site = site,
                                 .address = address - region.bias - is_return,
                                 .function_start = site ? site->function_start : 0,
                                 .is_return = is_return,
                                 .is_generated = region.is_generated,
                                 .bias = region.bias,
                                 .piece = region.piece};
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

bool unwind_chain(struct unwinder *unwinder, struct code_finder *finder,
                  const struct ready_chain *chain, const struct registers *registers)
{
    unwinder->frames.count = 0;
    for (size_t i = 0; i < chain->count; i++)
        vector_push(&unwinder->frames, frame_at(unwinder, finder, chain->addresses[i], i > 0));
    unsigned link_register = unwinder->architecture->link_register;
    if (!link_register || chain->by_branches || chain->count < 2)
        return true;

    struct native_frame leaf = unwinder->frames.items[0];
    uint64_t address;
    if (!register_get(registers, link_register, &address))
        return !has_return_in_register(leaf.site);
    struct native_frame linked = frame_at(unwinder, finder, address, true);
    if (!is_skipped_caller(&leaf, &linked, &unwinder->frames.items[1]))
        return !has_return_in_register(leaf.site);
    vector_resize(&unwinder->frames, chain->count + 1);
    struct native_frame *frames = unwinder->frames.items;
    memmove(frames + 2, frames + 1, (chain->count - 1) * sizeof *frames);
    frames[1] = linked;
    return true;
}

bool unwind_other_stack(struct unwinder *unwinder, struct code_finder *finder,
                        const struct ready_chain *chain, const struct registers *registers,
                        const struct stack_memory *memory)
{
    /* The kernel has taken one address for each link, so the copy tells its place in the chain. */
    uint64_t pointer = registers->value[unwinder->architecture->frame_pointer];
    size_t next = 1;
    for (; pointer != unwinder->other_stack; next++)
        if (next >= chain->count || !stack_read(memory, pointer, memory->word_size, &pointer))
            return false;
    for (; next < chain->count; next++) {
        struct position position = {.registers.pc = chain->addresses[next], .is_return = true};
        if (!code_finder_locate(finder, unwinder->architecture, &position.registers.pc, true,
                                &position.region, &position.site) ||
            !position.region.needs_plan)
            return false;
        vector_push(&unwinder->frames, frame_at(unwinder, finder, chain->addresses[next], true));
        struct step_plan plan = {0};
        finder->plan(finder, &position, NULL, &plan);
        if (plan.is_root)
            return true;
    }
    return false;
}

#include "unwind/step.h"

#include "unwind/dwarf/expression.h"

enum {
    RED_ZONE_SIZE = 128,
    CALL_ALIGNMENT = 16,
    /* The largest frame of a start-up function that is searched for its return address. */
    START_UP_FRAME_WORDS = 32,
    /* The largest frame whose doubtful frame pointer is checked. */
    DOUBTED_FRAME_WORDS = 512,
};

/* A signature fills the bits that addresses do not use. No recording tells how many those are. */
static bool find_signed(const struct unwinder *unwinder, struct position *position)
{
    for (const uint8_t *width = unwinder->architecture->address_widths; width && *width; width++) {
        uint64_t bare = position->registers.pc & ((UINT64_C(1) << *width) - 1);
        if (bare != position->registers.pc &&
            unwinder->finder->find(unwinder->finder, bare - 1, &position->region)) {
            position->registers.pc = bare;
            return true;
        }
    }
    return false;
}

bool locate_position(const struct unwinder *unwinder, struct position *position)
{
    uint64_t *address = &position->registers.pc;
    uint64_t thumb_bit = *address & unwinder->architecture->thumb_bit;
    struct code_region *region = &position->region;
    *address -= thumb_bit;
    position->site = NULL;
    if (!unwinder->finder->find(unwinder->finder, *address - position->is_return, region) &&
        !(position->is_return && find_signed(unwinder, position)))
        return false;
    if (region->table) {
        position->site = unwind_table_site(region->table, *address + thumb_bit - region->bias,
                                           position->is_return);
        position->is_return = position->site->is_return;
    }
    return true;
}

static enum evaluation apply_rule(const struct unwinder *unwinder, const struct rule *rule,
                                  const struct registers *registers, const uint64_t *cfa,
                                  uint64_t *value)
{
    if (rule->kind == RULE_EXPRESSION_VALUE || rule->kind == RULE_EXPRESSION_STORED) {
        enum evaluation status =
            expression_evaluate(cursor_over(rule->expression, rule->expression_size), registers,
                                unwinder->memory, cfa, value);
        if (status != EVALUATED || rule->kind == RULE_EXPRESSION_VALUE)
            return status;
    } else {
        if (rule->kind != RULE_VALUE && rule->kind != RULE_STORED)
            return EVALUATION_INVALID;
        if (rule->base == BASE_CFA && cfa)
            *value = *cfa;
        else if (!register_get(registers, rule->base, value))
            return EVALUATION_INVALID;
        *value += (uint64_t)rule->offset;
        if (rule->kind == RULE_VALUE)
            return EVALUATED;
    }
    uint64_t address = *value;
    if (stack_read(unwinder->memory, address, unwinder->memory->word_size, value))
        return EVALUATED;
    /* An epilogue pops registers and leaves their rules in force. perf copies no red zone. */
    uint64_t popped = registers->value[unwinder->architecture->stack_pointer] - address;
    if (cfa && popped - 1 < RED_ZONE_SIZE && register_get(registers, rule->target, value))
        return EVALUATED;
    return EVALUATION_OFF_STACK;
}

static uint64_t link_register_bit(const struct architecture *architecture)
{
    return architecture->link_register ? UINT64_C(1) << architecture->link_register : 0;
}

static enum evaluation apply_site(const struct unwinder *unwinder, const struct site *site,
                                  const struct registers *callee, struct registers *caller)
{
    const struct architecture *architecture = unwinder->architecture;
    uint64_t cfa;
    enum evaluation status = apply_rule(unwinder, &site->cfa, callee, NULL, &cfa);
    if (status != EVALUATED)
        return status;
    cfa += (uint64_t)(int64_t)site->cfa_addend;

    /* The link register has the return address unless a rule says otherwise. */
    uint64_t link = link_register_bit(architecture);
    *caller = *callee;
    caller->known &= architecture->preserved_registers | link;
    register_set(caller, architecture->stack_pointer, cfa);
    for (size_t i = 0; i < site->rule_count; i++) {
        const struct rule *rule = &site->rules[i];
        uint64_t value;
        status = apply_rule(unwinder, rule, callee, &cfa, &value);
        if (status == EVALUATED)
            register_set(caller, rule->target, value);
        else if (rule->target == site->return_register)
            return status;
        else
            caller->known &= ~(UINT64_C(1) << rule->target);
    }
    if (!register_get(caller, site->return_register, &caller->pc))
        return EVALUATION_INVALID;
    register_set(caller, architecture->program_counter, caller->pc);
    if (!site->signal_frame)
        caller->known &= ~link;
    return EVALUATED;
}

static enum gap step_by(const struct unwinder *unwinder, const struct site *site,
                        const struct position *callee, struct position *caller)
{
    bool described = site->kind == SITE_DESCRIBED;
    enum gap failure = described ? GAP_BAD_FRAME : GAP_NO_RULES;
    enum evaluation status = apply_site(unwinder, site, &callee->registers, &caller->registers);
    if (status != EVALUATED)
        return status == EVALUATION_OFF_STACK && callee->site ? GAP_STACK_CUT : failure;

    /* Only a leaf can be without a frame, and only a signal leads to another stack. */
    if (!site->signal_frame &&
        stack_pointer(unwinder, caller) < stack_pointer(unwinder, callee) + callee->is_return)
        return failure;
    caller->is_return = !site->signal_frame;
    if (!locate_position(unwinder, caller))
        return failure;
    bool plausible = site->signal_frame || !caller->site || caller->site->can_be_returned_to;
    return described || plausible ? GAP_NONE : failure;
}

/*
 * A C library without unwind tables, such as musl, starts a program or a thread in a function
 * that never returns, so no rules can be inferred for it. The first return address above it is
 * accepted only if it is a root, which a stale one would not be.
 */
static bool step_to_root(const struct unwinder *unwinder, const struct position *callee,
                         struct position *caller)
{
    const struct architecture *architecture = unwinder->architecture;
    uint64_t slot = stack_pointer(unwinder, callee);
    for (int i = 0; i < START_UP_FRAME_WORDS; i++, slot += architecture->word_size) {
        *caller = (struct position){.is_return = true};
        register_set(&caller->registers, architecture->stack_pointer,
                     slot + architecture->word_size);
        if (!stack_read(unwinder->memory, slot, architecture->word_size, &caller->registers.pc))
            return false;
        if (locate_position(unwinder, caller) && caller->site && caller->site->can_be_returned_to)
            return caller->site->kind == SITE_ROOT;
    }
    return false;
}

static enum gap step_by_table(const struct unwinder *unwinder, const struct position *callee,
                              struct position *caller)
{
    if (!callee->site)
        return GAP_NO_FILE;
    if (callee->site->kind != SITE_NO_RULES)
        return step_by(unwinder, callee->site, callee, caller);
    return callee->is_return && step_to_root(unwinder, callee, caller) ? GAP_NONE : GAP_NO_RULES;
}

static enum evaluation apply_shape(const struct unwinder *unwinder, struct frame_shape shape,
                                   const struct registers *callee, struct registers *caller)
{
    const struct architecture *architecture = unwinder->architecture;
    uint64_t low = callee->value[architecture->stack_pointer];
    uint64_t top = low + shape.size;
    *caller = (struct registers){0};
    if (!stack_read(unwinder->memory, top - architecture->word_size, architecture->word_size,
                    &caller->pc))
        return EVALUATION_OFF_STACK;
    register_set(caller, architecture->stack_pointer, top);
    uint64_t pointer;
    if (shape.saved_at
            ? !stack_read(unwinder->memory, top - shape.saved_at, architecture->word_size, &pointer)
            : !register_get(callee, architecture->frame_pointer, &pointer))
        return EVALUATED;
    register_set(caller, architecture->frame_pointer, pointer);
    /* A caller's frame cannot be inside this one. Some other code has linked a frame for it. */
    return !shape.saved_at && pointer - low < shape.size ? EVALUATION_INVALID : EVALUATED;
}

static bool follows_call(const struct unwinder *unwinder, const struct position *caller)
{
    const struct code_region *region = &caller->region;
    if (caller->site)
        return caller->site->can_be_returned_to;
    return region->code.size
               ? unwinder->architecture->follows_call(region->code, caller->registers.pc)
               : region->piece != NULL;
}

static bool may_be_return_address(const struct unwinder *unwinder, uint64_t word,
                                  struct position *found)
{
    *found = (struct position){.registers.pc = word, .is_return = true};
    return locate_position(unwinder, found) &&
           ((!found->site && !found->region.code.size) || follows_call(unwinder, found));
}

/*
 * Code that has not linked a frame has an outer function's frame pointer, and following it would
 * drop callers unnoticed. Its own return address then comes before the record's, on the stack or in
 * the link register.
 */
static bool may_skip_callers(const struct unwinder *unwinder, const struct position *callee,
                             const struct position *caller)
{
    const struct architecture *architecture = unwinder->architecture;
    struct position found;
    uint64_t word;
    if (architecture->link_register &&
        register_get(&callee->registers, architecture->link_register, &word) &&
        may_be_return_address(unwinder, word, &found) && found.site &&
        found.registers.pc != caller->registers.pc)
        return true;
    uint64_t slot = stack_pointer(unwinder, callee);
    uint64_t record = callee->registers.value[architecture->frame_pointer];
    if (record - slot > (uint64_t)DOUBTED_FRAME_WORDS * architecture->word_size)
        return true;
    for (; slot < record; slot += architecture->word_size)
        if (stack_read(unwinder->memory, slot, architecture->word_size, &word) &&
            may_be_return_address(unwinder, word, &found))
            return true;
    return false;
}

/* A size is easily wrong where a frame pointer is not, so it needs more of a proof. */
static bool is_plausible(const struct unwinder *unwinder, const struct step_plan *plan,
                         enum step_way way, const struct position *callee,
                         const struct position *caller)
{
    if (way != STEP_BY_FRAME_POINTER)
        return follows_call(unwinder, caller);
    return (!caller->site || caller->site->can_be_returned_to) &&
           !(plan->doubts_frame_pointer && may_skip_callers(unwinder, callee, caller));
}

/*
 * On aarch64 a frame record may lie anywhere in its frame, and so does not give the caller's stack
 * pointer. The caller's rules tell how far that is from its own record.
 */
static void mend_stack_pointer(const struct unwinder *unwinder, struct position *caller)
{
    const struct architecture *architecture = unwinder->architecture;
    uint64_t record;
    uint64_t distance;
    if (architecture->machine == EM_AARCH64 && caller->site &&
        site_finds_frame_record(caller->site, architecture, &distance) &&
        register_get(&caller->registers, architecture->frame_pointer, &record) &&
        record - distance >= stack_pointer(unwinder, caller))
        register_set(&caller->registers, architecture->stack_pointer, record - distance);
}

static enum gap attempt_step(const struct unwinder *unwinder, const struct step_plan *plan,
                             const struct step_attempt *attempt, const struct position *callee,
                             struct position *caller)
{
    if (attempt->way == STEP_BY_TABLE)
        return step_by_table(unwinder, callee, caller);
    enum evaluation status =
        attempt->way == STEP_BY_SIZE
            ? apply_shape(unwinder, attempt->shape, &callee->registers, &caller->registers)
            : apply_site(unwinder, attempt->rules ?: unwinder->frame_pointer_site,
                         &callee->registers, &caller->registers);
    const struct architecture *architecture = unwinder->architecture;
    if (status == EVALUATED && plan->stack_pointer_slot &&
        !stack_read(unwinder->memory,
                    callee->registers.value[architecture->frame_pointer] - plan->stack_pointer_slot,
                    architecture->word_size, &caller->registers.value[architecture->stack_pointer]))
        status = EVALUATION_OFF_STACK;
    if (status != EVALUATED)
        return status == EVALUATION_OFF_STACK && (callee->site || callee->region.piece)
                   ? GAP_STACK_CUT
                   : GAP_NO_RULES;
    caller->is_return = !plan->caller_was_interrupted;
    bool rises = stack_pointer(unwinder, caller) > stack_pointer(unwinder, callee);
    if (attempt->checks_alignment && stack_pointer(unwinder, caller) % CALL_ALIGNMENT)
        return GAP_NO_RULES;
    if (!(rises || plan->may_switch_stacks) || !locate_position(unwinder, caller) ||
        !(plan->is_trusted || attempt->is_certain ||
          is_plausible(unwinder, plan, attempt->way, callee, caller)))
        return GAP_NO_RULES;
    mend_stack_pointer(unwinder, caller);
    return GAP_NONE;
}

enum gap step_by_plan(const struct unwinder *unwinder, const struct step_plan *plan,
                      const struct position *callee, struct position *caller, enum step_way *way)
{
    enum gap gap = GAP_NO_RULES;
    for (size_t i = 0; i < plan->count; i++) {
        gap = attempt_step(unwinder, plan, &plan->attempts[i], callee, caller);
        if (gap == GAP_NONE) {
            *way = plan->attempts[i].way;
            break;
        }
    }
    return gap;
}

/* Whether the frame is an ordinary one, and all that it has saved is in the copy. */
static bool find_saved(const struct unwinder *unwinder, const struct position *position,
                       uint64_t *top, const uint8_t **saved)
{
    const struct site *site = position->site;
    const struct cursor *copy = &unwinder->memory->copies[0];
    if (!site || !site->saved_size || position->region.needs_plan ||
        position->region.is_generated || copy->big_endian ||
        !register_get(&position->registers, site->cfa.base, top))
        return false;
    *top += (uint64_t)site->cfa.offset;
    struct cursor rest = cursor_at(copy, *top - site->saved_size - copy->origin);
    *saved = cursor_bytes(&rest, site->saved_size);
    return *saved && *top >= stack_pointer(unwinder, position) + position->is_return;
}

bool step_in_place(const struct unwinder *unwinder, struct position *position)
{
    uint64_t top;
    const uint8_t *saved;
    if (!find_saved(unwinder, position, &top, &saved))
        return false;
    const struct architecture *architecture = unwinder->architecture;
    const struct site *site = position->site;
    struct registers *registers = &position->registers;
    const struct cursor words = cursor_over(saved, site->saved_size);
    uint64_t known = registers->known & architecture->preserved_registers;
    for (const struct rule *rule = site->rules; rule < site->rules + site->rule_count; rule++) {
        registers->value[rule->target] = cursor_number_at(
            &words, words.size + (uint64_t)rule->offset, unwinder->memory->word_size);
        known |= UINT64_C(1) << rule->target;
    }
    registers->known = known & ~link_register_bit(architecture);
    registers->pc = registers->value[site->return_register];
    register_set(registers, architecture->stack_pointer, top);
    register_set(registers, architecture->program_counter, registers->pc);
    position->is_return = true;
    return true;
}

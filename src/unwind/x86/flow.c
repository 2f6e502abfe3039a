#include "unwind/x86/flow.h"

#include "base/map.h"
#include "unwind/x86/path.h"

enum {
    INSTRUCTIONS_MAX = 20000, /* for one question, callees included */
    PENDING_MAX = 512,
    CALLEE_DEPTH_MAX = 4,
    EPILOGUE_INSTRUCTIONS_MAX = 16,
    LINKING_INSTRUCTIONS_MAX = 14,
};

/* A search that notes the state at each instruction, and has no goal that it could reach. */
struct shape_survey {
    struct frame_shapes *shapes;
    struct path at_switch; /* after the indirect jump with the most on the stack, if any */
    bool is_guessing;      /* that the code which was not reached is the cases of that switch */
};

struct search {
    const struct code_place *place;
    uint64_t goal; /* an address to reach, or 0 for a return */
    int *budget;
    int depth;
    struct map visited;
    VECTOR(struct path) pending;
    struct shape_survey *survey; /* or NULL */
};

static void search_free(struct search *search)
{
    map_free(&search->visited);
    vector_free(&search->pending);
}

static bool is_uncovered(const struct search *search, uint64_t address)
{
    return address >= search->place->uncovered.start && address < search->place->uncovered.end;
}

/* A forward branch is tried first, since it leads towards the end of the function. */
static void fork_path(struct search *search, struct path *path, uint64_t target)
{
    struct path other = *path;
    if (target > path->address && is_uncovered(search, target))
        path->address = target;
    else
        other.address = target;
    if (search->pending.count < PENDING_MAX)
        vector_push(&search->pending, other);
}

static bool is_at_start(struct value value, int base)
{
    return value.kind == COMPUTED && value.base == base;
}

static uint32_t depth_of(struct value address)
{
    return is_at_start(address, X86_RSP) && address.offset <= 0 && address.offset > -INT32_MAX
               ? (uint32_t)(WORD - address.offset)
               : 0;
}

static struct frame_shape shape_of(const struct path *path)
{
    struct frame_shape shape = {.size = depth_of(path->registers[X86_RSP])};
    struct value pointer = path->registers[X86_RBP];
    if (is_at_start(pointer, X86_RBP) && !pointer.offset)
        return shape;
    for (size_t i = 0; i < path->save_count; i++)
        if (is_at_start(path->saves[i].value, X86_RBP) && !path->saves[i].value.offset)
            shape.saved_at = depth_of(path->saves[i].address);
    shape.is_linked = depth_of(pointer) == 2 * WORD;
    shape.size = shape.saved_at ? shape.size : 0;
    return shape;
}

/* From the pops that lead to a return or a tail call. No size if anything else comes first. */
static struct frame_shape shape_of_epilogue(const struct code_place *place, uint64_t address)
{
    struct frame_shape shape = {0};
    struct instruction instruction;
    for (int i = 0; i < EPILOGUE_INSTRUCTIONS_MAX && x86_decode(place, address, &instruction);
         i++) {
        ZydisMnemonic mnemonic = instruction.decoded.mnemonic;
        const ZydisDecodedOperand *operand = &instruction.operands[0];
        bool leaves = mnemonic == ZYDIS_MNEMONIC_RET || mnemonic == ZYDIS_MNEMONIC_JMP;
        bool pops = mnemonic == ZYDIS_MNEMONIC_POP && operand->type == ZYDIS_OPERAND_TYPE_REGISTER;
        if (!leaves && !pops)
            break;
        shape.size += WORD;
        if (shape.saved_at || (pops && operand->reg.value == ZYDIS_REGISTER_RBP))
            shape.saved_at += WORD;
        if (leaves)
            return shape;
        address += instruction.decoded.length;
    }
    return (struct frame_shape){0};
}

static void add_run(struct frame_shapes *shapes, struct shape_run run)
{
    struct shape_run *last = shapes->runs.count ? vector_last(&shapes->runs) : NULL;
    if (last && last->end == run.start && last->shape.size == run.shape.size &&
        last->shape.saved_at == run.shape.saved_at && last->shape.is_linked == run.shape.is_linked)
        last->end = run.end;
    else
        vector_push(&shapes->runs, run);
}

static void note_shape(const struct search *search, const struct path *path,
                       const struct instruction *instruction)
{
    struct shape_survey *survey = search->survey;
    struct shape_run run = {path->address - instruction->decoded.length, path->address,
                            shape_of(path)};
    /*
     * Code that replaces a method on the stack (.NET's OSR) ends by releasing that method's frame
     * too. The stack pointer is then above where it began, and the way there says nothing.
     */
    struct value stack = path->registers[X86_RSP];
    if (is_at_start(stack, X86_RSP) && stack.offset > 0)
        run.shape = shape_of_epilogue(search->place, run.start);
    if (survey->is_guessing) {
        /* An exception handler loads the frame pointer, which a case would not. */
        if (run.shape.is_linked || !run.shape.saved_at || !shape_of(&survey->at_switch).is_linked)
            add_run(survey->shapes, run);
        return;
    }
    add_run(survey->shapes, run);
    if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_JMP && !destination(path, instruction) &&
        run.shape.size > depth_of(survey->at_switch.registers[X86_RSP]))
        survey->at_switch = *path;
}

/* Runs one path, queueing its branches. True if it arrives at the goal. */
static bool follow(struct search *search, struct path *path)
{
    struct instruction instruction;
    while (path->address != search->goal) {
        if (--*search->budget < 0 || !is_uncovered(search, path->address) ||
            map_insert(&search->visited, path->address)->number++ ||
            !x86_decode(search->place, path->address, &instruction))
            return false;
        path->address += instruction.decoded.length;
        if (search->survey)
            note_shape(search, path, &instruction);
        uint64_t target = destination(path, &instruction);
        switch (instruction.decoded.mnemonic) {
        case ZYDIS_MNEMONIC_RET:
            return !search->goal;
        case ZYDIS_MNEMONIC_JMP:
            if (target && is_uncovered(search, target)) {
                path->address = target;
                break;
            }
            if (search->place->tail_calls != TAIL_CALLS_OUTWARD)
                return search->place->tail_calls == TAIL_CALLS_INDIRECT && !target;
            /* A tail call is as good as a return. A jump by register may be a switch instead. */
            return !search->goal &&
                   (target || (instruction.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                               instruction.operands[0].mem.base == ZYDIS_REGISTER_RIP));
        case ZYDIS_MNEMONIC_HLT:
        case ZYDIS_MNEMONIC_UD2:
        case ZYDIS_MNEMONIC_INT3:
            return false;
        default:
            x86_path_execute(path, &instruction);
            if (instruction.decoded.meta.category == ZYDIS_CATEGORY_COND_BR && target)
                fork_path(search, path, target);
        }
    }
    return true;
}

static bool find_path(struct search *search, struct path *path);

/*
 * After a call that never returns, a path runs on into the next function, and meets that one's
 * return with the stack as it was at the call. A real function shows the same only when it calls
 * a local function without aligning the stack, and then the callee can be seen to return.
 */
static bool is_own_return(const struct search *search, const struct path *path)
{
    struct value stack = path->registers[X86_RSP];
    if (stack.kind == UNKNOWN ||
        (stack.kind == COMPUTED && stack.base == X86_RSP && stack.offset < 0))
        return false;
    for (size_t i = 0; i < path->callee_count && same_address(stack, path->call_level); i++) {
        CLEANUP(search_free)
        struct search inner = {
            .place = search->place, .budget = search->budget, .depth = search->depth + 1};
        struct path callee = x86_path_from(path->callees[i]);
        if (inner.depth > CALLEE_DEPTH_MAX || !find_path(&inner, &callee))
            return false;
    }
    return true;
}

/* Takes the start in `path`, and leaves there the state at the goal. */
static bool find_path(struct search *search, struct path *path)
{
    vector_push(&search->pending, *path);
    while (search->pending.count) {
        *path = search->pending.items[--search->pending.count];
        if (follow(search, path) && (search->goal || is_own_return(search, path)))
            return true;
    }
    return false;
}

static struct rule rule_for(struct value value)
{
    if (value.kind == UNKNOWN || value.addend)
        return rule_of(RULE_UNDEFINED, 0, 0);
    return rule_of(value.kind == LOADED ? RULE_STORED : RULE_VALUE, (unsigned)value.base,
                   value.offset);
}

bool x86_flow_to_return(const struct code_place *place, struct rule_set *rules)
{
    int budget = INSTRUCTIONS_MAX;
    struct path path = x86_path_from(place->address);
    if (place->is_return)
        x86_path_note_call(&path, x86_callee_before(place->code, place->address));
    CLEANUP(search_free) struct search search = {.place = place, .budget = &budget};
    if (!find_path(&search, &path))
        return false;

    struct value cfa = plus(path.registers[X86_RSP], WORD);
    *rules = (struct rule_set){.cfa_addend = (int32_t)cfa.addend, .return_register = X86_RIP};
    cfa.addend = 0;
    rules->cfa = rule_for(cfa);
    rules->registers[X86_RIP] = rule_of(RULE_STORED, BASE_CFA, -WORD);
    for (int number = 0; number < NO_REGISTER; number++)
        if (X86_PRESERVED >> number & 1)
            rules->registers[number] = rule_for(path.registers[number]);
    return true;
}

bool x86_flow_keeps_frame_pointer(const struct code_place *place, uint64_t start)
{
    int budget = INSTRUCTIONS_MAX;
    struct path path = x86_path_from(start);
    struct value pushed = plus(path.registers[X86_RSP], -WORD);
    CLEANUP(search_free)
    struct search search = {.place = place, .goal = place->address, .budget = &budget};
    return find_path(&search, &path) && same_address(path.registers[X86_RBP], pushed);
}

struct frame_shape x86_flow_unlinked_shape(const struct code_place *place)
{
    struct path path = x86_path_from(place->address);
    const struct value *pointer = &path.registers[X86_RBP];
    const struct value *stack = &path.registers[X86_RSP];
    struct value link = {0}; /* a short function may have unlinked its frame again by the end */
    struct instruction instruction;
    for (int i = 0; i < LINKING_INSTRUCTIONS_MAX && x86_decode(place, path.address, &instruction);
         i++) {
        ZydisInstructionCategory category = instruction.decoded.meta.category;
        if (category == ZYDIS_CATEGORY_RET && is_at_start(*pointer, X86_RBP) && !pointer->offset &&
            is_at_start(*stack, X86_RSP) && stack->offset >= 0)
            return (struct frame_shape){.size = (uint32_t)(stack->offset + WORD)};
        if (category == ZYDIS_CATEGORY_RET || category == ZYDIS_CATEGORY_CALL ||
            category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_INTERRUPT)
            break;
        path.address += instruction.decoded.length;
        x86_path_execute(&path, &instruction);
        link = pointer->kind == COMPUTED && (pointer->base == X86_RSP || pointer->offset) ? *pointer
                                                                                          : link;
    }
    struct frame_shape shape = {.size = (uint32_t)(link.offset + 2 * (int64_t)WORD)};
    if (is_at_start(link, X86_RSP) && link.offset >= -WORD)
        return shape;
    /* HotSpot links in two steps: mov %rsp, %rbp; add $N, %rbp. */
    struct cursor before = cursor_at(&place->code, place->address - 3 - place->code.origin);
    shape.saved_at = 2 * WORD;
    return cursor_unsigned(&before, 3) == 0xec8b48 && is_at_start(link, X86_RBP) && link.offset > 0
               ? shape
               : (struct frame_shape){0};
}

void x86_flow_find_shapes(struct cursor code, struct frame_shapes *shapes)
{
    int budget = INSTRUCTIONS_MAX;
    struct code_place place = {.code = code, .uncovered = {code.origin, code.origin + code.size}};
    struct shape_survey survey = {.shapes = shapes};
    CLEANUP(search_free)
    struct search search = {
        .place = &place, .goal = UINT64_MAX, .budget = &budget, .survey = &survey};
    struct path path = x86_path_from(code.origin);
    find_path(&search, &path);
    survey.is_guessing = survey.at_switch.address;
    struct instruction instruction;
    for (uint64_t address = code.origin;
         survey.is_guessing && budget > 0 && x86_decode(&place, address, &instruction);
         address += instruction.decoded.length)
        if (!map_find(&search.visited, address)) {
            path = survey.at_switch;
            path.address = address;
            find_path(&search, &path);
        }
    vector_sort_by(&shapes->runs, start);
}

#include "unwind/x86_64_flow.h"

#include "base/map.h"

#include <Zydis/Zydis.h>

enum {
    INSTRUCTIONS_MAX = 20000, /* for one question, callees included */
    PENDING_MAX = 512,
    SAVES_MAX = 12,
    CALLS_MAX = 4,
    CALLEE_DEPTH_MAX = 4,
    WORD = 8,
    NO_REGISTER = X86_RIP,
};

/* base + offset or, once loaded, the word there plus `addend`. The base is as at the start. */
struct value {
    enum {
        UNKNOWN,
        COMPUTED,
        LOADED
    } kind;
    int base;
    int64_t offset, addend;
};

struct save {
    struct value address, value;
};

struct path {
    uint64_t address;
    struct value registers[NO_REGISTER + 1];
    struct save saves[SAVES_MAX]; /* what this path has written that a return could need */
    size_t save_count;
    /* The calls made with the least on the stack; 0 stands for an indirect one. */
    struct value call_level;
    uint64_t callees[CALLS_MAX];
    size_t callee_count;
};

struct instruction {
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* A search that notes the state at each instruction, and has no goal that it could reach. */
struct code_survey {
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
    struct code_survey *survey; /* or NULL */
};

static int register_number(ZydisRegister name)
{
    static const int legacy[] = {X86_RAX, X86_RCX, X86_RDX, X86_RBX,
                                 X86_RSP, X86_RBP, X86_RSI, X86_RDI};
    if (name < ZYDIS_REGISTER_RAX || name > ZYDIS_REGISTER_R15)
        return NO_REGISTER;
    int position = (int)(name - ZYDIS_REGISTER_RAX);
    return position < X86_R8 ? legacy[position] : position;
}

static struct value plus(struct value value, int64_t amount)
{
    *(value.kind == LOADED ? &value.addend : &value.offset) += amount;
    return value;
}

static bool same_address(struct value a, struct value b)
{
    return a.kind == COMPUTED && b.kind == COMPUTED && a.base == b.base && a.offset == b.offset;
}

static struct value load(const struct path *path, struct value address)
{
    for (size_t i = 0; i < path->save_count; i++)
        if (same_address(path->saves[i].address, address))
            return path->saves[i].value;
    address.kind = address.kind == COMPUTED ? LOADED : UNKNOWN;
    return address;
}

static void store(struct path *path, struct value address, struct value value)
{
    for (size_t i = 0; i < path->save_count; i++) {
        if (same_address(path->saves[i].address, address)) {
            path->saves[i].value = value;
            return;
        }
    }
    bool needed = value.kind == COMPUTED && (X86_PRESERVED | 1U << X86_RSP) >> value.base & 1;
    if (needed && address.kind == COMPUTED && path->save_count < SAVES_MAX)
        path->saves[path->save_count++] = (struct save){address, value};
}

static struct value address_of(const struct path *path, const ZydisDecodedOperand *operand)
{
    if (operand->mem.index != ZYDIS_REGISTER_NONE || operand->mem.segment == ZYDIS_REGISTER_FS ||
        register_number(operand->mem.base) == NO_REGISTER)
        return (struct value){0};
    return plus(path->registers[register_number(operand->mem.base)], operand->mem.disp.value);
}

static struct value read_operand(const struct path *path, const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == 64)
        return load(path, address_of(path, operand));
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
        register_number(operand->reg.value) != NO_REGISTER)
        return path->registers[register_number(operand->reg.value)];
    return (struct value){0};
}

static void write_operand(struct path *path, const ZydisDecodedOperand *operand, struct value value)
{
    if (operand->size != 64)
        value = (struct value){0};
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        store(path, address_of(path, operand), value);
    else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        path->registers[register_number(ZydisRegisterGetLargestEnclosing(
            ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value))] = value;
}

static struct value pop(struct path *path)
{
    struct value value = load(path, path->registers[X86_RSP]);
    path->registers[X86_RSP] = plus(path->registers[X86_RSP], WORD);
    return value;
}

static void note_call(struct path *path, uint64_t callee)
{
    struct value level = path->registers[X86_RSP];
    if (level.kind != COMPUTED)
        return;
    if (!path->callee_count || level.base != path->call_level.base ||
        level.offset > path->call_level.offset) {
        path->call_level = level;
        path->callee_count = 0;
    }
    if (same_address(level, path->call_level) && path->callee_count < CALLS_MAX)
        path->callees[path->callee_count++] = callee;
}

/* Where a direct call or jump leads, or 0. `path` is already past the instruction. */
static uint64_t destination(const struct path *path, const struct instruction *instruction)
{
    const ZydisDecodedOperand *operand = &instruction->operands[0];
    return operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? path->address + operand->imm.value.u : 0;
}

static void apply_effects(struct path *path, const struct instruction *instruction)
{
    const ZydisDecodedOperand *first = &instruction->operands[0];
    const ZydisDecodedOperand *second = &instruction->operands[1];
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_MOV) {
        write_operand(path, first, read_operand(path, second));
    } else if (mnemonic == ZYDIS_MNEMONIC_LEA) {
        write_operand(path, first, address_of(path, second));
    } else if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
               second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        int64_t amount = second->imm.value.s;
        write_operand(
            path, first,
            plus(read_operand(path, first), mnemonic == ZYDIS_MNEMONIC_ADD ? amount : -amount));
    } else if (instruction->decoded.meta.category == ZYDIS_CATEGORY_PUSH) {
        struct value value =
            mnemonic == ZYDIS_MNEMONIC_PUSH ? read_operand(path, first) : (struct value){0};
        path->registers[X86_RSP] = plus(path->registers[X86_RSP], -WORD);
        store(path, path->registers[X86_RSP], value);
    } else if (instruction->decoded.meta.category == ZYDIS_CATEGORY_POP) {
        struct value value = pop(path);
        if (mnemonic == ZYDIS_MNEMONIC_POP)
            write_operand(path, first, value);
    } else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        path->registers[X86_RSP] = path->registers[X86_RBP];
        path->registers[X86_RBP] = pop(path);
    } else if (mnemonic == ZYDIS_MNEMONIC_CALL) {
        note_call(path, destination(path, instruction));
        for (int number = 0; number < NO_REGISTER; number++)
            if (number != X86_RSP && !(X86_PRESERVED >> number & 1))
                path->registers[number] = (struct value){0};
    } else {
        for (int i = 0; i < instruction->decoded.operand_count; i++)
            if (instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
                write_operand(path, &instruction->operands[i], (struct value){0});
    }
}

static bool decode(const struct search *search, uint64_t address, struct instruction *instruction)
{
    struct cursor code = cursor_at(&search->place->code, address - search->place->code.origin);
    size_t size = min_u64(cursor_remaining(&code), ZYDIS_MAX_INSTRUCTION_LENGTH);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return size &&
           ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, cursor_bytes(&code, size), size,
                                               &instruction->decoded, instruction->operands));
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

static void note_shape(struct code_survey *survey, const struct path *path,
                       const struct instruction *instruction)
{
    struct shape_run run = {path->address - instruction->decoded.length, path->address,
                            shape_of(path)};
    if (survey->is_guessing) {
        /* An exception handler loads the frame pointer, which a case would not. */
        if (run.shape.is_linked || !run.shape.saved_at || !shape_of(&survey->at_switch).is_linked)
            frame_shapes_add(survey->shapes, run);
        return;
    }
    frame_shapes_add(survey->shapes, run);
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
            !decode(search, path->address, &instruction))
            return false;
        path->address += instruction.decoded.length;
        if (search->survey)
            note_shape(search->survey, path, &instruction);
        uint64_t target = destination(path, &instruction);
        switch (instruction.decoded.mnemonic) {
        case ZYDIS_MNEMONIC_RET:
            return !search->goal;
        case ZYDIS_MNEMONIC_JMP:
            if (target && is_uncovered(search, target)) {
                path->address = target;
                break;
            }
            /* A tail call is as good as a return. A jump by register may be a switch instead. */
            return !search->goal &&
                   (target || (instruction.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                               instruction.operands[0].mem.base == ZYDIS_REGISTER_RIP));
        case ZYDIS_MNEMONIC_HLT:
        case ZYDIS_MNEMONIC_UD2:
        case ZYDIS_MNEMONIC_INT3:
            return false;
        default:
            apply_effects(path, &instruction);
            if (instruction.decoded.meta.category == ZYDIS_CATEGORY_COND_BR && target)
                fork_path(search, path, target);
        }
    }
    return true;
}

static struct path path_from(uint64_t address)
{
    struct path path = {.address = address};
    for (int number = 0; number < NO_REGISTER; number++)
        path.registers[number] = (struct value){.kind = COMPUTED, .base = number};
    return path;
}

static bool find_path(struct search search, struct path *path);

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
        struct search inner = {
            .place = search->place, .budget = search->budget, .depth = search->depth + 1};
        struct path callee = path_from(path->callees[i]);
        if (inner.depth > CALLEE_DEPTH_MAX || !find_path(inner, &callee))
            return false;
    }
    return true;
}

/* Takes the start in `path`, and leaves there the state at the goal. */
static bool find_path(struct search search, struct path *path)
{
    bool found = false;
    vector_push(&search.pending, *path);
    while (!found && search.pending.count) {
        *path = search.pending.items[--search.pending.count];
        found = follow(&search, path) && (search.goal || is_own_return(&search, path));
    }
    map_free(&search.visited);
    vector_free(&search.pending);
    return found;
}

static struct rule rule_for(struct value value)
{
    if (value.kind == UNKNOWN || value.addend)
        return rule_of(RULE_UNDEFINED, 0, 0);
    return rule_of(value.kind == LOADED ? RULE_STORED : RULE_VALUE, (unsigned)value.base,
                   value.offset);
}

/* The target of the direct call that ends at the place, or 0. */
static uint64_t callee_before(const struct code_place *place)
{
    struct cursor call = cursor_at(&place->code, place->address - 5 - place->code.origin);
    return cursor_u8(&call) == 0xe8 ? place->address + (uint64_t)cursor_signed(&call, 4) : 0;
}

bool x86_flow_to_return(const struct code_place *place, struct rule_set *rules)
{
    int budget = INSTRUCTIONS_MAX;
    struct path path = path_from(place->address);
    if (place->is_return)
        note_call(&path, callee_before(place));
    if (!find_path((struct search){.place = place, .budget = &budget}, &path))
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
    struct path path = path_from(start);
    struct value pushed = plus(path.registers[X86_RSP], -WORD);
    return find_path((struct search){.place = place, .goal = place->address, .budget = &budget},
                     &path) &&
           same_address(path.registers[X86_RBP], pushed);
}

static void survey_from(struct search *search, struct path path, uint64_t address)
{
    path.address = address;
    vector_push(&search->pending, path);
    while (search->pending.count) {
        path = search->pending.items[--search->pending.count];
        follow(search, &path);
    }
}

void x86_flow_find_shapes(struct cursor code, struct frame_shapes *shapes)
{
    int budget = INSTRUCTIONS_MAX;
    struct code_place place = {.code = code, .uncovered = {code.origin, code.origin + code.size}};
    struct code_survey survey = {.shapes = shapes};
    struct search search = {
        .place = &place, .goal = UINT64_MAX, .budget = &budget, .survey = &survey};
    survey_from(&search, path_from(0), code.origin);
    survey.is_guessing = survey.at_switch.address;
    struct instruction instruction;
    for (uint64_t address = code.origin;
         survey.is_guessing && budget > 0 && decode(&search, address, &instruction);
         address += instruction.decoded.length)
        if (!map_find(&search.visited, address))
            survey_from(&search, survey.at_switch, address);
    map_free(&search.visited);
    vector_free(&search.pending);
    frame_shapes_sort(shapes);
}

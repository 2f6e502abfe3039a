#include "unwind/arm/inference.h"

#include "base/map.h"
#include "unwind/arm/code_survey.h"

enum {
    INSTRUCTIONS_MAX = 20000,
    PENDING_MAX = 512,
    THREAD_START_INSTRUCTIONS = 8,
    CLONE_SIZE_MAX = 64,
};

/* How a path leaves the function, from the least certain to the most. */
enum ending {
    NO_ENDING,
    ENDS_IN_JUMP, /* through a register: a tail call, unless it is a switch */
    ENDS_IN_PROLOGUE,
    ENDS_IN_RETURN,
};

struct search {
    const struct code_place *place;
    struct map visited;
    VECTOR(struct path) pending;
    int budget;
    bool has_branched_away; /* perhaps into another function */
};

static void queue(struct search *search, const struct path *path)
{
    if (search->pending.count < PENDING_MAX)
        vector_push(&search->pending, *path);
}

/* Runs one path up to a call at most, queueing its branches. */
static enum ending follow(struct search *search, struct path *path)
{
    const struct architecture *architecture = search->place->architecture;
    while (--search->budget > 0 && !map_insert(&search->visited, path->address)->number++) {
        if (architecture->instructions->saves_link(search->place->code, path->address))
            return ENDS_IN_PROLOGUE;
        struct instruction instruction = path_decode(path, search->place);
        enum control control = instruction.control;
        if (instruction.is_conditional && control != CONTROL_NEXT) {
            struct path other = *path;
            path_skip(&other, &instruction);
            queue(search, &other);
        }
        path_execute(path, architecture, &instruction);
        if (control == CONTROL_RETURN || control == CONTROL_JUMP)
            return control == CONTROL_RETURN ? ENDS_IN_RETURN : ENDS_IN_JUMP;
        if (control == CONTROL_CALL || control == CONTROL_STOP)
            break;
        if (control == CONTROL_BRANCH || control == CONTROL_SWITCH) {
            search->has_branched_away |= !instruction.is_conditional;
            path->address = instruction.target;
            path->guarded = 0;
        }
    }
    return NO_ENDING;
}

static struct rule rule_for(struct value value)
{
    if (value.kind != VALUE_COMPUTED && value.kind != VALUE_LOADED)
        return rule_of(RULE_UNDEFINED, 0, 0);
    return rule_of(value.kind == VALUE_LOADED ? RULE_STORED : RULE_VALUE, value.base, value.offset);
}

/* The function of a prologue knows how much of the stack it has taken before that. */
static bool undo_preamble(const struct code_place *place, struct path *path, uint64_t *start)
{
    struct code_place prologue = *place;
    prologue.address = path->address;
    prologue.uncovered =
        (struct address_range){place->code.origin, place->code.origin + place->code.size};
    struct rule_set rules;
    unsigned stack = place->architecture->stack_pointer;
    if (code_survey_rules(&prologue, ADOPT_NOTHING, &rules) != REACHED || rules.cfa.base != stack ||
        path->state.registers[stack].kind != VALUE_COMPUTED ||
        __builtin_add_overflow(path->state.registers[stack].offset, rules.cfa.offset,
                               &path->state.registers[stack].offset))
        return false;
    *start = rules.function_start;
    return true;
}

/* What is left at the ending is the caller's state. */
static bool rules_at_ending(const struct search *search, struct path *path, enum ending ending,
                            struct rule_set *rules)
{
    const struct architecture *architecture = search->place->architecture;
    uint64_t start = 0;
    if (ending == ENDS_IN_PROLOGUE && !undo_preamble(search->place, path, &start))
        return false;
    const struct value *registers = path->state.registers;
    struct value stack = registers[architecture->stack_pointer];
    struct rule link = rule_for(registers[ending == ENDS_IN_RETURN ? architecture->program_counter
                                                                   : architecture->link_register]);
    if (link.kind == RULE_UNDEFINED || rule_for(stack).kind == RULE_UNDEFINED ||
        (is_relative_to(stack, architecture->stack_pointer) && stack.offset < 0))
        return false;
    if (rules->function_start || search->has_branched_away)
        start = rules->function_start;
    *rules = (struct rule_set){.cfa = rule_for(stack),
                               .return_register = architecture->link_register,
                               .function_start = start};
    rules->registers[architecture->link_register] = link;
    for (unsigned number = 0; number < architecture->register_count; number++)
        if (architecture->preserved_registers >> number & 1 &&
            !same_value(registers[number], first_value(number)))
            rules->registers[number] = rule_for(registers[number]);
    return true;
}

/* For a leaf function, and for the parts of others that come before or after their frame. */
static enum ending flow_to_ending(const struct code_place *place, struct rule_set *rules)
{
    struct search search = {.place = place, .budget = INSTRUCTIONS_MAX};
    struct path path = path_from(place->address);
    if (place->is_return)
        path.state.registers[place->architecture->link_register] =
            (struct value){.kind = VALUE_AFTER_CALL};
    queue(&search, &path);
    enum ending best = NO_ENDING;
    while (best != ENDS_IN_RETURN && search.pending.count) {
        path = search.pending.items[--search.pending.count];
        enum ending ending = follow(&search, &path);
        if (ending > best && rules_at_ending(&search, &path, ending, rules))
            best = ending;
    }
    map_free(&search.visited);
    vector_free(&search.pending);
    return best;
}

static bool find_rules(const struct code_place *place, struct rule_set *rules)
{
    enum coverage coverage = code_survey_rules(place, ADOPT_NOTHING, rules);
    if (coverage == REACHED || (coverage == REACHED_WITHOUT_RULES && !place->is_return))
        return coverage == REACHED;
    /* A call may never return. So what follows it counts only for want of a function. */
    if (place->is_return)
        return code_survey_rules(place, ADOPT_ANYTHING, rules) == REACHED ||
               flow_to_ending(place, rules) != NO_ENDING;
    enum ending ending = flow_to_ending(place, rules);
    if (ending >= ENDS_IN_PROLOGUE)
        return true;
    struct rule_set adopted;
    if (code_survey_rules(place, ending == ENDS_IN_JUMP ? ADOPT_CASES : ADOPT_ANYTHING, &adopted) !=
        REACHED)
        return ending == ENDS_IN_JUMP;
    *rules = adopted;
    return true;
}

static struct instruction instruction_at(const struct code_place *place, uint64_t address)
{
    return place->architecture->instructions->decode(place->code, address);
}

/* The constant that an instruction puts into the register for a system call's number, or -1. */
static int32_t call_number_in(const struct code_place *place, const struct instruction *instruction)
{
    const struct assignment *assignment = &instruction->assignment;
    return assignment->target == place->architecture->instructions->system_call_register &&
                   assignment->source == NO_REGISTER
               ? assignment->amount
               : -1;
}

int32_t arm_system_call_at(const struct code_place *place)
{
    /* A sample can be at either instruction or, from inside the kernel, after the second. */
    unsigned step = place->architecture->instructions->alignment;
    for (unsigned back = 0; back <= (place->is_return ? 0 : 8); back += step) {
        struct instruction first = instruction_at(place, place->address - back);
        int32_t number = call_number_in(place, &first);
        if (number < 0)
            continue;
        struct instruction second = instruction_at(place, place->address - back + first.size);
        if (second.control == CONTROL_SYSTEM_CALL && back <= first.size + second.size)
            return number;
    }
    return -1;
}

/* clone() calls a thread's function through a register, and then makes the exit system call. */
static bool starts_thread(const struct code_place *place, uint64_t address)
{
    bool has_called = false;
    int32_t number = -1;
    for (int i = 0; i < THREAD_START_INSTRUCTIONS; i++) {
        struct instruction instruction = instruction_at(place, address);
        address += instruction.size;
        if (instruction.control == CONTROL_CALL && !instruction.target && !has_called)
            has_called = true;
        else if (instruction.control != CONTROL_NEXT)
            return instruction.control == CONTROL_SYSTEM_CALL && has_called &&
                   number == place->architecture->instructions->exit_call;
        else if (call_number_in(place, &instruction) >= 0)
            number = instruction.assignment.amount;
    }
    return false;
}

/* Of the call or system call that ends at the place: Thumb has a short form of each. */
static uint64_t previous_address(const struct code_place *place)
{
    return place->address - (place->address & 1 ? 2 : 4);
}

bool arm_is_in_clone(const struct code_place *place)
{
    if (place->is_return ||
        instruction_at(place, previous_address(place)).control != CONTROL_SYSTEM_CALL)
        return false;
    for (uint64_t address = place->address; address < place->address + CLONE_SIZE_MAX;) {
        struct instruction instruction = instruction_at(place, address);
        if (instruction.control == CONTROL_SYSTEM_CALL)
            break;
        if (starts_thread(place, address))
            return true;
        address += instruction.size;
    }
    return false;
}

enum inference arm_infer_rules(const struct code_place *place, struct rule_set *rules)
{
    if (starts_thread(place, place->is_return ? previous_address(place) : place->address))
        return INFERRED_THREAD_START;
    return find_rules(place, rules) ? INFERRED_RULES : INFERRED_NOTHING;
}

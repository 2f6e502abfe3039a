#include "unwind/arm/function_map.h"

enum {
    FRAMES_MAX = 1024,
    PENDING_MAX = 4096,
    /* For all the work on one function, so that no file can keep us busy. */
    INSTRUCTIONS_MAX = 400000,
};

/* One for every two bytes. */
enum mark {
    UNSEEN,
    DATA,
    IN_DOUBT,
    FIRST_FRAME, /* and on, by position in `frames` */
};

struct function_map {
    uint64_t start, end; /* without the Thumb bit */
    bool is_exact;
    VECTOR(uint16_t) marks;
    VECTOR(struct path_state) frames;
    uint16_t body;     /* the mark at which it calls out or jumps through a register, if it does */
    bool has_cases;    /* it does the latter */
    bool stack_varies; /* so only the frame pointer can be relied on */
    uint64_t reach;    /* the end of the last instruction that was taken in */
    unsigned returns, false_returns;
    int budget;
};

typedef VECTOR(struct path) path_list;

struct exploration {
    struct function_map *map;
    const struct code_place *place;
    const struct architecture *architecture;
    path_list branches, after_calls;
    VECTOR(uint32_t) journal; /* the marks that were set, in order */
    uint64_t known_reach;
    bool met_known_code; /* or a true return */
};

static uint16_t mark_at(const struct function_map *map, uint64_t address)
{
    uint64_t position = (address - map->start) / 2;
    return position < map->marks.count ? map->marks.items[position] : UNSEEN;
}

static bool is_inside(const struct function_map *map, uint64_t address)
{
    return address >= map->start && address < map->end;
}

static void set_marks(struct exploration *work, uint64_t address, unsigned size, uint16_t mark)
{
    struct function_map *map = work->map;
    for (uint64_t end = address + size; address < end && is_inside(map, address); address += 2) {
        size_t position = (size_t)(address - map->start) / 2;
        if (position >= map->marks.count)
            vector_resize(&map->marks, position + 1);
        if (map->marks.items[position] == UNSEEN) {
            map->marks.items[position] = mark;
            vector_push(&work->journal, (uint32_t)position);
        }
    }
}

/* Keeps the stack pointer, the frame pointers, and wherever the return address is. */
static struct path_state frame_of(const struct architecture *architecture,
                                  const struct path_state *state)
{
    struct path_state frame = {.saved = state->saved};
    memcpy(frame.slots, state->slots, sizeof frame.slots);
    uint64_t pointers =
        architecture->instructions->frame_registers | UINT64_C(1) << architecture->stack_pointer;
    for (unsigned number = 0; number < architecture->register_count; number++) {
        struct value value = state->registers[number];
        if ((pointers >> number & 1 && is_relative_to(value, architecture->stack_pointer)) ||
            (same_value(value, first_value(architecture->link_register)) &&
             !(state->saved >> architecture->link_register & 1)))
            frame.registers[number] = value;
    }
    return frame;
}

static uint16_t mark_of(struct exploration *work, const struct path *path, uint16_t likely)
{
    struct function_map *map = work->map;
    struct path_state frame = frame_of(work->architecture, &path->state);
    if (likely >= FIRST_FRAME &&
        !memcmp(&frame, &map->frames.items[likely - FIRST_FRAME], sizeof frame))
        return likely;
    for (size_t i = map->frames.count; i-- > 0; map->budget--)
        if (!memcmp(&frame, &map->frames.items[i], sizeof frame))
            return (uint16_t)(FIRST_FRAME + i);
    if (map->frames.count == FRAMES_MAX)
        return IN_DOUBT;
    vector_push(&map->frames, frame);
    return (uint16_t)(FIRST_FRAME + map->frames.count - 1);
}

/* NO_REGISTER if there is none. */
static unsigned frame_pointer_of(const struct architecture *architecture,
                                 const struct path_state *state)
{
    for (uint64_t rest = architecture->instructions->frame_registers; rest; rest &= rest - 1)
        if (is_relative_to(state->registers[__builtin_ctzll(rest)], architecture->stack_pointer))
            return (unsigned)__builtin_ctzll(rest);
    return NO_REGISTER;
}

/* Whether a path can go on into code that has this mark. */
static bool agrees(struct exploration *work, const struct path *path, uint16_t mark)
{
    if (mark < FIRST_FRAME)
        return true;
    const struct value *known = work->map->frames.items[mark - FIRST_FRAME].registers;
    const struct value *own = path->state.registers;
    unsigned stack = work->architecture->stack_pointer;
    unsigned frame = frame_pointer_of(work->architecture, &path->state);
    if (same_value(known[stack], own[stack]))
        return true;
    bool shares_frame_pointer = same_value(known[frame], own[frame]);
    work->map->stack_varies |= shares_frame_pointer;
    return shares_frame_pointer;
}

static bool has_no_frame(const struct architecture *architecture, const struct path_state *state)
{
    unsigned stack = architecture->stack_pointer;
    for (uint64_t rest = architecture->preserved_registers; rest; rest &= rest - 1) {
        unsigned number = (unsigned)__builtin_ctzll(rest);
        if (!same_value(state->registers[number], first_value(number)))
            return false;
    }
    return same_value(state->registers[stack], first_value(stack));
}

static bool is_tail_call(const struct architecture *architecture, const struct path_state *state)
{
    unsigned link = architecture->link_register;
    return same_value(state->registers[link], first_value(link)) &&
           has_no_frame(architecture, state);
}

static void note_return(struct exploration *work)
{
    work->map->returns++;
    work->met_known_code = true;
}

static void queue(path_list *list, const struct path *path)
{
    if (list->count < PENDING_MAX)
        vector_push(list, *path);
}

static void note_body(struct exploration *work, uint16_t mark)
{
    struct function_map *map = work->map;
    if (!map->body && mark >= FIRST_FRAME &&
        map->frames.items[mark - FIRST_FRAME].saved >> work->architecture->link_register & 1)
        map->body = mark;
}

static bool is_another_prologue(const struct exploration *work, const struct path *path)
{
    unsigned link = work->architecture->link_register;
    return !same_value(path->state.registers[link], first_value(link)) &&
           work->architecture->instructions->saves_link(work->place->code, path->address);
}

/* `path` has executed the instruction. False if that contradicts the frame. */
static bool leave(struct exploration *work, struct path *path,
                  const struct instruction *instruction, uint16_t mark)
{
    const struct architecture *architecture = work->architecture;
    const struct path_state *state = &path->state;
    enum control control = instruction->control;
    if (control == CONTROL_RETURN) {
        bool is_true = has_no_frame(architecture, state) &&
                       same_value(state->registers[architecture->program_counter],
                                  first_value(architecture->link_register));
        if (is_true)
            note_return(work);
        work->map->false_returns += !is_true && instruction->transfer.count;
        return is_true;
    }
    if (control == CONTROL_CALL) {
        note_body(work, mark);
        queue(&work->after_calls, path);
        return true;
    }
    bool may_stay =
        control == CONTROL_SWITCH || (control == CONTROL_BRANCH && work->map->is_exact &&
                                      is_inside(work->map, instruction->target));
    if (!may_stay && is_tail_call(architecture, state)) {
        note_return(work);
        return true;
    }
    if (control != CONTROL_BRANCH) {
        note_body(work, mark);
        work->map->has_cases = true;
    }
    path->address = instruction->target;
    path->guarded = 0;
    /* A case that cannot happen may be given the address of the next function. */
    if (is_inside(work->map, path->address) && !is_another_prologue(work, path))
        queue(&work->branches, path);
    return control == CONTROL_BRANCH || !(state->saved >> architecture->link_register & 1) ||
           agrees(work, path, work->map->body);
}

/* Runs one path, queueing those that part from it. False if it contradicts the frame. */
static bool follow(struct exploration *work, struct path path)
{
    struct function_map *map = work->map;
    const struct architecture *architecture = work->architecture;
    for (uint16_t mark = UNSEEN; is_inside(map, path.address);) {
        uint16_t known = mark_at(map, path.address);
        if (known != UNSEEN) {
            work->met_known_code |= known != DATA && path.address < work->known_reach;
            return agrees(work, &path, known);
        }
        if (--map->budget < 0 || is_another_prologue(work, &path))
            return false;
        struct instruction instruction = path_decode(&path, work->place);
        mark = mark_of(work, &path, mark);
        set_marks(work, without_thumb_bit(path.address), instruction.size,
                  path.is_in_doubt && instruction.is_conditional ? IN_DOUBT : mark);
        set_marks(work, instruction.data_address, instruction.data_size, DATA);
        map->stack_varies |=
            path.state.registers[architecture->stack_pointer].kind != VALUE_COMPUTED;
        if (instruction.control == CONTROL_NEXT || instruction.control == CONTROL_SYSTEM_CALL) {
            path_execute(&path, architecture, &instruction);
            continue;
        }
        struct path taken = path;
        path_execute(&taken, architecture, &instruction);
        if (instruction.control != CONTROL_STOP && !leave(work, &taken, &instruction, mark))
            return false;
        if (!instruction.is_conditional)
            break;
        path_skip(&path, &instruction);
    }
    return true;
}

static void undo_marks(struct exploration *work, size_t kept)
{
    while (work->journal.count > kept)
        work->map->marks.items[work->journal.items[--work->journal.count]] = UNSEEN;
}

/* Takes in all that a path reaches without passing a call, or else nothing. */
static bool try_stretch(struct exploration *work, const struct path *first)
{
    struct function_map *map = work->map;
    size_t marked = work->journal.count;
    size_t calls = work->after_calls.count;
    const struct function_map before = *map;
    bool had_met = work->met_known_code;
    bool holds = follow(work, *first);
    while (holds && work->branches.count)
        holds = follow(work, work->branches.items[--work->branches.count]);
    if (holds)
        return true;
    undo_marks(work, marked);
    work->branches.count = 0;
    work->after_calls.count = calls;
    work->met_known_code = had_met;
    map->returns = before.returns;
    map->body = before.body;
    map->has_cases = before.has_cases;
    map->stack_varies = before.stack_varies;
    return false;
}

/* In the order of the code, since constants follow the instructions that show them to be such. */
static struct path take_lowest(path_list *list)
{
    struct path *lowest = list->items;
    vector_for_each (path, list)
        if (path->address < lowest->address)
            lowest = path;
    struct path taken = *lowest;
    *lowest = list->items[--list->count];
    return taken;
}

/* With `needs_proof`, the code is kept only if it returns or leads to code that was known. */
static bool explore(struct function_map *map, const struct code_place *place,
                    const struct path *first, bool needs_proof)
{
    struct exploration work = {map, place, place->architecture, .known_reach = map->reach};
    bool holds = try_stretch(&work, first);
    while (work.after_calls.count) {
        struct path path = take_lowest(&work.after_calls);
        try_stretch(&work, &path);
    }
    holds = holds && (work.met_known_code || !needs_proof) && map->budget >= 0;
    if (!holds)
        undo_marks(&work, 0);
    vector_for_each (position, &work.journal)
        if (map->marks.items[*position] != DATA)
            map->reach = max_u64(map->reach, map->start + 2 * (*position + UINT64_C(1)));
    vector_free(&work.branches);
    vector_free(&work.after_calls);
    vector_free(&work.journal);
    return holds;
}

struct function_map *function_map_new(const struct code_place *place, uint64_t start, uint64_t end,
                                      bool is_exact)
{
    struct function_map *map = allocate(1, sizeof *map);
    *map = (struct function_map){.start = without_thumb_bit(start),
                                 .end = end,
                                 .is_exact = is_exact,
                                 .budget = INSTRUCTIONS_MAX};
    struct path path = path_from(start);
    if (!explore(map, place, &path, false) || (map->false_returns && !map->returns)) {
        map->end = map->start;
        map->returns = 0;
        vector_free(&map->marks);
        vector_free(&map->frames);
    }
    return map;
}

void function_map_free(struct function_map *map)
{
    vector_free(&map->marks);
    vector_free(&map->frames);
    free(map);
}

bool function_map_is_proven(const struct function_map *map)
{
    return map->returns;
}

static bool is_among_code(const struct function_map *map, uint64_t address)
{
    return map->is_exact || address < map->reach;
}

/*
 * Compilers reach such code with the frame of the function's body. The mark is that of the place.
 */
static uint16_t adopt(struct function_map *map, const struct code_place *place)
{
    const struct path_state *body = &map->frames.items[map->body - FIRST_FRAME];
    struct path path = {.address = place->address, .state = *body};
    for (unsigned number = 0; number < NO_REGISTER; number++)
        if ((place->architecture->preserved_registers & ~body->saved) >> number & 1)
            path.state.registers[number] = first_value(number);
    if (place->is_return)
        return is_among_code(map, place->address) || explore(map, place, &path, true) ? map->body
                                                                                      : UNSEEN;
    explore(map, place, &path, !is_among_code(map, place->address));
    return mark_at(map, place->address);
}

static bool rules_of(const struct function_map *map, const struct code_place *place,
                     const struct path_state *frame, struct rule_set *rules)
{
    const struct architecture *architecture = place->architecture;
    unsigned link = architecture->link_register;
    unsigned base = map->stack_varies ? frame_pointer_of(architecture, frame) : NO_REGISTER;
    if (base == NO_REGISTER)
        base = architecture->stack_pointer;
    rules->return_register = (uint8_t)link;
    rules->cfa = rule_of(RULE_VALUE, base, -(int64_t)frame->registers[base].offset);
    /* A slot in the caller's frame shows that the start was guessed too late. */
    bool has_link = frame->saved >> link & 1 && frame->slots[link] < 0;
    for (unsigned number = 0; number < architecture->register_count; number++) {
        if (frame->saved >> number & 1) {
            rules->registers[number] = rule_of(RULE_STORED, BASE_CFA, frame->slots[number]);
        } else if (!place->is_return && is_relative_to(frame->registers[number], link)) {
            rules->registers[link] = rule_of(RULE_VALUE, number, 0);
            has_link = true;
        }
    }
    return has_link && frame->registers[base].kind == VALUE_COMPUTED;
}

enum coverage function_map_rules(struct function_map *map, const struct code_place *place,
                                 enum adoption adoption, struct rule_set *rules)
{
    uint64_t inside = without_thumb_bit(place->address) - place->is_return;
    if (!is_inside(map, inside))
        return OUTSIDE;
    uint16_t mark = mark_at(map, inside);
    if (mark == UNSEEN && map->body && adoption >= (map->has_cases ? ADOPT_CASES : ADOPT_ANYTHING))
        mark = adopt(map, place);
    bool is_reached = mark != UNSEEN && mark != DATA;
    if (!is_reached && !is_among_code(map, inside))
        return OUTSIDE;
    *rules = (struct rule_set){.function_start = map->start};
    if (!is_reached)
        return NOT_REACHED;
    return mark != IN_DOUBT && rules_of(map, place, &map->frames.items[mark - FIRST_FRAME], rules)
               ? REACHED
               : REACHED_WITHOUT_RULES;
}

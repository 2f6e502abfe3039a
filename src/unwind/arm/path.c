#include "unwind/arm/path.h"

struct path path_from(uint64_t address)
{
    struct path path = {.address = address};
    for (unsigned number = 0; number < NO_REGISTER; number++)
        path.state.registers[number] = first_value(number);
    return path;
}

static struct value plus(struct value value, int64_t amount)
{
    int64_t sum = value.offset + amount;
    bool has_offset = value.kind == VALUE_CONSTANT || value.kind == VALUE_COMPUTED;
    if (amount && (!has_offset || sum != (int32_t)sum))
        return (struct value){0};
    value.offset = (int32_t)sum;
    return value;
}

static struct value assigned_value(const struct path_state *state,
                                   const struct assignment *assignment)
{
    struct value value = assignment->source == NO_REGISTER ? (struct value){.kind = VALUE_CONSTANT}
                                                           : state->registers[assignment->source];
    if (assignment->index == NO_REGISTER)
        return plus(value, assignment->amount);
    struct value index = state->registers[assignment->index];
    if (index.kind != VALUE_CONSTANT)
        return (struct value){0};
    return plus(value, assignment->subtracts_index ? -(int64_t)index.offset : index.offset);
}

/* The register whose first value is in a slot, or NO_REGISTER. */
static unsigned owner_of(const struct path_state *state, int32_t slot)
{
    for (uint64_t rest = state->saved; rest; rest &= rest - 1)
        if (state->slots[__builtin_ctzll(rest)] == slot)
            return (unsigned)__builtin_ctzll(rest);
    return NO_REGISTER;
}

static void release(struct path_state *state, unsigned number)
{
    state->saved &= ~(UINT64_C(1) << number);
    state->slots[number] = 0;
}

static struct value load(const struct path_state *state, const struct architecture *architecture,
                         struct value address)
{
    if (is_relative_to(address, architecture->stack_pointer)) {
        unsigned owner = owner_of(state, address.offset);
        if (owner != NO_REGISTER)
            return first_value(owner);
        if (address.offset < 0)
            return (struct value){0};
    }
    address.kind = address.kind == VALUE_COMPUTED ? VALUE_LOADED : VALUE_UNKNOWN;
    return address.kind == VALUE_LOADED ? address : (struct value){0};
}

static void store(struct path_state *state, const struct architecture *architecture,
                  struct value address, struct value value)
{
    if (!is_relative_to(address, architecture->stack_pointer))
        return;
    release(state, owner_of(state, address.offset));
    uint64_t link_bit = UINT64_C(1) << architecture->link_register;
    uint64_t wanted = architecture->preserved_registers | link_bit;
    if (value.kind == VALUE_COMPUTED && !value.offset &&
        (wanted & ~state->saved) >> value.base & 1) {
        state->saved |= UINT64_C(1) << value.base;
        state->slots[value.base] = address.offset;
    }
}

static void apply_transfer(struct path_state *state, const struct architecture *architecture,
                           const struct transfer *moved)
{
    struct value address = plus(state->registers[moved->base], moved->offset);
    for (unsigned i = 0; i < moved->count; i++, address = plus(address, architecture->word_size)) {
        struct value *value = &state->registers[moved->registers[i]];
        if (moved->is_store)
            store(state, architecture, address, *value);
        else
            *value = load(state, architecture, address);
    }
}

/* A signal handler may overwrite what lies under the stack pointer. */
static void release_popped(struct path_state *state, struct value stack)
{
    for (uint64_t rest = state->saved; rest; rest &= rest - 1)
        if (state->slots[__builtin_ctzll(rest)] < stack.offset)
            release(state, (unsigned)__builtin_ctzll(rest));
}

static uint64_t written_registers(const struct instruction *instruction)
{
    uint64_t written = instruction->clobbered | UINT64_C(1) << instruction->assignment.target;
    for (unsigned i = 0; i < instruction->transfer.count && !instruction->transfer.is_store; i++)
        written |= UINT64_C(1) << instruction->transfer.registers[i];
    return written;
}

struct instruction path_decode(const struct path *path, const struct code_place *place)
{
    struct instruction instruction =
        place->architecture->instructions->decode(place->code, path->address);
    instruction.is_conditional |= path->guarded > 0;
    /* Once it is saved, the link register can serve for a switch like any other. */
    unsigned link = place->architecture->link_register;
    if (instruction.control == CONTROL_RETURN && !instruction.transfer.count &&
        path->state.saved >> link & 1 && path->state.registers[link].kind == VALUE_UNKNOWN)
        instruction.control = CONTROL_JUMP;
    /* It belongs to a conditional epilogue, which this path does not take. */
    if (path->is_in_doubt && instruction.is_conditional)
        return (struct instruction){
            .size = instruction.size, .is_conditional = true, .assignment.target = NO_REGISTER};
    return instruction;
}

void path_skip(struct path *path, const struct instruction *instruction)
{
    path->address += instruction->size;
    path->guarded =
        instruction->guarded ? instruction->guarded : path->guarded - (path->guarded > 0);
    path->is_in_doubt &= instruction->is_conditional || instruction->guarded;
}

static void forget(struct path_state *state, uint64_t registers)
{
    for (; registers; registers &= registers - 1)
        state->registers[__builtin_ctzll(registers)] = (struct value){0};
}

void path_execute(struct path *path, const struct architecture *architecture,
                  const struct instruction *instruction)
{
    struct path_state *state = &path->state;
    uint64_t stack_bit = UINT64_C(1) << architecture->stack_pointer;
    uint64_t written = written_registers(instruction);
    path_skip(path, instruction);
    state->registers[architecture->program_counter] = state->registers[NO_REGISTER] =
        (struct value){0};
    if (instruction->is_conditional && instruction->control == CONTROL_NEXT) {
        path->is_in_doubt |= (written & stack_bit) != 0;
        forget(state, written & stack_bit ? 0 : written);
        return;
    }
    struct value assigned = assigned_value(state, &instruction->assignment);
    apply_transfer(state, architecture, &instruction->transfer);
    state->registers[instruction->assignment.target] = assigned;
    forget(state, instruction->clobbered);
    if (instruction->control == CONTROL_CALL) {
        forget(state, ((UINT64_C(1) << architecture->register_count) - 1) &
                          ~(architecture->preserved_registers | stack_bit));
        state->registers[architecture->link_register].kind = VALUE_AFTER_CALL;
    }
    struct value stack = state->registers[architecture->stack_pointer];
    if (written & stack_bit && is_relative_to(stack, architecture->stack_pointer))
        release_popped(state, stack);
}

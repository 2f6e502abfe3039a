#include "unwind/x86/path.h"

struct path x86_path_from(uint64_t address)
{
    struct path path = {.address = address};
    for (int number = 0; number < NO_REGISTER; number++)
        path.registers[number] = (struct value){.kind = COMPUTED, .base = number};
    return path;
}

static int register_number(ZydisRegister name)
{
    static const int legacy[] = {X86_RAX, X86_RCX, X86_RDX, X86_RBX,
                                 X86_RSP, X86_RBP, X86_RSI, X86_RDI};
    if (name < ZYDIS_REGISTER_RAX || name > ZYDIS_REGISTER_R15)
        return NO_REGISTER;
    int position = (int)(name - ZYDIS_REGISTER_RAX);
    return position < X86_R8 ? legacy[position] : position;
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

void x86_path_note_call(struct path *path, uint64_t callee)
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

void x86_path_execute(struct path *path, const struct instruction *instruction)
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
        x86_path_note_call(path, destination(path, instruction));
        for (int number = 0; number < NO_REGISTER; number++)
            if (number != X86_RSP && !(X86_PRESERVED >> number & 1))
                path->registers[number] = (struct value){0};
    } else {
        for (int i = 0; i < instruction->decoded.operand_count; i++)
            if (instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
                write_operand(path, &instruction->operands[i], (struct value){0});
    }
}

bool x86_decode(const struct code_place *place, uint64_t address, struct instruction *instruction)
{
    struct cursor code = cursor_from(&place->code, address, ZYDIS_MAX_INSTRUCTION_LENGTH);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return code.size &&
           ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.bytes, code.size,
                                               &instruction->decoded, instruction->operands));
}

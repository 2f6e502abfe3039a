#include "unwind/dwarf/cfi_program.h"

#include <dwarf.h>

enum {
    REMEMBERED_MAX = 8,
    OPERAND_MASK = 0x3f, /* three instructions keep an operand in their low bits */
    NEGATE_RA_STATE_WITH_PC = 0x2c,
};

struct program {
    const struct cfi_entry *entry;
    struct cursor code;
    uint64_t location;
    struct rule_set *rules;
    struct rule_set initial;
    struct rule_set remembered[REMEMBERED_MAX];
    size_t remembered_count;
};

/* Rules for other registers, such as vector registers, are of no use for finding callers. */
static void set_rule(struct program *program, uint64_t number, struct rule rule)
{
    if (number < REGISTERS_MAX)
        program->rules->registers[number] = rule;
}

static void restore_rule(struct program *program, uint64_t number)
{
    if (number < REGISTERS_MAX)
        program->rules->registers[number] = program->initial.registers[number];
}

static int64_t read_scaled(struct program *program, bool is_signed)
{
    uint64_t factor =
        is_signed ? (uint64_t)cursor_sleb(&program->code) : cursor_uleb(&program->code);
    return (int64_t)(factor * (uint64_t)program->entry->data_alignment);
}

/* A number out of range becomes one that no register has. */
static uint8_t read_base(struct program *program)
{
    return (uint8_t)min_u64(cursor_uleb(&program->code), REGISTERS_MAX);
}

static struct rule read_expression(struct program *program, enum rule_kind kind)
{
    struct cursor bytes = cursor_slice(&program->code, cursor_uleb(&program->code));
    return (struct rule){
        .kind = (uint8_t)kind, .expression = bytes.bytes, .expression_size = (uint32_t)bytes.size};
}

/* The rest of an instruction that gives a rule for one register. */
static struct rule read_rule(struct program *program, uint8_t operation)
{
    switch (operation) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        return rule_of(RULE_STORED, BASE_CFA,
                       read_scaled(program, operation == DW_CFA_offset_extended_sf));
    case DW_CFA_GNU_negative_offset_extended:
        return rule_of(RULE_STORED, BASE_CFA, (int64_t)(0 - (uint64_t)read_scaled(program, false)));
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        return rule_of(RULE_VALUE, BASE_CFA,
                       read_scaled(program, operation == DW_CFA_val_offset_sf));
    case DW_CFA_register:
        return rule_of(RULE_VALUE, read_base(program), 0);
    case DW_CFA_expression:
        return read_expression(program, RULE_EXPRESSION_STORED);
    case DW_CFA_val_expression:
        return read_expression(program, RULE_EXPRESSION_VALUE);
    case DW_CFA_undefined:
        return rule_of(RULE_UNDEFINED, 0, 0);
    case DW_CFA_same_value:
        return rule_of(RULE_SAME, 0, 0);
    default:
        program->code.failed = true;
        return rule_of(RULE_UNDEFINED, 0, 0);
    }
}

static void define_cfa(struct program *program, uint8_t operation)
{
    struct rule *cfa = &program->rules->cfa;
    if (operation == DW_CFA_def_cfa_expression) {
        *cfa = read_expression(program, RULE_EXPRESSION_VALUE);
        return;
    }
    if (cfa->kind != RULE_VALUE)
        *cfa = rule_of(RULE_VALUE, REGISTERS_MAX, 0);
    if (operation != DW_CFA_def_cfa_offset && operation != DW_CFA_def_cfa_offset_sf)
        cfa->base = read_base(program);
    if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_offset)
        cfa->offset = (int64_t)cursor_uleb(&program->code);
    else if (operation != DW_CFA_def_cfa_register)
        cfa->offset = read_scaled(program, true);
}

static void execute(struct program *program, uint8_t operation)
{
    struct cursor *code = &program->code;
    const struct cfi_entry *entry = program->entry;
    switch (operation) {
    case DW_CFA_advance_loc ... DW_CFA_advance_loc + OPERAND_MASK:
        program->location += (operation & OPERAND_MASK) * entry->code_alignment;
        break;
    case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
        program->location += cursor_unsigned(code, (size_t)1 << (operation - DW_CFA_advance_loc1)) *
                             entry->code_alignment;
        break;
    case DW_CFA_set_loc:
        program->location = cfi_read_pointer(code, entry->pointer_encoding, entry->word_size);
        break;
    case DW_CFA_offset ... DW_CFA_offset + OPERAND_MASK:
        set_rule(program, operation & OPERAND_MASK, read_rule(program, DW_CFA_offset_extended));
        break;
    case DW_CFA_restore ... DW_CFA_restore + OPERAND_MASK:
        restore_rule(program, operation & OPERAND_MASK);
        break;
    case DW_CFA_restore_extended:
        restore_rule(program, cursor_uleb(code));
        break;
    case DW_CFA_remember_state:
        if (program->remembered_count < REMEMBERED_MAX)
            program->remembered[program->remembered_count++] = *program->rules;
        else
            code->failed = true;
        break;
    case DW_CFA_restore_state:
        if (program->remembered_count > 0)
            *program->rules = program->remembered[--program->remembered_count];
        else
            code->failed = true;
        break;
    case DW_CFA_def_cfa ... DW_CFA_def_cfa_expression:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_offset_sf:
        define_cfa(program, operation);
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb(code);
        break;
    case DW_CFA_nop:
    /* Whether a return address is signed shows in itself, where it is looked up. */
    case DW_CFA_AARCH64_negate_ra_state:
    case NEGATE_RA_STATE_WITH_PC:
        break;
    default: {
        uint64_t number = cursor_uleb(code);
        set_rule(program, number, read_rule(program, operation));
    }
    }
}

static bool run(struct program *program, struct cursor code, uint64_t address)
{
    program->code = code;
    while (cursor_remaining(&program->code) && program->location <= address)
        execute(program, cursor_u8(&program->code));
    return !program->code.failed;
}

bool cfi_program_run(const struct cfi_entry *entry, uint64_t address, struct rule_set *rules)
{
    if (entry->return_register >= REGISTERS_MAX)
        return false;
    *rules = (struct rule_set){.return_register = (uint8_t)entry->return_register,
                               .signal_frame = entry->signal_frame,
                               .function_start = entry->start};
    struct program program = {.entry = entry, .location = entry->start, .rules = rules};
    if (!run(&program, entry->initial_instructions, address))
        return false;
    program.initial = *rules;
    return run(&program, entry->instructions, address);
}

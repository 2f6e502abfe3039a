#include "unwind/arm/a64.h"
#include "unwind/arm/inference.h"
#include "unwind/dwarf/cfi_program.h"

#include <elf.h>

enum {
    CALL_RT_SIGRETURN = 139,
    /* Past the siginfo, and the start of the ucontext. */
    SIGNAL_FRAME_REGISTERS = 128 + 184,
};

static bool follows_call(struct cursor code, uint64_t address)
{
    return instructions_a64.decode(code, address - 4).control == CONTROL_CALL;
}

/* The vDSO of some kernels describes its trampoline, but gives only the frame record. */
static bool signal_return_rules(const struct code_place *place, struct rule_set *rules)
{
    if (arm_system_call_at(place) != CALL_RT_SIGRETURN)
        return false;
    *rules = signal_frame_rules(&architecture_aarch64, SIGNAL_FRAME_REGISTERS,
                                architecture_aarch64.perf_registers);
    return true;
}

/*
 * glibc's lazy binder describes, from its second instruction on, the link register that the PLT has
 * pushed for it. But it leaves that push out of its frame, as no other function does.
 */
static void correct_rules(const struct cfi_entry *entry, struct rule_set *rules)
{
    const int32_t pushed = 16;
    struct rule_set early;
    if (entry->signal_frame || !cfi_program_run(entry, entry->start + 4, &early))
        return;
    struct rule link = early.registers[A64_LINK];
    if (link.kind != RULE_STORED || link.offset != 8 || early.cfa.offset != 0 ||
        rules->cfa.kind != RULE_VALUE)
        return;
    rules->cfa_addend = pushed;
    for (struct rule *rule = rules->registers; rule < rules->registers + REGISTERS_MAX; rule++)
        if (rule->kind == RULE_STORED)
            rule->offset = (int64_t)((uint64_t)rule->offset - (uint64_t)pushed);
}

static const uint8_t perf_registers[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                         11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                         22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32};

const struct architecture architecture_aarch64 = {
    .name = "aarch64",
    .common_name = "aarch64",
    .machine = EM_AARCH64,
    .word_size = 8,
    .stack_pointer = A64_STACK_POINTER,
    .frame_pointer = A64_FRAME_POINTER,
    .program_counter = A64_PROGRAM_COUNTER,
    .result_register = 0,
    .preserved_registers = 0x7ffU << 19,
    .link_register = A64_LINK,
    .address_widths = (const uint8_t[]){52, 48, 47, 42, 39, 36, 0},
    .narrow = &architecture_arm,
    .perf_registers = perf_registers,
    .register_count = COUNT_OF(perf_registers),
    .instructions = &instructions_a64,
    .follows_call = follows_call,
    .signal_return_rules = signal_return_rules,
    .is_in_clone = arm_is_in_clone,
    .correct_rules = correct_rules,
    .infer_rules = arm_infer_rules,
};

#include "unwind/arm/a32.h"
#include "unwind/arm/inference.h"

#include <elf.h>

enum {
    CALL_SIGRETURN = 119,
    CALL_RT_SIGRETURN = 173,
    SIGINFO_SIZE = 128,
    CONTEXT_REGISTERS = 32,
};

static bool follows_call(struct cursor code, uint64_t address)
{
    for (unsigned size = address & 1 ? 2 : 4; size <= 4; size += 2) {
        struct instruction instruction = instructions_a32_and_thumb.decode(code, address - size);
        if (instruction.control == CONTROL_CALL && instruction.size == size)
            return true;
    }
    return false;
}

static bool signal_return_rules(const struct code_place *place, struct rule_set *rules)
{
    int32_t call = arm_system_call_at(place);
    if (call != CALL_SIGRETURN && call != CALL_RT_SIGRETURN)
        return false;
    int64_t offset = CONTEXT_REGISTERS + (call == CALL_RT_SIGRETURN ? SIGINFO_SIZE : 0);
    *rules = signal_frame_rules(&architecture_arm, offset, architecture_arm.perf_registers);
    return true;
}

static const uint8_t perf_registers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

const struct architecture architecture_arm = {
    .name = "arm",
    .common_name = "32-bit ARM",
    .machine = EM_ARM,
    .word_size = 4,
    .stack_pointer = A32_STACK_POINTER,
    .frame_pointer = A32_FRAME_POINTER,
    .program_counter = A32_PROGRAM_COUNTER,
    .result_register = 0,
    .preserved_registers = 0xffU << 4,
    .link_register = A32_LINK,
    .thumb_bit = 1,
    .perf_registers = perf_registers,
    .register_count = COUNT_OF(perf_registers),
    .instructions = &instructions_a32_and_thumb,
    .follows_call = follows_call,
    .signal_return_rules = signal_return_rules,
    .is_in_clone = arm_is_in_clone,
    .infer_rules = arm_infer_rules,
};

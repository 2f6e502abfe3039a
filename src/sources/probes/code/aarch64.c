#include "sources/probes/code/instruction.h"

#ifdef __aarch64__

#include "unwind/arm/instruction.h"

const unsigned return_slot_size = 0;

/* The kernel emulates branches. No probe moves, since the link register would not last. */
struct probe_instruction probe_instruction_at(struct cursor code, uint64_t address)
{
    static const uint8_t flows[] = {
        [CONTROL_CALL] = GOES_TO_CALLEE, [CONTROL_BRANCH] = GOES_AWAY,
        [CONTROL_JUMP] = GOES_AWAY,      [CONTROL_RETURN] = GOES_BACK,
        [CONTROL_SWITCH] = GOES_AWAY,    [CONTROL_STOP] = GOES_NOWHERE,
    };
    struct probe_instruction instruction = {.address = address};
    if (address % 4 || cursor_from(&code, address, 4).size < 4)
        return instruction;
    uint32_t word = word_at(code, address);
    struct instruction decoded = instructions_a64.decode(code, address);
    instruction.size = decoded.size;
    instruction.flow = decoded.is_conditional ? GOES_EITHER_WAY : flows[decoded.control];
    instruction.target = decoded.target;
    bool is_hint = (word & 0xfffff01f) == 0xd503201f;
    bool is_system = word >> 24 == 0xd4 || word >> 22 == 0x354;
    bool is_exclusive = (word & 0x3f000000) == 0x08000000;
    bool is_authenticated = (word & 0xfe000800) == 0xd6000800;
    bool reads_thread_pointer = (word & 0xffffffe0) == 0xd53bd040;
    instruction.is_padding = word == 0xd503201f;
    instruction.is_addition = (word & 0xff000000) == 0x8b000000;
    instruction.takes_probe = instruction.flow != GOES_NOWHERE && !is_exclusive &&
                              !is_authenticated && (is_hint || reads_thread_pointer || !is_system);
    instruction.is_emulated = instruction.flow != GOES_ON || (word & 0x1f000000) == 0x10000000;
    return instruction;
}

uint64_t apparent_target(struct cursor code, uint64_t address, bool *is_call, bool *is_short)
{
    uint32_t word = word_at(code, address);
    *is_call = word >> 31;
    *is_short = false;
    return (word & 0x7c000000) == 0x14000000
               ? address + (uint64_t)(4 * (int64_t)signed_bits_of(word, 0, 26))
               : 0;
}

bool follows_direct_call(struct cursor code, uint64_t address)
{
    bool is_call;
    return apparent_target(code, address - 4, &is_call, &(bool){0}) && is_call;
}

#endif

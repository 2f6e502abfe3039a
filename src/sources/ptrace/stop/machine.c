#include "sources/ptrace/stop/machine.h"

#include "abi/machine.h"
#include "process/task_memory.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

void machine_state_move(struct machine_state *state, uint64_t pc)
{
    state->registers.pc = pc;
    register_set(&state->registers, CAPTURE_PROGRAM_COUNTER, pc);
    register_set(&state->registers, CAPTURE_STACK_POINTER, state->stack_pointer);
}

#ifdef __x86_64__

enum {
    USER_CODE_SEGMENT_64 = 0x33,
    SYSTEM_CALL_INSTRUCTION = 0x050f,
};

/*
 * To make a call again, the kernel goes back to its instruction and puts its number where the
 * result was. The thread can stop once more before it leaves the kernel.
 */
static bool is_rewound(int32_t tid, const struct user_regs_struct *saved)
{
    uint16_t next = 0;
    return saved->rax == saved->orig_rax && (int64_t)saved->rax > 0 &&
           read_task_memory(tid, &next, sizeof next, saved->rip) && next == SYSTEM_CALL_INSTRUCTION;
}

bool machine_read_state(int32_t tid, struct machine_state *state)
{
    struct user_regs_struct saved;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &saved) != 0)
        return false;
    *state = (struct machine_state){
        .registers.pc = saved.rip,
        .stack_pointer = saved.rsp,
        .is_foreign = saved.cs != USER_CODE_SEGMENT_64,
        .thread_pointer = saved.fs_base,
        .call = {(long)saved.orig_rax,
                 {saved.rdi, saved.rsi, saved.rdx, saved.r10, saved.r8, saved.r9}},
        .result = is_rewound(tid, &saved) ? RESULT_RESTART_UNLESS_HANDLED : (int64_t)saved.rax,
    };
    if (state->is_foreign)
        state->call.number = NO_SYSTEM_CALL;
    const uint64_t by_dwarf_number[] = {saved.rax, saved.rdx, saved.rcx, saved.rbx, saved.rsi,
                                        saved.rdi, saved.rbp, saved.rsp, saved.r8,  saved.r9,
                                        saved.r10, saved.r11, saved.r12, saved.r13, saved.r14,
                                        saved.r15, saved.rip};
    for (unsigned number = 0; number < COUNT_OF(by_dwarf_number); number++)
        register_set(&state->registers, number, by_dwarf_number[number]);
    return true;
}

bool machine_write_call(int32_t tid, uint64_t pc, uint64_t stack_pointer,
                        const struct system_call *call, int64_t result)
{
    struct user_regs_struct saved;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &saved) != 0)
        return false;
    saved.rip = pc;
    saved.rsp = stack_pointer;
    saved.orig_rax = (uint64_t)call->number;
    saved.rax = (uint64_t)result;
    unsigned long long *const places[] = {&saved.rdi, &saved.rsi, &saved.rdx,
                                          &saved.r10, &saved.r8,  &saved.r9};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        *places[i] = call->arguments[i];
    return ptrace(PTRACE_SETREGS, tid, NULL, &saved) == 0;
}

#elif defined(__aarch64__)

#define SYSTEM_CALL_INSTRUCTION 0xd4000001

/* Returns the size that the kernel gave, or 0. */
static size_t read_register_set(int32_t tid, uintptr_t set, void *values, size_t size)
{
    struct iovec vector = {values, size};
    return ptrace(PTRACE_GETREGSET, tid, set, &vector) == 0 ? vector.iov_len : 0;
}

/* The kernel forgets a call before it stops, and has gone back to one that it will make again. */
static void find_call(int32_t tid, const struct user_regs_struct *saved,
                      struct machine_state *state)
{
    uint64_t around = (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, saved->pc - 4, NULL);
    bool has_ended = (uint32_t)around == SYSTEM_CALL_INSTRUCTION;
    if (!has_ended && around >> 32 != SYSTEM_CALL_INSTRUCTION)
        return;
    state->call.number = (long)saved->regs[8];
    memcpy(state->call.arguments, saved->regs, sizeof state->call.arguments);
    state->result = has_ended ? (int64_t)saved->regs[0] : 0;
}

bool machine_read_state(int32_t tid, struct machine_state *state)
{
    union {
        struct user_regs_struct wide;
        uint32_t narrow[16];
    } saved;
    size_t size = read_register_set(tid, NT_PRSTATUS, &saved, sizeof saved);
    if (!size)
        return false;
    *state =
        (struct machine_state){.is_foreign = size < sizeof saved, .call.number = NO_SYSTEM_CALL};
    if (state->is_foreign) {
        state->registers.pc = saved.narrow[15];
        return true;
    }
    for (unsigned number = 0; number < COUNT_OF(saved.wide.regs); number++)
        register_set(&state->registers, number, saved.wide.regs[number]);
    state->stack_pointer = saved.wide.sp;
    machine_state_move(state, saved.wide.pc);
    read_register_set(tid, NT_ARM_TLS, &state->thread_pointer, sizeof state->thread_pointer);
    find_call(tid, &saved.wide, state);
    return true;
}

#else

bool machine_read_state(int32_t tid, struct machine_state *state)
{
    (void)tid, (void)state;
    return false;
}

#endif

#if !MACHINE_MENDS_CALLS
bool machine_write_call(int32_t tid, uint64_t pc, uint64_t stack_pointer,
                        const struct system_call *call, int64_t result)
{
    (void)tid, (void)pc, (void)stack_pointer, (void)call, (void)result;
    return false;
}
#endif

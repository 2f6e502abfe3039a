#include "capture/observer/machine.h"

#include <sys/ptrace.h>
#include <sys/user.h>

#ifdef __x86_64__

enum {
    USER_CODE_SEGMENT_64 = 0x33,
    /* Results that the kernel acts on before it returns to the thread. */
    RESTART_ALWAYS = -513,
    RESTART_UNLESS_HANDLED = -514,
};

const bool machine_can_stop_threads = true;

bool machine_read_state(int32_t tid, struct machine_state *state)
{
    struct user_regs_struct saved;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &saved) != 0)
        return false;
    *state = (struct machine_state){
        .registers.pc = saved.rip,
        .is_foreign = saved.cs != USER_CODE_SEGMENT_64,
        .thread_pointer = saved.fs_base,
        .call = {(long)saved.orig_rax,
                 {saved.rdi, saved.rsi, saved.rdx, saved.r10, saved.r8, saved.r9}},
        .result = (int64_t)saved.rax,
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

bool machine_restart_call(int32_t tid, bool unless_handled)
{
    long result = unless_handled ? RESTART_UNLESS_HANDLED : RESTART_ALWAYS;
    return ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), result) == 0;
}

#else

const bool machine_can_stop_threads = false;

bool machine_read_state(int32_t tid, struct machine_state *state)
{
    (void)tid;
    (void)state;
    return false;
}

bool machine_restart_call(int32_t tid, bool unless_handled)
{
    (void)tid;
    (void)unless_handled;
    return false;
}

#endif

/* The part of the BPF program that depends on the architecture. */
#pragma once

#include "abi/probes.h"
#include "abi/python_walk_state.h"
#include "kernel_features.h"

#if defined(MACHINE_X86_64)

enum {
    USER_CODE_SEGMENT_64 = 0x33,
    UNWINDABLE_FLAGS = 0, /* those with which a stack is still worth copying */
};

/* Fills in the registers that the thread had in user space, and the flags that go with them. */
static __noinline void read_user_registers(struct task_struct *task, struct capture_record *capture)
{
    struct pt_regs saved;
    if (bpf_probe_read_kernel(&saved, sizeof saved, saved_registers(task)))
        return;
    uint64_t *registers = capture->registers;
    registers[0] = saved.rax;
    registers[1] = saved.rdx;
    registers[2] = saved.rcx;
    registers[3] = saved.rbx;
    registers[4] = saved.rsi;
    registers[5] = saved.rdi;
    registers[6] = saved.rbp;
    registers[7] = saved.rsp;
    registers[8] = saved.r8;
    registers[9] = saved.r9;
    registers[10] = saved.r10;
    registers[11] = saved.r11;
    registers[12] = saved.r12;
    registers[13] = saved.r13;
    registers[14] = saved.r14;
    registers[15] = saved.r15;
    registers[16] = saved.rip;
    /* The workers of io_uring belong to a process but never run its code. */
    if (saved.rip)
        capture->flags |= CAPTURE_HAS_USER;
    if ((uint16_t)saved.cs != USER_CODE_SEGMENT_64)
        capture->flags |= CAPTURE_FOREIGN_ABI;
}

/* Negative outside one. Field by field, since a copy of them all would take a third of the stack.
 */
static __always_inline int32_t system_call_number(struct task_struct *task)
{
    const struct pt_regs *saved = saved_registers(task);
    uint16_t segment;
    int32_t call;
    bpf_probe_read_kernel(&segment, sizeof segment, &saved->cs);
    bpf_probe_read_kernel(&call, sizeof call, &saved->orig_rax);
    return call >= 0 && segment != USER_CODE_SEGMENT_64 ? FOREIGN_SYSTEM_CALL : call;
}

static __always_inline const void *saved_argument(struct task_struct *task, unsigned position)
{
    const struct pt_regs *saved = saved_registers(task);
    const void *places[] = {&saved->rdi, &saved->rsi, &saved->rdx, &saved->r10, &saved->r8};
    return places[position];
}

static __always_inline uint64_t sampled_address(struct bpf_perf_event_data *context)
{
    return context->regs.rip;
}

static __always_inline uint64_t thread_pointer(struct task_struct *task)
{
    return KERNEL_FIELD(task, thread.fsbase);
}

/* What python_walk_begin() is to know the thread by. */
static __always_inline uint64_t python_thread_id(struct task_struct *task)
{
    return thread_pointer(task);
}

/* The context of a program on a uprobe. */
typedef struct pt_regs probe_registers;

enum {
    RETURN_SLOT_SIZE = 8,
};

#define probed_address(context) ((context)->rip)
#define probed_stack_pointer(context) ((context)->rsp)
#define probed_frame_pointer(context) ((context)->rbp)
#define probed_goroutine(context) ((context)->r14)

/* 0 if it cannot be read. */
static __always_inline uint64_t probed_return_address(probe_registers *context
                                                      __attribute__((unused)),
                                                      uint64_t frame)
{
    uint64_t address;
    bpf_probe_read_user(&address, sizeof address, (void *)(frame - RETURN_SLOT_SIZE));
    return address;
}

static __always_inline void read_kernel_arguments(const probe_registers *context, uint64_t *values)
{
    values[0] = context->rdi;
    values[1] = context->rsi;
    values[2] = context->rdx;
    values[3] = context->rcx;
    values[4] = context->r8;
    values[5] = context->r9;
}

#elif defined(MACHINE_AARCH64)

enum {
    STATE_IS_32_BIT = 0x10,
    A32_STACK_POINTER = 13,
    UNWINDABLE_FLAGS = CAPTURE_FOREIGN_ABI,
};

static __noinline void read_user_registers(struct task_struct *task, struct capture_record *capture)
{
    const struct user_pt_regs *saved = saved_registers(task);
    uint64_t state;
    if (bpf_probe_read_kernel(capture->registers, sizeof capture->registers, saved) ||
        bpf_probe_read_kernel(&state, sizeof state, &saved->pstate))
        return;
    if (capture->registers[CAPTURE_PROGRAM_COUNTER])
        capture->flags |= CAPTURE_HAS_USER;
    if (state & STATE_IS_32_BIT) {
        capture->flags |= CAPTURE_FOREIGN_ABI;
        capture->registers[CAPTURE_STACK_POINTER] = (uint32_t)capture->registers[A32_STACK_POINTER];
    }
}

/* How the kernel's own struct pt_regs begins. */
struct saved_call {
    struct user_pt_regs user;
    uint64_t first_argument;
    int32_t call;
};

static __always_inline int32_t system_call_number(struct task_struct *task)
{
    const struct saved_call *saved = saved_registers(task);
    uint64_t state;
    int32_t call;
    bpf_probe_read_kernel(&state, sizeof state, &saved->user.pstate);
    bpf_probe_read_kernel(&call, sizeof call, &saved->call);
    return call >= 0 && state & STATE_IS_32_BIT ? FOREIGN_SYSTEM_CALL : call;
}

static __always_inline const void *saved_argument(struct task_struct *task, unsigned position)
{
    const struct saved_call *saved = saved_registers(task);
    return position ? (const void *)&saved->user.regs[position] : &saved->first_argument;
}

static __always_inline uint64_t sampled_address(struct bpf_perf_event_data *context)
{
    return context->regs.pc;
}

/* A program sets the register itself. The kernel notes it only in a switch, a fork or a clone. */
static __always_inline uint64_t thread_pointer(struct task_struct *task)
{
    return KERNEL_FIELD(task, thread.uw.tp_value);
}

/* So after an exec the pointer can be the old program's for as long as the CPU is not given up. */
static __always_inline uint64_t python_thread_id(struct task_struct *task)
{
    struct signal_struct *shared = KERNEL_FIELD(task, signal);
    bool is_alone =
        !(KERNEL_FIELD(task, flags) & PF_FORKNOEXEC) && KERNEL_FIELD(shared, nr_threads) == 1;
    return is_alone ? PYTHON_ONLY_THREAD : thread_pointer(task);
}

typedef struct user_pt_regs probe_registers;

enum {
    RETURN_SLOT_SIZE = 0,
    UNSIGNED_ADDRESS_BITS = 48,
};

#define probed_address(context) ((context)->pc)
#define probed_stack_pointer(context) ((context)->sp)
#define probed_frame_pointer(context) ((context)->regs[29])
#define probed_goroutine(context) ((context)->regs[28])
#define probed_return_address(context, frame)                                                      \
    ((context)->regs[30] & ((UINT64_C(1) << UNSIGNED_ADDRESS_BITS) - 1))

static __always_inline void read_kernel_arguments(const probe_registers *context, uint64_t *values)
{
    bpf_probe_read_kernel(values, KERNEL_ARGUMENTS_MAX * sizeof *values, context);
}

#endif

/* `position` is a constant, from 0 to 4. */
static __always_inline uint64_t system_call_argument(struct task_struct *task, unsigned position)
{
    uint64_t value;
    bpf_probe_read_kernel(&value, sizeof value, saved_argument(task, position));
    return value;
}

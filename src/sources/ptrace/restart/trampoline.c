#include "sources/ptrace/restart/trampoline.h"

#include "abi/capture.h"
#include "base/seccomp_probe.h"
#include "process/task_memory.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum {
    CODE_SIZE = 128, /* it takes the end of a page */
    PAGE = 4096,
    CALL_INSTRUCTION_SIZE = 2,
};

uint64_t detour_address(const struct machine_state *state)
{
    return (state->stack_pointer - CAPTURE_RED_ZONE - sizeof(struct detour)) & ~(uint64_t)15;
}

#if MACHINE_MENDS_CALLS

/* It changes no flag, and of the registers only those that any system call does. */
__asm__(".pushsection .rodata\n"
        "detour_code:\n"
        "    syscall\n"
        "    cqto\n" /* an error adds nothing */
        "    mov %rdx, %rcx\n"
        "    jrcxz 1f\n"
        "    mov $0, %eax\n"
        "1:  mov (%rsp), %rcx\n"
        "    lea (%rax, %rcx), %rax\n"
        "    mov %rax, (%rsp)\n"
        "    mov 72(%rsp), %rcx\n"
        "    lea (%rax, %rcx), %rcx\n"
        "    jrcxz 2f\n"
        "    mov 32(%rsp), %rsi\n"
        "    mov 40(%rsp), %rdx\n"
        "    mov 24(%rsp), %rdi\n"
        "    mov 48(%rsp), %r10\n"
        "    mov 56(%rsp), %r8\n"
        "    mov 8(%rsp), %rcx\n"
        "    mov 16(%rsp), %rsp\n"
        "detour_last:\n"
        "    notrack jmp *%rcx\n"
        "2:  movq $1, 72(%rsp)\n"
        "    mov 80(%rsp), %rax\n"
        "    mov 88(%rsp), %rsi\n"
        "    mov 96(%rsp), %rdx\n"
        "    jmp detour_code\n"
        "    .org detour_code + 128\n"
        ".popsection");
extern const uint8_t detour_code[CODE_SIZE] __attribute__((visibility("hidden")));
extern const uint8_t detour_last[] __attribute__((visibility("hidden")));
_Static_assert(offsetof(struct detour, again_at) == 72, "the instructions have the offsets");

/* The kernel gives each process the same image as us, in whole pages. Gives 0 without room. */
static uint64_t find_room(int32_t tid)
{
    const Elf64_Ehdr *own = (const void *)getauxval(AT_SYSINFO_EHDR);
    uint64_t start = procfs_auxiliary_value(tid, AT_SYSINFO_EHDR);
    Elf64_Ehdr header;
    if (!own || read_task_memory(tid, &header, sizeof header, start) != sizeof header ||
        memcmp(&header, own, sizeof header) != 0)
        return 0;
    uint64_t used = header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize;
    uint64_t offset = (used + PAGE - 1) / PAGE * PAGE - CODE_SIZE;
    return offset >= used ? start + offset : 0;
}

/* The page becomes the process's own copy, as for a debugger's breakpoint. */
static bool place_code(int32_t tid, uint64_t address)
{
    uint64_t present[CODE_SIZE / sizeof(uint64_t)];
    uint64_t wanted[COUNT_OF(present)];
    memcpy(wanted, detour_code, CODE_SIZE);
    if (read_task_memory(tid, present, CODE_SIZE, address) != CODE_SIZE)
        return false;
    for (size_t i = 0; i < COUNT_OF(present); i++)
        if (present[i] != wanted[i] &&
            (present[i] || ptrace(PTRACE_POKETEXT, tid, address + i * 8, wanted[i]) != 0))
            return false;
    return true;
}

bool detour_begin(int32_t tid, const struct machine_state *state, const struct system_call *call,
                  struct detour *detour)
{
    detour->pc = state->registers.pc;
    detour->stack_pointer = state->stack_pointer;
    detour->number = (uint64_t)call->number;
    memcpy(detour->arguments, state->call.arguments, sizeof detour->arguments);
    uint64_t code = find_room(tid);
    uint64_t address = detour_address(state);
    struct iovec local = {detour, sizeof *detour};
    struct iovec remote = {(void *)address, sizeof *detour};
    return code && place_code(tid, code) && seccomp_spares(SYS_process_vm_writev) &&
           process_vm_writev(tid, &local, 1, &remote, 1, 0) == sizeof *detour &&
           machine_write_call(tid, code + CALL_INSTRUCTION_SIZE, address, call,
                              RESULT_RESTART_UNLESS_HANDLED);
}

bool detour_look_through(int32_t tid, uint64_t *pc, uint64_t *stack_pointer,
                         struct system_call *call, uint64_t *total)
{
    uint64_t start = *pc / CODE_SIZE * CODE_SIZE;
    uint8_t code[CODE_SIZE];
    if (start % PAGE != PAGE - CODE_SIZE ||
        read_task_memory(tid, code, CODE_SIZE, start) != CODE_SIZE ||
        memcmp(code, detour_code, CODE_SIZE) != 0)
        return false;
    struct detour detour;
    bool has_own_stack = *pc - start == (uintptr_t)detour_last - (uintptr_t)detour_code;
    uint64_t address =
        has_own_stack ? detour_address(&(struct machine_state){.stack_pointer = *stack_pointer})
                      : *stack_pointer;
    if (read_task_memory(tid, &detour, sizeof detour, address) != sizeof detour)
        return false;
    *pc = detour.pc;
    *stack_pointer = detour.stack_pointer;
    memcpy(call->arguments, detour.arguments, sizeof detour.arguments);
    *total = detour.total;
    return true;
}

#else

bool detour_begin(int32_t tid, const struct machine_state *state, const struct system_call *call,
                  struct detour *detour)
{
    (void)tid, (void)state, (void)call, (void)detour;
    return false;
}

// NOLINTBEGIN(readability-non-const-parameter): the other definition writes to them
bool detour_look_through(int32_t tid, uint64_t *pc, uint64_t *stack_pointer,
                         struct system_call *call, uint64_t *total)
{
    (void)tid, (void)pc, (void)stack_pointer, (void)call, (void)total;
    return false;
}
// NOLINTEND(readability-non-const-parameter)

#endif

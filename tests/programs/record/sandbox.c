/*
 * Runs a command with system calls refused, as a container does: sandbox [--strict] COMMAND...
 * With --fatal, it is killed for those of --strict, as under systemd.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REFUSE(number)                                                                             \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),                                             \
        BPF_STMT(BPF_RET | BPF_K, fatal ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM)

int main(int count, char **arguments)
{
    int fatal = count > 1 && strcmp(arguments[1], "--fatal") == 0;
    /* Older container runtimes also refuse these. */
    int strict = fatal || (count > 1 && strcmp(arguments[1], "--strict") == 0);
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        REFUSE(SYS_bpf),
        REFUSE(SYS_perf_event_open),
        REFUSE(strict ? SYS_process_vm_readv : SYS_bpf),
        REFUSE(strict ? SYS_ptrace : SYS_bpf),
        REFUSE(strict && !fatal ? SYS_openat2 : SYS_bpf),
        REFUSE(strict && !fatal ? SYS_close_range : SYS_bpf),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
        execvp(arguments[1 + strict], arguments + 1 + strict);
    return 126;
}

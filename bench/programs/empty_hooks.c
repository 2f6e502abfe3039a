/*
 * empty_hooks COMMAND...: the least that `record --wall` could cost it. The scheduler's tracepoints
 * get programs that return at once, and the command has a perf event for its first 25 ms.
 */
#define _GNU_SOURCE
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool hook(const char *tracepoint)
{
    const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                    {.code = BPF_JMP | BPF_EXIT}};
    static union bpf_attr load = {.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT, .insn_cnt = 2};
    load.insns = (uintptr_t)code;
    load.license = (uintptr_t) "";
    static union bpf_attr link;
    link.raw_tracepoint.name = (uintptr_t)tracepoint;
    link.raw_tracepoint.prog_fd = (uint32_t)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
    return syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &link, sizeof link) >= 0;
}

int main(int count, char **arguments)
{
    struct perf_event_attr dummy = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof dummy,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .inherit = true};
    int event = (int)syscall(SYS_perf_event_open, &dummy, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (count < 2 || event < 0 || !hook("sched_switch") || !hook("sched_wakeup") ||
        !(hook("sched_exit_tp") || hook("sys_exit"))) {
        perror("empty_hooks");
        return 1;
    }
    if (fork() == 0) {
        execv(arguments[1], arguments + 1);
        _exit(1);
    }
    usleep(25000);
    close(event);
    int status = 1;
    wait(&status);
    return status != 0;
}

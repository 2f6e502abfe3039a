/*
 * Holds a child where the kernel has set a write up to be made again, but has not left for it yet.
 * A thread is there for an instant after each stop. Prints the child's id, goes on at the end of
 * the input, and aborts unless the write is then whole.
 */
#define _GNU_SOURCE
#undef NDEBUG

#include <assert.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    CALL_INSTRUCTION_SIZE = 2,
};

static char page[PAGE];

/* False if it was not in the write. It stays stopped either way. */
static int stop_and_rewind(pid_t child)
{
    struct user_regs_struct saved;
    assert(kill(child, SIGSTOP) == 0 && waitpid(child, NULL, WUNTRACED) == child);
    assert(ptrace(PTRACE_SEIZE, child, NULL, NULL) == 0 && waitpid(child, NULL, 0) == child);
    assert(ptrace(PTRACE_GETREGS, child, NULL, &saved) == 0);
    int is_in_write = saved.orig_rax == SYS_write;
    saved.rax = SYS_write;
    saved.rip -= CALL_INSTRUCTION_SIZE;
    assert(!is_in_write || ptrace(PTRACE_SETREGS, child, NULL, &saved) == 0);
    assert(ptrace(PTRACE_DETACH, child, NULL, NULL) == 0);
    return is_in_write;
}

int main(void)
{
    int ends[2];
    assert(pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, PAGE) == PAGE);
    assert(write(ends[1], page, PAGE) == PAGE);
    pid_t child = fork();
    if (!child)
        _exit(write(ends[1], page, PAGE) != PAGE);
    close(ends[1]);
    while (!stop_and_rewind(child)) {
        kill(child, SIGCONT);
        usleep(10000);
    }
    printf("%d ready\n", child);
    fflush(stdout);
    getchar();
    kill(child, SIGCONT);
    long total = 0;
    for (long size; (size = read(ends[0], page, PAGE)) > 0;)
        total += size;
    int status;
    assert(wait(&status) == child && status == 0 && total == 2L * PAGE);
    return 0;
}

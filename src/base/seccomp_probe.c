#include "base/seccomp_probe.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CALL_NUMBERS = 512
};

enum verdict {
    UNTRIED,
    SPARED,
    KILLED,
};

/* The child has no exit signal, which hides it from whoever waits for the command. */
static enum verdict try_in_child(long number)
{
    pid_t child = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        syscall(number, -1L, -1L, -1L, -1L, -1L, -1L);
        _exit(0);
    }
    int status = 0;
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL));
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS ? KILLED : SPARED;
}

bool seccomp_spares(long number)
{
    static _Atomic enum verdict verdicts[CALL_NUMBERS];
    if (verdicts[number] == UNTRIED)
        verdicts[number] = prctl(PR_GET_SECCOMP) > 0 ? try_in_child(number) : SPARED;
    if (verdicts[number] == KILLED)
        errno = EPERM;
    return verdicts[number] == SPARED;
}

#include "calls/base/link.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct gate first_gate;
struct link trace_link = {.gate = &first_gate};

static _Atomic uint32_t epochs;

struct shelter shelter_enter(void)
{
    struct shelter shelter = {.error = errno};
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){UINT64_MAX}, &shelter.signals,
            sizeof shelter.signals);
    return shelter;
}

void shelter_leave(const struct shelter *shelter)
{
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &shelter->signals, NULL, sizeof shelter->signals);
    errno = shelter->error;
}

void link_begin_epoch(void)
{
    trace_link.gate->epoch = ++epochs;
}

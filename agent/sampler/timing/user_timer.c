#include "sampler/timing/user_timer.h"

#include "common/common.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool send_signals_to_caller(int event, int signal)
{
    struct f_owner_ex owner = {F_OWNER_TID, own_thread_id()};
    return fcntl(event, F_SETOWN_EX, &owner) == 0 && fcntl(event, F_SETSIG, signal) == 0 &&
           fcntl(event, F_SETFL, O_ASYNC) == 0;
}

bool user_timer_start(struct user_timer *timer, int signal, uint64_t period, bool repeats)
{
    user_timer_stop(timer);
    struct perf_event_attr attributes = {.size = sizeof attributes,
                                         .type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_TASK_CLOCK,
                                         .sample_period = period,
                                         .disabled = true,
                                         .exclude_kernel = true,
                                         .exclude_hv = true};
    int event = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0)
        return false;
    void *mapping = send_signals_to_caller(event, signal)
                        ? mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, event, 0)
                        : MAP_FAILED;
    if (mapping != MAP_FAILED) {
        timer->mapping = mapping;
        ioctl(event, repeats ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_REFRESH, repeats ? 0 : 1);
    }
    syscall(SYS_close, event);
    return timer->mapping;
}

void user_timer_stop(struct user_timer *timer)
{
    void *mapping = __atomic_exchange_n(&timer->mapping, NULL, __ATOMIC_SEQ_CST);
    if (mapping)
        munmap(mapping, (size_t)getpagesize());
}

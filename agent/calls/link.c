#include "calls/link.h"

#include "calls/functions.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    WAIT_NANOSECONDS = 20000000,
    /* Waits without a heartbeat, where a knock is refused and where none can be tried. */
    REFUSED_WAITS_MAX = 25,
    SILENT_WAITS_MAX = 500,
    HELLO_TRIES = 5000,
};

static struct gate first_gate;
struct link trace_link = {.gate = &first_gate};

static struct agent_invitation invitation;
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

/* The program may well overwrite its environment. */
static const char *copy_patterns(void)
{
    const char *text = variable_named(CALLS_ONLY_VARIABLE);
    size_t size = 0;
    while (text && text[size])
        size++;
    char *copy = size ? reserve_memory(size + 2) : NULL;
    for (size_t i = 0; copy && i < size; i++)
        copy[i] = text[i] == '\n' ? '\0' : text[i];
    return copy;
}

static bool accept_invitation(void)
{
    if (!invitation_read(CALLS_VARIABLE, &invitation) || !functions_prepare())
        return false;
    trace_link.mode = invitation.period == CALLS_TIMELINE ? CALLS_TIMELINE : CALLS_SUMMED;
    trace_link.patterns = copy_patterns();
    struct gate *gate = reserve_memory(sizeof *gate);
    if (!gate)
        return false;
    madvise(gate, sizeof *gate, MADV_WIPEONFORK);
    gate->is_joining = true;
    trace_link.gate = gate;
    return true;
}

/*
 * A hook that a fork has interrupted goes on where it was, and must not reach the parent's memory.
 */
static bool install(struct call_memory *memory, size_t size)
{
    memory->thread_count = CALLS_THREAD_OF_REHEARSAL + 1;
    memory->function_count = 1;
    memory->node_count = 1;
    struct call_memory *inherited = trace_link.memory;
    if (!inherited) {
        trace_link.memory = memory;
        return true;
    }
    functions_inherit(memory, inherited);
    memory->facts = inherited->facts;
    memcpy(memory->cost, inherited->cost, sizeof memory->cost);
    return syscall(SYS_mremap, memory, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, inherited) != -1;
}

static bool join(void)
{
    bool is_child = trace_link.memory;
    if (is_child ? trace_link.memory->stopped : !accept_invitation())
        return false;
    size_t size = calls_memory_size(trace_link.mode);
    void *memory;
    int file = shared_memory_make(CALLS_MEMORY_NAME, size, &memory);
    if (file < 0)
        return false;
    int result = install(memory, size) ? -EAGAIN : -ENOMEM;
    /* When many processes start at once, the socket's queue can be full. */
    for (int tries = 0; result == -EAGAIN && tries < HELLO_TRIES; tries++) {
        if (tries)
            nap();
        result = say_hello(
            &invitation,
            (struct agent_hello){.origin = is_child ? AGENT_FROM_FORK : AGENT_FROM_EXEC}, file, -1);
    }
    syscall(SYS_close, file);
    trace_link.life++;
    trace_link.pid = getpid();
    return result == 0;
}

bool link_check(void)
{
    if (trace_link.is_over || trace_link.gate->epoch)
        return !trace_link.is_over;
    /* The C library has not started yet. */
    if (!trace_link.memory && !environ)
        return false;
    SHELTERED;
    if (!atomic_exchange(&trace_link.gate->is_joining, true)) {
        trace_link.is_over = !join();
        link_begin_epoch();
    }
    while (!trace_link.gate->epoch)
        nap();
    return !trace_link.is_over;
}

/* For kernels and emulators that do not wipe the gate. */
static void close_gate_in_child(void)
{
    if (getpid() != trace_link.pid)
        *trace_link.gate = (struct gate){0};
}

__attribute__((constructor(101))) static void join_as_loaded(void)
{
    if (link_check())
        call_after_fork(close_gate_in_child);
}

void link_wake(void)
{
    int saved = errno;
    knock(&invitation);
    errno = saved;
}

/*
 * A stackwell process that is only slow or stopped still has its socket. One that cannot be
 * reached, as from another network namespace, still has its heartbeat.
 */
bool link_await_change(_Atomic uint32_t *word, uint32_t value)
{
    const struct call_memory *memory = trace_link.memory;
    int saved = errno;
    uint32_t heartbeat = memory->heartbeat;
    for (int silent = 0; *word == value && !trace_link.is_over;) {
        int answer = knock(&invitation);
        bool is_there = answer == 0 || answer == -EAGAIN || memory->heartbeat != heartbeat;
        heartbeat = memory->heartbeat;
        silent = is_there ? 0 : silent;
        if (memory->stopped ||
            silent > (answer == -ECONNREFUSED ? REFUSED_WAITS_MAX : SILENT_WAITS_MAX)) {
            trace_link.is_over = true;
            link_begin_epoch();
            break;
        }
        struct timespec limit = {.tv_nsec = WAIT_NANOSECONDS};
        /* Frequent signals must not keep it from ever giving up. */
        SHELTERED;
        silent += syscall(SYS_futex, word, FUTEX_WAIT, value, &limit, NULL, 0) != 0;
    }
    errno = saved;
    return !trace_link.is_over;
}

void link_ask(void)
{
    struct call_memory *memory = trace_link.memory;
    uint32_t question = ++memory->asked;
    for (uint32_t answered; (int32_t)((answered = memory->answered) - question) < 0;)
        if (!link_await_change(&memory->answered, answered))
            return;
}

bool stackwell_calls_active(void)
{
    return link_check();
}

void stackwell_calls_state_fact(enum calls_fact fact)
{
    if (link_check())
        trace_link.memory->facts |= fact;
}

#include "calls/link.h"

#include "calls/functions.h"
#include "calls/sandbox.h"
#include "calls/space_limits.h"
#include "calls/ticks.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define WRITE_COUNT(file, member, value)                                                           \
    write_at(file, offsetof(struct call_memory, member), &(uint32_t){value}, sizeof(uint32_t))
#define COPY(file, parent, member, size)                                                           \
    write_at(file, offsetof(struct call_memory, member), &(parent)->member, size)

enum {
    WAIT_NANOSECONDS = 20000000,
    /* Counts of waits without a heartbeat. Ctrl-Z stops us both, but we may be continued first. */
    STOPPED_WAITS_MAX = 3,
    REFUSED_WAITS_MAX = 25,
    IMPATIENT_WAITS_MAX = 50,
    SILENT_WAITS_MAX = 500,
    HELLO_TRIES = 5000,
};

static struct gate first_gate;
struct link trace_link = {.gate = &first_gate};

static struct agent_invitation invitation;
static _Atomic uint32_t epochs;
/* One more than the heartbeat at which we gave up waiting, or 0; for impatient and patient waits.
 */
static _Atomic uint64_t given_up_at[2];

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
    if (!invitation_read(CALLS_VARIABLE, &invitation) || !sandbox_prepare(&invitation))
        return false;
    trace_link.mode = invitation.period == CALLS_TIMELINE ? CALLS_TIMELINE : CALLS_SUMMED;
    trace_link.permitted = invitation.permitted;
    if (!space_limits_make_room() || !functions_prepare())
        return false;
    trace_link.patterns = copy_patterns();
    struct gate *gate = reserve_memory(sizeof *gate);
    if (!gate)
        return false;
    madvise(gate, sizeof *gate, MADV_WIPEONFORK);
    gate->is_joining = true;
    trace_link.gate = gate;
    return true;
}

static bool write_at(int file, size_t offset, const void *bytes, size_t size)
{
    return syscall(SYS_pwrite64, file, bytes, size, offset) == (long)size;
}

/* Through the file, since a limit on address space may have no room for two mappings. */
static bool fill_in(int file, const struct call_memory *parent)
{
    uint32_t functions = parent ? up_to(parent->function_count, CALLS_FUNCTIONS_MAX) : 1;
    uint32_t text_size = parent ? up_to(parent->text_size, CALLS_TEXT_SIZE) : 1;
    uint32_t facts = space_limits_are_shared() ? CALLS_SHARED_LIMIT : 0;
    return WRITE_COUNT(file, thread_count, CALLS_THREAD_OF_REHEARSAL + 1) &&
           WRITE_COUNT(file, node_count, 1) && WRITE_COUNT(file, function_count, functions) &&
           WRITE_COUNT(file, text_size, text_size) &&
           WRITE_COUNT(file, facts, parent ? parent->facts : facts) &&
           (!parent || (COPY(file, parent, cost, sizeof parent->cost) &&
                        COPY(file, parent, functions, functions * sizeof *parent->functions) &&
                        COPY(file, parent, text, text_size)));
}

/* When many processes start at once, the socket's queue can be full. */
static bool introduce(int file, enum agent_origin origin)
{
    for (int tries = 1;; tries++) {
        int result = say_hello(&invitation, (struct agent_hello){.origin = origin}, file, -1);
        if (result != -EAGAIN || tries == HELLO_TRIES || recorder_is_stopped())
            return result == 0;
        nap();
    }
}

static bool join_first(void)
{
    if (!accept_invitation())
        return false;
    int file = shared_memory_make(CALLS_MEMORY_NAME, calls_memory_size(trace_link.mode),
                                  (void **)&trace_link.memory);
    if (file < 0)
        return false;
    bool is_heard = fill_in(file, NULL) && introduce(file, AGENT_FROM_EXEC);
    syscall(SYS_close, file);
    return is_heard;
}

/*
 * A hook that the fork has interrupted goes on where it was, and must not reach the parent's
 * memory. So the child's takes its place.
 */
static bool join_as_child(struct call_memory *parent)
{
    if (parent->stopped)
        return false;
    given_up_at[false] = given_up_at[true] = 0;
    functions_forget_mappings();
    size_t size = calls_memory_size(trace_link.mode);
    int file = sandbox_allows_joining() ? shared_file_make(CALLS_MEMORY_NAME, size) : -1;
    bool is_heard = file >= 0 && fill_in(file, parent) && introduce(file, AGENT_FROM_FORK);
    if (!is_heard)
        parent->facts |= CALLS_CHILD_MISSED;
    if (file < 0)
        return false;
    bool is_mapped = shared_file_map(file, size, parent);
    syscall(SYS_close, file);
    return is_heard && is_mapped;
}

static bool join(void)
{
    trace_link.life++;
    if (!(trace_link.memory ? join_as_child(trace_link.memory) : join_first()))
        return false;
    trace_link.pid = getpid();
    return true;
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
    if (!trace_link.is_over && getpid() != trace_link.pid)
        *trace_link.gate = (struct gate){0};
}

__attribute__((constructor(101))) static void join_as_loaded(void)
{
    if (link_check())
        call_after_fork(close_gate_in_child);
}

void link_leave(uint32_t reason)
{
    trace_link.memory->facts |= reason;
    trace_link.memory->left_at = cycle_counter();
    trace_link.is_over = true;
    ticks_stop();
    link_begin_epoch();
}

static int try_to_knock(void)
{
    return sandbox_allows_knocking() ? knock(&invitation) : -EPERM;
}

void link_wake(void)
{
    int saved = errno;
    try_to_knock();
    errno = saved;
}

/*
 * A stackwell process that is only slow still has its socket. One that cannot be reached, as from a
 * sandbox or another network namespace, still has its heartbeat.
 */
static bool is_worth_waiting(int silent, bool is_patient)
{
    if (silent >= (is_patient ? STOPPED_WAITS_MAX : 0) && sandbox_allows_reading_files() &&
        recorder_is_stopped())
        return false;
    int answer = try_to_knock();
    if (answer == -ECONNREFUSED && silent > REFUSED_WAITS_MAX) {
        link_leave(CALLS_LEFT_UNREAD);
        return false;
    }
    if (!is_patient)
        return silent < IMPATIENT_WAITS_MAX;
    return silent < SILENT_WAITS_MAX ||
           (trace_link.permitted & CALLS_MAY_WAIT_LONG && (answer == 0 || answer == -EAGAIN));
}

bool link_await_change(_Atomic uint32_t *word, uint32_t value, bool is_patient)
{
    const struct call_memory *memory = trace_link.memory;
    uint64_t heartbeat = memory->heartbeat;
    for (int silent = 0; *word == value && !trace_link.is_over;) {
        /* Frequent signals must not keep it from ever giving up. */
        SHELTERED;
        silent = memory->heartbeat == heartbeat ? silent : 0;
        heartbeat = memory->heartbeat;
        if (memory->stopped) {
            link_leave(0);
        } else if (given_up_at[is_patient] == heartbeat + 1 ||
                   !is_worth_waiting(silent, is_patient)) {
            given_up_at[is_patient] = heartbeat + 1;
            return false;
        } else {
            struct timespec limit = {.tv_nsec = WAIT_NANOSECONDS};
            silent += syscall(SYS_futex, word, FUTEX_WAIT, value, &limit, NULL, 0) != 0;
        }
    }
    return !trace_link.is_over;
}

/* Only a verdict cannot be made up for. */
bool link_ask(void)
{
    struct call_memory *memory = trace_link.memory;
    uint32_t question = ++memory->asked;
    for (uint32_t answered; (int32_t)((answered = memory->answered) - question) < 0;)
        if (!link_await_change(&memory->answered, answered, trace_link.patterns))
            return false;
    return true;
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

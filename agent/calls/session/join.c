#include "calls/session/join.h"

#include "abi/calls_machine.h"
#include "calls/base/sandbox.h"
#include "calls/base/space_limits.h"
#include "calls/session/functions.h"
#include "calls/session/questions.h"
#include "common/handshake.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WRITE_COUNT(file, member, value)                                                           \
    write_at(file, offsetof(struct call_memory, member), &(uint32_t){value}, sizeof(uint32_t))
#define COPY(file, parent, member, size)                                                           \
    write_at(file, offsetof(struct call_memory, member), &(parent)->member, size)

enum {
    HELLO_TRIES = 5000,
};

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

static bool make_gate(void)
{
    struct gate *gate = reserve_memory(sizeof *gate);
    if (!gate)
        return false;
    madvise(gate, sizeof *gate, MADV_WIPEONFORK);
    gate->is_joining = true;
    trace_link.gate = gate;
    return true;
}

static enum calls_mode mode_of(const struct agent_invitation *invitation)
{
    return invitation->period == CALLS_TIMELINE ? CALLS_TIMELINE : CALLS_SUMMED;
}

static bool accept_invitation(void)
{
    if (!invitation_read(CALLS_VARIABLE, &trace_link.invitation) ||
        !sandbox_prepare(&trace_link.invitation))
        return false;
    trace_link.mode = mode_of(&trace_link.invitation);
    if (!space_limits_make_room() || !functions_prepare())
        return false;
    trace_link.patterns = copy_patterns();
    return make_gate();
}

static bool write_at(int file, size_t offset, const void *bytes, size_t size)
{
    return syscall(SYS_pwrite64, file, bytes, size, offset) == (long)size;
}

/* Through the file, since a limit on address space may have no room for two mappings. */
static bool fill_in(int file, const struct call_memory *parent, uint32_t facts)
{
    uint32_t functions = parent ? up_to(parent->function_count, CALLS_FUNCTIONS_MAX) : 1;
    uint32_t text_size = parent ? up_to(parent->text_size, CALLS_TEXT_SIZE) : 1;
    return WRITE_COUNT(file, thread_count, CALLS_THREAD_OF_CALIBRATION + 1) &&
           WRITE_COUNT(file, node_count, 1) && WRITE_COUNT(file, function_count, functions) &&
           WRITE_COUNT(file, text_size, text_size) && WRITE_COUNT(file, facts, facts) &&
           (!parent || (COPY(file, parent, cost, sizeof parent->cost) &&
                        COPY(file, parent, functions, functions * sizeof *parent->functions) &&
                        COPY(file, parent, text, text_size)));
}

/* When many processes start at once, the socket's queue can be full. */
static bool introduce(int file, enum agent_origin origin, int channel)
{
    for (int tries = 1;; tries++) {
        int result = say_hello_on(channel, &trace_link.invitation,
                                  (struct agent_hello){.origin = origin}, file, -1);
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
    uint32_t facts = space_limits_are_shared() ? CALLS_SHARED_LIMIT : 0;
    bool is_heard = fill_in(file, NULL, facts) && introduce(file, AGENT_FROM_EXEC, -1);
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
    link_reset_waits();
    functions_forget_mappings();
    size_t size = calls_memory_size(trace_link.mode);
    int file = sandbox_allows_joining() ? shared_file_make(CALLS_MEMORY_NAME, size) : -1;
    bool is_heard =
        file >= 0 && fill_in(file, parent, parent->facts) && introduce(file, AGENT_FROM_FORK, -1);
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

/* The functions keep their ids, which Python's code objects hold. */
static int replace_memory(enum agent_origin origin, int channel)
{
    size_t size = calls_memory_size(trace_link.mode);
    int file = shared_file_make(CALLS_MEMORY_NAME, size);
    if (file < 0)
        return file;
    struct call_memory *memory =
        fill_in(file, trace_link.memory, 0) ? shared_file_map(file, size, trace_link.memory) : NULL;
    trace_link.memory = memory ?: trace_link.memory;
    int result = !memory ? -ENOMEM : introduce(file, origin, channel) ? 0 : -ECONNREFUSED;
    syscall(SYS_close, file);
    return result;
}

int link_join_region(const struct agent_invitation *invitation, enum agent_origin origin,
                     int channel)
{
    static bool is_prepared;
    if (!sandbox_prepare(invitation))
        return -EPERM;
    if (!is_prepared &&
        !(functions_prepare() && make_gate() && call_after_fork(close_gate_in_child)))
        return -ENOMEM;
    is_prepared = true;
    trace_link.gate->is_joining = true;
    trace_link.invitation = *invitation;
    trace_link.mode = mode_of(invitation);
    trace_link.region_life = ++trace_link.life;
    trace_link.pid = getpid();
    link_reset_waits();
    functions_forget_mappings();
    int result = replace_memory(origin, channel);
    atomic_thread_fence(memory_order_seq_cst);
    trace_link.is_over = result != 0;
    link_begin_epoch();
    return result;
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

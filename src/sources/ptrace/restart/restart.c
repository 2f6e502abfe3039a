#include "sources/ptrace/restart/restart.h"

#include "base/system.h"
#include "process/task_memory.h"
#include "sources/ptrace/restart/trampoline.h"
#include "sources/target/program.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

/* The kernel moves no more than this in one call. */
#define TRANSFER_MAX 0x7ffff000
/* With these, a call for the rest does just what the first would have done. */
#define PLAIN_FLAGS (MSG_NOSIGNAL | MSG_MORE | MSG_EOR | MSG_WAITALL | MSG_CMSG_CLOEXEC)

enum {
    NONE = -1,
    PAGE = 4096,
    /* The minor numbers of memory devices. */
    ZERO = 5,
    RANDOM = 8,
    URANDOM = 9,
};

/* What is left of a read or a write that would have gone on, had the thread not been stopped. */
enum remainder {
    REMAINDER_NONE, /* the call has ended as it would have anyway */
    REMAINDER_PLANNED,
    REMAINDER_UNKNOWN, /* it may have been cut short, and cannot be carried on */
};

enum direction {
    READS,
    RECEIVES,
    WRITES,
    COPIES,
    MAKES_RANDOM,
};

enum shape {
    FLAT,
    VECTOR,
    MESSAGE,
};

/* The numbers say which argument is which. */
static const struct transfer {
    long number;
    enum direction direction;
    enum shape shape;
    int file, data, size, flags;
} transfers[] = {
    {SYS_read, READS, FLAT, 0, 1, 2, NONE},
    {SYS_pread64, READS, FLAT, 0, 1, 2, NONE},
    {SYS_readv, READS, VECTOR, 0, 1, 2, NONE},
    {SYS_preadv, READS, VECTOR, 0, 1, 2, NONE},
    {SYS_recvfrom, RECEIVES, FLAT, 0, 1, 2, 3},
    {SYS_recvmsg, RECEIVES, MESSAGE, 0, 1, NONE, 2},
    {SYS_write, WRITES, FLAT, 0, 1, 2, NONE},
    {SYS_writev, WRITES, VECTOR, 0, 1, 2, NONE},
    {SYS_sendto, WRITES, FLAT, 0, 1, 2, 3},
    {SYS_sendmsg, WRITES, MESSAGE, 0, 1, NONE, 2},
    {SYS_sendfile, COPIES, FLAT, 0, NONE, 3, NONE},
    {SYS_copy_file_range, COPIES, FLAT, 2, NONE, 4, NONE},
    {SYS_getrandom, MAKES_RANDOM, FLAT, NONE, 0, 1, NONE},
};

static bool is_terminal(uint32_t major)
{
    return major == TTY_MAJOR || major == TTYAUX_MAJOR ||
           major - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT;
}

static bool is_endless(const struct statx *file)
{
    uint32_t minor = file->stx_rdev_minor;
    return S_ISCHR(file->stx_mode) && file->stx_rdev_major == MEM_MAJOR &&
           (minor == ZERO || minor == RANDOM || minor == URANDOM);
}

/* Others ignore MSG_WAITALL, and a second call would take the next message. */
static bool is_stream(const char *path)
{
    char name[32] = "";
    return getxattr(path, "system.sockprotoname", name, sizeof name - 1) > 0 &&
           (strstr(name, "TCP") || strcmp(name, "UNIX-STREAM") == 0);
}

static bool blocks(int32_t tid, int descriptor)
{
    AUTO_FREE char *name = format_string("fdinfo/%d", descriptor);
    CLEANUP(buffer_free) struct buffer text = {0};
    return procfs_read(tid, name, &text) &&
           !(strtoul(procfs_value(text.bytes, "\nflags:"), NULL, 8) & O_NONBLOCK);
}

/* Whether the call, on this file, goes on to its end unless there is a signal or an error. */
static bool would_go_on(int32_t tid, enum direction direction, int descriptor)
{
    AUTO_FREE char *path = format_string("/proc/%d/fd/%d", tid, descriptor);
    /* From the cache alone, since the thread is stopped and the file may be on a slow server. */
    struct statx file;
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &file) != 0)
        return false;
    switch (direction) {
    case READS:
        return is_endless(&file);
    case RECEIVES:
        return is_stream(path) && blocks(tid, descriptor);
    case COPIES:
        return S_ISREG(file.stx_mode) || (S_ISSOCK(file.stx_mode) && blocks(tid, descriptor));
    default:
        return (S_ISFIFO(file.stx_mode) || S_ISSOCK(file.stx_mode) ||
                (S_ISCHR(file.stx_mode) && is_terminal(file.stx_rdev_major))) &&
               blocks(tid, descriptor);
    }
}

static enum remainder plan_flat(const struct transfer *transfer, uint64_t done,
                                struct system_call *rest)
{
    uint64_t wanted = min_u64(rest->arguments[transfer->size], TRANSFER_MAX);
    if (done >= wanted)
        return REMAINDER_NONE;
    rest->arguments[transfer->size] = wanted - done;
    if (transfer->data != NONE)
        rest->arguments[transfer->data] += done;
    return REMAINDER_PLANNED;
}

struct pieces {
    uint64_t address, count;
};

/* The first call takes the rest of the piece that was cut. The second takes those in `after`. */
static enum remainder split_pieces(int32_t tid, struct pieces *after, struct detour *detour)
{
    struct iovec pieces[IOV_MAX];
    size_t size = min_u64(after->count, IOV_MAX) * sizeof *pieces;
    if (read_task_memory(tid, pieces, size, after->address) != size)
        return REMAINDER_UNKNOWN;
    uint64_t end = 0;
    size_t next = 0;
    while (next < size / sizeof *pieces && end <= detour->total)
        end += pieces[next++].iov_len;
    if (end <= detour->total || detour->total == TRANSFER_MAX)
        return REMAINDER_NONE;
    const struct iovec *cut = &pieces[next - 1];
    size_t left = end - detour->total;
    detour->piece = (struct iovec){(void *)((uintptr_t)cut->iov_base + cut->iov_len - left), left};
    *after = (struct pieces){after->address + next * sizeof *pieces, after->count - next};
    if (after->count)
        detour->again_at = -end;
    return REMAINDER_PLANNED;
}

static enum remainder plan_vector(int32_t tid, uint64_t address, struct system_call *rest,
                                  struct detour *detour)
{
    struct pieces after = {rest->arguments[1], rest->arguments[2]};
    enum remainder remainder = split_pieces(tid, &after, detour);
    rest->arguments[1] = address + offsetof(struct detour, piece);
    rest->arguments[2] = 1;
    detour->again_arguments[0] = after.address;
    detour->again_arguments[1] = after.count;
    return remainder;
}

/* What is sent beside the bytes has gone with the first. What is received could come with any. */
static enum remainder plan_message(int32_t tid, uint64_t address, struct system_call *rest,
                                   struct detour *detour)
{
    struct msghdr header;
    if (read_task_memory(tid, &header, sizeof header, rest->arguments[1]) != sizeof header)
        return REMAINDER_UNKNOWN;
    struct pieces after = {(uintptr_t)header.msg_iov, header.msg_iovlen};
    enum remainder remainder = split_pieces(tid, &after, detour);
    detour->headers[0] = (struct msghdr){
        .msg_iov = (void *)(uintptr_t)(address + offsetof(struct detour, piece)), .msg_iovlen = 1};
    detour->headers[1] =
        (struct msghdr){.msg_iov = (void *)(uintptr_t)after.address, .msg_iovlen = after.count};
    rest->arguments[1] = address + offsetof(struct detour, headers);
    detour->again_arguments[0] = rest->arguments[1] + sizeof header;
    detour->again_arguments[1] = rest->arguments[2];
    bool takes_control = rest->number == SYS_recvmsg && header.msg_control;
    return remainder == REMAINDER_PLANNED && takes_control ? REMAINDER_UNKNOWN : remainder;
}

/* For the call that the thread is leaving. A plan is in `rest` and `detour`. */
static enum remainder remainder_plan(int32_t tid, const struct machine_state *state,
                                     struct system_call *rest, struct detour *detour)
{
    const struct transfer *transfer = transfers;
    while (transfer < transfers + COUNT_OF(transfers) && transfer->number != state->call.number)
        transfer++;
    if (transfer == transfers + COUNT_OF(transfers) || state->result <= 0)
        return REMAINDER_NONE;
    *rest = state->call;
    uint32_t flags = transfer->flags == NONE ? 0 : (uint32_t)rest->arguments[transfer->flags];
    if (flags & MSG_DONTWAIT || (transfer->direction == RECEIVES && !(flags & MSG_WAITALL)))
        return REMAINDER_NONE;

    *detour = (struct detour){.total = (uint64_t)state->result, .again_at = DETOUR_NEVER_AGAIN};
    uint64_t address = detour_address(state);
    enum remainder remainder = transfer->shape == FLAT ? plan_flat(transfer, detour->total, rest)
                               : transfer->shape == VECTOR
                                   ? plan_vector(tid, address, rest, detour)
                                   : plan_message(tid, address, rest, detour);
    /* The descriptor is not known there. Devices look for signals between pages. */
    if (!MACHINE_MENDS_CALLS && remainder != REMAINDER_NONE)
        return transfer->direction == READS && state->result % PAGE ? REMAINDER_NONE
                                                                    : REMAINDER_UNKNOWN;
    if (remainder == REMAINDER_NONE ||
        (transfer->file != NONE &&
         !would_go_on(tid, transfer->direction, (int)rest->arguments[transfer->file])))
        return REMAINDER_NONE;
    return flags & ~(uint32_t)PLAIN_FLAGS ? REMAINDER_UNKNOWN : remainder;
}

/* A script's own name is on the stack, and its interpreter's arguments. */
static bool has_run_by_name(int32_t tid, uint64_t name_address, const char *program)
{
    char name[PATH_MAX] = "";
    read_task_memory(tid, name, sizeof name - 1, name_address);
    AUTO_FREE char *path =
        format_string("/proc/%d/%s/%s", tid, *name == '/' ? "root" : "cwd", name);
    struct stat named;
    struct stat running;
    return stat(path, &named) == 0 && stat(program, &running) == 0 && same_file(&named, &running);
}

/*
 * The kernel withholds the privileges of a setuid program from a thread that is being traced. It
 * has not run an instruction of that program yet, so it can start it anew once we have let go.
 */
static bool mend_exec(int32_t tid, const struct machine_state *state)
{
    AUTO_FREE char *program = format_string("/proc/%d/exe", tid);
    if (program_kind_of(program) != PROGRAM_PRIVILEGED)
        return true;
    uint64_t name = procfs_auxiliary_value(tid, AT_EXECFN);
    uint64_t count = 0;
    read_task_memory(tid, &count, sizeof count, state->stack_pointer);
    uint64_t arguments = state->stack_pointer + sizeof count;
    struct system_call again = {SYS_execve,
                                {name, arguments, arguments + (count + 1) * sizeof count}};
    return has_run_by_name(tid, name, program) &&
           detour_begin(tid, state, &again, &(struct detour){.again_at = DETOUR_NEVER_AGAIN});
}

/* Gives `state` as it would be if the thread's own call had moved all that the detour has. */
static bool poll_through_detour(int32_t tid, struct machine_state *state)
{
    uint64_t pc = state->registers.pc;
    uint64_t total;
    if (!detour_look_through(tid, &pc, &state->stack_pointer, &state->call, &total))
        return false;
    machine_state_move(state, pc);
    bool has_moved_more = state->call.number >= 0 && state->result > 0;
    state->result = has_moved_more ? state->result + (int64_t)total : 0;
    return has_moved_more;
}

bool mend_call(int32_t tid, struct machine_state *state)
{
    bool is_whole = true;
    if (state->result == -EINTR && system_call_can_restart(&state->call))
        is_whole = machine_write_call(tid, state->registers.pc, state->stack_pointer, &state->call,
                                      RESULT_RESTART_UNLESS_HANDLED);
    else if (state->call.number == SYS_execve && state->result == 0)
        is_whole = mend_exec(tid, state);
    bool was_on_detour = poll_through_detour(tid, state);

    struct system_call rest;
    struct detour detour;
    enum remainder remainder = remainder_plan(tid, state, &rest, &detour);
    if (remainder != REMAINDER_PLANNED)
        return is_whole && remainder == REMAINDER_NONE;
    /* It leaves the old detour first, so that its count is right whenever we are killed. */
    if (was_on_detour)
        machine_write_call(tid, state->registers.pc, state->stack_pointer, &state->call,
                           state->result);
    return detour_begin(tid, state, &rest, &detour);
}

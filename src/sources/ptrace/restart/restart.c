#include "sources/ptrace/restart/restart.h"

#include "base/system.h"
#include "sources/ptrace/restart/short_transfer.h"
#include "sources/ptrace/stack/snapshot.h"
#include "sources/target/program.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>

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

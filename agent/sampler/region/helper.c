#include "sampler/region/helper.h"

#include "common/common.h"
#include "sampler/base/libc.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SPAWN_STACK_SIZE = 64 * 1024,
    /* Out of the way of the numbers that the program expects from open(). */
    CHANNEL_NUMBER_MIN = 700,
};

static char *library_path;

/* At load time, since a relative path would be wrong after a chdir(). */
__attribute__((constructor(101))) static void locate_library(void)
{
    Dl_info own;
    if (!dladdr(&library_path, &own))
        return;
    library_path = own.dli_fname[0] == '/' ? (char *)own.dli_fname : realpath(own.dli_fname, NULL);
}

/* Side by side, as in a build folder or a wheel, or in the bin beside lib or lib/ARCHITECTURE. */
static bool find_program(char path[PATH_MAX])
{
    static const char *const places[] = {"/stackwell", "/../bin/stackwell", "/../../bin/stackwell",
                                         "/../stackwell", "/../../../bin/stackwell"};
    char folder[PATH_MAX];
    if (!library_path || !realpath(library_path, folder))
        return false;
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        struct stat status;
        if (snprintf(path, PATH_MAX, "%s%s", folder, places[i]) < PATH_MAX &&
            stat(path, &status) == 0 && S_ISREG(status.st_mode))
            return true;
    }
    return false;
}

void *helper_load_library(const char *name)
{
    char folder[PATH_MAX] = "";
    char path[PATH_MAX + NAME_MAX];
    if (library_path && realpath(library_path, folder))
        strrchr(folder, '/')[1] = '\0';
    snprintf(path, sizeof path, "%s%s", folder, name);
    return dlopen(path, RTLD_NOW);
}

/* Drops LD_PRELOAD and the other LD_ variables, which would load libraries into the helper. */
static const char **clean_environment(void)
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    const char **kept = calloc(count + 1, sizeof *kept);
    for (size_t i = 0, used = 0; kept && i < count; i++)
        if (strncmp(environ[i], "LD_", 3) != 0)
            kept[used++] = environ[i];
    return kept;
}

struct spawn {
    const char *program;
    const char *const *arguments, *const *environment;
    int channel;
    char *stacks;
    int error;
};

/* These two share our memory while we wait, so they make system calls and nothing else. */
static int become_helper(void *argument)
{
    struct spawn *spawn = argument;
    setsid();
    if (dup2(spawn->channel, HELPER_DESCRIPTOR) >= 0 && fcntl(HELPER_DESCRIPTOR, F_SETFD, 0) == 0)
        syscall(SYS_execve, spawn->program, spawn->arguments, spawn->environment);
    spawn->error = errno;
    return 1;
}

static int orphan_helper(void *argument)
{
    struct spawn *spawn = argument;
    if (clone(become_helper, spawn->stacks + SPAWN_STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD,
              spawn) < 0)
        spawn->error = errno;
    return 0;
}

/* A double fork. The intermediate child has no exit signal, so the program's wait() misses it. */
static int spawn_detached(struct spawn *spawn)
{
    spawn->stacks = reserve_memory(2 * SPAWN_STACK_SIZE);
    if (!spawn->stacks)
        return ENOMEM;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    real_functions()->pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t between =
        clone(orphan_helper, spawn->stacks + 2 * SPAWN_STACK_SIZE, CLONE_VM | CLONE_VFORK, spawn);
    if (between < 0)
        spawn->error = errno;
    else
        waitpid(between, NULL, (int)__WCLONE);
    real_functions()->pthread_sigmask(SIG_SETMASK, &before, NULL);
    munmap(spawn->stacks, 2 * SPAWN_STACK_SIZE);
    return spawn->error;
}

int helper_fail(struct helper_reply *reply, int number, const char *message)
{
    reply->error = number;
    snprintf(reply->message, sizeof reply->message, "%s\n", message);
    snprintf(reply->failure, sizeof reply->failure, "%s", message);
    return -number;
}

static int fail_to_start(struct helper_reply *reply, int number)
{
    char message[256];
    snprintf(message, sizeof message, "cannot start the stackwell program: %s", strerror(number));
    return helper_fail(reply, number, message);
}

static int await_reply(const struct helper *helper, struct helper_reply *reply)
{
    if (TEMP_FAILURE_RETRY(recv(helper->channel, reply, sizeof *reply, 0)) != sizeof *reply)
        return helper_fail(reply, EPIPE,
                           "the stackwell program ended unexpectedly\nCheck that `stackwell "
                           "--version` runs, and that it belongs to this library.");
    reply->message[sizeof reply->message - 1] = reply->failure[sizeof reply->failure - 1] = '\0';
    return -reply->error;
}

static void adopt_channel(struct helper *helper, int channel)
{
    helper->channel = fcntl(channel, F_DUPFD_CLOEXEC, CHANNEL_NUMBER_MIN);
    if (helper->channel >= 0)
        close(channel);
    else
        helper->channel = channel;
    struct stat status = {0};
    fstat(helper->channel, &status);
    helper->inode = status.st_ino;
    helper->pid = 0;
}

/* For --wall the helper uses ptrace on us, which Yama otherwise allows only to an ancestor. */
static void allow_ptrace_for_wall(pid_t helper, const char *const *arguments)
{
    for (; *arguments; arguments++)
        if (strcmp(*arguments, "--wall") == 0)
            prctl(PR_SET_PTRACER, (unsigned long)helper);
}

int helper_start(struct helper *helper, const char *const *arguments, struct helper_reply *reply)
{
    static char program[PATH_MAX];
    if (!find_program(program))
        return helper_fail(reply, ENOENT,
                           "cannot find the stackwell program\nKeep it beside the library, or "
                           "install both with `cmake --install`.");
    int channels[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channels) != 0)
        return fail_to_start(reply, errno);
    const char **environment = clean_environment();
    int error = environment ? spawn_detached(&(struct spawn){.program = program,
                                                             .arguments = arguments,
                                                             .environment = environment,
                                                             .channel = channels[1]})
                            : ENOMEM;
    free(environment);
    close(channels[1]);
    adopt_channel(helper, channels[0]);
    int result = error ? fail_to_start(reply, error) : await_reply(helper, reply);
    helper->pid = error || result == -EPIPE ? 0 : reply->pid;
    if (result)
        helper_finish(helper);
    else
        allow_ptrace_for_wall(helper->pid, arguments);
    return result;
}

static bool still_has_channel(const struct helper *helper)
{
    struct stat status;
    return fstat(helper->channel, &status) == 0 && S_ISSOCK(status.st_mode) &&
           status.st_ino == helper->inode;
}

int helper_request(const struct helper *helper, char request, struct helper_reply *reply)
{
    if (!still_has_channel(helper))
        return helper_fail(reply, EBADF,
                           "the program closed Stackwell's socket, which ended the recording "
                           "early\nThe outputs hold what came before that.");
    send(helper->channel, &request, 1, MSG_NOSIGNAL);
    return await_reply(helper, reply);
}

void helper_disown(struct helper *helper)
{
    if (still_has_channel(helper))
        close(helper->channel);
    helper->channel = -1;
}

void helper_finish(struct helper *helper)
{
    helper_disown(helper);
    /* Orphans come back to us if we are a container's first process. */
    if (helper->pid > 0)
        TEMP_FAILURE_RETRY(waitpid(helper->pid, NULL, 0));
}

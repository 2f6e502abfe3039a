#include "sources/target/launch.h"

#include "base/system.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STATUS_NOT_RUN = 127,
    STATUS_SIGNAL_BASE = 128,
};

/* What the child sends if it does not get as far as the command. */
struct launch_failure {
    int number;
    bool in_exec;
};

static bool read_id(const char *variable, unsigned *id)
{
    const char *text = getenv(variable);
    char *end = NULL;
    *id = text ? (unsigned)strtoul(text, &end, 10) : 0;
    return text && end != text && !*end;
}

const struct file_owner *invoking_user(void)
{
    static struct file_owner user;
    bool is_known = read_id("SUDO_UID", &user.uid) && read_id("SUDO_GID", &user.gid);
    return geteuid() == 0 && is_known && user.uid != 0 ? &user : NULL;
}

/* Undoes what sudo did, as far as it can be known. It has already dropped most variables. */
static bool become(const struct file_owner *user)
{
    const struct passwd *account = getpwuid(user->uid);
    if (account) {
        setenv("HOME", account->pw_dir, true);
        setenv("USER", account->pw_name, true);
        setenv("LOGNAME", account->pw_name, true);
    }
    static const char *const traces[] = {"SUDO_UID", "SUDO_GID", "SUDO_USER", "SUDO_HOME",
                                         "SUDO_COMMAND"};
    for (size_t i = 0; i < COUNT_OF(traces); i++)
        unsetenv(traces[i]);
    return (account ? initgroups(account->pw_name, user->gid) : setgroups(0, NULL)) == 0 &&
           setresgid(user->gid, user->gid, user->gid) == 0 &&
           setresuid(user->uid, user->uid, user->uid) == 0;
}

static _Noreturn void run_child(int channel, char *const *arguments, const struct file_owner *user)
{
    ssize_t size = TEMP_FAILURE_RETRY(recv(channel, NULL, 0, MSG_PEEK | MSG_TRUNC));
    char *variables = allocate(size > 0 ? (size_t)size : 0, 1);
    if (size <= 0 || read(channel, variables, (size_t)size) != size)
        _exit(STATUS_NOT_RUN);
    for (char *variable = variables; *variable; variable += strlen(variable) + 1)
        putenv(variable);
    struct launch_failure failure = {.in_exec = !user || become(user)};
    if (failure.in_exec)
        execvp(arguments[0], arguments);
    failure.number = errno;
    write_all(channel, &failure, sizeof failure);
    _exit(STATUS_NOT_RUN);
}

bool launch_prepare(struct launch *launch, char *const *arguments, const struct file_owner *user,
                    struct error *error)
{
    int channels[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channels) != 0)
        return fail_errno(error, NULL, "cannot start %s", arguments[0]);
    AUTO_CLOSE int ours = channels[0];
    AUTO_CLOSE int theirs = channels[1];
    pid_t pid = fork();
    if (pid < 0)
        return fail_errno(error, NULL, "cannot start %s", arguments[0]);
    if (pid == 0) {
        close(ours);
        if (launch->in_child)
            launch->in_child(launch->context);
        run_child(theirs, arguments, user);
    }
    /* While it is ignored, the kernel keeps no exit status for us. */
    signal(SIGCHLD, SIG_DFL);
    *launch =
        (struct launch){.pid = pid, .channel = take_descriptor(&ours), .program = arguments[0]};
    return true;
}

void launch_free(struct launch *launch)
{
    if (!launch->pid || launch->channel < 0)
        return;
    close_indirect(&launch->channel);
    TEMP_FAILURE_RETRY(waitpid(launch->pid, NULL, 0));
}

static bool fail_to_run(const char *program, struct launch_failure failure, struct error *error)
{
    errno = failure.number;
    if (!failure.in_exec)
        return fail_errno(error, "Add --as-root to run it as root.",
                          "cannot run %s as the user who ran sudo", program);
    if (errno == ENOENT && strchr(program, '/') && access(program, F_OK) == 0)
        return fail(error, "Check its #! line, or the loader that it was linked for.",
                    "cannot run %s: its interpreter was not found", program);
    if (failure.number == ENOENT)
        return fail(error,
                    getenv("SUDO_UID") ? "Check the name, or give its full path: sudo changes PATH."
                                       : "Check the name, or give its full path.",
                    "cannot run %s: command not found", program);
    return fail_errno(error, "Check that it is a program, and that this user may run it.",
                      "cannot run %s", program);
}

bool launch_release(struct launch *launch, const struct buffer *variables, struct error *error)
{
    struct launch_failure failure;
    CLEANUP(buffer_free) struct buffer message = {0};
    buffer_add(&message, variables->bytes, variables->size);
    buffer_add_byte(&message, '\0');
    send(launch->channel, message.bytes, message.size, MSG_NOSIGNAL);
    if (TEMP_FAILURE_RETRY(read(launch->channel, &failure, sizeof failure)) == sizeof failure)
        return fail_to_run(launch->program, failure, error);
    close_indirect(&launch->channel);
    return true;
}

bool launch_is_zombie(const struct launch *launch)
{
    /* A stop by the ptrace sampler is reported too, and must be left for that to take. */
    siginfo_t event = {0};
    if (launch->pid)
        waitid(P_PID, (id_t)launch->pid, &event, WEXITED | WNOHANG | WNOWAIT);
    return event.si_pid && event.si_code != CLD_TRAPPED && event.si_code != CLD_STOPPED;
}

bool launch_has_ended(struct launch *launch)
{
    int status;
    struct rusage usage;
    if (launch_is_zombie(launch) && wait4(launch->pid, &status, WNOHANG, &usage) == launch->pid) {
        launch->pid = 0;
        launch->cpu_time = cpu_time_of_usage(&usage);
        launch->status =
            WIFSIGNALED(status) ? STATUS_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
    }
    return !launch->pid;
}

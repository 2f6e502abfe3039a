#include "runtimes/jit/leftovers.h"

#include "base/system.h"
#include "process/procfs.h"
#include "runtimes/jit/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    POLL_MICROSECONDS = 50000
};

/* The command or another process that may still write or read the files, or 0. */
static int32_t find_user(const struct leftovers *leftovers)
{
    if (leftovers->pid && procfs_live_thread(leftovers->pid))
        return leftovers->pid;
    DIR *folder = leftovers->folder ? opendir(leftovers->folder) : NULL;
    if (!folder)
        return 0;
    int32_t user = 0;
    for (const struct dirent *entry; !user && (entry = readdir(folder));) {
        char *rest;
        int32_t pid = (int32_t)strtol(entry->d_name, &rest, 10);
        if (pid > 0 && strcmp(rest, FOLDER_USER_SUFFIX) == 0 && procfs_live_thread(pid))
            user = pid;
    }
    closedir(folder);
    return user;
}

static void remove_files(const struct leftovers *leftovers)
{
    if (leftovers->has_perf_map) {
        AUTO_FREE char *path = perf_map_path(USUAL_LIST_FOLDER, leftovers->pid);
        unlink(path);
    }
    DIR *folder = leftovers->folder ? opendir(leftovers->folder) : NULL;
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    rmdir(leftovers->folder);
}

/* A byte on the channel says that the recorder has done the work. */
static _Noreturn void watch(const struct leftovers *leftovers, int channel)
{
    prctl(PR_SET_NAME, "stackwell-tidy");
    setsid();
    dup2(channel, STDIN_FILENO);
    close_descriptors_from(STDIN_FILENO + 1);
    /* systemd-tmpfiles spares a folder that is locked, however old it grows. */
    if (leftovers->folder)
        flock(open(leftovers->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), LOCK_SH | LOCK_NB);
    char done;
    if (chdir("/") != 0 || TEMP_FAILURE_RETRY(read(STDIN_FILENO, &done, 1)) == 1)
        _exit(0);
    leftovers_end_recording(leftovers);
    for (int32_t user; (user = find_user(leftovers));)
        while (procfs_live_thread(user))
            usleep(POLL_MICROSECONDS);
    remove_files(leftovers);
    _exit(0);
}

/* It is a grandchild, so that the command stays our only child. */
void leftovers_watch(struct leftovers *leftovers)
{
    int channels[2];
    if ((!leftovers->folder && !leftovers->has_perf_map) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channels) != 0)
        return;
    pid_t child = fork();
    if (child == 0) {
        if (fork() == 0)
            watch(leftovers, channels[1]);
        _exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    close(channels[1]);
    leftovers->watcher = channels[0];
    leftovers->is_watched = true;
}

void leftovers_end_recording(const struct leftovers *leftovers)
{
    if (!leftovers->folder)
        return;
    AUTO_FREE char *path = format_string("%s/" RECORDING_MARK, leftovers->folder);
    unlink(path);
}

void leftovers_remove(struct leftovers *leftovers)
{
    if (!leftovers->is_watched || !find_user(leftovers)) {
        remove_files(leftovers);
        if (leftovers->is_watched)
            send(leftovers->watcher, "", 1, MSG_NOSIGNAL);
    }
    if (leftovers->is_watched)
        close(leftovers->watcher);
    *leftovers = (struct leftovers){0};
}

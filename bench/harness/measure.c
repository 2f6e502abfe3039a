/*
 * measure FILE COMMAND...: runs the command, and writes its elapsed seconds, its CPU seconds and
 * its peak memory in KiB to the file. The CPU time is that of all its processes, orphans included,
 * and the memory is that of the largest.
 *
 * Python cannot measure this by itself: a child's ru_maxrss starts at the size of its parent.
 */
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

extern char **environ;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int count, char **arguments)
{
    if (count < 3 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        return 2;
    double start = now();
    pid_t child;
    int error = posix_spawnp(&child, arguments[2], NULL, NULL, arguments + 2, environ);
    if (error) {
        fprintf(stderr, "%s: %s\n", arguments[2], strerror(error));
        return 127;
    }
    int status = 0;
    waitpid(child, &status, 0);
    double elapsed = now() - start;
    while (wait(NULL) > 0)
        ;
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    FILE *file = fopen(arguments[1], "w");
    if (!file)
        return 2;
    fprintf(file, "%f %f %ld\n", elapsed, seconds(usage.ru_utime) + seconds(usage.ru_stime),
            usage.ru_maxrss);
    fclose(file);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

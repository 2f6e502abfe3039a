/* Starts short processes at a steady rate: RATE SECONDS PROGRAM ARGUMENT... */
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <time.h>

extern char **environ;

int main(int count, char **arguments)
{
    if (count < 4)
        return 2;
    long rate = strtol(arguments[1], NULL, 10);
    signal(SIGCHLD, SIG_IGN);
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    for (long left = rate * strtol(arguments[2], NULL, 10); left > 0; left--) {
        pid_t child;
        if (posix_spawn(&child, arguments[3], NULL, NULL, arguments + 3, environ) != 0)
            return 1;
        next.tv_nsec += 1000000000 / rate;
        next.tv_sec += next.tv_nsec / 1000000000;
        next.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
    return 0;
}

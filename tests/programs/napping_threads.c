/* Starts the given number of threads, one after the other. Each sleeps for a moment and ends. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void *nap(void *unused)
{
    usleep(5000);
    return unused;
}

int main(int count, char **arguments)
{
    for (long left = count > 1 ? strtol(arguments[1], NULL, 10) : 0; left > 0; left--) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, nap, NULL) != 0 || pthread_join(thread, NULL) != 0)
            return 1;
    }
    return 0;
}

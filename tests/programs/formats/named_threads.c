/* Works in user space and in the kernel, under thread names that look like perf's columns. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

static volatile unsigned long sink;

static __attribute__((noinline)) void *work(void *name)
{
    static char block[1 << 16];
    pthread_setname_np(pthread_self(), name);
    for (long i = 0; i < 8000000; i++)
        sink = sink * 31 + 7;
    int zero = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 2000; i++)
        sink += (unsigned long)read(zero, block, sizeof block);
    close(zero);
    return NULL;
}

int main(void)
{
    static char *const names[] = {"[NET 0]", "tmux: server", "pool 2", "dd"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, names[i]);
        pthread_join(thread, NULL);
    }
    return 0;
}

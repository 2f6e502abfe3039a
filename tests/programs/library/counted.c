/* Counts calls in two regions, while another thread never stops making them. */
#include <pthread.h>
#include <stackwell.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static volatile long sink;
static atomic_bool is_over;

static __attribute__((noinline)) void leaf(void)
{
    sink++;
}

static __attribute__((noinline)) void work(int count)
{
    while (count--)
        leaf();
    sink++;
}

static __attribute__((noinline)) void spin(void)
{
    sink--;
}

static void *restless(void *none)
{
    while (!is_over)
        spin();
    return none;
}

static __attribute__((noinline)) void begin(const char *path)
{
    struct stackwell_options options = {.size = sizeof options, .flags = STACKWELL_CALLS};
    if (stackwell_start(path, &options) != 0) {
        fputs(stackwell_message(), stderr);
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, restless, NULL);
    work(1000);
    begin("first.data");
    work(3);
    stackwell_stop();
    work(1000);
    begin("second.data");
    work(5);
    work(6);
    stackwell_stop();
    is_over = true;
    return pthread_join(thread, NULL);
}

#include "calls/hooks/thread_end.h"

#include "calls/tree/hook.h"

#include <pthread.h>

enum {
    /* glibc allocates memory for the value of any later key, which a hook must not do. */
    KEYS_WITHOUT_ALLOCATION = 32
};

/* Before glibc 2.34 these are in libpthread, which a program with one thread does not load. */
#pragma weak pthread_key_create
#pragma weak pthread_setspecific

static pthread_key_t key;
static bool has_key;

static void end_all_calls(struct thread *thread, const struct sighting *seen, uint64_t time)
{
    (void)seen;
    stack_unwind_to(thread, thread->frames, time);
}

/* By now the stack is unwound, and cleanup handlers and C++ destructors of its frames have run. */
static void on_thread_end(void *unused)
{
    (void)unused;
    hook_run(end_all_calls, 0, 0, 0, 0);
}

__attribute__((constructor(101))) static void make_key(void)
{
    has_key = pthread_key_create && pthread_key_create(&key, on_thread_end) == 0 &&
              key < KEYS_WITHOUT_ALLOCATION;
}

void thread_end_watch(struct thread *thread)
{
    thread->is_end_watched = has_key && pthread_setspecific(key, thread) == 0;
}

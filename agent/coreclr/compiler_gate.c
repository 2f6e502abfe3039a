#include "coreclr/compiler_gate.h"

#include <poll.h>
#include <pthread.h>
#include <time.h>

enum {
    /*
     * We do not hear of a compilation that began before we watched. Inlining is its first step, and
     * each decision announces it, so one that has been silent for this long is past that.
     */
    SETTLING_MILLISECONDS = 200,
    /* One that lasts longer may be waiting for a thread that we hold up. */
    DRAINING_MILLISECONDS = 300,
    TRIES = 20,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t opening = PTHREAD_COND_INITIALIZER;
static bool is_closed;
static unsigned compiling_count; /* of threads */
/* The count starts anew in each, since the end of a compilation that fails is not reported. */
static unsigned watch;
static uint64_t watched_since;
/* Compilations nest if one loads an assembly through managed code. */
static __thread unsigned own_watch, own_depth;

static uint64_t milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* With the lock. */
static bool is_counted(void)
{
    return own_watch == watch && own_depth;
}

static void count_this_thread(void)
{
    compiling_count++;
    own_watch = watch;
    own_depth = 1;
}

static com_result compilation_started(void)
{
    pthread_mutex_lock(&lock);
    if (is_counted()) {
        own_depth++;
    } else {
        while (is_closed)
            pthread_cond_wait(&opening, &lock);
        count_this_thread();
    }
    pthread_mutex_unlock(&lock);
    return COM_OK;
}

static com_result compilation_finished(void)
{
    pthread_mutex_lock(&lock);
    if (is_counted() && !--own_depth)
        compiling_count--;
    pthread_mutex_unlock(&lock);
    return COM_OK;
}

static com_result inlining(struct com_object *self, uintptr_t caller, uintptr_t callee,
                           com_bool *is_allowed)
{
    (void)self, (void)caller, (void)callee;
    pthread_mutex_lock(&lock);
    if (!is_counted() && !is_closed)
        count_this_thread();
    *is_allowed = is_counted();
    pthread_mutex_unlock(&lock);
    return COM_OK;
}

void compiler_gate_prepare(callback_table callbacks)
{
    callbacks[SLOT_JIT_COMPILATION_STARTED] = callbacks[SLOT_REJIT_COMPILATION_STARTED] =
        callbacks[SLOT_DYNAMIC_COMPILATION_STARTED] = (com_function)compilation_started;
    callbacks[SLOT_JIT_COMPILATION_FINISHED] = callbacks[SLOT_REJIT_COMPILATION_FINISHED] =
        callbacks[SLOT_DYNAMIC_COMPILATION_FINISHED] = (com_function)compilation_finished;
    callbacks[SLOT_JIT_INLINING] = (com_function)inlining;
}

void compiler_gate_watch(void)
{
    pthread_mutex_lock(&lock);
    watch++;
    compiling_count = 0;
    pthread_mutex_unlock(&lock);
    watched_since = milliseconds();
}

static bool close_and_check(void)
{
    pthread_mutex_lock(&lock);
    is_closed = true;
    bool is_idle = !compiling_count;
    pthread_mutex_unlock(&lock);
    return is_idle;
}

bool compiler_gate_close(void)
{
    for (int tries = 0; tries < TRIES; tries++) {
        while (milliseconds() < watched_since + SETTLING_MILLISECONDS)
            poll(NULL, 0, SETTLING_MILLISECONDS / 20);
        for (uint64_t limit = milliseconds() + DRAINING_MILLISECONDS; milliseconds() < limit;
             poll(NULL, 0, 1))
            if (close_and_check())
                return true;
        compiler_gate_open();
        compiler_gate_watch();
    }
    return false;
}

void compiler_gate_open(void)
{
    pthread_mutex_lock(&lock);
    is_closed = false;
    pthread_cond_broadcast(&opening);
    pthread_mutex_unlock(&lock);
}

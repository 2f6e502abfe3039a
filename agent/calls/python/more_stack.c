#include "calls/python/more_stack.h"

#include "abi/calls_machine.h"
#include "calls/base/own_memory.h"
#include "calls/base/sandbox.h"
#include "common/seccomp.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum {
    STACK_SIZE = 16 << 20,
    GUARD_SIZE = 64 << 10,
};

struct stack_state {
    bool is_known;
    uintptr_t bottom, half_size;
    void (*function)(void *argument); /* for the stack that is being started */
    void *argument;
    ucontext_t *return_to;
};

static __thread struct stack_state own;
/* Calls can go back and forth over the edge of a stack. */
static char *_Atomic spare;

static __attribute__((noinline)) void find_own_stack(void)
{
    own.is_known = true;
    pthread_attr_t attributes;
    if (!sandbox_allows(SYS_sched_getaffinity) ||
        pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    void *bottom = NULL;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    own.bottom = (uintptr_t)bottom;
    own.half_size = size / 2;
}

bool is_stack_low(void)
{
    if (!own.is_known)
        find_own_stack();
    return stack_pointer() - own.bottom < own.half_size;
}

static char *take_stack(void)
{
    char *stack = atomic_exchange(&spare, NULL);
    if (!stack && (stack = own_memory_reserve(STACK_SIZE)) && sandbox_allows(SYS_mprotect))
        mprotect(stack, GUARD_SIZE, PROT_NONE);
    return stack;
}

static void start(void)
{
    own.function(own.argument);
    /* The return restores the signal mask from before, but the function may have changed it. */
    pthread_sigmask(SIG_SETMASK, NULL, &own.return_to->uc_sigmask);
}

void run_with_more_stack(void (*function)(void *argument), void *argument)
{
    /* musl lacks these. */
    static __typeof__(getcontext) *get_context;
    static __typeof__(makecontext) *make_context;
    static __typeof__(swapcontext) *swap_context;
    if (!swap_context) {
        get_context = dlsym(RTLD_DEFAULT, "getcontext");
        make_context = dlsym(RTLD_DEFAULT, "makecontext");
        swap_context = dlsym(RTLD_DEFAULT, "swapcontext");
    }
    ucontext_t here;
    ucontext_t there;
    bool is_allowed = seccomp_allows(SYS_rt_sigprocmask) && seccomp_allows(SYS_mmap) &&
                      seccomp_allows(SYS_munmap);
    char *stack = is_allowed && swap_context && get_context(&there) == 0 ? take_stack() : NULL;
    if (!stack) {
        function(argument);
        return;
    }
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    there.uc_link = &here;
    make_context(&there, start, 0);
    struct stack_state before = own;
    own = (struct stack_state){true, (uintptr_t)stack, STACK_SIZE / 2, function, argument, &here};
    swap_context(&here, &there);
    own = before;
    if ((stack = atomic_exchange(&spare, stack)))
        munmap(stack, STACK_SIZE);
}

#include "common/stand_in_stack.h"

#include <errno.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    GUARD_SIZE = 64 << 10,
    /* The kernel's signal frame with AVX-512, for kernels that do not state its size. */
    USUAL_FRAME_SIZE = 3632,
    AUXILIARY_FRAME_SIZE = 51, /* AT_MINSIGSTKSZ */
};

__thread char *stand_in_stack __attribute__((tls_model("initial-exec")));
/* What the program believes it has, while it has ours. */
static __thread stack_t hidden __attribute__((tls_model("initial-exec")));

size_t signal_frame_size(void)
{
    return getauxval(AUXILIARY_FRAME_SIZE) ?: USUAL_FRAME_SIZE;
}

static bool is_ours(const stack_t *stack)
{
    return stand_in_stack && stack->ss_size && stack->ss_sp == stand_in_stack + GUARD_SIZE;
}

bool stand_in_stack_make(void *(*reserve)(size_t size))
{
    if (!stand_in_stack && (stand_in_stack = reserve(STAND_IN_STACK_SIZE)))
        mprotect(stand_in_stack, GUARD_SIZE, PROT_NONE);
    return stand_in_stack;
}

void stand_in_stack_replace(stack_t *current)
{
    hidden = current->ss_size ? *current : (stack_t){.ss_flags = SS_DISABLE};
    *current = (stack_t){.ss_sp = stand_in_stack + GUARD_SIZE,
                         .ss_size = STAND_IN_STACK_SIZE - GUARD_SIZE};
}

void stand_in_stack_release(sigaltstack_function *real)
{
    stack_t current;
    if (!stand_in_stack || real(NULL, &current) != 0 ||
        (is_ours(&current) && real(&hidden, NULL) != 0))
        return;
    munmap(stand_in_stack, STAND_IN_STACK_SIZE);
    stand_in_stack = NULL;
}

/* The kernel judges the program's stack first. Our signal waits until it is known to fit. */
static int set_and_stand_in(sigaltstack_function *real, bool (*stand_in)(stack_t *current),
                            const stack_t *stack, stack_t *old)
{
    uint64_t all = UINT64_MAX;
    uint64_t before;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    int result = real(stack, old);
    int saved = errno;
    stack_t current;
    if (result == 0 && real(NULL, &current) == 0 && stand_in(&current))
        real(&current, NULL);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
    errno = saved;
    return result;
}

int stand_in_sigaltstack(sigaltstack_function *real, bool (*stand_in)(stack_t *current),
                         const stack_t *stack, stack_t *old)
{
    stack_t was_hidden = hidden;
    int result =
        stack && stand_in ? set_and_stand_in(real, stand_in, stack, old) : real(stack, old);
    if (result == 0 && old && is_ours(old)) {
        was_hidden.ss_flags |= was_hidden.ss_size ? old->ss_flags & SS_ONSTACK : 0;
        *old = was_hidden;
    }
    return result;
}

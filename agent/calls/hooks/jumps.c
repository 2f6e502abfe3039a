/* Stands in front of longjmp(), to end at once the calls that it leaves. */
#include "calls/tree/hook.h"
#include "calls/tree/liveness.h"

#include <setjmp.h>

typedef void jump_function(jmp_buf buffer, int value);

/* glibc scrambles the pointers in a jmp_buf with a secret of the process. */
static uintptr_t secret;
static bool knows_secret;

static uintptr_t stack_in(jmp_buf buffer)
{
    enum {
        BITS = 8 * sizeof(uintptr_t)
    };
    uintptr_t word = ((const uintptr_t *)buffer)[JUMP_STACK_INDEX];
    return (word >> JUMP_ROTATION | word << (BITS - JUMP_ROTATION) % BITS) ^ secret;
}

static __attribute__((noinline)) uintptr_t find_difference(int depth)
{
    jmp_buf buffer;
    uintptr_t difference = depth ? find_difference(depth - 1) : 0;
    (void)_setjmp(buffer); // NOLINT(cert-err52-cpp)
    return difference ^ stack_in(buffer) ^ stack_pointer();
}

/* In another C library the two depths do not agree, and the next hook has to notice a jump. */
__attribute__((constructor(101))) static void find_secret(void)
{
    knows_secret = find_difference(1) == 0;
    secret = find_difference(0);
}

/* A function that calls setjmp() is never inlined, so those that share its frame are inside it. */
static void land(struct thread *thread, const struct sighting *seen, uint64_t time)
{
    end_calls_below(thread, seen->stack, 0, time);
    while (thread->top->kind == FRAME_INSTRUMENTED && thread->top[-1].kind == FRAME_INSTRUMENTED &&
           thread->top->seen.stack == seen->stack && thread->top[-1].seen.stack == seen->stack)
        stack_pop(thread, time);
}

static _Noreturn void jump(jump_function **real, const char *name, jmp_buf buffer, int value)
{
    if (knows_secret && own_thread->frames) {
        hook_notice_jump(stack_in(buffer));
        hook_run(land, 0, stack_in(buffer), 0, 0);
    }
    (*real ? *real : (jump_function *)find_real(name))(buffer, value);
    __builtin_unreachable();
}

/* They are looked up early, since a signal handler may be the first to jump. */
#define STAND_IN_FOR(name)                                                                         \
    static jump_function *real_##name;                                                             \
    __attribute__((constructor(101))) static void find_##name(void)                                \
    {                                                                                              \
        real_##name = find_real(#name);                                                            \
    }                                                                                              \
    EXPORTED _Noreturn void own_##name(jmp_buf buffer, int value) __asm__(#name);                  \
    void own_##name(jmp_buf buffer, int value)                                                     \
    {                                                                                              \
        jump(&real_##name, #name, buffer, value);                                                  \
    }

STAND_IN_FOR(longjmp)
STAND_IN_FOR(_longjmp)
STAND_IN_FOR(siglongjmp)
STAND_IN_FOR(__longjmp_chk)

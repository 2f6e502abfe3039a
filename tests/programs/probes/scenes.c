/* Plays each scene that is named on standard input, and prints its result. It has no hooks. */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#if defined(__clang__)
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

static volatile long sum;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

APART long tiny(long number)
{
    return number * 3 + 1;
}

APART long leaf(long number)
{
    while (number > 100)
        number = number / 3 + sum % 2;
    return number;
}

APART void helper(long number)
{
    sum += leaf(number);
}

APART void outer(long number)
{
    sum += leaf(number);
    helper(number);
    sum += tiny(number);
}

APART static void plain(void)
{
    for (long i = 0; i < 1000; i++) {
        outer(i);
        sum += tiny(i);
    }
}

APART long fibonacci(long number)
{
    if (number < 2)
        return number;
    volatile long first = fibonacci(number - 1);
    volatile long second = fibonacci(number - 2);
    return first + second;
}

APART long descend(long depth)
{
    volatile long below = depth ? descend(depth - 1) : 0;
    return below + 1;
}

APART static void recursion(void)
{
    sum += fibonacci(15) + descend(3000);
}

/* It ends in a jump into the C library. */
APART int nap(unsigned microseconds)
{
    return usleep(microseconds);
}

/* And this one in a jump to its neighbour. */
APART int doze(unsigned microseconds)
{
    return nap(microseconds + 1);
}

/* Prints each time as its caller has seen it. */
APART static void naps(void)
{
    for (int i = 0; i < 200; i++) {
        long start = now();
        sum += doze(i == 77 ? 60000 : i % 50 ? 100 : 20000);
        fprintf(stderr, "%ld\n", now() - start);
    }
}

static int (*volatile pointer)(unsigned) = nap;

APART static void indirect(void)
{
    for (int i = 0; i < 10; i++)
        sum += pointer(30000);
}

static jmp_buf escape;

APART void leap(long number)
{
    if (number % 2)
        longjmp(escape, 1);
    sum++;
}

APART static void leaps(void)
{
    for (volatile long i = 0; i < 100; i++) {
        if (!setjmp(escape))
            leap(i);
        helper(i);
    }
}

enum {
    FIBER_STACK_SIZE = 32768
};
static ucontext_t scheduler, fiber_contexts[2];

/* Each call is suspended while the other fiber makes one. */
APART void step(int fiber)
{
    swapcontext(&fiber_contexts[fiber], &fiber_contexts[!fiber]);
    helper(fiber);
    sum++;
}

static void run_fiber(int fiber)
{
    for (int i = 0; i < 100; i++)
        step(fiber);
    if (!fiber)
        setcontext(&fiber_contexts[1]);
}

APART static void fibers(void)
{
    /* Both lie in one region of the hints that the BPF program keeps. */
    static _Alignas(2 * FIBER_STACK_SIZE) char stacks[2][FIBER_STACK_SIZE];
    for (int i = 0; i < 2; i++) {
        getcontext(&fiber_contexts[i]);
        fiber_contexts[i].uc_stack = (stack_t){.ss_sp = stacks[!i], .ss_size = FIBER_STACK_SIZE};
        fiber_contexts[i].uc_link = &scheduler;
        makecontext(&fiber_contexts[i], (void (*)(void))run_fiber, 1, i);
    }
    swapcontext(&scheduler, &fiber_contexts[0]);
}

static void *run_thread(void *unused)
{
    for (long i = 0; i < 500; i++)
        tiny(i);
    return unused;
}

APART static void family(void)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, run_thread, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 4; i++) {
        if (fork() == 0)
            _exit(run_thread(NULL) != NULL);
        wait(NULL);
    }
}

#ifdef __x86_64__
/* A loop from the first instruction on; a function that another enters sideways; data in code. */
__asm__(".text\n"
        ".type spin, @function\n"
        "spin: dec %rdi; jnz spin; ret\n"
        ".size spin, .-spin\n"
        ".type sideways, @function\n"
        "sideways: xor %eax, %eax; jmp 1f\n"
        ".size sideways, .-sideways\n"
        ".type entered, @function\n"
        "entered: mov %rdi, %rax; 1: test %rax, %rax; jz 2f; inc %rax; 2: ret\n"
        ".size entered, .-entered\n"
        ".type tabled, @function\n"
        "tabled: movzbl 3f(%rip), %eax; ret; 3: .byte 0xc3, 0x06\n"
        ".size tabled, .-tabled\n");
long spin(long), sideways(long), entered(long), tabled(void);

APART static void assembly(void)
{
    for (long i = 0; i < 10; i++) {
        spin(5);
        sum += sideways(i) + entered(i) + tabled();
    }
}
#endif

APART int relay(void)
{
    return getpagesize();
}

APART static void flood(void)
{
    for (long i = 0; i < 300000; i++)
        sum += relay();
}

APART static void hurry(void)
{
    puts("hurrying");
    fflush(stdout);
    while (access("stop", F_OK) != 0)
        for (long i = 0; i < 1000; i++)
            leaf(i);
}

int main(void)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
#define SCENE(name) {#name, name}
        SCENE(plain),    SCENE(recursion), SCENE(naps),  SCENE(indirect), SCENE(leaps),
        SCENE(fibers),   SCENE(family),    SCENE(flood), SCENE(hurry),
#ifdef __x86_64__
        SCENE(assembly),
#endif
    };
    for (char name[32]; scanf("%31s", name) == 1;) {
        sum = 0;
        for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
            if (strcmp(scenes[i].name, name) == 0)
                scenes[i].play();
        printf("%s %ld\n", name, sum);
        fflush(stdout);
    }
    return 0;
}

/* Does what the hooks could spoil: `delicate SCENE [ARGUMENT...]`. Its status is 0 if all is well.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define UNSEEN static inline __attribute__((always_inline, no_instrument_function))
#define REQUIRE(condition) ((condition) ? (void)0 : syscall(SYS_exit_group, __LINE__ % 100 + 1))

enum {
    MEGABYTE = 1 << 20,
    PAGE = 64 << 10,
};

static volatile long sink;
static char **words; /* those after the scene */

UNSEEN double cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

UNSEEN void count_up(long count)
{
    while (count--)
        sink++;
}

APART void burn(void)
{
    for (double end = cpu_seconds() + 0.2; cpu_seconds() < end;)
        count_up(10000000);
}

APART void leaf(void)
{
    sink++;
}

/* Deep enough for the hooks to need more memory. It makes no system call itself. */
APART void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        count_up(50000000);
    sink++;
}

APART void *in_thread(void *unused)
{
    leaf();
    return unused;
}

APART void in_child(void)
{
    leaf();
    sink++;
}

UNSEEN void fork_and_wait(void)
{
    int status;
    if (fork() == 0) {
        in_child();
        _exit(0);
    }
    REQUIRE(wait(&status) > 0 && status == 0);
}

/* Kills for the listed calls, or for all others. */
UNSEEN void install_filter(char **numbers, int kills_listed, int is_bare)
{
    struct sock_filter rules[64] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)};
    unsigned short count = 1;
    unsigned actions[] = {SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS};
    for (char *next = *numbers; *next; next += *next == ',') {
        rules[count++] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, strtol(next, &next, 10), 0, 1);
        rules[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, actions[kills_listed]);
    }
    rules[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, actions[!kills_listed]);
    struct sock_fprog filter = {count, rules};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    if (!is_bare) {
        REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0);
        return;
    }
#ifdef __x86_64__
    long result = SYS_seccomp;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(SECCOMP_SET_MODE_FILTER), "S"(0), "d"(&filter)
                     : "rcx", "r11", "memory");
#else
    register long result __asm__("x0") = SECCOMP_SET_MODE_FILTER, flags __asm__("x1") = 0;
    register long rest __asm__("x2") = (long)&filter, number __asm__("x8") = SYS_seccomp;
    __asm__ volatile("svc 0" : "+r"(result) : "r"(flags), "r"(rest), "r"(number) : "memory");
#endif
    REQUIRE(result == 0);
}

APART void work_on(void)
{
    descend(1000);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, in_thread, NULL) == 0 && !pthread_join(thread, NULL));
    fork_and_wait();
}

APART void forbidding(void)
{
    install_filter(words, 1, 0);
    if (words[1])
        execv(words[1], words + 1);
    work_on();
}

APART void forbidding_unseen(void)
{
    install_filter(words, 1, 1);
    work_on();
}

APART void allowing(void)
{
    install_filter(words, 0, 0);
    descend(1000);
    exit(0);
}

APART void strict(void)
{
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    descend(1000);
    syscall(SYS_exit, 0);
}

APART void plain(void)
{
    work_on();
}

UNSEEN long kilobytes_of(const char *label)
{
    static char text[4096];
    FILE *status = fopen("/proc/self/status", "r");
    text[fread(text, 1, sizeof text - 1, status)] = '\0';
    fclose(status);
    return atol(strstr(text, label) + strlen(label));
}

/* All that is its own is locked, and little else. */
APART void locking(void)
{
    static char own[2 * MEGABYTE];
    REQUIRE(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 * MEGABYTE, 8 * MEGABYTE}) == 0);
    REQUIRE(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    unsigned char is_there;
    REQUIRE(mincore((void *)((long)(own + MEGABYTE) & -PAGE), 1, &is_there) == 0 && is_there & 1);
    descend(1000);
    fork_and_wait();
    long locked = kilobytes_of("VmLck:");
    REQUIRE(locked > 2048 && locked < 8192);
    REQUIRE(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    REQUIRE(kilobytes_of("VmLck:") == locked + PAGE / 1024);
}

/* Under a limit of 128 MB, it has about that much. */
APART void limited(void)
{
    struct rlimit limit;
    REQUIRE(getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur == 128 * MEGABYTE);
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    REQUIRE(mmap(NULL, 110 * MEGABYTE, PROT_NONE, flags, -1, 0) != MAP_FAILED);
    REQUIRE(mmap(NULL, 30 * MEGABYTE, PROT_NONE, flags, -1, 0) == MAP_FAILED);
    fork_and_wait();
}

APART void limiting(void)
{
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){128 * MEGABYTE, 128 * MEGABYTE}) == 0);
    limited();
}

static volatile int handled;

APART void handler(__attribute__((unused)) int number)
{
    handled++;
}

APART void handling(void)
{
    for (int number = 1; number <= SIGRTMAX; number++)
        if (number != SIGPROF)
            signal(number, handler);
    burn();
    REQUIRE(!handled);
    raise(SIGURG);
    REQUIRE(handled == 1);
}

/* Alone, a program that is linked with -pg does get SIGPROF. */
APART void blocking(void)
{
    sigset_t all, before, now;
    sigfillset(&all);
    sigdelset(&all, SIGPROF);
    sigprocmask(SIG_BLOCK, &all, &before);
    burn();
    sigprocmask(SIG_BLOCK, NULL, &now);
    REQUIRE(sigismember(&now, SIGURG));
    REQUIRE(poll(&(struct pollfd){signalfd(-1, &all, 0), POLLIN, 0}, 1, 0) == 0);
    REQUIRE(ppoll(NULL, 0, &(struct timespec){0, 1000000}, &before) == 0);
}

UNSEEN char *guarded_stack(void)
{
    char *area = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(area, PAGE, PROT_NONE);
    return area + PAGE;
}

APART void small_signal_stack(void)
{
    stack_t given = {.ss_sp = guarded_stack(), .ss_size = 2048};
    stack_t seen;
    REQUIRE(sigaltstack(NULL, &seen) == 0 && seen.ss_flags == SS_DISABLE);
    while (sigaltstack(&given, NULL) != 0)
        given.ss_size += 1024;
    burn();
    REQUIRE(sigaltstack(NULL, &seen) == 0 && seen.ss_sp == given.ss_sp);
    REQUIRE(seen.ss_size == given.ss_size);
}

APART void on_small_stack(void)
{
    burn();
    in_child();
}

/* No signal fits on it. */
APART void small_stack(void)
{
    static ucontext_t here, there;
    signal(SIGPROF, SIG_IGN);
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = guarded_stack(), .ss_size = 1536};
    there.uc_link = &here;
    makecontext(&there, on_small_stack, 0);
    swapcontext(&here, &there);
}

APART void clean_up(__attribute__((unused)) void *unused)
{
    handled++;
}

APART void *to_be_cancelled(void *unused)
{
    pthread_cleanup_push(clean_up, NULL);
    pause();
    pthread_cleanup_pop(0);
    return unused;
}

APART void cancelling(void)
{
    for (int round = 1; round <= 3; round++) {
        pthread_t thread;
        void *result = NULL;
        REQUIRE(pthread_create(&thread, NULL, to_be_cancelled, NULL) == 0);
        usleep(10000);
        REQUIRE(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
        REQUIRE(result == PTHREAD_CANCELED && handled == round);
    }
    burn();
}

APART void leaving_main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_exit(NULL);
}

int main(int count, char **arguments)
{
#define SCENE(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {SCENE(forbidding),
                  SCENE(forbidding_unseen),
                  SCENE(allowing),
                  SCENE(strict),
                  SCENE(plain),
                  SCENE(locking),
                  SCENE(limited),
                  SCENE(limiting),
                  SCENE(handling),
                  SCENE(blocking),
                  SCENE(small_signal_stack),
                  SCENE(small_stack),
                  SCENE(cancelling),
                  SCENE(leaving_main)};
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        if (count > 1 && strcmp(scenes[i].name, arguments[1]) == 0) {
            words = arguments + 2;
            scenes[i].play();
            return 0;
        }
    }
    return 126;
}

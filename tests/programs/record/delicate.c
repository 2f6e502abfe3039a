/*
 * Programs that a sampler inside them could kill or mislead. Each aborts if it notices anything,
 * and spends 0.3 s in work().
 */
#define _GNU_SOURCE
#undef NDEBUG
#include "burn.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define FOR_CALL(name, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), RETURN(action)
#define FILTER(rules) (&(struct sock_fprog){sizeof(rules) / sizeof *(rules), rules})

static struct sock_filter only_computing[] = {LOAD_NUMBER, FOR_CALL(clock_gettime, ALLOW),
                                              FOR_CALL(exit_group, ALLOW), RETURN(KILL_PROCESS)};
static struct sock_filter no_spying[] = {LOAD_NUMBER,
                                         FOR_CALL(process_vm_readv, KILL_PROCESS),
                                         FOR_CALL(perf_event_open, KILL_PROCESS),
                                         FOR_CALL(socket, KILL_PROCESS),
                                         FOR_CALL(memfd_create, KILL_PROCESS),
                                         FOR_CALL(timer_create, KILL_PROCESS),
                                         RETURN(ALLOW)};

static char **words;
static volatile sig_atomic_t received[NSIG];

static KEEP void work(double seconds)
{
    burn(seconds);
}

static void count(int number)
{
    received[number]++;
}

static void await_success(pid_t child)
{
    int status;
    assert(waitpid(child, &status, 0) == child && status == 0);
}

static void confine(const struct sock_fprog *filter)
{
    assert(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    assert(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, filter) == 0);
}

static void *work_in_thread(void *unused)
{
    work(0.15);
    return unused;
}

static void allow_list(void)
{
    work(0.02);
    confine(FILTER(only_computing));
    work(0.28);
    exit(0);
}

static void sandboxed_family(void)
{
    confine(FILTER(no_spying));
    pthread_t thread;
    pthread_create(&thread, NULL, work_in_thread, NULL);
    pthread_join(thread, NULL);
    pid_t child = fork();
    if (child == 0)
        _exit(work_in_thread(NULL) != NULL);
    await_success(child);
}

static void plain(void)
{
    work(0.3);
}

static void sandboxed_exec(void)
{
    confine(FILTER(no_spying));
    execl(words[0], words[0], "plain", NULL);
    abort();
}

/* As Go and Rust's bare crates do it: not through the C library. */
static long bare_call(long number, long first, long second, long third)
{
#ifdef __x86_64__
    __asm__ volatile("xor %%r10d, %%r10d; xor %%r8d, %%r8d; syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r8", "r10", "r11", "memory");
    return number;
#else
    return syscall(number, first, second, third, 0, 0);
#endif
}

static void unseen_sandbox(void)
{
    work(0.02);
    assert(bare_call(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0) == 0);
    assert(bare_call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, (long)FILTER(no_spying)) == 0);
    work(0.28);
}

static void locks_memory(void)
{
    work(0.02);
    assert(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 << 20, 8 << 20}) == 0);
    assert(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    work(0.28);
}

static void limits_memory(void)
{
    work(0.02);
    assert(setrlimit(RLIMIT_AS, &(struct rlimit){64 << 20, 64 << 20}) == 0);
    assert(mmap(NULL, 56 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    work(0.28);
}

/* Above a page that faults. */
static stack_t set_signal_stack(size_t size)
{
    size_t page = (size_t)getpagesize();
    char *area =
        mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(area, page, PROT_NONE);
    stack_t stack = {.ss_sp = area + page, .ss_size = size};
    stack_t now;
    if (sigaltstack(&stack, NULL) == 0)
        assert(sigaltstack(NULL, &now) == 0 && now.ss_sp == stack.ss_sp && now.ss_size == size);
    return stack;
}

static void small_signal_stacks(void)
{
    stack_t first;
    assert(sigaltstack(NULL, &first) == 0 && first.ss_flags == SS_DISABLE);
    for (size_t step = 0; step < 60; step++) {
        set_signal_stack(2048 + step * 256);
        work(0.005);
    }
}

static void work_in_handler(__attribute__((unused)) int number)
{
    work(0.002);
}

/* The stack has room for the program's own signal, and for no second one. */
static void handler_on_tight_stack(void)
{
    work(0.001);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = work_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    for (size_t step = 0; step < 30; step++) {
        set_signal_stack((getauxval(AT_MINSIGSTKSZ) ?: 4096) + 1024 + step * 256);
        raise(SIGUSR1);
        work(0.008);
    }
    struct sigaction action;
    assert(sigaction(SIGUSR1, NULL, &action) == 0 && !sigismember(&action.sa_mask, SIGURG));
}

static void counts_its_signals(void)
{
    signal(SIGURG, count);
    for (int i = 1; i <= 30000; i++) {
        raise(SIGURG);
        assert(received[SIGURG] == i);
    }
    work(0.15);
    signal(SIGWINCH, count);
    work(0.15);
    assert(received[SIGURG] == 30000 && !received[SIGWINCH]);
}

/* As PostgreSQL's latches do. */
static void reads_signals_from_a_descriptor(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGURG);
    sigprocmask(SIG_BLOCK, &set, NULL);
    int descriptor = signalfd(-1, &set, SFD_NONBLOCK);
    struct signalfd_siginfo info;
    for (int i = 0; i < 100; i++) {
        kill(getpid(), SIGURG);
        work(0.003);
        assert(read(descriptor, &info, sizeof info) == sizeof info && info.ssi_code == SI_USER);
        assert(read(descriptor, &info, sizeof info) < 0);
    }
}

static void waits_for_any_signal(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, work_in_thread, NULL);
    work(0.05);
    assert(sigtimedwait(&all, NULL, &(struct timespec){0, 1000}) < 0 && errno == EAGAIN);
    kill(getpid(), SIGURG);
    work(0.1);
    assert(sigtimedwait(&all, NULL, &(struct timespec){.tv_sec = 10}) == SIGURG);
    assert(sigtimedwait(&all, NULL, &(struct timespec){0, 1000}) < 0 && errno == EAGAIN);
    pthread_join(thread, NULL);
}

/* Prints how often a child has slept, on average. */
static void forks_while_parent_is_stopped(void)
{
    kill(getppid(), SIGSTOP);
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (child == 0) {
            work(0.015);
            _exit(0);
        }
        await_success(child);
    }
    kill(getppid(), SIGCONT);
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    printf("%ld\n", children.ru_nvcsw / 20);
}

/* Runs words[2], which is on the PATH, in each way that there is. */
static void starts_programs(void)
{
    char *name = strrchr(words[2], '/') + 1;
    char *arguments[] = {name, NULL};
    pid_t child;
    assert(posix_spawn(&child, words[2], NULL, NULL, arguments, environ) == 0);
    await_success(child);
    assert(posix_spawnp(&child, name, NULL, NULL, arguments, environ) == 0);
    await_success(child);
    for (int way = 0; way < 7; way++) {
        if ((child = fork()) == 0)
            _exit(way == 0   ? execv(words[2], arguments)
                  : way == 1 ? execve(words[2], arguments, environ)
                  : way == 2 ? execvp(name, arguments)
                  : way == 3 ? execvpe(name, arguments, environ)
                  : way == 4 ? execl(words[2], name, NULL)
                  : way == 5 ? execlp(name, name, NULL)
                             : execle(words[2], name, NULL, environ));
        await_success(child);
    }
}

static void has_privileges(void)
{
    assert(geteuid() == 0 && words[2] && getenv("PATH"));
}

/* words[2] is a setuid copy of this program. The kernel takes its time over long arguments. */
static void starts_setuid_programs(void)
{
    static char padding[100000];
    memset(padding, 'x', sizeof padding - 1);
    char *arguments[18] = {words[2], "has_privileges"};
    for (int i = 2; i < 17; i++)
        arguments[i] = padding;
    for (int i = 0; i < 40; i++) {
        pid_t child = fork();
        if (child == 0) {
            work(0.015);
            _exit(execv(words[2], arguments));
        }
        await_success(child);
    }
}

#define SCENE(function)                                                                            \
    if (strcmp(arguments[1], #function) == 0)                                                      \
    return function(), 0

KEEP int main(__attribute__((unused)) int argument_count, char **arguments)
{
    words = arguments;
    SCENE(plain);
    SCENE(allow_list);
    SCENE(sandboxed_family);
    SCENE(sandboxed_exec);
    SCENE(unseen_sandbox);
    SCENE(locks_memory);
    SCENE(limits_memory);
    SCENE(small_signal_stacks);
    SCENE(handler_on_tight_stack);
    SCENE(counts_its_signals);
    SCENE(reads_signals_from_a_descriptor);
    SCENE(waits_for_any_signal);
    SCENE(forks_while_parent_is_stopped);
    SCENE(starts_programs);
    SCENE(has_privileges);
    SCENE(starts_setuid_programs);
    return 2;
}

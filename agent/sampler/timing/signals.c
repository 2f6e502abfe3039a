#include "sampler/timing/signals.h"

#include "common/common.h"
#include "sampler/base/libc.h"
#include "sampler/timing/sampling_signal.h"
#include "sampler/timing/signal_stack.h"
#include "sampler/timing/timers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    STANDARD_SIGNALS = 31
};

/* The signal that has our handler. That stays while other threads only seem to block it. */
static _Atomic int handled;
static const struct signal_owner *session;
static pid_t owner; /* the child of vfork() shares our variables, but has handlers of its own */
static struct sigaction program_action;
static __thread int seems_blocked __attribute__((tls_model("initial-exec")));
static atomic_int seeming_threads; /* it is too high once such a thread has ended */

static bool has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void set_seems_blocked(int number)
{
    if (!number != !seems_blocked)
        seeming_threads += number ? 1 : -1;
    seems_blocked = number;
}

static int set_real_mask(int how, int number, sigset_t *old)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    return real_functions()->pthread_sigmask(how, &one, old);
}

/* Whether a set has the signal for its own sake, and not as one of all. */
static bool singles_out(const sigset_t *set, int number)
{
    int members = 0;
    for (int other = 1; other <= STANDARD_SIGNALS; other++)
        members += sigismember(set, other) == 1;
    return sigismember(set, number) == 1 && members <= STANDARD_SIGNALS / 2;
}

static void pass_on(int number, siginfo_t *info, ucontext_t *context)
{
    struct sigaction action = program_action;
    if (!has_handler(&action))
        return;
    if (action.sa_flags & SA_RESETHAND)
        program_action.sa_handler = SIG_DFL;
    for (int other = 1; other < NSIG; other++)
        if (sigismember(&context->uc_sigmask, other) == 1)
            sigaddset(&action.sa_mask, other);
    if (!(action.sa_flags & SA_NODEFER))
        sigaddset(&action.sa_mask, number);
    real_functions()->pthread_sigmask(SIG_SETMASK, &action.sa_mask, NULL);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, info, context);
    else
        action.sa_handler(number);
}

/* The thread blocks the signal in earnest, and it goes back to the kernel as it came. */
static void send_again(int number, siginfo_t *info, ucontext_t *context)
{
    set_seems_blocked(0);
    sigaddset(&context->uc_sigmask, number);
    if (info->si_code == SI_TKILL)
        syscall(SYS_rt_tgsigqueueinfo, getpid(), own_thread_id(), number, info);
    else /* Only to its own id may a thread send another's signal. It still goes to the process. */
        syscall(SYS_rt_sigqueueinfo, own_thread_id(), number, info);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    int saved = errno;
    bool is_ours = timers_sent(info);
    bool is_held_back = !is_ours && seems_blocked == number;
    if (is_ours && !session->leave_if_sandboxed())
        timers_handle(info, context);
    /* Each further one would interrupt a wait that the kernel would have left alone. */
    if (!is_ours && sampling_signal)
        session->give_up();
    if (is_held_back)
        send_again(number, info, context);
    errno = saved;
    if (!is_ours && !is_held_back)
        pass_on(number, info, context);
}

/*
 * .NET handles a fault on the alternate stack, and leaves that stack while its signal frame is
 * still in use, so ours would overwrite it. It shows by the handler with which it interrupts its
 * own threads, on their usual stacks.
 */
static int stack_flag(void)
{
    struct sigaction other;
    bool uses_usual_stacks = real_functions()->sigaction(SIGRTMIN, NULL, &other) == 0 &&
                             has_handler(&other) && !(other.sa_flags & SA_ONSTACK);
    return uses_usual_stacks ? 0 : SA_ONSTACK;
}

/* With all signals blocked meanwhile, no other handler can jump out of a half-written record. */
static void install(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    action.sa_flags |= has_handler(&program_action)
                           ? program_action.sa_flags & (SA_RESTART | SA_ONSTACK)
                           : SA_RESTART | stack_flag();
    sigfillset(&action.sa_mask);
    real_functions()->sigaction(handled, &action, NULL);
}

static bool is_installed(int number, struct sigaction *current)
{
    real_functions()->sigaction(number, NULL, current);
    return current->sa_sigaction == on_signal;
}

static bool take_if_unused(int number)
{
    struct sigaction current;
    if (is_installed(number, &current))
        current = program_action;
    sigset_t mask;
    real_functions()->pthread_sigmask(SIG_BLOCK, NULL, &mask);
    if (has_handler(&current) || singles_out(&mask, number))
        return false;
    program_action = current;
    handled = number;
    install();
    owner = getpid();
    sampling_signal = number;
    signals_open_thread(seems_blocked);
    return true;
}

/* A terminal sends the second signal when its size changes. */
static bool take_second(void)
{
    long terminal =
        syscall(SYS_openat, AT_FDCWD, "/dev/tty", O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (terminal >= 0)
        syscall(SYS_close, terminal);
    return terminal < 0 && take_if_unused(AGENT_SECOND_SIGNAL);
}

bool signals_take(const struct signal_owner *new_owner)
{
    session = new_owner;
    return handled ? take_if_unused(handled) : take_if_unused(AGENT_SIGNAL) || take_second();
}

bool signals_handle(int number)
{
    return number && number == handled;
}

void signals_reset_after_fork(void)
{
    owner = getpid();
    seeming_threads = seems_blocked != 0;
}

bool signals_give_back(void)
{
    if (!atomic_exchange(&sampling_signal, 0))
        return true;
    int number = handled;
    if (seems_blocked)
        set_real_mask(SIG_BLOCK, seems_blocked, NULL);
    set_seems_blocked(0);
    bool kept = is_installed(number, &(struct sigaction){0});
    if (kept && seeming_threads)
        return true;
    handled = 0;
    /* This action ignores the signal, so the kernel discards those of ours that are pending. */
    if (kept)
        real_functions()->sigaction(number, &program_action, NULL);
    return kept;
}

static bool is_single_threaded(void)
{
    uint64_t threads;
    return proc_read_number("/proc/self/status", "\nThreads:\t", &threads) && threads == 1;
}

/* Other threads may block the second signal, or wait for it, so only a lone thread goes over. */
static void give_way(void)
{
    int saved = errno;
    bool moves = handled == AGENT_SIGNAL && is_single_threaded();
    if (moves) {
        timers_stop();
        seeming_threads = seems_blocked != 0;
        signals_give_back();
        moves = take_second();
    }
    if (moves)
        timers_add_own_thread();
    else
        session->give_up();
    errno = saved;
}

int signals_set_action(int number, const struct sigaction *action, struct sigaction *old)
{
    bool concerns_us = signals_handle(number);
    if (concerns_us && getpid() != owner)
        return real_functions()->sigaction(number, action, old);
    if (concerns_us && sampling_signal && action && has_handler(action))
        give_way();
    if (!signals_handle(number)) {
        int result = signal_stack_set_action(number, action, old);
        if (result == 0 && action && number == SIGRTMIN && sampling_signal && getpid() == owner &&
            is_installed(handled, &(struct sigaction){0}))
            install();
        return result;
    }
    struct sigaction before = program_action;
    if (action) {
        program_action = *action;
        install();
    }
    if (old)
        *old = before;
    return 0;
}

int signals_set_mask(int how, const sigset_t *set, sigset_t *old)
{
    bool blocks = set && (how == SIG_BLOCK || how == SIG_SETMASK);
    if (blocks && sampling_signal && sigismember(set, handled) == 1 && singles_out(set, handled) &&
        getpid() == owner)
        give_way();
    int seemed_blocked = seems_blocked;
    int taken = sampling_signal;
    bool pretends = blocks && taken && sigismember(set, taken) == 1;
    bool settles =
        set && seemed_blocked && (how == SIG_SETMASK || sigismember(set, seemed_blocked) == 1);
    sigset_t without_ours;
    if (pretends) {
        without_ours = *set;
        sigdelset(&without_ours, taken);
    }
    int result = real_functions()->pthread_sigmask(how, pretends ? &without_ours : set, old);
    if (result != 0)
        return result;
    if (pretends || settles)
        set_seems_blocked(pretends ? taken : 0);
    if (old && seemed_blocked)
        sigaddset(old, seemed_blocked);
    return 0;
}

int signals_seem_blocked(void)
{
    return seems_blocked;
}

void signals_open_thread(int creator_seemed_to_block)
{
    int taken = sees_calls() ? sampling_signal : 0;
    if (creator_seemed_to_block && creator_seemed_to_block != taken)
        set_real_mask(SIG_BLOCK, creator_seemed_to_block, NULL);
    sigset_t mask;
    if (!taken || real_functions()->pthread_sigmask(SIG_BLOCK, NULL, &mask) != 0)
        return;
    bool is_blocked = sigismember(&mask, taken) == 1;
    set_seems_blocked(is_blocked || creator_seemed_to_block == taken ? taken : 0);
    if (is_blocked)
        set_real_mask(SIG_UNBLOCK, taken, NULL);
}

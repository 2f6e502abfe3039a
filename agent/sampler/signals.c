#include "signals.h"

#include "interpose.h"
#include "timers.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static atomic_bool taken;
static pid_t owner; /* the child of vfork() shares our variables, but has handlers of its own */
static struct sigaction program_action;
/* Many libraries block every signal in their workers, which would hide those from us. */
static __thread bool seems_blocked __attribute__((tls_model("initial-exec")));

static bool program_has_handler(void)
{
    return program_action.sa_handler != SIG_DFL && program_action.sa_handler != SIG_IGN;
}

static void pass_on(int number, siginfo_t *info, ucontext_t *context)
{
    struct sigaction action = program_action;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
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

/*
 * The program's handler may send the thread elsewhere, as Go's does to preempt it. A signal of ours
 * that is waiting behind would then sample that place. One more of the program's is merged with
 * this.
 */
static void take_waiting_signal(ucontext_t *context)
{
    uint64_t only_ours = UINT64_C(1) << (AGENT_SIGNAL - 1);
    siginfo_t info;
    if (syscall(SYS_rt_sigtimedwait, &only_ours, &info, &(struct timespec){0}, sizeof only_ours) >
        0)
        timers_handle(&info, context);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    int saved = errno;
    bool is_ours = timers_handle(info, context);
    if (!is_ours && program_has_handler())
        take_waiting_signal(context);
    errno = saved;
    if (!is_ours)
        pass_on(number, info, context);
}

/*
 * Go needs every handler on the alternate stack. .NET handles a fault there, and leaves that stack
 * while its signal frame is still in use, so ours would overwrite it. It shows by the handler with
 * which it interrupts its own threads, on their usual stacks.
 */
static int stack_flag(void)
{
    struct sigaction other;
    bool uses_usual_stacks = real_functions()->sigaction(SIGRTMIN, NULL, &other) == 0 &&
                             other.sa_handler != SIG_DFL && other.sa_handler != SIG_IGN &&
                             !(other.sa_flags & SA_ONSTACK);
    return uses_usual_stacks ? 0 : SA_ONSTACK;
}

/* With all signals blocked meanwhile, no other handler can jump out of a half-written record. */
static void install(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | stack_flag()};
    action.sa_flags |= program_has_handler() ? program_action.sa_flags & SA_RESTART : SA_RESTART;
    sigfillset(&action.sa_mask);
    real_functions()->sigaction(AGENT_SIGNAL, &action, NULL);
}

static bool is_installed(struct sigaction *current)
{
    real_functions()->sigaction(AGENT_SIGNAL, NULL, current);
    return current->sa_sigaction == on_signal;
}

void signals_take(void)
{
    struct sigaction current;
    if (!is_installed(&current))
        program_action = current;
    install();
    owner = getpid();
    taken = true;
    signals_open_thread(seems_blocked);
}

void signals_reset_after_fork(void)
{
    owner = getpid();
}

bool signals_give_back(void)
{
    struct sigaction current;
    bool kept = is_installed(&current);
    /* A signal of ours may still be pending, and must not reach a handler of the program. */
    if (kept && program_has_handler())
        return true;
    taken = false;
    if (kept)
        real_functions()->sigaction(AGENT_SIGNAL, &program_action, NULL);
    return kept;
}

static int set_real_mask(int how, sigset_t *old)
{
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, AGENT_SIGNAL);
    return real_functions()->pthread_sigmask(how, &ours, old);
}

int signals_set_action(int number, const struct sigaction *action, struct sigaction *old)
{
    if ((number != AGENT_SIGNAL && number != SIGRTMIN) || !taken || getpid() != owner)
        return real_functions()->sigaction(number, action, old);
    if (number == SIGRTMIN) {
        int result = real_functions()->sigaction(number, action, old);
        if (result == 0 && action && is_installed(&(struct sigaction){0}))
            install();
        return result;
    }
    struct sigaction before = program_action;
    if (action) {
        program_action = *action;
        install();
    }
    if (seems_blocked && program_has_handler()) {
        seems_blocked = false;
        set_real_mask(SIG_BLOCK, NULL);
    }
    if (old)
        *old = before;
    return 0;
}

int signals_set_mask(int how, const sigset_t *set, sigset_t *old)
{
    bool seemed_blocked = seems_blocked;
    bool named = set && sigismember(set, AGENT_SIGNAL) == 1;
    /* A program with a handler for the signal means it when it blocks it. */
    bool pretend = named && how != SIG_UNBLOCK && taken && !program_has_handler();
    sigset_t without_ours;
    if (pretend) {
        without_ours = *set;
        sigdelset(&without_ours, AGENT_SIGNAL);
    }
    int result = real_functions()->pthread_sigmask(how, pretend ? &without_ours : set, old);
    if (result != 0)
        return result;
    if (named || (set && how == SIG_SETMASK))
        seems_blocked = pretend;
    if (old && seemed_blocked)
        sigaddset(old, AGENT_SIGNAL);
    return 0;
}

bool signals_seem_blocked(void)
{
    return seems_blocked;
}

void signals_open_thread(bool creator_seemed_blocked)
{
    sigset_t old;
    if (!taken || !is_interposed())
        return;
    if (!program_has_handler() && set_real_mask(SIG_UNBLOCK, &old) == 0)
        seems_blocked = creator_seemed_blocked || sigismember(&old, AGENT_SIGNAL) == 1;
    else if (creator_seemed_blocked)
        set_real_mask(SIG_BLOCK, NULL);
}

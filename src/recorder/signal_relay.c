#include "recorder/signal_relay.h"

#include "base/system.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A signal to a group reaches its members one after another. */
#define GROUP_DELIVERY_TIME (20 * MILLISECOND)

/*
 * kill() to a process and to its group look the same to the receiver. So a witness sits in our
 * group, doing nothing but to say whether it got a signal too.
 */
static _Noreturn void be_witness(int channel)
{
    prctl(PR_SET_NAME, "signal-witness");
    dup2(channel, STDIN_FILENO);
    close_descriptors_from(STDIN_FILENO + 1);
    for (uint8_t number; read(STDIN_FILENO, &number, 1) == 1;) {
        sigset_t wanted;
        sigemptyset(&wanted);
        sigaddset(&wanted, number);
        bool seen = sigtimedwait(&wanted, NULL, &(struct timespec){0, GROUP_DELIVERY_TIME}) > 0;
        send(STDIN_FILENO, &seen, 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

/* It is a grandchild, so that the command stays our only child. -1 on failure. */
static int start_witness(void)
{
    int channels[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channels) != 0)
        return -1;
    pid_t child = fork();
    if (child == 0) {
        if (fork() == 0)
            be_witness(channels[1]);
        _exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    close(channels[1]);
    struct timeval patience = {.tv_sec = 1};
    setsockopt(channels[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    return channels[0];
}

bool signal_relay_init(struct signal_relay *relay, bool has_command, struct error *error)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&signals, numbers[i]);
    struct sigaction hang_up;
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP); /* unless under nohup */
    sigprocmask(SIG_BLOCK, &signals, NULL);
    *relay = (struct signal_relay){.witness = has_command ? start_witness() : -1};
    relay->descriptor = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    return relay->descriptor >= 0 || fail_errno(error, NULL, "cannot wait for signals");
}

void signal_relay_free(struct signal_relay *relay)
{
    close_indirect(&relay->descriptor);
    close_indirect(&relay->witness);
}

static bool went_to_group(const struct signal_relay *relay, uint8_t number)
{
    bool seen = false;
    return send(relay->witness, &number, 1, MSG_NOSIGNAL) == 1 &&
           read(relay->witness, &seen, 1) == 1 && seen;
}

enum stop_urgency signal_relay_handle(struct signal_relay *relay, pid_t command)
{
    enum stop_urgency urgency = STOP_NONE;
    struct signalfd_siginfo signal;
    while (read(relay->descriptor, &signal, sizeof signal) == sizeof signal) {
        int number = (int)signal.ssi_signo;
        if (number == SIGCHLD)
            continue;
        if (number == SIGUSR2 && relay->takes_requests) {
            relay->requests++;
            continue;
        }
        /* What the command sends to its parent or its group is no request to us. */
        bool shared = command && went_to_group(relay, (uint8_t)number);
        bool from_command = command && signal.ssi_pid == (uint32_t)command;
        if (command && !shared && !from_command)
            kill(command, number);
        if (number == SIGUSR1 || number == SIGUSR2 || (shared && from_command))
            continue;
        uint64_t now = clock_nanoseconds(CLOCK_MONOTONIC);
        bool insistent = now < relay->latest_interrupt + SECOND;
        relay->latest_interrupt = now;
        if (!shared || insistent || number == SIGTERM || number == SIGHUP)
            urgency = STOP_SOON;
        else if (urgency == STOP_NONE)
            urgency = STOP_WITH_COMMAND;
    }
    return urgency;
}

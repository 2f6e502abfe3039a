/* Waits in known ways. The first argument picks the scene. */
#define _GNU_SOURCE
#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define SCENE __attribute__((noinline))
/* After a call, so that it is not made as a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t barrier;
static double unit;
static int silent[2]; /* a pipe that nobody writes to */

static double wall_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void announce(void)
{
    puts("ready");
    fflush(stdout);
}

static pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, argument);
    return thread;
}

static SCENE void nap(double seconds)
{
    struct timespec time = {(time_t)seconds, (long)(seconds * 1e9) % 1000000000};
    if (nanosleep(&time, NULL) != 0)
        exit(EINTR);
}

static SCENE void compute(double seconds)
{
    for (double end = wall_time() + seconds; wall_time() < end;)
        for (volatile int i = 0; i < 2000; i++)
            ;
}

static void *hold_lock(void *unused)
{
    prctl(PR_SET_NAME, "holder");
    pthread_mutex_lock(&locks[0]);
    pthread_barrier_wait(&barrier);
    nap(2 * unit);
    pthread_mutex_unlock(&locks[0]);
    return unused;
}

static SCENE void sleeping(void)
{
    nap(4 * unit);
    KEEP_FRAME();
}

static SCENE void computing(void)
{
    compute(3 * unit);
    KEEP_FRAME();
}

static SCENE void locking(void)
{
    pthread_t holder = start(hold_lock, NULL);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&locks[0]);
    pthread_mutex_unlock(&locks[0]);
    pthread_join(holder, NULL);
    KEEP_FRAME();
}

static SCENE void polling(void)
{
    if (poll(&(struct pollfd){silent[0], POLLIN, 0}, 1, (int)(unit * 1000)) != 0)
        exit(EINTR);
}

/* Prints the time that each phase took. */
static SCENE void phases(void)
{
    void (*const steps[])(void) = {sleeping, computing, locking, polling};
    double spent[4] = {0};
    for (int i = 0; i < 4 * 4; i++) {
        double begin = wall_time();
        steps[i % 4]();
        spent[i % 4] += wall_time() - begin;
    }
    printf("{\"sleeping\": %f, \"computing\": %f, \"locking\": %f, \"polling\": %f}\n", spent[0],
           spent[1], spent[2], spent[3]);
}

static SCENE void *deadlock(void *first)
{
    pthread_mutex_lock(first);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(first == &locks[0] ? &locks[1] : &locks[0]);
    return NULL;
}

/* Its frames stay behind in the buffers of the two functions below. */
static SCENE void leave_frames(int depth)
{
    if (depth)
        leave_frames(depth - 1);
    KEEP_FRAME();
}

static SCENE void read_into_buffer(void)
{
    char buffer[2048];
    if (read(silent[0], buffer, sizeof buffer) < 0)
        exit(EINTR);
}

static SCENE void read_into_alloca(size_t size)
{
    if (read(silent[0], alloca(size), size) < 0)
        exit(EINTR);
}

static SCENE void *reader(void *size)
{
    leave_frames(200);
    if (size)
        read_into_alloca((size_t)size);
    else
        read_into_buffer();
    return NULL;
}

/* A stop or a signal makes this call fail, whatever the handler's flags. */
static SCENE void *wait_for_events(void *unused)
{
    struct epoll_event event;
    if (epoll_wait(epoll_create1(0), &event, 1, -1) < 0)
        exit(EINTR);
    return unused;
}

static SCENE void sleep_in_handler(int number)
{
    nap(1000 + number);
    KEEP_FRAME();
}

static SCENE void *take_signal(void *unused)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = sleep_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR2);
    return unused;
}

static SCENE void stuck(void)
{
    pthread_t first = start(deadlock, &locks[0]);
    start(deadlock, &locks[1]);
    start(reader, NULL);
    start(reader, (void *)(size_t)(3000 + unit));
    start(wait_for_events, NULL);
    start(take_signal, NULL);
    announce();
    pthread_join(first, NULL);
    KEEP_FRAME();
}

static void keep_to_one_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
}

static SCENE void *crowding(void *spent)
{
    double begin = wall_time();
    compute(unit);
    *(double *)spent = wall_time() - begin;
    return NULL;
}

/* Prints the time of all three, of which each ends only when it next has the CPU. */
static void crowd(void)
{
    keep_to_one_cpu();
    double spent[3];
    pthread_t others[3];
    for (int i = 0; i < 3; i++)
        others[i] = start(crowding, &spent[i]);
    for (int i = 0; i < 3; i++)
        pthread_join(others[i], NULL);
    printf("%f\n", spent[0] + spent[1] + spent[2]);
}

static void *echo(void *socket)
{
    for (char ball; read(*(int *)socket, &ball, 1) == 1 && write(*(int *)socket, &ball, 1) == 1;)
        ;
    return NULL;
}

/* Waits of microseconds, and after each 500 of them one of 2 ms. Prints the time of those. */
static SCENE void chatter(void)
{
    keep_to_one_cpu();
    static int sockets[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, sockets);
    start(echo, &sockets[1]);
    double begin = wall_time();
    double napped = 0;
    for (char ball = 0; wall_time() < begin + unit;) {
        for (int i = 0; i < 500; i++)
            if (write(sockets[0], &ball, 1) != 1 || read(sockets[0], &ball, 1) != 1)
                exit(1);
        napped -= wall_time();
        nap(0.002);
        napped += wall_time();
    }
    printf("{\"all\": %f, \"nap\": %f}\n", wall_time() - begin, napped);
}

static volatile sig_atomic_t signals_seen, is_done;

static void count_signal(int number)
{
    signals_seen += number == SIGRTMIN;
    is_done |= number == SIGTERM;
}

/* Makes calls that a stop would spoil until SIGTERM, and prints what it has noticed. */
static SCENE void fragile(bool reads)
{
    static char buffer[32 << 20];
    signal(SIGRTMIN, count_signal);
    signal(SIGTERM, count_signal);
    int zeros = open("/dev/zero", O_RDONLY);
    sigset_t none;
    sigemptyset(&none);
    int spoiled = 0;
    announce();
    while (!is_done) {
        int before = signals_seen;
        bool is_whole =
            reads ? read(zeros, buffer, sizeof buffer) == sizeof buffer
                  : sigtimedwait(&none, NULL, &(struct timespec){0, 1000}) < 0 && errno == EAGAIN;
        spoiled += !is_whole && !is_done && before == signals_seen;
        compute(20e-6);
    }
    printf("{\"spoiled\": %d, \"signals\": %d}\n", spoiled, signals_seen);
}

int main(int count, char **arguments)
{
    const char *scene = arguments[1];
    unit = count > 2 ? strtod(arguments[2], NULL) : 0;
    /* So that a Stackwell that is not our ancestor may attach under Yama. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_barrier_init(&barrier, NULL, 2);
    if (pipe(silent) != 0)
        return 1;
    if (strcmp(scene, "phases-on-signal") == 0) {
        sigset_t wanted;
        sigemptyset(&wanted);
        sigaddset(&wanted, SIGUSR1);
        sigprocmask(SIG_BLOCK, &wanted, NULL);
        announce();
        sigwaitinfo(&wanted, NULL);
    }
    if (strncmp(scene, "phases", strlen("phases")) == 0)
        phases();
    else if (strcmp(scene, "stuck") == 0)
        stuck();
    else if (strcmp(scene, "crowd") == 0)
        crowd();
    else if (strcmp(scene, "chatter") == 0)
        chatter();
    else
        fragile(strcmp(scene, "reads") == 0);
    return 0;
}

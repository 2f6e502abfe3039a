#include "sources/ptrace/stop/stopper.h"

#include "base/system.h"
#include "sources/ptrace/restart/restart.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

/* After this long a thread is taken to be stuck in the kernel. */
#define STOP_PATIENCE (2 * SECOND)
/* Ends a tracer's wait. */
#define DISMISSAL SIGRTMIN

enum {
    TRACERS_MAX = 128,
    TRACER_STACK_SIZE = 256 << 10,
    POLL_MICROSECONDS = 200,
};

enum tracer_phase {
    TRACER_IDLE,
    TRACER_BUSY,
    TRACER_DONE,
    TRACER_ENDING, /* done too, and its thread has to be joined */
};

struct tracer {
    pthread_t thread;
    bool has_thread;
    sem_t work;
    _Atomic enum tracer_phase phase;
    atomic_bool is_dismissed;
    struct on_cpu_tactics tactics;
    struct stop stop; /* the tracer's own while it is busy */
};

struct stopper {
    VECTOR(struct tracer *) tracers;
    sigset_t job_control; /* those of its signals that were not blocked already */
};

static bool copy_stopped_thread(int32_t tid, struct stop *stop)
{
    struct machine_state *state = &stop->state;
    if (!machine_read_state(tid, state))
        return false;
    stop->cut = !mend_call(tid, state);
    struct subject *subject = &stop->request.subject;
    if (state->thread_pointer)
        subject->descriptor = subject->python_id = state->thread_pointer;
    return snapshot_take(stop->snapshot, subject, &state->registers,
                         CAPTURE_HAS_USER | (state->is_foreign ? CAPTURE_FOREIGN_ABI : 0));
}

/* A thread of a stopped process needs a CPU to stop again, and until then it seems to run. */
static void await_group_stop(int32_t tid)
{
    enum {
        LOOKS = 200
    };
    struct task_status status;
    for (int i = 0; i < LOOKS && procfs_read_status(tid, &status) && status.is_running; i++)
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND / 4}, NULL);
}

/*
 * WNOWAIT leaves a signal that the thread has stopped for with the kernel, which delivers it even
 * if we are killed, and leaves an exit for the real parent. An exec can change the thread's id.
 */
static bool await_stop(const struct tracer *tracer, siginfo_t *event)
{
    while (waitid(P_ALL, 0, event, WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD) != 0)
        if (errno != EINTR || tracer->is_dismissed)
            return false;
    return event->si_code == CLD_TRAPPED;
}

/* False if the thread is still attached. */
static bool make_stop(struct tracer *tracer)
{
    struct stop *stop = &tracer->stop;
    struct task_id id = stop->request.subject.id;
    int32_t tid = id.tid;
    struct sighting *sighting = &stop->request.sighting;
    struct thread_stat stat;
    stop->error = EAGAIN;
    if (sighting->delay && !on_cpu_await(&tracer->tactics, id, sighting))
        return true;
    if (stop->request.only_if_running && sighting->verdict == SEEN_NOT_RUNNING)
        return true;
    if (!thread_read_stat(id, &stat) || (stat.state != 'R' && stat.state != 'T'))
        return true;
    stop->program = stat.program;
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0) {
        stop->error = errno;
        return true;
    }
    on_cpu_refresh(id, sighting);
    siginfo_t event;
    if (ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) != 0 || !await_stop(tracer, &event))
        return false;
    stop->error = copy_stopped_thread(event.si_pid, stop) ? 0 : errno;
    stop->was_running =
        on_cpu_confirm(&tracer->tactics, id, sighting, stop->state.call.number >= 0);
    /*
     * Above the low byte is an event: our interruption, or a group stop, which goes on by itself.
     */
    uintptr_t signal = event.si_status >> 8 ? 0 : (uintptr_t)event.si_status;
    if (ptrace(PTRACE_DETACH, event.si_pid, NULL, signal) != 0)
        return false;
    if (!signal && (event.si_status & UINT8_MAX) != SIGTRAP)
        await_group_stop(event.si_pid);
    return true;
}

static void *trace(void *argument)
{
    struct tracer *tracer = argument;
    sigset_t dismissal;
    sigemptyset(&dismissal);
    sigaddset(&dismissal, DISMISSAL);
    pthread_sigmask(SIG_UNBLOCK, &dismissal, NULL);
    while (!tracer->is_dismissed) {
        if (sem_wait(&tracer->work) != 0)
            continue;
        if (!make_stop(tracer))
            break;
        tracer->phase = TRACER_DONE;
    }
    tracer->phase = TRACER_ENDING;
    return NULL;
}

static bool start_thread(struct tracer *tracer)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, TRACER_STACK_SIZE);
    sem_init(&tracer->work, false, 0);
    tracer->is_dismissed = false;
    tracer->has_thread = start_worker_thread(&tracer->thread, &attributes, trace, tracer);
    pthread_attr_destroy(&attributes);
    return tracer->has_thread;
}

static void dismiss(struct tracer *tracer)
{
    tracer->is_dismissed = true;
    pthread_kill(tracer->thread, DISMISSAL);
}

/* The signal is lost if it comes just before a wait, so it is sent until it has worked. */
static void end_thread(struct tracer *tracer)
{
    if (!tracer->has_thread)
        return;
    for (; tracer->phase != TRACER_ENDING; usleep(POLL_MICROSECONDS))
        dismiss(tracer);
    pthread_join(tracer->thread, NULL);
    sem_destroy(&tracer->work);
    tracer->has_thread = false;
}

static void do_nothing(int number)
{
    (void)number;
}

struct stopper *stopper_new(void)
{
    struct stopper *stopper = allocate(1, sizeof *stopper);
    sigaction(DISMISSAL, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    /* Or each stop would also wake the thread that waits for the command to end. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP}, NULL);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    sigemptyset(&stopper->job_control);
    if (!sigismember(&blocked, SIGTSTP))
        sigaddset(&stopper->job_control, SIGTSTP);
    return stopper;
}

void stopper_free(struct stopper *stopper)
{
    if (!stopper)
        return;
    vector_for_each (tracer, &stopper->tracers) {
        end_thread(*tracer);
        snapshot_free((*tracer)->stop.snapshot);
        free(*tracer);
    }
    vector_free(&stopper->tracers);
    pthread_sigmask(SIG_UNBLOCK, &stopper->job_control, NULL);
    free(stopper);
}

static struct tracer *idle_tracer(struct stopper *stopper)
{
    vector_for_each (tracer, &stopper->tracers)
        if ((*tracer)->phase == TRACER_IDLE)
            return *tracer;
    if (stopper->tracers.count == TRACERS_MAX)
        return NULL;
    struct tracer *tracer = allocate(1, sizeof *tracer);
    tracer->stop.snapshot = snapshot_new();
    vector_push(&stopper->tracers, tracer);
    return tracer;
}

bool stopper_request(struct stopper *stopper, const struct stop_request *request)
{
    struct tracer *tracer = idle_tracer(stopper);
    if (!tracer || !(tracer->has_thread || start_thread(tracer)))
        return false;
    pthread_sigmask(SIG_BLOCK, &stopper->job_control, NULL);
    tracer->stop = (struct stop){
        .request = *request, .requested_at = kernel_clock(), .snapshot = tracer->stop.snapshot};
    tracer->phase = TRACER_BUSY;
    sem_post(&tracer->work);
    return true;
}

static bool is_busy(const struct stopper *stopper)
{
    vector_for_each (tracer, &stopper->tracers)
        if ((*tracer)->phase == TRACER_BUSY)
            return true;
    return false;
}

struct stop *stopper_collect(struct stopper *stopper)
{
    uint64_t now = kernel_clock();
    vector_for_each (item, &stopper->tracers) {
        struct tracer *tracer = *item;
        enum tracer_phase phase = tracer->phase;
        if (phase == TRACER_BUSY && now > tracer->stop.requested_at + STOP_PATIENCE)
            dismiss(tracer);
        if (phase != TRACER_DONE && phase != TRACER_ENDING)
            continue;
        if (phase == TRACER_ENDING || tracer->is_dismissed)
            end_thread(tracer);
        tracer->phase = TRACER_IDLE;
        return &tracer->stop;
    }
    if (!is_busy(stopper))
        pthread_sigmask(SIG_UNBLOCK, &stopper->job_control, NULL);
    return NULL;
}

void stopper_await(struct stopper *stopper, uint64_t patience)
{
    for (uint64_t deadline = kernel_clock() + patience;
         is_busy(stopper) && kernel_clock() < deadline;)
        usleep(POLL_MICROSECONDS);
}

#include "sources/ptrace/thread_dump.h"

#include "base/system.h"
#include "sources/ptrace/access.h"
#include "sources/ptrace/stack/stack_reader.h"
#include "sources/ptrace/thread_poll.h"

#include <errno.h>
#include <linux/futex.h>

#define STOP_PATIENCE (3 * SECOND)

enum {
    /* A thread may block as it is about to be stopped, and run as it is about to be read. */
    TRIES = 50,
    /* glibc's mutex: the futex, which is 2 while others wait, a count, and the owner's id. */
    MUTEX_CONTENDED = 2,
};

/* The owner's id is as the process's own PID namespace has it. */
static int32_t thread_known_as(const struct tracked_process *process, int32_t inner_tid)
{
    map_for_each (entry, &process->threads) {
        struct task_status status;
        if (inner_tid > 0 && procfs_read_status((int32_t)entry->key, &status) &&
            status.inner_tid == inner_tid)
            return (int32_t)entry->key;
    }
    return 0;
}

static int32_t find_lock_owner(const struct tracked_thread *thread, const struct system_call *call)
{
    struct {
        int32_t futex, count, owner;
    } mutex;
    if (read_task_memory(thread->subject.id.tid, &mutex, sizeof mutex, call->arguments[0]) !=
        sizeof mutex)
        return 0;
    if ((call->arguments[1] & (uint32_t)FUTEX_CMD_MASK) == FUTEX_LOCK_PI)
        return thread_known_as(thread->process, mutex.futex & FUTEX_TID_MASK);
    bool is_mutex =
        mutex.futex == MUTEX_CONTENDED && (uint32_t)call->arguments[2] == MUTEX_CONTENDED;
    return is_mutex ? thread_known_as(thread->process, mutex.owner) : 0;
}

/* Only root may read them. They come innermost first, as "[<0>] name+0x1f/0x40". */
static stack_id add_kernel_frames(struct profile *profile, stack_id stack, struct task_id id)
{
    AUTO_FREE char *path = format_string("/proc/%d/task/%d/stack", id.pid, id.tid);
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!read_file(path, &text))
        return stack;
    for (char *name; (name = strrchr(buffer_text(&text), '<'));) {
        *name = '\0';
        name += 1 + strcspn(name + 1, " ");
        name += *name == ' ';
        name[strcspn(name, "+\n")] = '\0';
        struct function function = {.kind = CODE_KERNEL, .name = name};
        stack = profile_add_stack(profile, stack, profile_add_bare_frame(profile, &function));
    }
    return stack;
}

static char *read_command(int32_t pid)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    procfs_read(procfs_live_thread(pid), "cmdline", &text);
    while (text.size && !text.bytes[text.size - 1])
        text.size--;
    for (size_t i = 0; i < text.size; i++)
        if (!text.bytes[i])
            text.bytes[i] = ' ';
    return copy_string(buffer_text(&text));
}

/* A tracer's thread may use it, while the one that dumps is waiting for that. */
struct locals_reader {
    struct inspector inspector;
    const struct tracker *tracker;
    struct frame_namer *namer;
    stack_locals locals; /* of the latest snapshot */
};

static void read_locals(struct inspector *inspector, const struct subject *subject)
{
    struct locals_reader *reader = CONTAINER_OF(inspector, struct locals_reader, inspector);
    const struct tracker *tracker = reader->tracker;
    CLEANUP(python_objects_free_indirect)
    struct python_objects *objects = python_objects_new(
        subject->id.tid, resolver_interpreter(tracker->resolver, subject->id.pid));
    stack_locals_free(&reader->locals);
    for (uint32_t i = 0; objects && i < subject->python_cache.state_count; i++)
        stack_locals_add_thread(&reader->locals, objects, reader->namer, tracker->profile,
                                subject->python_cache.states[i]);
}

/* Gives an errno. */
static int stop_once(struct tracked_thread *thread, struct dumped_thread *result)
{
    struct stop_request request = {.subject = *tracker_subject(thread)};
    if (!stopper_request(thread->tracker->stopper, &request))
        return EBUSY;
    const struct stop *stop;
    while (!(stop = stopper_collect(thread->tracker->stopper)))
        stopper_await(thread->tracker->stopper, STOP_PATIENCE);
    if (stop->error)
        return stop->error;
    result->wait = thread_is_stopped(&thread->stat) ? WAIT_STOPPED : WAIT_NONE;
    result->stack = tracker_resolve(thread, stop->snapshot);
    return 0;
}

/* One that job control has stopped loses nothing by ptrace, which gives all of its registers. */
static int dump_thread(struct tracked_thread *thread, struct dumped_thread *result)
{
    if (!thread_read_times(thread->subject.id, thread->schedstat, &thread->times) ||
        !poll_state(thread))
        return ESRCH;
    result->stat = thread->stat;
    if (thread->stat.state == 'R')
        return stop_once(thread, result);
    if (thread->stat.state == 'T' && stop_once(thread, result) == 0)
        return 0;
    struct blocked_thread blocked;
    if (!tracker_read_blocked(thread, &blocked))
        return EAGAIN;
    result->wait = blocked.wait;
    result->stack = add_kernel_frames(thread->tracker->profile, blocked.stack, thread->subject.id);
    result->lock = blocked.wait == WAIT_LOCK ? system_call_futex(&blocked.call) : 0;
    result->lock_owner = result->lock ? find_lock_owner(thread, &blocked.call) : 0;
    return 0;
}

static int compare_threads(const void *a, const void *b)
{
    return compare_u64((uint32_t)((const struct dumped_thread *)a)->tid,
                       (uint32_t)((const struct dumped_thread *)b)->tid);
}

bool thread_dump_take(int32_t pid, struct resolver *resolver, struct profile *profile,
                      bool with_locals, struct thread_dump *dump, struct error *error)
{
    if (!process_check_access(pid, error))
        return false;
    CLEANUP(tracker_free)
    struct tracker tracker = {
        .resolver = resolver, .profile = profile, .looks_once = true, .is_alone = true};
    tracker_init(&tracker, true);
    tracker.now = kernel_clock();
    struct tracked_process *process = tracker_add_process(&tracker, pid, false);
    if (!process)
        return fail(error, NULL, "process %d has ended", pid);
    tracker_find_threads(&tracker, process);
    struct locals_reader reader = {{read_locals}, &tracker, frame_namer_new(), {0}};
    map_for_each (entry, &process->threads) {
        struct tracked_thread *thread = entry->value.pointer;
        thread->subject.inspector = with_locals ? &reader.inspector : NULL;
        struct dumped_thread result = {.tid = (int32_t)entry->key, .error = EAGAIN};
        for (int i = 0; i < TRIES && result.error == EAGAIN; i++) {
            if (i > 0)
                tracker.now = kernel_clock();
            result.error = dump_thread(thread, &result);
        }
        if (result.error)
            stack_locals_free(&reader.locals);
        result.locals = reader.locals;
        reader.locals = (stack_locals){0};
        if (result.error == ESRCH)
            continue;
        resolver_begin_names(resolver);
        struct moment moment = tracker_moment(thread);
        result.name = profile_intern(profile, resolver_thread_title(resolver, &moment));
        vector_push(&dump->threads, result);
    }
    frame_namer_free(reader.namer);
    vector_sort(&dump->threads, compare_threads);
    dump->pid = pid;
    dump->command = read_command(pid);
    return dump->threads.count || fail(error, NULL, "process %d has ended", pid);
}

void thread_dump_free(struct thread_dump *dump)
{
    free(dump->command);
    vector_for_each (thread, &dump->threads)
        stack_locals_free(&thread->locals);
    vector_free(&dump->threads);
}

#include "sampler/capture/sample.h"

#include "abi/goroutine.h"
#include "abi/python_walk.h"
#include "common/common.h"
#include "sampler/base/connection.h"
#include "sampler/base/libraries.h"
#include "sampler/base/memory_reader.h"
#include "sampler/base/ring.h"
#include "sampler/capture/library_churn.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    /* The ticks of all CPUs come at the same moment. */
    WORKSPACES = 256,
    /* A top that is farther away belongs to another stack. */
    STACK_SIZE_MAX = 64 << 20,
};

/* All that is large stays off the signal stack, which may be the program's own small one. */
struct workspace {
    struct agent_memory *memory;
    struct capture_record capture;
    struct reader reader;
    struct python_walk walk;
};

static struct workspace *_Atomic workspaces[WORKSPACES];
static atomic_bool in_use[WORKSPACES];
static uint64_t main_stack_top;
static uint64_t
    recordings; /* in the keys, since a walk remembers some that an earlier reader got */
static struct sample_filter filter;
static _Atomic uint64_t taken, lost;

void sample_prepare(void)
{
    /* The kernel puts these bytes above the arguments of main(). */
    main_stack_top = getauxval(AT_RANDOM);
}

void sample_release(void)
{
    for (size_t i = 0; i < WORKSPACES && workspaces[i]; i++)
        munmap(atomic_exchange(&workspaces[i], NULL), sizeof(struct workspace));
}

bool sample_is_filtered(void)
{
    return filter.accepts;
}

void sample_reset_after_fork(void)
{
    for (size_t i = 0; i < WORKSPACES; i++)
        in_use[i] = false;
}

static _Atomic bool is_held;

void sample_hold(bool holds)
{
    is_held = holds;
}

void sample_begin(struct sample_filter chosen)
{
    filter = chosen;
    recordings++;
    taken = lost = 0;
}

struct sample_counts sample_counts(void)
{
    return (struct sample_counts){taken, lost};
}

ABI_INLINE bool host_read(void *host, void *copy, uint32_t size, uint64_t address)
{
    return reader_read(&((struct workspace *)host)->reader, copy, size, address);
}

ABI_INLINE bool python_host_send_code(void *host, struct python_code_record *record, uint64_t size)
{
    struct reservation place = ring_reserve(((struct workspace *)host)->memory, size);
    if (!place.record)
        return false;
    place.record->libraries = libraries_count();
    memcpy(place.record + 1, record, size);
    ring_seal(place);
    return true;
}

ABI_INLINE uint64_t *python_host_sent_keys(void *host)
{
    return ((struct workspace *)host)->memory->sent_keys;
}

static void plan_stack_copies(struct workspace *work, const stack_t *alternate, uint64_t pointer)
{
    if (pointer - (uintptr_t)alternate->ss_sp < alternate->ss_size) {
        uint64_t top = (uintptr_t)alternate->ss_sp + alternate->ss_size;
        work->capture.stacks[1] = stack_copy_from(pointer, top - pointer);
        pointer = interrupted_stack_pointer(work, top);
    } else if (plan_goroutine_copies(work, pointer, main_stack_top, (uintptr_t)pthread_self(),
                                     work->capture.stacks)) {
        return;
    }
    uint64_t distance = distance_to_stack_top(pointer, main_stack_top, (uintptr_t)pthread_self());
    if (pointer)
        work->capture.stacks[0] =
            stack_copy_from(pointer, distance <= STACK_SIZE_MAX ? distance : UNKNOWN_STACK_COPY);
}

static void walk_python(struct workspace *work, const struct sampled_thread *thread)
{
    struct python_walk *walk = &work->walk;
    walk->process = work->memory->python;
    walk->cache = *thread->python;
    walk->key_salt = work->memory->key_salt + (recordings << 32);
    memcpy(walk->hints, work->capture.registers, sizeof walk->hints);
    python_walk_begin(walk, work, (uintptr_t)pthread_self());
    for (int i = 0; i < PYTHON_STEPS_MAX && python_walk_step(walk, work); i++)
        work->reader.reads_in_place =
            thread->is_in_call && walk->phase == PYTHON_NEXT_FRAME && !walk->from_hint;
    *thread->python = walk->cache;
    python_walk_report(walk, &work->capture);
}

static bool send_capture(struct workspace *work, struct sample_kind kind)
{
    struct capture_record *capture = &work->capture;
    size_t python = capture->python_count * sizeof(struct python_entry);
    uint32_t stamp = libraries_check();
    bool is_urgent = churn_before_sample(work->memory, stamp);
    struct reservation place =
        ring_reserve(work->memory, kind.preface_size + sizeof *capture + python +
                                       capture->stacks[0].size + capture->stacks[1].size);
    if (!place.record)
        return false;
    capture->time = time_on(CLOCK_MONOTONIC);
    place.record->libraries = stamp;
    prctl(PR_GET_NAME, place.record->thread_name);

    char *head = (char *)(place.record + 1);
    if (kind.preface)
        head = mempcpy(head, kind.preface, kind.preface_size);
    char *next = mempcpy(head + sizeof *capture, work->walk.entries, python);
    for (struct capture_stack_copy *copy = capture->stacks;
         copy < capture->stacks + CAPTURE_STACK_COPIES; copy++) {
        copy->size = copy->size ? reader_copy(&work->reader, next, copy->size, copy->address) : 0;
        next += copy->size;
    }
    memcpy(head, capture, sizeof *capture);
    ring_seal(place);
    if (is_urgent)
        connection_wake_recorder();
    return true;
}

bool sample_take(struct agent_memory *memory, const struct sampled_thread *thread,
                 struct sample_kind kind)
{
    if (is_held || (filter.accepts && !filter.accepts(filter.argument)))
        return false;
    size_t number = 0;
    while (number < WORKSPACES && atomic_exchange(&in_use[number], true))
        number++;
    if (number < WORKSPACES && !workspaces[number])
        workspaces[number] = reserve_memory(sizeof(struct workspace));
    struct workspace *work = number < WORKSPACES ? workspaces[number] : NULL;
    if (work) {
        work->memory = memory;
        work->capture = (struct capture_record){.kind = RECORD_CAPTURE,
                                                .period = kind.weight,
                                                .tid = own_thread_id(),
                                                .cpu = sched_getcpu(),
                                                .flags = CAPTURE_HAS_USER};
        reader_begin(&work->reader, work->capture.tid);
        memcpy(work->capture.registers, thread->registers, sizeof thread->registers);
        plan_stack_copies(work, &thread->alternate_stack, thread->registers[CAPTURE_STACK_POINTER]);
        if (memory->has_python)
            walk_python(work, thread);
        work->capture.flags |= kind.in_kernel ? CAPTURE_IN_KERNEL : 0;
    }
    bool is_sent = work && send_capture(work, kind);
    if (is_sent) {
        taken++;
    } else {
        lost++;
        memory->lost++;
    }
    if (number < WORKSPACES)
        in_use[number] = false;
    return is_sent;
}

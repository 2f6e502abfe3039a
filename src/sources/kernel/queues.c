#include "sources/kernel/queues.h"

#include "base/system.h"
#include "sources/capture_record.h"
#include "sources/kernel/cpus.h"

#include <errno.h>
#include <sys/epoll.h>

/* A file that has been changed of late can be changed again and keep its time. */
#define SETTLING_TIME (2 * SECOND)

struct ring_budget {
    size_t total;         /* over all CPUs, */
    size_t fair, largest; /* as long as one ring is between these */
    size_t smallest;      /* if we may not lock that much */
    size_t wake_ups;      /* for each time round; 0 for every record */
};

/* However many CPUs there are, one can meet a burst of mappings, or the deepest stacks. */
static const struct ring_budget side_band_budget = {8 << 20, 64 << 10, 512 << 10, 16 << 10, 0};
static const struct ring_budget sample_budget = {64 << 20, 1 << 20, 8 << 20, 64 << 10, 8};

static void close_rings(ring_list *rings)
{
    vector_for_each (ring, rings)
        perf_ring_close(ring);
    vector_free(rings);
}

static bool open_rings_of_size(ring_list *rings, const struct id_list *cpus, size_t size,
                               size_t wake_ups, bool apart)
{
    vector_for_each (cpu, &cpus->ids) {
        struct perf_ring ring;
        if (!perf_ring_open(&ring, *cpu, size, wake_ups ? size / wake_ups : 1, apart)) {
            int cause = errno;
            close_rings(rings);
            errno = cause;
            return false;
        }
        vector_push(rings, ring);
    }
    return true;
}

static bool open_rings(ring_list *rings, struct ring_budget budget, bool apart, struct error *error)
{
    CLEANUP(id_list_free) struct id_list cpus = {0};
    cpus_list_present(&cpus);
    for (size_t size = budget.largest; size >= budget.smallest; size /= 2) {
        if (size * cpus.ids.count > budget.total && size > budget.fair)
            continue;
        if (open_rings_of_size(rings, &cpus, size, budget.wake_ups, apart))
            return true;
        if (errno != EPERM && errno != ENOMEM)
            break;
    }
    return fail_errno(error,
                      "Raise the limit on locked memory (ulimit -l) or on open files (ulimit -n), "
                      "or run stackwell with sudo.",
                      "cannot make the buffers for perf events");
}

static bool peek_perf(struct record_queue *queue, uint64_t *time)
{
    struct perf_queue *perf = CONTAINER_OF(queue, struct perf_queue, queue);
    perf->next = perf->ring->tail;
    if (!perf_ring_read(perf->ring, &perf->next, &perf->record))
        return false;
    /* All our events have the same fields up to the time, and in the trailer. */
    const struct perf_event_attr common = perf_common_attributes();
    struct perf_sample sample;
    if (perf->record.type == PERF_RECORD_SAMPLE &&
        perf_parse_sample(&common, &perf->record, &sample))
        *time = sample.moment.time;
    else
        *time = perf_record_moment(&common, &perf->record).time;
    return true;
}

static void consume_perf(struct record_queue *queue)
{
    struct perf_queue *perf = CONTAINER_OF(queue, struct perf_queue, queue);
    (perf->is_side_band ? kernel_feed_side_band : kernel_feed_perf)(perf->feed, &perf->record);
    perf_ring_release(perf->ring, perf->next);
}

/* A code record has no time, and is due at once. */
static bool peek_bpf(struct record_queue *queue, uint64_t *time)
{
    struct bpf_queue *bpf = CONTAINER_OF(queue, struct bpf_queue, queue);
    if (!loaded_bpf_peek(bpf->bpf, &bpf->record))
        return false;
    const struct capture_record *head = capture_record_head(bpf->record);
    const struct wait_record *wait = wait_record_of(bpf->record);
    const struct urgent_record *urgent = urgent_record_of(bpf->record);
    *time = head ? head->time : wait ? wait->time : urgent ? urgent->time : 0;
    return true;
}

/* The resolver has just had perf's record of the mapping. */
static void review_urgency(const struct bpf_queue *bpf, const struct urgent_record *record)
{
    if (record->file.size &&
        record->file.changed_at + SETTLING_TIME < record->time + wall_clock_offset() &&
        resolver_holds_plain_file(bpf->feed->resolver, record->pid, record->file.size))
        loaded_bpf_set_familiar(bpf->bpf, &record->file, record->time + RESOLVER_HOLDING_TIME);
}

static void consume_bpf(struct record_queue *queue)
{
    struct bpf_queue *bpf = CONTAINER_OF(queue, struct bpf_queue, queue);
    const struct urgent_record *urgent = urgent_record_of(bpf->record);
    if (urgent)
        review_urgency(bpf, urgent);
    else
        kernel_feed_bpf(bpf->feed, bpf->record);
    loaded_bpf_release(bpf->bpf);
}

/* By edge, since the BPF ring counts as readable whenever it holds anything. */
static bool watch(const struct kernel_queues *queues, int descriptor)
{
    return epoll_ctl(queues->descriptor, EPOLL_CTL_ADD, descriptor,
                     &(struct epoll_event){.events = EPOLLIN | EPOLLET}) == 0;
}

static void list_perf_queues(struct kernel_queues *queues, struct kernel_feed *feed,
                             ring_list *rings)
{
    vector_for_each (ring, rings)
        vector_push(&queues->perf,
                    (struct perf_queue){.queue = {peek_perf, consume_perf},
                                        .feed = feed,
                                        .ring = ring,
                                        .is_side_band = rings == &queues->side_band});
}

bool kernel_queues_init(struct kernel_queues *queues, struct kernel_feed *feed,
                        struct loaded_bpf *bpf, bool with_samples, struct error *error)
{
    *queues = (struct kernel_queues){.descriptor = epoll_create1(EPOLL_CLOEXEC),
                                     .bpf = {{peek_bpf, consume_bpf}, feed, bpf, {0}}};
    /* Without privileges both sets share a small allowance, and samples need it more. */
    struct ring_budget side_band = side_band_budget;
    if (!bpf)
        side_band.largest /= 4;
    if (bpf && loaded_bpf_tells_urgency(bpf))
        side_band.wake_ups = sample_budget.wake_ups;
    /* A stand-in shares that allowance with the timers of the agents. */
    struct ring_budget samples = sample_budget;
    if (feed->request->is_stand_in)
        samples.largest /= 4;
    /* The other events of --wall leave a target that switches fast. */
    bool apart = bpf && events_wall(feed->request->events);
    if (!open_rings(&queues->side_band, side_band, apart, error) ||
        (with_samples && !open_rings(&queues->samples, samples, apart, error)))
        return false;
    list_perf_queues(queues, feed, &queues->side_band);
    list_perf_queues(queues, feed, &queues->samples);
    bool watched = !bpf || watch(queues, loaded_bpf_descriptor(bpf));
    vector_for_each (perf, &queues->perf)
        watched = watched && watch(queues, perf->ring->descriptor);
    return watched || fail_errno(error, "Raise the limit on open files (ulimit -n).",
                                 "cannot wait for perf events");
}

void kernel_queues_join(struct kernel_queues *queues, struct merge *merge)
{
    queues->merge = merge;
    if (queues->bpf.bpf)
        vector_push(&merge->queues, &queues->bpf.queue);
    vector_for_each (perf, &queues->perf)
        vector_push(&merge->queues, &perf->queue);
}

void kernel_queues_free(struct kernel_queues *queues)
{
    if (queues->merge) {
        merge_remove(queues->merge, &queues->bpf.queue);
        vector_for_each (perf, &queues->perf)
            merge_remove(queues->merge, &perf->queue);
    }
    vector_free(&queues->perf);
    close_rings(&queues->side_band);
    close_rings(&queues->samples);
    close_indirect(&queues->descriptor);
}

void kernel_queues_prepare(struct kernel_queues *queues)
{
    struct epoll_event wake_ups[64];
    epoll_wait(queues->descriptor, wake_ups, COUNT_OF(wake_ups), 0);
    vector_for_each (perf, &queues->perf) {
        perf->previewed = max_u64(perf->previewed, perf->ring->tail);
        struct perf_record record;
        while (perf->is_side_band && perf_ring_read(perf->ring, &perf->previewed, &record))
            kernel_feed_preview(perf->feed, &record);
    }
}

bool kernel_queues_are_behind(const struct kernel_queues *queues)
{
    vector_for_each (perf, &queues->perf)
        if (perf->previewed > perf->ring->tail)
            return true;
    return false;
}

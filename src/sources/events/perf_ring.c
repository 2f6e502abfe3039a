#include "sources/events/perf_ring.h"

#include "base/seccomp_probe.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct perf_event_attr perf_common_attributes(void)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
    };
}

int perf_open(const struct perf_event_attr *attributes, int pid, int cpu, unsigned long flags)
{
    struct perf_event_attr writable = *attributes;
    if (!seccomp_spares(SYS_perf_event_open))
        return -1;
    return (int)syscall(SYS_perf_event_open, &writable, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

bool perf_ring_open(struct perf_ring *ring, int cpu, size_t size, size_t wake_up_size, bool apart)
{
    size = max_u64(size, page_size());
    struct perf_event_attr attributes = perf_common_attributes();
    attributes.watermark = true;
    attributes.wakeup_watermark = (uint32_t)wake_up_size;
    AUTO_CLOSE int descriptor = apart ? perf_open(&attributes, -1, cpu, 0) : -1;
    if (descriptor < 0)
        descriptor = perf_open(&attributes, 0, cpu, 0);
    if (descriptor < 0)
        return false;
    void *memory =
        mmap(NULL, page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory == MAP_FAILED)
        return false;
    *ring = (struct perf_ring){.descriptor = take_descriptor(&descriptor),
                               .cpu = cpu,
                               .control = memory,
                               .data = (const uint8_t *)memory + page_size(),
                               .size = size};
    return true;
}

void perf_ring_close(struct perf_ring *ring)
{
    munmap(ring->control, page_size() + ring->size);
    close(ring->descriptor);
    buffer_free(&ring->wrapped);
}

bool perf_ring_read(struct perf_ring *ring, uint64_t *position, struct perf_record *record)
{
    if (*position == __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE))
        return false;
    size_t offset = *position & (ring->size - 1);
    struct perf_event_header header;
    memcpy(&header, ring->data + offset, sizeof header);
    const void *bytes = ring->data + offset;
    if (offset + header.size > ring->size) {
        ring->wrapped.size = 0;
        buffer_add(&ring->wrapped, bytes, ring->size - offset);
        buffer_add(&ring->wrapped, ring->data, offset + header.size - ring->size);
        bytes = ring->wrapped.bytes;
    }
    *record = (struct perf_record){
        header.type, header.misc,
        cursor_over((const char *)bytes + sizeof header, header.size - sizeof header)};
    *position += header.size;
    return true;
}

void perf_ring_release(struct perf_ring *ring, uint64_t position)
{
    ring->tail = position;
    __atomic_store_n(&ring->control->data_tail, position, __ATOMIC_RELEASE);
}

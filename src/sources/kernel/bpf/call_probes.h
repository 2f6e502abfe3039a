/*
 * For `trace`: sends a record for each entry and return, which the recorder pairs.
 *
 * There are no return probes, which would replace return addresses. A return is an ordinary probe
 * on the instruction. To find the calls around a new one, the recorder needs the stack between
 * them. So we note roughly where calls are open, and copy that window if one is near.
 */
#pragma once

#include "probes.h"

enum {
    HINT_COUNT = 1 << 15,
    NEAR_SHIFT = 8,
    MIDDLE_SHIFT = 12,
    FAR_SHIFT = 16,
    NEARER_REGIONS = 4,
    FAR_REGIONS = NESTING_REACH >> FAR_SHIFT,
    /* Nanoseconds between two looks at how full the ring is. */
    WAKE_UP_INTERVAL = 1 << 18,
    SMALL_WINDOW = 512,
    GO_STACK_BITS = 30,
    LOST_CALLS_MAX = 8192,
};

/*
 * The outermost open frame in each region of a stack, for regions of three sizes. They are hints,
 * and need no lock: one that is wrong costs a copy that was not needed, or the recorder's best
 * guess.
 */
struct call_hints {
    uint64_t near[HINT_COUNT], middle[HINT_COUNT], far[HINT_COUNT];
    uint16_t lost_entries[HINT_COUNT];
    uint8_t callers[HINT_COUNT]; /* that have been seen, by a hash */
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct call_hints);
} call_hints SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, LOST_CALLS_MAX);
    __type(key, struct lost_call);
    __type(value, uint64_t);
} lost_calls SEC(".maps");

/* Neighbouring regions of one stack are neighbours in the table. */
static __always_inline uint64_t hint_index(const struct call_record *call, int shift)
{
    return (call->frame >> shift) + ((call->frame >> GO_STACK_BITS) + call->pid) * 40503;
}

static __always_inline uint64_t within_hints(uint64_t index)
{
    __asm__ volatile("" : "+r"(index));
    return index % HINT_COUNT;
}

/* Notes a new call. Gives the frame of one in the same region that is above it, or 0. */
static __always_inline uint64_t note_entry(uint64_t *hints, const struct call_record *call,
                                           int shift)
{
    uint64_t *own = &hints[within_hints(hint_index(call, shift))];
    uint64_t outer = *own;
    if (outer >> shift == call->frame >> shift && outer > call->frame)
        return outer;
    *own = call->frame;
    return 0;
}

static __always_inline uint64_t search_above(const uint64_t *hints, const struct call_record *call,
                                             int shift, uint64_t regions)
{
    uint64_t index = hint_index(call, shift);
    uint64_t region = call->frame >> shift;
    for (uint64_t i = 1; i <= regions; i++) {
        uint64_t outer = hints[within_hints(index + i)];
        if (outer >> shift == region + i)
            return outer;
    }
    return 0;
}

static __always_inline void note_return(uint64_t *hints, const struct call_record *call, int shift)
{
    uint64_t *own = &hints[within_hints(hint_index(call, shift))];
    if (*own >> shift == call->frame >> shift && *own <= call->frame)
        *own = 0;
}

/* The bytes of stack that lead to the nearest open call, or 0. */
static __always_inline uint64_t window_size(struct call_hints *hints,
                                            const struct call_record *call)
{
    uint64_t near = note_entry(hints->near, call, NEAR_SHIFT);
    uint64_t middle = note_entry(hints->middle, call, MIDDLE_SHIFT);
    uint64_t far = note_entry(hints->far, call, FAR_SHIFT);
    uint64_t outer = near ?: search_above(hints->near, call, NEAR_SHIFT, NEARER_REGIONS);
    outer = outer ?: middle;
    outer = outer ?: search_above(hints->middle, call, MIDDLE_SHIFT, NEARER_REGIONS);
    outer = outer ?: far;
    outer = outer ?: search_above(hints->far, call, FAR_SHIFT, FAR_REGIONS);
    return outer ? outer - call->frame + RETURN_SLOT_SIZE : 0;
}

/* A goroutine's description begins with the bounds of its stack. Assembly code may have none. */
static __always_inline uint64_t frame_in_goroutine(uint64_t goroutine, uint64_t frame)
{
    uint64_t bounds[2];
    if (bpf_probe_read_user(bounds, sizeof bounds, (void *)goroutine) || frame < bounds[0] ||
        frame > bounds[1])
        return frame;
    return (goroutine >> 8 << GO_STACK_BITS) - (bounds[1] - frame) - 1;
}

uint64_t next_wake_up;

static __always_inline void submit_call(struct call_record *record, const struct call_record *call)
{
    *record = *call;
    uint64_t time = record->time = bpf_ktime_get_ns();
    bool wakes = call->flags & PROBE_HAS_NEW_CALLER;
    if (time > next_wake_up) {
        next_wake_up = time + WAKE_UP_INTERVAL;
        wakes |= bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >= settings.wake_up_size;
    }
    bpf_ringbuf_submit(record, wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* `room` is a constant. A large window goes page by page, as in stack_copy.h. */
static __always_inline bool send_with_window(const struct call_record *call, uint64_t origin,
                                             uint64_t size, uint64_t room)
{
    uint64_t whole =
        sizeof *call + sizeof(struct call_window) + room + (room > COPY_BLOCK ? COPY_BLOCK : 0);
    struct call_record *record = bpf_ringbuf_reserve(&ring, whole, 0);
    if (!record)
        return false;
    struct call_window *window = (void *)(record + 1);
    window->origin = origin;
    window->size = at_most(size, room);
    uint64_t first = at_most(room > COPY_BLOCK ? COPY_BLOCK - origin % COPY_BLOCK : size,
                             room > COPY_BLOCK ? COPY_BLOCK : room);
    bpf_probe_read_user(window->bytes, first, (void *)origin);
    for (uint64_t done = 0; room > COPY_BLOCK && done < room && first + done < size;
         done += COPY_BLOCK)
        bpf_probe_read_user(window->bytes + done + at_most(first, COPY_BLOCK), COPY_BLOCK,
                            (void *)(origin + first + done));
    submit_call(record, call);
    return true;
}

/* Windows leave half of the ring to the records themselves. */
static __always_inline bool send_call(const struct call_record *call, uint64_t origin,
                                      uint64_t size)
{
    if (size && bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) <
                    bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 2) {
        if (size <= SMALL_WINDOW)
            return send_with_window(call, origin, size, SMALL_WINDOW);
        if (size <= COPY_BLOCK)
            return send_with_window(call, origin, size, COPY_BLOCK);
        return send_with_window(call, origin, size, CALL_WINDOW_MAX);
    }
    struct call_record *record = bpf_ringbuf_reserve(&ring, sizeof *record, 0);
    if (record)
        submit_call(record, call);
    return record;
}

static __always_inline void count_lost_entry(const struct call_record *call)
{
    struct lost_call key = {call->pid, call->address};
    bpf_map_update_elem(&lost_calls, &key, &(uint64_t){0}, BPF_NOEXIST);
    add_atomically(bpf_map_lookup_elem(&lost_calls, &key) ?: &lost_captures, 1);
}

static __always_inline void identify_thread(struct call_record *call)
{
    if (settings.pid_namespace) {
        call->pid = visible_pid(current_task());
        call->tid = visible_id(current_task());
        return;
    }
    uint64_t ids = bpf_get_current_pid_tgid();
    call->pid = (int32_t)(ids >> 32);
    call->tid = (int32_t)ids;
}

/* Its return site may need a probe, so the recorder should hear of it at once. */
static __always_inline bool is_new_caller(struct call_hints *hints, const struct call_record *call)
{
    uint64_t hash = (call->return_address ^ call->address << 20) * 0x9e3779b97f4a7c15;
    uint8_t *seen = &hints->callers[within_hints(hash >> 48)];
    if (*seen)
        return false;
    *seen = true;
    return true;
}

static __always_inline void report_step(struct call_record *call, uint64_t origin)
{
    struct call_hints *hints = bpf_map_lookup_elem(&call_hints, &(uint32_t){0});
    if (!hints)
        return;
    bool enters = call->step == STEP_ENTRY || call->step == STEP_WHOLE_CALL;
    uint64_t size = enters ? window_size(hints, call) : 0;
    if (call->step != STEP_ENTRY && call->step != STEP_THROW) {
        note_return(hints->near, call, NEAR_SHIFT);
        note_return(hints->middle, call, MIDDLE_SHIFT);
        note_return(hints->far, call, FAR_SHIFT);
    }
    uint16_t *lost_entries = &hints->lost_entries[within_hints(hint_index(call, 4))];
    call->lost_entries = *lost_entries;
    call->flags |= size ? PROBE_MAY_BE_NESTED : 0;
    if (enters && is_new_caller(hints, call))
        call->flags |= PROBE_HAS_NEW_CALLER;
    if (!send_call(call, origin, size) && enters) {
        *lost_entries = call->lost_entries + 1;
        count_lost_entry(call);
    }
}

static __always_inline int on_call_step(probe_registers *context, uint32_t bank)
{
    union probe_cookie cookie = cookie_of_probe(context, bank);
    if (!is_for_target(cookie))
        return 0;
    struct call_record call = {.kind = RECORD_CALL,
                               .step = cookie.step,
                               .flags = cookie.flags,
                               .address = probed_address(context),
                               .frame = probed_stack_pointer(context) + cookie.frame_offset,
                               .frame_pointer = probed_frame_pointer(context)};
    call.return_address = cookie.step == STEP_RETURN_SITE
                              ? call.address - cookie.distance
                              : probed_return_address(context, call.frame);
    uint64_t origin = call.frame - RETURN_SLOT_SIZE;
    if (cookie.flags & PROBE_IN_GO)
        call.frame = frame_in_goroutine(probed_goroutine(context), call.frame);
    identify_thread(&call);
    if (!probe_control.is_off && call.pid > 0)
        report_step(&call, origin);
    return 0;
}

#define CALL_ENTRY_POINT(bank)                                                                     \
    SEC("uprobe") int on_call_##bank(void *context)                                                \
    {                                                                                              \
        return on_call_step(context, bank);                                                        \
    }
FOR_EACH_OF_EIGHT(CALL_ENTRY_POINT)

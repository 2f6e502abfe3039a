/* The rings that the kernel fills, read in time order into a feed. */
#pragma once

#include "sources/kernel/bpf_program.h"
#include "sources/kernel/feed.h"
#include "sources/merge.h"

struct perf_queue {
    struct record_queue queue;
    struct kernel_feed *feed;
    struct perf_ring *ring;
    bool is_side_band;
    struct perf_record record; /* the one peeked at, which ends at `next` */
    uint64_t next, previewed;
};

struct bpf_queue {
    struct record_queue queue;
    struct kernel_feed *feed;
    struct loaded_bpf *bpf;
    struct cursor record;
};

/*
 * Forks and mappings have rings of their own: they must wake us at once, before a file is deleted
 * or an interpreter starts, and a flood of samples must not push them out. Where the BPF program
 * tells which are urgent, the others wait like samples.
 */
struct kernel_queues {
    int descriptor; /* readable when a ring asks for attention */
    ring_list side_band, samples;
    VECTOR(struct perf_queue) perf;
    struct bpf_queue bpf;
    struct merge *merge; /* that it has joined, or NULL */
};

/* `bpf` may be NULL. The rings are as large as we may lock. Free it even on failure. */
bool kernel_queues_init(struct kernel_queues *queues, struct kernel_feed *feed,
                        struct loaded_bpf *bpf, bool with_samples, struct error *error);
void kernel_queues_free(struct kernel_queues *queues);

/* Adds all queues to the merge, until they are freed. */
void kernel_queues_join(struct kernel_queues *queues, struct merge *merge);
/* Before each drain: takes the wake-ups, and has newly mapped files opened ahead of their turn. */
void kernel_queues_prepare(struct kernel_queues *queues);
/* After it: whether it has left a fork or a mapping whose wake-up it may have taken. */
bool kernel_queues_are_behind(const struct kernel_queues *queues);

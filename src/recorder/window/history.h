/*
 * The recent events of a recorder, in memory.
 *
 * The stream is cut into **stretches**, and the oldest are dropped. At a cut no source holds any
 * time back, and what the accounting has open is known, so any run of stretches can stand alone.
 * The ids of a stretch are those of its **generation**: a profile between two renewals.
 */
#pragma once

#include "formats/recording/packed_events.h"
#include "sources/accounting/accounting.h"

/* An event that decides where code lies in a process: a mapping, a fork or an exec. */
struct layout_change {
    enum event_kind kind;
    int32_t pid, parent_pid;
    struct mapping mapping;
};

struct generation {
    struct profile *profile; /* the recorder's own until it is retired, and then ours */
    bool is_retired;
    uint64_t start;
    /* First all that was mapped at its start. They outlast their stretches. */
    VECTOR(struct layout_change) changes;
    size_t inherited_rows; /* those that the renewal has carried over */
    size_t true_names;     /* once retired: the rest of its `named_frames` got only their address */
};

struct stretch {
    struct generation *generation;
    struct packed_events events;
    /* At its start */
    uint64_t start;
    size_t change_count;
    struct open_balances balances;
};

struct history {
    struct sink sink;
    VECTOR(struct stretch) stretches; /* the last one takes the events */
    uint64_t dropped;                 /* so a stretch's number is its position plus this */
    struct event_packer packer;
};

/* Borrows the profile. It must not move afterwards. */
void history_init(struct history *history, struct profile *profile);
/* A zeroed one may be freed too. */
void history_free(struct history *history);

/* Starts a stretch, and gives its number. It takes the balances. */
uint64_t history_cut(struct history *history, uint64_t time, struct open_balances balances);
/* Right after a cut, the profile has been renewed. It takes the old one. */
void history_renew(struct history *history, struct profile *old, size_t true_names,
                   const struct resolver *resolver);
/*
 * Drops the stretches that end by `time`, and more while it holds over `size_limit` bytes. The one
 * before the stretch `needed` stays in any case.
 */
void history_expire(struct history *history, uint64_t time, size_t size_limit, uint64_t needed);

static inline struct stretch *history_present(const struct history *history)
{
    return vector_last(&history->stretches);
}

/* Its definitions and its changes. */
size_t generation_row_count(const struct generation *generation);

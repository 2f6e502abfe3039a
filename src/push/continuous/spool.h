/*
 * The parts that the server has not taken yet, each in a file, within a bound on their size.
 *
 * The folder is the only state, so it lasts across a restart, and several recorders can share it.
 * Each sends only what is meant for its own destination.
 */
#pragma once

#include "push/options.h"
#include "push/parts.h"

struct spool {
    int folder;
    char *path;
    uint64_t size_max, key;
    unsigned added; /* makes the names unique */
};

/* A part's file. While it is open, no other process takes it. */
struct spool_entry {
    int descriptor;
    char *name;
    struct time_span time;
    bool is_ours; /* it is for our destination */
};

#define NO_SPOOL_ENTRY ((struct spool_entry){.descriptor = -1})

/* Makes a folder for unprivileged_user(). `key` is the destination's. Free it even on failure. */
bool spool_open(struct spool *spool, const struct push_options *options, uint64_t key,
                struct error *error);

/* Until `part` fits, it removes the oldest entry, says what time that covered, and gives true. */
bool spool_make_room(struct spool *spool, const struct part *part, struct time_span *removed);
bool spool_add(struct spool *spool, const struct part *part, bool will_wait, struct error *error);
/* Syncs an entry that has to wait, in case the power fails. Most are sent before that matters. */
void spool_sync(const struct spool *spool, int file);
/* The number of entries for our destination. */
size_t spool_count(const struct spool *spool);

/* The oldest for our destination that no one else is sending. False if there is none. */
bool spool_take(const struct spool *spool, struct spool_entry *entry);
/* False if the file is damaged. Free the part either way. */
bool spool_read(const struct spool_entry *entry, struct part *part);
/* These two end the hold on the entry. */
bool spool_remove(const struct spool *spool, struct spool_entry *entry);
void spool_entry_free(struct spool_entry *entry);

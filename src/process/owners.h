/*
 * Whose each recorded process was, kept in a profile's properties, so that the files that it names
 * can later be opened with its rights and in its root.
 */
#pragma once

#include "base/map.h"
#include "process/root.h"
#include "profile/event.h"

/* "UID:GID:GROUP,GROUP:ROOT PID PID...", or "? PID PID..." for processes that were gone too soon */
#define PROPERTY_OWNER "owner"
/* The uid of another user who could have written an input, and so whatever it claims. */
#define PROPERTY_SUPPLIER "supplier"
/* The working folder of the recorder. */
#define PROPERTY_FOLDER "folder"

struct owner {
    const char *description; /* the first word of its property */
    bool is_known;
    struct identity identity;
    uint64_t root; /* its root's fingerprint if that was not the recorder's, or else 0 */
    VECTOR(int32_t) pids;
};

struct owner_table {
    VECTOR(struct owner) owners; /* the first one is not known */
    struct map by_pid;           /* positions in `owners` */
    struct string_pool descriptions;
};

/* A process that was root and then another user counts as that user's. */
struct owner_table owner_table_of(const struct profile *profile);
void owner_table_free(struct owner_table *table);

enum {
    OWNER_PROPERTIES_KEPT = 512
};

/* For a profile that lives on and on: drops all but the latest `count` of these properties. */
void owners_keep_latest(struct profile *profile, size_t count);

/* Watches the events of live processes on their way to another sink. */
struct owner_log {
    struct sink sink;
    struct sink *next;
    struct profile *profile;
    struct map processes; /* of struct watched_process, by pid */
    VECTOR(int32_t) active;
    struct owner_table unwritten;
    uint64_t written_at;
};

void owner_log_init(struct owner_log *log, struct profile *profile, struct sink *next);
void owner_log_free(struct owner_log *log);

/* Each process will be described anew when it next has an event. */
void owner_log_forget(struct owner_log *log);
/* Looks at one process, unless it has just done so. `now` is on the events' clock. */
void owner_log_check(struct owner_log *log, int32_t pid, uint64_t now, bool is_last_chance);
/*
 * Does that for those that had events since the last call. Unless it `must_write`, it adds
 * properties at most once a second.
 */
void owner_log_update(struct owner_log *log, uint64_t now, bool must_write);

/*
 * Keeps the probes of each file in every process of the target that maps it.
 *
 * A probe is either in one process, or shared: in all that map its file. Only a shared one is in a
 * child from its first instruction, but it would slow other programs too. So probes are shared
 * where nobody else runs the target's program, and never in the system's libraries. If one still
 * fires outside the target, all are replaced.
 */
#pragma once

#include "sources/probes/code/code_file.h"
#include "sources/probes/uprobes.h"
#include "sources/source.h"

/* How much of a file's probes is in one process, or is shared. */
struct coverage {
    size_t count;
    uint32_t generation;
    descriptor_list lasting, provisional;
};

struct probed_file {
    struct binary *original; /* the very file that is mapped, of which `code` may read a copy */
    struct code_file *code;  /* NULL if it is for another machine */
    uint64_t fingerprint;

    /* The planner's. It may change them at any time, and then calls placement_refresh(). */
    site_list sites;       /* it only adds to these */
    site_list provisional; /* but replaces these, and then raises `generation` */
    uint32_t generation;
    bool is_wanted; /* it has probes that were asked for, and not only helpers */
    void *plan;

    bool is_shared, was_shared;
    struct coverage shared;
};

struct placement {
    /* Its owner sets these. */
    const struct source_request *request;
    struct resolver *resolver;
    struct uprobes uprobes;
    void (*plan)(struct placement *placement, struct probed_file *file);

    struct process_listener listener;
    VECTOR(struct probed_file *) files;
    struct map file_index;     /* by inode */
    struct map processes;      /* of struct probed_process, by pid */
    struct map changed;        /* pids, with the time of their first change since the last update */
    struct map by_description; /* files, by mapping_digest() */
    struct id_list ended;      /* since then */
    descriptor_list retired;   /* no longer needed */
    bool is_running;           /* so a probe that is placed from now on comes late */
    uint64_t late_count, latest; /* files of processes that were reached late, and by how much */
};

/* It has to be registered with the resolver as a listener. */
void placement_init(struct placement *placement);
void placement_free(struct placement *placement);

/* Has a file planned if it is new. `pid` maps it, or is going to. NULL if it cannot be probed. */
struct probed_file *placement_file(struct placement *placement, const struct mapped_file *mapped,
                                   int32_t pid);
/* The file at an address of a process, or NULL. */
struct probed_file *placement_file_at(struct placement *placement, int32_t pid, uint64_t address,
                                      uint64_t *bias);
/* Places those of a file's probes that are missing in a process, whether or not it maps it yet. */
bool placement_cover(struct placement *placement, struct probed_file *file, int32_t pid,
                     struct error *error);
/* Places a file's new probes wherever it has its others. */
bool placement_refresh(struct placement *placement, struct probed_file *file, struct error *error);
/* Covers all that the target maps, or only for the processes that have changed. */
bool placement_cover_all(struct placement *placement, struct error *error);
bool placement_update(struct placement *placement, struct error *error);
/* Returns once no probe is left. They can be placed again. */
void placement_withdraw(struct placement *placement);
/* Says what was reached late. `things` is what was missed there, such as "calls". */
void placement_add_notes(const struct placement *placement, const char *things);

struct probe_site probe_site_at(const struct probed_file *file, uint64_t address,
                                uint64_t semaphore, union probe_cookie cookie);

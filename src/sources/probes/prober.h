/* What the two sources of this folder share: the BPF program, its ring, and the placing of probes.
 */
#pragma once

#include "sources/probes/placement.h"
#include "sources/probes/target_files.h"
#include "sources/source_set.h"

#define PROBE_DRAIN_INTERVAL (20 * MILLISECOND)

struct prober {
    /* Its owner sets these two, and the placement's `plan`. */
    struct source source;
    void (*take)(struct prober *prober, struct cursor record);

    const struct source_request *request;
    struct resolver *resolver;
    struct loaded_bpf *bpf;
    struct placement placement;
    target_file_list files;  /* that are known before the start */
    struct source *follower; /* tells of forks and mappings, if no other source does; until then */
    struct record_queue queue;
    struct cursor record; /* the one peeked at */
    bool is_in_merge;
    uint64_t reported_losses;
};

/* Fails, with the remedy, unless this process may place probes. */
bool prober_check_rights(struct error *error);
/* Loads the program, once the rights are checked. Close it even on failure. */
bool prober_open(struct prober *prober, const struct source_request *request,
                 struct bpf_request wanted, struct error *error);
void prober_close(struct prober *prober);
/* Has all of `files` planned. */
void prober_plan(struct prober *prober);
/* Follows the target's processes. */
bool prober_start(struct prober *prober, struct resolver *resolver, struct error *error);
bool prober_place(struct prober *prober, struct error *error);
/* Passes the ring's records to `take`, ahead of the next merge. */
void prober_drain(struct prober *prober);
/* `type` is that of what the program has lost. */
void prober_update(struct prober *prober, type_id type, uint64_t time);
/* Takes the last records. The probes are silent from now on, and go when it is closed. */
void prober_stop(struct prober *prober, type_id type);
/* For a failure that does not end the recording. */
void prober_note(const struct prober *prober, const struct error *error);

/* Reads the labels of a pprof sample. Some keys name its thread or its state. */
#pragma once

#include "formats/format.h"
#include "formats/pprof/tables.h"

struct pprof_key;

/* Zeroed and with its first two fields set, it is ready. It borrows them. */
struct pprof_labels {
    const struct reading *reading;
    const struct pprof_tables *tables;
    bool file_is_ours;
    VECTOR(struct pprof_key) keys; /* by the position of their string */

    /* Of the present sample */
    struct process process;
    struct thread thread;
    enum thread_state state;
    VECTOR(struct sample_label) others;
};

void pprof_labels_free(struct pprof_labels *labels);

void pprof_labels_begin(struct pprof_labels *labels);
bool pprof_labels_add(struct pprof_labels *labels, struct cursor message, struct error *error);
/* Gives a sum its thread, state and labels. `program` names a process without one, or is NULL. */
void pprof_labels_end(struct pprof_labels *labels, const char *program, struct event *sum);

/* Whether a label with this key is taken for the name or the id of a process or a thread. */
bool pprof_label_names_task(const char *key);

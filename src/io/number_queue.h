/*
 * Numbers that must wait for a later part of an input. All are added, and then all are taken. Most
 * of a long queue waits in a temporary file. A zeroed one is empty.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct number_queue {
    VECTOR(double) block;
    size_t next;    /* in the block */
    uint64_t count; /* that have been added */
    uint64_t taken, stored;
    int file; /* if any are stored */
};

/* It is empty again afterwards. */
void number_queue_free(struct number_queue *queue);

bool number_queue_add(struct number_queue *queue, double number, struct error *error);
/* At most `count` times. */
bool number_queue_take(struct number_queue *queue, double *number, struct error *error);

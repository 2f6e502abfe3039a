/* Gives the kernel's tracepoints the names, fields and values that they have under LTTng. */
#pragma once

#include "profile/field.h"

/* What a tracepoint tells the rest of the layout. */
enum lttng_role {
    LTTNG_OTHER,
    LTTNG_SWITCH,
    LTTNG_WAKE_UP,
    LTTNG_FORK,
    LTTNG_SOFTIRQ_ENTRY,
    LTTNG_SOFTIRQ_EXIT,
    LTTNG_SEND,
    LTTNG_RECEIVE,
    LTTNG_PAGE_ALLOCATION,
    LTTNG_CALL_ENTRY,
    LTTNG_CALL_EXIT,
};

enum {
    ROLE_FIELDS_MAX = 4
};

struct lttng_type {
    enum lttng_role role;
    /* A copy of the type, whose name is NULL if LTTng has no other for it. */
    struct event_type renamed;
    /* The fields that its role needs, in the order of the table in renaming.c, and common_pid. */
    const struct field *needed[ROLE_FIELDS_MAX], *running;
    VECTOR(struct changed_value) changes;
};

/* One that lacks a field which Trace Compass relies on keeps its name. */
struct lttng_type lttng_type_of(const struct event_type *type);
void lttng_type_free(struct lttng_type *type);

/* Converts the values in a copy of a payload. `kernel` is as KERNEL_VERSION() gives it, or 0. */
void lttng_convert(const struct lttng_type *type, uint32_t kernel, struct buffer *payload);

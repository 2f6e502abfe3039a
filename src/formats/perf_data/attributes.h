/* A perf_event_attr of any age and byte order. */
#pragma once

#include "base/cursor.h"

#include <linux/perf_event.h>

/* Fields that are newer than the bytes are zero. */
struct perf_event_attr attributes_parse(struct cursor bytes);

/* The name that perf would give the event. The caller frees it. */
char *attributes_name(const struct perf_event_attr *attributes);
/* Whether it counts nanoseconds. */
bool attributes_are_clock(const struct perf_event_attr *attributes);
/* Whether it is only there for its records of tasks and mappings. */
bool attributes_are_dummy(const struct perf_event_attr *attributes);
/* Whether its samples carry what a BPF program wrote. */
bool attributes_are_bpf_output(const struct perf_event_attr *attributes);
/* The weight of most samples, or 0 if it varies. */
uint64_t attributes_usual_period(const struct perf_event_attr *attributes);
/* Whether not only its samples have a time. */
bool attributes_time_every_record(const struct perf_event_attr *attributes);

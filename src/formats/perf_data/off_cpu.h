/*
 * The samples of `perf record --off-cpu`, which its BPF program makes. Since Linux 6.16 a long wait
 * is a sample at its own time, and the task, the period and the chain are in the raw data.
 */
#pragma once

#include "formats/perf_data/translator.h"
#include "perf/off_cpu.h"

/* Moves the true fields out of the raw data, if there is any. False if that is too short. */
bool off_cpu_unpack(struct recorded_sample *sample);
/* `is_sum` tells that its time is none. */
bool off_cpu_translate(struct translator *translator, struct recorded_event *event,
                       const struct recorded_sample *sample, bool is_sum, struct error *error);

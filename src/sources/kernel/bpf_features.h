/* Finds out what the running kernel's BPF can do, by loading tiny programs. */
#pragma once

#include "abi/bpf_settings.h"

/* Whether it takes any program of our kind from us. False sets errno. */
bool bpf_is_permitted(void);
/* Lockdown withholds the helper for that. */
bool bpf_reads_kernel_memory(void);

struct bpf_features bpf_features_of_kernel(void);
void bpf_features_add_probes(struct bpf_features *features);
bool bpf_features_time_waits(const struct bpf_features *features);

/*
 * For a kernel without cookies: a program for a tracepoint that only writes `event` into the first
 * value of an array. -1 sets errno.
 */
int bpf_load_event_marker(int array, uint32_t event, bool is_probe);

/* What all programs on uprobes begin with. */
#pragma once

#include "abi/probes.h"
#include "scope.h"

struct probe_control probe_control;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, CALL_BANKS *PAGE_OFFSETS);
    __type(key, uint32_t);
    __type(value, uint64_t);
} probe_banks SEC(".maps");

static __always_inline union probe_cookie cookie_of_probe(probe_registers *context, uint32_t bank)
{
    if (settings.features.uprobe_links)
        return (union probe_cookie){bpf_get_attach_cookie(context)};
    uint32_t key = bank * PAGE_OFFSETS + probed_address(context) % PAGE_OFFSETS;
    const uint64_t *word = bpf_map_lookup_elem(&probe_banks, &key);
    return (union probe_cookie){word ? *word : 0};
}

/* The kernel itself keeps a probe that is not shared to its process. */
static __always_inline bool is_for_target(union probe_cookie cookie)
{
    if (!(cookie.flags & PROBE_IS_SHARED))
        return !(cookie.flags & PROBE_IS_SUCCESSOR) || probe_control.is_narrowed;
    if (probe_control.is_narrowed)
        return false;
    uint32_t pid = (uint32_t)(bpf_get_current_pid_tgid() >> 32);
    uint32_t *known = &probe_control.followed[pid % FOLLOWED_CACHE_SIZE];
    if (*known == pid)
        return true;
    if (is_in_scope()) {
        *known = pid;
        return true;
    }
    probe_control.has_met_stranger = true;
    return false;
}

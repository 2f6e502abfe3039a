#include "perf/counter_names.h"

#include "base/system.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdlib.h>

/* Of several names for one counter, the usual one comes first. */
struct name {
    const char *text;
    uint64_t config;
};

static const struct name hardware[] = {
    {"cycles", PERF_COUNT_HW_CPU_CYCLES},
    {"cpu-cycles", PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", PERF_COUNT_HW_CACHE_MISSES},
    {"branches", PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-instructions", PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", PERF_COUNT_HW_BRANCH_MISSES},
    {"bus-cycles", PERF_COUNT_HW_BUS_CYCLES},
    {"stalled-cycles-frontend", PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"idle-cycles-frontend", PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"stalled-cycles-backend", PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"idle-cycles-backend", PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"ref-cycles", PERF_COUNT_HW_REF_CPU_CYCLES},
    {0},
};

static const struct name software[] = {
    {"cpu-clock", PERF_COUNT_SW_CPU_CLOCK},
    {"task-clock", PERF_COUNT_SW_TASK_CLOCK},
    {"page-faults", PERF_COUNT_SW_PAGE_FAULTS},
    {"faults", PERF_COUNT_SW_PAGE_FAULTS},
    {"minor-faults", PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"context-switches", PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cs", PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", PERF_COUNT_SW_CPU_MIGRATIONS},
    {"migrations", PERF_COUNT_SW_CPU_MIGRATIONS},
    {"alignment-faults", PERF_COUNT_SW_ALIGNMENT_FAULTS},
    {"emulation-faults", PERF_COUNT_SW_EMULATION_FAULTS},
    {"cgroup-switches", PERF_COUNT_SW_CGROUP_SWITCHES},
    {0},
};

/* They count nothing, so a user cannot choose them. */
static const struct name carriers[] = {
    {"dummy", PERF_COUNT_SW_DUMMY},
    {"bpf-output", PERF_COUNT_SW_BPF_OUTPUT},
    {0},
};

static const struct name caches[] = {
    {"L1-dcache-", PERF_COUNT_HW_CACHE_L1D}, {"L1-icache-", PERF_COUNT_HW_CACHE_L1I},
    {"LLC-", PERF_COUNT_HW_CACHE_LL},        {"dTLB-", PERF_COUNT_HW_CACHE_DTLB},
    {"iTLB-", PERF_COUNT_HW_CACHE_ITLB},     {"branch-", PERF_COUNT_HW_CACHE_BPU},
    {"node-", PERF_COUNT_HW_CACHE_NODE},     {0},
};

#define CACHE_USE(operation, result)                                                               \
    (PERF_COUNT_HW_CACHE_OP_##operation << 8 | PERF_COUNT_HW_CACHE_RESULT_##result << 16)

static const struct name cache_uses[] = {
    {"loads", CACHE_USE(READ, ACCESS)},
    {"load-misses", CACHE_USE(READ, MISS)},
    {"stores", CACHE_USE(WRITE, ACCESS)},
    {"store-misses", CACHE_USE(WRITE, MISS)},
    {"prefetches", CACHE_USE(PREFETCH, ACCESS)},
    {"prefetch-misses", CACHE_USE(PREFETCH, MISS)},
    {0},
};

static bool look_up(const struct name *names, const char *text, uint64_t *config)
{
    while (names->text && strcmp(names->text, text) != 0)
        names++;
    if (names->text)
        *config = names->config;
    return names->text;
}

static bool look_up_cache(const char *text, uint64_t *config)
{
    for (const struct name *cache = caches; cache->text; cache++) {
        if (starts_with(text, cache->text) &&
            look_up(cache_uses, text + strlen(cache->text), config)) {
            *config |= cache->config;
            return true;
        }
    }
    return false;
}

/* "r" and the processor's own code, in hexadecimal. */
static bool parse_raw(const char *text, uint64_t *config)
{
    if (text[0] != 'r' || !text[1] || text[1 + strspn(text + 1, "0123456789abcdefABCDEF")])
        return false;
    *config = strtoull(text + 1, NULL, 16);
    return true;
}

bool counter_named(const char *name, uint32_t *type, uint64_t *config)
{
    if (look_up(hardware, name, config))
        *type = PERF_TYPE_HARDWARE;
    else if (look_up(software, name, config))
        *type = PERF_TYPE_SOFTWARE;
    else if (look_up_cache(name, config))
        *type = PERF_TYPE_HW_CACHE;
    else if (parse_raw(name, config))
        *type = PERF_TYPE_RAW;
    else
        return false;
    return true;
}

/* NULL if it has none. */
static const char *name_of(const struct name *names, uint64_t config)
{
    while (names->text && names->config != config)
        names++;
    return names->text;
}

bool counter_add_name(struct buffer *name, uint32_t type, uint64_t config)
{
    /* On a processor with two kinds of core, the upper half says which. */
    uint32_t counter = (uint32_t)config;
    const char *cache = type == PERF_TYPE_HW_CACHE ? name_of(caches, counter & UINT8_MAX) : "";
    const char *text = NULL;
    if (type == PERF_TYPE_HARDWARE)
        text = name_of(hardware, counter);
    else if (type == PERF_TYPE_SOFTWARE)
        text = name_of(software, config) ?: name_of(carriers, config);
    else if (type == PERF_TYPE_HW_CACHE && cache)
        text = name_of(cache_uses, counter & ~(uint32_t)UINT8_MAX);
    if (text)
        buffer_printf(name, "%s%s", cache, text);
    else if (type == PERF_TYPE_RAW)
        buffer_printf(name, "r%" PRIx64, config);
    return text || type == PERF_TYPE_RAW;
}

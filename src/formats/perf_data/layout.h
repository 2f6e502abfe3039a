/* The numbers of the perf.data format that the kernel's headers do not have. */
#pragma once

#include "base/error.h"

#include <inttypes.h>

#define KERNEL_PATH "[kernel.kallsyms]"

enum {
    WORD_SIZE = 8,
    RECORD_HEADER_SIZE = 8,
    /* Of a feature, or of the tracing data. They are held in memory. */
    SECTION_SIZE_MAX = 64 << 20,
};

/* The records that the recorder adds to the kernel's. */
enum tool_record {
    TOOL_ATTRIBUTES = 64,
    TOOL_EVENT_TYPE = 65,
    TOOL_TRACING_DATA = 66,
    TOOL_BUILD_ID = 67,
    TOOL_FINISHED_ROUND = 68,
    TOOL_AUXTRACE = 71,
    TOOL_COUNTING = 75,
    TOOL_EVENT_UPDATE = 78,
    TOOL_FEATURE = 80,
    TOOL_COMPRESSED = 81,
    TOOL_FINISHED_START = 82,
    TOOL_COMPRESSED2 = 83,
    SIMPLEPERF_FIRST = 32769,
    SIMPLEPERF_EVENT_IDS = 32774,
    SIMPLEPERF_LAST = 32799,
};

enum feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
    FEATURE_RELEASE = 4,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_CPUS = 7,
    FEATURE_COMMAND = 11,
    FEATURE_EVENTS = 12,
    FEATURE_FOLDER = 24,
    FEATURE_CLOCK = 29,
    FEATURE_COUNT = 256,
};

static inline bool fail_malformed(struct error *error, uint64_t offset, const char *fault)
{
    return fail(error, "Copy the file again, or record again.",
                "malformed perf.data at offset %" PRIu64 ": %s", offset, fault);
}

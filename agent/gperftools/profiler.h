/* The binary interface of gperftools' CPU profiler. Programs go on using gperftools' own header. */
#pragma once

#include "sampler/session/session.h"

#include <time.h>

struct ProfilerOptions {
    int (*filter_in_thread)(void *argument);
    void *filter_in_thread_arg;
};

struct ProfilerState {
    int enabled;
    time_t start_time;
    char profile_name[1024];
    int samples_gathered;
};

/* Unlike stackwell_start(), these return nonzero on success. */
EXPORTED int ProfilerStart(const char *name);
EXPORTED int ProfilerStartWithOptions(const char *name, const struct ProfilerOptions *options);
EXPORTED void ProfilerStop(void);
EXPORTED void ProfilerFlush(void);
EXPORTED void ProfilerGetCurrentState(struct ProfilerState *state);
EXPORTED int ProfilingIsEnabledForAllThreads(void);
EXPORTED void ProfilerRegisterThread(void);
EXPORTED void ProfilerEnable(void);
EXPORTED void ProfilerDisable(void);
EXPORTED int ProfilerGetStackTrace(void **result, int max_depth, int skip_count,
                                   const void *context);

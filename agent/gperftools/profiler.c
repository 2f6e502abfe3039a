/* Starts, flushes and stops a profile as gperftools does. */
#include "gperftools/profiler.h"

#include "gperftools/message.h"
#include "sampler/region/region.h"
#include "sampler/timing/trigger.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DEFAULT_FREQUENCY = 100,
    FREQUENCY_MAX = 4000,
    PATH_SIZE = 2 * PATH_MAX,
};

/* Under the region's lock. */
static struct {
    struct ProfilerState state;
    char path[PATH_SIZE];       /* absolute */
    char extra_path[PATH_SIZE]; /* empty if there is no second output */
    pid_t pid;
} current;

static long wanted_frequency(void)
{
    const char *text = secure_getenv("CPUPROFILE_FREQUENCY");
    char *end = NULL;
    long frequency = text ? strtol(text, &end, 10) : 0;
    if (frequency <= 0 || *end)
        return DEFAULT_FREQUENCY;
    return frequency < FREQUENCY_MAX ? frequency : FREQUENCY_MAX;
}

/* The program may change its folder, and to the helper a name such as "-" would mean no file. */
static void choose_paths(const char *name)
{
    static char folder[PATH_MAX];
    if (name[0] == '/')
        snprintf(current.path, PATH_SIZE, "%s", name);
    else
        snprintf(current.path, PATH_SIZE, "%s/%s", getcwd(folder, sizeof folder) ? folder : ".",
                 name);
    const char *ending = secure_getenv("CPUPROFILE_ALSO");
    if (!ending || !*ending ||
        snprintf(current.extra_path, PATH_SIZE, "%s.%s", current.path,
                 ending + (ending[0] == '.')) >= PATH_SIZE)
        current.extra_path[0] = '\0';
}

static bool wants_realtime(void)
{
    return secure_getenv("CPUPROFILE_REALTIME");
}

static int start_region(struct sample_filter filter)
{
    char frequency[24];
    snprintf(frequency, sizeof frequency, "%ld", wanted_frequency());
    const char *arguments[16] = {"stackwell", "record",    "--serve", "--caller-alone",
                                 "-F",        frequency,   "--to",    "gperftools",
                                 "-o",        current.path};
    const char **next = arguments;
    while (*next)
        next++;
    if (filter.accepts)
        *next++ = "--samples-only";
    else if (wants_realtime())
        *next++ = "--wall";
    if (current.extra_path[0]) {
        *next++ = "--extra-output";
        *next++ = current.extra_path;
    } else {
        *next++ = "--only-addresses";
        *next++ = "--no-source";
    }
    return region_start(arguments, filter);
}

/* A wrong second output must not cost the program the profile that it asked for. */
static int start_with_or_without_extra(struct sample_filter filter)
{
    int result = start_region(filter);
    if (result && current.extra_path[0]) {
        say_failure();
        say("stackwell: trying without CPUPROFILE_ALSO\n");
        current.extra_path[0] = '\0';
        result = start_region(filter);
    }
    if (result)
        say_failure();
    return result;
}

/* A filter runs in the thread that it judges, which a waiting one cannot do. */
static void mention_realtime(void)
{
    static bool mentioned;
    if (!mentioned && wants_realtime())
        say("stackwell: CPUPROFILE_REALTIME does not go with a filter; recording CPU time "
            "instead\n");
    mentioned = true;
}

static int start(const char *name, const struct ProfilerOptions *options)
{
    EXCLUSIVELY();
    if (region_is_started())
        return -EALREADY;
    if (!name || !*name)
        return -ENOENT;
    choose_paths(name);
    struct sample_filter filter = {0};
    if (options)
        filter = (struct sample_filter){options->filter_in_thread, options->filter_in_thread_arg};
    /* A file in this format describes one process. */
    session_exclude_forks();
    int result = start_with_or_without_extra(filter);
    if (result)
        return result;
    if (filter.accepts)
        mention_realtime();
    current.pid = getpid();
    current.state = (struct ProfilerState){.enabled = true, .start_time = time(NULL)};
    snprintf(current.state.profile_name, sizeof current.state.profile_name, "%s", name);
    /* From now on the file exists. That of an earlier run stays until there are samples. */
    region_flush();
    return 0;
}

int ProfilerStartWithOptions(const char *name, const struct ProfilerOptions *options)
{
    int result = start(name, options);
    if (result)
        errno = -result;
    return !result;
}

int ProfilerStart(const char *name)
{
    return ProfilerStartWithOptions(name, NULL);
}

/* Nothing is evicted here, but scripts look for the line as gperftools prints it. */
static void report_totals(void)
{
    struct sample_counts counts = sample_counts();
    struct stat file = {0};
    const char *location = region_location_of(current.path);
    stat(location, &file);
    say("PROFILE: interrupts/evictions/bytes = %" PRIu64 "/0/%jd\n", counts.taken,
        (intmax_t)file.st_size);
    if (current.extra_path[0] || location != current.path)
        say("%s", region_message());
    else if (counts.lost)
        say("stackwell: %" PRIu64 " samples were lost; lower CPUPROFILE_FREQUENCY\n", counts.lost);
}

void ProfilerStop(void)
{
    EXCLUSIVELY();
    if (!region_is_started())
        return;
    if (region_stop() == 0)
        report_totals();
    else
        say_failure();
}

/* The child of vfork() or of a bare clone() has run no fork handler, and must leave it going. */
__attribute__((destructor)) static void stop_at_exit(void)
{
    if (current.pid == getpid())
        ProfilerStop();
}

void ProfilerFlush(void)
{
    EXCLUSIVELY();
    if (region_flush() != 0)
        say_failure();
}

void ProfilerGetCurrentState(struct ProfilerState *state)
{
    EXCLUSIVELY();
    *state = (struct ProfilerState){0};
    if (!region_is_started())
        return;
    *state = current.state;
    uint64_t taken = sample_counts().taken;
    state->samples_gathered = taken < INT_MAX ? (int)taken : INT_MAX;
}

int ProfilingIsEnabledForAllThreads(void)
{
    return region_is_started();
}

void ProfilerRegisterThread(void)
{
    trigger_add_own_thread();
}

/* These two do nothing in gperftools either. */
void ProfilerEnable(void)
{
}

void ProfilerDisable(void)
{
}

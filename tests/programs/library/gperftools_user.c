/* Knows only gperftools. The first argument names the scene, which aborts if it is disappointed. */
#define _GNU_SOURCE
#undef NDEBUG
/* A worker gets 20 samples, and those that are due in a system call are left unsampled. */
#define BURN_STEPS 1500000
#include "../record/burn.h"

#include <gperftools/profiler.h>

#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static __thread int is_wanted;

#define WORKER(name)                                                                               \
    static KEEP void *name(void *wanted)                                                           \
    {                                                                                              \
        is_wanted = wanted != NULL;                                                                \
        ProfilerRegisterThread();                                                                  \
        burn(0.2);                                                                                 \
        return NULL;                                                                               \
    }

WORKER(outside)
WORKER(first)
WORKER(second)

static struct ProfilerState current_state(void)
{
    struct ProfilerState state;
    memset(&state, 'x', sizeof state);
    ProfilerGetCurrentState(&state);
    assert(state.enabled == ProfilingIsEnabledForAllThreads());
    return state;
}

static void await_child(pid_t child)
{
    int status;
    assert(wait(&status) == child && status == 0);
    printf("%d\n", child);
}

static KEEP void contract(void)
{
    ProfilerStop();
    ProfilerFlush();
    assert(!ProfilerStart("missing/cpu") && errno == ENOENT);
    outside(NULL);
    time_t before = time(NULL);
    assert(ProfilerStart("cpu.html") == 1 && access("cpu.html", R_OK) == 0);
    assert(!ProfilerStart("nested") && chdir("/") == 0);
    ProfilerDisable();
    first(NULL);
    ProfilerEnable();
    struct ProfilerState state = current_state();
    assert(state.enabled && strcmp(state.profile_name, "cpu.html") == 0);
    assert(state.start_time >= before && state.start_time <= time(NULL));
    printf("%d\n", state.samples_gathered);
    ProfilerStop();
    state = current_state();
    assert(!state.enabled && !state.start_time && !*state.profile_name && !state.samples_gathered);
    outside(NULL);
}

static KEEP void flushed(void)
{
    assert(ProfilerStart("cpu"));
    first(NULL);
    ProfilerFlush();
    assert(link("cpu", "early") == 0);
    second(NULL);
}

static int filter(void *argument)
{
    assert(strcmp(argument, "argument") == 0);
    return is_wanted;
}

static KEEP void filtered(void)
{
    assert(ProfilerStartWithOptions("filtered", &(struct ProfilerOptions){filter, "argument"}));
    pthread_t thread;
    assert(pthread_create(&thread, NULL, first, "wanted") == 0);
    outside(NULL);
    pthread_join(thread, NULL);
    ProfilerStop();
    assert(ProfilerStartWithOptions("all", NULL));
    second(NULL);
    ProfilerStop();
}

static KEEP void plain(void)
{
    second(NULL);
}

static KEEP void long_second(void)
{
    burn(1);
}

static KEEP void children(void)
{
    pid_t child = fork();
    if (!child) {
        outside(NULL);
        exit(0);
    }
    await_child(child);
    if (!(child = fork()))
        _exit(execl("/proc/self/exe", "child", "plain", NULL));
    await_child(child);
    first(NULL);
}

static KEEP void toggled(void)
{
    assert(!current_state().enabled && raise(SIGUSR2) == 0);
    first(NULL);
    assert(current_state().enabled && raise(SIGUSR2) == 0);
    outside(NULL);
    pid_t child = fork();
    raise(SIGUSR2);
    second(NULL);
    if (child)
        await_child(child);
}

static void print_stack(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    for (int skipped = 0; skipped < 3; skipped++) {
        void *frames[16];
        int depth = ProfilerGetStackTrace(frames, skipped ? 16 : 2, skipped, context);
        Dl_info found;
        for (int i = 0; i < depth && dladdr(frames[i], &found); i++)
            printf("%tx ", (char *)frames[i] - (char *)found.dli_fbase);
        puts("");
    }
}

static KEEP void traced(void)
{
    struct sigaction action = {.sa_sigaction = print_stack, .sa_flags = SA_SIGINFO};
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {{"contract", contract}, {"flushed", flushed},        {"filtered", filtered},
                  {"plain", plain},       {"children", children},      {"toggled", toggled},
                  {"traced", traced},     {"long_second", long_second}};
    setvbuf(stdout, NULL, _IONBF, 0);
    for (size_t i = 0; count > 1 && i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(arguments[1], scenes[i].name) == 0)
            scenes[i].run();
    return 0;
}

#include "cli/doctor/trial.h"

#include "base/system.h"
#include "sources/source_set.h"
#include "sources/target/launch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE (10 * SECOND)
/* Long after any interpreter has started. */
#define CPU_TIME_WITHOUT_PYTHON_MAX (2 * SECOND)

enum {
    FREQUENCY = 999,
    DRAIN_MILLISECONDS = 10,
    SAMPLES_WANTED = 3,
};

struct attempt {
    const struct trial *trial;
    struct sink sink;
    uint64_t samples, weight;
    struct profile *profile;
    event_list events;
    struct target target;
    struct source_request request;
    struct launch launch;
    struct source_set sources;
};

static void attempt_free(struct attempt *attempt)
{
    if (attempt->launch.pid) {
        kill(attempt->launch.pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(attempt->launch.pid, NULL, 0));
        close_indirect(&attempt->launch.channel);
    }
    /* The naming thread must have ended before the next trial forks. */
    if (attempt->sources.resolver)
        resolver_await_names(attempt->sources.resolver, PATIENCE);
    source_set_free(&attempt->sources);
    target_free(&attempt->target);
    vector_free(&attempt->events);
    profile_free(attempt->profile);
}

static bool count_sample(struct sink *sink, const struct event *event, struct error *error)
{
    (void)error;
    struct attempt *attempt = CONTAINER_OF(sink, struct attempt, sink);
    if (event->kind == EVENT_SAMPLE) {
        attempt->samples++;
        attempt->weight += event->sample.weight;
    }
    return true;
}

static bool prepare(struct attempt *attempt, struct error *error)
{
    static char *const shell_loop[] = {"/bin/sh", "-c", "while kill -0 $PPID; do :; done", NULL};
    const struct trial *trial = attempt->trial;
    attempt->request =
        (struct source_request){.target = &attempt->target,
                                .command = trial->command ? trial->command : shell_loop,
                                .events = &attempt->events,
                                .sampler = trial->sampler,
                                .frequency_given = true,
                                .profile = attempt->profile};
    struct event_rate rate = {.frequency = FREQUENCY};
    if (!procfs_check(error) ||
        !events_add(&attempt->events, trial->event ? trial->event : DEFAULT_EVENT, &rate,
                    attempt->profile, error) ||
        !launch_prepare(&attempt->launch, attempt->request.command, NULL, error))
        return false;
    attempt->target.kind = trial->attaches ? TARGET_PROCESSES : TARGET_COMMAND;
    vector_push(&attempt->target.pids.ids, attempt->launch.pid);
    return !trial->attaches || launch_release(&attempt->launch, &(struct buffer){0}, error);
}

static bool start(struct attempt *attempt, struct error *error)
{
    struct source_set *sources = &attempt->sources;
    if (!source_set_open(sources, &attempt->request, error))
        return false;
    source_set_connect(sources, attempt->profile, &attempt->sink, (struct resolver_options){0});
    return source_set_start(sources, error) &&
           (attempt->trial->attaches ||
            launch_release(&attempt->launch, &sources->variables, error));
}

static bool has_python_frames(const struct profile *profile)
{
    vector_for_each (frame, &profile->frames)
        if (frame->kind == CODE_PYTHON &&
            strcmp(profile->functions.items[frame->locations[0].function].name, TRIAL_FUNCTION) ==
                0)
            return true;
    return false;
}

static bool has_reached_goal(const struct attempt *attempt)
{
    if (attempt->trial->goal == GOAL_PYTHON_FRAMES)
        return has_python_frames(attempt->profile);
    return attempt->trial->goal == GOAL_START || attempt->samples >= SAMPLES_WANTED;
}

static bool observe(struct attempt *attempt, struct error *error)
{
    const char *program = attempt->request.command[0];
    for (uint64_t deadline = kernel_clock() + PATIENCE; !has_reached_goal(attempt);) {
        if (launch_has_ended(&attempt->launch))
            return fail(error, NULL, "%s ended early, with status %d", program,
                        attempt->launch.status);
        if (kernel_clock() > deadline || attempt->weight > CPU_TIME_WITHOUT_PYTHON_MAX)
            return fail(error, NULL, "sampling gave no %s",
                        attempt->samples < SAMPLES_WANTED ? "samples" : "Python frames");
        poll(NULL, 0, DRAIN_MILLISECONDS);
        uint64_t now = kernel_clock();
        source_set_drain(&attempt->sources, now);
        if (!resolver_maintain(attempt->sources.resolver, now, error))
            return false;
    }
    return true;
}

void trial_run(const struct trial *trial, struct trial_result *result)
{
    CLEANUP(attempt_free)
    struct attempt attempt = {.trial = trial, .sink = {count_sample}, .profile = profile_new()};
    *result = (struct trial_result){0};
    struct error *error = &result->error;
    result->works = prepare(&attempt, error) && start(&attempt, error) && observe(&attempt, error);
    result->sampler = attempt.sources.name;
    vector_for_each (property, &attempt.profile->properties)
        if (strcmp(property->key, PROPERTY_NOTE) == 0)
            vector_push(&result->notes, copy_string(property->value));
}

void trial_result_free(struct trial_result *result)
{
    remark_list_free(&result->notes);
}

#include "recorder/recorder.h"

#include "analysis/filter/view.h"
#include "base/system.h"
#include "profile/renewal.h"
#include "recorder/properties.h"
#include "runtimes/dotnet/activity.h"
#include "sources/target/program.h"
#include "ui/messages.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#define TICK_INTERVAL (100 * MILLISECOND)
#define NAMING_INTERVAL (100 * MILLISECOND)
#define RENEWAL_PATIENCE (10 * MILLISECOND)
/* How long a command that was told to end is still recorded. */
#define STOP_GRACE SECOND

enum {
    DEFAULT_FREQUENCY = 999,
    DEFAULT_MACHINE_FREQUENCY = 99,
    /* Above the target's, so that a busy machine does not keep us from the rings. */
    DRAIN_PRIORITY = -10,
    /* Notes can name processes and files, of which there may be ever more. */
    LASTING_NOTES_MAX = 64,
};

void recorder_config_free(struct recorder_config *config)
{
    target_free(&config->target);
    vector_free(&config->events);
    vector_free(&config->sources.tracing.only);
    vector_free(&config->outputs.paths);
    filters_free(&config->filters);
    vector_free(&config->push.labels);
}

static void close_sources(struct recorder *recorder)
{
    source_set_free(&recorder->sources);
    leftovers_end_recording(&recorder->preparation.leftovers);
    accounting_free(TAKE(recorder->accounting));
    time_order_free(&recorder->order);
}

static void recorder_free(struct recorder *recorder)
{
    close_sources(recorder);
    source_keeper_free(recorder->keeper);
    signal_relay_free(&recorder->signals);
    launch_free(&recorder->launch);
    preparation_free(&recorder->preparation);
    if (recorder->consumer->close)
        recorder->consumer->close(recorder->consumer);
    owner_log_free(&recorder->owners);
    import_root_finder_free(&recorder->import_roots);
    vector_free(&recorder->events);
    probe_list_free(&recorder->probes);
    renewal_test_free(&recorder->renewal_test);
    profile_free(recorder->profile);
}

static bool choose_events(struct recorder *recorder, struct error *error)
{
    const struct recorder_config *config = recorder->config;
    struct profile *profile = recorder->request.profile;
    bool stands_alone =
        config->scheduling || (source_request_gives(&recorder->request) & GIVES_PROCESSES);
    bool by_default = !config->events.count && (!stands_alone || config->rate.frequency_given);
    if (!by_default && !config->events.count && !config->scheduling)
        return true;
    struct event_rate rate = config->rate;
    if (!rate.frequency)
        rate.frequency =
            config->target.kind == TARGET_MACHINE ? DEFAULT_MACHINE_FREQUENCY : DEFAULT_FREQUENCY;
    rate = events_permitted_rate(rate, profile);
    if (by_default && !events_add(&recorder->events, DEFAULT_EVENT, &rate, profile, error))
        return false;
    vector_for_each (names, &config->events)
        if (!events_add_with_probes(&recorder->events, &recorder->probes, *names, &rate, profile,
                                    error))
            return false;
    /* A runtime's own events do not tell of processes. */
    if (activity_topics_of(profile) && !recorder->events.count && !recorder->probes.count &&
        (!stands_alone || rate.frequency_given) &&
        !events_add(&recorder->events, DEFAULT_EVENT, &rate, profile, error))
        return false;
    if (config->scheduling && config->target.kind != TARGET_MACHINE)
        profile_add_note(profile,
                         "Scheduling events are only those that fire while the target runs. "
                         "Add -a for whole timelines of the CPUs.");
    if (config->kernel_views)
        add_kernel_view_properties(profile);
    return (!config->scheduling || events_add_scheduling(&recorder->events, profile, error)) &&
           (!config->kernel_views || events_add_kernel_views(&recorder->events, profile, error));
}

/* What is shown as it comes should not wait for events that nobody has named. */
static bool wants_runtime_events(const struct recorder *recorder)
{
    return activity_topics_of(recorder->request.profile) ||
           recorder->request.wanted & GIVES_BLOCKS ||
           (events_wall(&recorder->events) && !recorder->consumer->is_live);
}

static bool fork_command(struct recorder *recorder, struct error *error)
{
    struct recorder_config *config = recorder->config;
    char *const *command = config->command;
    if (config->target.kind == TARGET_COMMAND &&
        (source_request_gives(&recorder->request) & GIVES_CAPTURES)) {
        AUTO_FREE char *program = program_path(command[0]);
        preparation_init(&recorder->preparation, command, program);
        command = recorder->preparation.arguments.items;
    }
    if (command && !launch_prepare(&recorder->launch, command,
                                   config->as_root ? NULL : invoking_user(), error))
        return false;
    preparation_watch(&recorder->preparation, recorder->launch.pid);
    if (config->target.kind == TARGET_COMMAND)
        vector_push(&config->target.pids.ids, recorder->launch.pid);
    ignore_write_signals();
    return signal_relay_init(&recorder->signals, config->command, error);
}

/* These look at processes and files while they are there, so they get events before any is held. */
static void add_watchers(struct recorder *recorder, struct sink **chain)
{
    const struct recorder_config *config = recorder->config;
    import_root_finder_init(&recorder->import_roots, recorder->profile, chain);
    owner_log_init(&recorder->owners, recorder->profile, *chain);
    if (!recorder->consumer->ignores_owners)
        *chain = &recorder->owners.sink;
    if (recorder->consumer->keeps_source)
        recorder->keeper = source_keeper_new(&recorder->owners, &config->filters,
                                             !config->outputs.options.no_source, chain);
}

/* Puts the sinks that lead from the resolver to the consumer's before that one, last first. */
static void chain_sinks(struct recorder *recorder, struct sink **chain)
{
    struct source_request *request = &recorder->request;
    struct renewal_test *test = &recorder->renewal_test;
    if (test->profile) {
        add_watchers(recorder, chain);
        test->next = *chain;
        *chain = &test->sink;
    }
    if (request->wanted & GIVES_RUNTIME_EVENTS)
        time_order_init(&recorder->order, chain);
    if (!recorder->config->samples_only)
        request->accounting = recorder->accounting =
            accounting_new(request->target, request->events, request->profile, chain);
    if (!test->profile)
        add_watchers(recorder, chain);
}

static bool start_sources(struct recorder *recorder, struct sink *sink, struct error *error)
{
    const struct recorder_config *config = recorder->config;
    struct source_set *sources = &recorder->sources;
    chain_sinks(recorder, &sink);
    if (!source_set_open(sources, &recorder->request, error))
        return false;
    profile_add_property(recorder->profile, PROPERTY_SAMPLER, sources->name);
    add_host_properties(recorder->profile);
    add_target_property(recorder->profile, config);
    source_set_connect(
        sources, recorder->request.profile, sink,
        (struct resolver_options){
            .preparation = &recorder->preparation,
            .names_promptly = recorder->consumer->is_live,
            .keeps_code = recorder->consumer->keeps_source && !config->outputs.options.no_source,
            .detail = config->outputs.only_addresses ? DETAIL_ADDRESSES : DETAIL_LINES,
            .code_user = getuid(),
            .requests_names_early = config->target.kind == TARGET_PROCESSES});
    /* For this thread alone, and only where permitted. */
    setpriority(PRIO_PROCESS, 0, DRAIN_PRIORITY);
    accounting_begin(recorder->accounting, recorder->sources.resolver);
    return source_set_start(sources, error);
}

/* Everything that can be checked is, before the command runs or an older file is touched. */
static bool start(struct recorder *recorder, struct error *error)
{
    const struct recorder_config *config = recorder->config;
    struct source_request *request = &recorder->request;
    *request = config->sources;
    request->target = &config->target;
    request->command = config->command;
    request->events = &recorder->events;
    request->probes = &recorder->probes;
    request->frequency_given = config->rate.frequency_given;
    /* The tracer prevents renewal, and a consumer that makes no recording renews by itself. */
    if (getenv(RENEWAL_TEST_VARIABLE) && recorder->consumer->keeps_source &&
        !recorder->consumer->retires_profiles && !(request->wanted & GIVES_CALLS))
        renewal_test_init(&recorder->renewal_test);
    request->profile = recorder->renewal_test.profile ?: recorder->profile;
    if (!procfs_check(error) || !choose_events(recorder, error))
        return false;
    request->wanted |= wants_runtime_events(recorder) ? GIVES_RUNTIME_EVENTS : 0;
    struct sink *sink = recorder->consumer->open(recorder->consumer, recorder, error);
    if (!sink || !fork_command(recorder, error) || !start_sources(recorder, sink, error) ||
        !filters_check_keys(&recorder->config->filters, recorder->profile, error))
        return false;
    profile_add_number(recorder->profile, PROPERTY_START, kernel_clock());
    struct buffer *variables = &recorder->preparation.variables;
    buffer_add(variables, recorder->sources.variables.bytes, recorder->sources.variables.size);
    return !recorder->config->command || launch_release(&recorder->launch, variables, error);
}

/* Once it has been waited for, the kernel no longer tells its own time from its children's. */
static bool reap_command(struct recorder *recorder)
{
    pid_t pid = recorder->launch.pid;
    struct accounting *accounting =
        recorder->config->target.kind == TARGET_COMMAND ? recorder->accounting : NULL;
    accounting_read_now(accounting);
    if (!launch_has_ended(&recorder->launch))
        return false;
    accounting_finalize(accounting, pid, recorder->launch.cpu_time);
    return true;
}

bool recorder_target_has_ended(const struct recorder *recorder)
{
    const struct target *target = &recorder->config->target;
    if (target->kind != TARGET_PROCESSES)
        return target->kind == TARGET_COMMAND && !recorder->launch.pid;
    vector_for_each (pid, &target->pids.ids)
        if (resolver_is_running(recorder->sources.resolver, *pid))
            return false;
    return true;
}

/* A command that only sets the duration ends the recording too. */
static bool is_over(struct recorder *recorder)
{
    const struct recorder_config *config = recorder->config;
    /* The command's owner can be read only until it is waited for. */
    bool is_zombie = launch_is_zombie(&recorder->launch);
    if (config->target.kind == TARGET_COMMAND && recorder->launch.pid)
        owner_log_check(&recorder->owners, recorder->launch.pid, kernel_clock(), is_zombie);
    return (is_zombie && reap_command(recorder)) || recorder_target_has_ended(recorder);
}

/* Keeps the events from `kept_since` on, unless that is 0. */
static bool release(struct recorder *recorder, bool is_last, uint64_t kept_since,
                    struct error *error)
{
    struct renewal_test *test = &recorder->renewal_test;
    return accounting_release(recorder->accounting, is_last, error) &&
           time_order_release(&recorder->order, test->profile ? 0 : kept_since, error) &&
           (!test->profile ||
            renewal_test_renew(test, &recorder->sources, recorder->profile, error));
}

bool recorder_release(struct recorder *recorder, bool is_last, struct error *error)
{
    return release(recorder, is_last, 0, error);
}

/* A recording's events go on referring to all its definitions. */
bool recorder_should_renew(const struct recorder *recorder, size_t limit)
{
    size_t count = profile_definition_count(recorder->profile);
    if (recorder->consumer->keeps_source || !source_set_can_renew(&recorder->sources) ||
        (count <= limit && !getenv(RENEWAL_TEST_VARIABLE)))
        return false;
    resolver_hurry_names(recorder->sources.resolver);
    /* Frames that still lack a name would keep only their address. */
    return count > 2 * limit || resolver_await_names(recorder->sources.resolver, RENEWAL_PATIENCE);
}

void recorder_complete_profile(struct recorder *recorder)
{
    owner_log_update(&recorder->owners, kernel_clock(), true);
    source_keeper_add_lines(recorder->keeper);
}

struct profile *recorder_retire_profile(struct recorder *recorder)
{
    recorder_complete_profile(recorder);
    source_keeper_start_over(recorder->keeper);
    owner_log_forget(&recorder->owners);
    struct profile *old = source_set_retire_profile(&recorder->sources);
    profile_trim_properties(recorder->profile, PROPERTY_OWNER, 0, 0);
    profile_trim_properties(recorder->profile, PROPERTY_NOTE, LASTING_NOTES_MAX, 0);
    return old;
}

/* The accounting corrects large batches better, so it holds events until they are needed. */
static bool release_when_due(struct recorder *recorder, uint64_t now, struct error *error)
{
    accounting_update(recorder->accounting, now);
    recorder->order.is_holding |= source_set_owes_since(&recorder->sources) != 0;
    if (now < (recorder->consumer->tick_due ?: recorder->next_release) &&
        !accounting_is_full(recorder->accounting) &&
        !renewal_test_is_due(&recorder->renewal_test, &recorder->sources))
        return true;
    recorder->next_release = now + TICK_INTERVAL;
    return release(recorder, false, source_set_owes_since(&recorder->sources), error);
}

static bool record(struct recorder *recorder, struct error *error)
{
    const struct recorder_config *config = recorder->config;
    struct consumer *consumer = recorder->consumer;
    if (consumer->begin && !consumer->begin(consumer, recorder, error))
        return false;
    uint64_t now = kernel_clock();
    uint64_t deadline = config->duration ? now + config->duration : UINT64_MAX;
    while (now < deadline && !is_over(recorder) && !consumer->has_enough) {
        uint64_t due = min_u64(deadline, consumer->tick_due ?: now + TICK_INTERVAL);
        if (source_set_wait(&recorder->sources, recorder->signals.descriptor,
                            due - min_u64(due, now)) &&
            signal_relay_handle(&recorder->signals, recorder->launch.pid) == STOP_SOON)
            deadline = min_u64(deadline, kernel_clock() + (config->command ? STOP_GRACE : 0));
        now = kernel_clock();
        source_set_drain(&recorder->sources, now);
        owner_log_update(&recorder->owners, now, false);
        source_keeper_update(recorder->keeper, now);
        if (!release_when_due(recorder, now, error) ||
            !resolver_maintain(recorder->sources.resolver, now, error))
            return false;
        if (consumer->tick && !consumer->tick(consumer, recorder, now, error))
            return false;
    }
    return true;
}

/* Large debug files and downloads can take long, and the user may rather do without. */
static void await_names(struct recorder *recorder)
{
    signal_relay_handle(&recorder->signals, recorder->launch.pid);
    for (uint64_t waited = 0; !resolver_await_names(recorder->sources.resolver, NAMING_INTERVAL);) {
        waited += NAMING_INTERVAL;
        if (waited == 3 * SECOND)
            fputs("stackwell: reading debug information; Ctrl-C skips the rest\n", stderr);
        if (signal_relay_handle(&recorder->signals, recorder->launch.pid) != STOP_NONE &&
            waited >= 3 * SECOND) {
            profile_add_note(recorder->profile,
                             "Naming was interrupted, so some frames have only an address.");
            return;
        }
    }
}

static bool finish(struct recorder *recorder, struct error *error)
{
    source_set_stop(&recorder->sources);
    struct error unreleased;
    bool is_released = recorder_release(recorder, true, &unreleased);
    owner_log_update(&recorder->owners, kernel_clock(), true);
    profile_add_number(recorder->profile, PROPERTY_END, kernel_clock());
    if (recorder->config->target.kind == TARGET_COMMAND && !recorder->launch.pid)
        note_survivors(recorder->profile, recorder->accounting);
    if (recorder->consumer->stopped)
        recorder->consumer->stopped(recorder->consumer, recorder);
    if (!recorder->consumer->skips_names)
        await_names(recorder);
    close_sources(recorder);
    source_keeper_add_lines(recorder->keeper);
    if (!recorder->consumer->finish(recorder->consumer, recorder, error))
        return false;
    if (!is_released)
        *error = unreleased;
    return is_released;
}

/* The command keeps its terminal and its parent for as long as it wants them. */
static void await_command(struct recorder *recorder)
{
    if (!launch_has_ended(&recorder->launch))
        fprintf(stderr, "stackwell: no longer recording; waiting for the command to end\n");
    while (!launch_has_ended(&recorder->launch))
        if (source_set_wait(&recorder->sources, recorder->signals.descriptor, SECOND))
            signal_relay_handle(&recorder->signals, recorder->launch.pid);
}

int recorder_run(struct recorder_config *config, struct consumer *consumer, struct error *error)
{
    CLEANUP(recorder_free)
    struct recorder recorder = {.config = config,
                                .consumer = consumer,
                                .profile = profile_new(),
                                .signals = {.descriptor = -1, .witness = -1}};
    if (!start(&recorder, error))
        return print_failure(error);
    int failure = record(&recorder, error) ? STATUS_OK : print_failure(error);
    struct error later;
    if (!finish(&recorder, failure ? &later : error) && !failure)
        failure = print_failure(error);
    await_command(&recorder);
    if (!failure)
        *error->cause = '\0';
    return failure ?: recorder.launch.status;
}

void fill_closed_standard_descriptors(void)
{
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
}

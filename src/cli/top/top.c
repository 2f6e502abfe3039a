/* stackwell top: hands the recorder's samples to a display while they come. */
#include "analysis/fading.h"
#include "cli/options/groups.h"
#include "cli/top/display.h"
#include "recorder/recorder.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>

#define DEFAULT_HALF_LIFE (5 * SECOND)
#define INTERVAL_MIN (100 * MILLISECOND)
#define FEED_INTERVAL (100 * MILLISECOND)
/* The display keeps only the latest owners, so those who are still there are told again. */
#define OWNER_INTERVAL (30 * SECOND)
/* A command that ends this soon has most likely failed, and its message is what matters. */
#define BRIEF_RUN (500 * MILLISECOND)
#define TERMINATION_GRACE (5 * SECOND)

enum {
    /* Some tens of megabytes. Renewal has the frames that are still in use looked up again. */
    DEFINITIONS_MAX = 1 << 20,
    WAIT_MILLISECONDS = 20,
};

struct top {
    struct recorder_config config;
    bool plain;
    struct consumer consumer;
    struct display display; /* its interval is 0 until it is given or chosen */
    uint64_t fed, owners_told;
    bool holds_screen;  /* the target has ended by itself, and the user may read on */
    bool ended_command; /* we have, so its exit status says nothing */
};

static struct top *top_of(struct consumer *consumer)
{
    return CONTAINER_OF(consumer, struct top, consumer);
}

static struct sink *open_feed(struct consumer *consumer, struct recorder *recorder,
                              struct error *error)
{
    struct top *top = top_of(consumer);
    feed_init(&top->display.feed, recorder->profile, &recorder->config->filters);
    if (!top->display.interactive)
        return &top->display.feed.sink;
    if (!held_output_open(&top->display.output, error))
        return NULL;
    recorder->launch.in_child = held_output_isolate;
    recorder->launch.context = &top->display.output;
    top->display.status.has_output = recorder->config->command;
    return &top->display.feed.sink;
}

static bool start_display(struct consumer *consumer, struct recorder *recorder, struct error *error)
{
    (void)recorder;
    struct top *top = top_of(consumer);
    feed_pass_on(&top->display.feed, false);
    if (top->display.interactive && !held_output_begin(&top->display.output, error))
        return false;
    return display_start(&top->display, error);
}

static bool feed_when_due(struct consumer *consumer, struct recorder *recorder, uint64_t now,
                          struct error *error)
{
    struct top *top = top_of(consumer);
    consumer->has_enough = !top->display.is_running;
    if (now - top->fed < FEED_INTERVAL)
        return true;
    top->fed = now;
    bool is_full = recorder_should_renew(recorder, DEFINITIONS_MAX);
    if (is_full && !recorder_release(recorder, false, error))
        return false;
    feed_pass_on(&top->display.feed, is_full);
    if (is_full)
        source_set_renew(&recorder->sources);
    if (now - top->owners_told >= OWNER_INTERVAL) {
        top->owners_told = now;
        owner_log_forget(&recorder->owners);
    }
    return true;
}

static void decide_ending(struct consumer *consumer, struct recorder *recorder)
{
    struct top *top = top_of(consumer);
    bool is_watched = top->display.is_running;
    bool was_brief = kernel_clock() - top->display.began < BRIEF_RUN;
    top->holds_screen = is_watched && top->display.interactive && !was_brief &&
                        !recorder->signals.latest_interrupt && recorder_target_has_ended(recorder);
    consumer->skips_names = !is_watched;
}

static void pause_briefly(const struct recorder *recorder)
{
    poll(&(struct pollfd){recorder->signals.descriptor, POLLIN, 0}, 1, WAIT_MILLISECONDS);
}

static void hold_screen(struct top *top, struct recorder *recorder)
{
    char *state =
        recorder->config->target.kind == TARGET_COMMAND
            ? format_string("ENDED with status %d; O has its output", recorder->launch.status)
            : copy_string("ENDED");
    display_hold(&top->display, state);
    while (top->display.is_running && signal_relay_handle(&recorder->signals, 0) == STOP_NONE)
        pause_briefly(recorder);
}

/* A shell that is ended would leave its children running. */
static void signal_family(pid_t command, int number)
{
    CLEANUP(target_free) struct target family = {.kind = TARGET_PROCESSES};
    vector_push(&family.pids.ids, command);
    CLEANUP(id_list_free) struct id_list members = {0};
    target_list_processes(&family, &members);
    vector_for_each (pid, &members.ids)
        kill(*pid, number);
}

static void end_command(struct top *top, struct recorder *recorder)
{
    if (launch_has_ended(&recorder->launch))
        return;
    top->ended_command = true;
    signal_family(recorder->launch.pid, SIGTERM);
    uint64_t deadline = kernel_clock() + TERMINATION_GRACE;
    while (!launch_has_ended(&recorder->launch)) {
        if (signal_relay_handle(&recorder->signals, 0) != STOP_NONE || kernel_clock() > deadline)
            signal_family(recorder->launch.pid, SIGKILL);
        pause_briefly(recorder);
    }
}

static bool finish(struct consumer *consumer, struct recorder *recorder, struct error *error)
{
    (void)error;
    struct top *top = top_of(consumer);
    feed_pass_on(&top->display.feed, true);
    if (top->holds_screen)
        hold_screen(top, recorder);
    display_stop(&top->display);
    end_command(top, recorder);
    held_output_release(&top->display.output);
    return true;
}

static void close_display(struct consumer *consumer)
{
    display_free(&top_of(consumer)->display);
}

static int show(struct top *top)
{
    top->consumer = (struct consumer){.is_live = true,
                                      .open = open_feed,
                                      .begin = start_display,
                                      .tick = feed_when_due,
                                      .stopped = decide_ending,
                                      .finish = finish,
                                      .close = close_display};
    top->display.interactive = !top->plain && may_browse();
    if (!top->display.interval)
        top->display.interval = top->display.interactive ? SECOND : 2 * SECOND;
    struct error error;
    int status = recorder_run(&top->config, &top->consumer, &error);
    return top->ended_command && !*error.cause ? STATUS_OK : status;
}

static bool parse_time(const char *name, const char *text, uint64_t *time, struct error *error)
{
    return parse_duration(text, time) ||
           fail_usage(error, "For example: 2, 500ms or 1m",
                      "%s needs a positive number of seconds, not '%s'", name, text);
}

static bool read_interval(void *settings, const char *text, struct error *error)
{
    struct top *top = settings;
    return parse_time("--interval", text, &top->display.interval, error) &&
           (top->display.interval >= INTERVAL_MIN ||
            fail_usage(error, NULL, "--interval needs 0.1 seconds or more"));
}

static bool read_half_life(void *settings, const char *text, struct error *error)
{
    struct top *top = settings;
    return parse_time("--half-life", text, &top->display.half_life, error) &&
           (top->display.half_life <= HALF_LIFE_MAX ||
            fail_usage(error, "For longer runs, use `stackwell record`.",
                       "--half-life can be an hour at most"));
}

static const struct option_row own_options[] = {
    {"--interval TIME", "between updates (default 1s, or 2s for plain tables)",
     READ_BY(read_interval)},
    {"--half-life TIME", "after which a sample weighs half (default 5s)", READ_BY(read_half_life)},
    {"--stdio", "print plain tables on a terminal too", INTO(struct top, plain)},
    {0},
};

static bool parse(char **arguments, struct top *top, struct error *error)
{
    char **command;
    if (!parse_options(&top_command, arguments, top, &command, error))
        return false;
    top->config.command = *command ? command : NULL;
    return *command || top->config.target.kind != TARGET_COMMAND ||
           fail_usage(error, "For example: sudo stackwell top -a",
                      "top needs -p PID, --cgroup PATH, -a or a command");
}

static int run(char **arguments)
{
    struct top top = {.display = {&top.config.filters, .half_life = DEFAULT_HALF_LIFE,
                                  .niceness = getpriority(PRIO_PROCESS, 0),
                                  .output = {.reader = -1, .writer = -1}}};
    struct error error;
    fill_closed_standard_descriptors();
    int status = parse(arguments, &top, &error) ? show(&top) : print_failure(&error);
    recorder_config_free(&top.config);
    return status;
}

static const struct option_group groups[] = {
    {"Target", target_options, offsetof(struct top, config)},
    {"Options", own_options, 0},
    {NULL, run_options, offsetof(struct top, config)},
    {NULL, symfs_option, 0},
    {"Sampling", sampling_options, offsetof(struct top, config)},
    {NULL, event_options, offsetof(struct top, config)},
    {"Filters", filter_options, offsetof(struct top, config.filters)},
    {0},
};

const struct command top_command = {
    .name = "top",
    .summary = "show where the time goes, live",
    .run = run,
    .options = groups,
    .runs_program = true,
    .usage =
        "Usage: stackwell top [OPTIONS] (-p PID[,PID] | --cgroup PATH | -a | -- COMMAND)\n"
        "\n"
        "Shows where the time goes right now, in the browser of `stackwell report`; ? lists the\n"
        "keys, and Tab switches between events. Without a terminal it prints a table at each\n"
        "update. A command ends with it.\n",
    .examples = "  sudo stackwell top -p 1234\n"
                "  stackwell top -- python3 app.py\n"
                "  sudo stackwell top -a --interval 5 -d 1m > top.log\n",
};

/* The FILTERS of the command line. */
#include "analysis/filter/filters.h"
#include "cli/options/groups.h"
#include "profile/wait.h"

#include <ctype.h>
#include <strings.h>
#include <sys/stat.h>

static bool read_pids(void *settings, const char *text, struct error *error)
{
    struct filters *filters = settings;
    for (const char *next = text;;) {
        char *end;
        long long pid = strtoll(next, &end, 10);
        if (!isdigit((unsigned char)*next) || pid > INT32_MAX || (*end && *end != ','))
            return fail_usage(error, "Give numbers, as in --pid 4021 or --pid 4021,4022.",
                              "--pid: '%s' is not a process id", text);
        vector_push(&filters->pids, (int32_t)pid);
        if (!*end)
            return true;
        next = end + 1;
    }
}

/* Leaves `nanoseconds` alone if the text is empty. */
static bool parse_seconds(const char *text, size_t length, uint64_t *nanoseconds)
{
    if (!length)
        return true;
    char *end;
    double seconds = strtod(text, &end);
    if (strspn(text, "0123456789.") != length || end != text + length || seconds > 1e10)
        return false;
    *nanoseconds = (uint64_t)(seconds * (double)SECOND + 0.5);
    return true;
}

static bool read_time(void *settings, const char *text, struct error *error)
{
    struct filters *filters = settings;
    static const char remedy[] =
        "Give seconds from the start of the recording, as in --time 1.5-3, --time 2- or --time -2.";
    const char *dash = strchr(text, '-');
    filters->time = text;
    filters->time_from = 0;
    filters->time_to = UINT64_MAX;
    if (!dash || !parse_seconds(text, (size_t)(dash - text), &filters->time_from) ||
        !parse_seconds(dash + 1, strlen(dash + 1), &filters->time_to))
        return fail_usage(error, remedy, "--time: '%s' is not a range of time", text);
    if (filters->time_from >= filters->time_to)
        return fail_usage(error, remedy, "--time: the range '%s' does not end after it starts",
                          text);
    return true;
}

static unsigned waits_of_keyword(const char *keyword)
{
    for (enum wait wait = 0; wait < WAIT_COUNT; wait++)
        if (strcasecmp(keyword, wait_names[wait].keyword) == 0)
            return 1U << wait;
    return strcasecmp(keyword, "waiting") == 0 ? EVERY_WAIT : 0;
}

static bool read_states(void *settings, const char *text, struct error *error)
{
    struct filters *filters = settings;
    AUTO_FREE char *copy = copy_string(text);
    char *rest = copy;
    for (const char *keyword; (keyword = strsep(&rest, ","));) {
        filters->waits |= waits_of_keyword(keyword);
        if (waits_of_keyword(keyword))
            continue;
        CLEANUP(buffer_free) struct buffer known = {0};
        describe_waits(&known, EVERY_WAIT, ", ");
        fail_usage(error, NULL, "--state: '%s' is not a state", keyword);
        return fail_remedy(error, "Give running, waiting, or what was waited for: %s.",
                           buffer_text(&known));
    }
    return true;
}

static bool read_condition(void *settings, const char *text, struct error *error)
{
    struct filters *filters = settings;
    AUTO_FREE char *key = format_string("%.*s", (int)strcspn(text, "="), text);
    if (!*key || !strchr(text, '='))
        return fail_usage(error, "For example: --where cpu=3, or --where 'route=/api/*'",
                          "--where: '%s' is not KEY=GLOB", text);
    key_list *keys = is_key_of_code(key) ? &filters->where_code : &filters->where;
    struct sample_key *known = key_list_add(keys, key, strlen(key));
    vector_push(&known->conditions, text);
    return true;
}

static bool read_groups(void *settings, const char *text, struct error *error)
{
    struct filters *filters = settings;
    for (const char *next = text;; next++) {
        size_t length = strcspn(next, ",");
        if (!length)
            return fail_usage(error, "For example: --by cpu, or --by process,module",
                              "--by: '%s' is not a list of keys", text);
        key_list_add(&filters->by, next, length);
        next += length;
        if (!*next)
            return true;
    }
}

const struct option_row selection_options[] = {
    {"--event NAME", "use this event, not the first one with samples", INTO(struct filters, event),
     .only_once = "Events are never added together. Choose one."},
    {"--pid N[,N]", "keep these processes", READ_BY(read_pids)},
    {"--time FROM-TO", "keep these seconds from the start; either end is optional",
     READ_BY(read_time)},
    {0},
};

static bool read_focus(void *settings, const char *text, struct error *error)
{
    struct filters *filters = settings;
    return pattern_list_add(&filters->focus, text, error) || fail_within(error, "--focus");
}

static bool read_hide(void *settings, const char *text, struct error *error)
{
    struct filters *filters = settings;
    return pattern_list_add(&filters->hide, text, error) || fail_within(error, "--hide");
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool read_source_path(void *settings, const char *text, struct error *error)
{
    struct filters *filters = settings;
    const char *equals = strchr(text, '=');
    if (!is_folder(text) && !(equals && is_folder(equals + 1)))
        return fail_usage(error, "For example: --source-path ~/app, or --source-path /build=src",
                          "--source-path: %s is not a folder", equals ? equals + 1 : text);
    vector_push(&filters->source_paths, text);
    return true;
}

const struct option_row filter_options[] = {
    {"--thread GLOB", "keep the threads with such a name or id", INTO(struct filters, threads)},
    {"--state STATE",
     "of --wall, keep running or waiting time, or one kind of waiting: sleep, io, lock, gil, "
     "child, run-queue, await, ...",
     READ_BY(read_states)},
    {"--where KEY=GLOB",
     "keep the samples with such a value of a label, a tracepoint's field, or process, pid, "
     "thread, cpu, module, package or file",
     READ_BY(read_condition)},
    {"--focus RE", "keep the stacks that hold a matching function; package=RE matches its package",
     READ_BY(read_focus)},
    {"--hide RE", "drop matching functions, also by package=RE; their time goes to the caller",
     READ_BY(read_hide)},
    {"--only-module GLOB", "drop the frames of all other libraries and Python files",
     INTO(struct filters, modules)},
    {"--all-frames", "also show the interpreter's own frames", INTO(struct filters, all_frames)},
    {"--lines", "tell source lines apart", INTO(struct filters, lines)},
    {"--source-path DIR", "look for source files here too; OLD=NEW replaces a prefix",
     READ_BY(read_source_path)},
    {0},
};

const struct option_row arguments_option[] = {
    {"--arguments", "show the command's arguments, which can hold secrets",
     INTO(struct filters, arguments)},
    {0},
};

const struct option_row grouping_options[] = {
    {"--by KEY[,KEY]", "group the samples by these keys, which are those of --where",
     READ_BY(read_groups)},
    {"--sort KEY[,KEY]", "the same, as in perf", READ_BY(read_groups)},
    {0},
};

#include "runtimes/dotnet/listing.h"

#include "base/system.h"
#include "process/procfs.h"
#include "runtimes/dotnet/diagnostics.h"
#include "runtimes/preparation.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define ENABLED "PerfMapEnabled"
#define FOLDER "PerfMapJitDumpPath"
#define GRANULARITY "PerfMapStubGranularity"
#define RESTART_REMEDY                                                                             \
    "Start it with `stackwell record`, or with DOTNET_" ENABLED "=2 and DOTNET_" GRANULARITY "=2."

/* The first stacks are worth a wait, since the dump is also needed to unwind them. */
#define FIRST_PATIENCE SECOND
#define LAST_PATIENCE (5 * SECOND)
#define REQUEST_INTERVAL_MIN (200 * MILLISECOND)

enum {
    /* Each request has the runtime list all its methods, which may take this share of the time. */
    LISTING_SHARE_INVERSE = 5
};

/* The values of PerfMapEnabled. */
enum setting {
    SETTING_NONE = -1,
    SETTING_OFF = 0,
    SETTING_BOTH = 1,
    SETTING_DUMP = 2,
    SETTING_MAP = 3,
};

struct listing {
    enum setting setting;
    bool has_begun, has_given_up;
    bool must_disable, has_enabled_map;
    char *dump_link; /* in /proc, to the runtime's own descriptor */
    int request;     /* a connection that awaits its reply, or -1 */
    uint64_t requested_at, next_request;
    uint64_t earlier_dump; /* when the dump that we found there was begun, or 0 */
};

/* From the environment of a process, or from ours if `facts` is NULL. */
static const char *variable(const struct process_facts *facts, const char *name)
{
    static const char *const prefixes[] = {"DOTNET_", "COMPlus_"};
    const char *value = NULL;
    for (size_t i = 0; i < COUNT_OF(prefixes) && !(value && *value); i++) {
        AUTO_FREE char *whole = format_string("%s%s", prefixes[i], name);
        value = facts ? process_facts_variable(facts, whole) : getenv(whole);
    }
    return value && *value ? value : NULL;
}

static enum setting setting_of(const struct process_facts *facts)
{
    const char *value = variable(facts, ENABLED);
    unsigned long number = value ? strtoul(value, NULL, 16) : 0;
    return !value ? SETTING_NONE : number <= SETTING_MAP ? (enum setting)number : SETTING_OFF;
}

static bool is_application(const char *path)
{
    AUTO_FREE char *configuration = format_string("%s.runtimeconfig.json", path);
    return access(configuration, F_OK) == 0;
}

/* A guess. Other commands keep their environment, and a runtime among them is asked later. */
static bool may_run_dotnet(const struct preparation *preparation)
{
    for (char *const *word = preparation->arguments.items; *word; word++)
        if (is_application(*word))
            return true;
    return is_application(preparation->program) || preparation_mentions(preparation, "dotnet") ||
           strcmp(base_name(preparation->program), "dotnet") == 0 ||
           strstr(preparation->script.bytes, "dotnet");
}

bool dotnet_prepare(struct preparation *preparation)
{
    enum setting setting = setting_of(NULL);
    if (setting == SETTING_OFF || setting == SETTING_MAP || !may_run_dotnet(preparation))
        return false;
    /* Otherwise .NET 10 lists blocks of stubs, fails to read one, and stops its dump there. */
    if (!variable(NULL, GRANULARITY))
        preparation_set(preparation, "DOTNET_" GRANULARITY, "2");
    if (setting != SETTING_NONE || !preparation_make_folder(preparation))
        return false;
    preparation_set(preparation, "DOTNET_" ENABLED, "2");
    preparation_set(preparation, "DOTNET_" FOLDER, preparation->folder);
    return true;
}

static void explain(struct jit_process *process, const char *cause, const char *remedy)
{
    free(process->fault);
    process->fault = format_string("%s. %s", cause, remedy);
}

static void give_up(struct jit_process *process, const char *cause, const char *remedy)
{
    ((struct listing *)process->state)->has_given_up = true;
    explain(process, cause, remedy);
}

static bool has_map_open(const struct jit_process *process)
{
    AUTO_FREE char *path = perf_map_path(process->folder, process->facts.own_pid);
    /* A deleted one is what is left of a recording that was killed. */
    AUTO_CLOSE int map = root_open(process->root, path);
    AUTO_FREE char *link = map >= 0 ? process_find_open_file(process->pid, base_name(path)) : NULL;
    return link;
}

void dotnet_join(struct jit_process *process)
{
    struct listing *listing = process->state = allocate(1, sizeof *listing);
    *listing = (struct listing){.setting = setting_of(&process->facts), .request = -1};
    const struct preparation *preparation = process->settings->preparation;
    const char *ours = preparation ? preparation->folder : NULL;
    const char *folder = process->facts.environment.size ? variable(&process->facts, FOLDER) : ours;
    if (folder) {
        free(process->folder);
        process->folder = copy_string(folder);
        process->removes_lists = ours && strcmp(folder, ours) == 0;
    }
}

static bool leads_to_dump(const struct jit_process *process, const char *link)
{
    struct stat status;
    return link && stat(link, &status) == 0 && status.st_size &&
           status.st_ino == process->dump->status.st_ino;
}

/* The runtime closes its dump after a failed write. .NET 8 keeps one that we disable and empty. */
static bool is_writing_dump(const struct jit_process *process)
{
    struct listing *listing = process->state;
    if (!process->dump || leads_to_dump(process, listing->dump_link))
        return process->dump;
    free(listing->dump_link);
    listing->dump_link = process_find_open_file(process->pid, base_name(process->dump->path));
    return leads_to_dump(process, listing->dump_link);
}

static void take_reply(struct jit_process *process, uint64_t patience)
{
    struct listing *listing = process->state;
    enum diagnostics_reply reply = diagnostics_await(listing->request, patience);
    if (reply == DIAGNOSTICS_WAITING)
        return;
    close_indirect(&listing->request);
    uint64_t now = clock_nanoseconds(CLOCK_MONOTONIC);
    listing->next_request =
        now + max_u64(REQUEST_INTERVAL_MIN, LISTING_SHARE_INVERSE * (now - listing->requested_at));
    jit_process_reopen_dump(process);
    if (listing->has_enabled_map) {
        jit_process_read_map(process);
        process->generated_code_is_listed = process->map;
    }
    const struct jit_list *list = process->dump ? &process->dump->list : NULL;
    if (listing->setting == SETTING_NONE && list && list->created_at != listing->earlier_dump)
        process->removes_lists = listing->must_disable = true;

    if (reply == DIAGNOSTICS_REFUSED)
        give_up(process, ".NET methods have no names, as the runtime refused to list them",
                "That takes .NET 8 or later. " RESTART_REMEDY);
    else if (!list || !list->entries.count)
        give_up(process, ".NET methods have no names, as the runtime could not write its jitdump",
                "Set DOTNET_" FOLDER " to a folder that it can write to and that is not noexec.");
}

static void request_dump(struct jit_process *process)
{
    struct listing *listing = process->state;
    /* It would carry out the request after we have gone, and its file would stay. */
    if (procfs_is_stopped(process->pid)) {
        explain(process, ".NET methods lack names, as the process is stopped and cannot list them",
                "Let it continue first.");
        return;
    }
    listing->requested_at = clock_nanoseconds(CLOCK_MONOTONIC);
    /* A dump that has stopped once will stop again, even in mid-list. A map never does. */
    listing->has_enabled_map = listing->must_disable;
    listing->request =
        diagnostics_send(process, listing->has_enabled_map ? DIAGNOSTICS_ENABLE_JITDUMP_AND_MAP
                                                           : DIAGNOSTICS_ENABLE_JITDUMP);
    if (listing->request >= 0)
        return;
    AUTO_FREE char *cause = format_string(
        ".NET methods lack names, as the runtime's diagnostics socket cannot be reached (%s)",
        strerror(errno));
    give_up(process, cause,
            variable(&process->facts, "EnableDiagnostics") ||
                    variable(&process->facts, "EnableDiagnostics_IPC")
                ? "Start it without DOTNET_EnableDiagnostics=0."
                : RESTART_REMEDY);
}

static void begin(struct jit_process *process)
{
    struct listing *listing = process->state;
    listing->has_begun = true;
    jit_process_reopen_dump(process);
    if (process->dump && process->dump->status.st_nlink)
        listing->earlier_dump = process->dump->list.created_at;
    if (listing->setting == SETTING_OFF) {
        give_up(process, ".NET methods have no names, as DOTNET_" ENABLED " is 0", "Unset it.");
    } else if (listing->setting == SETTING_MAP ||
               (listing->setting == SETTING_NONE && !process->dump && has_map_open(process))) {
        /* Disabling a dump of ours would also end the user's map. */
        give_up(process,
                "Some precompiled .NET methods have no names, as only a perf map is enabled",
                "Unset DOTNET_" ENABLED ", or set it to 1.");
    } else if (listing->setting == SETTING_NONE || !is_writing_dump(process)) {
        /* A dump that another tool has enabled goes on. One that it has disabled begins anew. */
        request_dump(process);
    }
    if (listing->request >= 0)
        take_reply(process, FIRST_PATIENCE);
}

void dotnet_refresh(struct jit_process *process)
{
    struct listing *listing = process->state;
    if (!listing->has_begun && !procfs_live_thread(process->pid)) {
        listing->has_begun = listing->has_given_up = true;
        jit_process_reopen_dump(process);
        process->all_code_is_listed = process->dump && jit_file_is_whole(process->dump);
    }
    /* Before the runtime has run managed code, a request can crash it. */
    if (!listing->has_begun && process->runs_generated_code)
        begin(process);
    if (listing->request >= 0)
        take_reply(process, process->is_ending ? LAST_PATIENCE : 0);
    if (!listing->has_begun || listing->request >= 0)
        return;

    bool is_writing = is_writing_dump(process);
    if (!is_writing && !procfs_live_thread(process->pid))
        return;
    process->all_code_is_listed = is_writing;
    bool needs_map = listing->must_disable && !listing->has_enabled_map;
    bool is_due = process->is_ending || clock_nanoseconds(CLOCK_MONOTONIC) >= listing->next_request;
    if (is_writing || listing->has_given_up || !(needs_map || (process->has_missed && is_due)))
        return;
    process->has_missed = false;
    request_dump(process);
    /*
     * A stub is known only by being absent from a complete list. Until the map is there, a sample
     * in one would get no name, and would be unwound past its caller.
     */
    if (listing->request >= 0 && (process->is_ending || needs_map))
        take_reply(process, process->is_ending ? LAST_PATIENCE : FIRST_PATIENCE);
}

static void disable_dump(const struct jit_process *process)
{
    AUTO_CLOSE int request = diagnostics_send(process, DIAGNOSTICS_DISABLE_LISTS);
    if (request < 0 || diagnostics_await(request, LAST_PATIENCE) != DIAGNOSTICS_DONE ||
        !process->dump || process->dump->list.fault)
        return;
    /* .NET 8 never closes the file, whose space would stay in use. */
    struct descriptor_link link = descriptor_link(process->dump->descriptor);
    close_indirect(&(int){root_open_link(process->root, link.path, O_WRONLY | O_TRUNC)});
}

void dotnet_leave(struct jit_process *process)
{
    struct listing *listing = process->state;
    if (listing->request >= 0)
        take_reply(process, 0);
    /* The runtime takes requests in order, so one that is still open is undone as well. */
    if (listing->must_disable ||
        (listing->request >= 0 && listing->setting == SETTING_NONE && !listing->earlier_dump))
        disable_dump(process);
    if (listing->request >= 0)
        take_reply(process, 0);
    if (process->removes_lists && process->dump)
        root_remove(process->root, process->dump->path);
    AUTO_FREE char *map = perf_map_path(process->folder, process->facts.own_pid);
    if (listing->has_enabled_map)
        root_remove(process->root, map);
    close_indirect(&listing->request);
    free(listing->dump_link);
    free(listing);
}

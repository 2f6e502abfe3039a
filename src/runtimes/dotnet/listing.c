#include "runtimes/dotnet/listing.h"

#include "base/system.h"
#include "process/procfs.h"
#include "runtimes/dotnet/follower.h"
#include "runtimes/dotnet/lines.h"
#include "runtimes/jit/preparation.h"
#include "runtimes/jit/process.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define ENABLED "PerfMapEnabled"
#define FOLDER "PerfMapJitDumpPath"
#define GRANULARITY "PerfMapStubGranularity"
#define RESTART_REMEDY                                                                             \
    "Start it with `stackwell record`, or with DOTNET_" ENABLED "=2 and DOTNET_" GRANULARITY "=2."

/* Before the first sample, and after the last. */
#define FIRST_PATIENCE SECOND
#define LAST_PATIENCE (5 * SECOND)
/* The runtime sends its events every 0.1 s. This allows for a busy machine. */
#define RELAYING_LAG (500 * MILLISECOND)
/* A rundown holds up the runtime's compiler, so each further one comes twice as late. */
#define FIRST_RUNDOWN_INTERVAL SECOND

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
    bool has_begun;       /* to follow the process, or has found that it cannot */
    bool has_judged_dump; /* for good: it has stopped, or the process has ended */
    char *dump_link;      /* in /proc, to the runtime's own descriptor */
    int follower;         /* the socket to it, or -1 */
    bool awaits_rundown, is_whole;
    uint64_t next_rundown, rundown_interval;
    uint64_t begun_at, leaving_since; /* or 0 */
    struct assemblies assemblies;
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

void dotnet_prepare(struct preparation *preparation)
{
    enum setting setting = setting_of(NULL);
    if (setting == SETTING_OFF || setting == SETTING_MAP || !may_run_dotnet(preparation))
        return;
    /* Otherwise .NET 10 lists blocks of stubs, which stops its dump and can deadlock it. */
    const char *granularity = variable(NULL, GRANULARITY);
    if (!granularity)
        preparation_set(preparation, "DOTNET_" GRANULARITY, "2");
    if (setting != SETTING_NONE || (granularity && !(strtoul(granularity, NULL, 16) & 2)) ||
        !preparation_make_folder(preparation))
        return;
    preparation_set(preparation, "DOTNET_" ENABLED, "2");
    preparation_set(preparation, "DOTNET_" FOLDER, preparation->folder);
}

static void explain(struct jit_process *process, const char *cause, const char *remedy)
{
    free(process->fault);
    process->fault = format_string("%s. %s", cause, remedy);
}

void dotnet_join(struct jit_process *process)
{
    struct listing *listing = process->state = allocate(1, sizeof *listing);
    *listing = (struct listing){.setting = setting_of(&process->facts),
                                .follower = -1,
                                .rundown_interval = FIRST_RUNDOWN_INTERVAL,
                                .assemblies = {.root = process->root,
                                               .profile = process->table->profile,
                                               .loaded_by = jit_process_loaded_by(process)}};
    struct link_target program = read_link(proc_path(process->pid, "exe").path);
    listing->assemblies.program = binary_open(process->root, program.path);
    const struct preparation *preparation = process->table->preparation;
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

/* The runtime closes its dump after a failed write. */
static bool is_writing_dump(const struct jit_process *process)
{
    struct listing *listing = process->state;
    if (!process->dump || leads_to_dump(process, listing->dump_link))
        return process->dump;
    free(listing->dump_link);
    listing->dump_link = process_find_open_file(process->pid, base_name(process->dump->path), 0);
    return leads_to_dump(process, listing->dump_link);
}

static void explain_unreachable(struct jit_process *process, int error)
{
    AUTO_FREE char *cause = format_string(
        ".NET methods lack names, as the runtime's diagnostics socket cannot be reached (%s)",
        strerror(error));
    explain(process, cause,
            variable(&process->facts, "EnableDiagnostics") ||
                    variable(&process->facts, "EnableDiagnostics_IPC")
                ? "Start it without DOTNET_EnableDiagnostics=0."
                : RESTART_REMEDY);
}

static void take_report(struct jit_process *process, struct follower_report report)
{
    struct listing *listing = process->state;
    switch (report.news) {
    case FOLLOWER_LISTED:
    case FOLLOWER_LISTED_PARTLY:
        listing->awaits_rundown = process->has_missed = false;
        listing->is_whole |= report.news == FOLLOWER_LISTED;
        listing->next_rundown = jit_process_now(process) + listing->rundown_interval;
        listing->rundown_interval *= 2;
        free(TAKE(process->fault));
        if (!listing->is_whole)
            explain(process, ".NET methods lack names, as the runtime listed only some of them",
                    RESTART_REMEDY);
        break;
    case FOLLOWER_FINISHED:
        process->relayed_until = listing->is_whole ? UINT64_MAX : 0;
        break;
    case FOLLOWER_UNREACHABLE:
        explain_unreachable(process, report.error);
        break;
    default:
        explain(process, ".NET methods lack names, as the runtime refused an EventPipe session",
                RESTART_REMEDY);
    }
}

/* Waits until `deadline` for the rundown or, once it was told to leave, for the follower's end. */
static void hear_follower(struct jit_process *process, uint64_t deadline)
{
    struct listing *listing = process->state;
    while (listing->follower >= 0) {
        uint64_t now = jit_process_now(process);
        bool waits = process->may_wait && (listing->awaits_rundown || listing->leaving_since) &&
                     now < deadline && !procfs_is_stopped(process->pid);
        struct pollfd wait = {listing->follower, POLLIN, 0};
        if (poll(&wait, 1, waits ? (int)((deadline - now) / MILLISECOND) : 0) <= 0)
            break;
        struct follower_report report;
        if (recv(listing->follower, &report, sizeof report, 0) == sizeof report)
            take_report(process, report);
        else
            close_indirect(&listing->follower);
    }
    process->relays_more = listing->follower >= 0;
    if (process->relays_more && listing->is_whole)
        process->relayed_until =
            max_u64(process->relayed_until, jit_process_now(process) - RELAYING_LAG);
}

static void begin(struct jit_process *process)
{
    struct listing *listing = process->state;
    if (procfs_is_stopped(process->pid)) {
        explain(process, ".NET methods lack names, as the process is stopped and cannot list them",
                "Let it continue first.");
        return;
    }
    listing->has_begun = true;
    AUTO_CLOSE int dump = memfd_create("stackwell-methods", MFD_CLOEXEC);
    listing->follower =
        dump < 0 ? -1 : follower_start(process->pid, dump, (struct follower_task){0});
    if (listing->follower < 0) {
        AUTO_FREE char *cause = format_string(
            ".NET methods lack names, as no process could be started to ask for them (%s)",
            strerror(errno));
        explain(process, cause, RESTART_REMEDY);
        return;
    }
    process->relayed = jit_file_new(take_descriptor(&dump), "The list of .NET methods", true);
    listing->awaits_rundown = true;
    listing->begun_at = jit_process_now(process);
    explain(process, ".NET methods lack names, as the runtime did not list them in time",
            "Record for longer, or start it with `stackwell record`.");
}

/* No event tells of precompiled code that runs for the first time. Most is found in its file. */
static void follow(struct jit_process *process)
{
    struct listing *listing = process->state;
    uint64_t now = jit_process_now(process);
    if (process->has_missed && !listing->awaits_rundown && !listing->leaving_since &&
        (process->is_ending || now >= listing->next_rundown))
        listing->awaits_rundown = send(listing->follower, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
    if (process->is_ending && !listing->leaving_since) {
        shutdown(listing->follower, SHUT_WR);
        listing->leaving_since = now;
    }
    hear_follower(process, listing->leaving_since ? listing->leaving_since + LAST_PATIENCE
                                                  : listing->begun_at + FIRST_PATIENCE);
}

/* A dump that another tool has enabled does not count, since .NET 8 keeps it open afterwards. */
static void check_own_dump(struct jit_process *process)
{
    struct listing *listing = process->state;
    if (listing->setting != SETTING_BOTH && listing->setting != SETTING_DUMP)
        return;
    if (!process->dump)
        jit_process_reopen_dump(process);
    process->all_code_is_listed = is_writing_dump(process);
}

static void review_lists(struct jit_process *process)
{
    struct listing *listing = process->state;
    if (!listing->has_judged_dump && !procfs_live_thread(process->pid)) {
        listing->has_judged_dump = listing->has_begun = true;
        jit_process_reopen_dump(process);
        process->all_code_is_listed = process->dump && jit_file_is_whole(process->dump);
    }
    /* Before the runtime has run managed code, a request can crash it. */
    if (!listing->has_judged_dump && process->runs_generated_code) {
        check_own_dump(process);
        if (!listing->has_begun && procfs_live_thread(process->pid))
            begin(process);
        listing->has_judged_dump =
            listing->has_begun && !process->all_code_is_listed && procfs_live_thread(process->pid);
    }
}

void dotnet_refresh(struct jit_process *process)
{
    const struct listing *listing = process->state;
    bool is_unchanged = listing->has_begun && process->all_code_is_listed && process->dump &&
                        leads_to_dump(process, listing->dump_link);
    if (!is_unchanged)
        review_lists(process);
    if (listing->follower >= 0)
        follow(process);
}

bool dotnet_describe(struct jit_process *process, const struct code_sighting *sighting)
{
    struct listing *listing = process->state;
    bool may_come =
        !listing->has_begun || (process->relays_more && sighting->time > process->relayed_until);
    return dotnet_add_lines(&listing->assemblies, process, sighting, may_come);
}

/* The follower ends its sessions when the socket closes. */
void dotnet_leave(struct jit_process *process)
{
    struct listing *listing = process->state;
    if (process->removes_lists && process->dump)
        root_remove(process->root, process->dump->path);
    close_indirect(&listing->follower);
    assemblies_free(&listing->assemblies);
    free(listing->dump_link);
    free(listing);
}

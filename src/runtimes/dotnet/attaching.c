#include "runtimes/dotnet/attaching.h"

#include "abi/calls.h"
#include "abi/coreclr.h"
#include "base/own_library.h"
#include "base/system.h"
#include "process/procfs.h"
#include "runtimes/dotnet/diagnostics.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define RESTART_REMEDY "Start it with `stackwell trace -- COMMAND`."
#define SAMPLE_REMEDY "Sample it with `stackwell record -p`."

/* The runtime's own answers. */
#define RUNTIME_IS_STARTING 0x8013135bu
#define RUNTIME_HAS_PROFILER 0x8013136au

enum {
    REPLY_MILLISECONDS = 20000,
    REPLY_SIZE_MAX = 64,
};

struct attaching {
    struct diagnostics_target target;
    struct mapping_list mappings;
    uint64_t nonce;        /* for the names of our files */
    VECTOR(char *) copies; /* of libraries, in the process's root */
};

static void attaching_free(struct attaching *attaching)
{
    vector_for_each (path, &attaching->copies) {
        root_remove(attaching->target.root, *path);
        free(*path);
    }
    vector_free(&attaching->copies);
    mapping_list_free(&attaching->mappings);
    process_facts_free(&attaching->target.facts);
    root_release(attaching->target.root);
}

static bool has_mapped(const struct attaching *attaching, const char *name)
{
    vector_for_each (mapping, &attaching->mappings.mappings)
        if (strstr(base_name(mapping->path), name))
            return true;
    return false;
}

static bool check_switches(const struct attaching *attaching, struct error *error)
{
    static const char *const prefixes[] = {"DOTNET_", "COMPlus_"};
    static const char *const switches[] = {"EnableDiagnostics", "EnableDiagnostics_IPC",
                                           "EnableDiagnostics_Profiler", "ProfAPI_RejitOnAttach"};
    for (size_t i = 0; i < COUNT_OF(prefixes) * COUNT_OF(switches); i++) {
        AUTO_FREE char *name = format_string("%s%s", prefixes[i % COUNT_OF(prefixes)],
                                             switches[i / COUNT_OF(prefixes)]);
        const char *value = process_facts_variable(&attaching->target.facts, name);
        if (value && *value && !strtoul(value, NULL, 16))
            return fail(error, "Start it without that variable.", "it was started with %s=0", name);
    }
    return true;
}

static bool check_process(struct attaching *attaching, struct error *error)
{
    struct diagnostics_target *target = &attaching->target;
    target->root = root_of_process(target->pid);
    if (!target->root || !process_facts_read(target->pid, &target->facts) ||
        !procfs_read_mappings(target->pid, procfs_live_thread(target->pid), &attaching->mappings))
        return fail_errno(error, "Run Stackwell as the user of that process, or as root.",
                          "its files in /proc cannot be read");
    if (procfs_is_stopped(target->pid))
        return fail(error, "Let it continue first.", "it is stopped");
    if (has_mapped(attaching, "ld-musl-"))
        return fail(error, SAMPLE_REMEDY, "it runs on musl, and the hooks need glibc");
    return check_switches(attaching, error);
}

static bool sees_same_file(const struct attaching *attaching, const char *path)
{
    AUTO_CLOSE int file = root_open(attaching->target.root, path);
    struct stat theirs;
    struct stat ours;
    return file >= 0 && fstat(file, &theirs) == 0 && stat(path, &ours) == 0 &&
           same_file(&theirs, &ours);
}

static bool copy_to(struct attaching *attaching, const char *path, const struct buffer *contents)
{
    AUTO_CLOSE int file = root_create_library(attaching->target.root, path);
    if (file >= 0)
        vector_push(&attaching->copies, copy_string(path));
    return file >= 0 && write_all(file, contents->bytes, contents->size);
}

/*
 * The name by which the process can load one of our libraries, which the caller frees. The loader
 * knows one that it has by its bare name, also after the file is gone.
 */
static char *provide_library(struct attaching *attaching, const char *name, struct error *error)
{
    if (has_mapped(attaching, name))
        return copy_string(name);
    AUTO_FREE char *own = own_library_find(name, error);
    if (!own || sees_same_file(attaching, own))
        return TAKE(own);
    CLEANUP(buffer_free) struct buffer contents = {0};
    if (!read_file(own, &contents)) {
        fail_errno(error, NULL, "cannot read %s", own);
        return NULL;
    }
    const char *const folders[] = {diagnostics_folder(&attaching->target), "/tmp", "/var/tmp",
                                   "/dev/shm"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_FREE char *path =
            format_string("%s/%016" PRIx64 "-%s", folders[i], attaching->nonce, name);
        if (copy_to(attaching, path, &contents))
            return TAKE(path);
    }
    fail(error,
         "Let it read that file at that path, or give it a temporary folder that is writable and "
         "not mounted noexec.",
         "it cannot see %s, and has no place for a copy", own);
    return NULL;
}

static bool add_patterns(struct coreclr_request *request, const text_list *patterns,
                         struct error *error)
{
    size_t used = 0;
    vector_for_each (pattern, patterns) {
        size_t size = strlen(*pattern) + 1;
        if (size >= sizeof request->patterns - used)
            return fail(error, "Use fewer patterns, with wildcards.",
                        "the patterns of --only are longer than %zu bytes",
                        sizeof request->patterns - 1);
        memcpy(request->patterns + used, *pattern, size);
        used += size;
    }
    return true;
}

static bool explain(uint64_t answer, struct error *error)
{
    static const struct {
        uint32_t answer;
        const char *cause, *remedy;
    } refusals[] = {
        {RUNTIME_IS_STARTING, "its runtime is still starting", "Try again."},
        {RUNTIME_HAS_PROFILER, "it has another profiler, and a .NET process can have only one",
         "Start it without CORECLR_ENABLE_PROFILING=1, or sample it with `stackwell record -p`."},
        {CORECLR_BUSY, "another `stackwell trace` is tracing it", "End that first."},
        {CORECLR_TRACED_FROM_START, "it has had Stackwell's profiler from its start",
         "Start it without `stackwell trace` and the CORECLR_ variables."},
        {CORECLR_OTHER_VERSION, "it has been traced by another version of Stackwell",
         "Use that version, or restart the process."},
        {CORECLR_NO_HOOKS, "it could not load " CALLS_LIBRARY, RESTART_REMEDY},
        {CORECLR_NO_SOCKET, "it could not make a thread, or a socket in its temporary folder",
         RESTART_REMEDY},
        {CORECLR_CANNOT_REWRITE, "its runtime does not let methods be compiled again",
         RESTART_REMEDY},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (refusals[i].answer == answer)
            return fail(error, refusals[i].remedy, "%s", refusals[i].cause);
    return fail(error,
                "It needs .NET 8 or later, profilers enabled, and a glibc that Stackwell runs "
                "on. " SAMPLE_REMEDY,
                "its runtime did not load " CORECLR_LIBRARY " (error 0x%08" PRIx64 ")", answer);
}

static bool hear_answer(int connection, struct error *error)
{
    uint8_t reply[REPLY_SIZE_MAX];
    for (size_t size = 0;;) {
        if (poll(&(struct pollfd){connection, POLLIN, 0}, 1, REPLY_MILLISECONDS) <= 0)
            return fail(error, "It may be frozen, or busy with another diagnostic tool.",
                        "its runtime did not answer in %d s", REPLY_MILLISECONDS / 1000);
        ssize_t more = recv(connection, reply + size, sizeof reply - size, 0);
        if (more <= 0)
            return fail(error, NULL, "its runtime hung up without an answer");
        size += (size_t)more;
        struct cursor received = cursor_over(reply, size);
        uint64_t answer;
        enum diagnostics_reply kind = diagnostics_take_result(&received, &answer);
        if (kind != DIAGNOSTICS_WAITING)
            return kind == DIAGNOSTICS_DONE || answer == CORECLR_ACCEPTED || explain(answer, error);
    }
}

static bool load_profiler(struct attaching *attaching, struct coreclr_request *request,
                          struct error *error)
{
    AUTO_FREE char *profiler = provide_library(attaching, CORECLR_LIBRARY, error);
    AUTO_FREE char *hooks = profiler ? provide_library(attaching, CALLS_LIBRARY, error) : NULL;
    if (!hooks)
        return false;
    snprintf(request->hooks_path, sizeof request->hooks_path, "%s", hooks);
    const char *folder = diagnostics_folder(&attaching->target);
    snprintf(request->socket_path, sizeof request->socket_path, "%s/stackwell-%016" PRIx64, folder,
             attaching->nonce);
    static const uint8_t class_id[] = CORECLR_GUID_BYTES;
    AUTO_CLOSE int connection = diagnostics_attach_profiler(&attaching->target, class_id, profiler,
                                                            cursor_over(request, sizeof *request));
    if (connection < 0)
        return fail_errno(error,
                          "If its diagnostics are on, the socket has been deleted, and only a "
                          "restart makes a new one.",
                          "its diagnostics socket in %s cannot be reached", folder);
    return hear_answer(connection, error);
}

static bool connect_to_profiler(const struct attaching *attaching, const char *path, int *channel,
                                struct error *error)
{
    *channel = root_connect(attaching->target.root, path);
    struct ucred peer = {0};
    errno = *channel < 0 ? errno : ECONNREFUSED;
    if (*channel >= 0)
        getsockopt(*channel, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.pid == attaching->target.pid ||
           fail_errno(error, NULL, "the profiler's socket %s cannot be reached", path);
}

int dotnet_attach(int32_t pid, const struct agent_invitation *invitation, const text_list *patterns,
                  struct error *error)
{
    CLEANUP(attaching_free)
    struct attaching attaching = {.target.pid = pid, .nonce = invitation->socket};
    AUTO_FREE struct coreclr_request *request = allocate(1, sizeof *request);
    request->protocol = AGENT_PROTOCOL;
    request->memory_size = sizeof(struct call_memory);
    request->invitation = *invitation;
    /* Whatever filter it has lets the runtime make the few system calls that the hooks make. */
    request->invitation.filters = UINT64_MAX;
    AUTO_CLOSE int channel = -1;
    return add_patterns(request, patterns, error) && check_process(&attaching, error) &&
                   load_profiler(&attaching, request, error) &&
                   connect_to_profiler(&attaching, request->socket_path, &channel, error)
               ? take_descriptor(&channel)
               : -1;
}

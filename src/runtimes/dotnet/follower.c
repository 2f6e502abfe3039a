#include "runtimes/dotnet/follower.h"

#include "base/system.h"
#include "process/procfs.h"
#include "runtimes/dotnet/diagnostics.h"
#include "runtimes/dotnet/method_events.h"
#include "runtimes/jit/live_code.h"
#include "symbols/jit/jit_list.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 << 10,
    /* The recorder reads no more than this of any jitdump. */
    DUMP_SIZE_MAX = 512 << 20,
    UNREAD_SIZE_MAX = 128 << 20,
    FIRST_REPLY_MILLISECONDS = 60000,
    SOCKET_MILLISECONDS = 10000,
};

/* One command's way to the runtime. */
struct connection {
    int descriptor; /* -1 once the runtime has hung up */
    struct buffer received;
    enum diagnostics_reply reply;
    uint64_t session;
    struct nettrace trace;
};

enum {
    LIVE,
    RUNDOWN,
    STOP,
    CONNECTION_COUNT
};

struct follower {
    struct follower_task task;
    struct diagnostics_target target;
    struct connection connections[CONNECTION_COUNT];
    struct method_events events;
    struct live_code code;
    bool wants_rundown, has_had_rundown, must_leave, is_overrun;
    uint64_t dump_size;
};

static void report(enum follower_news news, int error)
{
    send(STDIN_FILENO, &(struct follower_report){news, error}, sizeof(struct follower_report),
         MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* Takes the descriptor, which may be -1. */
static void connection_reset(struct connection *connection, int descriptor)
{
    close_indirect(&connection->descriptor);
    buffer_free(&connection->received);
    nettrace_free(&connection->trace);
    *connection = (struct connection){.descriptor = descriptor};
}

/* The recorder punches a hole where it has read. */
static void relay(struct follower *follower, struct cursor bytes)
{
    struct stat status;
    if (follower->is_overrun)
        return;
    follower->is_overrun = !write_all(STDOUT_FILENO, bytes.bytes, bytes.size) ||
                           fstat(STDOUT_FILENO, &status) != 0 ||
                           status.st_blocks > UNREAD_SIZE_MAX / 512;
    if (follower->is_overrun)
        report(FOLLOWER_OVERRUN, 0);
}

static void receive(struct follower *follower, struct connection *connection)
{
    struct buffer *received = &connection->received;
    ssize_t size = read(connection->descriptor, buffer_extend(received, READ_SIZE), READ_SIZE);
    received->size -= READ_SIZE - (size > 0 ? (size_t)size : 0);
    if (size == 0 || (size < 0 && errno != EAGAIN))
        close_indirect(&connection->descriptor);
    struct cursor rest = cursor_over(received->bytes, received->size);
    if (connection->reply == DIAGNOSTICS_WAITING)
        connection->reply = diagnostics_take_reply(&rest, &connection->session);
    rest = cursor_slice(&rest, cursor_remaining(&rest));
    if (connection->reply == DIAGNOSTICS_DONE && follower->task.topics)
        relay(follower, cursor_slice(&rest, cursor_remaining(&rest)));
    for (struct nettrace_event event;
         connection->reply == DIAGNOSTICS_DONE && nettrace_next(&connection->trace, &rest, &event);)
        method_events_accept(&follower->events, &event);
    if (connection->reply == DIAGNOSTICS_REFUSED || connection->trace.is_damaged ||
        connection->trace.has_ended)
        rest.position = rest.size;
    received->size = cursor_remaining(&rest);
    memmove(received->bytes, rest.bytes + rest.position, received->size);
}

/*
 * To hang up on the runtime would send it SIGPIPE, which it usually ignores. So we give up only on
 * one that has never answered, and long after the recorder has.
 */
static void await_input(struct follower *follower)
{
    struct pollfd waits[CONNECTION_COUNT + 1];
    for (size_t i = 0; i < CONNECTION_COUNT; i++)
        waits[i] = (struct pollfd){follower->connections[i].descriptor, POLLIN, 0};
    waits[CONNECTION_COUNT] = (struct pollfd){follower->must_leave ? -1 : STDIN_FILENO, POLLIN, 0};
    struct connection *live = &follower->connections[LIVE];
    bool may_give_up = follower->must_leave && live->reply == DIAGNOSTICS_WAITING;
    if (poll(waits, COUNT_OF(waits), may_give_up ? FIRST_REPLY_MILLISECONDS : -1) == 0)
        close_indirect(&live->descriptor);
    for (size_t i = 0; i < CONNECTION_COUNT; i++)
        if (waits[i].revents)
            receive(follower, &follower->connections[i]);
    if (waits[CONNECTION_COUNT].revents) {
        bool has_request = read(STDIN_FILENO, &(char){0}, 1) == 1;
        bool has_recorder = !(waits[CONNECTION_COUNT].revents & POLLHUP);
        follower->wants_rundown = (follower->wants_rundown || has_request) && has_recorder;
        follower->must_leave = !has_request;
    }
}

/* A runtime makes its socket a few milliseconds after it is mapped. */
static int ask_for_topics(struct follower *follower)
{
    for (int waited = 0, wait = 1;; waited += wait, wait = 1 + waited / 16) {
        int descriptor = diagnostics_start_topics(&follower->target, follower->task.topics);
        int error = errno;
        if (descriptor >= 0 || !follower->task.is_starting || waited > SOCKET_MILLISECONDS ||
            (error != ENOENT && error != ECONNREFUSED) ||
            poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, wait) > 0) {
            errno = error;
            return descriptor;
        }
    }
}

static bool start_session(struct follower *follower, struct connection *connection,
                          enum session_kind kind)
{
    connection_reset(connection, follower->task.topics
                                     ? ask_for_topics(follower)
                                     : diagnostics_start(&follower->target, kind));
    if (connection->descriptor < 0) {
        report(FOLLOWER_UNREACHABLE, errno);
        return false;
    }
    while (connection->descriptor >= 0 && connection->reply != DIAGNOSTICS_DONE)
        await_input(follower);
    if (connection->reply == DIAGNOSTICS_DONE)
        return true;
    if (connection->reply == DIAGNOSTICS_WAITING) {
        report(FOLLOWER_UNREACHABLE, ECONNRESET);
        return false;
    }
    if (follower->target.is_old) {
        report(FOLLOWER_REFUSED, 0);
        return false;
    }
    follower->target.is_old = true;
    return start_session(follower, connection, kind);
}

/* If the socket is gone, the runtime ends the session when it next has an event to write. */
static void stop_session(struct follower *follower, struct connection *connection)
{
    struct connection *stop = &follower->connections[STOP];
    if (connection->descriptor < 0)
        return;
    connection_reset(stop, diagnostics_stop(&follower->target, connection->session));
    while (stop->descriptor >= 0)
        await_input(follower);
    while (stop->reply == DIAGNOSTICS_DONE && connection->descriptor >= 0)
        await_input(follower);
    close_indirect(&connection->descriptor);
}

/*
 * Code that may be replaced goes into the dump too. By that, the recorder can tell that it has been
 * before the event of its successor comes.
 */
static void write_methods(struct follower *follower)
{
    CLEANUP(method_list_free) method_list methods = method_events_take(&follower->events);
    CLEANUP(buffer_free) struct buffer dump = {0};
    if (!follower->dump_size)
        jit_dump_add_header(&dump);
    vector_for_each (method, &methods) {
        /* The live session has told of the others, and with their times. */
        if (follower->has_had_rundown && !method->time && !method->is_precompiled)
            continue;
        struct cursor code = {0};
        if (method->is_collectible)
            code = live_code_read(&follower->code, method->start, method->size);
        jit_dump_add_details(&dump, &method->details);
        jit_dump_add_entry(&dump,
                           (struct jit_entry){.time = method->time,
                                              .start = method->start,
                                              .size = method->size,
                                              .name = method->name},
                           code.bytes);
        free((void *)code.bytes);
    }
    follower->dump_size += dump.size;
    if (follower->dump_size > DUMP_SIZE_MAX || !write_all(STDOUT_FILENO, dump.bytes, dump.size))
        follower->must_leave = true;
}

static bool run_down(struct follower *follower)
{
    struct connection *connection = &follower->connections[RUNDOWN];
    follower->wants_rundown = follower->events.has_whole_rundown = false;
    if (!start_session(follower, connection, SESSION_RUNDOWN))
        return false;
    stop_session(follower, connection);
    write_methods(follower);
    follower->has_had_rundown = true;
    report(follower->events.has_whole_rundown ? FOLLOWER_LISTED : FOLLOWER_LISTED_PARTLY, 0);
    return true;
}

/* The live session starts first, so that no method falls between the two. */
static void follow(struct follower *follower)
{
    struct connection *live = &follower->connections[LIVE];
    if (!start_session(follower, live, SESSION_LIVE))
        return;
    while (live->descriptor >= 0 && !live->trace.is_damaged &&
           (follower->wants_rundown || !follower->must_leave)) {
        if (follower->wants_rundown) {
            follower->must_leave |= !run_down(follower);
        } else {
            await_input(follower);
            write_methods(follower);
        }
    }
    stop_session(follower, live);
    write_methods(follower);
    if (live->trace.has_ended)
        report(FOLLOWER_FINISHED, 0);
}

/* A runtime loads only its core library before the program's. */
static bool has_loaded_program(int32_t pid)
{
    CLEANUP(mapping_list_free) struct mapping_list list = {0};
    procfs_read_mappings(pid, pid, &list);
    vector_for_each (mapping, &list.of_files)
        if (ends_with(mapping->path, ".dll") &&
            !ends_with(mapping->path, "/System.Private.CoreLib.dll"))
            return true;
    return false;
}

static void relay_topics(struct follower *follower)
{
    struct connection *live = &follower->connections[LIVE];
    if (!start_session(follower, live, SESSION_LIVE))
        return;
    bool is_late = follower->task.is_starting && has_loaded_program(follower->target.pid);
    report(is_late ? FOLLOWER_RELAYS_LATE : FOLLOWER_RELAYS, 0);
    while (live->descriptor >= 0 && !follower->must_leave && !follower->is_overrun)
        await_input(follower);
    stop_session(follower, live);
}

int follower_run(int32_t pid)
{
    /* What ends the recorder must leave us the time to clear up. */
    static const int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    prctl(PR_SET_NAME, "stackwell-names");
    close_descriptors_from(STDERR_FILENO + 1);
    struct follower follower = {.target = {.pid = pid, .root = root_of_process(pid)},
                                .code = {.pid = pid},
                                .wants_rundown = true};
    for (size_t i = 0; i < CONNECTION_COUNT; i++)
        follower.connections[i].descriptor = -1;
    if (follower.target.root && process_facts_read(pid, &follower.target.facts) &&
        read(STDIN_FILENO, &follower.task, sizeof follower.task) == sizeof follower.task)
        (follower.task.topics ? relay_topics : follow)(&follower);
    else
        report(FOLLOWER_UNREACHABLE, errno);
    for (size_t i = 0; i < CONNECTION_COUNT; i++)
        connection_reset(&follower.connections[i], -1);
    live_code_free(&follower.code);
    method_events_free(&follower.events);
    process_facts_free(&follower.target.facts);
    root_release(follower.target.root);
    return 0;
}

static void *reap(void *child)
{
    TEMP_FAILURE_RETRY(waitpid((pid_t)(intptr_t)child, NULL, 0));
    return NULL;
}

int follower_start(int32_t pid, int output, struct follower_task task)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    if (send(ours, &task, sizeof task, MSG_NOSIGNAL) != sizeof task)
        return -1;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, theirs, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    /* It may outlive us, and must not keep the reader of our messages waiting. */
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    AUTO_FREE char *number = format_string("%d", pid);
    char *arguments[] = {(char *)"stackwell", (char *)FOLLOWER_COMMAND, number, NULL};
    pid_t child;
    int error = posix_spawn(&child, "/proc/self/exe", &files, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    pthread_t reaper;
    if (!error && pthread_create(&reaper, NULL, reap, (void *)(intptr_t)child) == 0)
        pthread_detach(reaper);
    errno = error;
    return error ? -1 : take_descriptor(&ours);
}

#include "runtimes/dotnet/diagnostics.h"

#include "base/text.h"
#include "runtimes/dotnet/nettrace.h"
#include "runtimes/dotnet/topics.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/socket.h>

#define MAGIC "DOTNET_IPC_V1"
#define KEYWORD_SAMPLED_ALLOCATIONS UINT64_C(0x80000000000)

enum {
    HEADER_SIZE = 20,
    SET_EVENT_PIPE = 0x02,
    COMMAND_STOP = 0x01,
    COMMAND_COLLECT_2 = 0x03,
    COMMAND_COLLECT_4 = 0x05,
    COMMAND_COLLECT_5 = 0x06,
    SET_PROFILER = 0x03,
    COMMAND_ATTACH = 0x01,
    SET_SERVER = 0xff,
    RESPONSE_OK = 0x00,

    FORMAT_NETTRACE = 1,
    LEVEL_ERROR = 2,
    LEVEL_INFORMATION = 4,
    LEVEL_VERBOSE = 5,
    KEYWORD_COLLECTOR = 0x1,
    KEYWORD_LOADER = 0x8,
    KEYWORD_COMPILED = 0x10,
    KEYWORD_PRECOMPILED = 0x20,
    KEYWORD_END_ENUMERATION = 0x100,
    KEYWORD_CONTENTION = 0x4000,
    KEYWORD_EXCEPTIONS = 0x8000,
    KEYWORD_IL_MAPS = 0x20000,

    /* The runtime takes memory only as it needs it. A whole rundown has to fit. */
    LIVE_MEGABYTES = 32,
    RUNDOWN_MEGABYTES = 256,
    TOPICS_MEGABYTES = 64,
};

const char *diagnostics_folder(const struct diagnostics_target *target)
{
    const char *folder = process_facts_variable(&target->facts, "TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static int connect_to(const struct diagnostics_target *target)
{
    AUTO_FREE char *path =
        format_string("%s/dotnet-diagnostic-%d-%" PRIu64 "-socket", diagnostics_folder(target),
                      target->facts.own_pid, target->facts.start_ticks);
    AUTO_CLOSE int connection = root_connect(target->root, path);
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (connection < 0 || getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return -1;
    /* Nothing is said to anyone else who may have taken the name. */
    errno = ECONNREFUSED;
    return peer.pid == target->pid ? take_descriptor(&connection) : -1;
}

/* Little-endian, as our hosts are. */
static void add_number(struct buffer *message, uint64_t number, size_t size)
{
    buffer_add(message, &number, size);
}

/* From UTF-8 to UTF-16, with its length and a NUL. */
static void add_text(struct buffer *message, const char *text)
{
    CLEANUP(buffer_free) struct buffer units = {0};
    while (*text) {
        uint32_t point = text_next_character(&text);
        if (point > 0xffff)
            add_number(&units, 0xd800 + ((point - 0x10000) >> 10), 2);
        add_number(&units, point > 0xffff ? 0xdc00 + (point & 0x3ff) : point, 2);
    }
    add_number(&units, 0, 2);
    add_number(message, units.size / 2, 4);
    buffer_add(message, units.bytes, units.size);
}

static int send_command(const struct diagnostics_target *target, uint8_t set, uint8_t command,
                        const struct buffer *payload)
{
    CLEANUP(buffer_free) struct buffer message = {0};
    buffer_add(&message, MAGIC, sizeof MAGIC);
    add_number(&message, HEADER_SIZE + payload->size, 2);
    buffer_add(&message, (uint8_t[]){set, command, 0, 0}, 4);
    buffer_add(&message, payload->bytes, payload->size);
    AUTO_CLOSE int connection = connect_to(target);
    if (connection < 0 ||
        send(connection, message.bytes, message.size, MSG_NOSIGNAL) != (ssize_t)message.size)
        return -1;
    return take_descriptor(&connection);
}

int diagnostics_start(const struct diagnostics_target *target, enum session_kind kind)
{
    bool is_live = kind == SESSION_LIVE;
    uint64_t keywords = KEYWORD_LOADER | KEYWORD_COMPILED | KEYWORD_IL_MAPS;
    CLEANUP(buffer_free) struct buffer payload = {0};
    add_number(&payload, is_live ? LIVE_MEGABYTES : RUNDOWN_MEGABYTES, 4);
    add_number(&payload, FORMAT_NETTRACE, 4);
    if (target->is_old) {
        add_number(&payload, !is_live, 1);
    } else {
        add_number(&payload, is_live ? 0 : keywords | KEYWORD_PRECOMPILED | KEYWORD_END_ENUMERATION,
                   8);
        add_number(&payload, false, 1); /* whether events have stacks */
    }
    /* A session must have a provider, but that need not exist. */
    add_number(&payload, 1, 4);
    add_number(&payload, keywords, 8);
    add_number(&payload, LEVEL_VERBOSE, 4);
    add_text(&payload, is_live ? NETTRACE_RUNTIME_NAME : "Stackwell");
    add_number(&payload, 0, 4); /* the length of its arguments */
    return send_command(target, SET_EVENT_PIPE,
                        target->is_old ? COMMAND_COLLECT_2 : COMMAND_COLLECT_4, &payload);
}

/* Above the level of errors, the runtime also names the method of each catch and finally block. */
static void add_provider_for(struct buffer *payload, unsigned topics, bool is_old)
{
    bool wants_ticks = topics & TOPIC_ALLOCATIONS && is_old;
    add_number(payload,
               (topics & TOPIC_PAUSES || wants_ticks ? KEYWORD_COLLECTOR : 0) |
                   (topics & TOPIC_CONTENTION ? KEYWORD_CONTENTION : 0) |
                   (topics & TOPIC_EXCEPTIONS ? KEYWORD_EXCEPTIONS : 0) |
                   (topics & TOPIC_ALLOCATIONS && !is_old ? KEYWORD_SAMPLED_ALLOCATIONS : 0),
               8);
    add_number(payload,
               wants_ticks                  ? LEVEL_VERBOSE
               : topics == TOPIC_EXCEPTIONS ? LEVEL_ERROR
                                            : LEVEL_INFORMATION,
               4);
    add_text(payload, NETTRACE_RUNTIME_NAME);
    add_number(payload, 0, 4); /* the length of its arguments */
}

/* A runtime that can choose events by their ids can also sample allocations at random. */
int diagnostics_start_topics(const struct diagnostics_target *target, unsigned topics)
{
    CLEANUP(buffer_free) struct buffer payload = {0};
    if (!target->is_old)
        add_number(&payload, 0, 4); /* a stream, and not user_events */
    add_number(&payload, TOPICS_MEGABYTES, 4);
    add_number(&payload, FORMAT_NETTRACE, 4);
    add_number(&payload, 0, target->is_old ? 1 : 8); /* no rundown */
    if (!target->is_old)
        add_number(&payload, true, 1); /* whether events have stacks */
    add_number(&payload, 1, 4);
    add_provider_for(&payload, topics, target->is_old);
    if (target->is_old)
        return send_command(target, SET_EVENT_PIPE, COMMAND_COLLECT_2, &payload);
    add_number(&payload, true, 1); /* only these */
    add_number(&payload, COUNT_OF(topic_events), 4);
    for (size_t i = 0; i < COUNT_OF(topic_events); i++)
        add_number(&payload, topic_events[i].id, 4);
    return send_command(target, SET_EVENT_PIPE, COMMAND_COLLECT_5, &payload);
}

int diagnostics_stop(const struct diagnostics_target *target, uint64_t session)
{
    CLEANUP(buffer_free) struct buffer payload = {0};
    add_number(&payload, session, 8);
    return send_command(target, SET_EVENT_PIPE, COMMAND_STOP, &payload);
}

int diagnostics_attach_profiler(const struct diagnostics_target *target, const uint8_t class_id[16],
                                const char *path, struct cursor request)
{
    CLEANUP(buffer_free) struct buffer payload = {0};
    add_number(&payload, 0, 4); /* how long to wait for the collector, which we do not watch */
    buffer_add(&payload, class_id, 16);
    add_text(&payload, path);
    add_number(&payload, request.size, 4);
    buffer_add(&payload, request.bytes, request.size);
    return send_command(target, SET_PROFILER, COMMAND_ATTACH, &payload);
}

static enum diagnostics_reply take_reply(struct cursor *received, size_t size, uint64_t *number)
{
    struct cursor rest = *received;
    struct cursor reply = cursor_slice(
        &rest, max_u64(cursor_number_at(&rest, rest.position + sizeof MAGIC, 2), HEADER_SIZE));
    if (reply.failed)
        return DIAGNOSTICS_WAITING;
    *received = rest;
    cursor_bytes(&reply, sizeof MAGIC + 2);
    bool is_done = cursor_u16(&reply) == (SET_SERVER | RESPONSE_OK << 8);
    cursor_u16(&reply);
    *number = cursor_unsigned(&reply, size);
    return is_done && !reply.failed ? DIAGNOSTICS_DONE : DIAGNOSTICS_REFUSED;
}

enum diagnostics_reply diagnostics_take_reply(struct cursor *received, uint64_t *session)
{
    return take_reply(received, sizeof *session, session);
}

enum diagnostics_reply diagnostics_take_result(struct cursor *received, uint64_t *result)
{
    return take_reply(received, sizeof(uint32_t), result);
}

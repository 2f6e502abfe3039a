#include "runtimes/dotnet/diagnostics.h"

#include "runtimes/dotnet/nettrace.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/socket.h>

#define MAGIC "DOTNET_IPC_V1"

enum {
    HEADER_SIZE = 20,
    SET_EVENT_PIPE = 0x02,
    COMMAND_STOP = 0x01,
    COMMAND_COLLECT_2 = 0x03,
    COMMAND_COLLECT_4 = 0x05,
    SET_SERVER = 0xff,
    RESPONSE_OK = 0x00,

    FORMAT_NETTRACE = 1,
    LEVEL_VERBOSE = 5,
    KEYWORD_LOADER = 0x8,
    KEYWORD_COMPILED = 0x10,
    KEYWORD_PRECOMPILED = 0x20,
    KEYWORD_END_ENUMERATION = 0x100,

    /* The runtime takes memory only as it needs it. A whole rundown has to fit. */
    LIVE_MEGABYTES = 32,
    RUNDOWN_MEGABYTES = 256,
};

static int connect_to(const struct diagnostics_target *target)
{
    const char *folder = process_facts_variable(&target->facts, "TMPDIR");
    AUTO_FREE char *path = format_string("%s/dotnet-diagnostic-%d-%" PRIu64 "-socket",
                                         folder && *folder ? folder : "/tmp", target->facts.own_pid,
                                         target->facts.start_ticks);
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

static void add_text(struct buffer *message, const char *text)
{
    add_number(message, strlen(text) + 1, 4);
    for (size_t i = 0; i <= strlen(text); i++)
        add_number(message, (uint8_t)text[i], 2);
}

static int send_command(const struct diagnostics_target *target, uint8_t command,
                        const struct buffer *payload)
{
    CLEANUP(buffer_free) struct buffer message = {0};
    buffer_add(&message, MAGIC, sizeof MAGIC);
    add_number(&message, HEADER_SIZE + payload->size, 2);
    buffer_add(&message, (uint8_t[]){SET_EVENT_PIPE, command, 0, 0}, 4);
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
    uint64_t keywords = KEYWORD_LOADER | KEYWORD_COMPILED;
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
    return send_command(target, target->is_old ? COMMAND_COLLECT_2 : COMMAND_COLLECT_4, &payload);
}

int diagnostics_stop(const struct diagnostics_target *target, uint64_t session)
{
    CLEANUP(buffer_free) struct buffer payload = {0};
    add_number(&payload, session, 8);
    return send_command(target, COMMAND_STOP, &payload);
}

enum diagnostics_reply diagnostics_take_reply(struct cursor *received, uint64_t *session)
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
    *session = cursor_u64(&reply);
    return is_done && !reply.failed ? DIAGNOSTICS_DONE : DIAGNOSTICS_REFUSED;
}

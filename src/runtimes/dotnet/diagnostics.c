#include "runtimes/dotnet/diagnostics.h"

#include "base/system.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>

#define MAGIC "DOTNET_IPC_V1"

enum {
    SET_PROCESS = 0x04,
    COMMAND_ENABLE_PERF_MAP = 0x05,
    COMMAND_DISABLE_PERF_MAP = 0x06,
    PERF_MAP_BOTH = 1,
    PERF_MAP_JITDUMP = 2,
    SET_SERVER = 0xff,
    RESPONSE_OK = 0x00,
};

/* Little-endian, as our hosts are. */
struct message {
    char magic[sizeof MAGIC];
    uint16_t size;
    uint8_t set, command;
    uint16_t reserved;
    uint32_t payload; /* an argument, or in a reply the result */
};

static int connect_to(const struct jit_process *process)
{
    const char *folder = process_facts_variable(&process->facts, "TMPDIR");
    AUTO_FREE char *path = format_string("%s/dotnet-diagnostic-%d-%" PRIu64 "-socket",
                                         folder && *folder ? folder : "/tmp",
                                         process->facts.own_pid, process->facts.start_ticks);
    AUTO_CLOSE int connection = root_connect(process->root, path);
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (connection < 0 || getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return -1;
    /* Nothing is said to anyone else who may have taken the name. */
    errno = ECONNREFUSED;
    return peer.pid == process->pid ? take_descriptor(&connection) : -1;
}

int diagnostics_send(const struct jit_process *process, enum diagnostics_command command)
{
    bool enables = command != DIAGNOSTICS_DISABLE_LISTS;
    struct message message = {
        .magic = MAGIC,
        .size = enables ? sizeof message : offsetof(struct message, payload),
        .set = SET_PROCESS,
        .command = enables ? COMMAND_ENABLE_PERF_MAP : COMMAND_DISABLE_PERF_MAP,
        .payload = command == DIAGNOSTICS_ENABLE_JITDUMP ? PERF_MAP_JITDUMP : PERF_MAP_BOTH,
    };
    AUTO_CLOSE int connection = connect_to(process);
    if (connection < 0 || send(connection, &message, message.size, MSG_NOSIGNAL) != message.size)
        return -1;
    return take_descriptor(&connection);
}

enum diagnostics_reply diagnostics_await(int connection, uint64_t patience)
{
    /* The runtime hangs up when it has written the whole reply. */
    struct pollfd wait = {connection, POLLRDHUP, 0};
    if (poll(&wait, 1, (int)(patience / MILLISECOND)) <= 0)
        return DIAGNOSTICS_WAITING;
    struct message reply;
    return recv(connection, &reply, sizeof reply, 0) == sizeof reply && reply.set == SET_SERVER &&
                   reply.command == RESPONSE_OK && reply.payload == 0
               ? DIAGNOSTICS_DONE
               : DIAGNOSTICS_REFUSED;
}

#include "sources/calls/attachments.h"

#include "abi/calls.h"
#include "base/system.h"
#include "base/text.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    READY_MILLISECONDS = 60000,
    LEAVING_MILLISECONDS = 10000,
};

const struct runtime *attachable_runtime(int32_t pid)
{
    CLEANUP(mapping_list_free) struct mapping_list list = {0};
    procfs_read_mappings(pid, procfs_live_thread(pid), &list);
    vector_for_each (mapping, &list.mappings) {
        const struct runtime *runtime = runtime_mapped_by(mapping->path);
        if (runtime && runtime->tracing && runtime->tracing->attach)
            return runtime;
    }
    return NULL;
}

static bool is_readable(int channel, int milliseconds)
{
    return poll(&(struct pollfd){channel, POLLIN, 0}, 1, milliseconds) > 0;
}

static bool await_readiness(int channel, const glob_list *only, struct error *error)
{
    uint8_t readiness;
    if (!is_readable(channel, READY_MILLISECONDS) || recv(channel, &readiness, 1, 0) != 1)
        return fail(error, NULL, "it has ended, or stopped answering");
    const char *others = only->count > 1 ? " or the other patterns" : "";
    switch (readiness) {
    case CALLS_READY:
        return true;
    case CALLS_NONE_MATCH:
        return fail(error,
                    "A pattern has to match the whole name of a method or of a loaded assembly, "
                    "as in 'Shop.Cart.*', '*.Checkout' or Shop.dll.",
                    "no method that can be rewritten matches --only '%s'%s", only->items[0],
                    others);
    case CALLS_TOO_MANY_MATCH:
        return fail(error, "Choose fewer: each is compiled again when it is called.",
                    "more than %s methods match --only '%s'%s", count_text(CALLS_ATTACHED_MAX).text,
                    only->items[0], others);
    case CALLS_COMPILER_BUSY:
        return fail(error, "Try again later.", "its compiler was never idle for a moment");
    default:
        return fail(error, "Start it with `stackwell trace -- COMMAND`.",
                    "its runtime refused to compile the methods again");
    }
}

static bool attach(struct attachment *attachment, int32_t pid, const glob_list *only,
                   const struct agent_socket *server, struct error *error)
{
    const struct runtime *runtime = attachable_runtime(pid);
    if (!runtime)
        return fail(error, NULL, "it has ended");
    attachment->channel = runtime->tracing->attach(pid, &server->invitation, only, error);
    if (attachment->channel < 0)
        return false;
    struct agent_arrival arrival;
    if (!is_readable(attachment->channel, READY_MILLISECONDS) ||
        !agent_socket_hear(server, attachment->channel, &arrival))
        return fail(error, "They need 1.2 GB of address space, and no lower ulimit -f.",
                    "the hooks could not set up their memory");
    attachment->arrival = arrival;
    return await_readiness(attachment->channel, only, error);
}

/* None counts before all are ready, since nothing is read from them until then. */
bool attachments_open(attachment_list *list, const struct source_request *request,
                      const struct agent_socket *server, struct error *error)
{
    const glob_list *only = &request->tracing.only;
    vector_for_each (pid, &request->target->pids.ids) {
        vector_push(list, ((struct attachment){.channel = -1}));
        if (!attach(vector_last(list), *pid, only, server, error))
            return fail_within(error, "cannot trace process %d", *pid);
    }
    vector_for_each (attachment, list)
        send(attachment->channel, "", 1, MSG_NOSIGNAL);
    vector_for_each (attachment, list)
        if (!await_readiness(attachment->channel, only, error))
            return fail_within(error, "cannot trace process %d", attachment->arrival.pid);
    return true;
}

bool attachments_leave(const attachment_list *list)
{
    vector_for_each (attachment, list)
        shutdown(attachment->channel, SHUT_WR);
    bool have_left = true;
    vector_for_each (attachment, list) {
        bool can_answer = have_left && !procfs_is_stopped(attachment->arrival.pid);
        have_left &= is_readable(attachment->channel, can_answer ? LEAVING_MILLISECONDS : 0);
    }
    return have_left;
}

void attachments_free(attachment_list *list)
{
    vector_for_each (attachment, list) {
        close_indirect(&attachment->channel);
        if (attachment->arrival.memory)
            munmap(attachment->arrival.memory, attachment->arrival.memory_size);
    }
    vector_free(list);
}

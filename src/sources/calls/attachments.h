/* The running processes of `trace -p`, whose runtimes load the hooks. abi/calls.h has the talk. */
#pragma once

#include "sources/agent/agent_socket.h"
#include "sources/source.h"

struct attachment {
    int channel;
    struct agent_arrival arrival; /* its memory is NULL before the hello, and once it is taken */
};

typedef VECTOR(struct attachment) attachment_list;

/* The runtime of a process, if its calls are traced through that and not as native code. */
const struct runtime *attachable_runtime(int32_t pid);

/* When this succeeds, all processes of the target are counting. Free the list in either case. */
bool attachments_open(attachment_list *list, const struct source_request *request,
                      const struct agent_socket *server, struct error *error);
/* Ends the counting, and waits until the hooks are out. False if that takes too long. */
bool attachments_leave(const attachment_list *list);
/* The processes take their hooks out by themselves. */
void attachments_free(attachment_list *list);

#include "recorder/caller.h"

#include "base/system.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* For the last reply, as `struct helper_reply` describes them. */
static struct buffer warnings, diversions;

bool caller_connect(pid_t *pid, struct error *error)
{
    struct ucred peer;
    if (getsockopt(HELPER_DESCRIPTOR, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}))
        return fail_usage(error, "Call stackwell_start(), or stackwell.start() in Python.",
                          "--serve is only for the library's own use");
    *pid = peer.pid;
    close_descriptors_from(HELPER_DESCRIPTOR + 1);
    /* Each takes the lowest number that is free. */
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    open("/dev/null", O_RDONLY);
    open("/dev/null", O_WRONLY);
    memfd_create("messages", 0);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    return true;
}

static void set_failure(struct helper_reply *reply, const struct error *failure)
{
    reply->error = failure->usage ? EINVAL : failure->number ? failure->number : EIO;
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_add_printable(&text, failure->cause);
    buffer_add_byte(&text, '\n');
    buffer_add_printable(&text, failure->remedy);
    snprintf(reply->failure, sizeof reply->failure, "%s", buffer_text(&text));
}

void caller_reply(const struct error *failure, const struct region_invitations *invitations)
{
    struct helper_reply reply = {.pid = getpid()};
    /* The last two bytes stay 0, so that a list that is cut still ends. */
    memcpy(reply.warnings, buffer_text(&warnings),
           min_u64(warnings.size, sizeof reply.warnings - 2));
    if (diversions.size < sizeof reply.diversions)
        memcpy(reply.diversions, buffer_text(&diversions), diversions.size);
    if (failure)
        set_failure(&reply, failure);
    if (invitations)
        reply.invitations = *invitations;
    if (pread(STDERR_FILENO, reply.message, sizeof reply.message - 1, 0) > 0 &&
        ftruncate(STDERR_FILENO, 0) == 0)
        lseek(STDERR_FILENO, 0, SEEK_SET);
    send(HELPER_DESCRIPTOR, &reply, sizeof reply, MSG_NOSIGNAL);
}

char caller_request(void)
{
    char request = HELPER_STOP;
    return recv(HELPER_DESCRIPTOR, &request, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN ? '\0'
                                                                                     : request;
}

void caller_note_warnings(const remark_list *list)
{
    vector_for_each (warning, list) {
        buffer_add_printable(&warnings, *warning);
        buffer_add_byte(&warnings, '\0');
    }
}

void caller_note_diversion(const char *path, const char *location)
{
    buffer_printf(&diversions, "%s%c%s%c", path, '\0', location, '\0');
}

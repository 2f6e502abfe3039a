#include "recorder/caller.h"

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static char diversions[HELPER_MESSAGE_SIZE];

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

void caller_reply(const struct error *failure, const struct agent_invitation *invitation)
{
    struct helper_reply reply = {.pid = getpid()};
    if (failure)
        reply.error = failure->usage ? EINVAL : failure->number ? failure->number : EIO;
    if (invitation)
        reply.invitation = *invitation;
    if (pread(STDERR_FILENO, reply.message, sizeof reply.message - 1, 0) > 0 &&
        ftruncate(STDERR_FILENO, 0) == 0)
        lseek(STDERR_FILENO, 0, SEEK_SET);
    memcpy(reply.diversions, diversions, sizeof diversions);
    send(HELPER_DESCRIPTOR, &reply, sizeof reply, MSG_NOSIGNAL);
}

char caller_request(void)
{
    char request = HELPER_STOP;
    return recv(HELPER_DESCRIPTOR, &request, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN ? '\0'
                                                                                     : request;
}

void caller_note_diversions(const struct buffer *paths)
{
    if (paths->size && paths->size < sizeof diversions)
        memcpy(diversions, paths->bytes, paths->size);
}

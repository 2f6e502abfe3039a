#include "coreclr/attachment.h"

#include "coreclr/rewriting.h"
#include "coreclr/tracer.h"

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    CONNECTION_MILLISECONDS = 10000,
    CHECK_MILLISECONDS = 500,
    /* For a trace that was killed a moment ago. */
    BUSY_MILLISECONDS = 1000,
};

static _Atomic bool is_busy;
static struct coreclr_request request;
static int listener;

static bool is_readable(int descriptor, int milliseconds)
{
    int count;
    while ((count = poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, milliseconds)) < 0 &&
           errno == EINTR)
        ;
    return count != 0;
}

static bool tell(int channel, uint8_t byte)
{
    return send(channel, &byte, 1, MSG_NOSIGNAL) == 1;
}

/* False at the end of the connection, or if the hooks have given up the trace. */
static bool hear(int channel)
{
    while (!is_readable(channel, CHECK_MILLISECONDS))
        if (!tracer.active())
            return false;
    return recv(channel, &(char){0}, 1, 0) == 1;
}

static void trace(int channel)
{
    if (!tracer.attach(&request.invitation, request.patterns, channel))
        return;
    tracer.state_fact(CALLS_DOTNET_HOOKED);
    int readiness = rewriting_begin() ? rewriting_catch_up() : CALLS_CANNOT_REWRITE;
    if (tell(channel, (uint8_t)readiness) && readiness == CALLS_READY && hear(channel)) {
        tracer_start_counting();
        if (tell(channel, CALLS_READY))
            hear(channel);
    }
    tracer_end_counting();
    tracer.stop();
    rewriting_end();
    tracer.release();
}

static void stop_listening(void)
{
    unlink(request.socket_path);
    close(listener);
}

static void *serve(void *unused)
{
    prctl(PR_SET_NAME, "stackwell");
    int channel = is_readable(listener, CONNECTION_MILLISECONDS)
                      ? accept4(listener, NULL, NULL, SOCK_CLOEXEC)
                      : -1;
    stop_listening();
    if (channel >= 0)
        trace(channel);
    is_busy = false;
    if (channel >= 0)
        close(channel);
    return unused;
}

/* As with the runtime's socket, only its user can connect. */
static bool start_serving(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, request.socket_path, sizeof address.sun_path);
    listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return false;
    if (fchmod(listener, S_IRUSR | S_IWUSR) != 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof address) != 0) {
        close(listener);
        return false;
    }
    pthread_t thread;
    if (listen(listener, 1) != 0 || pthread_create(&thread, NULL, serve, NULL) != 0) {
        stop_listening();
        return false;
    }
    pthread_detach(thread);
    return true;
}

static uint32_t prepare(const void *bytes)
{
    memcpy(&request, bytes, sizeof request);
    if (request.protocol != AGENT_PROTOCOL || request.memory_size != sizeof(struct call_memory))
        return CORECLR_OTHER_VERSION;
    void *library = tracer_is_found() ? NULL : dlopen(request.hooks_path, RTLD_NOW);
    if (!tracer_is_found() && !(library && tracer_find(library)))
        return library ? CORECLR_OTHER_VERSION : CORECLR_NO_HOOKS;
    if (tracer.active())
        return CORECLR_BUSY;
    return start_serving() ? CORECLR_ACCEPTED : CORECLR_NO_SOCKET;
}

uint32_t attachment_start(const void *bytes, uint32_t size)
{
    if (size != sizeof request)
        return CORECLR_OTHER_VERSION;
    for (int waited = 0; atomic_exchange(&is_busy, true); poll(NULL, 0, 1))
        if (waited++ == BUSY_MILLISECONDS)
            return CORECLR_BUSY;
    uint32_t answer = prepare(bytes);
    if (answer != CORECLR_ACCEPTED)
        is_busy = false;
    return answer;
}

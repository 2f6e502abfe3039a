/*
 * transfers KIND SECONDS: moves large blocks with one kind of call, for that much CPU time, and
 * prints how many calls ended short. It aborts if a byte is lost or comes twice. With 0 seconds it
 * goes on until there is a file named "end".
 */
#define _GNU_SOURCE
#undef NDEBUG
#include "burn.h"

#include <assert.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

enum {
    SIZE = 4 << 20,
    PIECES = 200,
    PERIOD = 251, /* of the pattern */
};

static unsigned char pattern[SIZE + PERIOD], received[SIZE];
static const char *kind;
static int file, copy;

static bool is(const char *name)
{
    return strcmp(kind, name) == 0;
}

static bool goes_on(double seconds)
{
    return seconds ? thread_seconds() < seconds : access("end", F_OK) != 0;
}

/* Of unequal sizes, and some of them empty. */
static struct msghdr in_pieces(void *bytes)
{
    static struct iovec pieces[PIECES];
    size_t used = 0;
    for (size_t i = 0; i < PIECES; i++) {
        pieces[i] =
            (struct iovec){(char *)bytes + used, i + 1 < PIECES ? i % 7 * 6007 : SIZE - used};
        used += pieces[i].iov_len;
    }
    return (struct msghdr){.msg_iov = pieces, .msg_iovlen = PIECES};
}

static KEEP ssize_t give(int end, size_t phase)
{
    struct msghdr message = in_pieces(pattern + phase);
    off_t offset = (off_t)phase;
    return is("writev")     ? writev(end, message.msg_iov, PIECES)
           : is("sendmsg")  ? sendmsg(end, &message, MSG_NOSIGNAL)
           : is("sendfile") ? sendfile(end, file, &offset, SIZE)
           : is("tcp")      ? send(end, pattern + phase, SIZE, 0)
                            : write(end, pattern + phase, SIZE);
}

static KEEP ssize_t take(int end)
{
    struct msghdr message = in_pieces(received);
    return is("recvmsg")                 ? recvmsg(end, &message, MSG_WAITALL)
           : is("tcp") || is("datagram") ? recv(end, received, SIZE, MSG_WAITALL)
                                         : read(end, received, SIZE);
}

static KEEP ssize_t alone(int device)
{
    struct msghdr message = in_pieces(received);
    return is("getrandom") ? getrandom(received, SIZE, 0)
           : is("copy")    ? copy_file_range(file, &(off_t){0}, copy, &(off_t){0}, SIZE, 0)
           : is("readv")   ? readv(device, message.msg_iov, PIECES)
                           : read(device, received, SIZE);
}

static void connect_by_tcp(int ends[2])
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    assert(bind(listener, &address, sizeof address) == 0 && listen(listener, 1) == 0);
    getsockname(listener, &address, &(socklen_t){sizeof address});
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    assert(connect(ends[1], &address, sizeof address) == 0);
    ends[0] = accept(listener, NULL, NULL);
}

static void open_terminal(int ends[2])
{
    ends[0] = posix_openpt(O_RDWR | O_NOCTTY);
    unlockpt(ends[0]);
    ends[1] = open(ptsname(ends[0]), O_RDWR | O_NOCTTY);
    struct termios settings;
    tcgetattr(ends[1], &settings);
    cfmakeraw(&settings);
    tcsetattr(ends[1], TCSANOW, &settings);
}

static int read_to_end(int end)
{
    int cut = 0;
    size_t phase = 0;
    for (ssize_t size; (size = take(end)) > 0; phase = (phase + (size_t)size) % PERIOD) {
        assert(memcmp(received, pattern + phase, (size_t)size) == 0);
        cut += (is("tcp") || is("recvmsg")) && size != SIZE;
        assert(!is("datagram") || size == PERIOD);
    }
    return cut;
}

static void ignore(__attribute__((unused)) int number)
{
}

static int between_processes(double seconds)
{
    int ends[2];
    if (is("tcp"))
        connect_by_tcp(ends);
    else if (is("terminal"))
        open_terminal(ends);
    else if (is("write") || is("writev") || is("interrupted"))
        assert(pipe(ends) == 0);
    else
        socketpair(AF_UNIX, is("datagram") ? SOCK_SEQPACKET : SOCK_STREAM, 0, ends);
    if (fork() == 0) {
        close(ends[1]);
        _exit(read_to_end(ends[0]) > 0);
    }
    if (is("interrupted")) {
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 700}, {0, 700}}, NULL);
    }
    int cut = 0;
    for (size_t phase = 0; goes_on(seconds);) {
        ssize_t size = is("datagram") ? write(ends[1], pattern, PERIOD) : give(ends[1], phase);
        cut += size != (is("datagram") ? PERIOD : SIZE);
        phase = (phase + (size_t)(size > 0 ? size : 0)) % PERIOD;
    }
    signal(SIGALRM, SIG_IGN);
    close(ends[1]);
    int status;
    assert(wait(&status) > 0 && WIFEXITED(status));
    return cut + WEXITSTATUS(status);
}

KEEP int main(__attribute__((unused)) int count, char **arguments)
{
    kind = arguments[1];
    double seconds = strtod(arguments[2], NULL);
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (unsigned char)(i % PERIOD);
    file = memfd_create("pattern", 0);
    copy = memfd_create("copy", 0);
    assert(write(file, pattern, sizeof pattern) == sizeof pattern);
    int cut = 0;
    if (is("zero") || is("urandom") || is("readv") || is("getrandom") || is("copy")) {
        int device = open(is("urandom") ? "/dev/urandom" : "/dev/zero", O_RDONLY);
        while (goes_on(seconds))
            cut += alone(device) != SIZE;
    } else {
        cut = between_processes(seconds);
    }
    printf("%d\n", cut);
    return 0;
}

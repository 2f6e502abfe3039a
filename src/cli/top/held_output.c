#include "cli/top/held_output.h"

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    KEPT_SIZE = 128 << 10,
    POLL_MILLISECONDS = 100,
    LAST_READS = 64,
};

/* Programs hold back what they print to a pipe, and would lose it when they are ended. */
static bool open_pseudoterminal(int ends[2])
{
    AUTO_CLOSE int reader = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    AUTO_CLOSE int writer = reader >= 0 && unlockpt(reader) == 0
                                ? ioctl(reader, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)
                                : -1;
    struct winsize size;
    if (writer < 0)
        return false;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(writer, TIOCSWINSZ, &size);
    ends[0] = take_descriptor(&reader);
    ends[1] = take_descriptor(&writer);
    return true;
}

bool held_output_open(struct held_output *output, struct error *error)
{
    int ends[2] = {-1, -1};
    bool opened = (open_pseudoterminal(ends) || pipe2(ends, O_CLOEXEC) == 0) &&
                  fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0;
    *output = (struct held_output){
        .reader = ends[0], .writer = ends[1], .own_errors = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    return opened || fail_errno(error, NULL, "cannot make a pipe");
}

void held_output_free(struct held_output *output)
{
    close_indirect(&output->reader);
    close_indirect(&output->writer);
    buffer_free(&output->text);
}

void held_output_isolate(void *held_output)
{
    const struct held_output *output = held_output;
    setsid();
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (isatty(descriptor))
            dup2(descriptor == STDIN_FILENO ? nothing : output->writer, descriptor);
}

/* It starts at a line, so that no escape sequence or character is cut in two. */
static void drop_oldest(struct held_output *output)
{
    struct buffer *text = &output->text;
    size_t dropped = text->size - KEPT_SIZE;
    const char *line_end = memchr(text->bytes + dropped, '\n', KEPT_SIZE / 2);
    dropped = line_end ? (size_t)(line_end + 1 - text->bytes) : dropped;
    text->size -= dropped;
    memmove(text->bytes, text->bytes + dropped, text->size);
    output->dropped += dropped;
}

/* Something that the command has left behind may go on writing, so the last reads are counted. */
static void *read_until_stopped(void *argument)
{
    struct held_output *output = argument;
    char bytes[4096];
    for (int reads_left = LAST_READS; reads_left > 0;) {
        bool is_last = output->stopping;
        poll(&(struct pollfd){output->reader, POLLIN, 0}, 1, is_last ? 0 : POLL_MILLISECONDS);
        ssize_t size = read(output->reader, bytes, sizeof bytes);
        reads_left -= !is_last ? 0 : size > 0 ? 1 : LAST_READS;
        pthread_mutex_lock(&output->lock);
        buffer_add(&output->text, bytes, size > 0 ? (size_t)size : 0);
        if (output->text.size > 2 * (size_t)KEPT_SIZE)
            drop_oldest(output);
        pthread_mutex_unlock(&output->lock);
    }
    return NULL;
}

bool held_output_begin(struct held_output *output, struct error *error)
{
    errno = pthread_create(&output->thread, NULL, read_until_stopped, output);
    if (errno)
        return fail_errno(error, NULL, "cannot start a thread");
    output->has_thread = true;
    if (isatty(STDERR_FILENO)) {
        output->own_errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
        dup2(output->writer, STDERR_FILENO);
    }
    return true;
}

void held_output_copy(struct held_output *output, struct buffer *copy)
{
    copy->size = 0;
    pthread_mutex_lock(&output->lock);
    buffer_add(copy, output->text.bytes, output->text.size);
    pthread_mutex_unlock(&output->lock);
}

void held_output_release(struct held_output *output)
{
    if (!output->has_thread)
        return;
    if (output->own_errors >= 0)
        dup2(output->own_errors, STDERR_FILENO);
    close_indirect(&output->own_errors);
    output->stopping = true;
    pthread_join(output->thread, NULL);
    output->has_thread = false;
    if (output->dropped)
        fprintf(stderr,
                "stackwell: the first %" PRIu64 " bytes of the command's output are gone; "
                "redirect it to keep all\n",
                output->dropped);
    write_all(STDOUT_FILENO, output->text.bytes, output->text.size);
}

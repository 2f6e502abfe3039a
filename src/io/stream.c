#include "io/stream.h"

#include "base/system.h"

#include <errno.h>

enum {
    DRAIN_SIZE = 64 * 1024
};

void stream_free(struct stream *stream)
{
    buffer_free(&stream->pending);
}

static void write_pending(struct stream *stream)
{
    if (!stream->failure &&
        !write_all(stream->descriptor, stream->pending.bytes, stream->pending.size))
        stream->failure = errno;
    stream->pending.size = 0;
}

void stream_drain(struct stream *stream)
{
    if (stream->pending.size >= DRAIN_SIZE && stream->descriptor >= 0)
        write_pending(stream);
}

bool stream_flush(struct stream *stream, struct error *error)
{
    write_pending(stream);
    if (!stream->failure)
        return true;
    errno = stream->failure;
    return fail_to_write(error, stream->name);
}

static const char *remedy_for(int number)
{
    switch (number) {
    case ENOSPC:
    case EDQUOT:
        return "Free some space, or choose an output on another disk.";
    case EFBIG:
        return "Raise the limit on file size (ulimit -f).";
    case EPIPE:
        return "The program that was reading has stopped. Write to a file to get all of it.";
    case ENOENT:
    case ENOTDIR:
        return "Create its folder first, or choose another output with -o.";
    default:
        return "Choose an output that you can write to with -o.";
    }
}

bool fail_to_write(struct error *error, const char *name)
{
    return fail_errno(error, remedy_for(errno), "cannot write %s", name);
}

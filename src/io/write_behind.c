#include "io/write_behind.h"

#include "base/system.h"

#include <errno.h>
#include <unistd.h>

enum {
    WORTHWHILE_SIZE = 64 << 10
};

/* A network disk reports a failed write only when a descriptor is closed. */
static void write_and_close(struct write_behind *writer, const void *bytes, size_t size)
{
    if (!write_all(writer->descriptor, bytes, size) && !writer->failure)
        writer->failure = errno;
    if (close(writer->descriptor) != 0 && !writer->failure)
        writer->failure = errno;
}

static void *serve(void *argument)
{
    struct write_behind *writer = argument;
    while (TEMP_FAILURE_RETRY(sem_wait(&writer->started)) == 0 && writer->descriptor >= 0) {
        write_and_close(writer, writer->block.bytes, writer->block.size);
        sem_post(&writer->done);
    }
    return NULL;
}

static bool start_thread(struct write_behind *writer)
{
    sem_init(&writer->started, 0, 0);
    sem_init(&writer->done, 0, 0);
    writer->has_thread = start_worker_thread(&writer->thread, NULL, serve, writer);
    return writer->has_thread;
}

bool write_behind_finish(struct write_behind *writer)
{
    if (writer->is_busy)
        TEMP_FAILURE_RETRY(sem_wait(&writer->done));
    writer->is_busy = false;
    errno = writer->failure;
    return !writer->failure;
}

bool write_behind_start(struct write_behind *writer, int descriptor, struct buffer *block)
{
    bool is_sound = write_behind_finish(writer);
    writer->descriptor = descriptor;
    if (!is_sound || block->size < WORTHWHILE_SIZE ||
        !(writer->has_thread || start_thread(writer))) {
        write_and_close(writer, block->bytes, block->size);
        return write_behind_finish(writer);
    }
    struct buffer written = writer->block;
    writer->block = *block;
    *block = written;
    writer->is_busy = true;
    sem_post(&writer->started);
    return true;
}

void write_behind_free(struct write_behind *writer)
{
    write_behind_finish(writer);
    if (writer->has_thread) {
        writer->descriptor = -1;
        sem_post(&writer->started);
        pthread_join(writer->thread, NULL);
    }
    buffer_free(&writer->block);
    *writer = (struct write_behind){0};
}

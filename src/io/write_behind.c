#include "io/write_behind.h"

#include "base/system.h"

#include <errno.h>
#include <unistd.h>

enum {
    WORTHWHILE_SIZE = 64 << 10
};

/* A network disk reports a failed write only when a descriptor is closed. Returns an errno. */
static int write_and_close(int descriptor, const struct buffer *block)
{
    int failure = write_all(descriptor, block->bytes, block->size) ? 0 : errno;
    return close(descriptor) != 0 && !failure ? errno : failure;
}

static void *serve(void *argument)
{
    struct write_behind *writer = argument;
    for (uint64_t count = 0; TEMP_FAILURE_RETRY(sem_wait(&writer->started)) == 0; count++) {
        struct pending_write *next = &writer->writes[count % WRITE_BEHIND_DEPTH];
        if (next->descriptor < 0)
            break;
        next->failure = write_and_close(next->descriptor, &next->block);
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

static bool wait_for_all_but(struct write_behind *writer, size_t count)
{
    for (; writer->started_count - writer->finished_count > count; writer->finished_count++) {
        TEMP_FAILURE_RETRY(sem_wait(&writer->done));
        writer->failure =
            writer->failure ?: writer->writes[writer->finished_count % WRITE_BEHIND_DEPTH].failure;
    }
    errno = writer->failure;
    return !writer->failure;
}

bool write_behind_finish(struct write_behind *writer)
{
    return wait_for_all_but(writer, 0);
}

static void pass_to_thread(struct write_behind *writer, int descriptor, struct buffer *block)
{
    struct pending_write *next = &writer->writes[writer->started_count++ % WRITE_BEHIND_DEPTH];
    struct buffer written = next->block;
    *next = (struct pending_write){descriptor, *block, 0};
    *block = written;
    sem_post(&writer->started);
}

bool write_behind_start(struct write_behind *writer, int descriptor, struct buffer *block)
{
    if (wait_for_all_but(writer, WRITE_BEHIND_DEPTH - 1) && block->size >= WORTHWHILE_SIZE &&
        (writer->has_thread || start_thread(writer))) {
        pass_to_thread(writer, descriptor, block);
        return true;
    }
    write_behind_finish(writer);
    int failure = write_and_close(descriptor, block);
    writer->failure = writer->failure ?: failure;
    return write_behind_finish(writer);
}

void write_behind_free(struct write_behind *writer)
{
    write_behind_finish(writer);
    if (writer->has_thread) {
        writer->writes[writer->started_count % WRITE_BEHIND_DEPTH].descriptor = -1;
        sem_post(&writer->started);
        pthread_join(writer->thread, NULL);
    }
    for (size_t i = 0; i < WRITE_BEHIND_DEPTH; i++)
        buffer_free(&writer->writes[i].block);
    *writer = (struct write_behind){0};
}

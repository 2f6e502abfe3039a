#include "io/number_queue.h"

#include "base/system.h"
#include "io/input.h"

#include <errno.h>
#include <unistd.h>

enum {
    BLOCK_COUNT = 1 << 18
};

void number_queue_free(struct number_queue *queue)
{
    if (queue->stored)
        close_indirect(&queue->file);
    vector_free(&queue->block);
    *queue = (struct number_queue){0};
}

static bool store_block(struct number_queue *queue, struct error *error)
{
    if (!queue->stored && (queue->file = temporary_file_open(error)) < 0)
        return false;
    size_t size = queue->block.count * sizeof(double);
    queue->stored += queue->block.count;
    queue->block.count = 0;
    return write_all(queue->file, queue->block.items, size) ||
           fail_errno(error, "Set TMPDIR to a folder with more room.",
                      "cannot keep the samples in %s", temporary_folder());
}

bool number_queue_add(struct number_queue *queue, double number, struct error *error)
{
    if (queue->block.count == BLOCK_COUNT && !store_block(queue, error))
        return false;
    vector_push(&queue->block, number);
    queue->count++;
    return true;
}

static bool load_block(struct number_queue *queue, struct error *error)
{
    queue->next = 0;
    queue->block.count = min_u64(queue->count - queue->taken, BLOCK_COUNT);
    size_t size = queue->block.count * sizeof(double);
    off_t offset = (off_t)(queue->taken * sizeof(double));
    return TEMP_FAILURE_RETRY(pread(queue->file, queue->block.items, size, offset)) ==
               (ssize_t)size ||
           fail_errno(error, "Check the disk.", "cannot read the samples back from %s",
                      temporary_folder());
}

bool number_queue_take(struct number_queue *queue, double *number, struct error *error)
{
    if (queue->stored && !queue->taken && !store_block(queue, error))
        return false;
    if (queue->next == queue->block.count && !load_block(queue, error))
        return false;
    *number = queue->block.items[queue->next++];
    queue->taken++;
    return true;
}

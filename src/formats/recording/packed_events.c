#include "formats/recording/packed_events.h"

#include <zstd.h>

enum {
    BLOCK_SIZE = 256 * 1024,
    COMPRESSION_LEVEL = 1,
};

/* With both sizes the same, it is not compressed. */
struct packed_block {
    void *bytes;
    size_t stored_size, size;
};

void packed_events_free(struct packed_events *events)
{
    vector_for_each (block, &events->blocks)
        free(block->bytes);
    vector_free(&events->blocks);
    events->size = 0;
}

void event_packer_free(struct event_packer *packer)
{
    ZSTD_freeCCtx(packer->compressor);
    buffer_free(&packer->records);
    buffer_free(&packer->compressed);
}

void event_packer_flush(struct event_packer *packer, struct packed_events *events)
{
    struct buffer *records = &packer->records;
    if (!records->size)
        return;
    packer->compressor = packer->compressor ?: ZSTD_createCCtx();
    packer->compressed.size = 0;
    void *room = buffer_extend(&packer->compressed, records->size);
    size_t size = packer->compressor
                      ? ZSTD_compressCCtx(packer->compressor, room, records->size - 1,
                                          records->bytes, records->size, COMPRESSION_LEVEL)
                      : records->size;
    bool is_smaller = !ZSTD_isError(size) && size < records->size;
    size = is_smaller ? size : records->size;
    vector_push(&events->blocks,
                (struct packed_block){copy_bytes(is_smaller ? room : records->bytes, size), size,
                                      records->size});
    events->size += size;
    records->size = 0;
    packer->context = (struct event_context){0};
}

void event_packer_add(struct event_packer *packer, const struct event *event,
                      struct packed_events *events)
{
    encode_event(&packer->records, &packer->context, event);
    if (packer->records.size >= BLOCK_SIZE)
        event_packer_flush(packer, events);
}

static bool read_block(const struct packed_block *block, struct decoder *decoder, struct sink *sink,
                       struct error *error)
{
    AUTO_FREE void *room = block->stored_size < block->size ? allocate(block->size, 1) : NULL;
    if (room && ZSTD_decompress(room, block->size, block->bytes, block->stored_size) != block->size)
        return fail(error, NULL, "cannot decompress the events that were kept");
    struct cursor records = cursor_over(room ?: block->bytes, block->size);
    struct event_context context = {0};
    while (cursor_remaining(&records)) {
        uint64_t tag = cursor_uleb(&records);
        struct cursor record = cursor_slice(&records, cursor_uleb(&records));
        struct event event;
        if (!decode_event(decoder, &context, tag, &record, &event))
            return fail(error, NULL, "an event that was kept does not fit its profile");
        if (!sink->accept(sink, &event, error))
            return false;
    }
    return true;
}

bool packed_events_read(const struct packed_events *events, struct decoder *decoder,
                        struct sink *sink, struct error *error)
{
    vector_for_each (block, &events->blocks)
        if (!read_block(block, decoder, sink, error))
            return false;
    return true;
}

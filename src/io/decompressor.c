#include "io/decompressor.h"

#include <inttypes.h>
#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum {
    STEP_SIZE = 128 * 1024,
    GZIP_WINDOW = 16 + MAX_WBITS,
    UNCHECKED_SIZE = 256 << 20,
    EXPANSION_MAX = 1000,
};

struct decompressor {
    ZSTD_DCtx *zstd; /* NULL for gzip */
    z_stream gzip;
    bool at_boundary;
    struct expansion expansion;
};

struct decompressor *decompressor_for(struct cursor head)
{
    uint32_t magic = cursor_u32(&head);
    bool is_zstd = magic == ZSTD_MAGICNUMBER ||
                   (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
    if (!is_zstd && (magic & 0xffffff) != 0x088b1f)
        return NULL;
    struct decompressor *decompressor = allocate(1, sizeof *decompressor);
    if (is_zstd)
        decompressor->zstd = ZSTD_createDCtx();
    else
        inflateInit2(&decompressor->gzip, GZIP_WINDOW);
    return decompressor;
}

void decompressor_free(struct decompressor *decompressor)
{
    if (!decompressor)
        return;
    if (decompressor->zstd)
        ZSTD_freeDCtx(decompressor->zstd);
    else
        inflateEnd(&decompressor->gzip);
    free(decompressor);
}

/* These two return what is wrong, or NULL. */
static const char *step_zstd(struct decompressor *decompressor, ZSTD_inBuffer *from,
                             ZSTD_outBuffer *to)
{
    size_t result = ZSTD_decompressStream(decompressor->zstd, to, from);
    if (from->pos || to->pos)
        decompressor->at_boundary = result == 0;
    return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static const char *step_gzip(struct decompressor *decompressor, ZSTD_inBuffer *from,
                             ZSTD_outBuffer *to)
{
    z_stream *gzip = &decompressor->gzip;
    gzip->next_in = from->src;
    gzip->avail_in = (uInt)from->size;
    gzip->next_out = to->dst;
    gzip->avail_out = (uInt)to->size;
    int result = inflate(gzip, Z_NO_FLUSH);
    from->pos = from->size - gzip->avail_in;
    to->pos = to->size - gzip->avail_out;
    if (from->pos || to->pos)
        decompressor->at_boundary = result == Z_STREAM_END;
    if (result == Z_STREAM_END)
        inflateReset(gzip);
    else if (result != Z_OK && result != Z_BUF_ERROR)
        return gzip->msg ? gzip->msg : zError(result);
    return NULL;
}

bool expansion_add(struct expansion *sums, uint64_t compressed, uint64_t plain, struct error *error)
{
    sums->compressed += compressed;
    sums->plain += plain;
    return sums->plain <= UNCHECKED_SIZE || sums->plain / EXPANSION_MAX <= sums->compressed ||
           fail(error, "Real profiles do not. If you trust it, and can, decompress it first.",
                "the compressed data grows to over %d MiB and over %d times its size",
                UNCHECKED_SIZE >> 20, EXPANSION_MAX);
}

bool decompressor_step(struct decompressor *decompressor, struct cursor *compressed,
                       struct buffer *plain, struct error *error)
{
    ZSTD_inBuffer from = {compressed->bytes + compressed->position, cursor_remaining(compressed),
                          0};
    ZSTD_outBuffer to = {buffer_extend(plain, STEP_SIZE), STEP_SIZE, 0};
    const char *fault = (decompressor->zstd ? step_zstd : step_gzip)(decompressor, &from, &to);
    compressed->position += from.pos;
    plain->size -= STEP_SIZE - to.pos;
    if (!fault)
        return expansion_add(&decompressor->expansion, from.pos, to.pos, error);
    return fail(error, "Copy or compress the file again.",
                "the %s data is damaged near offset %" PRIu64 ": %s",
                decompressor->zstd ? "zstd" : "gzip", cursor_offset(compressed), fault);
}

bool decompressor_at_boundary(const struct decompressor *decompressor)
{
    return decompressor->at_boundary;
}

#include "runtimes/dotnet/bundle.h"

#include "symbols/elf/sections.h"

#include <libdeflate.h>

/* The SHA-256 of ".net core bundle". The offset of the manifest stands before it. */
#define SIGNATURE                                                                                  \
    "\x8b\x12\x02\xb9\x6a\x61\x20\x38\x72\x7b\x93\x02\x14\xd7\xa0\x32\x13\xf5\xb9\xe6\xef\xae\x33" \
    "\x18\xee\x3b\x2d\xce\x24\xb3\x6a\xae"

enum {
    VERSION = 6, /* since .NET 6 */
    SETTINGS_SIZE = 40,
    UNPACKED_SIZE_MAX = 256 << 20,
    DEFLATE_RATIO_MAX = 1032,
};

bool dotnet_inflate(struct cursor packed, uint64_t size, struct buffer *bytes)
{
    size_t packed_size = cursor_remaining(&packed);
    if (!size || size > min_u64(UNPACKED_SIZE_MAX, (uint64_t)packed_size * DEFLATE_RATIO_MAX))
        return false;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool is_done =
        inflater && libdeflate_deflate_decompress(inflater, cursor_bytes(&packed, packed_size),
                                                  packed_size, buffer_extend(bytes, (size_t)size),
                                                  (size_t)size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return is_done;
}

static struct cursor take_text(struct cursor *list)
{
    uint64_t size = cursor_uleb(list);
    return cursor_slice(list, size);
}

bool bundle_extract(struct cursor program, uint64_t manifest, const char *name,
                    struct buffer *contents)
{
    struct cursor list = cursor_at(&program, manifest);
    list.failed |= cursor_u32(&list) != VERSION;
    cursor_u32(&list); /* its minor version */
    uint32_t count = cursor_u32(&list);
    take_text(&list); /* its id */
    cursor_bytes(&list, SETTINGS_SIZE);
    for (; count && !list.failed; count--) {
        struct cursor rest = cursor_at(&program, cursor_u64(&list));
        uint64_t size = cursor_u64(&list);
        uint64_t packed_size = cursor_u64(&list);
        cursor_u8(&list); /* its kind */
        struct cursor path = take_text(&list);
        if (path.failed || path.size != strlen(name) || memcmp(path.bytes, name, path.size) != 0)
            continue;
        struct cursor stored = cursor_slice(&rest, packed_size ?: size);
        if (packed_size)
            return dotnet_inflate(stored, size, contents);
        if (size > UNPACKED_SIZE_MAX)
            return false;
        buffer_add(contents, stored.bytes, stored.size);
        return !stored.failed;
    }
    return false;
}

bool bundle_read(const struct binary *program, const char *name, struct buffer *contents)
{
    CLEANUP(elf_end_indirect) Elf *elf = elf_open(program->descriptor);
    struct cursor data = section_bytes(section_named(elf, ".data"));
    const uint8_t *signature =
        data.size ? memmem(data.bytes, data.size, SIGNATURE, sizeof SIGNATURE - 1) : NULL;
    if (!signature)
        return false;
    uint64_t manifest = cursor_number_at(&data, (uint64_t)(signature - data.bytes) - 8, 8);
    size_t size = 0;
    const char *bytes = elf_rawfile(elf, &size);
    return bundle_extract(cursor_over(bytes, size), manifest, name, contents);
}

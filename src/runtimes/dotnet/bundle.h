/* The files that `dotnet publish -p:PublishSingleFile=true` has put into a program. */
#pragma once

#include "base/buffer.h"
#include "process/binary.h"

/* `name` is relative to the program's folder. False if it is no bundle, or lacks that file. */
bool bundle_read(const struct binary *program, const char *name, struct buffer *contents);
/* The same with the whole program's bytes, and the offset of its list of files. */
bool bundle_extract(struct cursor program, uint64_t manifest, const char *name,
                    struct buffer *contents);

/* Adds `size` bytes from a raw DEFLATE stream, as .NET compresses its files. */
bool dotnet_inflate(struct cursor packed, uint64_t size, struct buffer *bytes);

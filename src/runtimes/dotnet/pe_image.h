/* The PE file that holds a .NET assembly. The bytes are untrusted, and borrowed. */
#pragma once

#include "base/cursor.h"

enum {
    PE_HEADERS_SIZE = 4096, /* what pe_image_open() reads lies in so many bytes */
    PDB_ID_SIZE = 16,
};

/* The origin of each cursor here is its offset in the file. */
struct pe_image {
    struct cursor file, sections;
    uint16_t machine;
    uint64_t directories; /* their offset */
};

bool pe_image_open(struct pe_image *image, struct cursor file);
/* From an address in the image to the end of its section. */
struct cursor pe_image_at(const struct pe_image *image, uint32_t address);
struct cursor pe_image_metadata(const struct pe_image *image);
/* From the header of its precompiled code on. */
struct cursor pe_image_native_header(const struct pe_image *image);

struct cursor pe_image_debug_directory(const struct pe_image *image);
/* These two read that directory. The first gives the id of a portable PDB, and then its path. */
struct cursor pe_image_pdb_link(const struct pe_image *image);
struct cursor pe_image_embedded_pdb(const struct pe_image *image);

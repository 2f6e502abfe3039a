/*
 * An ELF file that a target has mapped, held open so that it can still be read after it is
 * deleted or rebuilt.
 *
 * A binary never changes once it is made. It is counted by reference, and any thread may use it.
 * libelf is not safe across threads, so each reader makes its own handle with elf_open().
 */
#pragma once

#include "base/cursor.h"
#include "base/vector.h"
#include "process/root.h"

#include <libelf.h>
#include <stdatomic.h>
#include <sys/stat.h>

enum {
    BUILD_ID_MAX = 64,
    BUILD_ID_TEXT_SIZE = 2 * BUILD_ID_MAX + 1,
};

/* The part of a loadable segment that comes from the file. */
struct segment {
    uint64_t address, file_offset, size;
    bool executable;
};

struct binary {
    atomic_int references;
    int descriptor;
    char *path;                        /* as the target saw it */
    struct root *root;                 /* where to look for its debug files; may be NULL */
    char build_id[BUILD_ID_TEXT_SIZE]; /* hexadecimal, or "" */
    uint16_t machine;                  /* EM_X86_64 and so on */
    uint64_t entry;
    bool is_program; /* it can be run, and so is never unloaded */
    VECTOR(struct segment) segments;
    struct stat status; /* when it was opened */
};

/* Takes the descriptor, which may be -1, and retains the root. NULL unless it is of an ELF file. */
struct binary *binary_new(int descriptor, const char *path, struct root *root);
/* The same for the file at a path in a root, which may be NULL. */
struct binary *binary_open(struct root *root, const char *path);
/* The same for an image in memory, such as the vDSO. */
struct binary *binary_from_memory(const void *bytes, size_t size, const char *path,
                                  struct root *root);
struct binary *binary_retain(struct binary *binary);
void binary_release(struct binary *binary);

/* Whether the file was overwritten in place, so that what is read from it now would be wrong. */
bool binary_changed(const struct binary *binary);
/* That of its inode, or 0 if the file system does not tell. */
uint32_t binary_generation(const struct binary *binary);
/* The ELF address of the start of an executable mapping. False if it maps no code of this file. */
bool binary_address_of(const struct binary *binary, uint64_t file_offset, uint64_t size,
                       uint64_t *address);
/* The reverse, for an address in an executable segment or just before it. */
uint64_t binary_offset_of(const struct binary *binary, uint64_t address);
/* The segment that holds an address, read through `elf`, with its own address as the origin. */
struct cursor binary_segment_around(const struct binary *binary, Elf *elf, uint64_t address);
/* Its bytes from the address on, and at most `limit` of them. */
struct cursor binary_bytes_at(const struct binary *binary, Elf *elf, uint64_t address,
                              uint64_t limit);

/*
 * A handle on any ELF file, or NULL; end it with elf_end(). The descriptor must outlive it. If
 * the file is cut short meanwhile, the missing part reads as zeros instead of raising SIGBUS.
 */
Elf *elf_open(int descriptor);
void elf_end_indirect(Elf **elf);
void build_id_text(const void *bytes, size_t size, char text[BUILD_ID_TEXT_SIZE]);

/* Opens the very file that a process has mapped, though its path may now lead to another. */
#pragma once

#include "process/binary.h"

#define VDSO_PATH "[vdso]"

/* A mapping, as the kernel describes it: with a build id or with an inode. */
struct memory_mapping {
    int32_t pid, tid;
    uint64_t start, size, file_offset;
    const char *path;
    const char *build_id; /* hexadecimal, or "" */
    uint64_t device, inode;
    uint64_t listed_at; /* when /proc showed it, on the real-time clock; or 0 */

    uint64_t generation; /* of the inode, whose number a later file may have; or 0 */
    /* A library was unloaded since it was listed, so its path and inode may be another file's now.
     */
    bool is_outdated;

    /* Only /proc tells these. */
    bool is_data; /* not executable */
    bool is_private;
    uint64_t reserved_after; /* the size of the space without access that adjoins its end */
    /* The mapping from the middle of another file that comes right after that, or NULL. */
    const struct memory_mapping *follower;
};

struct mapped_file {
    struct binary *binary; /* owned by the caller; NULL if no matching ELF file was found */
    uint64_t fingerprint;  /* of the file's inode, size and time */
    /*
     * The file itself, of which `binary` may be a copy; also owned by the caller. While it is open
     * no other file can get its inode. NULL if the binary has come from elsewhere.
     */
    struct binary *original;
    bool is_not_elf; /* the mapped file was found, and is something else */
};

void mapped_file_free(struct mapped_file *file);
uint64_t mapped_file_fingerprint(const struct binary *original);
/* Whether it had its present contents at a time on the real-time clock. */
bool mapped_file_predates(const struct binary *binary, uint64_t time);

/* A hash of all that a mapping says of its file. */
uint64_t mapping_digest(const struct memory_mapping *mapping);
/* The device of a file, in the form that a mapping has. */
uint64_t mapping_device_of(const struct stat *status);
/* Whether the path is the kernel's name for memory that has no file on disk. */
bool mapping_is_anonymous(const char *path);
bool mapping_is_deleted(const char *path);
/* The path without the " (deleted)" that the kernel may have added. The caller frees it. */
char *mapping_plain_path(const char *path);

/*
 * `mapped_at` is on the real-time clock. `root` is the process's last known root, or NULL; it is
 * brought up to date if the process is still there.
 */
struct mapped_file mapped_file_open(const struct memory_mapping *mapping, uint64_t mapped_at,
                                    struct root **root);
/* The vDSO that this kernel gives to processes like ours, or NULL. */
struct binary *own_vdso(void);

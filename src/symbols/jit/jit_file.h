/* Follows a perf map or a jitdump as it is written. */
#pragma once

#include "symbols/jit/jit_list.h"

#include <sys/stat.h>

struct jit_file {
    int descriptor;
    char *path; /* as the target knows it */
    struct jit_list list;
    struct stat status; /* at the latest reading */
    uint64_t read_at;

    /* The last bytes read, which tell whether the file has been written anew. */
    uint64_t tail_offset;
    size_t tail_size;
    char tail[64];
};

/* Takes the descriptor, which must be that of a regular file. */
struct jit_file *jit_file_new(int descriptor, const char *path, bool is_dump);
void jit_file_free(struct jit_file *file);

/*
 * Reads what is new. `now` is on the events' clock, and `wall_offset` leads from that to the
 * real-time clock. Both are 0 for a file of the past, where the last line for an address wins.
 */
void jit_file_catch_up(struct jit_file *file, uint64_t now, uint64_t wall_offset);
/* Whether it ends with a whole record, and nothing was left unread. */
bool jit_file_is_whole(const struct jit_file *file);

/* Empty if it has none. Only for a file that we have written ourselves. */
struct buffer jit_file_read_details(const struct jit_file *file, const struct jit_entry *entry);

/* Whether a path is that of a jitdump. A process maps its own, so that profilers see the name. */
bool jit_path_is_dump(const char *path);

/*
 * The code that a compiler inside a process has listed, in either of perf's formats: a perf map,
 * which is text, or a jitdump, which also has times and the code itself.
 *
 * The bytes are untrusted, and may come in any pieces. Time and memory are bounded whatever they
 * are. A zeroed list is an empty perf map.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/vector.h"

enum {
    /* With this many bytes in hand, jit_list_parse() always gets further. */
    JIT_WINDOW_SIZE = 64 * 1024
};

struct jit_entry {
    uint64_t time; /* from when it was there; never less than that of the entry before */
    uint64_t start, size;
    uint64_t code_offset;                  /* of its bytes in the file, or 0 */
    uint64_t details_offset, details_size; /* in the file: see jit_dump_add_details() */
    const char *name;
    void *attached; /* free for the list's owner to use */
};

/* When the bytes in hand were written. This is all that is known of the time of a map's lines. */
struct jit_writing {
    uint64_t earliest, latest;
    uint64_t end_offset; /* the size of the file at `latest` */
};

struct jit_list {
    bool is_dump;
    uint64_t offset;     /* where parsing goes on; past the end if the last record is not whole */
    const char *fault;   /* why it does not go on, or NULL */
    uint64_t created_at; /* as a dump's header says */
    VECTOR(struct jit_entry) entries;

    bool big_endian, has_foreign_clock, in_long_line;
    uint64_t details_offset, details_size; /* for the next entry */
    uint64_t cost;
    uint32_t used_levels;
    struct map buckets;
    struct arena names;
};

/* Leaves it empty, and of the same format. */
void jit_list_free(struct jit_list *list);

/* Copies the name. An entry that is empty, nameless or absurdly large is ignored. */
void jit_list_add(struct jit_list *list, struct jit_entry entry, size_t name_size);
/* Takes the whole records in `bytes`, which begin at `list->offset`, and moves that past them. */
void jit_list_parse(struct jit_list *list, struct cursor bytes, const struct jit_writing *writing);

/*
 * The latest entry up to `time` that holds the address. Failing that, it is the first after it,
 * since code may be listed late. NULL if there is none. It holds until the list next changes.
 */
struct jit_entry *jit_list_find(const struct jit_list *list, uint64_t address, uint64_t time);
/* Whether code of another name had the address before this entry. */
bool jit_list_has_other_before(const struct jit_list *list, const struct jit_entry *entry,
                               uint64_t address);

/* These write a jitdump, with only what the functions above read. `code` may be NULL. */
void jit_dump_add_header(struct buffer *dump);
void jit_dump_add_entry(struct buffer *dump, struct jit_entry entry, const void *code);
/* A record of our own, for the entry that follows. Only its runtime's row knows what is in it. */
void jit_dump_add_details(struct buffer *dump, const struct buffer *details);

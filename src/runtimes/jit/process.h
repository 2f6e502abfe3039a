/*
 * The generated code of one program in one process: finds its perf map and its jitdump, follows
 * them, and tells what was at an address at a given time. It is counted by reference.
 */
#pragma once

#include "process/process_facts.h"
#include "runtimes/image.h"
#include "runtimes/jit/instructions.h"
#include "runtimes/jit/live_code.h"
#include "runtimes/jit/naming.h"
#include "runtimes/jit/registered_code.h"
#include "runtimes/runtime.h"
#include "symbols/jit/jit_file.h"

#define USUAL_LIST_FOLDER "/tmp"

/* Where the lists of a recording are found, when it is read later. */
struct jit_archive {
    /* A descriptor of a regular file, or -1. */
    int (*open)(struct jit_archive *archive, const char *path);
    /* Whether the recording's clock is that of jitdumps. */
    bool (*has_monotonic_clock)(struct jit_archive *archive);
};

/* The processes of a recording that generate code. Its owner fills in the first group. */
struct jit_table {
    struct profile *profile;
    struct jit_archive *archive;           /* NULL if the processes run here and now */
    const struct preparation *preparation; /* of the command, or NULL */
    uint64_t wall_offset;                  /* from the events' clock to the real-time clock */
    bool walks_interpreters;
    bool names_promptly; /* no frame waits for its name beyond the next sweep */
    bool may_wait; /* for a runtime's first list, until the first request for names or sweep */

    struct map processes; /* of struct jit_process, by pid */
    uint64_t module_count;
    uint16_t machine; /* as in ELF; its owner sets it before code is kept */
};

/* Listed code that a stack has met. It lives as long as its process. */
struct jit_piece {
    uint64_t start, size;
    struct jit_name name;
    function_id function; /* 0 until the owner of the profile sets it */
    struct cursor code;   /* empty if it could not be read */
    struct frame_shapes shapes;
    bool has_shapes;
    bool is_described;   /* its runtime has no more to tell of it */
    const void *lines;   /* its runtime's, or NULL */
    bool is_in_doubt;    /* a map without times has had other code in its place */
    bool is_replaced;    /* its memory has other code now */
    uint64_t checked_at; /* when that was last looked at */
};

struct jit_process {
    /* Runtimes read this group. */
    int32_t pid;
    struct jit_table *table;
    struct root *root; /* NULL with an archive */
    struct process_facts facts;
    bool has_facts; /* it was still there to be looked at */
    struct jit_file *dump, *map;
    bool has_missed;          /* precompiled code was not listed; the runtime may clear this */
    bool runs_generated_code; /* a stack has shown it, or it is long past its start */
    bool is_ending;           /* this is the last chance for names */
    bool may_wait;            /* no samples are coming in, so a wait for the runtime loses none */

    /* And may set this one. */
    void *state;
    char *folder;            /* of its lists */
    bool removes_lists;      /* they exist only because we asked */
    bool all_code_is_listed; /* but for the runtime's own stubs */
    bool may_omit_frame_pointers;
    char *fault; /* a note on why names are missing, with the remedy */
    /* A jitdump that we write of what the runtime reports. It lags behind the code. */
    struct jit_file *relayed;
    uint64_t relayed_until; /* it has all code that was compiled before this time */
    bool relays_more;

    int references;
    const struct runtime *runtime; /* or NULL */
    const struct runtime *joined;  /* the same, unless it is a recording's or a fork's */
    struct jit_process *parent;    /* whose code it has from a fork */
    unsigned ancestor_count;
    uint64_t forked_at, read_until;
    char *announced_dump;
    uint64_t announced_at;
    int64_t dump_clock_offset;
    struct jit_list precompiled;
    struct map listed_files; /* by bias: what the runtime's row has opened, or NULL */
    VECTOR(struct jit_piece *) pieces;
    size_t code_bytes;
    struct live_code live_code;
    uint64_t replacements; /* how many pieces were found to be replaced */
    struct jit_naming naming;
    struct known_interpreter interpreter; /* as of the stack that is being made */
    struct registered_code registered;
    struct jit_instructions instructions;
};

/* Brings the lists up to date, if they may lack something from before `time`. */
void jit_process_catch_up(struct jit_process *process, uint64_t time);
/* The same for the last time. */
void jit_process_finish(struct jit_process *process);
/* Adds the precompiled code of a mapped file, once. False if there was nothing to do. */
bool jit_process_list_file(struct jit_process *process, const char *path, uint64_t bias);
/* Whether all code of an image is listed, but for stubs and what has yet to be relayed. */
bool jit_process_lists_all_of(const struct jit_process *process, const struct image *image,
                              uint64_t bias);
/* NULL if the address is not listed. */
struct jit_piece *jit_process_find(struct jit_process *process, uint64_t address, uint64_t time);
const struct frame_shape *
jit_piece_shape(struct jit_piece *piece, const struct architecture *architecture, uint64_t address);
/* Whether `callee` has taken over from its caller's frame. Either may be NULL. */
bool jit_piece_replaces(const struct jit_piece *callee, const struct jit_piece *caller);
/* Whether it may have, but neither their names nor their code tell. */
bool jit_piece_may_replace(const struct jit_piece *callee, const struct jit_piece *caller);

/* For the runtimes. The last date of change at which a file is surely the one that it has mapped.
 */
uint64_t jit_process_loaded_by(const struct jit_process *process);
/* Looks for the jitdump again, also among deleted files, and reads it. */
void jit_process_reopen_dump(struct jit_process *process);
/* The present time on the events' clock. */
uint64_t jit_process_now(const struct jit_process *process);
/* The caller frees it. */
char *perf_map_path(const char *folder, int32_t pid);

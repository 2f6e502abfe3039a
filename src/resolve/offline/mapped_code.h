/*
 * The code that a pprof or gperftools file says was mapped, and frames for addresses in it.
 *
 * A file on this machine gives names only if it is shown to be the one that was mapped, or if the
 * user says so with --exe or --symfs. All other code is named by its module and offset.
 * A zeroed one with `profile` set is ready.
 */
#pragma once

#include "base/map.h"
#include "profile/event.h"
#include "resolve/offline/code_names.h"
#include "resolve/offline/file_finder.h"

enum {
    RETURNS_TO_CHECK = 64
};

struct code_mapping {
    struct memory_mapping described; /* its strings belong to the profile */
    enum code_kind kind;
    VECTOR(uint64_t) returns;
    bool is_open, lacks_names;
    struct mapping placed; /* once it is open */
    struct code_names *names;
};

struct mapped_code {
    struct profile *profile;
    thread_id thread; /* of the events that announce the mappings */
    VECTOR(struct code_mapping) mappings;
    struct provenance provenance;
    struct file_finder *finder;
    struct binary *exe;
    size_t exe_position;
    struct map names; /* by module */
};

void mapped_code_free(struct mapped_code *code);

/* Gives its position. */
size_t mapped_code_add(struct mapped_code *code, const struct memory_mapping *mapping);
/* Notes a return address, by which a file without a build id can be checked. */
void mapped_code_add_return(struct mapped_code *code, size_t position, uint64_t address);
/*
 * Call it after the last mapping, with the descriptor of the input and the options, which may be
 * NULL. Fails if --exe is none of the mapped files, or --symfs no folder.
 */
bool mapped_code_find_files(struct mapped_code *code, int input, const char *exe, const char *symfs,
                            struct error *error);
/* The name of the program, going by the first mapping that is no library, or NULL. */
const char *mapped_code_program(const struct mapped_code *code);

/* The frame, still without a name, of an address in the mapping at `position`. */
struct frame mapped_code_locate(struct mapped_code *code, size_t position, uint64_t address);
frame_id mapped_code_name(struct mapped_code *code, size_t position, const struct frame *frame);
/* For an address in no mapping. */
frame_id mapped_code_stray_frame(struct mapped_code *code, uint64_t address, uint32_t flags);

/* What to say of the mappings that gave no names, or NULL. The caller frees it. */
char *mapped_code_warning(const struct mapped_code *code);
/* Passes on the mappings that frames lie in. */
bool mapped_code_announce(struct mapped_code *code, struct sink *sink, struct error *error);

/* Whether a path is that of a program, and not of a library or of memory without a file. */
bool is_program_path(const char *path);

/*
 * The language runtimes, behind one interface.
 *
 * To add one, give it a folder with a `struct runtime`, and a row in runtime.c. Code that is listed
 * in a perf map or a jitdump and keeps frame pointers is named and unwound without any.
 */
#pragma once

#include "base/buffer.h"
#include "process/binary.h"
#include "profile/profile.h"
#include "unwind/step_plan.h"
#include "unwind/unwinder.h"

struct jit_list;
struct jit_process;
struct preparation;

/* What a name in a perf map or a jitdump says. */
struct jit_name {
    enum code_kind kind;
    struct buffer name, module, file;
    struct buffer signature, variant; /* as in `struct function` */
    uint32_t line;
    /* It took over from a frame of the same function, which is still on the stack below it. */
    bool replaces_caller;
    /* It has many entries and makes its own return addresses, so its instructions tell nothing. */
    bool is_interpreter;
    /* It only marks an interpreted function on the native stack, and may lack a frame pointer. */
    bool is_trampoline;
};

/* A frame that the unwinder is about to leave. */
struct step {
    const struct architecture *architecture;
    const struct position *position;
    const struct jit_piece *callee;  /* the listed code that it has called, or NULL */
    const struct frame_shape *shape; /* if its instructions tell it */
    void *image_state;               /* from `open_image` */
    bool all_code_is_listed;
};

/* Any function may be NULL. */
struct runtime {
    const char *name;
    enum code_kind kind; /* of its generated code */

    /* For a runtime that generates code: whether a process that maps this path runs it. */
    bool (*is_mapped_by)(const char *path);
    /* For one that is compiled into programs: NULL unless the file holds it. */
    void *(*open_image)(struct binary *binary);
    void (*close_image)(void *state);

    /* Before a command starts. True if it has arranged for the runtime to list its code. */
    bool (*prepare)(struct preparation *preparation);
    /* For live processes: on finding the runtime, before each reading of its lists, and last. */
    void (*join)(struct jit_process *process);
    void (*refresh)(struct jit_process *process);
    void (*leave)(struct jit_process *process);

    /* Lists the code in a file with `file_suffix`, at its offsets plus `bias`. */
    void (*list_file)(struct cursor file, const char *path, uint64_t bias, struct jit_list *list);
    /* False, with nothing filled in, if the name is not in this runtime's spelling. */
    bool (*read_name)(const char *listed, struct jit_name *name);
    /* Changes the plan, which comes as it would be for unknown code. */
    void (*correct_step)(const struct step *step, struct step_plan *plan);

    const char *remedy;      /* for code without names */
    const char *stub_name;   /* of unlisted code that `correct_step` finds to have no frame */
    const char *file_suffix; /* of the files, not ELF, that hold its precompiled code */
    bool lists_late;         /* names may come as late as its exit */
    bool has_plain_frames;   /* so the instructions of its unlisted code tell how to unwind it */
    bool has_code_in_files;  /* some of its generated code is linked into a program */
};

enum {
    RUNTIME_COUNT = 5
};

extern const struct runtime dotnet_runtime, go_runtime, jvm_runtime, node_runtime, python_runtime;
extern const struct runtime *const runtimes[RUNTIME_COUNT];

/* These return NULL if there is none. */
const struct runtime *runtime_mapped_by(const char *path);
const struct runtime *runtime_in_image(struct binary *binary, void **state);

/* By the spelling of `runtime`, or of any if that is NULL. An unknown spelling is kept as it is. */
void jit_name_read(const struct runtime *runtime, const char *listed, struct jit_name *name);
void jit_name_free(struct jit_name *name);
/* The function of that name. It borrows from the name. */
struct function jit_name_function(struct jit_name *name, struct profile *profile);

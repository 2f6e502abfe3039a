/*
 * The language runtimes, behind one interface.
 *
 * To add one, give it a folder with a `struct runtime`, and name that in runtime.c. Fill in only
 * the groups that apply. Code that is listed in a perf map or a jitdump and keeps frame pointers
 * is named and unwound without any row.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "process/binary.h"
#include "profile/profile.h"
#include "runtimes/interpreter.h"
#include "symbols/symbols.h"
#include "unwind/unwinder.h"

struct agent_invitation;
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
    /* Not 0 if the name does not tell whether it did. Then it is the same for all the function's
     * code. */
    uint64_t tierless_key;
    /* It has many entries and makes its own return addresses, so its instructions tell nothing. */
    bool is_interpreter;
    /* It only marks an interpreted function on the native stack, and may lack a frame pointer. */
    bool is_trampoline;
};

/* Listed code, as a stack has met it. */
struct code_sighting {
    struct jit_piece *piece;
    uint64_t address, time; /* the address is inside the call if `is_return` */
    bool is_return;
    const char *path; /* of the file that it is mapped from, with `bias`; or NULL */
    uint64_t bias;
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

/* What decides how a native function is shown. A zeroed one is for an input of native frames. */
struct native_context {
    bool has_interpreted_frames;       /* the sampler walks interpreters */
    const struct runtime *interpreter; /* the walked one that has the function, or NULL */
};

/* The part of a row for `stackwell trace`. A process reports `facts`, of enum calls_fact. */
struct tracing_row {
    uint32_t seen_fact; /* set for a process that maps the runtime, in case it cannot report */
    /* Adds to the command's environment: "NAME=VALUE", each with a NUL. May be NULL. */
    void (*add_variables)(struct buffer *variables);
    bool (*ran_without_hooks)(uint32_t facts);
    /* Gives the cause and the remedy of that. Always false. */
    bool (*explain_absence)(struct error *error);
    /* Optional. Has a running process load the hooks, and gives a connection to them, or -1. */
    int (*attach)(int32_t pid, const struct agent_invitation *invitation, const text_list *patterns,
                  struct error *error);
};

/* The part of a row for precompiled code. Little of a file runs, so each piece is named on demand.
 */
struct precompiled_row {
    /* Its code is at its offsets plus `bias`. NULL if it has none. The bytes are not kept. */
    void *(*open)(struct cursor bytes, const char *path, uint64_t bias);
    /* Adds the piece at an address, if there is one. */
    void (*list)(const void *file, uint64_t address, struct jit_list *list);
    void (*close)(void *file);
};

/* Any pointer but the name may be NULL. */
struct runtime {
    const char *name;
    enum code_kind kind; /* of its own frames; CODE_JIT unless the model has a kind for it */

    /* Names, from any input. */

    /* Whether another tool's frame with this source file is its own, and so has a bare name. */
    bool (*is_source_file)(const char *path);
    /* For a native function that was generated from its language: the name there, or NULL. */
    char *(*name_in_source)(const char *symbol, const char *module);
    /* What a native function is to it. `name` is NULL for one without a symbol. */
    enum function_role (*role_of)(const char *name, struct native_context context);

    /* For a runtime whose frames a sampler walks. */

    const struct interpreter_row *interpreter;

    /* For one that is compiled into programs. */

    /* NULL unless the file holds it. */
    void *(*open_image)(struct binary *binary);
    void (*close_image)(void *state);
    /* Whether `correct_step` does without inferred rules at this ELF address. May be NULL. */
    bool (*knows_frame)(const void *state, uint64_t address);
    /* Marks its programs, if their threads have two stacks. perf copies only one. */
    const char *two_stacks_section;
    /* Changes the plan that unknown code would get. It serves generated code too. */
    void (*correct_step)(const struct step *step, struct step_plan *plan);

    /* For one that generates code. */

    /* Whether a process that maps this path runs it. */
    bool (*is_mapped_by)(const char *path);
    /* Before a command starts: arranges for the runtime to list its code. */
    void (*prepare)(struct preparation *preparation);
    /* For live processes: on finding the runtime, before each reading of its lists, and last. */
    void (*join)(struct jit_process *process);
    void (*refresh)(struct jit_process *process);
    void (*leave)(struct jit_process *process);
    const struct precompiled_row *files; /* for those with `file_suffix` */
    /* False, with nothing filled in, if the name is not in this runtime's spelling. */
    bool (*read_name)(const char *listed, struct jit_name *name);
    /* Is asked once about each file that a stack of its processes meets. */
    struct collector (*find_collector)(struct binary *binary, struct unwind_table *table);
    /*
     * For a return address in listed code: whether the frame pointer is known to lead on. The code
     * is then not surveyed, and the step has no shape.
     */
    bool (*calls_from_linked_frame)(const struct jit_process *process, const struct step *step);
    /* For a name with a `tierless_key`: whether the code begins as one that `replaces_caller`. */
    bool (*starts_as_replacement)(struct cursor code);
    const char *tier_remedy; /* for such a name without code */
    /* For live processes: sets a piece's `lines`, and completes its name. False if it is too early.
     */
    bool (*describe)(struct jit_process *process, const struct code_sighting *sighting);
    /* The file and the line, in a piece that has `lines`. `callee` may be NULL. */
    struct location (*locate)(const struct code_sighting *sighting, const struct jit_piece *callee);
    /* Globs for the files of the runtime itself, up to a NULL. Their mallocs are not a program's.
     */
    const char *const *own_files;
    const char *remedy;       /* for code without names */
    const char *stub_name;    /* of unlisted code that `correct_step` finds to have no frame */
    const char *file_suffix;  /* of the files, not ELF, that hold its precompiled code */
    bool keeps_printed_names; /* in perf script text, its names stay as perf has printed them */
    bool lists_late;          /* names may come as late as its exit */
    bool has_plain_frames;    /* so the instructions of its unlisted code tell how to unwind it */
    bool has_code_in_files;   /* some of its generated code is linked into a program */

    /* For one whose calls can be traced, by hooks in agent/. */

    const struct tracing_row *tracing;

    /* For one that needs a helper process: `stackwell COMMAND PID`, which is not for users. */

    const char *helper_command;
    int (*run_helper)(int32_t pid);
};

enum {
    RUNTIMES_MAX = 16
};

/* It ends with NULL. */
extern const struct runtime *const runtimes[RUNTIMES_MAX + 1];

size_t runtime_position(const struct runtime *runtime);

/* These return NULL if there is none. */
const struct runtime *runtime_mapped_by(const char *path);
const struct runtime *runtime_in_image(struct binary *binary, void **state);
const struct runtime *runtime_of_source_file(const char *path);
/* The caller frees it. */
struct interpreter *interpreter_in_binary(struct binary *binary);

/* Whether a runtime has allocated the block of this stack for itself, as its compiler does. */
bool runtime_allocates_for_itself(const struct profile *profile, stack_id stack);

/* Guesses that choose a sampler, from a program's file and from a word of a command. */
bool program_suggests_interpreter(const char *path);
bool word_suggests_interpreter(const char *word);
bool program_has_two_stacks(const char *path);

/* The kind of another tool's frame that has this source file. CODE_NATIVE if no row knows it. */
enum code_kind source_file_kind(const char *path);
/*
 * Adds a native function, with the name and the role that the rows give it. One without a name is
 * called after its module and `address`.
 */
function_id runtimes_add_function(struct profile *profile, struct function function,
                                  uint64_t address, struct native_context context);

/* The same for one that we have looked up, with the kind, module and address of `place`. */
struct location location_of_source(struct profile *profile, const struct frame *place,
                                   const struct source_frame *source,
                                   struct native_context context);
/* Adds the function for a name that perf has printed from a perf map. 0 if no row reads it. */
function_id runtimes_add_printed_jit_function(struct profile *profile, const char *printed);

/* By the spelling of `runtime`, or of any if that is NULL. An unknown spelling is kept as it is. */
void jit_name_read(const struct runtime *runtime, const char *listed, struct jit_name *name);
void jit_name_free(struct jit_name *name);
/* The function of that name. It borrows from the name. */
struct function jit_name_function(struct jit_name *name, struct profile *profile);

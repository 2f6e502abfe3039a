/*
 * The part of a runtime's row for an interpreter.
 *
 * An interpreter keeps frames of its own, which the native stack does not show. A sampler walks
 * them into a section of the capture, and the row puts them among the native frames.
 */
#pragma once

#include "process/tasks.h"
#include "runtimes/image.h"
#include "unwind/unwinder.h"

/* The interpreter in one file, at that file's addresses. A row's own record begins with it. */
struct interpreter {
    const struct runtime *runtime;
    bool is_known_version;
    bool can_be_walked;             /* it also has our word size */
    uint64_t state, state_size;     /* the global variable from which a walk starts */
    uint64_t loop_start, loop_size; /* the evaluation loop */
    uint64_t cold_loop_start; /* its rarely used paths, if the compiler split them off; or 0 */
    struct collector collector;
};

/* Whether a frame in an interpreter's file is an activation of its evaluation loop. */
static inline bool interpreter_is_loop(const struct interpreter *interpreter,
                                       const struct native_frame *native)
{
    return native->address - interpreter->loop_start < interpreter->loop_size ||
           (interpreter->cold_loop_start && native->function_start == interpreter->cold_loop_start);
}

/* The interpreter that one process runs. It holds until the resolver is next called. */
struct known_interpreter {
    const struct interpreter *interpreter; /* NULL if there is none */
    uint64_t bias;
    uint64_t code_generation; /* changes whenever the walker has to send all its records again */
};

/* What a walker has read of one thread. Only the runtime's row knows what an entry is. */
struct runtime_section {
    const struct runtime *runtime; /* NULL if no walker has found the thread */
    uint64_t state;                /* where the walk started, in the process */
    const void *entries;
    size_t entry_count;
    bool holds_gil;
};

/* One stack of a process that runs an interpreter. */
struct interpreted_stack {
    const struct image *image; /* of the interpreter */
    uint64_t bias;
    bool was_walked; /* if not, it has no entries */
    const void *entries;
    size_t entry_count;
    const struct native_frame *natives; /* leaf first */
    size_t native_count;
    bool reaches_root;
    const struct registers *registers; /* of the leaf */
    const struct stack_memory *memory;
};

/* An interpreted frame, and its place in the stack. */
struct placed_frame {
    /* It is a callee of this native frame. `native_count` is beyond the last that was unwound. */
    size_t native;
    frame_id frame;       /* 0 where frames are missing */
    bool replaces_native; /* it is shown instead of that frame */
};

typedef VECTOR(struct placed_frame) placed_frames;

struct jit_name;

/* `state` is the row's own, for one recording. It starts as `state_size` zeros. */
struct interpreter_row {
    const char *language, *versions; /* for notes */
    /* Parts of the words of a command that runs it, and of the name of its library. */
    const char *command_hints[4];
    enum gap missing_frames;
    size_t state_size;

    /* NULL if the binary holds no such interpreter. The caller frees it. */
    struct interpreter *(*find)(struct binary *binary);
    /* Whether the interpreter in this region of a live process has a thread. */
    bool (*has_started)(const struct region *region, int32_t pid);
    /* Takes what a walker sends ahead of the captures that refer to it, such as names. */
    void (*take_record)(void *state, struct cursor record, const struct tasks *tasks);
    /* Appends the stack's interpreted frames, leaf first. */
    void (*interleave)(void *state, struct profile *profile, const struct interpreted_stack *stack,
                       placed_frames *placed);
    /* Of a live process: adds names from allocate(), by the thread ids of its own namespace. */
    void (*name_threads)(int32_t tid, struct known_interpreter known, struct map *names);
    /* Of a live process too: fills in what it knows of a symbol in jit/registered_code.h. */
    void (*name_compiled)(int32_t tid, struct known_interpreter known, const char *symbol,
                          struct jit_name *name);

    /* Drops old records, if there are many. After true the walkers must send all of them again. */
    bool (*expire)(void *state);
    /* After a renewal of the profile. */
    void (*forget_ids)(void *state);
    void (*free_state)(void *state);
};

/*
 * The definitions that events refer to: event types, processes, threads, modules, functions,
 * frames and stacks.
 *
 * A source (a sampler or a reader) adds a definition here before the first event that uses it;
 * whoever receives the event looks it up by id. Tables only grow, an id is a position in its
 * table, and equal definitions share one id. Row 0 of each table but `types` means "none".
 *
 * The profile owns every string: the profile_add_* functions copy what they are given, take NULL
 * as "", and equal strings end up as equal pointers. One thread uses a profile at a time.
 *
 * The values of the enums here are stored in recordings: never change or reuse one.
 */
#pragma once

#include "base/string_pool.h"

typedef uint32_t type_id;
typedef uint32_t process_id;
typedef uint32_t thread_id;
typedef uint32_t module_id;
typedef uint32_t function_id;
typedef uint32_t frame_id;
typedef uint32_t stack_id;

enum field_kind {
    FIELD_INTEGER = 0,
    FIELD_STRING = 1, /* ends at the first NUL */
    FIELD_ARRAY = 2,  /* of integers */
};

/* For the last two, the field holds a 32-bit word: the length above a 16-bit offset. */
enum field_place {
    FIELD_IN_PLACE = 0,
    FIELD_AT_OFFSET = 1,   /* from the start of the payload: the kernel's __data_loc */
    FIELD_AFTER_FIELD = 2, /* from the end of the field: the kernel's __rel_loc */
};

/* Where a value stands in the payload of a sample, as in a tracepoint's format file. */
struct field {
    const char *name;
    enum field_kind kind;
    enum field_place place;
    uint32_t offset, size;
    uint32_t element_size; /* of an integer, or of one item of an array */
    bool is_signed;
    bool is_address; /* best shown in hexadecimal */
};

#define UNIT_NANOSECONDS "nanoseconds"
#define UNIT_COUNT "count"

struct event_type {
    const char *name;   /* "cpu-clock", "sched:sched_switch" */
    const char *unit;   /* of weights */
    uint64_t period;    /* the usual weight of one sample; 0 if it varies or is unknown */
    bool is_tracepoint; /* samples carry a payload */
    bool big_endian;    /* the payload's byte order */
    const struct field *fields;
    uint32_t field_count;
};

/* One program in one process: an exec or a new name makes a new row with the same pid. */
struct process {
    int32_t pid, parent_pid;
    const char *name;
};

/* A new name makes a new row with the same tid. */
struct thread {
    process_id process;
    int32_t tid;
    const char *name;
};

enum code_kind {
    CODE_NATIVE = 0,
    CODE_KERNEL = 1,
    CODE_PYTHON = 2,
    CODE_DOTNET = 3,
    CODE_JIT = 4,
};

struct module {
    const char *path;     /* as the target saw it, or a name such as "[vdso]" */
    const char *build_id; /* lowercase hexadecimal, or "" */
    const char *name;     /* the last part of the path */
    uint64_t variant;     /* tells apart files whose path and build id do not; otherwise 0 */
};

/* What a function is to an interpreter, which decides whether it is shown by default. */
enum function_role {
    ROLE_ORDINARY = 0,  /* not part of an interpreter */
    ROLE_PLUMBING = 1,  /* the evaluation loop, call helpers, start-up */
    ROLE_HELPER = 2,    /* a small step of an instruction: boxing, allocation, look-up */
    ROLE_ANONYMOUS = 3, /* in the interpreter, without a symbol */
    ROLE_BUILTIN = 4,   /* in the interpreter, doing work of its own */
};

/* Why a stack is not whole. A frame with a gap stands where the missing frames would be. */
enum gap {
    GAP_NONE = 0,
    GAP_TOO_MANY_FRAMES = 1,
    GAP_STACK_CUT = 2,
    GAP_NO_RULES = 3,
    GAP_NO_FILE = 4,
    GAP_BAD_FRAME = 5,
    GAP_PYTHON_MISSING = 6,
    GAP_NO_USER_STACK = 7,
    GAP_CHAIN_CUT = 8,
    GAP_NOT_UNWOUND = 9,
    GAP_COUNT
};

/* Identified by kind, module, name and file. */
struct function {
    enum code_kind kind;
    module_id module;
    const char *name; /* bare: demangled, with no argument list, file or suffix */
    const char *file; /* where it is defined, or "" */
    uint32_t line;    /* where it is defined, or 0 */
    enum function_role role;
    enum gap gap; /* set for the functions that stand for a gap */
};

/* A place in the source of one function. */
struct location {
    function_id function;
    uint32_t line;    /* 0 if unknown */
    const char *file; /* of that line, which need not be the function's file */
};

enum frame_flags {
    /* The address is one less than a return address, so that it lies inside the call. */
    FRAME_RETURN = 1,
    /* An interpreted frame is at a call instruction: native code under it is a callee. */
    FRAME_CALLING = 2,
};

/*
 * One level of a stack. A frame of machine code is identified by its module and address, and is
 * named later by profile_name_frame(). Any other frame is identified by its locations.
 */
struct frame {
    enum code_kind kind;
    module_id module; /* 0 for a frame without an address */
    uint64_t address; /* as in the module's ELF file; absolute for the kernel and JIT code */
    uint32_t flags;
    uint32_t location_count;          /* 0 until it is named */
    const struct location *locations; /* the real function, then those inlined, outermost first */
};

/* A node of the tree of all stacks: `frame` is the leaf, and `caller` the rest. */
struct stack {
    stack_id caller;
    frame_id frame;
};

/* Facts about the whole recording. Numbers are decimal text. Unknown keys are carried along. */
#define PROPERTY_SAMPLER "sampler"
#define PROPERTY_COMMAND "command"
#define PROPERTY_HOST "host"
#define PROPERTY_KERNEL "kernel"
#define PROPERTY_ARCHITECTURE "architecture" /* as uname -m */
#define PROPERTY_CPUS "cpus"
#define PROPERTY_VERSION "stackwell"       /* of the program that recorded */
#define PROPERTY_CLOCK "clock"             /* of event times: "monotonic" */
#define PROPERTY_WALL_OFFSET "wall_offset" /* add to an event time for nanoseconds since 1970 */
#define PROPERTY_START "start"             /* on the events' clock */
#define PROPERTY_END "end"
#define PROPERTY_NOTE "note" /* a line for the reader on what is missing; there may be several */

struct property {
    const char *key, *value;
};

struct profile {
    VECTOR(struct property) properties;
    VECTOR(struct event_type) types;
    VECTOR(struct process) processes;
    VECTOR(struct thread) threads;
    VECTOR(struct module) modules;
    VECTOR(struct function) functions;
    VECTOR(struct frame) frames;
    VECTOR(struct stack) stacks;
    VECTOR(frame_id) named_frames; /* the frames of machine code, in the order they were named */

    struct string_pool strings;
    struct arena arena;
    struct hash_index process_index, thread_index, module_index, function_index, frame_index,
        stack_index;
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);
void profile_free_indirect(struct profile **profile);

/* The same key and value a second time are ignored. */
void profile_add_property(struct profile *profile, const char *key, const char *value);
void profile_add_number(struct profile *profile, const char *key, uint64_t value);
/* The latest value, or NULL. */
const char *profile_property(const struct profile *profile, const char *key);

type_id profile_add_type(struct profile *profile, const struct event_type *type);
process_id profile_add_process(struct profile *profile, const struct process *process);
thread_id profile_add_thread(struct profile *profile, const struct thread *thread);
module_id profile_add_module(struct profile *profile, const char *path, const char *build_id);
module_id profile_add_module_variant(struct profile *profile, const char *path,
                                     const char *build_id, uint64_t variant);
function_id profile_add_function(struct profile *profile, const struct function *function);
frame_id profile_add_frame(struct profile *profile, const struct frame *frame);
/*
 * For a frame that has its locations. It loses its module if other code has had its address, as
 * happens from one boot to the next, and with a JIT.
 */
frame_id profile_add_named_frame(struct profile *profile, const struct frame *frame);
stack_id profile_add_stack(struct profile *profile, stack_id caller, frame_id frame);

/* Names a frame of machine code. A frame that has a name keeps it. */
void profile_name_frame(struct profile *profile, frame_id frame, const struct location *locations,
                        uint32_t count);
/* The function for code without a symbol that starts at `address`: "libfoo.so+0x1a40". */
function_id profile_add_unnamed_function(struct profile *profile, enum code_kind kind,
                                         module_id module, uint64_t address,
                                         enum function_role role);
/* Names by its address every frame that still has no name, as in a recording that was cut. */
void profile_name_remaining_frames(struct profile *profile);

static inline const struct process *process_of_thread(const struct profile *profile,
                                                      thread_id thread)
{
    return &profile->processes.items[profile->threads.items[thread].process];
}

/* "native", "kernel", "python", "dotnet" or "jit". */
const char *code_kind_name(enum code_kind kind);

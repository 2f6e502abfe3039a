/* The records that a sampler in the kernel or in the target sends to the stackwell process. */
#pragma once

#include "abi/machine.h"
#include "abi/types.h"

enum {
    CAPTURE_STACK_MAX = 512 * 1024,
    CAPTURE_FRAMES_MAX = 2048,
    CAPTURE_KERNEL_FRAMES_MAX = 127,
    CAPTURE_STACK_COPIES = 2,
    /* Below the stack pointer, where a leaf function may keep registers. */
    CAPTURE_RED_ZONE = 128,
};

enum record_kind {
    RECORD_CAPTURE = 1,
    RECORD_PYTHON_CODE = 2,
    RECORD_WAIT = 3,
    RECORD_MAPPINGS = 4,
    RECORD_URGENT = 5,
};

enum capture_flags {
    CAPTURE_HAS_USER = 1,     /* kernel threads and exiting processes have no user part */
    CAPTURE_FOREIGN_ABI = 2,  /* a 32-bit program under a 64-bit kernel */
    CAPTURE_PYTHON_FOUND = 4, /* the interpreter has a state for this thread */
    CAPTURE_IN_KERNEL = 8,    /* it stands for system time, but has no chain of the kernel's */
    CAPTURE_HOLDS_GIL = 16,
};

struct capture_stack_copy {
    uint64_t address, size;
};

/* Followed by the kernel's chain (leaf first), the Python entries, and the stack copies. */
struct capture_record {
    uint32_t kind;
    uint32_t event; /* its position among the events being recorded */
    uint64_t time, period;
    int32_t pid, tid;
    int32_t cpu;
    uint32_t flags;
    uint32_t kernel_count, python_count;
    uint64_t python_runtime; /* the interpreter that was walked, or 0 */
    struct capture_stack_copy stacks[CAPTURE_STACK_COPIES];
    uint64_t registers[CAPTURE_REGISTER_COUNT]; /* by DWARF number */
};

enum {
    /* As a capture's event: it is the user stack of the wait whose serial number is its period. */
    WAIT_STACK_EVENT = 0x7fffffff,
    FOREIGN_SYSTEM_CALL = 0x7fffffff,
};

/* Time that a thread has waited, sent by the BPF program after the capture of that wait. */
struct wait_record {
    uint32_t kind;
    int32_t call; /* the system call's number; negative outside one */
    uint64_t time;
    int32_t pid, tid;
    uint64_t serial;
    uint64_t blocked, runnable;
    uint64_t arguments[2];
    uint32_t is_stopped;
    uint32_t kernel_count; /* 0 if it is as before; only so much of the chain is sent */
    uint64_t kernel_chain[CAPTURE_KERNEL_FRAMES_MAX];
};

/* A file at one path with one content. The first three are addresses in the kernel. */
struct file_version {
    uint64_t root, mount, entry;
    uint64_t size;
    uint64_t changed_at; /* its ctime */
};

/* The BPF program wakes the recorder with it. Where there is no file, all but the time may be 0. */
struct urgent_record {
    uint32_t kind;
    int32_t pid;
    uint64_t time;
    struct file_version file; /* that the process has just mapped */
};

/*
 * Python's frames, leaf first, in runs. A run is what one activation of the evaluation loop is
 * executing, and its anchor is an address inside that activation's native frame.
 */
enum python_entry_kind {
    PYTHON_RUN,           /* `value` is the anchor, or 0 if it has none */
    PYTHON_BROKEN_RUN,    /* the same, but its frames were being changed and are left out */
    PYTHON_FRAME,         /* `value` is the key of a code record */
    PYTHON_CALLING_FRAME, /* the same, at a call instruction */
    /*
     * The same, for a function that Nuitka has compiled. Native code runs it, under the run that it
     * begins. `instruction` is the low half of the address of its frame or its generator.
     */
    PYTHON_COMPILED_FRAME,
};

struct python_entry {
    uint64_t value;
    int32_t instruction; /* a byte offset in the code; negative before the first */
    uint32_t kind;
};

enum {
    PYTHON_ENTRIES_MAX = 2 * CAPTURE_FRAMES_MAX + 64,
    PYTHON_SENT_KEYS = 1 << 16,
    PYTHON_NAME_MAX = 1024,
    PYTHON_FILE_MAX = 4096,
    PYTHON_LINE_TABLE_MAX = 32768,
};

/* A code object, sent before the first capture that uses its key. Only `bytes` in use are sent. */
struct python_code_record {
    uint32_t kind;
    int32_t pid;
    uint64_t key;
    uint64_t address, identity; /* for reading it again from outside */
    int32_t first_line;
    uint32_t name_size, file_size, line_table_size;
    uint8_t name_width, file_width; /* bytes for each character */
    uint8_t line_table_format;
    uint8_t complete; /* no part of it was on a page that was not present */
    uint8_t bytes[PYTHON_NAME_MAX + PYTHON_FILE_MAX + PYTHON_LINE_TABLE_MAX];
};

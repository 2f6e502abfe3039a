/* Where one build of CPython keeps what the frame walker reads. All offsets are in bytes. */
#pragma once

#include "abi/types.h"

/* What ties the frames to the native stack. */
enum python_anchoring {
    PYTHON_UNANCHORED,   /* up to 3.10: every frame has an activation of the loop to itself */
    PYTHON_CFRAMES,      /* 3.11 and 3.12: each activation links a _PyCFrame into a list */
    PYTHON_ENTRY_FRAMES, /* from 3.13: each puts a shim on the native stack, under its frames */
};

struct python_layout {
    uint16_t anchoring;
    uint16_t word_size;

    uint16_t runtime_interpreters;
    uint16_t interpreter_next, interpreter_threads;
    uint16_t interpreter_thread_serial; /* counts the thread states ever made */

    uint16_t thread_next, thread_id;
    uint16_t thread_frame; /* the innermost frame, or cframe */
    /* Up to 3.11 the GIL has its last holder, and then whether it is locked. Later a state knows.
     */
    uint16_t runtime_gil_holder, thread_gil_flags, thread_gil_mask;
    uint16_t thread_root_cframe, cframe_frame, cframe_previous;

    uint16_t frame_previous, frame_code, frame_owner;
    uint16_t frame_object;     /* 0 up to 3.10, where a frame is an object itself */
    uint16_t object_generator; /* in a frame object of Nuitka's */
    uint16_t frame_instruction;
    uint16_t instruction_size; /* if not 0, a frame holds an index in this unit, not a pointer */
    uint16_t entry_owner;      /* the owner of a shim frame; 0 if there are none */
    uint16_t frame_is_entry;   /* 3.11 has no shims, and flags the outermost frame of a run */
    /* Free-threaded builds give each thread a copy of the instructions. 0 in others. */
    uint16_t frame_copy_index, code_copies;

    uint16_t object_type, object_size, type_name;
    uint16_t code_name, code_file, code_line_table, code_first_line;
    uint16_t code_instructions; /* in place, or a bytes object where frames hold an index */

    uint16_t string_length, string_state, string_width_bit, ascii_data, compact_data, bytes_data;

    uint16_t frame_size, code_size; /* as far as the fields above reach */
    uint16_t line_table_format;     /* only passed on */
    uint64_t call_opcodes[4];       /* a bit for each opcode that calls something */
};

/* An interpreter in one process. */
struct python_process {
    uint64_t runtime; /* the address of _PyRuntime */
    /*
     * That of PyCode_Type, or 0. The type's name tells it too, but BPF cannot read that in a forked
     * child until the child has touched its page.
     */
    uint64_t code_type;
    struct python_layout layout;
};

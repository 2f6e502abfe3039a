/* Where one build of CPython keeps what the frame walker reads. All offsets are in bytes. */
#pragma once

#include "abi/types.h"

struct python_layout {
    uint16_t runtime_interpreters;
    uint16_t interpreter_next, interpreter_threads;
    uint16_t interpreter_thread_serial; /* counts the thread states ever made */

    uint16_t thread_next, thread_id, thread_cframe;
    uint16_t cframe_frame, cframe_previous;

    uint16_t frame_previous, frame_code, frame_instruction, frame_owner;
    uint16_t entry_owner; /* the owner of the shim frame that starts a run; 0 if there is none */

    uint16_t object_type, object_size, type_name;
    uint16_t code_name, code_file, code_line_table, code_first_line, code_instructions;

    uint16_t string_length, string_state, ascii_data, compact_data, bytes_data;

    uint64_t call_opcodes[4]; /* a bit for each opcode that calls something */
};

/* An interpreter in one process. */
struct python_process {
    uint64_t runtime; /* the address of _PyRuntime */
    struct python_layout layout;
};

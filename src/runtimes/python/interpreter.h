/* Recognizes a CPython executable or library by its symbols, which even a stripped one has. */
#pragma once

#include "abi/python_layout.h"
#include "process/binary.h"

/* Addresses are those of the ELF file. */
struct python_interpreter {
    uint32_t version; /* as in PY_VERSION_HEX; before 3.11, without the patch level */
    bool has_layout;
    bool supported; /* it also has our word size, so that it can be walked */
    struct python_layout layout;
    uint64_t runtime, runtime_size;
    uint64_t loop_start, loop_size; /* the evaluation loop */
    uint64_t cold_loop_start; /* its rarely used paths, if the compiler split them off; or 0 */
};

/* NULL if the binary holds no interpreter. The caller frees it. */
struct python_interpreter *python_interpreter_of(struct binary *binary);

/* The registers of aarch64, as DWARF numbers them. */
#pragma once

enum {
    A64_FRAME_POINTER = 29,
    A64_LINK = 30,
    A64_STACK_POINTER = 31,
    A64_PROGRAM_COUNTER = 32,
};

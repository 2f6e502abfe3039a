/* The registers in a capture, by DWARF number, on the architecture that this is compiled for. */
#pragma once

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)

#define MACHINE_X86_64
enum {
    CAPTURE_REGISTER_COUNT = 17,
    CAPTURE_STACK_POINTER = 7,
    CAPTURE_PROGRAM_COUNTER = 16,
    /* How far below the thread pointer pthread_self() may lie. */
    THREAD_DESCRIPTOR_SIZE_MAX = 0,
};

#elif defined(__aarch64__) || defined(__TARGET_ARCH_arm64)

#define MACHINE_AARCH64
enum {
    CAPTURE_REGISTER_COUNT = 33,
    CAPTURE_STACK_POINTER = 31,
    CAPTURE_PROGRAM_COUNTER = 32,
    THREAD_DESCRIPTOR_SIZE_MAX = 4096,
};

#elif defined(__arm__)

#define MACHINE_ARM
enum {
    CAPTURE_REGISTER_COUNT = 16,
    CAPTURE_STACK_POINTER = 13,
    CAPTURE_PROGRAM_COUNTER = 15,
    THREAD_DESCRIPTOR_SIZE_MAX = 4096,
};

#else
#error "Stackwell runs on x86-64, aarch64 and 32-bit ARM; unwind/architecture.h says how to port it"
#endif

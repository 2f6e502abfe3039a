/*
 * What the unwinder knows about each instruction set.
 *
 * To port:
 *  1. Add unwind/NAME.c with a `struct architecture`, and a row in architecture.c.
 *  2. Give abi/capture.h the number of registers in a capture.
 *  3. Teach capture/bpf/machine.h to read the registers, the thread pointer and a signal frame.
 */
#pragma once

#include "unwind/cfi_section.h"
#include "unwind/frame_shape.h"
#include "unwind/rules.h"

/* A place in the code of one binary that no unwind entry covers. */
struct code_place {
    struct cursor code; /* its executable segment; `origin` is the address */
    uint64_t address;
    bool is_return;                 /* a callee will return to `address` */
    struct address_range uncovered; /* the space between the neighbouring entries */
};

enum inference {
    INFERRED_NOTHING,
    INFERRED_RULES,
    /* Rules for a parent in clone(). Its child is at the same address, and has no caller. */
    INFERRED_RULES_OR_NEW_THREAD,
    INFERRED_THREAD_START,
};

struct architecture {
    const char *name; /* as uname -m */
    uint16_t machine; /* as in ELF */
    uint8_t word_size;
    uint8_t stack_pointer, frame_pointer, program_counter, result_register;
    uint64_t preserved_registers; /* those that a call leaves alone */
    uint8_t link_register;        /* where a call leaves its return address; 0 for the stack */
    uint8_t thumb_bit;            /* is set in a return address that leads to Thumb code */
    /* If return addresses can be signed: the bits that an address may have, falling, up to a 0. */
    const uint8_t *address_widths;
    /* That of its 32-bit programs, if they can be unwound. They have its first registers. */
    const struct architecture *narrow;

    /* perf's number of each DWARF register. */
    const uint8_t *perf_registers;
    uint8_t register_count;

    void (*frame_pointer_rules)(struct rule_set *rules);
    /* Whether the instruction that ends at `address` can be a call. */
    bool (*follows_call)(struct cursor code, uint64_t address);
    /* Works out rules from the instructions themselves. */
    enum inference (*infer_rules)(const struct code_place *place, struct rule_set *rules);
    /* An address in the part that the compiler split off from a function, or 0. May be NULL. */
    uint64_t (*find_cold_code)(struct cursor function);
    /* For generated code, whose frames are otherwise taken to be linked. May be NULL. */
    void (*find_frame_shapes)(struct cursor function, struct frame_shapes *shapes);
};

extern const struct architecture architecture_x86_64;

/* NULL if it is not supported. */
const struct architecture *architecture_of_machine(uint16_t machine);
const struct architecture *architecture_of_host(void);

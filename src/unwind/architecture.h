/*
 * What the unwinder knows about each instruction set.
 *
 * To port:
 *  1. Add unwind/NAME.c with a `struct architecture`, and a row in architecture.c.
 *     That is all that its perf.data needs. Names of PLT stubs come from symbols/elf/plt.c.
 *  2. Give abi/machine.h its registers, and abi/signal_frame.h its signal frame.
 *  3. Teach agent/sampler/capture/context.h and sources/kernel/bpf/machine.h to read the registers.
 *  4. Name it in cmake/machine.cmake, and add a guest in tests/vm/machines.py.
 */
#pragma once

#include "unwind/dwarf/cfi_section.h"
#include "unwind/frame_shape.h"
#include "unwind/rules.h"

/* The jumps that are taken for the end of a function. */
enum tail_calls {
    TAIL_CALLS_OUTWARD,  /* those out of the uncovered space */
    TAIL_CALLS_NONE,     /* in an excerpt of generated code, whose bounds mean nothing */
    TAIL_CALLS_INDIRECT, /* there, for want of a return; such a jump may also be a switch */
};

/* A place in the code of one binary that no unwind entry covers. */
struct code_place {
    const struct architecture *architecture;
    struct code_survey *survey;     /* what is known of the binary's functions; only on ARM */
    struct cursor code;             /* its executable segment; `origin` is the address */
    uint64_t address;               /* with the Thumb bit, in Thumb code */
    bool is_return;                 /* a callee will return to `address` */
    struct address_range uncovered; /* the space between the neighbouring entries */
    enum tail_calls tail_calls;
    bool is_known_to_runtime; /* which has the size of the frame, so that rules may be left out */
};

enum inference {
    INFERRED_NOTHING,
    INFERENCE_NEEDLESS, /* see `is_known_to_runtime` */
    INFERRED_RULES,
    /* Rules for a parent in clone(). Its child is at the same address, and has no caller. */
    INFERRED_RULES_OR_NEW_THREAD,
    INFERRED_THREAD_START,
};

struct architecture {
    const char *name;        /* as uname -m */
    const char *common_name; /* for messages */
    uint16_t machine;        /* as in ELF */
    uint8_t word_size;
    uint8_t stack_pointer, frame_pointer, program_counter, result_register;
    uint64_t preserved_registers; /* those that a call leaves alone */
    uint8_t link_register;        /* where a call leaves its return address; 0 for the stack */
    uint8_t thumb_bit;            /* is set in a return address that leads to Thumb code */
    /* If return addresses can be signed: the bits that an address may have, falling, up to a 0. */
    const uint8_t *address_widths;
    /* That of its 32-bit programs, if they can be unwound. They have its first registers. */
    const struct architecture *narrow;

    /* Those of a system call's six arguments, if a return address can be in one; else NULL. */
    const uint8_t *argument_registers;

    /* perf's number of each DWARF register. */
    const uint8_t *perf_registers;
    uint8_t register_count;

    const struct instruction_set *instructions; /* only on ARM: see arm/instruction.h */

    /* Whether the instruction that ends at `address` can be a call. */
    bool (*follows_call)(struct cursor code, uint64_t address);
    /* Where that call leads, or 0 for one through a pointer or a stub. May be NULL. */
    uint64_t (*direct_callee)(struct cursor code, uint64_t address);
    /* These two go before any unwind entry, and may be NULL. */
    bool (*signal_return_rules)(const struct code_place *place, struct rule_set *rules);
    bool (*is_in_clone)(const struct code_place *place);
    /* For a return address. `function` is empty if its extent is not known. May be NULL. */
    bool (*is_start_up)(const struct code_place *place, struct address_range function);
    /*
     * Whether a sampled address is in a retpoline, for which compilers give wrong rules or none.
     * The stack is then as at `outside`, but for `pushed` bytes. May be NULL.
     */
    bool (*is_in_retpoline)(const struct code_place *place, uint64_t *outside, uint32_t *pushed);
    /* Mends the rules of an unwind entry that is known to be wrong. May be NULL. */
    void (*correct_rules)(const struct cfi_entry *entry, struct rule_set *rules);
    /* Works out rules from the instructions themselves. */
    enum inference (*infer_rules)(const struct code_place *place, struct rule_set *rules);
    /* An address in the part that the compiler split off from a function, or 0. May be NULL. */
    uint64_t (*find_cold_code)(struct cursor function);
    /* For generated code, whose frames are otherwise taken to be linked. May be NULL. */
    void (*find_frame_shapes)(struct cursor function, struct frame_shapes *shapes);
    /* For generated code at a place of which only an excerpt is known. These may be NULL. */
    bool (*follow_to_return)(const struct code_place *place, struct rule_set *rules);
    /* The frame if it is just about to be linked or has just been unlinked; otherwise no size. */
    struct frame_shape (*unlinked_shape)(const struct code_place *place);
};

extern const struct architecture architecture_x86_64, architecture_aarch64, architecture_arm;

/* NULL if it is not supported. */
const struct architecture *architecture_of_machine(uint16_t machine);
const struct architecture *architecture_of_host(void);
/* It differs for a 32-bit Stackwell on a 64-bit kernel, which gives registers in its own way. */
const struct architecture *architecture_of_kernel(void);

/* For a frame record that the frame pointer points to: its old value, then the return address. */
struct rule_set frame_record_rules(const struct architecture *architecture);
/* For a signal frame that has each register in its slot, from `offset` above the stack pointer. */
struct rule_set signal_frame_rules(const struct architecture *architecture, int64_t offset,
                                   const uint8_t *slots);

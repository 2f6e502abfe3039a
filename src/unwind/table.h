/*
 * The unwind knowledge of one binary. An address is worked out on first use, from .eh_frame,
 * .debug_frame, .ARM.exidx or the instructions, and kept in a compact form for as long as the table
 * lives.
 */
#pragma once

#include "base/arena.h"
#include "process/binary.h"
#include "unwind/architecture.h"

enum site_kind {
    SITE_NO_RULES,
    SITE_DESCRIBED, /* by the compiler */
    SITE_INFERRED,  /* by us, so the result has to be checked */
    SITE_ROOT,      /* a thread starts here */
};

/* What is known at one address. */
struct site {
    uint64_t function_start; /* 0 if it is not known */
    /* Zero at first, for the table's user to keep what it has made of this address. */
    uint64_t note;
    uint8_t kind;
    uint8_t plan_facts; /* for unwind/chain.c to keep; zero at first */
    bool is_return;     /* false also for an address that was put on the stack without a call */
    bool can_be_returned_to;
    bool may_be_new_thread : 1;
    bool is_start_up : 1; /* the C library calls main() or the function of a thread from here */
    bool signal_frame;
    uint8_t return_register;
    uint8_t rule_count;
    int32_t cfa_addend;
    /*
     * Not 0 for an ordinary frame: the compiler has described it, its top is at a fixed distance
     * from a register, and all that it saves, the return address too, lies in so many bytes below.
     */
    uint32_t saved_size;
    struct rule cfa;
    struct rule rules[]; /* only those that change a register */
};

/* A site with these rules, allocated in the arena. */
struct site *site_new(struct arena *arena, enum site_kind kind, const struct rule_set *rules);

/* If the frame goes by the stack pointer: how far above that it has saved the frame pointer. */
bool site_finds_frame_record(const struct site *site, const struct architecture *architecture,
                             uint64_t *distance);

struct unwind_table;

/* Retains the binary. NULL if its architecture is unknown. */
struct unwind_table *unwind_table_new(struct binary *binary);
void unwind_table_free(struct unwind_table *table);
/* Where a runtime's plans replace the table, it need not follow instructions. Borrows `state`. */
void unwind_table_defer_to(struct unwind_table *table,
                           bool (*knows_frame)(const void *state, uint64_t address),
                           const void *state);

/* `address` is an ELF address: a return address as it stands on the stack, or a sampled one. */
struct site *unwind_table_site(struct unwind_table *table, uint64_t address, bool is_return);
/* What the unwind entry at an address covers. Empty if there is none. */
struct address_range unwind_table_function(struct unwind_table *table, uint64_t address);
/* Whether the instruction at an address is of Thumb. */
bool unwind_table_is_thumb(struct unwind_table *table, uint64_t address);
/* The size of the frame at an instruction, if it has a frame record at its top; otherwise 0. */
uint32_t unwind_table_linked_frame_size(struct unwind_table *table, uint64_t address);
/* The function of this binary that is called before a return address, or 0 if that is not known. */
uint64_t unwind_table_callee(struct unwind_table *table, uint64_t return_address);

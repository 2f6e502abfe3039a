/*
 * Cuts one function into its instructions, and finds how control flows between them.
 *
 * A timer interrupts an x86 processor when an instruction retires, and the sample has the address
 * of the next one to run. So the time of a slow instruction is sampled at its successor. The
 * instruction that a sample's time belongs to is called its cause here. That is never padding or a
 * copy, if the instruction before those is known too.
 */
#pragma once

#include "base/map.h"
#include "profile/kept_code.h"

enum flow {
    FLOW_NEXT,
    FLOW_BRANCH, /* conditional */
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_END,  /* a return or a trap */
    FLOW_DATA, /* no instruction: constants among the code, or bytes that cannot be decoded */
};

struct machine_instruction {
    uint64_t address;
    uint64_t target;    /* of a direct branch, jump or call; or 0 */
    uint64_t reference; /* on x86-64: the fixed address of an operand in memory, or 0 */
    uint8_t size, flow;
    bool is_padding;
    bool is_copy;     /* from one register to another, which takes no time of its own */
    bool repeats;     /* it can be interrupted halfway, and is then sampled itself */
    bool is_entry;    /* it is reached in a way that the instructions do not show */
    bool is_computed; /* a jump that may lead anywhere in the function */
    /* Set by instructions_link() */
    bool is_target;
    uint32_t cause; /* the position of the one that surely ran last, or else its own */
};

typedef VECTOR(struct machine_instruction) instruction_list;
typedef VECTOR(uint64_t) address_list;

/*
 * They cover every byte, in order. `starts` is NULL, or has addresses at which instructions are
 * known to start. Those bring decoding back into step after data.
 */
instruction_list instructions_of(enum code_encoding encoding, struct cursor code,
                                 const address_list *starts);
void instructions_link(instruction_list *list);
/* The one that holds an address, or NULL. */
struct machine_instruction *instruction_around(const instruction_list *list, uint64_t address);

/* All that naming samples needs of a function's instructions. A zeroed one moves no sample. */
struct causes {
    uint64_t start;
    VECTOR(struct cause) list;
};

/* Links the instructions. */
struct causes causes_of(instruction_list *list);
/* The address of the cause of a timer's sample, or else that of the sample. */
uint64_t causes_find(const struct causes *causes, uint64_t address);
/* For a map of them. */
void causes_free_all(struct map *map);

/* Whether samples in code of this ELF machine are put on their causes. */
bool finds_causes(uint16_t machine);
/* That of an ELF machine, or ENCODING_COUNT. Code for 32-bit ARM may also be Thumb. */
enum code_encoding encoding_of_machine(uint16_t machine);

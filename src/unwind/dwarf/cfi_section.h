/* The entries of one .eh_frame or .debug_frame section, found by address. It borrows the bytes. */
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

/* A frame description entry, joined with the common entry that it refers to. */
struct cfi_entry {
    uint64_t start, end;
    struct cursor initial_instructions, instructions;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_register;
    uint8_t pointer_encoding;
    uint8_t word_size;
    bool signal_frame;
};

struct cfi_index_row {
    uint64_t start, position;
};

struct cfi_section {
    struct cursor bytes; /* `origin` is the section's address */
    bool is_eh_frame;
    uint8_t word_size;

    /* One of these two finds the entries. */
    struct cursor header_table; /* from .eh_frame_hdr */
    uint64_t header_address;
    VECTOR(struct cfi_index_row) index;
};

/* The address of .eh_frame that a .eh_frame_hdr gives. Also adopts its search table, if any. */
bool cfi_section_use_header(struct cfi_section *section, struct cursor header, uint64_t *address);
/* Reads all entries once, for a section that has no search table. */
void cfi_section_build_index(struct cfi_section *section);
void cfi_section_free(struct cfi_section *section);

struct address_range {
    uint64_t start, end;
};

/* Without an entry for the address, narrows `uncovered` to the space between its neighbours. */
bool cfi_section_find(const struct cfi_section *section, uint64_t address, struct cfi_entry *entry,
                      struct address_range *uncovered);

/* A pointer in one of the DW_EH_PE encodings. */
uint64_t cfi_read_pointer(struct cursor *cursor, uint8_t encoding, uint8_t word_size);

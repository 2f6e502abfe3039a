/* Capstone, loaded on demand: its 6 MB of tables would slow the start of every command. */
#pragma once

#include "base/error.h"
#include "profile/kept_code.h"

/* A zeroed one is closed. */
struct capstone {
    size_t handle;
    struct cs_insn *latest;
};

bool capstone_open(struct capstone *capstone, enum code_encoding encoding, struct error *error);
void capstone_close(struct capstone *capstone);

/* It holds until the next call. */
struct capstone_text {
    size_t size; /* 0 if Capstone knows no such instruction */
    const char *mnemonic, *operands;
};

/* The instruction at the cursor. Give those of Thumb in order, since `it` changes the next few. */
struct capstone_text capstone_decode(const struct capstone *capstone, struct cursor code);

/* The static probes of a file (USDT), as <sys/sdt.h> describes them in .note.stapsdt. */
#pragma once

#include "abi/probes.h"
#include "base/vector.h"

#include <libelf.h>

/* Its texts belong to the ELF handle. */
struct usdt_probe {
    const char *provider, *name;
    const char *arguments;       /* as operands for the assembler: "-4@%edi 8@16(%rsp)" */
    uint64_t address, semaphore; /* the second is 0 if there is none */
};

typedef VECTOR(struct usdt_probe) usdt_list;

/* The caller frees the list. */
usdt_list usdt_read(Elf *elf);

/* What a fetch gives, shifted right and then cut to a size, is the value. */
struct probe_argument {
    struct fetch fetch;
    uint8_t size; /* 0 if it cannot be had, as from a vector register */
    uint8_t shift;
    bool is_signed;
};

/* For x86-64 and aarch64. Returns how many there are, up to FETCHES_MAX. */
size_t usdt_arguments(Elf *elf, const struct usdt_probe *probe,
                      struct probe_argument arguments[FETCHES_MAX]);

/* One distinct file that is mapped, with what the unwinder and the runtimes have learnt of it. */
#pragma once

#include "process/mapped_file.h"
#include "profile/profile.h"
#include "runtimes/collector.h"

/* The module of an address outside every known mapping. */
#define UNKNOWN_MODULE_NAME "[unknown]"
#define GENERATED_MODULE_NAME "[jit]"

enum {
    /* Its frames have file offsets for addresses, so they must not mix with a readable file's. */
    VARIANT_UNREADABLE = 1
};

struct image {
    module_id module;
    enum code_kind kind;             /* CODE_JIT for memory without a file */
    struct mapped_file file;         /* its binary is NULL if there is none to read */
    struct unwind_table *table;      /* made on first use */
    struct interpreter *interpreter; /* the one that it holds, or NULL */
    const struct runtime *runtime;   /* one that is compiled into it, or NULL */
    void *runtime_state;
    struct collector collector; /* of a runtime that generates code, once that has been sought */
    bool collector_is_sought;
    uint64_t last_in_use;
};

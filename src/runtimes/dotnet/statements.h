/* What the statements of a .NET method do, from its IL (ECMA-335, partition III). */
#pragma once

#include "base/vector.h"
#include "runtimes/dotnet/metadata.h"

/* The file is NULL if the line is 0. Equal paths are equal pointers. */
struct source_line {
    const char *file;
    uint32_t line;
};

struct statement {
    uint64_t start; /* in the IL */
    struct source_line place;
    /* Rough numbers of simple instructions: with what its calls may take, and without. */
    uint64_t work, own_work;
    bool has_calls;    /* other than of properties and operators, which are mostly inlined */
    bool is_joined;    /* it starts with values on the stack that the one before has left */
    bool starts_block; /* it can be reached otherwise than from the one before */
};

struct il_call {
    uint64_t statement; /* its position */
    uint64_t name;      /* of the callee: see callee_key() */
};

struct statements {
    VECTOR(struct statement) list; /* the caller fills in each `start`, rising, and `place` */
    VECTOR(struct il_call) calls;  /* in the same order */
};

void statements_free(struct statements *statements);

/*
 * `body` begins with the method's header. If it is missing or damaged, each statement that is long
 * enough for a call is taken to have one, and to be joined.
 */
void statements_examine(struct statements *statements, struct cursor body,
                        const struct dotnet_metadata *metadata);

/* Stands for the last part of a name as profiles show it, which an override shares. */
uint64_t callee_key(const char *name);

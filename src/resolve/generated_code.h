/*
 * Makes frames of the code that processes generate as they run.
 *
 * A frame whose code is not listed yet stays without a name for a while, since some runtimes
 * write their lists late. Each process has a module of its own for these, so none gets the name
 * of another's code.
 */
#pragma once

#include "process/tasks.h"
#include "resolve/images.h"
#include "runtimes/jit_process.h"

/* One process that generates code. */
struct generator;

/* Its owner fills in the first group. */
struct generated_code {
    struct profile *profile;
    struct jit_settings settings;
    bool walks_python;   /* so CPython's own trampolines would show each function twice */
    bool names_promptly; /* no frame waits beyond the next sweep */
    bool may_wait;       /* for a runtime's first list; this ends with a greeting or a sweep */

    struct map generators; /* by pid */
    uint64_t count;        /* ever */
};

/* Names what is left, and leaves the processes as they were found. */
void generated_code_free(struct generated_code *code);

/* Tell it of each executable mapping. */
void generated_code_notice(struct generated_code *code, const struct live_process *process,
                           const char *path, uint64_t time);
void generated_code_fork(struct generated_code *code, const struct live_process *child,
                         uint64_t time);
/* The process runs another program, or its number has gone to another. */
void generated_code_forget(struct generated_code *code, int32_t pid);
/* Gets the names of a process that is running already, ahead of its first sample. */
void generated_code_greet(struct generated_code *code, const struct live_process *process,
                          uint64_t time);
/* Takes in late names, and lets go of the processes that are no longer among the tasks. */
void generated_code_sweep(struct generated_code *code, const struct tasks *tasks, uint64_t time);
/* After a renewal of the profile. */
void generated_code_forget_ids(struct generated_code *code);

/* NULL if the process has shown no sign of generating code. */
struct generator *generated_code_of(const struct generated_code *code, int32_t pid);

/* Adds what the lists know of an address to its region, whose image is NULL outside any mapping. */
void generator_describe(struct generator *generator, uint64_t address, uint64_t time,
                        struct code_region *region);
/* `generator` and `callee` may be NULL. */
void generator_plan_step(const struct generator *generator, const struct address_space *space,
                         const struct architecture *architecture, const struct position *position,
                         const struct jit_piece *callee, struct step_plan *plan);
/* For a frame in a region that is generated. */
frame_id generator_add_frame(struct generator *generator, const struct native_frame *native,
                             uint64_t time);
/* Whether it was left by a frame pointer that may have been its caller's. */
bool generator_may_lack_caller(const struct generator *generator,
                               const struct native_frame *native);

/* Tries a sampler for real, on a busy child of our own. */
#pragma once

#include "analysis/totals.h"
#include "base/error.h"
#include "base/vector.h"

#define TRIAL_FUNCTION "keep_busy"

enum trial_goal {
    GOAL_SAMPLES,
    GOAL_PYTHON_FRAMES, /* a frame of the Python function TRIAL_FUNCTION */
    GOAL_START,         /* for an event that the child need not cause */
};

struct trial {
    const char *sampler; /* a name, or "auto" */
    const char *event;   /* NULL for the default */
    /* NULL for a loop in the shell. It must stay busy, and end by itself once we are gone. */
    char *const *command;
    bool attaches;
    enum trial_goal goal;
};

struct trial_result {
    bool works;
    struct error error;  /* if not */
    const char *sampler; /* its name, or NULL if none could be opened */
    remark_list notes;   /* what a recording would say that it lacks */
};

void trial_run(const struct trial *trial, struct trial_result *result);
void trial_result_free(struct trial_result *result);

/* The kinds of code that time is split between, and that flame graphs tell apart by colour. */
#pragma once

#include "profile/profile.h"

enum layer {
    LAYER_PYTHON,
    LAYER_DOTNET,
    LAYER_JIT,
    LAYER_NATIVE,
    LAYER_INLINED,
    LAYER_KERNEL,
    LAYER_WAITING, /* not code: the frames of profile/wait.h */
    LAYER_GAP,
    LAYER_PROCESS, /* not code: the root, and the processes under it */
    LAYER_COUNT
};

struct layer_style {
    const char *name;
    int hue, saturation; /* as in CSS */
};

const struct layer_style *layer_style(enum layer layer);
enum layer layer_of_function(const struct function *function, bool inlined);

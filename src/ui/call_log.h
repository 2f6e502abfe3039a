/* The indented log of entries and exits that `stackwell trace --print` shows. */
#pragma once

#include "base/buffer.h"
#include "sources/calls/tracing.h"

struct call_log {
    struct call_listener listener;
    int descriptor;
    bool shows_lines;
    struct buffer text; /* not written yet; the owner frees it */
};

struct call_log call_log_new(int descriptor, bool shows_lines);

/* The indented log of entries and exits that `stackwell trace --print` shows. */
#pragma once

#include "base/buffer.h"
#include "sources/calls/tracing.h"

struct call_log {
    struct call_listener listener;
    int descriptor;
    bool shows_lines;
    struct buffer text; /* not written yet */
};

void call_log_init(struct call_log *log, int descriptor, bool shows_lines);
void call_log_free(struct call_log *log);

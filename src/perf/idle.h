/*
 * Tells idleness from work. An idle CPU still handles interrupts, as the idle task, and on a busy
 * network that can be most of what the kernel does.
 */
#pragma once

#include "resolve/capture.h"

/* The kernel keeps the entries of hard and of soft interrupts in sections of their own. */
struct interrupt_code {
    struct {
        uint64_t start, end;
    } sections[2];
};

/* Empty where kernel addresses are hidden. */
struct interrupt_code interrupt_code_of_kernel(void);
bool capture_is_in_interrupt(const struct capture *capture, const struct interrupt_code *code);

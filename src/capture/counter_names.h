/* perf's names for hardware and software events. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Gives the `type` and `config` of a perf_event_attr. False if the name is unknown. */
bool counter_named(const char *name, uint32_t *type, uint64_t *config);

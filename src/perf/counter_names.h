/* perf's names for hardware and software events. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

/* Gives the `type` and `config` of a perf_event_attr. False if the name is unknown. */
bool counter_named(const char *name, uint32_t *type, uint64_t *config);
/* Adds the usual name of a counter. False, with nothing added, if it has none. */
bool counter_add_name(struct buffer *name, uint32_t type, uint64_t config);

/*
 * Most formats, and recordings before 1.2, know synthetic frames and the meaning of an event only
 * by name. Their readers translate the names here, once. Nothing after a reader looks at them.
 */
#pragma once

#include "profile/profile.h"

/* Makes a function synthetic if it has the name of a synthetic frame, and no source file. */
void recognize_synthetic(struct function *function);
/* The attributes of a sampled type, going by its name and unit. */
uint32_t attributes_by_name(const struct event_type *type);
/* The same where the type may also be that of traced calls, as in an old recording. */
uint32_t attributes_by_own_name(const struct event_type *type);

/* Turns the format file of a tracepoint into an event type with fields. */
#pragma once

#include "base/cursor.h"
#include "profile/profile.h"

/* Of the kernel that the format comes from. */
struct tracepoint_machine {
    int long_size;
    bool big_endian;
};

/* Without `name` it is "SYSTEM:NAME". `id` gets the kernel's number. False if it is malformed. */
bool tracepoint_add_type(struct profile *profile, const char *name, const char *system,
                         struct cursor format, struct tracepoint_machine machine, type_id *type,
                         uint64_t *id);

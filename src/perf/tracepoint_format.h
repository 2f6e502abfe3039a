/* Turns the format file of a tracepoint into an event type with fields. */
#pragma once

#include "base/cursor.h"
#include "profile/profile.h"

/* Of the kernel that the format comes from. */
struct tracepoint_machine {
    int long_size;
    bool big_endian;
};

/* Adds the type "SYSTEM:NAME". `id` gets the kernel's number for it. False if it is malformed. */
bool tracepoint_add_type(struct profile *profile, const char *system, struct cursor format,
                         struct tracepoint_machine machine, type_id *type, uint64_t *id);
/* The same under any name, or under "SYSTEM:NAME" if that is NULL. */
bool tracepoint_add_named_type(struct profile *profile, const char *name, const char *system,
                               struct cursor format, struct tracepoint_machine machine,
                               type_id *type, uint64_t *id);

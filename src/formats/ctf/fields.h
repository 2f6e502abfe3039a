/*
 * The fields of a sample in CTF: the names that they may have, and a tracepoint's own fields with
 * the types that perf gives them.
 */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "profile/event.h"

/* The names that are taken in one event class. A zeroed set is empty. */
struct field_names {
    struct string_pool shown, declared;
    struct map duplicates; /* how many there were of each name */
};

void field_names_free(struct field_names *names);

/* A valid identifier like `wanted` that no other field has. It lives as long as the set. */
const char *field_names_take(struct field_names *names, const char *wanted);

void ctf_declare_payload(struct buffer *text, struct field_names *names,
                         const struct event_type *type);
/* What lies outside the sample's payload is written as 0 or as empty. */
void ctf_add_payload(struct buffer *bytes, const struct event_type *type,
                     const struct sample *sample);

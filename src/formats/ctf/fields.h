/*
 * Writes the fields of an event: little-endian, and not padded. The first event of each class also
 * declares them for the metadata, so the two cannot disagree.
 */
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "profile/event.h"

/* metadata.c defines them. The first two have 32 bits. */
enum ctf_type {
    CTF_U32,
    CTF_I32,
    CTF_U64,
    CTF_I64,
    CTF_ADDRESS,
    CTF_STRING
};

struct ctf_fields {
    struct buffer *bytes;
    struct buffer *declarations; /* NULL if the class has them already */
    /* The names that are taken in the class */
    struct string_pool shown, declared;
    struct map duplicates; /* how many there were of each name */
};

/* It is then ready for another class. */
void ctf_fields_free(struct ctf_fields *fields);

static inline void ctf_add_u32(struct buffer *bytes, uint32_t value)
{
    memcpy(buffer_extend(bytes, sizeof value), &value, sizeof value);
}

static inline void ctf_add_u64(struct buffer *bytes, uint64_t value)
{
    memcpy(buffer_extend(bytes, sizeof value), &value, sizeof value);
}

static inline void ctf_add_string(struct buffer *bytes, const char *text)
{
    buffer_add_printable(bytes, text);
    buffer_add_byte(bytes, 0);
}

/* `name` is changed as needed into a valid identifier that no other field has. */
void ctf_declare(struct ctf_fields *fields, enum ctf_type type, const char *name);

static inline void ctf_number(struct ctf_fields *fields, enum ctf_type type, const char *name,
                              uint64_t value)
{
    if (fields->declarations)
        ctf_declare(fields, type, name);
    if (type <= CTF_I32)
        ctf_add_u32(fields->bytes, (uint32_t)value);
    else
        ctf_add_u64(fields->bytes, value);
}

void ctf_string(struct ctf_fields *fields, const char *name, const char *text);
/* Writes the length of a sequence. Add its items to `bytes`. */
void ctf_sequence(struct ctf_fields *fields, enum ctf_type type, const char *name, size_t count);
/* A tracepoint's own fields, with perf's types. What lies outside the payload is 0 or empty. */
void ctf_payload(struct ctf_fields *fields, const struct event_type *type,
                 const struct sample *sample);

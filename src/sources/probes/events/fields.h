/* Turns the arguments of a probe into the fields of an event type, and its records into payloads.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "profile/profile.h"
#include "sources/events/probe_names.h"
#include "symbols/elf/usdt.h"

/* What a probe offers at one place. Besides its name, each also goes by "arg0" and so on. */
struct argument_list {
    size_t count;
    struct probe_argument arguments[FETCHES_MAX];
    const char *names[FETCHES_MAX]; /* or NULL */
    bool is_address[FETCHES_MAX];
};

/* Those that are passed in registers, for a function whose parameters are not known. */
struct argument_list arguments_of_function(bool is_go);

/* One place at which an event fires. */
struct event_place {
    type_id type;
    struct fetch_plan plan;
    struct probe_argument arguments[FETCHES_MAX]; /* by field */
};

/* Adds the type to the profile. Fails if a field that was chosen is not on offer. */
bool add_probe_type(struct profile *profile, const char *name, const struct chosen_probe *probe,
                    const struct argument_list *offered, type_id *type, struct error *error);
/* The places of one type can have their arguments in different registers. */
struct event_place place_of_event(const struct profile *profile, type_id type,
                                  const struct chosen_probe *probe,
                                  const struct argument_list *offered);

/* Replaces the buffer's contents. False if a field could not be read, which is then 0 or empty. */
bool make_payload(struct buffer *payload, const struct event_place *place,
                  const struct fields_record *record, struct cursor texts);

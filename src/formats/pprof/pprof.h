/* pprof's profile.proto: a protocol buffer, usually in gzip. */
#pragma once

#include "formats/format.h"

/* With an event's name after it: "PERIOD UNIT NAME", if a file's period type is not that event. */
#define PROPERTY_PERIOD_TYPE "period_type."

bool pprof_recognize(struct cursor head);
bool pprof_read(struct reading *reading, struct error *error);
struct event_writer *pprof_writer_new(const struct writing *writing);

/* Whether a label with this key is taken for the name or the id of a process or a thread. */
bool pprof_label_names_task(const char *key);

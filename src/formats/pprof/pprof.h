/* pprof's profile.proto: a protocol buffer, usually in gzip. */
#pragma once

#include "formats/format.h"

bool pprof_recognize(struct cursor head);
bool pprof_read(struct reading *reading, struct error *error);
struct event_writer *pprof_writer_new(const struct writing *writing);

/* Servers and compilers that take pprof files look for CPU time under the name "cpu". */
bool pprof_is_cpu_time(const struct event_type *type);

/* The text that `perf script` prints, with any set of fields, and simpleperf's form of it. */
#pragma once

#include "formats/format.h"

/* The Firefox Profiler drops frames with a blank in the module, or "(" at the start of the name. */
#define ESCAPED_BLANK "\\x20"
#define GLOBAL_SCOPE "::"

#define HEADER_RULE "# ========"
#define LOST_RECORD "PERF_RECORD_LOST lost "

/* Whether the periods of this event are nanoseconds. The text has no units. */
bool is_clock_event(const char *name);

bool perf_script_recognize(struct cursor head);
bool perf_script_read(struct reading *reading, struct error *error);

/* CTF 1.8, as perf's own conversion has it and with names added. See docs/trace-compass.md. */
#pragma once

#include "formats/format.h"

/* Also for the files that perf writes, but not for LTTng's, which cannot be made again. */
bool ctf_recognize_part(const char *path, struct cursor head);
struct event_writer *ctf_writer_new(const struct writing *writing);

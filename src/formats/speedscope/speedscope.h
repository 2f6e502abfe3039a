/* speedscope's own JSON, with one profile for each thread and event. */
#pragma once

#include "formats/format.h"

struct event_writer *speedscope_writer_new(const struct writing *writing);

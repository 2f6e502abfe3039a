/* The JSON trace of Chrome, as Perfetto reads it: a flame chart over time for each thread. */
#pragma once

#include "formats/format.h"

struct event_writer *chrome_writer_new(const struct writing *writing);

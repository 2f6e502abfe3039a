/* The viewer of web/page, as one file that holds the profile and needs nothing else. */
#pragma once

#include "formats/format.h"

struct event_writer *html_writer_new(const struct writing *writing);

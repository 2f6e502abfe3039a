/* speedscope's own JSON: shared frames, and a profile for each thread and event. */
#pragma once

#include "formats/format.h"

/* What our own files say of themselves. */
#define SPEEDSCOPE_EXPORTER "stackwell@"
#define SPEEDSCOPE_UNORDERED " (not in time order)" /* after the name of a profile */

bool speedscope_recognize(struct cursor head);
bool speedscope_read(struct reading *reading, struct error *error);

/* gmon.out, which a program built with -pg writes for gprof. Its addresses need --exe. */
#pragma once

#include "formats/format.h"

bool gmon_recognize(struct cursor head);
bool gmon_read(struct reading *reading, struct error *error);

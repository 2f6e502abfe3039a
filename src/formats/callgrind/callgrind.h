/* The format of Valgrind's callgrind and cachegrind, which other profilers write too. */
#pragma once

#include "formats/format.h"

/* What our own files say of themselves. */
#define CALLGRIND_CREATOR "stackwell "
#define CALLGRIND_NO_COUNTS "Calls: were not counted"
#define CALLGRIND_UNKNOWN "???"
#define CALLGRIND_PYTHON "[Python]" /* in place of an object */
#define CALLGRIND_ROOT "[all]"

bool callgrind_recognize(struct cursor head);
bool callgrind_read(struct reading *reading, struct error *error);

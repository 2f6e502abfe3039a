/*
 * The CPU profiles of gperftools' libprofiler. In words of the machine that wrote it:
 *
 *     0 3 0 PERIOD_IN_MICROSECONDS 0
 *     COUNT DEPTH ADDRESS...            for each stack, leaf first
 *     0 1 0
 *
 * Then comes the text of /proc/PID/maps, in which readers pass over lines of KEY=VALUE.
 */
#pragma once

#include "formats/format.h"

enum {
    GPERFTOOLS_HEADER_WORDS = 3, /* that follow the first two */
    GPERFTOOLS_DEPTH_MAX = 1 << 16,
    NANOSECONDS_PER_MICROSECOND = 1000,
};

/* What the format has no place for. */
#define KEY_EVENT "stackwell.event="
#define KEY_UNIT "stackwell.unit="
#define KEY_TOTAL "stackwell.total="       /* the weight of all samples */
#define KEY_BUILD_ID "stackwell.build_id=" /* of the mapping on the next line */

bool gperftools_recognize(struct cursor head);
bool gperftools_read(struct reading *reading, struct error *error);

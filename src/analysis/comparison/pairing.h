/*
 * Among the functions of one name in two profiles, decides which one before is which one after.
 *
 * Paths, parameters and lines may all have changed in between. So it pairs on the strongest
 * evidence first, and leaves a function alone where it would have to choose blindly.
 */
#pragma once

#include "base/vector.h"

enum side {
    BEFORE,
    AFTER,
    SIDE_COUNT
};

/* Its strings are interned in one pool, and are "" if unknown. */
struct namesake {
    enum side side;
    const char *origin, *file, *signature, *variant;
    uint32_t line;
    const char *text[2]; /* the source from that line on; NULL if unknown */
    uint64_t version;    /* the same on both sides if its code has not changed; 0 if unknown */
    uint32_t leader;     /* the result: the position of the one that stands for it */
};

typedef VECTOR(struct namesake) namesake_list;

/*
 * Sets each `leader`. A pair is led by its later half. Several are taken as one only if the other
 * profile has a single function that cannot tell them apart, which then leads them.
 */
void pair_namesakes(namesake_list *namesakes);

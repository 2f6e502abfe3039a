/* The code objects that a sampler has announced, and the frames made from them. */
#pragma once

#include "abi/capture.h"
#include "abi/python_layout.h"
#include "base/cursor.h"
#include "base/map.h"
#include "profile/profile.h"

/* A zeroed table is empty. */
struct python_codes {
    struct map lines; /* of struct shared_line, by a hash of all that is known of their code */
    struct map current, previous; /* by key */
};

void python_codes_free(struct python_codes *codes);

/*
 * Takes in a code record. With `layout`, the parts that the sampler could not read are fetched
 * from the live process: the tables of frozen modules lie in pages that nothing has touched.
 */
void python_codes_add(struct python_codes *codes, struct cursor record,
                      const struct python_layout *layout);
/* The process that a code record came from. */
int32_t python_code_record_pid(struct cursor record);

/*
 * Drops the older half once the table is full. After true the sampler must announce every code
 * object anew.
 */
bool python_codes_expire(struct python_codes *codes);
/* After a renewal of the profile. */
void python_codes_forget_frames(struct python_codes *codes);

/* 0 if the code object is unknown. */
frame_id python_codes_frame(struct python_codes *codes, struct profile *profile,
                            const struct python_entry *entry);

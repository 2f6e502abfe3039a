/* The objects, files and functions of a callgrind file. Zeroed and with `profile`, it is ready. */
#pragma once

#include "base/map.h"
#include "profile/profile.h"

/* Each kind has numbers of its own. */
enum name_kind {
    NAME_OF_OBJECT,
    NAME_OF_FILE,
    NAME_OF_FUNCTION,
    NAME_KIND_COUNT
};

struct callgrind_names {
    struct profile *profile;
    bool are_ours; /* so they need no tidying */
    struct map by_number[NAME_KIND_COUNT];
    struct map functions;
};

struct named_function {
    function_id id;
    frame_id frame;    /* 0 for the root that we write above all others */
    bool is_recursion; /* callgrind's name'2: it was on the stack already */
};

void callgrind_names_free(struct callgrind_names *names);

/* For "name", "(12) name" or "(12)". It is the profile's. NULL for a number that is not defined. */
const char *callgrind_name(struct callgrind_names *names, enum name_kind kind, const char *text);
/* The three are results of callgrind_name(), or "". */
struct named_function callgrind_function(struct callgrind_names *names, const char *object,
                                         const char *file, const char *name);

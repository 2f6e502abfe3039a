/*
 * Gives different functions of one name (namesakes) names that tell them apart. A name grows only
 * by what it takes, and not at all without a clash:
 *
 *     store(int)   helper (parse.c)   <lambda>:12   <lambda>:12:30
 *
 * Namesakes in different modules or Python files keep their names and get an `origin`, since a
 * table shows that in a column of its own.
 *
 * The registry remembers every function that it has met, and owns all that it needs for that. So
 * it can serve several profiles, one after another. A zeroed one is empty.
 */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "profile/profile.h"

/* In the name of code that several functions share: "parse (or scan)". */
#define SHARED_CODE_MARK " (or "
/* "parse" for that, which the caller frees; NULL for any other name. */
char *first_of_shared_names(const char *name);

/* Before the module in a name that has to say it: "helper (in libfoo.so)". */
#define ORIGIN_MARK " (in "

struct namesakes {
    VECTOR(struct name_group) groups;
    struct map group_of_name; /* positions, by the hash of a bare name */
    struct map answers;       /* see note() */
    struct map path_of_build;
    struct string_pool strings;
};

void namesakes_free(struct namesakes *namesakes);

static inline size_t namesakes_size(const struct namesakes *namesakes)
{
    return namesakes->groups.count + namesakes->answers.count;
}

void namesakes_meet(struct namesakes *namesakes, const struct profile *profile,
                    const struct function *function);
/* Appends the name of a function that has been met. */
void namesakes_spell(struct namesakes *namesakes, const struct profile *profile,
                     const struct function *function, struct buffer *name);

/*
 * Meets and names the functions from `first` on. One that was named earlier keeps its name, from
 * which those of later namesakes still differ.
 */
void namesakes_name(struct namesakes *namesakes, struct profile *profile, function_id first);
/* For when nothing is left that has the names given so far, which then bind no later one. */
void namesakes_forget_names(struct namesakes *namesakes);
/* Names all functions anew, by what is known now. They must have been met. */
void namesakes_rename(struct namesakes *namesakes, struct profile *profile);

/* Appends a name that is unique on its own, for outputs that identify a function by nothing else.
 */
void add_unique_name(struct buffer *text, const struct function *function);
/* The length of such a name without the origin that may end it. `path` is the whole origin. */
size_t length_without_origin(const char *name, const char *path);

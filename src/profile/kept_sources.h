/*
 * What a profile has kept of its source files, so that a later edit cannot put new lines beside old
 * costs. A path can have several rows: they add up if they are of one version of the file.
 */
#pragma once

#include "profile/profile.h"

/*
 * A row that the profile has already is ignored. Lines must be in ascending order. Their texts last
 * as long as `strings`, unless that is NULL.
 */
void profile_add_kept_source(struct profile *profile, const struct kept_source *source,
                             const struct string_pool *strings);

/* `probe.row` is in turn each row of a path that the profile has interned, and maybe others. */
#define kept_source_for_each(probe, profile, interned_path)                                        \
    hash_index_for_each (probe, &(profile)->kept_source_index, (uintptr_t)(interned_path))

/* In what follows, `path` is the `file` of a function or a location of the profile. */

enum source_knowledge {
    SOURCE_NOT_KEPT,
    SOURCE_KEPT,   /* its version is known, and perhaps some lines */
    SOURCE_EDITED, /* the recorder found that it was no longer the text of the code that ran */
    SOURCE_MIXED,  /* merged inputs have different versions */
};

struct kept_version {
    enum source_knowledge knowledge;
    uint64_t version; /* 0 unless it is SOURCE_KEPT */
};

struct kept_version kept_source_version(const struct profile *profile, const char *path);
/* NULL if that line was not kept. */
const char *kept_source_line(const struct profile *profile, const char *path, uint32_t number);

/* Identifies the content of a file, as docs/internals/recording-format.md defines it. Never 0. */
uint64_t source_version_of(const void *bytes, size_t size);

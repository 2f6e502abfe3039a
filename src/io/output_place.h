/*
 * Where an output goes: a folder, and a name in it. This decides what an output may replace.
 *
 * It replaces only what had its name when it was opened, and only if no other Stackwell was about
 * to write there. Otherwise it takes a name beside that one, such as NAME-2.html, so nothing is
 * lost.
 */
#pragma once

#include "base/system.h"

#include <stdbool.h>
#include <sys/stat.h>

/* How the run went that an output is made from. */
enum run_outcome {
    RUN_GOOD,
    RUN_ENDED_BADLY, /* the command did work and then failed: what is replaced stays as NAME.old */
    RUN_FAILED,      /* it replaces nothing, and gives way as NAME.failed-run.ENDING */
    RUN_EMPTY,       /* likewise, as NAME.empty-run.ENDING */
};

struct file_owner {
    uid_t uid;
    gid_t gid;
};

struct output_place {
    int folder;              /* held open, so that a change to the path cannot redirect us */
    char *name;              /* the one that was asked for */
    struct file_owner owner; /* -1 leaves ours */
    /* The opener sets these two. */
    bool holds_nothing; /* what has the name is empty, as after mktemp */
    bool keeps_old;     /* whatever the outcome */

    /* Set by output_place_take() */
    char *taken;     /* the name that it got */
    char *location;  /* a path that leads to it, for the user */
    char *diversion; /* if it had to give way, a warning that says why and where to */

    char *path, *real_folder;
    mode_t folder_mode;
    struct stat found_tagged[2];     /* as `found`, for the names of a failed and of an empty run */
    struct stat found, taken_status; /* st_mode is 0 if there was nothing */
    int presence;                    /* holds the lock by which others see us */
    bool has_company;
};

/* These leave the cause of a failure in errno. Close the place even then. `owner` may be NULL. */
bool output_place_open(struct output_place *place, const char *path,
                       const struct file_owner *owner);
/* For a name of our own choosing: it follows no link, and never replaces anything. */
bool output_place_open_new(struct output_place *place, const char *path,
                           const struct file_owner *owner);
void output_place_close(struct output_place *place);

/* False once the folder has been removed or moved away, as by a clean build. */
bool output_place_has_folder(const struct output_place *place);
/* Then this opens the folder that has its path now, and makes it if need be. */
bool output_place_restore_folder(struct output_place *place);

/* Whether taking the name would replace nothing, or only something empty. */
bool output_place_is_vacant(const struct output_place *place);
/* Whether the two have the same name in one folder, or `inner` lies under the name of `outer`. */
bool output_place_covers(const struct output_place *outer, const struct output_place *inner);
/* Whether `taken` is still the name of what was put there. */
bool output_place_is_held(const struct output_place *place);

/* Moves `entry` over `name`, both in the place's folder. With `old_name`, that keeps the old one.
 */
typedef bool entry_replacer(const struct output_place *place, const char *entry, const char *name,
                            const char *old_name);

/* Renames an entry of the folder to its final name. Done again, it replaces its own. */
bool output_place_take(struct output_place *place, const char *entry, enum run_outcome outcome,
                       entry_replacer *replace);
/* Sets `location` anew, since a folder or a link on the way can have changed. */
void output_place_locate(struct output_place *place);

/* Whether the name that output_place_numbered_path() leads to is taken. */
bool output_place_has_number(const struct output_place *place, unsigned number);
/* Whether `place` had a free name when it was opened, and has the same folder as `other`. */
bool output_place_is_new_beside(const struct output_place *place, const struct output_place *other);

/* The caller frees these. */

/* For one of a series beside this output: NAME.3.html */
char *output_place_numbered_path(const struct output_place *place, unsigned number);
/* For the recording that a run keeps beside this output until it has ended. */
char *output_place_unfinished_path(const struct output_place *place);
/* The file of a run that came after the one in `path` and did not replace it, or NULL. */
char *path_of_later_run(const char *path);
/* A hidden name for what is not published yet. */
char *new_temporary_name(void);

/* Fails with EEXIST if `name` is taken. */
bool rename_if_free(int folder, const char *entry, const char *name);

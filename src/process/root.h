/*
 * A target's view of the file system, and the one place where a file that a target names is
 * opened: inside its root, with its user's rights, and only if it is a regular file.
 *
 * A root outlives the process that it was taken from. It is counted by reference, and any thread
 * may use it.
 */
#pragma once

#include "process/identity.h"

#include <stdatomic.h>

struct root {
    atomic_int references;
    int folder;
    bool is_ours;         /* it is the root that we see ourselves */
    uint64_t fingerprint; /* never 0, and the same for the same folder however that is reached */
    bool other_user;      /* we are root, and must take on `identity` */
    struct identity identity;
};

/* The root and the user of a live process, or NULL if it is gone or not ours to look at. */
struct root *root_of_process(pid_t pid);
/* The same with its working folder taken as the root. */
struct root *root_of_working_folder(pid_t pid);
/* A folder taken as the root, with our own rights; "/" is our own view. NULL sets errno. */
struct root *root_of_folder(const char *path);
/* Our own view, with the rights of another root's user. */
struct root *root_outside_of(const struct root *root);
struct root *root_retain(struct root *root);
void root_release(struct root *root);

/* A descriptor for reading, or -1 with errno set. Never blocks on a FIFO or opens a device. */
int root_open(const struct root *root, const char *path);
/* The same with the rights of another user. Only root can do this. */
int root_open_as(const struct root *root, const struct identity *identity, const char *path);
/* The same for a link in /proc to a file that the process has mapped, and so has read itself. */
int root_open_mapped(const char *link);
/* Opens, with the root's user's rights, the regular file that a link in /proc leads to. */
int root_open_link(const struct root *root, const char *link, int flags);

/* A stream socket that does not block, or -1 with errno set. */
int root_connect(const struct root *root, const char *path);
/* A new file of the user's, for writing. -1 with errno set, also where code may not be mapped. */
int root_create_library(const struct root *root, const char *path);
/* These remove, with the user's rights, files that the target has made because we asked. */
void root_remove(const struct root *root, const char *path);
void root_remove_matching(const struct root *root, const char *pattern);

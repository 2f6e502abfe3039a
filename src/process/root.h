/*
 * A target's view of the file system, and the one place where a file that a target names is
 * opened: inside its root, with its user's rights, and only if it is a regular file.
 *
 * A root outlives the process that it was taken from. It is counted by reference, and any thread
 * may use it.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct root;

/* The root and the user of a live process, or NULL if it is gone or not ours to look at. */
struct root *root_of_process(pid_t pid);
/* A folder taken as the root, with our own rights; "/" is our own view. NULL sets errno. */
struct root *root_of_folder(const char *path);
struct root *root_retain(struct root *root);
void root_release(struct root *root);

/* Whether this is the root that we see ourselves. */
bool root_is_ours(const struct root *root);

/* A descriptor for reading, or -1 with errno set. Never blocks on a FIFO or opens a device. */
int root_open(const struct root *root, const char *path);
/* The same for a link in /proc to a file that the process has mapped, and so has read itself. */
int root_open_mapped(const char *link);

/*
 * A folder of files that appears under its name only when it is published, in one step.
 *
 * It replaces only an empty folder, or one in which every file is part of an earlier output of the
 * same format. It holds few descriptors, however many files it has.
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "io/output_place.h"

struct output_folder;

/* Whether a file is part of an earlier output, going by its path in the folder and its start. */
typedef bool part_recognizer(const char *path, struct cursor head);

/* Fails now if the folder could not be published later. `owner` is NULL for ourselves. */
struct output_folder *output_folder_open(const char *path, part_recognizer *recognize,
                                         const struct file_owner *owner, struct error *error);
/* A folder that was not published leaves no trace. */
void output_folder_free(struct output_folder *folder);

/* Adds an empty file, which may be in a folder one level down, and returns its number. */
size_t output_folder_add(struct output_folder *folder, const char *path);
/*
 * Leaves the buffer empty, and maybe with other memory. The first failure is kept until
 * output_folder_check() or publishing reports it.
 */
void output_folder_append(struct output_folder *folder, size_t file, struct buffer *bytes);
bool output_folder_check(const struct output_folder *folder, struct error *error);

bool output_folder_publish(struct output_folder *folder, enum run_outcome outcome,
                           struct error *error);
const struct output_place *output_folder_place(const struct output_folder *folder);

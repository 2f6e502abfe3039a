/* One image for each distinct file that is mapped, shared by all the processes that map it. */
#pragma once

#include "base/map.h"
#include "process/address_space.h"
#include "resolve/symbolizer.h"

/* A zeroed one with `profile` set is ready. */
struct images {
    struct profile *profile;
    VECTOR(struct image *) all;
    struct map by_module;
    struct map by_description; /* by what the kernel says of a mapping */
    struct map not_elf; /* a set of such descriptions, since the last images_close_unused() */
};

void images_free(struct images *images);

/* The region for a mapping. Its file is opened now if it is new: see mapped_file_open(). */
struct region images_map(struct images *images, const struct memory_mapping *mapping,
                         uint64_t mapped_at, struct root **root);
/* Only its image, or NULL if there is no ELF file for it. The mapping need not be executable. */
struct image *images_open(struct images *images, const struct memory_mapping *mapping,
                          uint64_t mapped_at, struct root **root);
/* As images_map(), with a file that was found elsewhere. Retains its binary, which may be NULL. */
struct region images_map_file(struct images *images, const struct memory_mapping *mapping,
                              struct mapped_file file);

/* Whether it is a library that a process can unload. */
bool image_can_be_unloaded(const struct image *image);
/* Makes the table and finds the runtime, which few of the mapped files ever need. */
void image_prepare_for_unwinding(struct image *image);

/* Closes the images last in use before `time`, and has the symbolizer forget them. */
void images_close_unused(struct images *images, uint64_t time, struct symbolizer *symbolizer);
/* Gives each image its module in the renewed profile. */
void images_renew(struct images *images, const struct profile *old);

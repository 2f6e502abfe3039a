/* An assembly's PE file in memory, which the runtime has loaded and so has checked. */
#pragma once

#include "coreclr/inlining_table.h"

/* Where its metadata is, or NULL. A flat image lies as in the file, and others by their sections.
 */
const void *image_metadata(const uint8_t *image, bool is_flat, uint32_t *size);
/*
 * Only for one that is precompiled. The table is empty if nothing was inlined. False if the code is
 * in another file, together with that of other assemblies.
 */
bool image_inlining_table(const uint8_t *image, bool is_flat, struct inlining_table *table);

/*
 * Gets at a library that has no path any more, being deleted or a memfd, through the process that
 * has loaded it. Root has /proc/PID/map_files for that; this is for everyone else.
 */
#pragma once

#include "process/mapped_file.h"

/*
 * The file itself if the process still has it open. Otherwise it is rebuilt from the memory that it
 * is mapped to, which has its code, unwind tables, build id and exported names, but no sections.
 * The caller has to check the build id.
 */
struct mapped_file deleted_library_recover(const struct memory_mapping *mapping, struct root *root);

/* Makes a file's mapped pages fit to be read as a file. False unless they are ELF of our class. */
bool deleted_library_restore(uint8_t *bytes, size_t size, uint64_t base);

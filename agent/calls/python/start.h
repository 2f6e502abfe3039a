/* Turns the hooks on and off in an interpreter that is running. Any thread may call these. */
#pragma once

/*
 * Does nothing without an interpreter. The functions of the files in `own_folder`, which may be
 * NULL, are not traced: those that begin and end the region.
 */
void python_begin_region(const char *own_folder);
void python_end_region(void);

/* Reads what `perf record` and simpleperf write. See docs/reference/inputs.md. */
#pragma once

#include "formats/format.h"

bool perf_data_recognize(struct cursor head);

/* The main file in a folder that perf wrote, and any other path as it is. The caller frees it. */
char *perf_data_file_of(const char *path);

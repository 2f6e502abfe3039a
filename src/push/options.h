/* What the command line says about pushing to Grafana Pyroscope. */
#pragma once

#include "base/vector.h"

typedef text_list label_list; /* "KEY=VALUE" */

/* Texts are borrowed, and NULL if they were not given. */
struct push_options {
    const char *url;
    label_list labels;
    const char *credentials_file, *ca_file;

    /* For `record` alone */
    uint64_t interval; /* nanoseconds; 0 for the default, as is a size of 0 */
    const char *spool_folder;
    uint64_t spool_size;
};

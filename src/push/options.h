/* What the command line says about pushing to Grafana Pyroscope. */
#pragma once

#include "base/system.h"
#include "base/vector.h"

#define DEFAULT_PUSH_INTERVAL (10 * SECOND)
#define DEFAULT_SPOOL_SIZE (64 << 20)

typedef text_list label_list; /* "KEY=VALUE" */

/* Texts are borrowed, and NULL if they were not given. */
struct push_options {
    const char *url;
    label_list labels;
    const char *credentials_file, *ca_file;

    /* For `record` alone */
    uint64_t interval; /* nanoseconds */
    const char *spool_folder;
    uint64_t spool_size;
};

/* Gets each line that the user should see while pushing goes on. */
typedef void warning_printer(const char *text);

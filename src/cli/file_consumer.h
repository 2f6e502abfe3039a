/* Keeps the recorder's events in a recording, and then writes the outputs. */
#pragma once

#include "cli/recorder.h"

/* As recorder_run(). */
bool record_to_files(struct record_options *options, int *status, struct error *error);

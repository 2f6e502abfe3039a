/*
 * stackwell record --push: cuts the events into short recordings, and hands those to an uploader.
 */
#pragma once

#include "cli/recorder/recorder.h"

/* As recorder_run(). It also writes the outputs, if any are named. */
bool record_and_push(struct record_options *options, int *status, struct error *error);

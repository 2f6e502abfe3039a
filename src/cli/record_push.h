/* stackwell record --push: cuts the events into short recordings, and hands those to an uploader. */
#pragma once

#include "cli/recorder.h"

/* Like recorder_run(). `files` gets the events as well, unless it is NULL. */
bool record_and_push(struct record_options *options, struct consumer *files, int *status,
                     struct error *error);

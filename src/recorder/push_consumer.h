/*
 * stackwell record --push: cuts the events into short recordings, and hands those to an uploader.
 */
#pragma once

#include "recorder/recorder.h"

/* As recorder_run(). It also writes the outputs, if any are named. */
int record_and_push(struct recorder_config *config, struct error *error);

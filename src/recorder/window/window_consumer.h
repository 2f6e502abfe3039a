/* `record --last`: keeps the latest events in memory, and writes them on request and at the end. */
#pragma once

#include "recorder/recorder.h"

/* As recorder_run(), with the length of `config->window`. */
int record_window(struct recorder_config *config, struct error *error);

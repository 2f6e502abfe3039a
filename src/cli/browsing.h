/* The choice between the browser and plain text, for `report` and `top`. */
#pragma once

#include <stdbool.h>

/* Warns if only a description of the terminal is missing. */
bool may_browse(void);

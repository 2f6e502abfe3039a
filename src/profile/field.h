/* Finds the value of a field in the payload of a sample. */
#pragma once

#include "base/cursor.h"
#include "profile/profile.h"

/* The field's bytes; failed and empty if they lie outside the payload. */
struct cursor field_bytes(const struct field *field, struct cursor payload);

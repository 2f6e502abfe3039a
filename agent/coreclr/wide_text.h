/* The runtime's texts are UTF-16. */
#pragma once

#include <stdint.h>

typedef uint16_t utf16;

enum {
    RUNTIME_TEXT_MAX = 1024, /* in bytes of UTF-8; longer names and paths are cut */
};

/* Adds as many whole characters as there is room for. */
void append_as_utf8(char text[RUNTIME_TEXT_MAX], const utf16 *wide);

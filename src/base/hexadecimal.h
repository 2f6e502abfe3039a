#pragma once

#include <stdint.h>
#include <string.h>

enum {
    HEXADECIMAL_SIZE_MAX = 16
};

/* As "%x", with all digits made at once. It fills the whole room, and returns where they end. */
static inline char *put_hexadecimal(char room[HEXADECIMAL_SIZE_MAX], uint64_t number)
{
    typedef uint64_t two_words __attribute__((vector_size(HEXADECIMAL_SIZE_MAX)));
    typedef int8_t digits __attribute__((vector_size(HEXADECIMAL_SIZE_MAX)));
    unsigned zeros = (unsigned)__builtin_clzll(number | 1) / 4;
    number <<= 4 * zeros;
    /* Each step halves the groups of digits, and puts the higher half first. */
    two_words spread = {number >> 32, number & UINT32_MAX};
    spread = (spread >> 16 | spread << 32) & 0x0000ffff0000ffff;
    spread = (spread >> 8 | spread << 16) & 0x00ff00ff00ff00ff;
    spread = (spread >> 4 | spread << 8) & 0x0f0f0f0f0f0f0f0f;
    digits text = (digits)spread + '0' + (((digits)spread > 9) & ('a' - '9' - 1));
    memcpy(room, &text, sizeof text);
    return room + HEXADECIMAL_SIZE_MAX - zeros;
}

/* As "%02x", without a NUL. */
static inline void put_hexadecimal_byte(char digits[2], uint8_t byte)
{
    digits[0] = "0123456789abcdef"[byte / 16];
    digits[1] = "0123456789abcdef"[byte % 16];
}

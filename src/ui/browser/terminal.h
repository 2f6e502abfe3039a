/*
 * Takes over the terminal through ncurses, and gives it back however the program ends or stops.
 * There is one terminal in a process, and one thread uses it at a time.
 */
#pragma once

#include "base/error.h"

/* A key is a code point, or one of these. */
enum key {
    KEYS_NONE = 0, /* the time is up, or the screen has to be drawn again */
    KEYS_TAB = '\t',
    KEYS_ENTER = '\n',
    KEYS_CLEAR_LINE = 'U' & 0x1f,
    KEYS_ESCAPE = 0x1b,
    KEYS_SPECIAL = 0x110000,
    KEYS_UP,
    KEYS_DOWN,
    KEYS_LEFT,
    KEYS_RIGHT,
    KEYS_PAGE_UP,
    KEYS_PAGE_DOWN,
    KEYS_HOME,
    KEYS_END,
    KEYS_BACK_TAB,
    KEYS_BACKSPACE,
    KEYS_HELP,
    KEYS_QUIT, /* Ctrl-C, a signal, or the terminal has gone */
};

/*
 * Whether standard output is a terminal that is ours to draw on, and keys can be read. If it fails
 * only for want of a description of the terminal, it fills the error; otherwise the cause is "".
 */
bool terminal_is_usable(struct error *error);
/* It sets the locale's character type and signal handlers, so call it after the last fork. */
bool terminal_open(struct error *error);
/* If a signal has asked the program to end, this is where it does. */
void terminal_close(void);

/* Shows what has been drawn and waits: for a key, for `descriptor`, or for -1 without limit. */
uint32_t terminal_wait(int descriptor, int milliseconds);

/*
 * Writes untrusted text on the open terminal, one line at a time. What would mean something to the
 * terminal, or is not in its character set, appears as an escape. Widths are in columns.
 */
#pragma once

#include "profile/layer.h"

/* A colour, or none, with any of the flags. */
enum style {
    STYLE_PLAIN = 0,
    STYLE_RED = 1,
    STYLE_GREEN = 2,
    STYLE_YELLOW = 3,
    STYLE_MAGENTA = 5,
    STYLE_CYAN = 6,
    STYLE_BOLD = 8,
    STYLE_DIM = 16,
    STYLE_REVERSE = 32,
};

struct pen {
    int row, column;
    int end;     /* the first column that it must not touch */
    int skip;    /* columns of text to pass over first, for scrolling sideways */
    bool is_bar; /* everything is in reverse, without colour */
};

struct area {
    int top, height, width;
};

/* Blanks the screen, and gives its size. */
struct area begin_screen(void);

struct pen pen_at(int row);
/* The same on a line that is filled in reverse. */
struct pen pen_on_bar(int row);

/* Text that does not fit ends in an ellipsis. */
void pen_write(struct pen *pen, unsigned style, const char *text);
void pen_printf(struct pen *pen, unsigned style, const char *format, ...) PRINTF_LIKE(3, 4);
/* Takes exactly `width` columns, and one more as a margin. A negative width aligns to the left. */
void pen_cell(struct pen *pen, int width, unsigned style, const char *text);
/* A cell with a share, coloured by its size as in perf. It is blank for none. */
void pen_share(struct pen *pen, uint64_t part, uint64_t whole);

enum {
    SHARE_WIDTH = 7
};

static inline int pen_room(const struct pen *pen)
{
    return pen->end > pen->column ? pen->end - pen->column : 0;
}

int width_of(const char *text);
unsigned style_of_layer(enum layer layer);
/* `fancy` if the terminal has its first character, or else `plain`. */
const char *symbol(const char *fancy, const char *plain);

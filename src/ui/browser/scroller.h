/* A cursor in a list that may be longer than the room for it. */
#pragma once

#include "ui/browser/pen.h"

struct scroller {
    size_t cursor, top;
    int shift;  /* columns that the text is scrolled sideways */
    int height; /* as last drawn */
};

/* False if the key is not one that moves. */
bool scroller_press(struct scroller *scroller, uint32_t key, size_t count);
/*
 * Before drawing: scrolls the cursor into the area. Gives the number of items to draw from `top`.
 */
int scroller_fit(struct scroller *scroller, struct area area, size_t count);
/* Scrolls so that as many as possible of `count` items after the cursor are in sight. */
void scroller_reveal(struct scroller *scroller, size_t count);
/* Moves the cursor, and shows it in the middle if it is out of sight. */
void scroller_jump(struct scroller *scroller, size_t cursor);

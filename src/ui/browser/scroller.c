#include "ui/browser/scroller.h"

#include "ui/browser/terminal.h"

enum {
    SHIFT_STEP = 16,
    SHIFT_MAX = 4096,
};

static size_t less_by(size_t number, size_t amount)
{
    return number > amount ? number - amount : 0;
}

bool scroller_press(struct scroller *scroller, uint32_t key, size_t count)
{
    size_t page = scroller->height > 1 ? (size_t)scroller->height - 1 : 1;
    switch (key) {
    case KEYS_UP:
        scroller->cursor = less_by(scroller->cursor, 1);
        break;
    case KEYS_DOWN:
        scroller->cursor++;
        break;
    case KEYS_PAGE_UP:
        scroller->cursor = less_by(scroller->cursor, page);
        scroller->top = less_by(scroller->top, page);
        break;
    case KEYS_PAGE_DOWN:
    case ' ':
        scroller->cursor += page;
        scroller->top += page;
        break;
    case KEYS_HOME:
    case 'g':
        scroller->cursor = 0;
        break;
    case KEYS_END:
    case 'G':
        scroller->cursor = count;
        break;
    case '<':
        scroller->shift -= scroller->shift ? SHIFT_STEP : 0;
        break;
    case '>':
        scroller->shift += scroller->shift < SHIFT_MAX ? SHIFT_STEP : 0;
        break;
    default:
        return false;
    }
    scroller->cursor = min_u64(scroller->cursor, less_by(count, 1));
    return true;
}

int scroller_fit(struct scroller *scroller, struct area area, size_t count)
{
    size_t height = (size_t)area.height;
    scroller->height = area.height;
    scroller->cursor = min_u64(scroller->cursor, less_by(count, 1));
    scroller->top = min_u64(min_u64(scroller->top, scroller->cursor), less_by(count, height));
    scroller->top = max_u64(scroller->top, less_by(scroller->cursor + 1, height));
    return (int)min_u64(height, less_by(count, scroller->top));
}

void scroller_reveal(struct scroller *scroller, size_t count)
{
    size_t top = less_by(scroller->cursor + count + 1, (size_t)scroller->height);
    scroller->top = min_u64(max_u64(scroller->top, top), scroller->cursor);
}

void scroller_jump(struct scroller *scroller, size_t cursor)
{
    scroller->cursor = cursor;
    if (cursor < scroller->top || cursor >= scroller->top + (size_t)scroller->height)
        scroller->top = less_by(cursor, (size_t)scroller->height / 2);
}

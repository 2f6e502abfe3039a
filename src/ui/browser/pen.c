#include "ui/browser/pen.h"

#include "base/text.h"

#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <wchar.h>

#include <curses.h>

enum {
    /* No screen shows more, and names can be megabytes long. */
    TEXT_SIZE_MAX = 8192,
    COLOR_MASK = 7,
};

typedef VECTOR(wchar_t) wide_text;

/* Terminals disagree on the width of joiners, direction marks and the emoji selector. */
static bool can_show(uint32_t character)
{
    if (character < 0x80)
        return true;
    char bytes[MB_LEN_MAX];
    return wcrtomb(bytes, (wchar_t)character, &(mbstate_t){0}) != (size_t)-1 &&
           wcwidth((wchar_t)character) >= 0 && !(character >= 0x200b && character <= 0x200f) &&
           character != 0xfe0f;
}

/* Appends the characters to show for a text, and gives their width. */
static int shape(const char *text, wide_text *shaped)
{
    AUTO_FREE char *start = format_string("%.*s", TEXT_SIZE_MAX, text);
    CLEANUP(buffer_free) struct buffer safe = {0};
    buffer_add_printable(&safe, start);
    int width = 0;
    for (const char *next = buffer_text(&safe); *next;) {
        uint32_t character = text_next_character(&next);
        /* A combining mark at the start would land on whatever was written before. */
        if (can_show(character) && (width || wcwidth((wchar_t)character))) {
            vector_push(shaped, (wchar_t)character);
            width += wcwidth((wchar_t)character);
            continue;
        }
        AUTO_FREE char *escape =
            format_string(character > 0xffff ? "\\U%08x" : "\\u%04x", character);
        for (const char *letter = escape; *letter; letter++, width++)
            vector_push(shaped, (wchar_t)*letter);
    }
    return width;
}

int width_of(const char *text)
{
    AUTO_FREE wide_text shaped = {0};
    return shape(text, &shaped);
}

const char *symbol(const char *fancy, const char *plain)
{
    const char *first = fancy;
    return can_show(text_next_character(&first)) ? fancy : plain;
}

struct area begin_screen(void)
{
    erase();
    return (struct area){.height = LINES, .width = COLS};
}

struct pen pen_at(int row)
{
    return (struct pen){.row = row, .end = COLS};
}

struct pen pen_on_bar(int row)
{
    mvhline(row, 0, ' ' | A_REVERSE, COLS);
    return (struct pen){.row = row, .end = COLS, .is_bar = true};
}

static void use_style(const struct pen *pen, unsigned style)
{
    if (pen->is_bar)
        style = (style & STYLE_BOLD) | STYLE_REVERSE;
    attr_t attributes = (style & STYLE_BOLD ? A_BOLD : 0) | (style & STYLE_DIM ? A_DIM : 0) |
                        (style & STYLE_REVERSE ? A_REVERSE : 0);
    short pair = (short)(COLOR_PAIRS > COLOR_MASK ? style & COLOR_MASK : 0);
    attr_set(attributes, pair, NULL);
}

/* Writes what fits before the column `end`. A character goes out with its combining marks. */
static void put(struct pen *pen, const wide_text *shaped, int end)
{
    const wchar_t *characters = shaped->items;
    for (size_t start = 0, next = 0; start < shaped->count; start = next) {
        do
            next++;
        while (next < shaped->count && wcwidth(characters[next]) == 0);
        int width = wcwidth(characters[start]);
        if (pen->skip > 0) {
            pen->skip -= width;
            continue;
        }
        if (pen->column + width > end)
            return;
        wchar_t cluster[CCHARW_MAX + 1] = {0};
        wmemcpy(cluster, &characters[start], min_u64(next - start, CCHARW_MAX));
        cchar_t cell;
        if (setcchar(&cell, cluster, 0, 0, NULL) == OK)
            mvadd_wch(pen->row, pen->column, &cell);
        pen->column += width;
    }
}

void pen_write(struct pen *pen, unsigned style, const char *text)
{
    if (!pen_room(pen))
        return;
    AUTO_FREE wide_text shaped = {0};
    use_style(pen, style);
    if (shape(text, &shaped) - pen->skip <= pen_room(pen)) {
        put(pen, &shaped, pen->end);
        return;
    }
    AUTO_FREE wide_text ellipsis = {0};
    put(pen, &shaped, pen->end - shape(symbol("…", "~"), &ellipsis));
    pen->skip = 0;
    put(pen, &ellipsis, pen->end);
    pen->column = pen->end;
}

void pen_printf(struct pen *pen, unsigned style, const char *format, ...)
{
    char text[TEXT_SIZE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pen_write(pen, style, text);
}

void pen_cell(struct pen *pen, int width, unsigned style, const char *text)
{
    struct pen cell = *pen;
    pen->column += abs(width) + 1;
    cell.end = pen->column - 1 < pen->end ? pen->column - 1 : pen->end;
    int padding = width - width_of(text);
    cell.column += padding > 0 ? padding : 0;
    pen_write(&cell, style, text);
}

void pen_share(struct pen *pen, uint64_t part, uint64_t whole)
{
    double percent = percent_of(part, whole);
    AUTO_FREE char *text = format_string("%.2f%%", percent);
    unsigned style = percent >= 5 ? STYLE_RED : percent >= 0.5 ? STYLE_GREEN : STYLE_PLAIN;
    pen_cell(pen, SHARE_WIDTH, style, part ? text : "");
}

unsigned style_of_layer(enum layer layer)
{
    static const unsigned styles[LAYER_COUNT] = {
        [LAYER_PYTHON] = STYLE_CYAN, [LAYER_DOTNET] = STYLE_MAGENTA,
        [LAYER_JIT] = STYLE_MAGENTA, [LAYER_KERNEL] = STYLE_GREEN,
        [LAYER_GAP] = STYLE_RED,     [LAYER_WAITING] = STYLE_YELLOW,
    };
    return styles[layer];
}

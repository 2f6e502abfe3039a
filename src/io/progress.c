#include "io/progress.h"

#include "base/system.h"
#include "base/text.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define PATIENCE (500 * MILLISECOND)
#define INTERVAL (100 * MILLISECOND)
#define ERASE_REST "\033[K"

enum {
    BAR_WIDTH = 24,
    USUAL_COLUMNS = 80,
};

void progress_begin(struct progress *progress, const char *name)
{
    const char *terminal = getenv("TERM");
    if (!isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0))
        return;
    uint64_t now = clock_nanoseconds(CLOCK_MONOTONIC);
    *progress = (struct progress){.name = name, .start = now, .next_time = now + PATIENCE};
}

static void describe_size(struct buffer *text, double bytes)
{
    if (bytes >= 1e9)
        buffer_printf(text, "%.2f GB", bytes / 1e9);
    else
        buffer_printf(text, "%.1f MB", bytes / 1e6);
}

static void describe_progress(struct buffer *text, uint64_t done, uint64_t total, double seconds)
{
    if (!done || done > total) {
        describe_size(text, (double)done);
        buffer_add_string(text, " at ");
        describe_size(text, (double)done / seconds);
        buffer_add_string(text, "/s");
        return;
    }
    double share = (double)done / (double)total;
    buffer_add_byte(text, '[');
    for (int i = 0; i < BAR_WIDTH; i++)
        buffer_add_byte(text, i < (int)(share * BAR_WIDTH) ? '#' : '.');
    buffer_printf(text, "] %3d%% of ", (int)(100 * share));
    describe_size(text, (double)total);
    buffer_printf(text, ", %.0f s left", seconds / share - seconds);
}

/* A line that wraps cannot be erased, and a character outside ASCII may take two columns. */
static void cut_to_terminal(struct buffer *text)
{
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    size_t room = (size.ws_col ? size.ws_col : USUAL_COLUMNS) - 1U;
    if (text->size <= room)
        return;
    while (room && ((uint8_t)text->bytes[room] & 0xc0) == 0x80)
        room--;
    text->size = room;
}

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

void progress_update(struct progress *progress, uint64_t done, uint64_t total)
{
    uint64_t now = progress->name ? clock_nanoseconds(CLOCK_MONOTONIC) : 0;
    if (now <= progress->next_time)
        return;
    progress->next_time = now + INTERVAL;
    if (is_in_background())
        return;
    CLEANUP(buffer_free) struct buffer line = {0};
    describe_progress(&line, done, total, (double)(now - progress->start) / (double)SECOND);
    buffer_add_string(&line, "  ");
    buffer_add_printable(&line, base_name(progress->name));
    cut_to_terminal(&line);
    buffer_add_string(&line, ERASE_REST "\r");
    progress->is_drawn = write_all(STDERR_FILENO, line.bytes, line.size);
}

void progress_end(struct progress *progress)
{
    if (progress->is_drawn)
        write_all(STDERR_FILENO, ERASE_REST, strlen(ERASE_REST));
    *progress = (struct progress){0};
}

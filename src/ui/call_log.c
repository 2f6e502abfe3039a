#include "ui/call_log.h"

#include "analysis/caption.h"
#include "base/system.h"
#include "base/text.h"

#include <limits.h>

enum {
    /* Deeper calls stay at this margin, and say how deep they are. */
    INDENTED_DEPTH_MAX = 64
};

/* If nobody reads the log any more, the trace goes on without it. */
static void write_out(struct call_listener *listener)
{
    struct call_log *log = CONTAINER_OF(listener, struct call_log, listener);
    if (log->text.size && log->descriptor >= 0 &&
        !write_all(log->descriptor, log->text.bytes, log->text.size))
        log->descriptor = -1;
    log->text.size = 0;
}

static void add_function(struct buffer *text, const struct profile *profile, stack_id stack,
                         bool shows_lines)
{
    const struct frame *frame = &profile->frames.items[profile->stacks.items[stack].frame];
    if (frame->location_count) {
        buffer_add_printable(text, profile->functions.items[frame->locations->function].name);
        struct caption caption = caption_of_location(profile, frame->locations, false, shows_lines);
        if (caption.line && *caption.file) {
            buffer_add_string(text, " (");
            buffer_add_printable(text, base_name(caption.file));
            buffer_printf(text, ":%u)", caption.line);
        }
        return;
    }
    buffer_add_printable(text, profile->modules.items[frame->module].name);
    buffer_printf(text, "+0x%llx", (unsigned long long)frame->address);
}

static void add_line(struct call_listener *listener, const struct profile *profile,
                     const struct event *event, size_t depth, uint64_t duration)
{
    struct call_log *log = CONTAINER_OF(listener, struct call_log, listener);
    if (log->descriptor < 0)
        return;
    struct buffer *text = &log->text;
    buffer_printf(text, "[%d] %*s", profile->threads.items[event->thread].tid,
                  2 * (int)min_u64(depth, INDENTED_DEPTH_MAX), "");
    if (depth > INDENTED_DEPTH_MAX)
        buffer_printf(text, "<%zu> ", depth);
    buffer_add_string(text, event->kind == EVENT_ENTER ? "Enter " : "Leave ");
    add_function(text, profile, event->call.stack, log->shows_lines);
    buffer_add_string(text, event->call.continued ? " (continued)" : "");
    if (event->kind == EVENT_LEAVE)
        buffer_printf(text, " (%s)", duration_text(duration).text);
    buffer_add_byte(text, '\n');
    /* A pipe keeps writes of this size whole, so the program's own lines do not cut ours. */
    if (text->size > PIPE_BUF / 2)
        write_out(listener);
}

struct call_log call_log_new(int descriptor, bool shows_lines)
{
    return (struct call_log){
        .listener = {add_line, write_out}, .descriptor = descriptor, .shows_lines = shows_lines};
}

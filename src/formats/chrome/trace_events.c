#include "formats/chrome/trace_events.h"

#include "base/text.h"

#include <inttypes.h>

#define OPENING "{\"traceEvents\":[\n"

static struct buffer *begin_object(struct trace_events *events, const char *phase, struct row row)
{
    stream_drain(events->stream);
    buffer_printf(&events->stream->pending, "%s{\"ph\":\"%s\",\"pid\":%d,\"tid\":%d",
                  events->has_events ? ",\n" : OPENING, phase, row.pid, row.tid);
    events->has_events = true;
    return &events->stream->pending;
}

struct buffer *trace_events_begin(struct trace_events *events, const char *phase, struct row row,
                                  uint64_t time)
{
    struct buffer *out = begin_object(events, phase, row);
    buffer_printf(out, ",\"ts\":%" PRIu64 ".%03" PRIu64, time / 1000, time % 1000);
    return out;
}

void trace_events_name(struct trace_events *events, const char *key, struct row row,
                       const char *name)
{
    struct buffer *out = begin_object(events, "M", row);
    buffer_printf(out, ",\"name\":\"%s\",\"args\":{\"name\":", key);
    buffer_add_quoted(out, name);
    buffer_add_string(out, "}}");
}

void trace_events_close(struct trace_events *events)
{
    buffer_printf(&events->stream->pending, "%s\n]", events->has_events ? "" : OPENING);
}

#include "formats/chrome/trace_events.h"

#include "base/text.h"

struct trace_events trace_events_open(struct stream *stream)
{
    /* Perfetto would show the \u003c of buffer_add_json() as it stands. */
    struct json json = {.out = &stream->pending, .is_compact = true, .quote = buffer_add_quoted};
    json_object(&json, NULL);
    json_rows(&json, "traceEvents");
    return (struct trace_events){stream, json};
}

static struct json *begin_object(struct trace_events *events, const char *phase, struct row row)
{
    struct json *json = &events->json;
    stream_drain(events->stream);
    json_object(json, NULL);
    json_text(json, "ph", phase);
    json_signed(json, "pid", row.pid);
    json_signed(json, "tid", row.tid);
    return json;
}

struct json *trace_events_begin(struct trace_events *events, const char *phase, struct row row,
                                uint64_t time)
{
    struct json *json = begin_object(events, phase, row);
    /* Microseconds with three decimals. The point replaces the leading 1 of the second number. */
    json_number(json, "ts", time / 1000);
    buffer_add_decimal(json->out, 1000 + time % 1000);
    json->out->bytes[json->out->size - strlen(".000")] = '.';
    return json;
}

void trace_events_name(struct trace_events *events, const char *key, struct row row,
                       const char *name)
{
    struct json *json = begin_object(events, "M", row);
    json_text(json, "name", key);
    json_object(json, "args");
    json_text(json, "name", name);
    json_end(json);
    json_end(json);
}

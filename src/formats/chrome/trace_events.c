#include "formats/chrome/canvas.h"

#include "base/text.h"

static struct json *begin_object(struct canvas *canvas, const char *phase, struct row row)
{
    struct json *json = &canvas->json;
    stream_drain(canvas->stream);
    json_object(json, NULL);
    json_text(json, "ph", phase);
    json_signed(json, "pid", row.pid);
    json_signed(json, "tid", row.tid);
    return json;
}

struct json *trace_events_begin(struct canvas *canvas, const char *phase, struct row row,
                                uint64_t time)
{
    struct json *json = begin_object(canvas, phase, row);
    /* Microseconds with three decimals. The point replaces the leading 1 of the second number. */
    json_number(json, "ts", time / 1000);
    buffer_add_decimal(json->out, 1000 + time % 1000);
    json->out->bytes[json->out->size - strlen(".000")] = '.';
    return json;
}

void trace_events_name(struct canvas *canvas, const char *key, struct row row, const char *name)
{
    struct json *json = begin_object(canvas, "M", row);
    json_text(json, "name", key);
    json_object(json, "args");
    json_text(json, "name", name);
    json_end(json);
    json_end(json);
}

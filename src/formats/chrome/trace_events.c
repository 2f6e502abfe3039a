#include "formats/chrome/canvas.h"

#include "base/text.h"

void canvas_free(struct canvas *canvas)
{
    map_free_with_values(&canvas->turns);
    caption_paths_free(&canvas->paths);
    buffer_free(&canvas->row_text);
    vector_for_each (text, &canvas->caption_texts)
        buffer_free(text);
    vector_free(&canvas->caption_texts);
}

/* For members that follow others of an object. */
static struct json json_into(const struct canvas *canvas, struct buffer *text)
{
    text->size = 0;
    return (struct json){text, canvas->json.is_compact, canvas->json.quote, .has_items = true};
}

static struct json *begin_object(struct canvas *canvas, const char *phase, struct row row)
{
    struct buffer *text = &canvas->row_text;
    if (!text->size || row.pid != canvas->latest_row.pid || row.tid != canvas->latest_row.tid) {
        struct json members = json_into(canvas, text);
        json_signed(&members, "pid", row.pid);
        json_signed(&members, "tid", row.tid);
        canvas->latest_row = row;
    }
    struct json *json = &canvas->json;
    stream_drain(canvas->stream);
    json_object(json, NULL);
    char first[] = {'"', 'p', 'h', '"', ':', '"', *phase, '"'};
    buffer_add(json_raw(json, NULL), first, sizeof first);
    buffer_add(json->out, text->bytes, text->size);
    return json;
}

struct json *trace_events_begin(struct canvas *canvas, const char *phase, struct row row,
                                uint64_t time)
{
    static const char key[] = ",\"ts\":";
    struct json *json = begin_object(canvas, phase, row);
    buffer_add(json->out, key, strlen(key));
    /* Microseconds with three decimals. The point replaces the leading 1 of the second number. */
    buffer_add_decimal(json->out, time / 1000);
    buffer_add_decimal(json->out, 1000 + time % 1000);
    json->out->bytes[json->out->size - strlen(".000")] = '.';
    return json;
}

static void add_caption(struct json *json, const struct caption *caption)
{
    CLEANUP(buffer_free) struct buffer name = {0};
    describe_caption(&name, caption);
    json_text(json, "cat", layer_style(caption->layer)->name);
    json_text(json, "name", buffer_text(&name));
}

void trace_events_add_caption(struct canvas *canvas, path_id path)
{
    static const struct caption no_frames = {.name = "[no frames]", .file = "", .layer = LAYER_GAP};
    if (!path) {
        add_caption(&canvas->json, &no_frames);
        return;
    }
    uint32_t caption = canvas->paths.paths.items[path].caption;
    if (caption >= canvas->caption_texts.count)
        vector_resize(&canvas->caption_texts, canvas->paths.captions.count);
    struct buffer *text = &canvas->caption_texts.items[caption];
    if (!text->size) {
        struct json members = json_into(canvas, text);
        add_caption(&members, &canvas->paths.captions.items[caption]);
    }
    buffer_add(canvas->json.out, text->bytes, text->size);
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

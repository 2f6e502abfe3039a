/* The page of web/page, with the profile in it as the JSON that web/page/profile.js describes. */
#include "formats/html/html.h"

#include "base/text.h"
#include "formats/flame/web_files.h"
#include "formats/html/data.h"
#include "formats/html/excerpts.h"
#include "formats/html/table.h"

struct html_writer {
    struct event_writer writer;
    const struct writing *writing;
    struct page_samples samples;
};

/* The policy makes the browser itself refuse any request. */
static const char page_start[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
    "<link rel=\"icon\" href=\"data:,\">\n";

static const char *json_bool(bool value)
{
    return value ? "true" : "false";
}

/* A page gets passed on, so the host, users and folders are not among them. */
static void add_facts(struct buffer *out, const struct totals *totals)
{
    static const char *const facts[][2] = {
        {"Command", PROPERTY_COMMAND}, {"Sampler", PROPERTY_SAMPLER},
        {"Kernel", PROPERTY_KERNEL},   {"Architecture", PROPERTY_ARCHITECTURE},
        {"CPUs", PROPERTY_CPUS},
    };
    page_add_text(out, "\"title\":", totals_title(totals));
    buffer_add_string(out, ",\n\"facts\":[");
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        const char *value = profile_property(totals->profile, facts[i][1]);
        page_add_text(out, "[", facts[i][0]);
        page_add_text(out, ",", value ? value : "");
        buffer_add_string(out, "],");
    }
    buffer_add_string(out, "[\"Written by\",\"Stackwell " STACKWELL_VERSION "\"]]");
}

static void add_layers(struct buffer *out)
{
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        const struct layer_style *style = layer_style(layer);
        bool is_code = layer != LAYER_WAITING && layer != LAYER_GAP && layer != LAYER_PROCESS;
        page_add_text(out, layer ? ",{\"name\":" : ",\n\"layers\":[{\"name\":", style->name);
        buffer_printf(out, ",\"hue\":%d,\"saturation\":%d,\"countsAs\":%d", style->hue,
                      style->saturation, layer == LAYER_INLINED ? LAYER_NATIVE : layer);
        buffer_printf(out, ",\"isCode\":%s,\"isWaiting\":%s}", json_bool(is_code),
                      json_bool(layer == LAYER_WAITING));
    }
    buffer_printf(out, "],\"processLayer\":%d", LAYER_PROCESS);
}

static void add_event(struct buffer *out, const char *before, const struct totals *totals)
{
    CLEANUP(buffer_free) struct buffer trust = {0};
    describe_amount(&trust, totals);
    buffer_add_string(&trust, ", ");
    describe_trust(&trust, totals);
    buffer_add_string(out, before);
    page_add_text(out, "{\"name\":", totals->type.name);
    page_add_text(out, ",\"unit\":", totals->type.unit);
    page_add_text(out, ",\"trust\":", buffer_text(&trust));
    buffer_add_string(out, ",\"remarks\":[");
    CLEANUP(remark_list_free) remark_list remarks = totals_remarks(totals);
    for (size_t i = 0; i < remarks.count; i++)
        page_add_text(out, i ? "," : "", remarks.items[i]);
    buffer_add_string(out, "]}");
}

/*
 * Lists the event that a report would show, even if it is empty, and then the others with samples.
 * Gives each type's position. Every view of the inputs numbers the types alike.
 */
static uint32_t *add_events(struct buffer *out, const struct page_samples *samples,
                            const struct totals *chosen)
{
    size_t type_count = samples->profile->types.count;
    AUTO_FREE bool *has_rows = allocate(type_count, sizeof *has_rows);
    for (size_t row = LOSS_ROW + 1; row < samples->rows.count; row++)
        has_rows[samples->rows.items[row].type] = true;
    uint32_t *positions = allocate(type_count, sizeof *positions);
    uint32_t count = 1;
    add_event(out, ",\n\"events\":[", chosen);
    for (type_id type = 0; type < type_count; type++) {
        if (!has_rows[type] || tally_of_type(chosen->tally, type) == chosen->event)
            continue;
        struct totals other = totals_of_type(chosen->profile, chosen->tally, chosen->filters, type);
        add_event(out, ",\n", &other);
        positions[type] = count++;
    }
    buffer_add_byte(out, ']');
    return positions;
}

static void add_profile(const struct writing *writing, struct page_samples *samples)
{
    struct buffer *out = &writing->stream->pending;
    buffer_add_byte(out, '{');
    add_facts(out, writing->totals);
    add_layers(out);
    buffer_printf(out, ",\n\"defaults\":{\"allFrames\":%s,\"lines\":%s}",
                  json_bool(writing->filters->all_frames), json_bool(writing->filters->lines));
    AUTO_FREE uint32_t *event_of_type = add_events(out, samples, writing->totals);
    page_add_data(writing, samples, event_of_type);
    buffer_add_string(out, ",\n\"sources\":");
    if (writing->options->no_source)
        buffer_add_string(out, "null");
    else
        page_add_excerpts(out, writing->totals);
    buffer_add_byte(out, '}');
}

static bool html_accept(struct sink *sink, const struct event *event, struct error *error)
{
    (void)error;
    page_samples_add(&CONTAINER_OF(sink, struct html_writer, writer.sink)->samples, event);
    return true;
}

static bool html_finish(struct event_writer *base, struct error *error)
{
    (void)error;
    struct html_writer *writer = CONTAINER_OF(base, struct html_writer, writer);
    const struct writing *writing = writer->writing;
    struct buffer *out = &writing->stream->pending;
    buffer_printf(out, "%s<title>", page_start);
    buffer_add_xml(out, totals_title(writing->totals));
    buffer_printf(out, " - Stackwell</title>\n<style>\n%s</style>\n</head>\n<body>\n%s",
                  web_page_style, web_page_markup);
    buffer_add_string(out, "<script id=\"profile\" type=\"application/json\">");
    add_profile(writing, &writer->samples);
    buffer_printf(out, "</script>\n<script>\n\"use strict\";\n%s</script>\n</body>\n</html>\n",
                  web_page_script);
    return true;
}

static void html_free(struct event_writer *base)
{
    struct html_writer *writer = CONTAINER_OF(base, struct html_writer, writer);
    page_samples_free(&writer->samples);
    free(writer);
}

struct event_writer *html_writer_new(const struct writing *writing)
{
    struct html_writer *writer = allocate(1, sizeof *writer);
    writer->writer = (struct event_writer){{html_accept}, html_finish, html_free};
    writer->writing = writing;
    page_samples_init(&writer->samples, writing->profile);
    return &writer->writer;
}

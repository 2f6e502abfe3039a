/* The page of web/page, with the profile in it as the JSON that web/page/profile.js describes. */
#include "formats/html/page.h"

#include "analysis/heap/balance.h"
#include "base/text.h"
#include "formats/flame/web_files.h"
#include "resolve/offline/stripped_hint.h"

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

/* The page shows control characters as escapes. */
static void quote_printable(struct buffer *out, const char *text)
{
    CLEANUP(buffer_free) struct buffer printable = {0};
    buffer_add_printable(&printable, text);
    buffer_add_json(out, buffer_text(&printable));
}

static void add_fact(struct json *json, const char *title, const char *value)
{
    json_array(json, NULL);
    json_text(json, NULL, title);
    json_text(json, NULL, value ?: "");
    json_end(json);
}

static void add_described_fact(struct json *json, const char *title, const struct totals *totals,
                               void (*describe)(struct buffer *, const struct totals *))
{
    CLEANUP(buffer_free) struct buffer text = {0};
    describe(&text, totals);
    if (text.size)
        add_fact(json, title, buffer_text(&text));
}

/* A page gets passed on, so the host, users and folders are not among them. */
static void add_facts(struct json *json, const struct totals *totals)
{
    const struct profile *profile = totals->profile;
    json_text(json, "title", totals_title(totals));
    json_array(json, "facts");
    add_fact(json, "Command", profile_property(profile, PROPERTY_COMMAND));
    add_fact(json, "Sampler", profile_property(profile, PROPERTY_SAMPLER));
    add_fact(json, "Kernel", profile_property(profile, PROPERTY_KERNEL));
    add_fact(json, "Architecture", profile_property(profile, PROPERTY_ARCHITECTURE));
    add_fact(json, "CPUs", profile_property(profile, PROPERTY_CPUS));
    add_described_fact(json, "Heap", totals, describe_heap);
    add_described_fact(json, "Mapped", totals, describe_mappings);
    add_described_fact(json, "Resident", totals, describe_resident);
    add_fact(json, "Written by", "Stackwell " STACKWELL_VERSION);
    json_end(json);
}

static void add_layers(struct json *json)
{
    json_array(json, "layers");
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        const struct layer_style *style = layer_style(layer);
        json_object(json, NULL);
        json_text(json, "name", style->name);
        json_signed(json, "hue", style->hue);
        json_signed(json, "saturation", style->saturation);
        json_number(json, "countsAs", layer == LAYER_INLINED ? LAYER_NATIVE : layer);
        json_bool(json, "isCode",
                  layer != LAYER_WAITING && layer != LAYER_GAP && layer != LAYER_PROCESS);
        json_bool(json, "isWaiting", layer == LAYER_WAITING);
        json_end(json);
    }
    json_end(json);
    json_number(json, "processLayer", LAYER_PROCESS);
}

static void add_event(struct json *json, const struct totals *totals)
{
    CLEANUP(buffer_free) struct buffer trust = {0};
    describe_amount(&trust, totals);
    buffer_add_string(&trust, ", ");
    describe_trust(&trust, totals);
    json_object(json, NULL);
    json_text(json, "name", totals->type.name);
    json_text(json, "unit", totals->type.unit);
    json_bool(json, "hasStretches", totals->type.attributes & (TYPE_WALL_TIME | TYPE_COUNTED));
    json_text(json, "trust", buffer_text(&trust));
    page_add_memory_event(json, totals);
    json_array(json, "remarks");
    CLEANUP(remark_list_free) remark_list remarks = remarks_with_hint(totals);
    vector_for_each (remark, &remarks)
        json_text(json, NULL, *remark);
    json_end(json);
    json_end(json);
}

/*
 * Lists the event that a report would show, even if it is empty, and then the others with samples.
 * Gives each type's position. Every view of the inputs numbers the types alike.
 */
static uint32_t *add_events(struct json *json, const struct page_samples *samples,
                            const struct totals *chosen)
{
    size_t type_count = samples->profile->types.count;
    AUTO_FREE bool *has_rows = allocate(type_count, sizeof *has_rows);
    for (size_t group = 1; group < samples->groups.count; group++)
        has_rows[samples->groups.items[group].type] = true;
    /* That nothing is left in use is an answer too, and a range of a peak leads there. */
    for (enum pool pool = 0; pool < POOL_COUNT; pool++) {
        type_id peak = memory_type(samples->profile, pool, TYPE_AT_PEAK, UNIT_BYTES);
        type_id in_use = memory_type(samples->profile, pool, TYPE_IN_USE, UNIT_BYTES);
        if (peak < type_count && in_use < type_count)
            has_rows[in_use] |= has_rows[peak];
    }
    uint32_t *positions = allocate(type_count, sizeof *positions);
    uint32_t count = 1;
    json_rows(json, "events");
    add_event(json, chosen);
    for (type_id type = 0; type < type_count; type++) {
        if (!has_rows[type] || tally_of_type(chosen->tally, type) == chosen->event)
            continue;
        struct totals other = totals_of_type(chosen->tally, chosen->filters, type);
        add_event(json, &other);
        positions[type] = count++;
    }
    json_end(json);
    return positions;
}

static void add_profile(const struct writing *writing, struct page_samples *samples)
{
    struct json *json = &(struct json){
        .out = &writing->stream->pending, .is_compact = true, .quote = quote_printable};
    json_object(json, NULL);
    json_break_lines(json);
    add_facts(json, writing->totals);
    add_layers(json);
    json_object(json, "defaults");
    json_bool(json, "allFrames", writing->filters->all_frames);
    json_bool(json, "lines", writing->filters->lines);
    json_array(json, "by");
    vector_for_each (key, &writing->filters->by)
        json_text(json, NULL, key->name);
    json_end(json);
    json_end(json);
    AUTO_FREE uint32_t *event_of_type = add_events(json, samples, writing->totals);
    page_add_data(json, writing, samples, event_of_type);
    page_add_footprints(json, writing);
    page_add_instructions(json, writing, event_of_type);
    if (writing->options->no_source)
        json_text(json, "sources", NULL);
    else
        page_add_excerpts(json, writing->totals);
    json_end(json);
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

static struct event_writer *html_writer_new(const struct writing *writing)
{
    struct html_writer *writer = allocate(1, sizeof *writer);
    writer->writer = (struct event_writer){{html_accept}, html_finish, html_free};
    writer->writing = writing;
    page_samples_init(&writer->samples, writing->profile);
    return &writer->writer;
}

const struct format html_format = {
    .name = "html",
    .description = "a page with a flame graph, a timeline and source",
    .file_names = {"*.html", "*.htm"},
    .has_code = true,
    .has_every_event = true,
    .view_flags =
        VIEW_WHOLE_STACKS | VIEW_GROUPS | VIEW_FEW_LABELS | VIEW_BIRTH_TIMES | VIEW_MAY_BORROW,
    .new_writer = html_writer_new,
};

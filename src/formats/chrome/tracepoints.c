#include "formats/chrome/canvas.h"

#include "profile/field.h"

#include <inttypes.h>

/* The task that a CPU has switched to. */
struct turn {
    uint64_t tid, start;
    bool has_row;
};

static void add_integer(struct json *json, const char *key, const struct field *field,
                        struct cursor *bytes)
{
    uint64_t number = field_next_integer(field, bytes);
    if (field->is_signed)
        json_signed(json, key, (int64_t)number);
    else if (field->is_address)
        buffer_printf(json_raw(json, key), "\"0x%" PRIx64 "\"", number);
    else
        json_number(json, key, number);
}

static void add_field(struct json *json, const struct field *field, struct cursor bytes)
{
    if (field->kind == FIELD_STRING) {
        AUTO_FREE char *text = field_copy_text(bytes);
        json_text(json, field->name, text);
    } else if (field->kind == FIELD_INTEGER) {
        add_integer(json, field->name, field, &bytes);
    } else {
        json_array(json, field->name);
        for (size_t count = field_item_count(field, bytes); count; count--)
            add_integer(json, NULL, field, &bytes);
        json_end(json);
    }
}

static void add_stack(struct json *json, struct caption_paths *paths, stack_id stack)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    for (path_id path = caption_paths_find(paths, stack); path;
         path = paths->paths.items[path].caller) {
        buffer_add_string(&text, text.size ? " \u2190 " : "");
        describe_caption(&text, &paths->captions.items[paths->paths.items[path].caption]);
    }
    json_text(json, "stack", buffer_text(&text));
}

void add_tracepoint_mark(struct canvas *canvas, struct row row, const struct event *event)
{
    const struct event_type *type = &canvas->paths.profile->types.items[event->sample.type];
    struct json *json = trace_events_begin(canvas, "i", row, event->time);
    json_text(json, "s", "t");
    json_text(json, "cat", "tracepoint");
    json_text(json, "name", type->name);
    json_object(json, "args");
    json_number(json, "weight", event->sample.weight);
    add_stack(json, &canvas->paths, event->sample.stack);
    if (event->cpu != CPU_UNKNOWN)
        json_signed(json, "cpu", event->cpu);
    if (event->labels)
        canvas_add_labels(canvas, json, event->labels);
    json_object(json, "fields");
    struct cursor payload = payload_of_sample(type, &event->sample);
    for (uint32_t i = 0; i < type->field_count; i++)
        if (!field_is_common(&type->fields[i]))
            add_field(json, &type->fields[i], field_bytes(&type->fields[i], payload));
    json_end(json);
    json_end(json);
    json_end(json);
}

/* Failed if the tracepoint has no such field. */
static struct cursor bytes_of(const struct event_type *type, const struct sample *sample,
                              const char *name)
{
    for (uint32_t i = 0; i < type->field_count; i++)
        if (strcmp(type->fields[i].name, name) == 0)
            return field_bytes(&type->fields[i], payload_of_sample(type, sample));
    return (struct cursor){.failed = true};
}

static uint32_t tid_in(const struct event_type *type, const struct sample *sample, const char *name)
{
    struct cursor bytes = bytes_of(type, sample, name);
    return cursor_u32(&bytes);
}

static void add_turn(struct canvas *canvas, struct turn *turn, const struct event *event,
                     const char *name)
{
    struct row row = {FIRST_SPARE_ID, 2 * FIRST_SPARE_ID + event->cpu};
    if (!turn->has_row) {
        AUTO_FREE char *title = format_string("CPU %d", event->cpu);
        trace_events_name(canvas, "process_name", row, "CPUs");
        trace_events_name(canvas, "thread_name", row, title);
        turn->has_row = true;
    }
    struct json *json = trace_events_begin(canvas, "B", row, turn->start);
    json_text(json, "cat", "scheduler");
    json_object(json, "args");
    json_number(json, "tid", turn->tid);
    json_end(json);
    json_text(json, "name", name);
    json_end(json);
    json_end(trace_events_begin(canvas, "E", row, event->time));
}

/* A turn is drawn only if both of its switches were seen. The idle task's are left blank. */
void cpu_rows_follow(struct canvas *canvas, const struct event *event)
{
    const struct sample *sample = &event->sample;
    const struct event_type *type = &canvas->paths.profile->types.items[sample->type];
    if (event->cpu < 0 || event->cpu >= FIRST_SPARE_ID ||
        strcmp(type->name, "sched:sched_switch") != 0)
        return;
    struct turn *turn = map_find_or_add(&canvas->turns, (uint32_t)event->cpu, sizeof *turn);
    if (turn->tid && turn->tid == tid_in(type, sample, "prev_pid") && turn->start <= event->time) {
        AUTO_FREE char *name = field_copy_text(bytes_of(type, sample, "prev_comm"));
        add_turn(canvas, turn, event, name);
    }
    turn->tid = tid_in(type, sample, "next_pid");
    turn->start = event->time;
}

#include "formats/chrome/tracepoints.h"

#include "base/system.h"
#include "base/text.h"
#include "profile/field.h"

#include <inttypes.h>

/* The task that a CPU has switched to. */
struct turn {
    uint64_t tid, start;
    bool has_row;
};

void cpu_rows_free(struct cpu_rows *rows)
{
    map_for_each (entry, &rows->turns)
        free(entry->value.pointer);
    map_free(&rows->turns);
}

static void add_integer(struct buffer *out, const struct field *field, struct cursor *bytes)
{
    uint64_t number = field_next_integer(field, bytes);
    if (field->is_signed)
        buffer_printf(out, "%" PRId64, (int64_t)number);
    else
        buffer_printf(out, field->is_address ? "\"0x%" PRIx64 "\"" : "%" PRIu64, number);
}

static void add_value(struct buffer *out, const struct field *field, struct cursor bytes)
{
    if (field->kind == FIELD_STRING) {
        AUTO_FREE char *text = field_copy_text(bytes);
        buffer_add_quoted(out, text);
    } else if (field->kind == FIELD_INTEGER) {
        add_integer(out, field, &bytes);
    } else {
        buffer_add_byte(out, '[');
        for (size_t i = 0, count = field_item_count(field, bytes); i < count; i++) {
            buffer_add_string(out, i ? "," : "");
            add_integer(out, field, &bytes);
        }
        buffer_add_byte(out, ']');
    }
}

static void add_stack(struct buffer *out, struct label_paths *paths, stack_id stack)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    for (path_id path = label_paths_find(paths, stack); path;
         path = paths->paths.items[path].caller) {
        buffer_add_string(&text, text.size ? " \u2190 " : "");
        describe_label(&text, &paths->labels.items[paths->paths.items[path].label]);
    }
    buffer_add_quoted(out, buffer_text(&text));
}

void add_tracepoint_mark(struct canvas *canvas, struct row row, const struct event *event)
{
    const struct event_type *type = &canvas->paths.profile->types.items[event->sample.type];
    struct buffer *out = trace_events_begin(&canvas->events, "i", row, event->time);
    buffer_add_string(out, ",\"s\":\"t\",\"cat\":\"tracepoint\",\"name\":");
    buffer_add_quoted(out, type->name);
    buffer_printf(out, ",\"args\":{\"weight\":%" PRIu64 ",\"stack\":", event->sample.weight);
    add_stack(out, &canvas->paths, event->sample.stack);
    if (event->cpu != CPU_UNKNOWN)
        buffer_printf(out, ",\"cpu\":%d", event->cpu);
    buffer_add_string(out, ",\"fields\":{");
    struct cursor payload = payload_of_sample(type, &event->sample);
    const char *separator = "";
    for (uint32_t i = 0; i < type->field_count; i++) {
        if (starts_with(type->fields[i].name, "common_"))
            continue;
        buffer_add_string(out, separator);
        separator = ",";
        buffer_add_quoted(out, type->fields[i].name);
        buffer_add_byte(out, ':');
        add_value(out, &type->fields[i], field_bytes(&type->fields[i], payload));
    }
    buffer_add_string(out, "}}}");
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
        trace_events_name(&canvas->events, "process_name", row, "CPUs");
        trace_events_name(&canvas->events, "thread_name", row, title);
        turn->has_row = true;
    }
    struct buffer *out = trace_events_begin(&canvas->events, "B", row, turn->start);
    buffer_printf(out,
                  ",\"cat\":\"scheduler\",\"args\":{\"tid\":%" PRIu64 "},\"name\":", turn->tid);
    buffer_add_quoted(out, name);
    buffer_add_byte(out, '}');
    buffer_add_byte(trace_events_begin(&canvas->events, "E", row, event->time), '}');
}

/* A turn is drawn only if both of its switches were seen. The idle task's are left blank. */
void cpu_rows_follow(struct cpu_rows *rows, struct canvas *canvas, const struct event *event)
{
    const struct sample *sample = &event->sample;
    const struct event_type *type = &canvas->paths.profile->types.items[sample->type];
    if (event->cpu < 0 || event->cpu >= FIRST_SPARE_ID ||
        strcmp(type->name, "sched:sched_switch") != 0)
        return;
    union map_value *known = map_insert(&rows->turns, (uint32_t)event->cpu);
    if (!known->pointer)
        known->pointer = allocate(1, sizeof(struct turn));
    struct turn *turn = known->pointer;
    if (turn->tid && turn->tid == tid_in(type, sample, "prev_pid") && turn->start <= event->time) {
        AUTO_FREE char *name = field_copy_text(bytes_of(type, sample, "prev_comm"));
        add_turn(canvas, turn, event, name);
    }
    turn->tid = tid_in(type, sample, "next_pid");
    turn->start = event->time;
}

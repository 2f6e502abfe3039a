/* The formats of the tracepoints that were recorded. */
#include "formats/perf_data/event_table.h"

#include "formats/perf_data/layout.h"

#define MAGIC "\027\010\104tracing"

static void add_format(struct event_table *table, const char *system, struct cursor file,
                       struct tracepoint_machine machine)
{
    const char *text = arena_copy(&table->arena, file.bytes, file.size);
    const char *name = strstr(text, "name: ");
    const char *id = strstr(text, "\nID: ");
    if (!name || !id)
        return;
    name += strlen("name: ");
    AUTO_FREE char *full_name = format_string("%s:%.*s", system, (int)strcspn(name, "\n"), name);
    file.bytes = (const uint8_t *)text;
    struct recorded_format format = {
        .system = arena_copy(&table->arena, system, strlen(system)),
        .name = arena_copy(&table->arena, full_name, strlen(full_name)),
        .text = file,
        .machine = machine,
    };
    map_insert(&table->formats, strtoull(id + strlen("\nID: "), NULL, 10))->pointer =
        arena_copy(&table->arena, &format, sizeof format);
}

static void take_system(struct event_table *table, struct cursor *bytes, const char *system,
                        struct tracepoint_machine machine)
{
    for (uint32_t count = cursor_u32(bytes); count && !bytes->failed; count--) {
        struct cursor file = cursor_slice(bytes, cursor_u64(bytes));
        if (file.size && strlen(system) <= UINT8_MAX)
            add_format(table, system, file, machine);
    }
}

bool event_table_take_formats(struct event_table *table, struct cursor bytes, struct error *error)
{
    const void *magic = cursor_bytes(&bytes, strlen(MAGIC));
    if (!magic || memcmp(magic, MAGIC, strlen(MAGIC)) != 0)
        return fail_malformed(error, bytes.origin, "the tracing data has no magic number");
    cursor_string(&bytes); /* the version */
    struct tracepoint_machine machine;
    bytes.big_endian = machine.big_endian = cursor_u8(&bytes);
    machine.long_size = cursor_u8(&bytes);
    cursor_u32(&bytes); /* the size of a page */
    /* header_page and header_event describe ftrace's buffer, which perf does not use. */
    for (int i = 0; i < 2; i++) {
        cursor_string(&bytes);
        cursor_bytes(&bytes, cursor_u64(&bytes));
    }
    take_system(table, &bytes, "ftrace", machine);
    for (uint32_t count = cursor_u32(&bytes); count && !bytes.failed; count--)
        take_system(table, &bytes, cursor_string(&bytes), machine);
    return !bytes.failed ||
           fail_malformed(error, cursor_offset(&bytes), "the tracing data is incomplete");
}

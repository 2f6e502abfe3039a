#include "capture/tracepoint_format.h"

#include <event-parse.h>

static struct field field_of(const struct tep_format_field *source)
{
    struct field field = {
        .name = source->name,
        .offset = (uint32_t)source->offset,
        .size = (uint32_t)source->size,
        .element_size = (uint32_t)source->size,
        .is_signed = source->flags & TEP_FIELD_IS_SIGNED,
        /* An unsigned long is most often an address or a set of flags. */
        .is_address = source->flags & (TEP_FIELD_IS_POINTER | TEP_FIELD_IS_LONG) &&
                      !(source->flags & TEP_FIELD_IS_SIGNED),
    };
    if (source->flags & TEP_FIELD_IS_DYNAMIC)
        field.place = source->flags & TEP_FIELD_IS_RELATIVE ? FIELD_AFTER_FIELD : FIELD_AT_OFFSET;
    if (source->flags & TEP_FIELD_IS_ARRAY || field.place != FIELD_IN_PLACE) {
        /* libtraceevent also takes arrays of u8, such as network addresses, for text. */
        bool is_text = (source->flags & TEP_FIELD_IS_STRING) && strstr(source->type, "char") &&
                       !strstr(source->type, "unsigned");
        field.kind = is_text ? FIELD_STRING : FIELD_ARRAY;
        field.element_size = is_text ? 1 : source->elementsize;
    }
    /* A structure becomes its bytes. */
    if (field.element_size > 8 || __builtin_popcount(field.element_size) != 1) {
        field.kind = FIELD_ARRAY;
        field.element_size = 1;
    }
    return field;
}

static type_id add_type(struct profile *profile, const char *name, const struct tep_event *event,
                        bool big_endian)
{
    VECTOR(struct field) fields = {0};
    const struct tep_format_field *lists[] = {event->format.common_fields, event->format.fields};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct tep_format_field *field = lists[i]; field; field = field->next)
            vector_push(&fields, field_of(field));
    AUTO_FREE char *own_name = format_string("%s:%s", event->system, event->name);
    type_id type = profile_add_type(profile, &(struct event_type){
                                                 .name = name ? name : own_name,
                                                 .unit = UNIT_COUNT,
                                                 .period = 1,
                                                 .is_tracepoint = true,
                                                 .big_endian = big_endian,
                                                 .fields = fields.items,
                                                 .field_count = (uint32_t)fields.count,
                                             });
    vector_free(&fields);
    return type;
}

bool tracepoint_add_named_type(struct profile *profile, const char *name, const char *system,
                               struct cursor format, struct tracepoint_machine machine,
                               type_id *type, uint64_t *id)
{
    /* The print format is C that is of no use here, and that the library often trips over. */
    size_t size = cursor_remaining(&format);
    const char *text = cursor_bytes(&format, size);
    const char *print = size ? memmem(text, size, "\nprint fmt:", strlen("\nprint fmt:")) : NULL;
    AUTO_FREE char *fields_only = format_string(
        "%.*s\nprint fmt: \"\"\n", (int)(print ? print - text : (ptrdiff_t)size), size ? text : "");

    tep_set_loglevel(TEP_LOG_NONE);
    struct tep_handle *parser = tep_alloc();
    if (!parser)
        return false;
    tep_set_long_size(parser, machine.long_size);
    struct tep_event *event = NULL;
    bool parsed = tep_parse_format(parser, &event, fields_only, strlen(fields_only), system) == 0;
    if (parsed) {
        *type = add_type(profile, name, event, machine.big_endian);
        *id = (uint64_t)event->id;
    }
    tep_free(parser);
    return parsed;
}

bool tracepoint_add_type(struct profile *profile, const char *system, struct cursor format,
                         struct tracepoint_machine machine, type_id *type, uint64_t *id)
{
    return tracepoint_add_named_type(profile, NULL, system, format, machine, type, id);
}

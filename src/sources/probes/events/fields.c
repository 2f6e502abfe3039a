#include "sources/probes/events/fields.h"

#include "base/system.h"
#include "process/task_memory.h"

#include <stdio.h>

enum {
    REGISTER_ARGUMENTS = 6,
    FIELD_SIZE = 8,
    LENGTH_SHIFT = 16,
};

static const char *const positions[FETCHES_MAX] = {"arg0", "arg1", "arg2",  "arg3",
                                                   "arg4", "arg5", "arg6",  "arg7",
                                                   "arg8", "arg9", "arg10", "arg11"};

struct argument_list arguments_of_function(bool is_go)
{
#ifdef __x86_64__
    static const uint8_t registers[2][REGISTER_ARGUMENTS] = {{5, 4, 1, 2, 8, 9},
                                                             {0, 3, 2, 5, 4, 8}};
#else
    static const uint8_t registers[2][REGISTER_ARGUMENTS] = {{0, 1, 2, 3, 4, 5},
                                                             {0, 1, 2, 3, 4, 5}};
#endif
    struct argument_list list = {.count = REGISTER_ARGUMENTS};
    for (size_t i = 0; i < list.count; i++)
        list.arguments[i] =
            (struct probe_argument){{.base = registers[is_go][i], .index = NO_FETCH_REGISTER},
                                    FIELD_SIZE,
                                    .is_signed = true};
    return list;
}

/* Its position, or FETCHES_MAX if it is not there or cannot be had. */
static size_t find_argument(const struct argument_list *offered, const char *name)
{
    for (size_t i = 0; i < offered->count; i++)
        if (strcmp(name, positions[i]) == 0 ||
            (offered->names[i] && strcmp(name, offered->names[i]) == 0))
            return offered->arguments[i].size ? i : FETCHES_MAX;
    return FETCHES_MAX;
}

static bool fail_for_argument(const char *event, const char *name,
                              const struct argument_list *offered, struct error *error)
{
    CLEANUP(buffer_free) struct buffer names = {0};
    for (size_t i = 0; i < offered->count; i++)
        if (offered->arguments[i].size)
            buffer_printf(&names, "%s%s", names.size ? ", " : "",
                          offered->names[i] ?: positions[i]);
    fail(error, NULL, "%s has no argument '%s' that can be read", event, name);
    return fail_remedy(error, "It has: %s.", names.size ? buffer_text(&names) : "none");
}

static struct field field_at(size_t position, const char *name, bool is_signed, bool is_address)
{
    return (struct field){.name = name,
                          .offset = (uint32_t)position * FIELD_SIZE,
                          .size = FIELD_SIZE,
                          .element_size = FIELD_SIZE,
                          .is_signed = is_signed && !is_address,
                          .is_address = is_address};
}

bool add_probe_type(struct profile *profile, const char *name, const struct chosen_probe *probe,
                    const struct argument_list *offered, type_id *type, struct error *error)
{
    struct field fields[FETCHES_MAX];
    uint32_t count = 0;
    for (size_t i = 0; !probe->field_count && i < offered->count; i++) {
        if (!offered->arguments[i].size)
            continue;
        fields[count] = field_at(count, offered->names[i] ?: positions[i],
                                 offered->arguments[i].is_signed, offered->is_address[i]);
        count++;
    }
    for (; count < probe->field_count; count++) {
        const struct chosen_field *chosen = &probe->fields[count];
        size_t i = find_argument(offered, chosen->argument);
        if (i == FETCHES_MAX)
            return fail_for_argument(name, chosen->argument, offered, error);
        fields[count] = chosen->size
                            ? field_at(count, chosen->name, chosen->is_signed, chosen->is_address)
                            : field_at(count, chosen->name, offered->arguments[i].is_signed,
                                       offered->is_address[i]);
        if (chosen->is_text)
            fields[count] =
                (struct field){chosen->name,         FIELD_STRING,     FIELD_AT_OFFSET,
                               fields[count].offset, sizeof(uint32_t), .element_size = 1};
    }
    *type = profile_add_type(profile, &(struct event_type){.name = name,
                                                           .unit = UNIT_COUNT,
                                                           .period = 1,
                                                           .is_tracepoint = true,
                                                           .fields = fields,
                                                           .field_count = count});
    return true;
}

struct event_place place_of_event(const struct profile *profile, type_id type,
                                  const struct chosen_probe *probe,
                                  const struct argument_list *offered)
{
    const struct event_type *described = &profile->types.items[type];
    struct event_place place = {.type = type, .plan.count = described->field_count};
    for (uint32_t field = 0; field < described->field_count; field++) {
        const struct chosen_field *chosen = probe->field_count ? &probe->fields[field] : NULL;
        size_t i =
            find_argument(offered, chosen ? chosen->argument : described->fields[field].name);
        struct probe_argument *argument = &place.arguments[field];
        if (i < FETCHES_MAX)
            *argument = offered->arguments[i];
        if (chosen && chosen->size && argument->size) {
            argument->is_signed =
                chosen->size > argument->size ? argument->is_signed : chosen->is_signed;
            argument->size = (uint8_t)min_u64(argument->size, chosen->size);
        }
        if (chosen && chosen->is_text)
            argument->fetch.text = (uint8_t)++place.plan.text_count;
        place.plan.fetches[field] = argument->fetch;
    }
    return place;
}

/* BPF cannot read a page that the program has not touched yet, as with many a constant. */
static bool add_text(struct buffer *payload, size_t field, const struct event_place *place,
                     const struct fields_record *record, struct cursor texts)
{
    char text[FETCHED_TEXT_SIZE] = "";
    uint64_t address = record->values[field];
    bool is_read = place->arguments[field].size;
    texts = cursor_at(&texts, (place->plan.fetches[field].text - 1) * sizeof text);
    const char *fetched = cursor_bytes(&texts, sizeof text);
    if (is_read && fetched && !(record->failures >> field & 1))
        memcpy(text, fetched, sizeof text - 1);
    else if (is_read && address)
        is_read = read_task_memory(record->tid, text, sizeof text - 1, address);
    uint32_t location = (uint32_t)((strlen(text) + 1) << LENGTH_SHIFT | payload->size);
    memcpy(payload->bytes + field * FIELD_SIZE, &location, sizeof location);
    buffer_add(payload, text, strlen(text) + 1);
    return is_read;
}

bool make_payload(struct buffer *payload, const struct event_place *place,
                  const struct fields_record *record, struct cursor texts)
{
    size_t size = (size_t)place->plan.count * FIELD_SIZE;
    payload->size = 0;
    memset(buffer_extend(payload, size), 0, size);
    bool is_whole = true;
    for (size_t field = 0; field < place->plan.count; field++) {
        const struct probe_argument *argument = &place->arguments[field];
        if (argument->fetch.text) {
            is_whole &= add_text(payload, field, place, record, texts);
            continue;
        }
        uint64_t shifted = record->values[field] >> argument->shift;
        struct cursor bytes = cursor_over(&shifted, sizeof shifted);
        uint64_t value = argument->is_signed ? (uint64_t)cursor_signed(&bytes, argument->size)
                                             : cursor_unsigned(&bytes, argument->size);
        memcpy(payload->bytes + field * FIELD_SIZE, &value, sizeof value);
        is_whole &= argument->size && !(record->failures >> field & 1);
    }
    return is_whole;
}

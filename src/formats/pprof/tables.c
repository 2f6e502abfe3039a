#include "formats/pprof/tables.h"

#include "formats/pprof/schema.h"

#include <inttypes.h>

#define TABLES_SIZE_MAX (UINT64_C(1) << 30)

enum {
    ID_FIELD = 1 /* of a mapping, a location and a function */
};

static void message_table_free(struct message_table *table)
{
    vector_free(&table->rows);
    map_free(&table->positions);
}

void pprof_tables_free(struct pprof_tables *tables)
{
    arena_free(&tables->arena);
    vector_free(&tables->strings);
    message_table_free(&tables->sample_types);
    message_table_free(&tables->mappings);
    message_table_free(&tables->locations);
    message_table_free(&tables->functions);
    vector_free(&tables->comments);
}

bool pprof_fail(struct cursor message, const char *problem, struct error *error)
{
    return fail(error, "Check that the file is a whole pprof profile, or fetch it again.",
                "the message at offset %" PRIu64 " %s", message.origin, problem);
}

static bool add_row(struct pprof_tables *tables, struct message_table *table, struct cursor message,
                    struct error *error)
{
    struct wire_numbers numbers;
    if (!wire_numbers_of(message, &numbers))
        return pprof_fail(message, "is malformed", error);
    if (table != &tables->sample_types) {
        if (map_find(&table->positions, numbers.of[ID_FIELD]))
            return pprof_fail(message, "has the id of an earlier one", error);
        map_insert(&table->positions, numbers.of[ID_FIELD])->number = table->rows.count;
    }
    message.bytes = arena_copy(&tables->arena, message.bytes, message.size);
    vector_push(&table->rows, message);
    return true;
}

bool pprof_tables_add(struct pprof_tables *tables, struct wire_field field, struct error *error)
{
    if (field.number == PROFILE_SAMPLE || field.number > PROFILE_LAST_FIELD)
        return true;
    tables->size += field.bytes.size * (field.number == PROFILE_COMMENT ? sizeof(uint64_t) : 1) +
                    sizeof field.bytes;
    if (tables->size > TABLES_SIZE_MAX)
        return pprof_fail(field.bytes, "takes the names and locations past 1 GiB", error);
    switch (field.number) {
    case PROFILE_SAMPLE_TYPE:
        return add_row(tables, &tables->sample_types, field.bytes, error);
    case PROFILE_MAPPING:
        return add_row(tables, &tables->mappings, field.bytes, error);
    case PROFILE_LOCATION:
        return add_row(tables, &tables->locations, field.bytes, error);
    case PROFILE_FUNCTION:
        return add_row(tables, &tables->functions, field.bytes, error);
    case PROFILE_STRING:
        vector_push(&tables->strings,
                    arena_copy(&tables->arena, field.bytes.bytes, field.bytes.size));
        return true;
    case PROFILE_PERIOD_TYPE:
        return wire_numbers_of(field.bytes, &tables->period_type) ||
               pprof_fail(field.bytes, "is malformed", error);
    case PROFILE_COMMENT:
        return wire_repeated(field, &tables->comments) ||
               pprof_fail(field.bytes, "is malformed", error);
    default:
        tables->profile.of[field.number] = field.value;
        return true;
    }
}

struct wire_numbers pprof_row(const struct message_table *table, size_t position)
{
    struct wire_numbers numbers;
    wire_numbers_of(table->rows.items[position], &numbers);
    return numbers;
}

bool pprof_find(const struct message_table *table, uint64_t id, struct cursor referrer,
                size_t *position, struct error *error)
{
    const union map_value *found = map_find(&table->positions, id);
    *position = found ? found->number : 0;
    return found || pprof_fail(referrer, "refers to an id that the file does not define", error);
}

bool pprof_string(const struct pprof_tables *tables, uint64_t index, struct cursor referrer,
                  const char **text, struct error *error)
{
    bool exists = index < tables->strings.count;
    *text = exists ? tables->strings.items[index] : "";
    return exists || pprof_fail(referrer, "refers to a string that the file does not hold", error);
}

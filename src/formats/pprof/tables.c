#include "formats/pprof/parser.h"

#include <inttypes.h>

#define TABLES_SIZE_MAX (UINT64_C(1) << 30)

enum {
    SMALL_IDS = 1 << 16,
    ID_FIELD = 1 /* of a mapping, a location and a function */
};

void pprof_fail(struct parser *parser, struct cursor message, const char *problem)
{
    if (!parser->failed)
        fail(parser->error, "Check that the file is a whole pprof profile, or fetch it again.",
             "the message at offset %" PRIu64 " %s", message.origin, problem);
    parser->failed = true;
}

struct wire_numbers pprof_numbers(struct parser *parser, struct cursor message)
{
    struct wire_numbers numbers;
    if (!wire_numbers_of(message, &numbers))
        pprof_fail(parser, message, "is malformed");
    return numbers;
}

static void add_row(struct parser *parser, struct message_table *table, struct cursor message)
{
    uint64_t id = pprof_numbers(parser, message).of[ID_FIELD];
    if (table != &parser->sample_types && pprof_position(table, id) != NO_POSITION)
        pprof_fail(parser, message, "has the id of an earlier one");
    else if (id > SMALL_IDS + 4 * (uint64_t)table->rows.count)
        map_insert(&table->large_ids, id)->number = table->rows.count;
    else
        *id_list_at(&table->small_ids, (uint32_t)id) = (uint32_t)table->rows.count + 1;
    message.bytes = arena_copy(&parser->arena, message.bytes, message.size);
    vector_push(&table->rows, message);
}

void pprof_add_to_tables(struct parser *parser, struct wire_field field)
{
    if (field.number == PROFILE_SAMPLE || field.number > PROFILE_LAST_FIELD)
        return;
    parser->size += field.bytes.size * (field.number == PROFILE_COMMENT ? sizeof(uint64_t) : 1) +
                    sizeof field.bytes;
    if (parser->size > TABLES_SIZE_MAX)
        pprof_fail(parser, field.bytes, "takes the names and locations past 1 GiB");
    else if (field.number == PROFILE_SAMPLE_TYPE)
        add_row(parser, &parser->sample_types, field.bytes);
    else if (field.number == PROFILE_MAPPING)
        add_row(parser, &parser->mappings, field.bytes);
    else if (field.number == PROFILE_LOCATION)
        add_row(parser, &parser->locations, field.bytes);
    else if (field.number == PROFILE_FUNCTION)
        add_row(parser, &parser->functions, field.bytes);
    else if (field.number == PROFILE_STRING)
        vector_push(&parser->strings,
                    arena_copy(&parser->arena, field.bytes.bytes, field.bytes.size));
    else if (field.number == PROFILE_PERIOD_TYPE)
        parser->period_type = pprof_numbers(parser, field.bytes);
    else if (field.number != PROFILE_COMMENT)
        parser->numbers.of[field.number] = field.value;
    else if (!wire_repeated(field, &parser->comments))
        pprof_fail(parser, field.bytes, "is malformed");
}

size_t pprof_find(struct parser *parser, const struct message_table *table, uint64_t id,
                  struct cursor referrer)
{
    size_t position = pprof_position(table, id);
    if (position != NO_POSITION)
        return position;
    pprof_fail(parser, referrer, "refers to an id that the file does not define");
    return 0;
}

const char *pprof_string(struct parser *parser, uint64_t index, struct cursor referrer)
{
    if (index < parser->strings.count)
        return parser->strings.items[index];
    pprof_fail(parser, referrer, "refers to a string that the file does not hold");
    return "";
}

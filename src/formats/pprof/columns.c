#include "formats/pprof/parser.h"

#include "base/system.h"
#include "resolve/offline/reserved_names.h"
#include "resolve/offline/units.h"

#include <inttypes.h>

enum {
    COLUMNS_MAX = 4096
};

static void read_column(struct parser *parser, size_t position, struct column *column)
{
    struct cursor message = parser->sample_types.rows.items[position];
    struct wire_numbers row = pprof_numbers(parser, message);
    *column = (struct column){.position = position, .count_position = NO_COLUMN};
    struct event_type *type = &column->type;
    type->name = pprof_string(parser, row.of[VALUE_TYPE_NAME], message);
    struct unit unit = unit_named(pprof_string(parser, row.of[VALUE_TYPE_UNIT], message));
    type->unit = unit.name;
    column->scale = unit.scale;
    if (!*type->name)
        type->name = COLUMN_SAMPLES;
    bool has_period = row.of[VALUE_TYPE_NAME] == parser->period_type.of[VALUE_TYPE_NAME] &&
                      row.of[VALUE_TYPE_UNIT] == parser->period_type.of[VALUE_TYPE_UNIT];
    if (!has_period ||
        __builtin_mul_overflow(parser->numbers.of[PROFILE_PERIOD], column->scale, &type->period))
        type->period = 0;
}

static bool counts_all(const struct column *column)
{
    return strcmp(column->type.unit, UNIT_COUNT) == 0 &&
           (strcmp(column->type.name, COLUMN_SAMPLES) == 0 ||
            strcmp(column->type.name, "sample") == 0);
}

static bool counts_next(const struct column *column, const struct column *next)
{
    return starts_with(column->type.name, next->type.name) &&
           strcmp(column->type.name + strlen(next->type.name), "_" COLUMN_SAMPLES) == 0;
}

/* Leaves only the events, each with the column that counts its samples. `shown` stays in any case.
 */
static void pair_columns(column_list *columns, size_t shown)
{
    size_t count_position = NO_COLUMN;
    size_t kept = 0;
    for (size_t i = 0; i < columns->count; i++) {
        struct column *column = &columns->items[i];
        bool is_last = i + 1 == columns->count;
        bool is_count = true;
        if (!is_last && counts_next(column, column + 1))
            column[1].count_position = i;
        else if (counts_all(column) && count_position == NO_COLUMN &&
                 column->count_position == NO_COLUMN && (kept || !is_last))
            count_position = i;
        else
            is_count = false;
        if (!is_count || i == shown)
            columns->items[kept++] = *column;
    }
    columns->count = kept;
    vector_for_each (column, columns)
        if (column->count_position == NO_COLUMN)
            column->count_position = count_position == NO_COLUMN && counts_all(column)
                                         ? column->position
                                         : count_position;
}

/* Its position in the file, or NO_COLUMN if the file names none. */
static size_t find_default(const struct parser *parser)
{
    uint64_t index = parser->numbers.of[PROFILE_DEFAULT_TYPE];
    const char *name = index < parser->strings.count ? parser->strings.items[index] : "";
    size_t position = NO_COLUMN;
    /* The last, since a column of ours can have the name of the one that counts its samples. */
    vector_for_each (column, &parser->columns)
        if (strcmp(column->type.name, name) == 0)
            position = column->position;
    return position;
}

static void put_first(column_list *columns, size_t shown)
{
    size_t position = columns->count - 1;
    for (size_t i = 0; i < columns->count; i++)
        if (columns->items[i].position == shown)
            position = i;
    struct column chosen = columns->items[position];
    memmove(columns->items + 1, columns->items, position * sizeof chosen);
    columns->items[0] = chosen;
}

/* Two columns with one name and unit would be added together. */
static void add_type(struct profile *profile, struct column *column)
{
    size_t known = profile->types.count;
    column->id = profile_add_type(profile, &column->type);
    if (column->id == known)
        return;
    AUTO_FREE char *name = format_string("%s#%zu", column->type.name, column->position + 1);
    column->type.name = profile_intern(profile, name);
    column->id = profile_add_type(profile, &column->type);
}

/* A server files a profile under its period type, so that is kept for the writer. */
static void keep_period_type(struct parser *parser, const struct column *column)
{
    struct cursor file = {0};
    const char *name = pprof_string(parser, parser->period_type.of[VALUE_TYPE_NAME], file);
    const char *unit = pprof_string(parser, parser->period_type.of[VALUE_TYPE_UNIT], file);
    bool is_renamed = parser->cpu_event && strcmp(name, COLUMN_CPU) == 0;
    if (!*name || is_renamed || strcmp(name, column->type.name) == 0 || strchr(unit, ' ') ||
        strlen(name) + strlen(unit) > NAME_MAX)
        return;
    AUTO_FREE char *key = format_string(PROPERTY_PERIOD_TYPE "%s", column->type.name);
    AUTO_FREE char *value =
        format_string("%" PRIu64 " %s %s", parser->numbers.of[PROFILE_PERIOD], unit, name);
    profile_add_property(parser->reading->profile, key, value);
}

void pprof_read_columns(struct parser *parser)
{
    column_list *columns = &parser->columns;
    const struct message_table *types = &parser->sample_types;
    if (types->rows.count > COLUMNS_MAX)
        pprof_fail(parser, types->rows.items[COLUMNS_MAX], "is one sample type too many");
    vector_resize(columns, parser->failed ? 0 : types->rows.count);
    for (size_t i = 0; i < columns->count; i++)
        read_column(parser, i, &columns->items[i]);
    size_t shown = find_default(parser);
    pair_columns(columns, shown);
    if (columns->count)
        put_first(columns, shown);
    /* Traced time comes with a count of calls, and none of samples. */
    bool has_calls = false;
    vector_for_each (column, columns)
        has_calls |= ends_with(column->type.name, "calls");
    vector_for_each (column, columns) {
        if (parser->cpu_event && strcmp(column->type.name, COLUMN_CPU) == 0)
            column->type.name = parser->cpu_event;
        column->type.attributes = has_calls && column->count_position == NO_COLUMN
                                      ? attributes_by_own_name(&column->type)
                                      : attributes_by_name(&column->type);
        add_type(parser->reading->profile, column);
        /* Ours is that of the first event alone. */
        if (!parser->file_is_ours || column == columns->items)
            keep_period_type(parser, column);
    }
}

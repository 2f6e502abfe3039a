#include "formats/pprof/parser.h"

#include "base/system.h"
#include "resolve/offline/reserved_names.h"

enum {
    COLUMNS_MAX = 4096
};

/* The nanoseconds in a unit of time, or 0 for any other. */
static uint64_t nanoseconds_in(const char *unit)
{
    static const struct {
        const char *name, *symbol;
        uint64_t nanoseconds;
    } units[] = {
        {"nanosecond", "ns", 1},
        {"microsecond", "us", 1000},
        {"millisecond", "ms", MILLISECOND},
        {"second", "s", SECOND},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (starts_with(unit, units[i].name) || strcmp(unit, units[i].symbol) == 0)
            return units[i].nanoseconds;
    return 0;
}

static void read_column(struct parser *parser, size_t position, struct column *column)
{
    struct cursor message = parser->sample_types.rows.items[position];
    struct wire_numbers row = pprof_numbers(parser, message);
    *column = (struct column){.position = position, .count_position = NO_COLUMN};
    struct event_type *type = &column->type;
    type->name = pprof_string(parser, row.of[VALUE_TYPE_NAME], message);
    type->unit = pprof_string(parser, row.of[VALUE_TYPE_UNIT], message);
    uint64_t nanoseconds = nanoseconds_in(type->unit);
    column->scale = max_u64(nanoseconds, 1);
    if (nanoseconds || !*type->unit)
        type->unit = nanoseconds ? UNIT_NANOSECONDS : UNIT_COUNT;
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

/* Leaves only the events, each with the column that counts its samples. */
static void pair_columns(column_list *columns)
{
    size_t count_position = NO_COLUMN;
    size_t kept = 0;
    for (size_t i = 0; i < columns->count; i++) {
        struct column *column = &columns->items[i];
        bool is_last = i + 1 == columns->count;
        if (!is_last && counts_next(column, column + 1))
            column[1].count_position = i;
        else if (counts_all(column) && count_position == NO_COLUMN &&
                 column->count_position == NO_COLUMN && (kept || !is_last))
            count_position = i;
        else
            columns->items[kept++] = *column;
    }
    columns->count = kept;
    vector_for_each (column, columns)
        if (column->count_position == NO_COLUMN)
            column->count_position = count_position == NO_COLUMN && counts_all(column)
                                         ? column->position
                                         : count_position;
}

static void put_default_first(const struct parser *parser, column_list *columns)
{
    uint64_t index = parser->numbers.of[PROFILE_DEFAULT_TYPE];
    const char *name = index < parser->strings.count ? parser->strings.items[index] : "";
    size_t position = columns->count - 1;
    for (size_t i = 0; i < columns->count; i++)
        if (strcmp(columns->items[i].type.name, name) == 0)
            position = i;
    struct column chosen = columns->items[position];
    memmove(columns->items + 1, columns->items, position * sizeof chosen);
    columns->items[0] = chosen;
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
    pair_columns(columns);
    if (columns->count)
        put_default_first(parser, columns);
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
        column->id = profile_add_type(parser->reading->profile, &column->type);
    }
}

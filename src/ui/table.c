#include "ui/table.h"

#include "base/text.h"
#include "ui/fields.h"
#include "ui/names.h"

enum {
    /* A wider cell is not cut, but pushes the rest of its row aside. */
    COLUMN_WIDTH_MAX = 60,
    MODULE_WIDTH_MAX = 28,
    COLUMN_GAP = 2,
};

struct table_column {
    enum alignment alignment;
    size_t width;
};

struct buffer *table_cell(struct table *table)
{
    table->cell_count++;
    buffer_add_byte(&table->cells, '\0');
    return &table->cells;
}

void table_column(struct table *table, const char *title, enum alignment alignment)
{
    vector_push(&table->columns, (struct table_column){.alignment = alignment});
    buffer_add_string(table_cell(table), title);
}

void table_share(struct table *table, const struct totals *totals, uint64_t weight)
{
    double share = percent_of(weight, totals->event->measures.weight);
    buffer_add_right_aligned(table_cell(table), fixed_text(share, 2).text, strlen("100.00"));
    buffer_add_byte(&table->cells, '%');
}

void table_amount(struct table *table, const struct totals *totals, uint64_t weight)
{
    table->weight.size = 0;
    describe_weight(&table->weight, totals, weight);
    table->weight_width = table->weight_width ?: weight_width(totals);
    table_share(table, totals, weight);
    buffer_add_byte(&table->cells, ' ');
    buffer_add_right_aligned(&table->cells, buffer_text(&table->weight),
                             (size_t)table->weight_width);
}

void table_amount_column(struct table *table, const char *title)
{
    table_column(table, "", ALIGN_LEFT);
    buffer_printf(&table->cells, "%7s", title);
}

void table_module(struct table *table, const char *name)
{
    CLEANUP(buffer_free) struct buffer fitted = {0};
    add_fitted_module(&fitted, name, MODULE_WIDTH_MAX);
    add_shortened(table_cell(table), buffer_text(&fitted), MODULE_WIDTH_MAX);
}

void table_blank_row(struct table *table)
{
    for (size_t i = 0; i < table->columns.count; i++)
        table_cell(table);
}

struct shown_cell {
    const char *text;
    size_t size, width;
};

/* Gives the cell that follows the NUL at `*end`, and moves on. If need be, it is escaped into
 * `safe`. */
static struct shown_cell next_cell(const char **end, struct buffer *safe)
{
    const char *text = *end + 1;
    size_t size = 0;
    while (text[size] >= ' ' && text[size] <= '~')
        size++;
    *end = text + size;
    if (!**end)
        return (struct shown_cell){text, size, size};
    *end += strlen(*end);
    safe->size = 0;
    buffer_add_printable(safe, text);
    text = buffer_text(safe);
    return (struct shown_cell){text, safe->size, text_length(text)};
}

void table_finish(struct table *table, struct buffer *out)
{
    CLEANUP(buffer_free) struct buffer safe = {0};
    if (table->cell_count > table->columns.count)
        buffer_add_byte(out, '\n');
    else
        table->cell_count = 0;
    const char *cell = buffer_text(&table->cells);
    for (size_t i = 0; i < table->cell_count; i++) {
        size_t *width = &table->columns.items[i % table->columns.count].width;
        *width = max_u64(*width, min_u64(next_cell(&cell, &safe).width, COLUMN_WIDTH_MAX));
    }
    cell = table->cells.bytes;
    for (size_t i = 0; i < table->cell_count; i += table->columns.count) {
        size_t blanks = 0; /* put off until text follows, so that no line ends in them */
        vector_for_each (column, &table->columns) {
            struct shown_cell shown = next_cell(&cell, &safe);
            size_t room = column->width - min_u64(column->width, shown.width);
            blanks += column->alignment == ALIGN_RIGHT ? room : 0;
            if (shown.size) {
                memset(buffer_extend(out, blanks), ' ', blanks);
                buffer_add(out, shown.text, shown.size);
                blanks = 0;
            }
            blanks += (column->alignment == ALIGN_LEFT ? room : 0) + COLUMN_GAP;
        }
        buffer_add_byte(out, '\n');
    }
    vector_free(&table->columns);
    buffer_free(&table->cells);
    buffer_free(&table->weight);
}

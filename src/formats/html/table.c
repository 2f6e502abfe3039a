#include "formats/html/table.h"

#include <errno.h>
#include <zlib.h>

void page_table_free(struct page_table *table)
{
    for (size_t i = 0; i < TABLE_MOST_COLUMNS; i++)
        buffer_free(&table->columns[i].numbers);
}

void page_table_add_row(struct page_table *table, const uint64_t *values)
{
    for (size_t i = 0; i < TABLE_MOST_COLUMNS && table->names[i]; i++) {
        struct page_column *column = &table->columns[i];
        buffer_add_uleb(&column->numbers, values[i]);
        column->smallest = table->count ? min_u64(column->smallest, values[i]) : values[i];
        column->largest = max_u64(column->largest, values[i]);
    }
    table->count++;
}

/* Without padding, which browsers do not need. */
static void add_base64(struct buffer *out, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint32_t bits = 0;
    unsigned bit_count = 0;
    for (size_t i = 0; i < size; i++) {
        bits = bits << 8 | bytes[i];
        for (bit_count += 8; bit_count >= 6; bit_count -= 6)
            buffer_add_byte(out, digits[bits >> (bit_count - 6) & 63]);
    }
    if (bit_count)
        buffer_add_byte(out, digits[bits << (6 - bit_count) & 63]);
}

static void write_numbers(const struct buffer *numbers, struct stream *stream)
{
    uLongf size = compressBound(numbers->size);
    AUTO_FREE uint8_t *packed = allocate(size, 1);
    if (compress(packed, &size, (const Bytef *)numbers->bytes, numbers->size) == Z_OK)
        add_base64(&stream->pending, packed, size);
    else
        stream->failure = ENOMEM;
    stream_drain(stream);
}

void page_table_write(const struct page_table *table, struct json *json, const char *key,
                      struct stream *stream)
{
    json_object(json, key);
    json_number(json, "count", table->count);
    json_object(json, "columns");
    json_break_lines(json);
    for (size_t i = 0; i < TABLE_MOST_COLUMNS && table->names[i]; i++) {
        const struct page_column *column = &table->columns[i];
        json_array(json, table->names[i]);
        json_number(json, NULL, column->largest);
        buffer_add_byte(json_raw(json, NULL), '"');
        if (column->smallest != column->largest)
            write_numbers(&column->numbers, stream);
        buffer_add_byte(json->out, '"');
        json_end(json);
    }
    json_end(json);
    json_end(json);
}

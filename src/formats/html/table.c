#include "formats/html/table.h"

#include <errno.h>
#include <libdeflate.h>

enum {
    /* Columns have few long repetitions, so a longer search gains little. */
    COMPRESSION_LEVEL = 1
};

void page_table_free(struct page_table *table)
{
    for (size_t i = 0; i < TABLE_MOST_COLUMNS; i++)
        buffer_free(&table->columns[i].numbers);
}

/* Many columns have only one value, so that is not listed until there is another. */
void page_table_add_row(struct page_table *table, const uint64_t *values)
{
    for (size_t i = 0; i < TABLE_MOST_COLUMNS && table->names[i]; i++) {
        struct page_column *column = &table->columns[i];
        if (!column->numbers.size) {
            if (!table->count || values[i] == column->largest) {
                column->largest = values[i];
                continue;
            }
            for (size_t row = 0; row < table->count; row++)
                buffer_add_uleb(&column->numbers, column->largest);
        }
        uint8_t *start = buffer_extend(&column->numbers, ULEB_SIZE_MAX);
        column->numbers.size -= ULEB_SIZE_MAX - (size_t)(put_uleb(start, values[i]) - start);
        column->largest = max_u64(column->largest, values[i]);
    }
    table->count++;
}

/* Without padding, which browsers do not need. */
static void add_base64(struct buffer *out, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *next = buffer_extend(out, (size + 2) / 3 * 4);
    for (size_t i = 0; i < size; i += 3) {
        unsigned bits = (unsigned)bytes[i] << 16 |
                        (i + 1 < size ? (unsigned)bytes[i + 1] << 8 : 0) |
                        (i + 2 < size ? bytes[i + 2] : 0);
        *next++ = digits[bits >> 18];
        *next++ = digits[bits >> 12 & 63];
        *next++ = digits[bits >> 6 & 63];
        *next++ = digits[bits & 63];
    }
    out->size -= (3 - size % 3) % 3;
}

static void write_numbers(const struct buffer *numbers, struct stream *stream)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
    size_t size = compressor ? libdeflate_zlib_compress_bound(compressor, numbers->size) : 0;
    AUTO_FREE uint8_t *packed = allocate(size, 1);
    if (compressor)
        add_base64(
            &stream->pending, packed,
            libdeflate_zlib_compress(compressor, numbers->bytes, numbers->size, packed, size));
    else
        stream->failure = ENOMEM;
    libdeflate_free_compressor(compressor);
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
        if (column->numbers.size)
            write_numbers(&column->numbers, stream);
        buffer_add_byte(json->out, '"');
        json_end(json);
    }
    json_end(json);
    json_end(json);
}

#include "unit.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/string_pool.h"

#include <errno.h>

TEST(map_keeps_its_keys_through_removals)
{
    CLEANUP(map_free) struct map map = {0};
    for (uint64_t key = 0; key < 5000; key++)
        map_insert(&map, key * 4096)->number = key + 1;
    for (uint64_t key = 0; key < 5000; key += 3)
        map_remove(&map, key * 4096);
    for (uint64_t key = 0; key < 5000; key++) {
        const union map_value *value = map_find(&map, key * 4096);
        assert_int_equal(value ? value->number : 0, key % 3 ? key + 1 : 0);
    }
    assert_int_equal(map.count, 3333);
}

TEST(map_is_walked_in_the_order_of_insertion)
{
    CLEANUP(map_free) struct map map = {0};
    for (uint64_t i = 0; i < 1000; i++)
        map_insert(&map, hash_mix(0, i))->number = i;
    map_remove(&map, hash_mix(0, 10));
    uint64_t position = 0;
    map_for_each (entry, &map) {
        assert_int_equal(entry->value.number, position == 10 ? 999 : position);
        position++;
    }
    assert_int_equal(position, 999);
}

/* For some of the hashes, the run of slots wraps around when the index grows. */
TEST(rows_of_one_hash_keep_their_order)
{
    for (uint64_t hash = 0; hash < 100; hash++) {
        CLEANUP(hash_index_free) struct hash_index index = {0};
        for (uint32_t row = 0; row < 100; row++)
            hash_index_add(&index, hash, row);
        uint32_t expected = 0;
        hash_index_for_each (probe, &index, hash)
            assert_int_equal(probe.row, expected++);
        assert_int_equal(expected, 100);
    }
}

TEST(every_byte_of_a_text_counts_in_its_hash)
{
    char text[70] = {0};
    CLEANUP(map_free) struct map seen = {0};
    for (size_t size = 0; size <= sizeof text; size++) {
        assert_int_equal(map_insert(&seen, seeded_bytes(text, size))->number++, 0);
        for (size_t i = 0; i < size; i++) {
            text[i] = 1;
            assert_int_equal(map_insert(&seen, seeded_bytes(text, size))->number++, 0);
            text[i] = 0;
        }
    }
}

TEST(sorting_by_a_key_keeps_the_order_of_equals)
{
    struct item {
        uint64_t position, key;
    };
    static const uint64_t masks[] = {UINT64_MAX, 7, 0x8000000100000801};
    for (size_t count = 0; count < 3000; count = count * 2 + 1)
        for (size_t kind = 0; kind < COUNT_OF(masks); kind++) {
            AUTO_FREE VECTOR(struct item) items = {0};
            for (uint64_t i = 0; i < count; i++)
                vector_push(&items, (struct item){i, hash_mix(1, i) & masks[kind]});
            vector_sort_by(&items, key);
            vector_for_each (item, &items) {
                assert_int_equal(item->key, hash_mix(1, item->position) & masks[kind]);
                assert_true(item == items.items || item[-1].key < item->key ||
                            (item[-1].key == item->key && item[-1].position < item->position));
            }
        }
}

static int compare_seconds(const void *left, const void *right)
{
    return compare_u64(((const uint64_t *)left)[1], ((const uint64_t *)right)[1]);
}

TEST(a_function_orders_the_items_of_one_key)
{
    struct pair {
        uint64_t first, second;
    };
    const struct pair given[] = {{7, 2}, {3, 1}, {7, 3}, {5, 9}, {3, 4}, {7, 1}};
    const struct pair sorted[] = {{3, 1}, {3, 4}, {5, 9}, {7, 1}, {7, 2}, {7, 3}};
    AUTO_FREE VECTOR(struct pair) pairs = {0};
    vector_splice(&pairs, 0, 0, given, COUNT_OF(given));
    vector_sort_by_then(&pairs, first, compare_seconds);
    assert_memory_equal(pairs.items, sorted, sizeof sorted);
}

TEST(equal_strings_share_a_pointer)
{
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    const char *word = string_pool_intern(&pool, "stack");
    assert_ptr_equal(string_pool_add(&pool, "stackwell", 5), word);
    assert_ptr_not_equal(string_pool_intern(&pool, "stackwell"), word);
    assert_string_equal(string_pool_intern(&pool, NULL), "");
}

TEST(cursor_stays_failed_and_names_the_offset)
{
    struct cursor cursor = cursor_over("\x01\x02\xfe\xff\x05", 5);
    cursor.origin = 100;
    cursor.big_endian = true;
    assert_int_equal(cursor_u16(&cursor), 0x0102);
    assert_int_equal(cursor_signed(&cursor, 2), -257);
    assert_int_equal(cursor_u32(&cursor), 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);
    assert_int_equal(cursor_offset(&cursor), 104);
}

TEST(cursor_refuses_a_string_without_an_end)
{
    struct cursor cursor = cursor_over("ab\0cd", 5);
    assert_string_equal(cursor_string(&cursor), "ab");
    assert_string_equal(cursor_string(&cursor), "");
    assert_true(cursor.failed);
}

TEST(variable_length_numbers_survive_a_round_trip)
{
    CLEANUP(buffer_free) struct buffer buffer = {0};
    const uint64_t values[] = {0, 127, 128, 624485, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        buffer_add_uleb(&buffer, values[i]);
    buffer_add(&buffer, "\xc0\xbb\x78", 3);
    struct cursor cursor = cursor_over(buffer.bytes, buffer.size);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_int_equal(cursor_uleb(&cursor), values[i]);
    assert_int_equal(cursor_sleb(&cursor), -123456);
    assert_false(cursor.failed);
}

TEST(code_points_become_utf8)
{
    CLEANUP(buffer_free) struct buffer buffer = {0};
    const uint32_t points[] = {'a', 0xe9, 0x8a08, 0x1f600, 0xd800};
    for (size_t i = 0; i < COUNT_OF(points); i++)
        buffer_add_utf8(&buffer, points[i]);
    assert_string_equal(buffer_text(&buffer), "a\u00e9\u8a08\U0001f600\ufffd");
}

TEST(errors_gather_their_context)
{
    struct error error;
    errno = ENOENT;
    assert_false(fail_errno(&error, "check the name", "cannot open %s", "a.data"));
    assert_false(fail_within(&error, "input %d", 2));
    assert_string_equal(error.cause, "input 2: cannot open a.data: No such file or directory");
    assert_string_equal(error.remedy, "check the name");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_keeps_its_keys_through_removals),
        cmocka_unit_test(map_is_walked_in_the_order_of_insertion),
        cmocka_unit_test(rows_of_one_hash_keep_their_order),
        cmocka_unit_test(every_byte_of_a_text_counts_in_its_hash),
        cmocka_unit_test(sorting_by_a_key_keeps_the_order_of_equals),
        cmocka_unit_test(a_function_orders_the_items_of_one_key),
        cmocka_unit_test(equal_strings_share_a_pointer),
        cmocka_unit_test(cursor_stays_failed_and_names_the_offset),
        cmocka_unit_test(cursor_refuses_a_string_without_an_end),
        cmocka_unit_test(variable_length_numbers_survive_a_round_trip),
        cmocka_unit_test(code_points_become_utf8),
        cmocka_unit_test(errors_gather_their_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "unit.h"

#include "base/text.h"
#include "io/json.h"

#include <math.h>

#define ASSERT_GIVES(function, input, expected)                                                    \
    do {                                                                                           \
        CLEANUP(buffer_free) struct buffer text = {0};                                             \
        function(&text, input);                                                                    \
        assert_string_equal(buffer_text(&text), expected);                                         \
    } while (0)

TEST(printable_text_keeps_letters_and_shows_controls)
{
    ASSERT_GIVES(buffer_add_printable, "größe 漢 😀 <a>", "größe 漢 😀 <a>");
    ASSERT_GIVES(buffer_add_printable, "\x1b[2J\n\x7f", "\\x1b[2J\\x0a\\x7f");
    ASSERT_GIVES(buffer_add_printable, "\xc2\x9b\xe2\x80\xa8", "\\u009b\\u2028");
}

TEST(invalid_utf8_is_shown_byte_by_byte)
{
    ASSERT_GIVES(buffer_add_printable, "\xc0\xaf", "\\xc0\\xaf");
    ASSERT_GIVES(buffer_add_printable, "\xed\xa0\x80", "\\xed\\xa0\\x80");
    ASSERT_GIVES(buffer_add_printable, "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80");
    ASSERT_GIVES(buffer_add_printable, "x\xe2\x82", "x\\xe2\\x82");
}

TEST(markup_is_escaped)
{
    ASSERT_GIVES(buffer_add_xml, "<a b=\"'\">&\x01", "&lt;a b=&quot;&#39;&quot;&gt;&amp;\\x01");
    ASSERT_GIVES(buffer_add_json, "</\"\\\n\xff", "\"\\u003c/\\\"\\\\\\u000a\xef\xbf\xbd\"");
}

TEST(numbers_are_readable)
{
    assert_string_equal(count_text(0).text, "0");
    assert_string_equal(count_text(123456).text, "123,456");
    assert_string_equal(count_text(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(duration_text(999).text, "999 ns");
    assert_string_equal(duration_text(999999999).text, "1.00 s");
    assert_string_equal(duration_text(31040000).text, "31.0 ms");
    assert_string_equal(duration_text(3600000000000).text, "3600 s");
}

TEST(json_has_its_commas_though_the_buffer_is_emptied)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    struct json *json = &(struct json){.out = &text};
    json_object(json, NULL);
    json_text(json, "a\"", NULL);
    json_rows(json, "rows");
    json_array(json, NULL);
    json_end(json);
    assert_string_equal(buffer_text(&text), "{\"a\\\"\": null,\n \"rows\": [\n  []");
    text.size = 0;
    json_array(json, NULL);
    json_number(json, NULL, UINT64_MAX);
    json_signed(json, NULL, INT64_MIN);
    json_real(json, NULL, NAN);
    json_end(json);
    json_end(json);
    json_bool(json, "b", true);
    json_finish(json);
    assert_string_equal(buffer_text(&text),
                        ",\n  [18446744073709551615, -9223372036854775808, null]], \"b\": true}\n");
}

TEST(decimals_are_rounded_as_by_printf)
{
    static const double factors[] = {0.005, 0.125, 0.05, 1 / 7.0, 1234.5678, -0.3, 1e15};
    for (size_t i = 0; i < COUNT_OF(factors); i++)
        for (int step = 0; step < 9000; step++) {
            int decimals = step % 3;
            double value = factors[i] * (int)(step / 3);
            AUTO_FREE char *expected = format_string("%.*f", decimals, value);
            assert_string_equal(fixed_text(value, decimals).text, expected);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decimals_are_rounded_as_by_printf),
        cmocka_unit_test(printable_text_keeps_letters_and_shows_controls),
        cmocka_unit_test(invalid_utf8_is_shown_byte_by_byte),
        cmocka_unit_test(markup_is_escaped),
        cmocka_unit_test(numbers_are_readable),
        cmocka_unit_test(json_has_its_commas_though_the_buffer_is_emptied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

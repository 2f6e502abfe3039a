#include "runtimes/dotnet/names.h"
#include "unit.h"

TEST(names_read_as_in_the_source)
{
    static const char *const cases[][3] = {
        {"Shop.Cart", "Add", "Shop.Cart.Add"},
        {"Shop.Cart", ".ctor", "Shop.Cart..ctor"},
        {"Shop.Box`1+Lid[System.__Canon]", "Open", "Shop.Box.Lid.Open"},
        {"A.B`1+C`1[X.Y,Z.W+<Run>d__7[System.Int32]]", "MoveNext", "A.B.C.MoveNext"},
        {"Shop.Cart+<SaveAsync>d__3", "MoveNext", "Shop.Cart.SaveAsync"},
        {"Shop.Cart+<SaveAsync>d__3`1[System.__Canon]", "MoveNext", "Shop.Cart.SaveAsync"},
        {"Shop.Cart+<Items>d__8", "System.Collections.IEnumerable<System.Int64>.GetEnumerator",
         "Shop.Cart.Items.GetEnumerator"},
        {"Shop.Cart+<System-IAsyncDisposable-DisposeAsync>d__5", "MoveNext",
         "Shop.Cart.DisposeAsync"},
        {"Shop.Cart+<>c", "<Total>b__4_1", "Shop.Cart.Total.lambda#1"},
        {"Shop.Cart+<>c", "<.cctor>b__22_0", "Shop.Cart..cctor.lambda#0"},
        {"Shop.Cart+<>c__DisplayClass9_0", "<Total>b__2", "Shop.Cart.Total.lambda#2"},
        {"Shop.Cart+<>c__DisplayClass9_0", ".ctor", "Shop.Cart.closure..ctor"},
        {"Shop.Cart", "<Total>g__Round|4_0", "Shop.Cart.Total.Round"},
        {"Shop.Cart+<>c+<<Total>b__0_0>d", "MoveNext", "Shop.Cart.Total.lambda#0"},
        {"Shop.Cart+<<Total>g__Round|4_0>d", "MoveNext", "Shop.Cart.Total.Round"},
        {"Program", "<Main>$", "Program.Main"},
        {"Program+<<Main>$>d__0", "MoveNext", "Program.Main"},
        {"Program", "<<Main>$>g__Fib|0_0", "Program.Main.Fib"},
        {"Text.<RegexGenerator_g>F0A1B__Word_0+Runner", "Scan", "Text.Word_0.Runner.Scan"},
        {"<PrivateImplementationDetails>", "Hash", "<PrivateImplementationDetails>.Hash"},
        {"Program+clo@12-3", "Invoke", "Program.clo@12-3.Invoke"},
        {"", "lambda_method6", "lambda_method6"},
        {"<<<", "<<<", "<<<.<<<"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(buffer_free) struct buffer name = {0};
        dotnet_readable_name(&name, cases[i][0], cases[i][1]);
        assert_string_equal(buffer_text(&name), cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(names_read_as_in_the_source)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

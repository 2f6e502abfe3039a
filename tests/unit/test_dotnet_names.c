#include "unit.h"

#include "abi/dotnet_name.h"
#include "abi/dotnet_signature.h"
#include "base/memory.h"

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
        {"Shop.Cart+<>c+<<-ctor>b__0_0>d", "MoveNext", "Shop.Cart..ctor.lambda#0"},
        {"Shop.Cart+<>c+<<-cctor>b__7_1>d", "MoveNext", "Shop.Cart..cctor.lambda#1"},
        {"Shop.Cart+<Items>d__8", "<>m__Finally1", "Shop.Cart.Items.finally#1"},
        {"Shop.Cart", "<>n__0", "Shop.Cart.base#0"},
        {"Program", "<Main>", "Program.Main.entry"},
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
        char name[DOTNET_NAME_MAX];
        dotnet_name_write(name, sizeof name, cases[i][0], cases[i][1]);
        assert_string_equal(name, cases[i][2]);
    }
}

TEST(all_spellings_of_parameters_give_one_signature)
{
    static const char *const cases[][2] = {
        {"(class [System.Runtime]System.IO.Stream,valuetype Shop.Cart/Line&)[Tier]",
         "(Stream, Line&)"},
        {"(class System.IO.Stream,value class Line&)", "(Stream, Line&)"},
        {"(class Shop.Box`1<uint8[]>,native uint,char)", "(Shop.Box<byte[]>, nuint, char)"},
        {"(class Shop.Box`1<unsigned int8[]>,unsigned int,wchar)",
         "(Shop.Box<byte[]>, nuint, char)"},
        {"(method void *(int32),int32[0...,0...])", "(delegate*, int[,])"},
        {"(fnptr class System.Object(void*)&,class System.String)", "(delegate*&, string)"},
        {"(int32& modreq([System.Runtime]System.InAttribute),!!0)", "(int&, !!0)"},
        {"(valuetype Program/<>c__DisplayClass1_0&)", "()"},
        {"(int32,value class <>c__DisplayClass1_0`1<!!0>&,value class <>c__DisplayClass1_1&)",
         "(int)"},
        {"(class Program/<>c__DisplayClass1_0)", "(<>c__DisplayClass1_0)"},
        {"(<<[[", "(<<[["},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char signature[DOTNET_NAME_MAX];
        char variant[DOTNET_NAME_MAX];
        assert_false(
            dotnet_variant_write(variant, sizeof variant, "Shop.Cart`1[System.Int32]", "Add"));
        dotnet_signature_reduce(signature, sizeof signature, cases[i][0]);
        assert_string_equal(signature, cases[i][1]);
        assert_string_equal(variant, " (Cart`1)");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_read_as_in_the_source),
        cmocka_unit_test(all_spellings_of_parameters_give_one_signature),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

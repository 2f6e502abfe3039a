#include "unit.h"

#include "base/system.h"
#include "symbols/dwarf/source_path.h"
#include "symbols/names.h"
#include "symbols/spans.h"

TEST(names_are_bare)
{
    static const char *const cases[][2] = {
        {"read@@GLIBC_2.2.5", "read"},
        {"work.cold", "work"},
        {"work.cold.12", "work"},
        {"work.part.0.isra.0.constprop.3.cold", "work"},
        {"work.lto_priv.0", "work"},
        {"work.__uniq.123.llvm.456", "work"},
        {"work._omp_fn.0", "work._omp_fn.0"},
        {"runtime.gcDrain", "runtime.gcDrain"},
        {"http.Header.clone", "http.Header.clone"},
        {"_ZNK6shapes3BoxIiE4areaEi.isra.0", "shapes::Box<int>::area"},
        {"_Z3maxIlET_S0_S0_", "max<long>"},
        {"_ZN6shapes6taggedB5cxx11Ei", "shapes::tagged"},
        {"_ZN12_GLOBAL__N_14workEv", "(anonymous namespace)::work"},
        {"_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()"},
        {"_ZThn8_N1A4workEi", "non-virtual thunk to A::work"},
        {"_ZZN1A4workEiENKUlvE_clEv", "A::work(int)::{lambda()#1}::operator()"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write"},
        {"_RNvNtCs1234_5names6shapes4area", "names::shapes::area"},
        {"_ZZ5splitIJilEEvDpT_ENKUlvE_clEv",
         "split<int, long>(int, long)::{lambda()#1}::operator()"},
        {"_Znonsense", "_Znonsense"},
    };
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(name_bare(&pool, cases[i][0]), cases[i][1]);
}

/* Template arguments of which each holds the one before it twice. */
static void add_doubling_types(struct buffer *name)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    buffer_add_string(name, "1AIiiE");
    for (int i = 1; i < 36; i++)
        buffer_printf(name, "S0_IS%c_S%c_E", digits[i], digits[i]);
}

TEST(a_name_that_explodes_is_cut)
{
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    CLEANUP(buffer_free) struct buffer name = {0};
    buffer_add_string(&name, "_Z1fI");
    add_doubling_types(&name);
    buffer_add_string(&name, "Evv");
    const char *bare = name_bare(&pool, buffer_text(&name));
    assert_int_equal(strlen(bare), NAME_LENGTH_MAX);
    assert_true(starts_with(bare, "f<A<int, int>, A<A<int, int>, A<int, int> >"));
    assert_true(ends_with(bare, "..."));
}

TEST(a_long_name_keeps_its_end)
{
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    CLEANUP(buffer_free) struct buffer name = {0};
    buffer_add_string(&name, "_ZN3BoxI");
    memset(buffer_extend(&name, 1000), 'i', 1000);
    buffer_add_string(&name, "E4fillEv");
    const char *bare = name_bare(&pool, buffer_text(&name));
    assert_int_equal(strlen(bare), NAME_LENGTH_MAX);
    assert_true(starts_with(bare, "Box<int, int") && ends_with(bare, "int>::fill"));
}

TEST(a_name_that_explodes_before_any_output_stays_mangled)
{
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    CLEANUP(buffer_free) struct buffer name = {0};
    buffer_add_string(&name, "_Z1fIDpPFv");
    add_doubling_types(&name);
    buffer_add_string(&name, "EEvv");
    const char *mangled = buffer_text(&name);
    assert_string_equal(name_bare(&pool, mangled), mangled);
}

TEST(a_deeply_nested_name_does_not_overflow_the_stack)
{
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    for (size_t depth = 8000; depth <= 800000; depth *= 100) {
        CLEANUP(buffer_free) struct buffer name = {0};
        buffer_add_string(&name, "_Z1fI");
        memset(buffer_extend(&name, depth), 'P', depth);
        buffer_add_string(&name, "iEvv");
        assert_int_equal(strlen(name_bare(&pool, buffer_text(&name))), NAME_LENGTH_MAX);
    }
}

TEST(source_paths_are_joined_and_normalized)
{
    static const char *const cases[][3] = {
        {"/build", "../src/./a.c", "/src/a.c"},
        {"/build", "/usr//include/../a.h", "/usr/a.h"},
        {"/", "../../a.c", "/a.c"},
        {"./malloc", "./malloc/arena.c", "malloc/arena.c"},
        {"./io", "../sysdeps/read.c", "sysdeps/read.c"},
        {".", "../../a.c", "../../a.c"},
        {NULL, "a.c", "a.c"},
        {"/build", NULL, ""},
    };
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(source_path_join(&pool, cases[i][0], cases[i][1]), cases[i][2]);
}

TEST(the_span_of_highest_rank_wins)
{
    CLEANUP(spans_free) struct spans spans = {0};
    uint32_t expected[1100] = {0};
    for (uint32_t row = 1; row <= 120; row++) {
        uint64_t start = row * 7919 % 1000;
        uint64_t end = start + row * 31 % 47;
        spans_add(&spans, (struct span){start, end, (int32_t)row, row});
        for (uint64_t address = start; address < end; address++)
            expected[address] = row;
    }
    spans_flatten(&spans);
    for (uint64_t address = 0; address < COUNT_OF(expected); address++) {
        const struct span *span = spans_find(&spans, address);
        assert_int_equal(span ? span->row : 0, expected[address]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_bare),
        cmocka_unit_test(a_long_name_keeps_its_end),
        cmocka_unit_test(a_name_that_explodes_is_cut),
        cmocka_unit_test(a_name_that_explodes_before_any_output_stays_mangled),
        cmocka_unit_test(a_deeply_nested_name_does_not_overflow_the_stack),
        cmocka_unit_test(source_paths_are_joined_and_normalized),
        cmocka_unit_test(the_span_of_highest_rank_wins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

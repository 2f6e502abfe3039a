#include "unit.h"

#include "analysis/filter/view.h"
#include "analysis/tally.h"
#include "base/buffer.h"
#include "profile/gap.h"
#include "profile/level.h"

#include <string.h>

/*
 * Stacks are written as words, outermost first. A word's first letter says what it is, and a plus
 * joins inlined functions to their host. A capital P is a Python frame at a call instruction.
 */
static const struct {
    char letter;
    enum code_kind kind;
    enum function_role role;
    const char *module;
} kinds[] = {
    {'p', CODE_PYTHON, ROLE_ORDINARY, NULL},
    {'P', CODE_PYTHON, ROLE_ORDINARY, NULL},
    {'e', CODE_NATIVE, ROLE_PLUMBING, "/bin/python3"},
    {'h', CODE_NATIVE, ROLE_HELPER, "/bin/python3"},
    {'a', CODE_NATIVE, ROLE_ANONYMOUS, "/bin/python3"},
    {'b', CODE_NATIVE, ROLE_BUILTIN, "/bin/python3"},
    {'x', CODE_NATIVE, ROLE_ORDINARY, "/lib/ext.so"},
    {'t', CODE_NATIVE, ROLE_METHOD, "/lib/ext.so"},
    {'u', CODE_NATIVE, ROLE_UNNAMED, "/lib/ext.so"},
    {'v', CODE_NATIVE, ROLE_UNNAMED, "/lib/other.so"},
    {'c', CODE_NATIVE, ROLE_ORDINARY, "/lib/libc.so.6"},
    {'m', CODE_NATIVE, ROLE_ORDINARY, "/lib/libcrypto.so.3"},
    {'k', CODE_KERNEL, ROLE_ORDINARY, "[kernel]"},
};

static frame_id parse_frame(struct profile *profile, char *word, uint64_t address)
{
    if (word[0] == '?' || word[0] == '!')
        return profile_add_gap(profile, word[0] == '?' ? GAP_PYTHON_MISSING : GAP_NO_RULES);
    struct location locations[4] = {0};
    struct frame frame = {.locations = locations, .flags = word[0] == 'P' ? FRAME_CALLING : 0};
    for (char *name; (name = strsep(&word, "+"));) {
        size_t kind = 0;
        while (kinds[kind].letter != name[0])
            kind++;
        struct function function = {
            .kind = kinds[kind].kind,
            .module = profile_add_module(profile, kinds[kind].module, NULL),
            .name = name,
            .file = kinds[kind].module ? "" : "/src/app.py",
            .role = kinds[kind].role,
        };
        if (!frame.location_count) {
            frame.kind = function.kind;
            frame.module = function.module;
            frame.address = address;
        }
        locations[frame.location_count++].function = profile_add_function(profile, &function);
    }
    return profile_add_frame(profile, &frame);
}

static void feed(struct view *view, const char *stack)
{
    CLEANUP(profile_free_indirect) struct profile *source = profile_new();
    struct event event = {.kind = EVENT_SAMPLE, .sample.weight = 1};
    profile_add_type(source, &(struct event_type){.name = "clock"});
    AUTO_FREE char *words = copy_string(stack);
    uint64_t address = 0;
    for (char *rest = words, *word; (word = strsep(&rest, " "));)
        event.sample.stack =
            profile_add_stack(source, event.sample.stack, parse_frame(source, word, ++address));
    struct error error;
    view_begin_source(view, source);
    assert_true(view_accept(view, &event, &error));
    view_end_source(view);
}

// NOLINTNEXTLINE(misc-no-recursion)
static void spell(struct buffer *text, const struct profile *profile, stack_id stack)
{
    if (!stack)
        return;
    const struct stack *leaf = &profile->stacks.items[stack];
    spell(text, profile, leaf->caller);
    level_list levels = {0};
    levels_of_frame(profile, leaf->frame, &levels);
    vector_for_each (level, &levels) {
        const struct function *function = &profile->functions.items[level->function];
        const char *gap = function->gap == GAP_PYTHON_MISSING ? "?" : "!";
        if (level->inline_depth || leaf->caller)
            buffer_add_byte(text, level->inline_depth ? '+' : ' ');
        buffer_add_string(text, function->gap ? gap : function->name);
    }
    vector_free(&levels);
}

/* Each stack between bars is an input of its own. What is kept is expected in the same form. */
static void check(const struct filters *filters, const char *stacks, const char *expected)
{
    CLEANUP(profile_free_indirect) struct profile *target = profile_new();
    CLEANUP(tally_free) struct tally tally;
    tally_init(&tally, target);
    struct view *view = &(struct view){0};
    view_init(view, filters, 0, target, &tally.sink);
    AUTO_FREE char *copy = copy_string(stacks);
    for (char *rest = copy, *stack; (stack = strsep(&rest, "|"));)
        feed(view, stack);
    view_free(view);
    CLEANUP(buffer_free) struct buffer text = {0};
    const struct event_tally *event = tally_of_type(&tally, 0);
    vector_for_each (entry, &event->entries) {
        buffer_add_string(&text, entry > event->entries.items ? "|" : "");
        spell(&text, target, entry->stack);
    }
    assert_string_equal(buffer_text(&text), expected);
}

static const struct filters none;

TEST(plumbing_is_hidden_with_what_is_inlined_into_it)
{
    check(&none, "c e e p e+b+h", "c p");
    check(&none, "P b+e+h", "P b");
    check(&none, "P x e p", "P x p");
    check(&(struct filters){.all_frames = true}, "c e p e+b a h", "c e p e+b a h");
}

TEST(helpers_are_hidden_only_under_python)
{
    check(&none, "p e h h", "p");
    check(&none, "P h c k", "P c k");
    check(&none, "P x h", "P x h");
    check(&none, "P b e h", "P b h");
    check(&none, "p h+b", "p b");
}

TEST(anonymous_code_is_hidden_unless_python_called_it)
{
    check(&none, "p a a", "p");
    check(&none, "p a c", "p c");
    check(&none, "P a a", "P a");
    check(&none, "P a c k", "P a c k");
    check(&none, "P a k", "P a k");
    check(&none, "P x a", "P x a");
}

TEST(code_without_a_name_counts_for_the_builtin_or_method_that_it_serves)
{
    check(&none, "P a b a a c", "P b c");
    check(&none, "P a t u u a", "P t");
    check(&none, "P t u x u", "P t x u");
    check(&none, "P t v", "P t v");
    check(&none, "p u u", "p u u");
}

TEST(anonymous_code_is_hidden_on_the_way_to_a_callee)
{
    check(&none, "P a x", "P x");
    check(&none, "P a m", "P m");
    check(&none, "c a e a p", "c p");
    check(&none, "P a b a e p", "P b p");
    check(&none, "P x a e ?", "P x ?");
    check(&none, "P a c a x", "P a c x");
}

TEST(hiding_gives_time_to_the_caller_and_keeps_gaps)
{
    CLEANUP(filters_free) struct filters filters = {0};
    struct error error;
    assert_true(pattern_list_add(&filters.hide, "2$|broken", &error));
    check(&filters, "! x1 x2 x3+x2 c2", "! x1 x3");
    check(&filters, "x2", "");
}

TEST(focus_sees_hidden_frames_too)
{
    CLEANUP(filters_free) struct filters filters = {0};
    struct error error;
    assert_true(pattern_list_add(&filters.focus, "^x2$", &error));
    assert_true(pattern_list_add(&filters.hide, "x2", &error));
    check(&filters, "x1 x22|x1 x3+x2 c|c", "x1 x3 c");
}

TEST(only_module_drops_stacks_without_a_frame_of_it)
{
    CLEANUP(filters_free) struct filters filters = {0};
    vector_push(&filters.modules, "ext*");
    check(&filters, "P x1 c k|! c|! x2 p x3|p", "x1|! x2 x3");
    vector_push(&filters.modules, "/src/*.py");
    vector_push(&filters.modules, "[kernel]");
    check(&filters, "c P x c k", "P x k");
}

TEST(inputs_with_other_code_at_one_address_keep_their_names)
{
    check(&none, "k1|k2|k1", "k1|k2");
}

struct last_stack {
    struct sink sink;
    stack_id stack;
};

static bool keep_stack(struct sink *sink, const struct event *event, struct error *error)
{
    (void)error;
    CONTAINER_OF(sink, struct last_stack, sink)->stack = event->sample.stack;
    return true;
}

/* Every stack of up to four of these, so that each frame has all kinds of callers and callees. */
static void check_in_one_input(const struct filters *filters)
{
    static const char *const words[] = {"x", "p", "P", "e", "a", "h+b", "t", "u"};
    CLEANUP(profile_free_indirect) struct profile *source = profile_new();
    CLEANUP(profile_free_indirect) struct profile *target = profile_new();
    profile_add_type(source, &(struct event_type){.name = "clock"});
    struct last_stack last = {.sink.accept = keep_stack};
    CLEANUP(view_free) struct view view;
    view_init(&view, filters, 0, target, &last.sink);
    view_begin_source(&view, source);
    const size_t count = COUNT_OF(words);
    for (size_t number = count * count * count * count; number; number--) {
        struct event event = {.kind = EVENT_SAMPLE, .sample.weight = 1};
        CLEANUP(buffer_free) struct buffer given = {0};
        for (size_t rest = number; rest; rest = (rest - 1) / count) {
            size_t word = (rest - 1) % count;
            AUTO_FREE char *copy = copy_string(words[word]);
            buffer_printf(&given, "%s%s", given.size ? " " : "", copy);
            event.sample.stack =
                profile_add_stack(source, event.sample.stack, parse_frame(source, copy, word + 1));
        }
        struct error error;
        assert_true(view_accept(&view, &event, &error));
        CLEANUP(buffer_free) struct buffer shown = {0};
        spell(&shown, target, last.stack);
        check(filters, buffer_text(&given), buffer_text(&shown));
    }
    for (stack_id id = 1; id < target->stacks.count; id++) {
        struct stack node = target->stacks.items[id];
        assert_int_equal(profile_add_stack(target, node.caller, node.frame), id);
    }
}

TEST(a_stack_is_shown_among_others_as_it_is_alone_and_is_copied_once)
{
    check_in_one_input(&none);
    check_in_one_input(&(struct filters){.all_frames = true});
}

/* One source that grows between its samples, as that of a reader does, and then a second one. */
static void check_with_loan(bool takes, const char *stacks, size_t borrowed, const char *expected)
{
    CLEANUP(profile_free_indirect) struct profile *target = profile_new();
    struct profile *source = profile_new_beside(target);
    profile_add_type(source, &(struct event_type){.name = "clock"});
    CLEANUP(tally_free) struct tally tally;
    tally_init(&tally, target);
    CLEANUP(view_free) struct view view;
    view_init(&view, &none, VIEW_MAY_BORROW, target, &tally.sink);
    view_begin_source(&view, source);
    view_borrow(&view, source, takes);
    AUTO_FREE char *copy = copy_string(stacks);
    struct error error;
    for (char *rest = copy, *stack; (stack = strsep(&rest, "|"));) {
        struct event event = {.kind = EVENT_SAMPLE, .sample.weight = 1};
        uint64_t address = 0;
        for (char *word; (word = strsep(&stack, " "));) {
            address = address << 8 | (uint8_t)word[0];
            event.sample.stack =
                profile_add_stack(source, event.sample.stack, parse_frame(source, word, address));
        }
        assert_true(view_accept(&view, &event, &error));
        borrowed -= target->stacks.items == source->stacks.items;
    }
    assert_int_equal(borrowed, 0);
    view_end_source(&view);
    profile_free(source);
    feed(&view, "p");
    CLEANUP(buffer_free) struct buffer text = {0};
    vector_for_each (entry, &tally_of_type(&tally, 0)->entries) {
        spell(&text, target, entry->stack);
        buffer_printf(&text, "=%d|", (int)entry->measures.weight);
    }
    assert_string_equal(buffer_text(&text), expected);
}

TEST(stacks_are_borrowed_until_one_may_have_to_be_hidden)
{
    for (int takes = 0; takes < 2; takes++) {
        check_with_loan(takes, "x c|x m m m m m m m m m|x c", 3,
                        "x c=2|x m m m m m m m m m=1|p=1|");
        check_with_loan(takes, "x c|x|x m m m m m m m m e p|x c|x e", 2,
                        "x c=2|x=2|x m m m m m m m m p=1|p=1|");
        check_with_loan(takes, "e x|x", 0, "x=1|x=1|p=1|");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plumbing_is_hidden_with_what_is_inlined_into_it),
        cmocka_unit_test(helpers_are_hidden_only_under_python),
        cmocka_unit_test(anonymous_code_is_hidden_unless_python_called_it),
        cmocka_unit_test(code_without_a_name_counts_for_the_builtin_or_method_that_it_serves),
        cmocka_unit_test(anonymous_code_is_hidden_on_the_way_to_a_callee),
        cmocka_unit_test(hiding_gives_time_to_the_caller_and_keeps_gaps),
        cmocka_unit_test(focus_sees_hidden_frames_too),
        cmocka_unit_test(only_module_drops_stacks_without_a_frame_of_it),
        cmocka_unit_test(inputs_with_other_code_at_one_address_keep_their_names),
        cmocka_unit_test(a_stack_is_shown_among_others_as_it_is_alone_and_is_copied_once),
        cmocka_unit_test(stacks_are_borrowed_until_one_may_have_to_be_hidden),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

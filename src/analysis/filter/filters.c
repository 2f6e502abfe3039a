#include "analysis/filter/filters.h"

#include "base/system.h"
#include "base/text.h"
#include "profile/labels.h"
#include "profile/wait.h"

#include <fnmatch.h>

static void pattern_list_free(pattern_list *list)
{
    vector_for_each (pattern, list) {
        regfree(pattern->compiled);
        free(pattern->compiled);
    }
    vector_free(list);
}

void filters_free(struct filters *filters)
{
    vector_free(&filters->pids);
    vector_free(&filters->threads);
    vector_free(&filters->modules);
    vector_free(&filters->source_paths);
    key_list_free(&filters->where);
    key_list_free(&filters->where_code);
    key_list_free(&filters->by);
    pattern_list_free(&filters->focus);
    pattern_list_free(&filters->hide);
}

void describe_waits(struct buffer *text, unsigned waits, const char *separator)
{
    for (enum wait wait = 0; wait < WAIT_COUNT; wait++)
        if (waits >> wait & 1)
            buffer_printf(text, "%s%s", wait_names[wait].keyword,
                          waits >> wait > 1 ? separator : "");
}

bool pattern_list_add(pattern_list *list, const char *text, struct error *error)
{
    AUTO_FREE regex_t *compiled = allocate(1, sizeof *compiled);
    size_t start = starts_with(text, PACKAGE_PATTERN) ? strlen(PACKAGE_PATTERN) : 0;
    int code = regcomp(compiled, text + start, REG_EXTENDED | REG_NOSUB);
    if (code) {
        char reason[128];
        regerror(code, compiled, reason, sizeof reason);
        return fail_usage(error, "Put a backslash before ( [ { * + ? to mean the character itself.",
                          "'%s' is not a regular expression: %s", text, reason);
    }
    vector_push(list, (struct pattern){text, TAKE(compiled)});
    return true;
}

struct filters filters_for_whole_stacks(const struct filters *filters)
{
    struct filters copy = *filters;
    copy.focus = copy.hide = (pattern_list){0};
    copy.modules = (glob_list){0};
    copy.where_code = (key_list){0};
    copy.all_frames = true;
    return copy;
}

bool filters_need_label(const struct filters *filters, const char *label)
{
    if (!filters)
        return true;
    vector_for_each (key, &filters->where)
        if (key_names_label(key, label) ||
            (key_names_label(key, LABEL_TASK) && strcmp(label, LABEL_AWAITED_BY) == 0))
            return true;
    vector_for_each (key, &filters->by)
        if (key_names_label(key, label))
            return true;
    return false;
}

bool filters_have_pid(const struct filters *filters, int32_t pid)
{
    vector_for_each (wanted, &filters->pids)
        if (*wanted == pid)
            return true;
    return false;
}

static bool any_matches(const pattern_list *list, const char *text, bool is_package)
{
    vector_for_each (pattern, list)
        if (starts_with(pattern->text, PACKAGE_PATTERN) == is_package &&
            regexec(pattern->compiled, text, 0, NULL, 0) == 0)
            return true;
    return false;
}

bool pattern_list_matches(const pattern_list *list, const char *text)
{
    return any_matches(list, text, false);
}

bool pattern_list_matches_package(const pattern_list *list, const char *package)
{
    return any_matches(list, package, true);
}

bool glob_list_matches(const glob_list *list, const char *text)
{
    /* A name such as "[kernel]" or "[NET 0]" should match itself, though it reads as a glob. */
    vector_for_each (glob, list)
        if (strcmp(*glob, text) == 0 || fnmatch(*glob, text, 0) == 0)
            return true;
    return false;
}

static void add_option(struct buffer *text, const char *option, const char *value)
{
    CLEANUP(buffer_free) struct buffer word = {0};
    buffer_add_printable_shell_word(&word, value);
    /* Quotes also set a plain value off from the sentence around it. */
    bool is_plain = strcmp(buffer_text(&word), value) == 0;
    buffer_printf(text, is_plain ? " %s '%s'" : " %s %s", option, buffer_text(&word));
}

char *filters_describe(const struct filters *filters)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    vector_for_each (pid, &filters->pids)
        buffer_printf(&text, " --pid %d", *pid);
    vector_for_each (glob, &filters->threads)
        add_option(&text, "--thread", *glob);
    if (filters->time)
        buffer_printf(&text, " --time %s", filters->time);
    if (filters->waits)
        buffer_printf(&text, " --state %s", filters->waits == EVERY_WAIT ? "waiting" : "");
    if (filters->waits != EVERY_WAIT)
        describe_waits(&text, filters->waits, ",");
    const key_list *conditions[] = {&filters->where, &filters->where_code};
    for (size_t i = 0; i < COUNT_OF(conditions); i++)
        vector_for_each (key, conditions[i])
            vector_for_each (condition, &key->conditions)
                add_option(&text, "--where", *condition);
    vector_for_each (pattern, &filters->focus)
        add_option(&text, "--focus", pattern->text);
    vector_for_each (pattern, &filters->hide)
        add_option(&text, "--hide", pattern->text);
    vector_for_each (glob, &filters->modules)
        add_option(&text, "--only-module", *glob);
    return copy_string(text.size ? buffer_text(&text) + 1 : "");
}

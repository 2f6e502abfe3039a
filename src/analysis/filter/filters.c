#include "analysis/filter/filters.h"

#include "base/system.h"
#include "base/text.h"
#include "profile/wait.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

#define EVERY_WAIT ((1U << WAIT_COUNT) - 1 - (1U << WAIT_NONE))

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
    conditions_free(&filters->where);
    conditions_free(&filters->where_code);
    key_list_free(&filters->by);
    pattern_list_free(&filters->focus);
    pattern_list_free(&filters->hide);
}

bool filters_add_pids(struct filters *filters, const char *text, struct error *error)
{
    for (const char *next = text;;) {
        char *end;
        long long pid = strtoll(next, &end, 10);
        if (!isdigit((unsigned char)*next) || pid > INT32_MAX || (*end && *end != ','))
            return fail_usage(error, "Give numbers, as in --pid 4021 or --pid 4021,4022.",
                              "'%s' is not a process id", text);
        vector_push(&filters->pids, (int32_t)pid);
        if (!*end)
            return true;
        next = end + 1;
    }
}

/* Leaves `nanoseconds` alone if the text is empty. */
static bool parse_seconds(const char *text, size_t length, uint64_t *nanoseconds)
{
    if (!length)
        return true;
    char *end;
    double seconds = strtod(text, &end);
    if (strspn(text, "0123456789.") != length || end != text + length || seconds > 1e10)
        return false;
    *nanoseconds = (uint64_t)(seconds * (double)SECOND + 0.5);
    return true;
}

bool filters_set_time(struct filters *filters, const char *text, struct error *error)
{
    static const char remedy[] =
        "Give seconds from the start of the recording, as in --time 1.5-3, --time 2- or --time -2.";
    const char *dash = strchr(text, '-');
    filters->time = text;
    filters->time_from = 0;
    filters->time_to = UINT64_MAX;
    if (!dash || !parse_seconds(text, (size_t)(dash - text), &filters->time_from) ||
        !parse_seconds(dash + 1, strlen(dash + 1), &filters->time_to))
        return fail_usage(error, remedy, "'%s' is not a range of time", text);
    if (filters->time_from >= filters->time_to)
        return fail_usage(error, remedy, "the range '%s' does not end after it starts", text);
    return true;
}

static unsigned waits_of_keyword(const char *keyword)
{
    for (enum wait wait = 0; wait < WAIT_COUNT; wait++)
        if (strcasecmp(keyword, wait_keyword(wait)) == 0)
            return 1U << wait;
    return strcasecmp(keyword, "waiting") == 0 ? EVERY_WAIT : 0;
}

static void add_keywords(struct buffer *text, unsigned waits, const char *separator)
{
    for (enum wait wait = 0; wait < WAIT_COUNT; wait++)
        if (waits >> wait & 1)
            buffer_printf(text, "%s%s", wait_keyword(wait), waits >> wait > 1 ? separator : "");
}

bool filters_add_states(struct filters *filters, const char *text, struct error *error)
{
    AUTO_FREE char *copy = copy_string(text);
    char *rest = copy;
    for (const char *keyword; (keyword = strsep(&rest, ","));) {
        filters->waits |= waits_of_keyword(keyword);
        if (waits_of_keyword(keyword))
            continue;
        CLEANUP(buffer_free) struct buffer known = {0};
        add_keywords(&known, EVERY_WAIT, ", ");
        fail_usage(error, NULL, "'%s' is not a state", keyword);
        return fail_remedy(error, "Give running, waiting, or what was waited for: %s.",
                           buffer_text(&known));
    }
    return true;
}

bool filters_add_condition(struct filters *filters, const char *text, struct error *error)
{
    AUTO_FREE char *key = format_string("%.*s", (int)strcspn(text, "="), text);
    if (!*key || !strchr(text, '='))
        return fail_usage(error, "For example: --where cpu=3, or --where 'route=/api/*'",
                          "'%s' is not KEY=GLOB", text);
    conditions_add(is_key_of_code(key) ? &filters->where_code : &filters->where, text);
    return true;
}

bool filters_add_groups(struct filters *filters, const char *text, struct error *error)
{
    for (const char *next = text;; next++) {
        size_t length = strcspn(next, ",");
        if (!length)
            return fail_usage(error, "For example: --by cpu, or --by process,module",
                              "'%s' is not a list of keys", text);
        key_list_add(&filters->by, next, length);
        next += length;
        if (!*next)
            return true;
    }
}

bool pattern_list_add(pattern_list *list, const char *text, struct error *error)
{
    AUTO_FREE regex_t *compiled = allocate(1, sizeof *compiled);
    int code = regcomp(compiled, text, REG_EXTENDED | REG_NOSUB);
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
    copy.where_code = (struct conditions){0};
    copy.all_frames = true;
    return copy;
}

bool filters_need_label(const struct filters *filters, const char *label)
{
    if (!filters)
        return true;
    vector_for_each (key, &filters->where.keys)
        if (key_names_label(key, label))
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

bool pattern_list_matches(const pattern_list *list, const char *text)
{
    vector_for_each (pattern, list)
        if (regexec(pattern->compiled, text, 0, NULL, 0) == 0)
            return true;
    return false;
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
        add_keywords(&text, filters->waits, ",");
    vector_for_each (condition, &filters->where.all)
        add_option(&text, "--where", condition->text);
    vector_for_each (condition, &filters->where_code.all)
        add_option(&text, "--where", condition->text);
    vector_for_each (pattern, &filters->focus)
        add_option(&text, "--focus", pattern->text);
    vector_for_each (pattern, &filters->hide)
        add_option(&text, "--hide", pattern->text);
    vector_for_each (glob, &filters->modules)
        add_option(&text, "--only-module", *glob);
    return copy_string(text.size ? buffer_text(&text) + 1 : "");
}

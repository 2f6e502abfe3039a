#include "profile/shown_name.h"

#include "base/system.h"
#include "profile/namesakes.h"

/* The parenthesis that opens the last one of the name, or NULL. */
static char *last_parentheses(char *name)
{
    size_t depth = 0;
    for (char *next = strrchr(name, ')'); next && next > name; next--) {
        depth += *next == ')';
        if (*next == '(' && --depth == 0)
            return next;
    }
    return NULL;
}

/* Where " (NOTE)" starts at the end of the name, or NULL. */
static char *find_note(char *name)
{
    char *open = ends_with(name, ")") ? last_parentheses(name) : NULL;
    return open && open[-1] == ' ' && !starts_with(open - 1, SHARED_CODE_MARK) ? open - 1 : NULL;
}

/* Where `mark` stands before the digits that end the name, or NULL. */
static char *find_number(char *name, char mark, const char *digits)
{
    char *start = strrchr(name, mark);
    return start && start > name && start[1] && !start[1 + strspn(start + 1, digits)] ? start
                                                                                      : NULL;
}

/* Cuts the name at `start`, and gives what followed without its first and last characters. */
static const char *cut(char *start, size_t skipped, size_t dropped, struct string_pool *pool)
{
    const char *part = string_pool_add(pool, start + skipped, strlen(start) - skipped - dropped);
    *start = '\0';
    return part;
}

static void cut_notes(char *name, struct shown_name *shown, struct string_pool *pool)
{
    char *note = find_note(name);
    if (note && starts_with(note, ORIGIN_MARK))
        shown->origin = cut(note, strlen(ORIGIN_MARK), 1, pool);
    note = find_note(name);
    if (note && strchr(note, '.') && !strpbrk(note, "<`"))
        shown->file = cut(note, strlen(" ("), 1, pool);
    note = find_note(name);
    if (note)
        shown->variant = cut(note, 0, 0, pool);
}

static void cut_numbers(char *name, struct shown_name *shown, struct string_pool *pool)
{
    char *hash = find_number(name, '#', "0123456789abcdef");
    if (hash && strlen(hash) == strlen("#12345678"))
        shown->variant = cut(hash, 0, 0, pool);
    char *colon = find_number(name, ':', "0123456789");
    if (!colon)
        return;
    const char *number = cut(colon, 0, 0, pool);
    colon = find_number(name, ':', "0123456789");
    if (colon) {
        shown->variant = number;
        number = cut(colon, 0, 0, pool);
    }
    shown->line = (uint32_t)strtoul(number + 1, NULL, 10);
}

static void cut_signature(char *name, struct shown_name *shown, struct string_pool *pool)
{
    static const char keyword[] = "operator";
    char *open = last_parentheses(name);
    if (!open || strchr(" .:", open[-1]))
        return;
    const char *rest = strrchr(name, ')') + 1;
    bool is_operator =
        open - name >= (int)strlen(keyword) && starts_with(open - strlen(keyword), keyword);
    if (!is_operator && (!*rest || (*rest == ' ' && !strchr(rest, ':'))))
        shown->signature = cut(open, 0, 0, pool);
}

struct shown_name shown_name_cut(char *name, struct string_pool *pool)
{
    struct shown_name shown = {"", "", "", "", 0};
    cut_notes(name, &shown, pool);
    cut_numbers(name, &shown, pool);
    cut_signature(name, &shown, pool);
    return shown;
}

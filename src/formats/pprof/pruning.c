#include "formats/pprof/pruning.h"

#include "base/buffer.h"
#include "base/system.h"

#include <ctype.h>

/* The C library compiles some larger ones in exponential time. */
enum {
    PATTERN_SIZE_MAX = 4096,
    NESTING_MAX = 32,
    REPEATED_GROUPS_MAX = 4,
    REPEATED_SIZE_MAX = 40,
    REPETITIONS_MAX = 32,
};

/* From Go's syntax to that of POSIX. */
struct translation {
    const char *next;
    struct buffer out;
    size_t groups[NESTING_MAX]; /* where the open ones begin in `out` */
    size_t depth, repeated_groups;
    size_t group_size; /* if one has just ended */
    bool follows_atom;
};

void pruner_free(struct pruner *pruner)
{
    if (pruner->has_drop)
        regfree(&pruner->drop);
    if (pruner->has_keep)
        regfree(&pruner->keep);
    map_free(&pruner->verdicts);
}

static const char *members_of(int letter)
{
    return letter == 'd'   ? "0-9"
           : letter == 'w' ? "[:alnum:]_"
           : letter == 's' ? "[:space:]"
                           : NULL;
}

static bool add_escape(struct translation *text, bool is_in_class)
{
    int character = (uint8_t)*text->next;
    text->next += character != '\0';
    const char *members = members_of(is_in_class ? character : tolower(character));
    if (members && is_in_class)
        buffer_add_string(&text->out, members);
    else if (members)
        buffer_printf(&text->out, "[%s%s]", isupper(character) ? "^" : "", members);
    else if (ispunct(character) || character == ' ')
        buffer_printf(&text->out, is_in_class ? "[.%c.]" : "[[.%c.]]", character);
    else
        return false;
    return true;
}

static bool add_class(struct translation *text)
{
    buffer_add_string(&text->out, *text->next == '^' ? "[^" : "[");
    text->next += *text->next == '^';
    for (bool is_first = true; *text->next && (is_first || *text->next != ']'); is_first = false) {
        const char *name_end = starts_with(text->next, "[:") ? strstr(text->next, ":]") : NULL;
        const char *start = text->next;
        text->next = name_end ? name_end + 2 : start + 1;
        if (*start != '\\')
            buffer_add(&text->out, start, (size_t)(text->next - start));
        else if (!add_escape(text, true))
            return false;
    }
    buffer_add_byte(&text->out, ']');
    return *text->next++ == ']';
}

static bool add_repetition(struct translation *text, char sign, size_t group_size)
{
    const char *start = text->next - 1;
    if (sign == '{') {
        char *end;
        unsigned long most = strtoul(text->next, &end, 10);
        if (*end == ',')
            most = max_u64(most, strtoul(end + 1, &end, 10));
        if (*end != '}' || most > REPETITIONS_MAX || group_size)
            return false;
        text->next = end + 1;
    }
    buffer_add(&text->out, start, (size_t)(text->next - start));
    text->next += *text->next == '?'; /* whether it is greedy does not matter for a whole name */
    return !group_size || sign == '?' ||
           (group_size <= REPEATED_SIZE_MAX && ++text->repeated_groups <= REPEATED_GROUPS_MAX);
}

static bool translate_next(struct translation *text)
{
    char character = *text->next++;
    size_t group_size = text->group_size;
    bool follows_atom = text->follows_atom;
    text->group_size = 0;
    text->follows_atom = !strchr("(|*+?{^$", character);
    if (strchr("*+?{", character))
        return follows_atom && add_repetition(text, character, group_size);
    if (character == '\\' || character == '[')
        return character == '[' ? add_class(text) : add_escape(text, false);
    if (character == '^' || character == '$') /* the whole name must match anyway */
        return character == '^' ? !follows_atom : strchr("|)", *text->next) != NULL;
    if (character == '(') {
        if (text->depth == NESTING_MAX)
            return false;
        text->groups[text->depth++] = text->out.size;
        text->next += starts_with(text->next, "?:") ? 2 : 0;
    } else if (character == ')') {
        if (!text->depth)
            return false;
        text->group_size = text->out.size - text->groups[--text->depth];
    }
    buffer_add_byte(&text->out, (uint8_t)character);
    return true;
}

static bool compile(regex_t *compiled, const char *pattern)
{
    int flags = REG_EXTENDED | REG_NOSUB | (starts_with(pattern, "(?i)") ? REG_ICASE : 0);
    struct translation text = {.next = pattern + (flags & REG_ICASE ? strlen("(?i)") : 0)};
    buffer_add_string(&text.out, "^(");
    bool is_sound = strlen(pattern) <= PATTERN_SIZE_MAX;
    while (is_sound && *text.next)
        is_sound = translate_next(&text);
    buffer_add_string(&text.out, ")$");
    is_sound = is_sound && regcomp(compiled, buffer_text(&text.out), flags) == 0;
    buffer_free(&text.out);
    return is_sound;
}

const char *pruner_compile(struct pruner *pruner, const char *drop, const char *keep)
{
    if (!*drop)
        return NULL;
    if (*keep && !(pruner->has_keep = compile(&pruner->keep, keep)))
        return "keep_frames";
    pruner->has_drop = compile(&pruner->drop, drop);
    return pruner->has_drop ? NULL : "drop_frames";
}

/* pprof's names have no template arguments, unless the file has spelled them out. */
static bool matches(const regex_t *pattern, const char *name)
{
    CLEANUP(buffer_free) struct buffer plain = {0};
    size_t depth = 0;
    for (const char *next = name; *next; next++) {
        depth += *next == '<';
        if (!depth)
            buffer_add_byte(&plain, (uint8_t)*next);
        depth -= depth && *next == '>';
    }
    return regexec(pattern, name, 0, NULL, 0) == 0 ||
           (!depth && plain.size && plain.size < strlen(name) &&
            regexec(pattern, buffer_text(&plain), 0, NULL, 0) == 0);
}

static bool is_dropped(const struct pruner *pruner, const struct function *function)
{
    const char *name = function->bare_name + (function->bare_name[0] == '.'); /* of PowerPC */
    return !function->synthetic && matches(&pruner->drop, name) &&
           !(pruner->has_keep && matches(&pruner->keep, name));
}

bool pruner_passes(struct pruner *pruner, struct profile *profile, frame_id frame, frame_id *kept)
{
    *kept = frame;
    if (!pruner->has_drop)
        return true;
    union map_value *verdict = map_insert(&pruner->verdicts, frame);
    if (!verdict->number) {
        struct frame whole = profile->frames.items[frame];
        struct frame part = {whole.kind, .locations = whole.locations};
        while (
            part.location_count < whole.location_count &&
            !is_dropped(pruner,
                        &profile->functions.items[whole.locations[part.location_count].function]))
            part.location_count++;
        if (part.location_count < whole.location_count)
            *kept = part.location_count ? profile_add_frame(profile, &part) : 0;
        verdict->number = (uint64_t)*kept + 1;
    }
    *kept = (frame_id)(verdict->number - 1);
    return *kept == frame;
}

#include "ui/names.h"

#include "base/map.h"
#include "base/system.h"
#include "base/text.h"
#include "process/source/access.h"
#include "profile/level.h"
#include "profile/namesakes.h"
#include "profile/package.h"
#include "profile/templates.h"

#include <ctype.h>

enum {
    SUGGESTIONS_MAX = 5,
    SUGGESTION_SIZE_MAX = 80,
    COMPARED_SIZE_MAX = 64,
};

void add_short_name(struct buffer *text, const char *name)
{
    add_without_arguments(text, name, "<...>");
}

const char *module_name_of(const struct profile *profile, function_id id)
{
    const struct function *function = &profile->functions.items[id];
    const char *title = module_title(module_path_of(profile, function));
    if (function->caption_needs_origin && strchr(function->origin, '/') &&
        !is_python_library(function))
        return function->origin;
    return *title ? title : "-";
}

void add_fitted_module(struct buffer *text, const char *name, size_t width)
{
    size_t package_size = strcspn(name, "/");
    const char *file = base_name(name);
    if (text_length(name) <= width)
        buffer_add_string(text, name);
    else if (package_size + strlen("/.../") + strlen(file) <= width)
        buffer_printf(text, "%.*s/.../%s", (int)package_size, name, file);
    else
        buffer_add_string(text, strcmp(file, "__init__.py") == 0 ? name : file);
}

static bool ends_after(const char *text, const char *ending, const char *separators)
{
    size_t start = strlen(text) - strlen(ending);
    return ends_with(text, ending) && (!start || strchr(separators, text[start - 1]));
}

static bool is_called(const char *full_name, const char *name, bool exactly)
{
    if (exactly)
        return strcmp(full_name, name) == 0;
    CLEANUP(buffer_free) struct buffer plain = {0};
    add_without_arguments(&plain, full_name, "");
    return ends_after(full_name, name, ".:") || ends_after(buffer_text(&plain), name, ".:");
}

/* Code that several functions share goes by the first of its names. */
static bool has_name(const struct function *function, const char *name, bool exactly)
{
    AUTO_FREE char *first = first_of_shared_names(function->bare_name);
    return is_called(function->name, name, exactly) ||
           (function->name != function->bare_name &&
            is_called(function->bare_name, name, exactly)) ||
           (first && is_called(first, name, exactly));
}

static bool collect(const struct profile *profile, const char *place, const char *name,
                    function_list *found)
{
    for (int exactly = 1; exactly >= 0 && !found->count; exactly--)
        for (function_id id = 1; id < profile->functions.count; id++) {
            const struct function *function = &profile->functions.items[id];
            if (has_name(function, name, exactly) &&
                (!place || ends_after(function->file, place, "/") ||
                 ends_after(function_origin(profile, function), place, "/")))
                vector_push(found, id);
        }
    return found->count;
}

/* Levenshtein's distance, whatever the case. */
static size_t distance(const char *a, const char *b)
{
    size_t length = strlen(b);
    if (length > COMPARED_SIZE_MAX || strlen(a) > COMPARED_SIZE_MAX)
        return SIZE_MAX;
    size_t row[COMPARED_SIZE_MAX + 1];
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (tolower((uint8_t)*a) != tolower((uint8_t)b[i - 1]));
            diagonal = row[i];
            row[i] = min_u64(replaced, min_u64(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

struct suggestion {
    const char *name;
    size_t distance;
};

/* SIZE_MAX if it is too far from what was typed. */
static size_t distance_of_name(const char *full_name, const char *typed)
{
    CLEANUP(buffer_free) struct buffer plain = {0};
    add_without_arguments(&plain, full_name, "");
    const char *last_part = buffer_text(&plain) + plain.size;
    while (last_part > plain.bytes && !strchr(".:", last_part[-1]))
        last_part--;
    size_t limit = strlen(typed) < 4 ? 1 : 2 + strlen(typed) / 8;
    size_t edits = min_u64(distance(plain.bytes, typed), distance(last_part, typed));
    if (edits <= limit)
        return edits;
    return strcasestr(plain.bytes, typed) ? limit + plain.size : SIZE_MAX;
}

static int compare_suggestions(const void *left, const void *right)
{
    const struct suggestion *a = left;
    const struct suggestion *b = right;
    return a->distance != b->distance ? compare_u64(a->distance, b->distance)
                                      : strcmp(a->name, b->name);
}

static void add_suggestions(struct buffer *text, const struct profile *profile, const char *typed)
{
    AUTO_FREE VECTOR(struct suggestion) near = {0};
    for (function_id id = 1; id < profile->functions.count; id++) {
        const char *name = profile->functions.items[id].bare_name;
        struct suggestion suggestion = {name, distance_of_name(name, typed)};
        if (suggestion.distance != SIZE_MAX)
            vector_push(&near, suggestion);
    }
    vector_sort(&near, compare_suggestions);
    for (size_t i = 0, shown = 0; i < near.count && shown < SUGGESTIONS_MAX; i++) {
        if (i && near.items[i].name == near.items[i - 1].name)
            continue;
        CLEANUP(buffer_free) struct buffer name = {0};
        if (strlen(near.items[i].name) > SUGGESTION_SIZE_MAX)
            add_without_arguments(&name, near.items[i].name, "");
        buffer_printf(text, "%s%.*s", shown++ ? ", " : "", SUGGESTION_SIZE_MAX,
                      name.size ? buffer_text(&name) : near.items[i].name);
    }
}

bool find_functions(const struct profile *profile, const char *name, function_list *found,
                    struct error *error)
{
    if (collect(profile, NULL, name, found))
        return true;
    const char *colon = strchr(name, ':');
    bool has_place = colon && colon[1] != ':';
    AUTO_FREE char *place = has_place ? format_string("%.*s", (int)(colon - name), name) : NULL;
    if (place && collect(profile, place, colon + 1, found))
        return true;
    CLEANUP(buffer_free) struct buffer similar = {0};
    add_suggestions(&similar, profile, place ? colon + 1 : name);
    fail(error, "`stackwell report` lists those that were; --all-frames adds the interpreter's.",
         "no function called '%s' was sampled", name);
    return similar.size && fail_remedy(error, "Did you mean: %s?", buffer_text(&similar));
}

static text_list source_files_of(const struct profile *profile)
{
    text_list paths = {0};
    CLEANUP(map_free) struct map seen = {0};
    vector_for_each (frame, &profile->frames)
        for (uint32_t i = 0; i < frame->location_count; i++) {
            const struct location *location = &frame->locations[i];
            const char *path = location->line && *location->file
                                   ? location->file
                                   : profile->functions.items[location->function].file;
            if (*path && !map_insert(&seen, (uintptr_t)path)->number++)
                vector_push(&paths, path);
        }
    return paths;
}

static bool leads_to(const char *path, const char *real_path)
{
    bool may_be = real_path && strcmp(base_name(path), base_name(real_path)) == 0;
    AUTO_FREE char *real = may_be ? realpath(path, NULL) : NULL;
    return real && strcmp(real, real_path) == 0;
}

bool find_source_files(const struct profile *profile, const char *name, text_list *found,
                       struct error *error)
{
    AUTO_FREE text_list paths = source_files_of(profile);
    AUTO_FREE char *real = realpath(name, NULL);
    vector_for_each (path, &paths)
        if (leads_to(*path, real))
            vector_push(found, *path);
    const char *ending = starts_with(name, "./") ? name + 2 : name;
    for (size_t i = 0, exact = found->count; i < paths.count && !exact; i++)
        if (*ending && ends_after(paths.items[i], ending, "/"))
            vector_push(found, paths.items[i]);
    if (found->count || strchr(name, ':') || !(strchr(name, '/') || has_source_ending(name)))
        return found->count;
    fail(error, "`stackwell report --lines` lists the files that have some.",
         "no file called '%s' has samples", name);
    vector_for_each (path, &paths)
        if (distance(base_name(*path), base_name(name)) <= 2)
            return fail_remedy(error, "Did you mean: %s?", *path);
    return false;
}

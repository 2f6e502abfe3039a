#include "analysis/authorship.h"

#include "base/system.h"
#include "profile/level.h"
#include "profile/package.h"
#include "profile/python_paths.h"

static bool is_installed_or_standard(const char *path)
{
    return python_path_of(path).place != PYTHON_ELSEWHERE;
}

/* Other names in angle brackets are those of generated code, such as the methods of a dataclass. */
static enum author author_of_python(const char *file)
{
    static const char *const typed[] = {"<stdin>", "<python-input-", "<ipython-input-"};
    static const char *const importers[] = {"<frozen importlib.", "<frozen zipimport>",
                                            "<frozen runpy>"};
    if (starts_with_any(file, importers, COUNT_OF(importers)) ||
        (python_path_of(file).place == PYTHON_STANDARD && ends_with(file, "/runpy.py")))
        return AUTHOR_IMPORTER;
    if (*file == '<' || !*file)
        return starts_with_any(file, typed, COUNT_OF(typed)) ? AUTHOR_OWN : AUTHOR_LIBRARY;
    return is_installed_or_standard(file) ? AUTHOR_LIBRARY : AUTHOR_OWN;
}

/* Compiled code is the author's where it has lines: in an extension, or from a Python file. */
static enum author author_of(const struct profile *profile, const struct function *function)
{
    if (function->synthetic)
        return AUTHOR_UNKNOWN;
    if (function->kind == CODE_PYTHON)
        return author_of_python(function->file);
    const char *module = profile->modules.items[function->module].path;
    if (role_is_machinery(function->role) || is_installed_or_standard(module) ||
        is_installed_or_standard(function->file))
        return AUTHOR_LIBRARY;
    bool has_own_lines = function->line && !starts_with(function->file, "/usr/") &&
                         !strstr(function->file, "/include/") &&
                         !strstr(function->file, "/rustc/") && !strstr(function->file, "/.cargo/");
    return has_own_lines && (is_python_extension(module) || ends_with(function->file, ".py"))
               ? AUTHOR_OWN
               : AUTHOR_UNKNOWN;
}

/* The few lines that pip writes into bin/ for a package's command. */
static bool is_launcher(const struct function *function)
{
    const char *name = base_name(function->file);
    size_t folder_size = (size_t)(name - function->file);
    return function->kind == CODE_PYTHON && strcmp(function->bare_name, "<module>") == 0 &&
           !ends_with(name, ".py") && folder_size >= strlen("bin/") &&
           starts_with(name - strlen("bin/"), "bin/");
}

static bool may_be_entry_point(const struct profile *profile, const struct function *function)
{
    enum python_place place = python_path_of(function_origin(profile, function)).place;
    return (function->kind == CODE_PYTHON || place == PYTHON_INSTALLED) &&
           place != PYTHON_STANDARD && !is_launcher(function);
}

/* By frame, the first of its functions that may be one; or 0. */
static function_id *find_candidates(const struct profile *profile)
{
    AUTO_FREE bool *may_be = allocate(profile->functions.count, sizeof *may_be);
    for (function_id id = 1; id < profile->functions.count; id++)
        may_be[id] = may_be_entry_point(profile, &profile->functions.items[id]);
    function_id *candidates = allocate(profile->frames.count, sizeof *candidates);
    vector_for_each (frame, &profile->frames)
        for (uint32_t i = frame->location_count; i-- > 0;)
            if (may_be[frame->locations[i].function])
                candidates[frame - profile->frames.items] = frame->locations[i].function;
    return candidates;
}

static bool is_installed_python(const struct function *function)
{
    return function->kind == CODE_PYTHON &&
           python_path_of(function->file).place == PYTHON_INSTALLED;
}

function_id *authorship_entry_points(const struct profile *profile)
{
    AUTO_FREE function_id *candidates = find_candidates(profile);
    function_id *outermost = allocate(profile->stacks.count, sizeof *outermost);
    for (stack_id id = 1; id < profile->stacks.count; id++)
        outermost[id] = outermost[profile->stacks.items[id].caller]
                            ?: candidates[profile->stacks.items[id].frame];
    return outermost;
}

/* The installed function that stacks most often begin with, after the standard library's; or 0. */
static function_id find_entry_point(const struct profile *profile, const uint64_t *weights)
{
    function_id heaviest = 0;
    for (function_id id = 1; id < profile->functions.count; id++)
        heaviest = weights[id] > (heaviest ? weights[heaviest] : 0) ? id : heaviest;
    return is_installed_python(&profile->functions.items[heaviest]) ? heaviest : 0;
}

static void adopt_package(struct authorship *authorship, const struct profile *profile,
                          function_id member)
{
    struct buffer wanted = {0};
    describe_package(&wanted, profile, &profile->functions.items[member]);
    authorship->package = buffer_text(&wanted);
    authorship->has_own = true;
    CLEANUP(buffer_free) struct buffer package = {0};
    for (function_id id = 1; id < profile->functions.count; id++) {
        const struct function *function = &profile->functions.items[id];
        package.size = 0;
        describe_package(&package, profile, function);
        if (function->line && strcmp(buffer_text(&package), authorship->package) == 0)
            authorship->by_function[id] = AUTHOR_OWN;
        else if (is_launcher(function))
            authorship->by_function[id] = AUTHOR_IMPORTER;
    }
}

/* By function, whether it is in one of the stacks. */
static bool *find_present(const struct profile *profile, bool *stacks)
{
    AUTO_FREE bool *frames = allocate(profile->frames.count, sizeof *frames);
    for (size_t id = profile->stacks.count; id-- > 1;)
        if (stacks[id])
            stacks[profile->stacks.items[id].caller] = frames[profile->stacks.items[id].frame] =
                true;
    bool *functions = allocate(profile->functions.count, sizeof *functions);
    vector_for_each (frame, &profile->frames)
        for (uint32_t i = 0; i < frame->location_count; i++)
            functions[frame->locations[i].function] |= frames[frame - profile->frames.items];
    return functions;
}

struct authorship authorship_of_stacks(const struct profile *profile, bool *is_present)
{
    const struct function *functions = profile->functions.items;
    struct authorship authorship = {.by_function =
                                        allocate(profile->functions.count, sizeof(enum author))};
    AUTO_FREE bool *has_run = NULL;
    bool has_launcher = false;
    for (function_id id = 1; id < profile->functions.count; id++) {
        enum author author = authorship.by_function[id] = author_of(profile, &functions[id]);
        authorship.seeks_package = authorship.seeks_package || is_installed_python(&functions[id]);
        if (author != AUTHOR_OWN)
            continue;
        has_run = has_run ?: find_present(profile, is_present);
        *(is_launcher(&functions[id]) ? &has_launcher : &authorship.has_own) |= has_run[id];
    }
    authorship.seeks_package &= !authorship.has_own;
    authorship.has_own |= has_launcher;
    return authorship;
}

void authorship_seek_package(struct authorship *authorship, const struct profile *profile,
                             const uint64_t *weights)
{
    function_id entry_point = find_entry_point(profile, weights);
    if (entry_point)
        adopt_package(authorship, profile, entry_point);
}

struct authorship authorship_of(const struct profile *profile, const struct event_tally *event)
{
    AUTO_FREE bool *is_present = allocate(profile->stacks.count, sizeof *is_present);
    vector_for_each (entry, &event->entries)
        is_present[entry->stack] = true;
    struct authorship authorship = authorship_of_stacks(profile, is_present);
    if (!authorship.seeks_package)
        return authorship;
    AUTO_FREE function_id *entry_points = authorship_entry_points(profile);
    AUTO_FREE uint64_t *weights = allocate(profile->functions.count, sizeof *weights);
    vector_for_each (entry, &event->entries)
        weights[entry_points[entry->stack]] += entry->measures.weight;
    authorship_seek_package(&authorship, profile, weights);
    return authorship;
}

void authorship_free(struct authorship *authorship)
{
    free(authorship->by_function);
    free(authorship->package);
}

bool is_part_of_import(const struct function *function, enum author author, bool is_caller_part)
{
    return author == AUTHOR_IMPORTER ||
           (is_caller_part && author != AUTHOR_OWN && function->kind != CODE_PYTHON &&
            function_is_code(function));
}

bool is_worth_naming(const struct function *function)
{
    return !function->gap && !strstr(function->bare_name, "+0x");
}

#include "profile/package.h"

#include "base/system.h"
#include "profile/level.h"
#include "profile/python_paths.h"

const char *module_path_of(const struct profile *profile, const struct function *function)
{
    const char *path = function_origin(profile, function);
    return !*path && function->kind == CODE_KERNEL ? "[kernel]" : path;
}

const char *module_title(const char *path)
{
    struct python_path found = python_path_of(path);
    const char *name = base_name(path);
    if (!ends_with(name, ".py"))
        return name;
    if (found.place != PYTHON_ELSEWHERE)
        return found.module;
    if (name > path && (strcmp(name, "__init__.py") == 0 || strcmp(name, "__main__.py") == 0))
        for (name--; name > path && name[-1] != '/';)
            name--;
    return name;
}

/* What follows the last `mark`, or NULL. Packages can be installed inside packages. */
static const char *after_last(const char *path, const char *mark)
{
    const char *rest = NULL;
    for (const char *next = path; (next = strstr(next, mark)); next++)
        rest = next + strlen(mark);
    return rest;
}

static bool add_until(struct buffer *text, const char *start, const char *ends)
{
    if (start)
        buffer_add(text, start, strcspn(start, ends));
    return start;
}

/* An extension module, and a library that a wheel brings along, belong to the package too. */
static const char *python_module_of(const struct profile *profile, const struct function *function)
{
    const char *path = function_origin(profile, function);
    if (function->kind == CODE_PYTHON || is_python_extension(path))
        return python_module_in(profile, path);
    struct python_path found = python_path_of(path);
    return found.place == PYTHON_ELSEWHERE ? NULL : found.module;
}

static bool add_installed_for_node(struct buffer *text, const char *file)
{
    const char *name = after_last(file, "/node_modules/");
    if (name && *name == '@' && strchr(name, '/')) {
        size_t scope = strcspn(name, "/") + 1;
        buffer_add(text, name, scope);
        name += scope;
    }
    return add_until(text, name, "/");
}

static void add_folder(struct buffer *text, const char *file)
{
    const char *name = base_name(file);
    const char *folder = name > file ? name - 1 : name;
    while (folder > file && folder[-1] != '/')
        folder--;
    bool has_name = folder < name && *folder != '/' && *folder != '.';
    add_until(text, has_name ? folder : name, has_name ? "/" : ".");
}

/* "net/http.(*conn).serve". The arguments of a generic function can hold other paths. */
static void add_go_package(struct buffer *text, const char *name)
{
    const char *slash = memrchr(name, '/', strcspn(name, "[("));
    const char *last = slash ? slash : name;
    buffer_add(text, name, (size_t)(last - name) + strcspn(last, "."));
}

void describe_package(struct buffer *text, const struct profile *profile,
                      const struct function *function)
{
    const char *path = module_path_of(profile, function);
    const char *ending = strrchr(function->file, '.') ?: "";
    const char *name = function->bare_name;
    if (add_until(text, python_module_of(profile, function), "/.>") ||
        add_installed_for_node(text, function->file))
        return;
    if (function->synthetic == SYNTHETIC_COLLECTION)
        buffer_add_string(text, name);
    else if (function->kind == CODE_PYTHON)
        add_folder(text, path);
    else if (strcmp(ending, ".go") == 0)
        add_go_package(text, name);
    else if (strcmp(ending, ".rs") == 0 && *name != '<' && strstr(name, "::"))
        add_until(text, name, ":");
    else
        buffer_add_string(text, base_name(path));
}

bool is_in_python_package(const struct profile *profile, const struct function *function)
{
    const char *path = function_origin(profile, function);
    return python_path_of(path).place != PYTHON_ELSEWHERE || is_python_extension(path) ||
           function->synthetic == SYNTHETIC_COLLECTION ||
           (function->kind == CODE_PYTHON && *path && *path != '<');
}

bool profile_has_python(const struct profile *profile)
{
    vector_for_each (function, &profile->functions)
        if (function->kind == CODE_PYTHON)
            return true;
    return false;
}

bool is_python_library(const struct function *function)
{
    return function->kind == CODE_PYTHON &&
           python_path_of(function->file).place != PYTHON_ELSEWHERE;
}

bool is_standard_library(const struct profile *profile, const struct function *function)
{
    static const char *const of_dotnet[] = {"libcoreclr.", "libSystem."};
    const struct module *module = &profile->modules.items[function->module];
    if (function->kind == CODE_PYTHON)
        return python_path_of(function->file).place == PYTHON_STANDARD;
    if (function->kind == CODE_DOTNET)
        return starts_with(function->name, "System.");
    return role_is_machinery(function->role) || is_c_library(module->name) ||
           starts_with(function->name, "std::") ||
           (starts_with(function->name, "__") && !starts_with(function->name, "__main__.")) ||
           starts_with_any(module->name, of_dotnet, COUNT_OF(of_dotnet)) ||
           strstr(module->path, "/lib-dynload/");
}

#include "profile/package.h"

#include "base/system.h"
#include "profile/level.h"

const char *module_path_of(const struct profile *profile, const struct function *function)
{
    const char *path = function_origin(profile, function);
    return !*path && function->kind == CODE_KERNEL ? "[kernel]" : path;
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

static const char *after_python_library(const char *path)
{
    return after_last(path, "/lib/python3") ?: after_last(path, "/lib64/python3");
}

/* An extension module, and a library that a wheel brings along, belong to the package too. */
static bool add_installed_for_python(struct buffer *text, const char *path)
{
    const char *version = after_python_library(path);
    const char *standard = version && strchr(version, '/') ? strchr(version, '/') + 1 : NULL;
    return add_until(text, after_last(path, "/site-packages/"), "/.") ||
           add_until(text, after_last(path, "/dist-packages/"), "/.") ||
           add_until(text, after_last(path, "/lib-dynload/"), "/.") ||
           add_until(text, after_last(path, "<frozen "), ".>") || add_until(text, standard, "/.");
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
    if (add_installed_for_python(text, path) || add_installed_for_node(text, function->file))
        return;
    if (function->kind == CODE_PYTHON)
        add_folder(text, path);
    else if (strcmp(ending, ".go") == 0)
        add_go_package(text, name);
    else if (strcmp(ending, ".rs") == 0 && *name != '<' && strstr(name, "::"))
        add_until(text, name, ":");
    else
        buffer_add_string(text, base_name(path));
}

bool is_python_library(const struct function *function)
{
    return function->kind == CODE_PYTHON &&
           (starts_with(function->file, "<frozen ") || after_python_library(function->file));
}

bool is_standard_library(const struct profile *profile, const struct function *function)
{
    static const char *const of_dotnet[] = {"libcoreclr.", "libSystem."};
    const struct module *module = &profile->modules.items[function->module];
    if (function->kind == CODE_PYTHON)
        return after_python_library(function->file) && !strstr(function->file, "-packages/");
    if (function->kind == CODE_DOTNET)
        return starts_with(function->name, "System.");
    return role_is_machinery(function->role) || is_c_library(module->name) ||
           starts_with(function->name, "std::") || starts_with(function->name, "__") ||
           starts_with_any(module->name, of_dotnet, COUNT_OF(of_dotnet)) ||
           strstr(module->path, "/lib-dynload/");
}

#include "resolve/offline/stripped_hint.h"

#include "base/system.h"
#include "base/text.h"
#include "profile/unnamed.h"
#include "runtimes/image.h"
#include "symbols/elf/debug_file.h"
#include "symbols/elf/sections.h"

#include <glob.h>

/* It passes requests on to the servers of the large distributions. */
#define FEDERATING_SERVER "https://debuginfod.elfutils.org/"
#define PACKAGE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-._"
#define NOTEWORTHY_PERCENT 5.0

enum {
    NOTEWORTHY_SAMPLES = 20
};

/* The kernel's time, and a wait, count for the code that has asked for it. */
static const struct function *innermost_user_function(const struct profile *profile, stack_id stack)
{
    for (; stack; stack = profile->stacks.items[stack].caller) {
        const struct function *function =
            function_of_frame(profile, profile->stacks.items[stack].frame);
        if (function->kind != CODE_KERNEL && !function->synthetic)
            return function;
    }
    return &profile->functions.items[0];
}

/* An interpreter is shown by its own frames. Other notes tell of files that could not be read. */
static bool lacks_symbol(const struct profile *profile, const struct function *function)
{
    const struct module *module = &profile->modules.items[function->module];
    return function->kind == CODE_NATIVE && !role_is_machinery(function->role) &&
           module->path[0] == '/' && module->variant != VARIANT_UNREADABLE &&
           address_in_name(function->bare_name);
}

static const struct module *find_worst(const struct totals *totals, double *percent)
{
    const struct profile *profile = totals->profile;
    AUTO_FREE struct measures *unnamed = allocate(profile->modules.count, sizeof *unnamed);
    module_id worst = 0;
    vector_for_each (entry, &totals->event->entries) {
        const struct function *function = innermost_user_function(profile, entry->stack);
        if (!lacks_symbol(profile, function))
            continue;
        unnamed[function->module].weight += entry->measures.weight;
        unnamed[function->module].samples += entry->measures.samples;
        if (unnamed[function->module].weight > unnamed[worst].weight)
            worst = function->module;
    }
    *percent = percent_of(unnamed[worst].weight, totals->event->measures.weight);
    bool has_enough =
        !totals->event->measures.samples || unnamed[worst].samples >= NOTEWORTHY_SAMPLES;
    return *percent >= NOTEWORTHY_PERCENT && has_enough ? &profile->modules.items[worst] : NULL;
}

static bool has_line(const struct buffer *text, const char *path)
{
    AUTO_FREE char *line = format_string("\n%s\n", path);
    return text->size && memmem(text->bytes, text->size, line, strlen(line));
}

/* dpkg has a list of files for each package. Some have /lib for what is in /usr/lib. */
static char *find_debian_package(const char *path, const char *prefix, size_t prefix_size)
{
    AUTO_FREE char *pattern =
        format_string("/var/lib/dpkg/info/%.*s*.list", (int)prefix_size, prefix);
    CLEANUP(globfree) glob_t lists = {0};
    glob(pattern, GLOB_NOSORT, NULL, &lists);
    for (size_t i = 0; i < lists.gl_pathc; i++) {
        CLEANUP(buffer_free) struct buffer files = {0};
        read_file(lists.gl_pathv[i], &files);
        if (!has_line(&files, path) &&
            !(starts_with(path, "/usr/") && has_line(&files, path + strlen("/usr"))))
            continue;
        const char *name = base_name(lists.gl_pathv[i]);
        size_t length = min_u64(strcspn(name, ":"), strlen(name) - strlen(".list"));
        return format_string("%.*s", (int)length, name);
    }
    return NULL;
}

/* All lists together take long to read, and most packages are named after their file. */
static char *debian_package_of(const char *path)
{
    const char *name = base_name(path);
    const char *end = strstr(name, ".so") ?: name + strspn(name, PACKAGE_CHARACTERS);
    return find_debian_package(path, name, (size_t)(end - name))
               ?: find_debian_package(path, "", 0);
}

/* From the JSON of its .note.package, as Fedora and its kin write that. */
static char *rpm_package_of(const struct binary *binary)
{
    static const char key[] = "\"name\":\"";
    CLEANUP(elf_end_indirect) Elf *elf = elf_open(binary->descriptor);
    struct cursor note = section_bytes(section_named(elf, ".note.package"));
    cursor_bytes(&note, 3 * sizeof(uint32_t) + sizeof "FDO");
    const char *json = cursor_string(&note);
    const char *name = strstr(json, "\"type\":\"rpm\"") ? strstr(json, key) : NULL;
    size_t length = name ? strspn(name += strlen(key), PACKAGE_CHARACTERS) : 0;
    return length ? format_string("%.*s", (int)length, name) : NULL;
}

static void add_debian_advice(struct buffer *text, const char *package)
{
    const char *python = strstr(package, "python3.");
    if (strcmp(package, "libc6") == 0)
        buffer_add_string(text, "Install libc6-dbg");
    else if (python)
        buffer_printf(text, "Install %.*s-dbg", (int)strcspn(python, "-"), python);
    else
        buffer_printf(text, "Install %s-dbgsym from the distribution's debug archive", package);
}

/* A distribution names its server in a file, which only a login shell turns into the variable. */
static void add_server_advice(struct buffer *text)
{
    CLEANUP(globfree) glob_t settings = {0};
    CLEANUP(buffer_free) struct buffer servers = {0};
    if (glob("/etc/debuginfod/*.urls", 0, NULL, &settings) == 0)
        read_file(settings.gl_pathv[0], &servers);
    const char *server = strstr(buffer_text(&servers), "http") ?: FEDERATING_SERVER;
    buffer_printf(text, ", or set DEBUGINFOD_URLS=%.*s%s", (int)strcspn(server, " \r\n"), server,
                  getenv("SUDO_USER") ? " after sudo" : "");
}

/* Only the very same build on this machine tells which package the file is from. */
static void add_advice(struct buffer *text, const struct module *module)
{
    static const char *const system_folders[] = {"/usr/lib", "/usr/bin/", "/usr/sbin/",
                                                 "/lib",     "/bin/",     "/sbin/"};
    if (strstr(module->path, "/Microsoft.NETCore.App/")) {
        buffer_add_string(text,
                          "`dotnet-symbol --symbols` fetches its debug file. Put that beside it");
        return;
    }
    struct root *root = root_of_folder("/");
    struct binary *binary = binary_open(root, module->path);
    bool is_here = binary && strcmp(binary->build_id, module->build_id) == 0;
    bool is_in_system = starts_with_any(module->path, system_folders, COUNT_OF(system_folders));
    AUTO_FREE char *rpm = is_here ? rpm_package_of(binary) : NULL;
    AUTO_FREE char *deb = is_here && is_in_system && !rpm ? debian_package_of(module->path) : NULL;
    binary_release(binary);
    root_release(root);
    if (rpm)
        buffer_printf(text, "Run `dnf debuginfo-install %s`", rpm);
    else if (deb)
        add_debian_advice(text, deb);
    else if (is_in_system)
        buffer_add_string(text, "Install the debug symbols of its package");
    else
        buffer_add_string(
            text, *module->build_id
                      ? "Use a build that is not stripped, put its debug file under " DEBUG_FOLDER
                      : "Use a build that is not stripped");
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (*module->build_id && !STACKWELL_STATIC && !(servers && *servers))
        add_server_advice(text);
}

remark_list remarks_with_hint(const struct totals *totals)
{
    /* Several outputs and events ask about the same file, and dpkg's lists are large. */
    static struct buffer subject;
    static struct buffer advice;
    remark_list remarks = totals_remarks(totals);
    double percent;
    const struct module *module = find_worst(totals, &percent);
    if (!module)
        return remarks;
    AUTO_FREE char *key = format_string("%s %s", module->build_id, module->path);
    if (strcmp(key, buffer_text(&subject)) != 0) {
        subject.size = advice.size = 0;
        buffer_add_string(&subject, key);
        add_advice(&advice, module);
    }
    vector_push(&remarks,
                format_string("%.0f%% of the total is in code of %s that has no symbols. %s. Then "
                              "record again%s.",
                              percent, module->name, buffer_text(&advice),
                              *module->build_id ? ", or report with --symfs /" : ""));
    return remarks;
}

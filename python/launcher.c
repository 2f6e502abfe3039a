/*
 * The `stackwell` command of the wheel: it becomes the program inside the installed package.
 * A Python script in its place would change the signal dispositions and the locale variables that
 * the profiled command inherits.
 */
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define METADATA "stackwell-" STACKWELL_VERSION ".dist-info"
#define PROGRAM "stackwell/native/bin/stackwell"

/*
 * Where packages are, seen from above bin: in an environment, a system or ~/.local; after
 * `pip install --target`; and in the home scheme.
 */
static const char *const package_folders[] = {"lib*/python3*/*-packages", ".", "lib*/python"};

/* The folder above this file's, as a pattern that matches only itself. */
static bool find_prefix(char pattern[2 * PATH_MAX])
{
    char path[PATH_MAX] = "";
    if (readlink("/proc/self/exe", path, sizeof path - 1) < 0)
        return false;
    for (int level = 0; level < 2 && strrchr(path, '/'); level++)
        *strrchr(path, '/') = '\0';
    for (const char *next = path; *next; next++) {
        if (strchr("*?[\\", *next))
            *pattern++ = '\\';
        *pattern++ = *next;
    }
    *pattern = '\0';
    return true;
}

/* Several Pythons can share a prefix, so it looks for the package of this very version. */
static bool find_program(const char *prefix, const char *folder, char program[PATH_MAX])
{
    char pattern[3 * PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/%s/" METADATA, prefix, folder);
    glob_t matches = {0};
    bool found = glob(pattern, 0, NULL, &matches) == 0;
    if (found) {
        const char *metadata = matches.gl_pathv[0];
        int length = (int)(strlen(metadata) - strlen(METADATA));
        found = snprintf(program, PATH_MAX, "%.*s" PROGRAM, length, metadata) < PATH_MAX;
    }
    globfree(&matches);
    return found;
}

int main(int count, char **arguments)
{
    (void)count;
    char prefix[2 * PATH_MAX];
    if (!find_prefix(prefix)) {
        fputs("stackwell: /proc is missing\n  Mount it: mount -t proc proc /proc\n", stderr);
        return 1;
    }
    for (size_t i = 0; i < sizeof package_folders / sizeof *package_folders; i++) {
        char program[PATH_MAX];
        if (!find_program(prefix, package_folders[i], program))
            continue;
        execv(program, arguments);
        fprintf(stderr, "stackwell: cannot run %s: %s\n  Install the package again.\n", program,
                strerror(errno));
        return 1;
    }
    fputs("stackwell: cannot find the Python package that this command belongs to\n"
          "  Link to the command instead of copying it, or run `python -m stackwell`.\n",
          stderr);
    return 1;
}

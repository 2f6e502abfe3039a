#include "sources/target/program.h"

#include "base/system.h"
#include "process/binary.h"
#include "runtimes/runtime.h"
#include "unwind/architecture.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    SCRIPT_DEPTH_MAX = 4,
    FIRST_LINE_SIZE = 256,
};

static bool is_runnable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *program_path(const char *name)
{
    if (strchr(name, '/'))
        return is_runnable(name) ? copy_string(name) : NULL;
    const char *variable = getenv("PATH");
    AUTO_FREE char *folders = copy_string(variable ? variable : "/bin:/usr/bin");
    char *rest = folders;
    for (const char *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = format_string("%s/%s", *folder ? folder : ".", name);
        if (is_runnable(path))
            return TAKE(path);
    }
    return NULL;
}

/* What the #! line names, or NULL. The caller frees it. */
static char *interpreter_of(const char *path)
{
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    char line[FIRST_LINE_SIZE] = "";
    if (read(file, line, sizeof line - 1) < 2 || !starts_with(line, "#!"))
        return NULL;
    const char *name = line + 2 + strspn(line + 2, " \t");
    return format_string("%.*s", (int)strcspn(name, " \t\r\n"), name);
}

static bool gains_privileges(const char *path)
{
    struct stat status;
    struct statvfs system;
    if (stat(path, &status) != 0 || statvfs(path, &system) != 0 || system.f_flag & ST_NOSUID)
        return false;
    return (status.st_mode & S_ISUID && status.st_uid != getuid()) ||
           (status.st_mode & S_ISGID && status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

static enum program_kind kind_of_elf(const char *path)
{
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    CLEANUP(elf_end_indirect) Elf *elf = file >= 0 ? elf_open(file) : NULL;
    GElf_Ehdr header;
    if (!elf || !gelf_getehdr(elf, &header))
        return PROGRAM_ORDINARY;
    if (header.e_machine != architecture_of_host()->machine)
        return PROGRAM_FOREIGN;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP)
            return PROGRAM_ORDINARY;
    /* The loader has no loader either, and honours a preload when it is run by hand. */
    return starts_with(base_name(path), "ld-") ? PROGRAM_ORDINARY : PROGRAM_STATIC;
}

enum program_kind program_kind_of(const char *name)
{
    AUTO_FREE char *path = program_path(name);
    for (int depth = 0; path && depth < SCRIPT_DEPTH_MAX; depth++) {
        AUTO_FREE char *interpreter = interpreter_of(path);
        if (!interpreter)
            return gains_privileges(path) ? PROGRAM_PRIVILEGED : kind_of_elf(path);
        free(path);
        path = is_runnable(interpreter) ? TAKE(interpreter) : NULL;
    }
    return PROGRAM_ORDINARY;
}

bool command_may_run_interpreter(char *const *command)
{
    AUTO_FREE char *path = program_path(command[0]);
    for (char *const *word = command; *word; word++)
        /* A program is no interpreter for lying in ~/python-work. A shell's script has blanks. */
        if (word_suggests_interpreter(word > command && strchr(*word, ' ') ? *word
                                                                           : base_name(*word)))
            return true;
    AUTO_FREE char *interpreter = path ? interpreter_of(path) : NULL;
    return interpreter || (path && program_suggests_interpreter(path));
}

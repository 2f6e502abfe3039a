#include "runtimes/jit/preparation.h"

#include "base/system.h"
#include "runtimes/jit/process.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    SCRIPT_SIZE_MAX = 16384,
    /* As /tmp, for a command that changes its user, but only we can list it. */
    FOLDER_MODE = 01733,
};

static void read_script(const char *path, bool needs_first_line, struct buffer *script)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    char text[SCRIPT_SIZE_MAX + 1] = "";
    if (read(file, text, SCRIPT_SIZE_MAX) > 0 && (!needs_first_line || starts_with(text, "#!")))
        buffer_add_string(script, text);
}

void preparation_init(struct preparation *preparation, char *const *command, const char *program)
{
    char *real = program ? realpath(program, NULL) : NULL;
    *preparation = (struct preparation){.program = real ? real : copy_string("")};
    for (char *const *word = command; *word; word++)
        vector_push(&preparation->arguments, *word);
    vector_push(&preparation->arguments, NULL);
    read_script(preparation->program, true, &preparation->script);
    if (!preparation->script.size && command[0] && command[1] && ends_with(command[0], "sh"))
        read_script(command[1], false, &preparation->script);
    buffer_text(&preparation->script);
    for (size_t i = 0; runtimes[i]; i++)
        if (runtimes[i]->prepare)
            runtimes[i]->prepare(preparation);
}

void preparation_watch(struct preparation *preparation, int32_t pid)
{
    preparation->leftovers.pid = pid;
    leftovers_watch(&preparation->leftovers);
}

void preparation_free(struct preparation *preparation)
{
    leftovers_remove(&preparation->leftovers);
    free(preparation->folder);
    free(preparation->program);
    buffer_free(&preparation->script);
    buffer_free(&preparation->variables);
    vector_free(&preparation->arguments);
}

bool preparation_mentions(const struct preparation *preparation, const char *text)
{
    for (char *const *word = preparation->arguments.items; *word; word++)
        if (strstr(*word, text))
            return true;
    return false;
}

void preparation_set(struct preparation *preparation, const char *name, const char *value)
{
    buffer_printf(&preparation->variables, "%s=%s%c", name, value, '\0');
}

void preparation_insert(struct preparation *preparation, const char *option)
{
    vector_push(&preparation->arguments, NULL);
    char **words = preparation->arguments.items;
    memmove(words + 2, words + 1, (preparation->arguments.count - 2) * sizeof *words);
    words[1] = (char *)option;
}

bool preparation_make_folder(struct preparation *preparation)
{
    const char *const places[] = {"/tmp", getenv("TMPDIR"), "/var/tmp", "/dev/shm"};
    for (size_t i = 0; i < COUNT_OF(places) && !preparation->folder; i++) {
        struct statvfs system;
        if (!places[i] || places[i][0] != '/' || statvfs(places[i], &system) != 0 ||
            system.f_flag & ST_NOEXEC)
            continue;
        AUTO_FREE char *path = format_string("%s/stackwell-jit-XXXXXX", places[i]);
        if (mkdtemp(path)) {
            chmod(path, FOLDER_MODE);
            preparation->leftovers.folder = preparation->folder = TAKE(path);
        }
    }
    return preparation->folder;
}

bool preparation_add_file(const struct preparation *preparation, const char *name, const char *text)
{
    const mode_t readable = 0644;
    AUTO_FREE char *path = format_string("%s/%s", preparation->folder, name);
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, readable);
    return file >= 0 && fchmod(file, readable) == 0 && write_all(file, text, strlen(text));
}

/* Node aborts if it cannot, and Java prints a warning among the program's output. */
bool preparation_expect_perf_map(struct preparation *preparation)
{
    return preparation->leftovers.has_perf_map = access(USUAL_LIST_FOLDER, W_OK) == 0;
}

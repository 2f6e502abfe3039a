#include "sources/probes/target_files.h"

#include "base/system.h"
#include "base/text.h"
#include "sources/target/launch.h"
#include "sources/target/program.h"

#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

enum {
    LISTING_SIZE_MAX = 1 << 20
};

/* They run the first of their arguments that is a program. */
static const char *const wrappers[] = {"chrt",    "env",     "ionice", "nice",
                                       "nohup",   "numactl", "setsid", "stdbuf",
                                       "taskset", "timeout", "time",   "setarch"};

void target_files_free(target_file_list *files)
{
    vector_for_each (file, files)
        mapped_file_free(&file->mapped);
    vector_free(files);
}

bool is_system_library(const struct binary *binary)
{
    static const char *const folders[] = {"/lib", "/usr/lib", "/usr/local/lib"};
    return starts_with_any(binary->path, folders, COUNT_OF(folders)) &&
           strstr(base_name(binary->path), ".so");
}

bool target_files_add_path(target_file_list *files, const char *path, int32_t pid)
{
    AUTO_FREE char *whole = realpath(path, NULL);
    struct root *root = root_of_folder("/");
    struct binary *binary = whole ? binary_open(root, whole) : NULL;
    root_release(root);
    if (binary)
        vector_push(files, (struct target_file){{binary, mapped_file_fingerprint(binary),
                                                 binary_retain(binary), false},
                                                pid,
                                                false});
    return binary;
}

/* NULL for a static program. The caller frees it. */
static char *loader_of(const struct binary *program)
{
    CLEANUP(elf_end_indirect) Elf *elf = elf_open(program->descriptor);
    GElf_Phdr segment;
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
        struct cursor name = binary_bytes_at(program, elf, segment.p_vaddr, segment.p_filesz);
        if (segment.p_type == PT_INTERP)
            return copy_string(cursor_string(&name));
    }
    return NULL;
}

static void redirect_output(void *descriptor)
{
    dup2(*(int *)descriptor, STDOUT_FILENO);
    dup2(*(int *)descriptor, STDERR_FILENO);
}

/* Only the loader knows where it will look. It runs no code of the program for this. */
static void add_libraries(target_file_list *files, const struct binary *program, int32_t pid)
{
    AUTO_FREE char *loader = loader_of(program);
    int ends[2];
    if (!loader || !starts_with(base_name(loader), "ld") || pipe2(ends, O_CLOEXEC) != 0)
        return;
    AUTO_CLOSE int reading = ends[0];
    CLEANUP(launch_free) struct launch launch = {.in_child = redirect_output, .context = &ends[1]};
    char *const command[] = {loader, "--list", program->path, NULL};
    struct error ignored;
    bool runs = launch_prepare(&launch, command, invoking_user(), &ignored) &&
                launch_release(&launch, &(struct buffer){0}, &ignored);
    close(ends[1]);
    CLEANUP(buffer_free) struct buffer listing = {0};
    if (runs)
        read_all(reading, LISTING_SIZE_MAX, &listing);
    close_indirect(&reading);
    while (runs && !launch_has_ended(&launch))
        usleep(100);
    AUTO_FREE line_texts lines = split_lines(buffer_text(&listing));
    vector_for_each (line, &lines) {
        char *arrow = strstr(*line, " => ");
        char *address = strrchr(*line, '(');
        if (!address || address == *line || (arrow && arrow > address))
            continue;
        address[-1] = '\0';
        const char *path = arrow ? arrow + strlen(" => ") : *line + strspn(*line, "\t ");
        if (strchr(path, '/'))
            target_files_add_path(files, path, pid);
    }
}

static void add_command(target_file_list *files, char *const *command, int32_t pid)
{
    for (char *const *word = command; *word; word++) {
        AUTO_FREE char *path = program_path(*word);
        if (!path && word != command)
            continue;
        if (path && equals_any(base_name(path), wrappers, COUNT_OF(wrappers)) && word[1])
            continue;
        if (path && target_files_add_path(files, path, pid)) {
            vector_last(files)->is_program = true;
            add_libraries(files, vector_last(files)->mapped.binary, pid);
        }
        return;
    }
}

static void add_process(target_file_list *files, struct map *seen, int32_t pid)
{
    CLEANUP(mapping_list_free) struct mapping_list list = {0};
    procfs_read_mappings(pid, procfs_live_thread(pid), &list);
    struct root *root = NULL;
    vector_for_each (mapping, &list.mappings) {
        if (mapping_is_anonymous(mapping->path) ||
            map_insert(seen, mapping_digest(mapping))->number++)
            continue;
        struct mapped_file file =
            mapped_file_open(mapping, clock_nanoseconds(CLOCK_REALTIME), &root);
        if (file.binary && file.original)
            vector_push(files, (struct target_file){file, pid, false});
        else
            mapped_file_free(&file);
    }
    root_release(root);
}

target_file_list target_files_of(const struct source_request *request)
{
    target_file_list files = {0};
    const struct target *target = request->target;
    if (target->kind == TARGET_COMMAND) {
        add_command(&files, request->command, *target->pids.ids.items);
    } else if (target->kind != TARGET_MACHINE) {
        CLEANUP(id_list_free) struct id_list pids = {0};
        CLEANUP(map_free) struct map seen = {0};
        target_list_processes(target, &pids);
        vector_for_each (pid, &pids.ids)
            add_process(&files, &seen, *pid);
    }
    return files;
}

#include "runtimes/node/launch.h"

#include "base/system.h"
#include "runtimes/jit/preparation.h"
#include "runtimes/jit/process.h"

#include <unistd.h>

#define PRELOAD_NAME "stackwell.cjs"

/* The assembler reads agent/node/preload.js. CMakeLists.txt says where that is. */
__asm__(".pushsection .rodata\nnode_preload:\n.incbin \"" PRELOAD_FILE "\"\n.byte 0\n.popsection");
extern const char node_preload[] __attribute__((visibility("hidden")));

bool is_node_program(const char *path)
{
    return strcmp(base_name(path), "node") == 0 || strcmp(base_name(path), "nodejs") == 0;
}

static bool is_node_script(const char *script)
{
    AUTO_FREE char *line = format_string("%.*s", (int)strcspn(script, "\n"), script);
    char *rest = NULL;
    for (char *word = strtok_r(line, " \t\r", &rest); word; word = strtok_r(NULL, " \t\r", &rest))
        if (is_node_program(word))
            return starts_with(script, "#!");
    return false;
}

/* The user wants V8's files, or has Node refuse to load ours. */
static bool has_conflict(const struct preparation *preparation, const char *options)
{
    static const char *const conflicts[] = {"perf-basic-prof", "perf-prof",    "--prof",
                                            "--log",           "--permission", "--experimental-p"};
    for (size_t i = 0; i < COUNT_OF(conflicts); i++)
        if (preparation_mentions(preparation, conflicts[i]) ||
            (options && strstr(options, conflicts[i])))
            return true;
    return false;
}

/* In the environment, since a worker that is handed the arguments refuses options of V8. */
bool node_prepare(struct preparation *preparation)
{
    const char *own = getenv("NODE_OPTIONS");
    if (!(is_node_program(preparation->program) || is_node_script(preparation->script.bytes)) ||
        has_conflict(preparation, own) || !preparation_make_folder(preparation) ||
        !starts_with(preparation->folder, USUAL_LIST_FOLDER "/") ||
        !preparation_add_file(preparation, PRELOAD_NAME, node_preload) ||
        !preparation_add_file(preparation, RECORDING_MARK, ""))
        return false;
    /* The script knows its options by its own path, which Node gives it without links. */
    AUTO_FREE char *folder = realpath(preparation->folder, NULL);
    if (!folder || strpbrk(folder, " \"\\") || !preparation_expect_perf_map(preparation))
        return false;
    AUTO_FREE char *options =
        format_string(NODE_LISTING_OPTIONS " --require %s/" PRELOAD_NAME "%s%s", folder,
                      own ? " " : "", own ? own : "");
    preparation_set(preparation, "NODE_OPTIONS", options);
    return true;
}

/* The state is the working folder. `node --test` and `node --watch` do not run our script. */
void node_join(struct jit_process *process)
{
    const struct process_facts *facts = &process->facts;
    const char *options = process_facts_variable(facts, "NODE_OPTIONS");
    if (!preparation_covers(process->settings->preparation, process->runtime) ||
        (facts->environment.size && !(options && strstr(options, PRELOAD_NAME))))
        return;
    process->removes_lists = facts->environment.size;
    process->state = root_of_working_folder(process->pid) ?: root_of_folder(".");
}

static void remove_logs(const struct jit_process *process)
{
    AUTO_FREE char *pattern = format_string("isolate-0x*-%d-v8.log", process->facts.own_pid);
    if (process->removes_lists)
        root_remove_matching(process->state, pattern);
}

/* The script moves the map into our folder. The log is made before the map. */
void node_refresh(struct jit_process *process)
{
    if (!process->state || process->map)
        return;
    const char *ours = process->settings->preparation->folder;
    AUTO_FREE char *moved = perf_map_path(ours, process->facts.own_pid);
    if (access(moved, F_OK) == 0) {
        free(process->folder);
        process->folder = copy_string(ours);
    }
    remove_logs(process);
}

void node_leave(struct jit_process *process)
{
    if (!process->state)
        return;
    remove_logs(process);
    root_release(process->state);
}

/* Node.js's row in the table of runtimes. All but the preparation holds for any user of V8. */
#include "base/system.h"
#include "runtimes/jit/preparation.h"
#include "runtimes/jit/process.h"
#include "runtimes/node/names.h"

#include <unistd.h>

#define NODE_LISTING_OPTIONS "--perf-basic-prof --interpreted-frames-native-stack"
#define PRELOAD_NAME "stackwell.cjs"

enum {
    PROLOGUE_SIZE_MAX = 64
};

/* The assembler reads agent/node/preload.js. CMakeLists.txt says where that is. */
__asm__(".pushsection .rodata\nnode_preload:\n.incbin \"" PRELOAD_FILE "\"\n.byte 0\n.popsection");
extern const char node_preload[] __attribute__((visibility("hidden")));

static bool is_node_program(const char *path)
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

/*
 * Has a Node that we start write its perf map, and leave no trace of that. The options go into the
 * environment, since a worker that is handed the arguments refuses those of V8.
 */
static void prepare(struct preparation *preparation)
{
    const char *own = getenv("NODE_OPTIONS");
    if (!(is_node_program(preparation->program) || is_node_script(preparation->script.bytes)) ||
        has_conflict(preparation, own) || !preparation_make_folder(preparation) ||
        !starts_with(preparation->folder, USUAL_LIST_FOLDER "/") ||
        !preparation_add_file(preparation, PRELOAD_NAME, node_preload) ||
        !preparation_add_file(preparation, RECORDING_MARK, ""))
        return;
    /* The script knows its options by its own path, which Node gives it without links. */
    AUTO_FREE char *folder = realpath(preparation->folder, NULL);
    if (!folder || strpbrk(folder, " \"\\") || !preparation_expect_perf_map(preparation))
        return;
    AUTO_FREE char *options =
        format_string(NODE_LISTING_OPTIONS " --require %s/" PRELOAD_NAME "%s%s", folder,
                      own ? " " : "", own ? own : "");
    preparation_set(preparation, "NODE_OPTIONS", options);
}

/* The state is the working folder. `node --test` and `node --watch` do not run our script. */
static void join(struct jit_process *process)
{
    const struct process_facts *facts = &process->facts;
    const char *options = process_facts_variable(facts, "NODE_OPTIONS");
    const struct preparation *ours = process->table->preparation;
    if (!ours || !ours->variables.size ||
        !memmem(ours->variables.bytes, ours->variables.size, PRELOAD_NAME, strlen(PRELOAD_NAME)) ||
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
static void refresh(struct jit_process *process)
{
    if (!process->state || process->map)
        return;
    const char *ours = process->table->preparation->folder;
    AUTO_FREE char *moved = perf_map_path(ours, process->facts.own_pid);
    if (access(moved, F_OK) == 0) {
        free(process->folder);
        process->folder = copy_string(ours);
    }
    remove_logs(process);
}

static void leave(struct jit_process *process)
{
    if (!process->state)
        return;
    remove_logs(process);
    root_release(process->state);
}

static bool is_mapped_by(const char *path)
{
    return is_node_program(path) || starts_with(base_name(path), "libnode.so");
}

/* Cuts off ":NUMBER" and returns it, or 0. */
static uint32_t cut_number(char *text)
{
    char *colon = strrchr(text, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return 0;
    *colon = '\0';
    return (uint32_t)strtoul(colon + 1, NULL, 10);
}

/* Both a name and a path may have spaces. */
static char *find_location(char *text)
{
    static const char *const beginnings[] = {" /", " file:", " node:"};
    for (size_t i = 0; i < COUNT_OF(beginnings); i++)
        if (strstr(text, beginnings[i]))
            return strstr(text, beginnings[i]);
    return strrchr(text, ' ');
}

/* "*name /path/file.js:LINE:COLUMN", where the first character tells the tier. */
static void read_function(const char *listed, struct jit_name *name)
{
    AUTO_FREE char *text = copy_string(listed + strspn(listed, "~^+*'"));
    char *space = find_location(text);
    char *file = space ? space + 1 : NULL;
    uint32_t last = file ? cut_number(file) : 0;
    if (!last) {
        buffer_add_string(&name->name, text);
        return;
    }
    uint32_t before = cut_number(file);
    *space = '\0';
    node_name_function(name, text, file, before ? before : last, before ? last : 0);
}

static bool read_name(const char *listed, struct jit_name *name)
{
    static const char *const tags[] = {
        "JS:", "LazyCompile:", "Function:", "Eval:", "Script:", "InterpretedFunction:"};
    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        if (starts_with(listed, tags[i])) {
            read_function(listed + strlen(tags[i]), name);
            return true;
        }
    }
    return false;
}

/* Baseline code has a builtin link its frame, so the first call is the exception. */
static bool calls_from_linked_frame(const struct jit_process *process, const struct step *step)
{
    (void)process;
    const struct jit_piece *piece = step->position->region.piece;
    bool is_javascript = piece->name.line;
    return is_javascript && step->position->registers.pc > piece->start + PROLOGUE_SIZE_MAX;
}

/*
 * V8's builtins are in the program, without unwind tables. They keep frame pointers, and make
 * return addresses of their own. Their jumps would mislead the inference of rules.
 */
static void correct_step(const struct step *step, struct step_plan *plan)
{
    const struct position *position = step->position;
    if (position->site) {
        plan->count = 0;
        if (position->site->kind == SITE_INFERRED)
            step_plan_add(plan, STEP_BY_TABLE);
        step_plan_add(plan, STEP_BY_FRAME_POINTER);
    }
    plan->is_trusted = plan->count == 1;
}

const struct runtime node_runtime = {
    .name = "Node.js",
    .kind = CODE_JIT,
    .is_mapped_by = is_mapped_by,
    .prepare = prepare,
    .join = join,
    .refresh = refresh,
    .leave = leave,
    .read_name = read_name,
    .calls_from_linked_frame = calls_from_linked_frame,
    .correct_step = correct_step,
    .remedy = "Start it with NODE_OPTIONS='" NODE_LISTING_OPTIONS "'.",
    .keeps_printed_names = true,
    .has_code_in_files = true,
};

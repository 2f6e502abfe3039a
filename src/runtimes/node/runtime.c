/* Node.js's row in the table of runtimes. All but the preparation holds for any user of V8. */
#include "base/system.h"
#include "runtimes/jit_process.h"
#include "runtimes/preparation.h"

#define OPTIONS "--perf-basic-prof --interpreted-frames-native-stack"

static bool is_node(const char *path)
{
    return strcmp(base_name(path), "node") == 0 || strcmp(base_name(path), "nodejs") == 0;
}

static bool is_mapped_by(const char *path)
{
    return is_node(path) || starts_with(base_name(path), "libnode.so");
}

static bool is_node_script(const char *script)
{
    AUTO_FREE char *line = format_string("%.*s", (int)strcspn(script, "\n"), script);
    char *rest = NULL;
    for (char *word = strtok_r(line, " \t\r", &rest); word; word = strtok_r(NULL, " \t\r", &rest))
        if (is_node(word))
            return starts_with(script, "#!");
    return false;
}

/* In the environment, since a worker that is handed the arguments refuses options of V8. */
static bool prepare(struct preparation *preparation)
{
    const char *own = getenv("NODE_OPTIONS");
    if (!(is_node(preparation->program) || is_node_script(preparation->script.bytes)) ||
        preparation_mentions(preparation, "perf-basic-prof") ||
        preparation_mentions(preparation, "perf-prof") ||
        preparation_mentions(preparation, "--prof") || preparation_mentions(preparation, "--log") ||
        (own && strstr(own, "perf-")))
        return false;
    AUTO_FREE char *options = format_string(OPTIONS "%s%s", own ? " " : "", own ? own : "");
    preparation_set(preparation, "NODE_OPTIONS", options);
    return true;
}

/* With a perf map, V8 also starts a log in the working folder, and no permitted option stops it. */
struct logs {
    struct root *folder;
    bool were_removed;
};

static void join(struct jit_process *process)
{
    const struct process_facts *facts = &process->facts;
    const char *options = process_facts_variable(facts, "NODE_OPTIONS");
    process->removes_lists =
        preparation_covers(process->settings->preparation, &node_runtime) &&
        (!options || strstr(options, OPTIONS)) && !process_facts_mention(facts, "--perf-") &&
        !process_facts_mention(facts, "--prof") && !process_facts_mention(facts, "--log");
    if (!process->removes_lists)
        return;
    struct logs *logs = process->state = allocate(1, sizeof *logs);
    logs->folder = root_of_working_folder(process->pid);
    if (!logs->folder)
        logs->folder = root_of_folder(".");
}

static void remove_logs(const struct jit_process *process, const struct logs *logs)
{
    AUTO_FREE char *pattern = format_string("isolate-0x*-%d-v8.log", process->facts.own_pid);
    if (logs->folder)
        root_remove_matching(logs->folder, pattern);
}

/* The log is made before the map. */
static void refresh(struct jit_process *process)
{
    struct logs *logs = process->state;
    if (logs && !logs->were_removed) {
        remove_logs(process, logs);
        logs->were_removed = process->map;
    }
}

/* Each worker has a log of its own. */
static void leave(struct jit_process *process)
{
    struct logs *logs = process->state;
    if (!logs)
        return;
    remove_logs(process, logs);
    root_release(logs->folder);
    free(logs);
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
    if (last) {
        uint32_t before = cut_number(file);
        name->line = before ? before : last;
        if (before)
            buffer_printf(&name->variant, ":%u", last);
        *space = '\0';
        buffer_add_string(&name->file,
                          starts_with(file, "file://") ? file + strlen("file://") : file);
    }
    if (last && !*text)
        buffer_printf(&name->name, "anonymous@%s:%u", base_name(file), name->line);
    else
        buffer_add_string(&name->name, text);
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
    .correct_step = correct_step,
    .remedy = "Start it with NODE_OPTIONS='" OPTIONS "'.",
    .has_code_in_files = true,
};

/* Node.js's row in the table of runtimes. All but the preparation holds for any user of V8. */
#include "base/system.h"
#include "runtimes/node/launch.h"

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
    .prepare = node_prepare,
    .join = node_join,
    .refresh = node_refresh,
    .leave = node_leave,
    .read_name = read_name,
    .correct_step = correct_step,
    .remedy = "Start it with NODE_OPTIONS='" NODE_LISTING_OPTIONS "'.",
    .keeps_printed_names = true,
    .has_code_in_files = true,
};

/* The row of HotSpot, the virtual machine of OpenJDK, in the table of runtimes. */
#include "base/system.h"
#include "runtimes/jit/preparation.h"
#include "runtimes/jit/process.h"

#define KEEP_FRAME_POINTER "-XX:+PreserveFramePointer"
#define UNLOCK "-XX:+UnlockDiagnosticVMOptions"
#define WRITE_MAP "-XX:+DumpPerfMapAtExit"
#define PASS_ON "-J"

enum {
    FIRST_VERSION_WITH_MAP = 17
};

static bool is_mapped_by(const char *path)
{
    return strcmp(base_name(path), "libjvm.so") == 0;
}

/* Programs beside `java` that pass an option on to their virtual machine if PASS_ON precedes it. */
static bool is_tool(const char *name)
{
    static const char *const tools[] = {"jar", "javac", "javadoc", "javap", "jdeps", "jlink"};
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (strcmp(name, tools[i]) == 0)
            return true;
    return false;
}

/* By the `release` file beside its folder. 0 unless it is HotSpot's. */
static long version_of(const char *program)
{
    AUTO_FREE char *path =
        format_string("%.*s../release", (int)(base_name(program) - program), program);
    CLEANUP(buffer_free) struct buffer release = {0};
    const char *label = "JAVA_VERSION=\"";
    const char *version = read_file(path, &release) ? strstr(buffer_text(&release), label) : NULL;
    return version && !strcasestr(release.bytes, "openj9")
               ? strtol(version + strlen(label), NULL, 10)
               : 0;
}

static const char *const variables[] = {"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"};

static bool is_chosen(const struct preparation *preparation, const char *option)
{
    const char *name = option + strlen("-XX:+");
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value && strstr(value, name))
            return true;
    }
    return preparation_mentions(preparation, name);
}

/* As an argument, since the virtual machine prints any options that it finds in its environment. */
static void insert_option(struct preparation *preparation, const char *for_tool)
{
    bool is_for_tool = is_tool(base_name(preparation->program));
    preparation_insert(preparation, for_tool + (is_for_tool ? 0 : strlen(PASS_ON)));
}

static void prepare(struct preparation *preparation)
{
    const char *name = base_name(preparation->program);
    if ((strcmp(name, "java") != 0 && !is_tool(name)) ||
        version_of(preparation->program) < FIRST_VERSION_WITH_MAP)
        return;
    if (!is_chosen(preparation, KEEP_FRAME_POINTER))
        insert_option(preparation, PASS_ON KEEP_FRAME_POINTER);
    /* An agent may write a map of its own, under the same name. */
    if (is_chosen(preparation, WRITE_MAP) || preparation_mentions(preparation, "-agentpath:") ||
        !preparation_expect_perf_map(preparation))
        return;
    insert_option(preparation, PASS_ON WRITE_MAP);
    insert_option(preparation, PASS_ON UNLOCK);
}

static void join(struct jit_process *process)
{
    const struct process_facts *facts = &process->facts;
    bool keeps_them = !facts->arguments.size || process_facts_mention(facts, KEEP_FRAME_POINTER);
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = process_facts_variable(facts, variables[i]);
        keeps_them |= value && strstr(value, KEEP_FRAME_POINTER);
    }
    process->may_omit_frame_pointers = !keeps_them;
}

/* "Ljava/util/List;" */
static void add_descriptor(struct buffer *name, const char *start, const char *end)
{
    for (const char *next = start + 1; next < end; next++)
        buffer_add_byte(name, *next == '/' ? '.' : *next);
}

/* Agents write "Lpackage/Class;method(I)V" or "Lpackage/Class;::method". */
static bool read_agent_name(const char *listed, struct jit_name *name)
{
    const char *end = strchr(listed, ';');
    if (listed[0] != 'L' || !end || memchr(listed, ' ', (size_t)(end - listed)))
        return false;
    add_descriptor(&name->name, listed, end);
    const char *method = end + 1 + strspn(end + 1, ":.");
    const char *rest = method + strcspn(method, "(-");
    buffer_printf(&name->name, ".%.*s", (int)(rest - method), method);
    buffer_add(&name->signature, rest, strcspn(rest, "-"));
    return true;
}

/* HotSpot writes "long package.Class.method(int)", with "/0xADDRESS" after a hidden class. */
static bool read_name(const char *listed, struct jit_name *name)
{
    name->is_interpreter = strcmp(listed, "Interpreter") == 0;
    if (name->is_interpreter)
        buffer_add_string(&name->name, listed);
    if (name->is_interpreter || read_agent_name(listed, name))
        return true;
    const char *start = strchr(listed, ' ');
    const char *end = start ? start + 1 + strcspn(start + 1, " (") : NULL;
    const char *dot = end ? memrchr(start, '.', (size_t)(end - start)) : NULL;
    if (!dot || *end != '(' || !ends_with(listed, ")"))
        return false;
    start++;
    const char *slash = memchr(start, '/', (size_t)(dot - start));
    buffer_add(&name->name, start, (size_t)((slash ? slash : dot) - start));
    buffer_add(&name->name, dot, (size_t)(end - dot));
    buffer_add_string(&name->signature, end);
    /* Each lambda has such a class, and only the address tells them apart. */
    if (slash) {
        const char *address = slash + 1 + strspn(slash + 1, "0x");
        buffer_printf(&name->variant, " (0x%.*s)", (int)(dot - address), address);
    }
    return true;
}

/* An interpreted frame grows into its caller's, whose stack pointer it keeps under its link. */
static void correct_step(const struct step *step, struct step_plan *plan)
{
    const struct position *position = step->position;
    if (position->region.piece && position->region.piece->name.is_interpreter)
        plan->stack_pointer_slot = step->architecture->word_size;
}

const struct runtime jvm_runtime = {
    .name = "Java",
    .kind = CODE_JIT,
    .is_mapped_by = is_mapped_by,
    .prepare = prepare,
    .join = join,
    .read_name = read_name,
    .correct_step = correct_step,
    .remedy = "Its map has only the code of one moment. Once it is warm, run `jcmd PID "
              "Compiler.perfmap` before the recording ends, and start it with " KEEP_FRAME_POINTER
              " for whole stacks.",
    .keeps_printed_names = true,
    .lists_late = true,
};

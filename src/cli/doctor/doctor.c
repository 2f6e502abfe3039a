/* stackwell doctor: tries each sampler and feature, and says how to unlock those that fail. */
#include "base/system.h"
#include "cli/command.h"
#include "cli/doctor/rights.h"
#include "cli/doctor/trial.h"
#include "runtimes/python/versions.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* It runs on any version, and writes which that is to the descriptor in its argument. */
static char python_loop[] =
    "import os, sys\n"
    "def " TRIAL_FUNCTION "(parent):\n"
    "    while os.getppid() == parent: pass\n"
    "about = '%s, at %s' % (sys.version.split()[0], sys.executable)\n"
    "os.write(int(sys.argv[1]), os.fsencode(about))\n" TRIAL_FUNCTION "(os.getppid())\n";

static void take_notes(struct finding *finding, struct trial_result *result)
{
    vector_for_each (note, &result->notes)
        vector_push(&finding->notes, TAKE(*note));
}

static void examine_sampler(const struct source_kind *kind, const struct rights *rights,
                            struct finding *finding)
{
    CLEANUP(trial_result_free) struct trial_result result;
    trial_run(&(struct trial){.sampler = kind->name}, &result);
    *finding = (struct finding){.name = kind->name, .works = result.works};
    if (result.works)
        finding->summary = sampler_missing_layer(kind)
                               ? format_string("without %s frames", sampler_missing_layer(kind))
                               : copy_string("kernel, native and Python frames");
    else
        finding_fail(finding, &result.error);
    if (!result.works && kind == &bpf_sampler)
        rights_unlock_bpf(rights, finding);
    if (!result.works && kind == &perf_sampler)
        rights_unlock_perf(rights, finding);
    if (!result.works && kind == &ptrace_sampler)
        rights_unlock_ptrace(rights, finding);
    take_notes(finding, &result);
}

static bool works(const struct findings *findings, const char *sampler)
{
    for (size_t i = 0; i < SAMPLER_KIND_COUNT; i++)
        if (strcmp(sampler_kinds[i]->name, sampler) == 0)
            return findings->samplers[i].works;
    return false;
}

/* The choice goes by the words of the command. NULL if it is a sampler that does not work. */
static const char *choice_for(const struct findings *findings, char *program)
{
    char *const command[] = {"/bin/sh", "-c", ":", program, NULL};
    CLEANUP(trial_result_free) struct trial_result result;
    trial_run(&(struct trial){.sampler = "auto", .command = command, .goal = GOAL_START}, &result);
    return result.sampler && works(findings, result.sampler) ? result.sampler : NULL;
}

static void fail_for_want_of(struct finding *finding, const char *samplers)
{
    finding->summary = format_string("it needs the %s sampler", samplers);
}

static void examine_python(const char *sampler, struct finding *finding)
{
    AUTO_CLOSE int answer = memfd_create("python", 0);
    AUTO_FREE char *number = format_string("%d", answer);
    char *const command[] = {"python3", "-I", "-S", "-c", python_loop, number, NULL};
    CLEANUP(trial_result_free) struct trial_result result;
    trial_run(&(struct trial){sampler, .command = command, .goal = GOAL_PYTHON_FRAMES}, &result);
    char about[1024] = "";
    bool has_answered = pread(answer, about, sizeof about - 1, 0) > 0;
    finding->works = result.works;
    if (result.works) {
        finding->summary = copy_string(about);
        return;
    }
    if (has_answered)
        fail_within(&result.error, "%s", about);
    fail_remedy(&result.error, "Python frames need CPython " PYTHON_VERSIONS_TEXT ".");
    finding_fail(finding, &result.error);
}

static void examine_feature(const struct trial *trial, const char *gives, struct finding *finding)
{
    CLEANUP(trial_result_free) struct trial_result result;
    trial_run(trial, &result);
    finding->works = result.works;
    if (result.works)
        finding->summary = format_string("%s, with %s", gives, result.sampler);
    else
        finding_fail(finding, &result.error);
}

/* The first of these samplers that works, or NULL. */
static const char *first_working(const struct findings *findings,
                                 const struct source_kind *const *kinds)
{
    for (; *kinds; kinds++)
        if (works(findings, (*kinds)->name))
            return (*kinds)->name;
    return NULL;
}

#define FIRST_WORKING(findings, ...)                                                               \
    first_working(findings, (const struct source_kind *const[]){__VA_ARGS__, NULL})

static void examine_attaching(const struct rights *rights, struct findings *findings)
{
    struct finding *attach = &findings->features[FEATURE_ATTACH];
    const char *sampler = FIRST_WORKING(findings, &bpf_sampler, &perf_sampler, &ptrace_sampler);
    if (sampler)
        examine_feature(&(struct trial){sampler, .attaches = true},
                        geteuid() ? "-p on your own processes" : "-p", attach);
    else
        fail_for_want_of(attach, "bpf, the perf or the ptrace");
    if (sampler == ptrace_sampler.name)
        rights_judge_strangers(rights, "record", attach);

    struct finding *dump = &findings->features[FEATURE_DUMP];
    dump->works = works(findings, ptrace_sampler.name);
    if (dump->works)
        dump->summary = copy_string(geteuid() ? "dump -p on your own processes" : "dump -p");
    else
        fail_for_want_of(dump, ptrace_sampler.name);
    rights_judge_strangers(rights, "dump", dump);
}

static void examine_kernel_features(const char *sampler, const struct rights *rights,
                                    struct finding *features)
{
    rights_judge_machine(rights, &features[FEATURE_MACHINE]);
    examine_feature(&(struct trial){sampler, "sched:sched_switch", .goal = GOAL_START},
                    "--sched and -e SYSTEM:NAME", &features[FEATURE_TRACEPOINTS]);
    examine_feature(&(struct trial){sampler, "cycles", .goal = GOAL_SAMPLES}, "-e cycles",
                    &features[FEATURE_COUNTERS]);
}

static void examine_features(const struct rights *rights, struct findings *findings)
{
    static const char *const names[FEATURE_COUNT] = {
        [FEATURE_PYTHON] = "python3",    [FEATURE_ATTACH] = "attach",
        [FEATURE_MACHINE] = "machine",   [FEATURE_TRACEPOINTS] = "tracepoints",
        [FEATURE_COUNTERS] = "counters", [FEATURE_WALL] = "wall",
        [FEATURE_DUMP] = "dump",
    };
    struct finding *features = findings->features;
    for (size_t i = 0; i < FEATURE_COUNT; i++)
        features[i].name = names[i];
    const char *sampler = FIRST_WORKING(findings, &bpf_sampler, &signal_sampler, &ptrace_sampler);
    if (sampler) {
        examine_python(sampler, &features[FEATURE_PYTHON]);
        examine_feature(&(struct trial){sampler, .event = WALL_EVENT}, "--wall",
                        &features[FEATURE_WALL]);
    } else {
        for (size_t i = FEATURE_PYTHON; i <= FEATURE_WALL; i++)
            fail_for_want_of(&features[i], "bpf, the signal or the ptrace");
    }
    examine_attaching(rights, findings);
    sampler = FIRST_WORKING(findings, &bpf_sampler, &perf_sampler);
    if (sampler)
        examine_kernel_features(sampler, rights, features);
    else
        for (size_t i = FEATURE_MACHINE; i < FEATURE_COUNT; i++)
            fail_for_want_of(&features[i], "bpf or the perf");
}

/* True if any sampler works. */
static bool examine(struct findings *findings)
{
    /* The trials need no names, and must not wait for a download. */
    unsetenv("DEBUGINFOD_URLS");
    struct rights rights = rights_of_self();
    bool any_works = false;
    for (size_t i = 0; i < SAMPLER_KIND_COUNT; i++) {
        examine_sampler(sampler_kinds[i], &rights, &findings->samplers[i]);
        any_works |= findings->samplers[i].works;
    }
    examine_features(&rights, findings);
    findings->python_choice = choice_for(findings, "python3");
    findings->native_choice = choice_for(findings, "native");
    return any_works;
}

struct doctor_options {
    bool as_json;
};

static const struct option_row own_options[] = {
    {"--json", "the same for programs", INTO(struct doctor_options, as_json)},
    {0},
};

static int run(char **arguments)
{
    struct doctor_options options = {0};
    struct error error;
    char **operands;
    if (!parse_options(&doctor_command, arguments, &options, &operands, &error))
        return print_failure(&error);
    if (*operands) {
        fail_usage(&error, "See `stackwell doctor --help`.", "doctor takes no '%s'", *operands);
        return print_failure(&error);
    }
    CLEANUP(findings_free) struct findings findings = {0};
    bool any_works = examine(&findings);
    CLEANUP(buffer_free) struct buffer text = {0};
    (options.as_json ? findings_add_json : findings_add_text)(&text, &findings);
    return print_output(&text) == STATUS_OK && any_works ? STATUS_OK : STATUS_FAILED;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "show which samplers work here, and how to unlock the others",
    .run = run,
    .options = (const struct option_group[]){{"Options", own_options, 0}, {0}},
    .usage = "Usage: stackwell doctor [--json]\n"
             "\n"
             "Tries each sampler on a short-lived child, and shows what works here, what limits\n"
             "it, and the commands that unlock the rest. It changes nothing. Exits with 0 if any\n"
             "sampler works.\n",
};

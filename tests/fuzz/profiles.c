/* Profiles go through the commands themselves, so that all that can be read is also written. */
#include "fuzz.h"

#include "cli/command.h"
#include "formats/recording/layout.h"
#include "perf/tracepoint_format.h"
#include "push/labels.h"
#include "push/parts.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#define INPUT "INPUT"

enum {
    WORDS_MAX = 10
};

static const struct use {
    const struct command *command;
    const char *words[WORDS_MAX];
} uses[] = {
    {&report_command, {"--graph"}},
    {&report_command, {"--json", "--graph", "--lines"}},
    {&report_command, {"--only-module", "*e*", "--time", "0.1-"}},
    {&report_command, {"--source", "main", "--state", "running,lock", "--source-path", "."}},
    {&report_command, {"--asm", "main"}},
    {&report_command, {"--source", "app.py"}},
    {&report_command, {"--by", "route,package,cpu", "--where", "module=*", "--where", "state=*"}},
    {&convert_command,
     {"--by", "package,state", "-o", "out.html", "-o", "out.folded", "-o", "out.perf"}},
    {&diff_command, {INPUT, "-o", "out.html", "-o", "out.folded", "-o", "out.json"}},
    {&diff_command, {INPUT, "-o", "out.md", "--per", "3:1e9", "--fail-above", "1"}},
    {&convert_command, {"-o", "out.data", "-o", "out.folded", "--hide", "a"}},
    {&convert_command, {"-o", "out.html", "-o", "out.svg", "--source-path", "."}},
    {&convert_command, {"-o", "out.callgrind", "-o", "out.dot"}},
    {&convert_command, {"-o", "out.pb.gz", "-o", "out.prof"}},
    {&convert_command, {"-o", "out.speedscope.json", "-o", "out.trace.json", "-o", "out.perf"}},
    {&convert_command, {"-o", "out.ctf", "--all", "--tod"}},
    {&convert_command, {"-o", "out.ctf", "--as-lttng"}},
};

/* What a profile refers to. Each is given if the working folder has it. */
static const char *const companions[] = {"--exe=app", "--symfs=root", "--kallsyms=kallsyms"};

/*
 * Whatever was taken in and written out must be taken in again. The format is not recognized anew,
 * since a process can be named so that its folded stack looks like a line of perf script.
 */
static void read_back(const char *path)
{
    struct error error;
    const struct format *format = format_for_output(path, NULL, &error);
    struct stat status;
    if (!format || !format->read || stat(path, &status) != 0 || !status.st_size)
        return;
    CLEANUP(input_close) struct input input;
    CLEANUP(profile_free_indirect) struct profile *profile = profile_new();
    CLEANUP(remark_list_free) remark_list warnings = {0};
    CLEANUP(tally_free) struct tally tally;
    tally_init(&tally, profile);
    struct reader_options options = {0};
    struct reading reading = {.input = &input,
                              .profile = profile,
                              .sink = &tally.sink,
                              .warnings = &warnings,
                              .options = &options};
    if (!input_open(&input, path, &error) || !format->read(&reading, &error)) {
        print_failure(&error);
        abort();
    }
}

static void run_command(const struct use *use, char *path)
{
    char *arguments[2 + COUNT_OF(companions) + WORDS_MAX] = {(char *)use->command->name, path};
    int count = 2;
    for (size_t i = 0; i < COUNT_OF(companions); i++)
        if (access(strchr(companions[i], '=') + 1, F_OK) == 0)
            arguments[count++] = (char *)companions[i];
    for (const char *const *word = use->words; *word; word++)
        arguments[count++] = strcmp(*word, INPUT) == 0 ? path : (char *)*word;
    if (use->command->run(arguments) != STATUS_OK || use->command != &convert_command)
        return;
    for (const char *const *word = use->words; *word; word++)
        if (starts_with(*word, "out."))
            read_back(*word);
}

/* All that `convert --push` does before it connects. */
static void make_parts(const char *path)
{
    static const struct filters filters;
    struct error error;
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    CLEANUP(conversion_free)
    struct conversion conversion = {&filters, .label_flags = VIEW_FEW_LABELS};
    const struct totals *totals = totals_of_file(&conversion, file, &error);
    if (!totals)
        return;
    AUTO_FREE char *series = series_name(&(label_list){0}, totals->profile, path, 1);
    CLEANUP(part_list_free) part_list parts = {0};
    parts_of_totals(totals, series, (struct time_span){SECOND, 2 * SECOND}, &parts, &error);
}

/* The size chooses the use, so that a seed is a plain file of its format. */
void fuzz_profile(struct cursor bytes)
{
    size_t choice = bytes.size % (COUNT_OF(uses) + 1);
    if (choice < COUNT_OF(uses))
        run_command(&uses[choice], (char *)file_holding(bytes));
    else
        make_parts(file_holding(bytes));
}

static void add_chunk(struct buffer *file, enum chunk_kind kind, struct cursor records)
{
    size_t room = ZSTD_compressBound(records.size);
    AUTO_FREE void *stored = allocate(room, 1);
    size_t size = ZSTD_compress(stored, room, records.bytes, records.size, 1);
    uint32_t header[] = {kind, (uint32_t)size, (uint32_t)records.size, checksum_of(stored, size),
                         0};
    header[4] = checksum_of(header, sizeof header - sizeof header[4]);
    buffer_add(file, header, sizeof header);
    buffer_add(file, stored, size);
}

/* The parts are the definitions and the events. */
void fuzz_records(struct cursor bytes)
{
    CLEANUP(buffer_free) struct buffer file = {0};
    buffer_add(&file, RECORDING_MAGIC, RECORDING_MAGIC_SIZE);
    buffer_add(&file, (const uint16_t[]){RECORDING_MAJOR, RECORDING_MINOR}, 2 * sizeof(uint16_t));
    add_chunk(&file, CHUNK_DEFINITIONS, next_part(&bytes));
    add_chunk(&file, CHUNK_EVENTS, next_part(&bytes));
    fuzz_profile(cursor_over(file.bytes, file.size));
}

void fuzz_tracepoint(struct cursor bytes)
{
    CLEANUP(profile_free_indirect) struct profile *profile = profile_new();
    struct tracepoint_machine machine = {.long_size = bytes.size % 2 ? 4 : 8};
    tracepoint_add_type(profile, NULL, "system", bytes, machine, &(type_id){0}, &(uint64_t){0});
}

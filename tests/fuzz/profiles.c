/* Profiles go through the commands themselves, so that all that can be read is also written. */
#include "fuzz.h"

#include "cli/command.h"
#include "formats/recording/layout.h"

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
    {&diff_command, {INPUT, "-o", "out.html", "-o", "out.folded"}},
    {&convert_command, {"-o", "out.data", "-o", "out.folded", "--hide", "a"}},
    {&convert_command, {"-o", "out.html", "-o", "out.svg"}},
    {&convert_command, {"-o", "out.callgrind", "-o", "out.dot"}},
    {&convert_command, {"-o", "out.pb.gz", "-o", "out.prof"}},
    {&convert_command, {"-o", "out.speedscope.json", "-o", "out.trace.json", "-o", "out.perf"}},
    {&convert_command, {"-o", "out.ctf", "--all", "--tod"}},
};

void fuzz_profile(struct cursor bytes)
{
    const struct use *use = &uses[bytes.size % COUNT_OF(uses)];
    char *path = (char *)file_holding(bytes);
    char *arguments[WORDS_MAX + 5] = {(char *)use->command->name, path};
    int count = 2;
    /* gmon.out means nothing without its program. */
    if (getenv("FUZZ_EXE")) {
        arguments[count++] = "--exe";
        arguments[count++] = getenv("FUZZ_EXE");
    }
    for (const char *const *word = use->words; *word; word++)
        arguments[count++] = strcmp(*word, INPUT) == 0 ? path : (char *)*word;
    optind = 0;
    use->command->run(count, arguments);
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

/* Definitions, a line of eight dashes, and events. */
void fuzz_records(struct cursor bytes)
{
    static const char divider[] = "--------";
    const uint8_t *middle = memmem(bytes.bytes, bytes.size, divider, strlen(divider));
    if (!middle)
        return;
    CLEANUP(buffer_free) struct buffer file = {0};
    buffer_add(&file, RECORDING_MAGIC, RECORDING_MAGIC_SIZE);
    buffer_add(&file, (const uint16_t[]){RECORDING_MAJOR, RECORDING_MINOR}, 2 * sizeof(uint16_t));
    add_chunk(&file, CHUNK_DEFINITIONS, cursor_slice(&bytes, (size_t)(middle - bytes.bytes)));
    cursor_bytes(&bytes, strlen(divider));
    add_chunk(&file, CHUNK_EVENTS, cursor_slice(&bytes, cursor_remaining(&bytes)));
    fuzz_profile(cursor_over(file.bytes, file.size));
}

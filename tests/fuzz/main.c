/* libFuzzer's entry. FUZZ_TARGET names the target. */
#include "fuzz.h"

#include "base/system.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static const struct target {
    const char *name;
    void (*run)(struct cursor bytes);
} targets[] = {
    {"profile", fuzz_profile},
    {"records", fuzz_records},
    {"tracepoint", fuzz_tracepoint},
    {"binary", fuzz_binary},
    {"split_dwarf", fuzz_split_dwarf},
    {"debug_object", fuzz_debug_object},
    {"cython_lines", fuzz_cython_lines},
    {"loaded_file", fuzz_loaded_file},
    {"unwinding", fuzz_unwinding},
    {"instructions", fuzz_instructions},
    {"python", fuzz_python},
    {"python_objects", fuzz_python_objects},
    {"ring", fuzz_ring},
    {"calls", fuzz_calls},
    {"message", fuzz_message},
    {"proc", fuzz_proc},
    {"name", fuzz_name},
    {"generated_code", fuzz_generated_code},
    {"event_pipe", fuzz_event_pipe},
    {"portable_pdb", fuzz_portable_pdb},
    {"il", fuzz_il},
    {"static_probes", fuzz_static_probes},
    {"probe_plan", fuzz_probe_plan},
    {"kallsyms", fuzz_kallsyms},
    {"push", fuzz_push},
    {"option", fuzz_option},
};

const char *file_holding(struct cursor bytes)
{
    static int descriptor = -1;
    static char path[32];
    if (descriptor < 0) {
        descriptor = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    }
    if (ftruncate(descriptor, 0) != 0 ||
        pwrite(descriptor, bytes.bytes, bytes.size, 0) != (ssize_t)bytes.size)
        abort();
    return path;
}

struct cursor next_part(struct cursor *bytes)
{
    static const char divider[] = "--------";
    size_t left = cursor_remaining(bytes);
    const uint8_t *start = bytes->bytes + bytes->position;
    const uint8_t *end = memmem(start, left, divider, strlen(divider));
    cursor_bytes(bytes, end ? (size_t)(end - start) + strlen(divider) : left);
    return cursor_over(start, end ? (size_t)(end - start) : left);
}

char *text_of(struct cursor bytes)
{
    return format_string("%.*s", (int)bytes.size, (const char *)bytes.bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    /* No made-up build id may reach a server. */
    unsetenv("DEBUGINFOD_URLS");
    const char *name = getenv("FUZZ_TARGET");
    for (size_t i = 0; name && i < COUNT_OF(targets); i++) {
        if (strcmp(name, targets[i].name) == 0) {
            targets[i].run(cursor_over(bytes, size));
            return 0;
        }
    }
    fputs("FUZZ_TARGET names no target\n", stderr);
    abort();
}

/* One input frees far less than this. A larger quarantine only makes each touch fresh pages. */
const char *sanitizer_options(void) __asm__("__asan_default_options");
const char *sanitizer_options(void)
{
    return "quarantine_size_mb=32:malloc_context_size=8";
}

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
    {"profile", fuzz_profile}, {"records", fuzz_records},
    {"binary", fuzz_binary},   {"ring", fuzz_ring},
    {"name", fuzz_name},       {"kallsyms", fuzz_kallsyms},
    {"calls", fuzz_calls},     {"generated_code", fuzz_generated_code},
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

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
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

/* It loses a few bytes when it gives up on a malformed format. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libtraceevent";
}

#include "disassembly/capstone.h"

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#define REMEDY                                                                                     \
    "Install it (on Debian: apt-get install libcapstone%d), or read the recording on another "     \
    "machine."

static struct {
    __typeof__(cs_open) *open;
    __typeof__(cs_close) *close;
    __typeof__(cs_malloc) *malloc;
    __typeof__(cs_free) *free;
    __typeof__(cs_disasm_iter) *disasm_iter;
    char failure[256];
} library;

/* Its structures differ between major versions, so only that of our header will do. */
static void load(void)
{
    AUTO_FREE char *name = format_string("libcapstone.so.%d", CS_API_MAJOR);
    void *handle = STACKWELL_STATIC ? NULL : dlopen(name, RTLD_NOW | RTLD_LOCAL);
#define LOAD(name) (library.name = (__typeof__(library.name))dlsym(handle, "cs_" #name))
    if (!handle || !LOAD(open) || !LOAD(close) || !LOAD(malloc) || !LOAD(free) ||
        !LOAD(disasm_iter))
        snprintf(library.failure, sizeof library.failure, "%s",
                 STACKWELL_STATIC ? "this static program cannot load it" : dlerror());
#undef LOAD
}

bool capstone_open(struct capstone *capstone, enum code_encoding encoding, struct error *error)
{
    static const struct {
        cs_arch architecture;
        cs_mode mode;
    } settings[ENCODING_COUNT] = {
        [ENCODING_X86_64] = {CS_ARCH_X86, CS_MODE_64},
        [ENCODING_A64] = {CS_ARCH_ARM64, CS_MODE_ARM},
        [ENCODING_A32] = {CS_ARCH_ARM, CS_MODE_ARM},
        [ENCODING_THUMB] = {CS_ARCH_ARM, CS_MODE_THUMB},
    };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!*library.failure && library.open(settings[encoding].architecture, settings[encoding].mode,
                                          &capstone->handle) == CS_ERR_OK)
        capstone->latest = library.malloc(capstone->handle);
    if (capstone->latest)
        return true;
    fail(error, NULL, "these instructions need Capstone: %s",
         *library.failure ? library.failure : "it was built without their architecture");
    return STACKWELL_STATIC ? fail_remedy(error, "Read the recording on another machine.")
                            : fail_remedy(error, REMEDY, CS_API_MAJOR);
}

void capstone_close(struct capstone *capstone)
{
    if (capstone->latest)
        library.free(TAKE(capstone->latest), 1);
    if (capstone->handle)
        library.close(&capstone->handle);
}

struct capstone_text capstone_decode(const struct capstone *capstone, struct cursor code)
{
    uint64_t address = cursor_offset(&code);
    size_t size = cursor_remaining(&code);
    const uint8_t *bytes = cursor_bytes(&code, size);
    cs_insn *latest = capstone->latest;
    if (!latest || !size || !library.disasm_iter(capstone->handle, &bytes, &size, &address, latest))
        return (struct capstone_text){0, "", ""};
    return (struct capstone_text){latest->size, latest->mnemonic, latest->op_str};
}

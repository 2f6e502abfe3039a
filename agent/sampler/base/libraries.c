#include "sampler/base/libraries.h"

#include "abi/loader.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>

_Static_assert(sizeof(pthread_mutex_t) == LOADER_LOCK_SIZE &&
                   offsetof(pthread_mutex_t, __data.__kind) == LOADER_LOCK_KIND_OFFSET,
               "abi/loader.h describes glibc's mutex");

static const volatile uint32_t *loads, *present;
static _Atomic uint32_t latest = 1;

struct state {
    const uint8_t *bytes;
    uint32_t size;
};

/* The loader's lock is held here, so its count stands still. */
static int find_counts(struct dl_phdr_info *info, size_t info_size, void *argument)
{
    (void)info_size;
    const struct state *state = argument;
    for (uint32_t offset = 0;
         !loads && (offset = loader_find_loads(state->bytes, state->size, offset));)
        if (*(const uint32_t *)(state->bytes + offset) == (uint32_t)info->dlpi_adds)
            loads = (const uint32_t *)(state->bytes + offset);
    return 1;
}

void libraries_prepare(void)
{
    struct state state = {.bytes = dlsym(RTLD_DEFAULT, LOADER_STATE_SYMBOL)};
    const ElfW(Sym) *symbol = NULL;
    __typeof__(dladdr1) *describe = dlsym(RTLD_DEFAULT, "dladdr1"); /* musl has none */
    if (!state.bytes || !describe ||
        !describe(state.bytes, &(Dl_info){0}, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return;
    state.size = (uint32_t)symbol->st_size;
    present = (const uint32_t *)(state.bytes + LOADER_PRESENT_OFFSET);
    dl_iterate_phdr(find_counts, &state);
}

uint32_t libraries_count(void)
{
    return latest;
}

uint32_t libraries_check(void)
{
    uint32_t stamp = loads ? loader_stamp(*loads, *present) : loader_stamp(0, 0);
    /* All threads share this, so a store for each sample would be felt. */
    if (stamp != latest)
        latest = stamp;
    return stamp;
}

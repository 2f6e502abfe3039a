#include "sampler/base/got_patching.h"

#include "abi/machine.h"
#include "common/common.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(MACHINE_X86_64)
#define IS_ADDRESS(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#elif defined(MACHINE_AARCH64)
#define IS_ADDRESS(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#else
#define IS_ADDRESS(type) ((type) == R_ARM_JUMP_SLOT || (type) == R_ARM_GLOB_DAT)
#endif

#if UINTPTR_MAX > UINT32_MAX
typedef Elf64_Rela relocation;
#define TYPE_OF ELF64_R_TYPE
#define SYMBOL_OF ELF64_R_SYM
enum {
    TABLE = DT_RELA,
    TABLE_SIZE = DT_RELASZ,
    RELATIVE_COUNT = DT_RELACOUNT
};
#else
typedef Elf32_Rel relocation;
#define TYPE_OF ELF32_R_TYPE
#define SYMBOL_OF ELF32_R_SYM
enum {
    TABLE = DT_REL,
    TABLE_SIZE = DT_RELSZ,
    RELATIVE_COUNT = DT_RELCOUNT
};
#endif

enum {
    TRIES = 8
};

static const char *const names[] = {
    "__sysv_signal", "_exit",          "dlclose",         "mlockall",  "prctl",       "prlimit",
    "prlimit64",     "pthread_create", "pthread_sigmask", "setrlimit", "setrlimit64", "sigaction",
    "sigaltstack",   "signal",         "sigprocmask",     "syscall",
};
#define NAME_COUNT (sizeof names / sizeof *names)

struct redirection {
    void *own[NAME_COUNT];    /* NULL for one that is left alone */
    unsigned long long loads; /* how many libraries there had been, all of them wholly loaded */
    bool is_current;
};

static bool has_changed_any;

static const ElfW(Phdr) * segment_of(const struct dl_phdr_info *object, uint32_t type)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == type)
            return &object->dlpi_phdr[i];
    return NULL;
}

static uintptr_t dynamic_value(const struct dl_phdr_info *object, long tag)
{
    const ElfW(Phdr) *segment = segment_of(object, PT_DYNAMIC);
    const ElfW(Dyn) *entry = segment ? (void *)(object->dlpi_addr + segment->p_vaddr) : NULL;
    for (; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* glibc adds the base to most of these in place, and musl to none. */
static const void *dynamic_address(const struct dl_phdr_info *object, long tag)
{
    uintptr_t value = dynamic_value(object, tag);
    return (void *)(value && value < object->dlpi_addr ? value + object->dlpi_addr : value);
}

/* The loader has made read-only the whole pages of one segment. */
static void store(const struct dl_phdr_info *object, void **slot, void *value)
{
    const ElfW(Phdr) *segment = segment_of(object, PT_GNU_RELRO);
    size_t size = (size_t)getpagesize();
    uintptr_t page = (uintptr_t)slot / size * size;
    uintptr_t start = segment ? object->dlpi_addr + segment->p_vaddr : 0;
    bool is_protected = segment && page + size > start && page + size <= start + segment->p_memsz;
    if (is_protected && mprotect((void *)page, size, PROT_READ | PROT_WRITE) != 0)
        return;
    __atomic_store_n(slot, value, __ATOMIC_RELAXED);
    if (is_protected)
        mprotect((void *)page, size, PROT_READ);
    has_changed_any = true;
}

static void redirect_table(const struct redirection *redirection, const struct dl_phdr_info *object,
                           const relocation *table, size_t first, size_t size)
{
    const ElfW(Sym) *symbols = dynamic_address(object, DT_SYMTAB);
    const char *strings = dynamic_address(object, DT_STRTAB);
    for (size_t at = first; table && symbols && strings && at < size / sizeof *table; at++) {
        const ElfW(Sym) *symbol = &symbols[SYMBOL_OF(table[at].r_info)];
        if (!IS_ADDRESS(TYPE_OF(table[at].r_info)) || symbol->st_shndx != SHN_UNDEF)
            continue;
        const char *name = strings + symbol->st_name;
        void **slot = (void **)(object->dlpi_addr + table[at].r_offset);
        for (size_t i = 0; i < NAME_COUNT; i++)
            if (redirection->own[i] && *name == *names[i] && strcmp(name, names[i]) == 0 &&
                *slot != redirection->own[i])
                store(object, slot, redirection->own[i]);
    }
}

static int redirect_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct redirection *redirection = argument;
    redirection->is_current = object->dlpi_adds == redirection->loads;
    redirection->loads = object->dlpi_adds;
    if (!redirection->is_current)
        return 1;
    redirect_table(redirection, object, dynamic_address(object, DT_JMPREL), 0,
                   dynamic_value(object, DT_PLTRELSZ));
    redirect_table(redirection, object, dynamic_address(object, TABLE),
                   dynamic_value(object, RELATIVE_COUNT), dynamic_value(object, TABLE_SIZE));
    return 0;
}

bool redirect_calls(void)
{
    Dl_info own;
    void *library = dladdr(names, &own) ? dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    struct redirection redirection = {0};
    for (size_t i = 0; library && i < NAME_COUNT; i++)
        if (dlsym(RTLD_DEFAULT, names[i]) == find_real(names[i]))
            redirection.own[i] = dlsym(library, names[i]);
    /* A library is listed before it is relocated. dladdr() waits for the loader to be done. */
    for (int i = 0; library && i < TRIES && !redirection.is_current; i++) {
        dladdr(names, &own);
        dl_iterate_phdr(redirect_object, &redirection);
    }
    return has_changed_any;
}

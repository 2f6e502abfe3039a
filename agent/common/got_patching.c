#include "common/got_patching.h"

#include "abi/machine.h"
#include "common/loaded_objects.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(MACHINE_X86_64)
#define IS_ADDRESS(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#define POINTER_IN_DATA R_X86_64_64
#elif defined(MACHINE_AARCH64)
#define IS_ADDRESS(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#define POINTER_IN_DATA R_AARCH64_ABS64
#else
#define IS_ADDRESS(type) ((type) == R_ARM_JUMP_SLOT || (type) == R_ARM_GLOB_DAT)
#define POINTER_IN_DATA R_ARM_ABS32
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

struct pass {
    const struct redirection *list;
    size_t count;
    bool goes_everywhere, has_failed;
    unsigned long long loads; /* how many libraries there had been, all of them wholly loaded */
    bool is_current;
};

static bool has_changed_any;

static struct loaded_object object_of_info(const struct dl_phdr_info *info)
{
    struct loaded_object object = {info->dlpi_addr, NULL};
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
            object.dynamic = (void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
    return object;
}

/* After relocating, the loader has made the whole pages of PT_GNU_RELRO read-only. */
static int protection_at(const struct dl_phdr_info *info, uintptr_t address, uintptr_t page_end)
{
    int protection = PROT_READ;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_RELRO && page_end > start &&
            page_end <= start + segment->p_memsz)
            return PROT_READ;
        if (segment->p_type == PT_LOAD && address - start < segment->p_memsz)
            protection |= (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                          (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

static void store(struct pass *pass, const struct dl_phdr_info *info, uintptr_t *slot,
                  uintptr_t value)
{
    size_t size = (size_t)getpagesize();
    uintptr_t page = (uintptr_t)slot / size * size;
    int protection = protection_at(info, (uintptr_t)slot, page + size);
    bool is_protected = !(protection & PROT_WRITE);
    if (is_protected && mprotect((void *)page, size, protection | PROT_WRITE) != 0) {
        pass->has_failed = true;
        return;
    }
    __atomic_store_n(slot, value, __ATOMIC_RELAXED);
    if (is_protected)
        mprotect((void *)page, size, protection);
    has_changed_any = true;
}

/* A slot that is not bound yet needs no change once the symbol has been changed. */
static void redirect_table(struct pass *pass, const struct dl_phdr_info *info,
                           const relocation *table, size_t first, size_t size)
{
    const ElfW(Sym) *symbols = dynamic_address(object_of_info(info), DT_SYMTAB);
    const char *strings = dynamic_address(object_of_info(info), DT_STRTAB);
    for (size_t at = first; table && symbols && strings && at < size / sizeof *table; at++) {
        const ElfW(Sym) *symbol = &symbols[SYMBOL_OF(table[at].r_info)];
        uint32_t type = TYPE_OF(table[at].r_info);
        uintptr_t *slot = (uintptr_t *)(info->dlpi_addr + table[at].r_offset);
        if (pass->goes_everywhere
                ? !(IS_ADDRESS(type) || type == POINTER_IN_DATA) || (uintptr_t)slot % sizeof *slot
                : !IS_ADDRESS(type) || symbol->st_shndx != SHN_UNDEF)
            continue;
        const char *name = strings + symbol->st_name;
        for (const struct redirection *one = pass->list; one < pass->list + pass->count; one++)
            if (one->own &&
                (pass->goes_everywhere ? *slot == (uintptr_t)one->real
                                       : *name == *one->name && *slot != (uintptr_t)one->own) &&
                strcmp(name, one->name) == 0)
                store(pass, info, slot, (uintptr_t)one->own);
    }
}

/* The loader adds the object's base to a symbol's value, and the sum may wrap around. */
static int redirect_symbols(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct pass *pass = argument;
    for (const struct redirection *one = pass->list; one < pass->list + pass->count; one++) {
        const ElfW(Sym) *symbol =
            one->own ? exported_symbol(object_of_info(info), one->name) : NULL;
        if (symbol && info->dlpi_addr + symbol->st_value == (uintptr_t)one->real)
            store(pass, info, (uintptr_t *)&symbol->st_value,
                  (uintptr_t)one->own - info->dlpi_addr);
    }
    return 0;
}

static int redirect_object(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct pass *pass = argument;
    pass->is_current = info->dlpi_adds == pass->loads;
    pass->loads = info->dlpi_adds;
    if (!pass->is_current)
        return 1;
    struct loaded_object object = object_of_info(info);
    redirect_table(pass, info, dynamic_address(object, DT_JMPREL), 0,
                   dynamic_value(object, DT_PLTRELSZ));
    redirect_table(pass, info, dynamic_address(object, TABLE),
                   dynamic_value(object, RELATIVE_COUNT), dynamic_value(object, TABLE_SIZE));
    return 0;
}

/* A library is listed before it is relocated. dladdr() waits for the loader to be done. */
static void redirect_objects(struct pass *pass)
{
    for (int i = 0; i < TRIES && !pass->is_current; i++) {
        dladdr(&has_changed_any, &(Dl_info){0});
        dl_iterate_phdr(redirect_object, pass);
    }
}

bool redirect_imports(const struct redirection *list, size_t count)
{
    redirect_objects(&(struct pass){.list = list, .count = count});
    return has_changed_any;
}

bool redirect_everywhere(const struct redirection *list, size_t count)
{
    struct pass pass = {.list = list, .count = count, .goes_everywhere = true};
    dl_iterate_phdr(redirect_symbols, &pass);
    redirect_objects(&pass);
    return pass.is_current && !pass.has_failed;
}

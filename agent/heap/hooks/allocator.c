#include "heap/hooks/allocator.h"

#include "common/got_patching.h"
#include "common/loaded_objects.h"
#include "heap/hooks/sampling.h"

#include <dlfcn.h>
#include <string.h>

enum {
    HOOKS_MAX = 96,
    PROBE_SIZE = 64, /* also a valid alignment */
};

extern const char own_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));

static const struct link_map *own_map, *allocator_map;
static bool is_preloaded;
bool allocator_is_static;

/* The first object from `map` on that defines it, other than ours. */
static const struct link_map *definer_of(const struct link_map *map, const char *name)
{
    while (map && (map == own_map || !exported_symbol(object_of_map(map), name)))
        map = map->l_next;
    return map;
}

static void find_functions(const struct hook *table, const struct link_map *from)
{
    for (const struct hook *hook = table; hook->name; hook++) {
        const struct link_map *map = definer_of(from, hook->name);
        if (!map)
            continue;
        const ElfW(Sym) *symbol = exported_symbol(object_of_map(map), hook->name);
        *hook->real = ELF32_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC
                          ? dlsym(is_preloaded ? RTLD_NEXT : RTLD_DEFAULT, hook->name)
                          : (void *)(map->l_addr + symbol->st_value);
    }
}

static void find_allocator(const struct link_map *from)
{
    allocator_map = definer_of(from, "malloc");
    find_functions(mmap_hooks, from);
    find_functions(malloc_hooks, from);
}

/* Only a preload comes before the C library. */
void allocator_find(void)
{
    if (own_map)
        return;
    const struct link_map *first = first_link_map();
    bool has_met_libc = false;
    for (own_map = first; own_map && own_map->l_ld != _DYNAMIC; own_map = own_map->l_next)
        has_met_libc |= exported_symbol(object_of_map(own_map), "__libc_start_main") != NULL;
    is_preloaded = own_map && !has_met_libc;
    find_allocator(is_preloaded ? own_map : first);
}

bool allocator_is_preloaded(void)
{
    return is_preloaded;
}

/* An object's code lies before its dynamic section. The C library does not call its own exports. */
bool allocator_owns(uintptr_t address)
{
    return (address >= (uintptr_t)own_start && address < (uintptr_t)_DYNAMIC) ||
           (allocator_map && address >= allocator_map->l_addr &&
            address < (uintptr_t)allocator_map->l_ld);
}

/* Whether a function that allocates only passes the call on, to one of our hooks. */
static bool reaches_hooks(void *(*allocate)(size_t size, size_t alignment),
                          void (*release)(void *block, size_t alignment))
{
    unsigned size_class = size_class_of(PROBE_SIZE);
    self.countdowns[size_class] = self.levels[size_class] = 0;
    self.met_nested = false;
    void *block = NESTED(allocate(PROBE_SIZE, PROBE_SIZE));
    bool has_reached = self.met_nested;
    if (release)
        release(block, PROBE_SIZE);
    return has_reached;
}

struct plan {
    struct redirection list[HOOKS_MAX];
    size_t count;
};

static void plan_table(struct plan *plan, const struct hook *table)
{
    for (const struct hook *hook = table; hook->name; hook++)
        if (*hook->real)
            plan->list[plan->count++] = (struct redirection){hook->name, hook->own, *hook->real};
}

static bool carry_out(struct plan *plan)
{
    bool is_done = !plan->count || redirect_everywhere(plan->list, plan->count);
    plan->count = 0;
    return is_done;
}

/* A sanitizer insists on the operator that matches. */
static void *delete_for(const char *operator_new)
{
    static const char *const names[2][2] = {{"_ZdlPv", "_ZdlPvSt11align_val_t"},
                                            {"_ZdaPv", "_ZdaPvSt11align_val_t"}};
    return exported_address(object_of_map(allocator_map),
                            names[operator_new[3] == 'a'][strstr(operator_new, "align") != NULL]);
}

/* The C++ library's operators call malloc() and free(), so only an allocator's own need hooks. */
static void find_extensions(const struct hook *table)
{
    for (const struct hook *hook = table; hook->name; hook++) {
        void *real = exported_address(object_of_map(allocator_map), hook->name);
        if (real && !(table == operator_new_hooks && reaches_hooks(real, delete_for(hook->name))))
            *hook->real = real;
    }
}

static uint32_t redirect_all(void)
{
    static struct plan plan;
    const struct link_map *program = first_link_map();
    const struct link_map *first = definer_of(program, "malloc");
    if (!first)
        return HEAP_NOT_REDIRECTED;
    bool needs_redirection =
        !is_preloaded ||
        (first != allocator_map && !reaches_hooks(exported_address(object_of_map(first), "malloc"),
                                                  exported_address(object_of_map(first), "free")));
    /* The program's calls of its own functions go through no table. */
    uint32_t facts = needs_redirection && first == program ? HEAP_STATIC_ALLOCATOR : 0;
    if (needs_redirection && !facts) {
        find_allocator(program);
        plan_table(&plan, malloc_hooks);
    }
    if (!is_preloaded || plan.count)
        plan_table(&plan, mmap_hooks);
    allocator_is_static = facts;
    if (facts)
        allocator_map = NULL;
    bool is_done = carry_out(&plan);
    if (facts)
        return facts;
    find_extensions(extension_hooks);
    plan_table(&plan, extension_hooks);
    is_done &= carry_out(&plan);
    /* An operator may call one of those, which its probe can show only now. */
    find_extensions(operator_new_hooks);
    plan_table(&plan, operator_new_hooks);
    return carry_out(&plan) && is_done ? 0 : HEAP_NOT_REDIRECTED;
}

/* The hooks stay after a region, since no table could be changed back safely. */
uint32_t allocator_redirect(void)
{
    static bool is_done;
    static uint32_t facts;
    if (!is_done)
        facts = redirect_all();
    is_done = true;
    return facts;
}

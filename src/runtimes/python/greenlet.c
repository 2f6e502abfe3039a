#include "runtimes/python/greenlet.h"

#include "base/system.h"
#include "symbols/elf/elf_symbols.h"

#include <fnmatch.h>

/* A function whose callers on the stack may be those of another greenlet. */
struct root_function {
    uint64_t start, size;
    bool only_as_leaf;
};

typedef VECTOR(struct root_function) root_list;

static bool add_roots(root_list *roots, const struct elf_symbols *symbols, const char *pattern,
                      bool only_as_leaf)
{
    size_t before = roots->count;
    vector_for_each (symbol, &symbols->list)
        if (fnmatch(pattern, symbol->name, 0) == 0)
            vector_push(roots, (struct root_function){symbol->start, symbol->size, only_as_leaf});
    return roots->count > before;
}

void *greenlet_open(struct binary *binary)
{
    const char *name = base_name(binary->path);
    if (!starts_with(name + (name[0] == '_'), "greenlet."))
        return NULL;
    CLEANUP(elf_end_indirect) Elf *elf = elf_open(binary->descriptor);
    CLEANUP(elf_symbols_free) struct elf_symbols symbols = {0};
    if (elf)
        elf_symbols_read(&symbols, elf);
    root_list *roots = allocate(1, sizeof *roots);
    /* A greenlet's first function, from version 2 and before it. */
    if (!add_roots(roots, &symbols, "*inner_bootstrap*", false))
        add_roots(roots, &symbols, "g_initialstub*", false);
    /* In the second half of a switch, the stack and then Python's frames are being replaced. */
    add_roots(roots, &symbols, "slp_switch*", true);
    if (add_roots(roots, &symbols, "slp_restore_state*", false))
        add_roots(roots, &symbols, "*g_switchstack_success*", false);
    else
        add_roots(roots, &symbols, "*g_switchstack*", false);
    return roots;
}

void greenlet_close(void *state)
{
    root_list *roots = state;
    vector_free(roots);
    free(roots);
}

void greenlet_correct_step(const struct step *step, struct step_plan *plan)
{
    const root_list *roots = step->image_state;
    const struct position *position = step->position;
    uint64_t address = position->registers.pc - position->region.bias - position->is_return;
    vector_for_each (root, roots)
        plan->is_root |=
            address - root->start < root->size && !(root->only_as_leaf && position->is_return);
}

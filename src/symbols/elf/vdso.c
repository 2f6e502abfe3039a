#include "symbols/elf/vdso.h"

#include "base/cursor.h"

#include <gelf.h>

enum {
    JUMP = 0xe9,
    JUMP_SIZE = 5,
    LANDING_PAD_SIZE = 4,
};

#define LANDING_PAD 0xfa1e0ff3 /* endbr64 */

/* Where a function leads if it is nothing but a jump, or 0. */
static uint64_t jump_target(const struct cursor *image, const struct elf_symbol *function)
{
    /* The vDSO is linked at address 0, so addresses are offsets. */
    struct cursor code = cursor_at(image, function->start);
    bool has_room =
        function->size == JUMP_SIZE ||
        (function->size == LANDING_PAD_SIZE + JUMP_SIZE && cursor_u32(&code) == LANDING_PAD);
    if (!has_room || cursor_u8(&code) != JUMP)
        return 0;
    uint64_t distance = (uint64_t)cursor_signed(&code, 4);
    return code.failed ? 0 : cursor_offset(&code) + distance;
}

void vdso_name_bodies(struct elf_symbols *symbols, Elf *elf)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header) || header.e_machine != EM_X86_64)
        return;
    size_t size = 0;
    const char *bytes = elf_rawfile(elf, &size);
    struct cursor image = cursor_over(bytes, size);
    for (size_t i = 0, count = symbols->list.count; i < count; i++) {
        struct elf_symbol body = symbols->list.items[i];
        body.start = jump_target(&image, &body);
        body.size = body.limit = 0;
        if (body.start)
            vector_push(&symbols->list, body);
    }
}

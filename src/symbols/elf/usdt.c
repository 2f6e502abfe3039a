#include "symbols/elf/usdt.h"

#include "base/system.h"
#include "symbols/elf/sections.h"

#include <ctype.h>
#include <stdio.h>

#define NOTE_OWNER "stapsdt"
#define SYMBOL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.$"

enum {
    NOTE_TYPE = 3,
    ARGUMENT_LENGTH_MAX = 512,
    X86_PROGRAM_COUNTER = 16,
    X86_NUMBERED_REGISTERS = 8,
    A64_STACK_POINTER = 31,
};

/* A prelinked file has moved since the note was written, by as much as this section has. */
static void add_probe(usdt_list *list, struct cursor note, size_t word, const GElf_Shdr *base)
{
    struct usdt_probe probe = {.address = cursor_unsigned(&note, word)};
    uint64_t stated_base = cursor_unsigned(&note, word);
    uint64_t moved = base && stated_base ? base->sh_addr - stated_base : 0;
    probe.semaphore = cursor_unsigned(&note, word);
    probe.provider = cursor_string(&note);
    probe.name = cursor_string(&note);
    probe.arguments = cursor_string(&note);
    probe.address += moved;
    probe.semaphore += probe.semaphore ? moved : 0;
    if (!note.failed)
        vector_push(list, probe);
}

usdt_list usdt_read(Elf *elf)
{
    usdt_list list = {0};
    GElf_Shdr base;
    bool has_base = gelf_getshdr(section_named(elf, ".stapsdt.base"), &base);
    size_t word = gelf_getclass(elf) == ELFCLASS32 ? 4 : 8;
    struct cursor notes = section_bytes(section_named(elf, ".note." NOTE_OWNER));
    while (cursor_remaining(&notes)) {
        uint64_t owner_size = cursor_u32(&notes);
        uint64_t size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        struct cursor owner = cursor_slice(&notes, (owner_size + 3) & ~UINT64_C(3));
        struct cursor note = cursor_slice(&notes, size);
        if (type == NOTE_TYPE && strcmp(cursor_string(&owner), NOTE_OWNER) == 0)
            add_probe(&list, note, word, has_base ? &base : NULL);
        cursor_bytes(&notes, -size % 4);
    }
    return list;
}

static bool take(const char **text, const char *word)
{
    bool is_there = starts_with(*text, word);
    *text += is_there ? strlen(word) : 0;
    return is_there;
}

static bool take_number(const char **text, int64_t *number)
{
    if (!isdigit((unsigned char)(*text)[**text == '-']))
        return false;
    char *end;
    *number = (int64_t)strtoull(*text, &end, 0);
    *text = end;
    return true;
}

/* 0 unless exactly one object has the name. */
static uint64_t address_of_object(Elf *elf, const char *name, size_t length)
{
    Elf_Scn *section = section_of_type(elf, SHT_SYMTAB) ?: section_of_type(elf, SHT_DYNSYM);
    GElf_Shdr header;
    Elf_Data *symbols = gelf_getshdr(section, &header) ? section_data(section) : NULL;
    uint64_t address = 0;
    GElf_Sym symbol;
    for (int i = 1; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        const char *other = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (!other || symbol.st_shndx == SHN_UNDEF || GELF_ST_TYPE(symbol.st_info) == STT_TLS ||
            strncmp(other, name, length) != 0 || other[length])
            continue;
        if (address)
            return 0;
        address = symbol.st_value;
    }
    return address;
}

static bool take_x86_register(const char **text, uint8_t *number, uint8_t *shift)
{
    static const char *const names[][5] = {
        {"rax", "eax", "ax", "al", "ah"}, {"rdx", "edx", "dx", "dl", "dh"},
        {"rcx", "ecx", "cx", "cl", "ch"}, {"rbx", "ebx", "bx", "bl", "bh"},
        {"rsi", "esi", "sil", "si"},      {"rdi", "edi", "dil", "di"},
        {"rbp", "ebp", "bpl", "bp"},      {"rsp", "esp", "spl", "sp"},
    };
    if (!take(text, "%"))
        return false;
    for (size_t row = 0; row < COUNT_OF(names); row++)
        for (size_t form = 0; form < COUNT_OF(*names) && names[row][form]; form++)
            if (take(text, names[row][form])) {
                *number = (uint8_t)row;
                *shift = form == COUNT_OF(*names) - 1 ? 8 : 0;
                return true;
            }
    int64_t numbered = X86_PROGRAM_COUNTER;
    if (!take(text, "rip") &&
        !(take(text, "r") && take_number(text, &numbered) && numbered >= X86_NUMBERED_REGISTERS &&
          numbered < X86_PROGRAM_COUNTER))
        return false;
    *text += **text && strchr("dwb", **text);
    *number = (uint8_t)numbered;
    return true;
}

/* "16", "table+8" or "8+table". `object` gets the address of the one that is named. */
static bool take_x86_offset(Elf *elf, const char **text, int64_t *offset, uint64_t *object)
{
    for (; **text && **text != '('; take(text, "+")) {
        int64_t number;
        if (take_number(text, &number)) {
            *offset = (int64_t)((uint64_t)*offset + (uint64_t)number);
            continue;
        }
        size_t length = strspn(*text, SYMBOL_CHARACTERS);
        if (*object || !length || !(*object = address_of_object(elf, *text, length)))
            return false;
        *text += length;
    }
    return true;
}

/* "(%base,%index,scale)", of which any part may be missing. */
static bool take_x86_address(const char **text, struct fetch *fetch)
{
    uint8_t shift;
    int64_t scale = 1;
    if ((**text != ',' && !take_x86_register(text, &fetch->base, &shift)) ||
        (take(text, ",") && (!take_x86_register(text, &fetch->index, &shift) ||
                             (take(text, ",") && !take_number(text, &scale)))) ||
        scale < 1 || scale > 8)
        return false;
    fetch->scale = (uint8_t)__builtin_ctzll((uint64_t)scale);
    return take(text, ")");
}

/* In a file that can be loaded anywhere, an object is found from the probe's own address. */
static bool take_x86_operand(Elf *elf, const struct usdt_probe *probe, const char **text,
                             struct probe_argument *argument)
{
    struct fetch *fetch = &argument->fetch;
    if (**text == '%')
        return take_x86_register(text, &fetch->base, &argument->shift);
    fetch->memory_size = take(text, "$") ? 0 : argument->size;
    uint64_t object = 0;
    if (!**text || !take_x86_offset(elf, text, &fetch->offset, &object) ||
        (take(text, "(") && !take_x86_address(text, fetch)))
        return false;
    bool is_relative = fetch->base == X86_PROGRAM_COUNTER;
    fetch->offset =
        (int64_t)((uint64_t)fetch->offset + object - (is_relative ? probe->address : 0));
    return object || !is_relative;
}

static bool take_a64_register(const char **text, uint8_t *number)
{
    int64_t numbered = A64_STACK_POINTER;
    if (take(text, "xzr") || take(text, "wzr"))
        return true;
    if (!take(text, "sp") &&
        !((take(text, "x") || take(text, "w")) && take_number(text, &numbered) && numbered >= 0 &&
          numbered < A64_STACK_POINTER))
        return false;
    *number = (uint8_t)numbered;
    return true;
}

/* "x0", "5", "[sp, 16]" or "[x0, x1, lsl 3]" */
static bool take_a64_operand(const char **text, struct probe_argument *argument)
{
    struct fetch *fetch = &argument->fetch;
    if (!take(text, "[")) {
        take(text, "#");
        return take_number(text, &fetch->offset) || take_a64_register(text, &fetch->base);
    }
    fetch->memory_size = argument->size;
    if (!take_a64_register(text, &fetch->base))
        return false;
    if (!take(text, ", ") && !take(text, ","))
        return take(text, "]");
    take(text, "#");
    if (take_number(text, &fetch->offset))
        return take(text, "]");
    int64_t scale = 0;
    if (**text != 'x' || !take_a64_register(text, &fetch->index) ||
        ((take(text, ", lsl #") || take(text, ", lsl ")) && !take_number(text, &scale)))
        return false;
    fetch->scale = (uint8_t)scale;
    return scale >= 0 && scale <= 3 && take(text, "]");
}

/* The size comes first, negative for a signed number. The oldest notes leave it out. */
static struct probe_argument parse_argument(Elf *elf, const struct usdt_probe *probe,
                                            const char *text)
{
    struct probe_argument argument = {
        .fetch = {.base = NO_FETCH_REGISTER, .index = NO_FETCH_REGISTER}};
    int64_t size = 8;
    GElf_Ehdr header;
    if ((strchr(text, '@') && !(take_number(&text, &size) && take(&text, "@"))) || size < -8 ||
        size > 8 || !gelf_getehdr(elf, &header))
        return (struct probe_argument){0};
    argument.is_signed = size < 0;
    argument.size = (uint8_t)llabs(size);
    bool is_read = header.e_machine == EM_X86_64
                       ? take_x86_operand(elf, probe, &text, &argument)
                       : header.e_machine == EM_AARCH64 && take_a64_operand(&text, &argument);
    return is_read && !*text && __builtin_popcount(argument.size) == 1 ? argument
                                                                       : (struct probe_argument){0};
}

size_t usdt_arguments(Elf *elf, const struct usdt_probe *probe,
                      struct probe_argument arguments[FETCHES_MAX])
{
    size_t count = 0;
    for (const char *text = probe->arguments;
         *(text += strspn(text, " ")) && count < FETCHES_MAX;) {
        size_t length = strcspn(text, " [");
        if (text[length] == '[')
            length += strcspn(text + length, "]");
        length += strcspn(text + length, " ");
        char word[ARGUMENT_LENGTH_MAX];
        snprintf(word, sizeof word, "%.*s", (int)min_u64(length, sizeof word), text);
        arguments[count++] =
            length < sizeof word ? parse_argument(elf, probe, word) : (struct probe_argument){0};
        text += length;
    }
    return count;
}

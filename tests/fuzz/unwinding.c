/*
 * Unwinds a made-up thread. The input is a byte for the architecture and then the parts of `enum
 * part`. Each gets a page of an ELF file, at an address that the seeds are linked for.
 */
#include "fuzz.h"

#include "base/buffer.h"
#include "unwind/chain.h"
#include "unwind/lost_frame_pointer.h"

#include <elf.h>

enum part {
    HEADERS, /* not from the input */
    CODE,
    EH_FRAME,
    DEBUG_FRAME,
    EXCEPTION_INDEX,
    EXCEPTION_TABLE,
    THREAD, /* not in the file: signed 16-bit words, for the registers and then the stack */
    STACK_ADDRESS = 0x7000,
    PAGE = 0x1000,
    PLACES = 12,
    FRAMES_MAX = 8,
};

#define SECTION_NAMES "\0.eh_frame\0.debug_frame"

struct headers {
    Elf64_Ehdr file;
    Elf64_Phdr segments[3];
    Elf64_Shdr sections[4];
    char names[sizeof SECTION_NAMES];
};

/* Every address in the code is in the one binary. */
struct whole_space {
    struct code_finder finder;
    struct unwind_table *table;
};

static bool find_code(struct code_finder *finder, uint64_t address, struct code_region *region)
{
    *region =
        (struct code_region){.table = CONTAINER_OF(finder, struct whole_space, finder)->table};
    return address / PAGE == CODE;
}

static Elf64_Phdr segment_at(enum part part, uint32_t type, uint32_t flags, uint64_t size)
{
    uint64_t address = (uint64_t)part * PAGE;
    return (Elf64_Phdr){type, flags, .p_offset = address, .p_vaddr = address, .p_filesz = size};
}

static Elf64_Shdr section_at(enum part part, uint32_t name, uint64_t size)
{
    uint64_t address = (uint64_t)part * PAGE;
    return (Elf64_Shdr){name, SHT_PROGBITS, .sh_addr = address, .sh_offset = address,
                        .sh_size = size};
}

static struct binary *binary_of_parts(uint16_t machine, struct cursor *bytes)
{
    uint8_t pages[THREAD][PAGE] = {0};
    uint64_t sizes[THREAD];
    for (enum part part = CODE; part < THREAD; part++) {
        struct cursor given = next_part(bytes);
        sizes[part] = min_u64(given.size, PAGE);
        memcpy(pages[part], given.bytes, sizes[part]);
    }
    const struct headers headers = {
        .file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, 1},
                 .e_machine = machine,
                 .e_version = EV_CURRENT,
                 .e_entry = (uint64_t)CODE * PAGE,
                 .e_phoff = offsetof(struct headers, segments),
                 .e_shoff = offsetof(struct headers, sections),
                 .e_phnum = COUNT_OF(headers.segments),
                 .e_shnum = COUNT_OF(headers.sections),
                 .e_shstrndx = 1},
        .segments = {segment_at(CODE, PT_LOAD, PF_X, sizes[CODE]),
                     segment_at(EH_FRAME, PT_LOAD, PF_R, (uint64_t)(THREAD - EH_FRAME) * PAGE),
                     segment_at(EXCEPTION_INDEX, PT_ARM_EXIDX, PF_R, sizes[EXCEPTION_INDEX])},
        .sections = {{0},
                     {.sh_type = SHT_STRTAB,
                      .sh_offset = offsetof(struct headers, names),
                      .sh_size = sizeof SECTION_NAMES},
                     section_at(EH_FRAME, 1, sizes[EH_FRAME]),
                     section_at(DEBUG_FRAME, 1 + sizeof ".eh_frame", sizes[DEBUG_FRAME])},
        .names = SECTION_NAMES,
    };
    memcpy(pages[HEADERS], &headers, sizeof headers);
    return binary_from_memory(pages, sizeof pages, "/nowhere/app", NULL);
}

static uint64_t next_word(struct cursor *thread, const struct architecture *architecture)
{
    uint64_t word = (uint64_t)cursor_signed(thread, 2);
    return architecture->word_size == sizeof word ? word : (uint32_t)word;
}

/* From the place that the input gives, and from others all over the code. */
static void unwind_thread(struct whole_space *space, const struct architecture *architecture,
                          uint64_t code_size, struct cursor thread)
{
    struct registers registers = {.pc = next_word(&thread, architecture)};
    for (unsigned number = 0; number < architecture->register_count; number++)
        register_set(&registers, number, next_word(&thread, architecture));
    CLEANUP(buffer_free) struct buffer stack = {0};
    uint64_t addresses[FRAMES_MAX] = {0};
    for (size_t i = 0; cursor_remaining(&thread); i++) {
        addresses[i % FRAMES_MAX] = next_word(&thread, architecture);
        buffer_add(&stack, &addresses[i % FRAMES_MAX], architecture->word_size);
    }
    struct stack_memory memory = {{cursor_over(stack.bytes, stack.size)}, architecture->word_size};
    memory.copies[0].origin = STACK_ADDRESS;

    CLEANUP(unwinder_free) struct unwinder unwinder = {.finder = &space->finder, .memory = &memory};
    unwinder_set_architecture(&unwinder, architecture);
    struct ready_chain chain = {.addresses = addresses, .count = FRAMES_MAX, .has_callers = true};
    unwind_chain(&unwinder, &chain, &registers);
    for (uint64_t place = 0; place < PLACES; place++) {
        if (place == PLACES / 2)
            registers.known &= ~(UINT64_C(1) << architecture->frame_pointer);
        unwind_with_any_frame_pointer(&unwinder, &registers, FRAMES_MAX);
        uint64_t offset = code_size * place / PLACES;
        registers.pc = (uint64_t)CODE * PAGE + offset - offset % (architecture->thumb_bit ? 2 : 4);
        unwind_table_site(space->table, registers.pc | (place & architecture->thumb_bit), true);
    }
}

void fuzz_unwinding(struct cursor bytes)
{
    static const uint16_t machines[] = {EM_X86_64, EM_AARCH64, EM_ARM};
    uint16_t machine = machines[cursor_u8(&bytes) % COUNT_OF(machines)];
    struct binary *binary = bytes.failed ? NULL : binary_of_parts(machine, &bytes);
    if (!binary)
        return;
    struct whole_space space = {{.find = find_code}, unwind_table_new(binary)};
    unwind_thread(&space, architecture_of_machine(machine), binary->segments.items[0].size,
                  next_part(&bytes));
    unwind_table_free(space.table);
    binary_release(binary);
}

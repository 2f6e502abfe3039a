#include "process/binary.h"

#include "base/hexadecimal.h"
#include "base/system.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <gelf.h>
#include <linux/fs.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

static uintptr_t page_size;

static void replace_missing_page(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved = errno;
    char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % page_size;
    if (info->si_code != BUS_ADRERR ||
        mmap(page, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) == MAP_FAILED) {
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved;
}

static void prepare_libelf(void)
{
    elf_version(EV_CURRENT);
    page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    struct sigaction action = {.sa_sigaction = replace_missing_page, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, NULL);
}

Elf *elf_open(int descriptor)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_libelf);
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    if (elf && elf_kind(elf) == ELF_K_ELF)
        return elf;
    elf_end(elf);
    return NULL;
}

void elf_end_indirect(Elf **elf)
{
    elf_end(*elf);
}

void build_id_text(const void *bytes, size_t size, char text[BUILD_ID_TEXT_SIZE])
{
    for (size_t i = 0; i < size && i < BUILD_ID_MAX; i++, text += 2)
        put_hexadecimal_byte(text, ((const uint8_t *)bytes)[i]);
    *text = '\0';
}

static bool read_headers(struct binary *binary)
{
    CLEANUP(elf_end_indirect) Elf *elf = elf_open(binary->descriptor);
    GElf_Ehdr header;
    size_t count;
    if (!elf || !gelf_getehdr(elf, &header) || elf_getphdrnum(elf, &count) != 0)
        return false;
    binary->machine = header.e_machine;
    binary->entry = header.e_entry;
    const void *id = NULL;
    ssize_t id_size = dwelf_elf_gnu_build_id(elf, &id);
    build_id_text(id, id_size > 0 ? (size_t)id_size : 0, binary->build_id);
    GElf_Phdr segment;
    for (int i = 0; (size_t)i < count && gelf_getphdr(elf, i, &segment); i++) {
        binary->is_program |= header.e_type == ET_EXEC || segment.p_type == PT_INTERP;
        if (segment.p_type == PT_LOAD)
            vector_push(&binary->segments,
                        (struct segment){segment.p_vaddr, segment.p_offset, segment.p_filesz,
                                         segment.p_flags & PF_X});
    }
    return true;
}

struct binary *binary_new(int descriptor, const char *path, struct root *root)
{
    if (descriptor < 0)
        return NULL;
    struct binary *binary = allocate(1, sizeof *binary);
    binary->references = 1;
    binary->descriptor = descriptor;
    binary->path = copy_string(path);
    binary->root = root_retain(root);
    if (fstat(descriptor, &binary->status) == 0 && read_headers(binary))
        return binary;
    binary_release(binary);
    return NULL;
}

struct binary *binary_open(struct root *root, const char *path)
{
    return root ? binary_new(root_open(root, path), path, root) : NULL;
}

struct binary *binary_from_memory(const void *bytes, size_t size, const char *path,
                                  struct root *root)
{
    AUTO_CLOSE int descriptor = memfd_create("stackwell-binary", MFD_CLOEXEC);
    if (descriptor < 0 || !write_all(descriptor, bytes, size))
        return NULL;
    return binary_new(take_descriptor(&descriptor), path, root);
}

struct binary *binary_retain(struct binary *binary)
{
    if (binary)
        binary->references++;
    return binary;
}

void binary_release(struct binary *binary)
{
    if (!binary || --binary->references > 0)
        return;
    close_indirect(&binary->descriptor);
    free(binary->path);
    root_release(binary->root);
    vector_free(&binary->segments);
    free(binary);
}

bool binary_changed(const struct binary *binary)
{
    struct stat now;
    return fstat(binary->descriptor, &now) != 0 || now.st_size != binary->status.st_size ||
           now.st_mtim.tv_sec != binary->status.st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != binary->status.st_mtim.tv_nsec;
}

uint32_t binary_generation(const struct binary *binary)
{
    long generation = 0;
    return ioctl(binary->descriptor, FS_IOC_GETVERSION, &generation) == 0 ? (uint32_t)generation
                                                                          : 0;
}

bool binary_address_of(const struct binary *binary, uint64_t file_offset, uint64_t size,
                       uint64_t *address)
{
    /* Segments can share a page of the file, so the offset alone does not pick one. */
    vector_for_each (segment, &binary->segments) {
        if (segment->executable && segment->file_offset < file_offset + size &&
            file_offset < segment->file_offset + segment->size) {
            *address = segment->address - segment->file_offset + file_offset;
            return true;
        }
    }
    return false;
}

uint64_t binary_offset_of(const struct binary *binary, uint64_t address)
{
    vector_for_each (segment, &binary->segments)
        if (segment->executable && address < segment->address + segment->size)
            return address - min_u64(address, segment->address - segment->file_offset);
    return address;
}

struct cursor binary_segment_around(const struct binary *binary, Elf *elf, uint64_t address)
{
    struct cursor file = {0};
    file.bytes = (const uint8_t *)elf_rawfile(elf, &file.size);
    vector_for_each (segment, &binary->segments) {
        if (address - segment->address < segment->size) {
            struct cursor rest = cursor_at(&file, segment->file_offset);
            struct cursor bytes = cursor_slice(&rest, segment->size);
            bytes.origin = segment->address;
            return bytes;
        }
    }
    return (struct cursor){.failed = true};
}

struct cursor binary_bytes_at(const struct binary *binary, Elf *elf, uint64_t address,
                              uint64_t limit)
{
    struct cursor segment = binary_segment_around(binary, elf, address);
    return cursor_from(&segment, address, limit);
}

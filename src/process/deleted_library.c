#include "process/deleted_library.h"

#include "base/hash.h"
#include "base/system.h"
#include "process/process_facts.h"
#include "process/procfs.h"
#include "process/task_memory.h"

#include <link.h>

enum {
    REBUILT_SIZE_MAX = 512 << 20,
    /* The loader may still be mapping the segments, one after the other. */
    TRIES = 4,
};

/* All that one process has mapped of one file. */
struct parts {
    struct mapping_list list;
    VECTOR(const struct memory_mapping *) mappings; /* by address */
    uint64_t size;                                  /* as far as they reach into the file */
    uint64_t digest;
};

static void parts_free(struct parts *parts)
{
    mapping_list_free(&parts->list);
    vector_free(&parts->mappings);
}

/* False if the file is no longer mapped there. */
static bool list_parts(const struct memory_mapping *mapping, struct parts *parts)
{
    procfs_read_mappings(mapping->pid, mapping->tid, &parts->list);
    const struct memory_mapping *code = mapping_list_find(&parts->list, mapping->start);
    if (!code || !code->inode || (mapping->inode && mapping->inode != code->inode))
        return false;
    vector_for_each (part, &parts->list.of_files) {
        if (part->inode != code->inode || part->device != code->device)
            continue;
        vector_push(&parts->mappings, part);
        parts->size = max_u64(parts->size, part->file_offset + part->size);
        parts->digest += hash_mix(hash_mix(part->start, part->size), part->file_offset);
    }
    return true;
}

static bool is_address(ElfW(Sxword) tag)
{
    return tag == DT_SYMTAB || tag == DT_STRTAB || tag == DT_HASH || tag == DT_GNU_HASH;
}

/* glibc adds the base to the addresses in the dynamic segment. */
static void undo_relocation(uint8_t *bytes, struct cursor dynamic, uint64_t base)
{
    ElfW(Dyn) entry;
    for (const uint8_t *place; (place = cursor_bytes(&dynamic, sizeof entry));) {
        memcpy(&entry, place, sizeof entry);
        if (is_address(entry.d_tag) && entry.d_un.d_ptr >= base)
            entry.d_un.d_ptr -= base;
        memcpy(bytes + (place - bytes), &entry, sizeof entry);
    }
}

bool deleted_library_restore(uint8_t *bytes, size_t size, uint64_t base)
{
    ElfW(Ehdr) header;
    if (size < sizeof header)
        return false;
    memcpy(&header, bytes, sizeof header);
    if (header.e_ident[EI_CLASS] != (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32))
        return false;
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    memcpy(bytes, &header, sizeof header);

    const struct cursor file = cursor_over(bytes, size);
    struct cursor segments = cursor_at(&file, header.e_phoff);
    ElfW(Phdr) segment;
    const void *place;
    for (int i = 0; i < header.e_phnum && (place = cursor_bytes(&segments, sizeof segment)); i++) {
        memcpy(&segment, place, sizeof segment);
        if (segment.p_type != PT_DYNAMIC || header.e_type != ET_DYN)
            continue;
        struct cursor rest = cursor_at(&file, segment.p_offset);
        undo_relocation(bytes, cursor_slice(&rest, segment.p_filesz), base);
        break;
    }
    return true;
}

/*
 * Returns a digest of the code. Where two segments share a page of the file, the earlier one has
 * it as it was.
 */
static uint64_t copy_parts(const struct parts *parts, uint8_t *bytes)
{
    uint64_t digest = parts->mappings.items[0]->inode;
    for (size_t i = parts->mappings.count; i-- > 0;) {
        const struct memory_mapping *part = parts->mappings.items[i];
        if (part->size > parts->size || part->file_offset > parts->size - part->size)
            continue;
        uint8_t *place = bytes + part->file_offset;
        size_t copied = read_task_memory(part->tid, place, part->size, part->start);
        if (!part->is_data)
            digest = hash_mix(digest, hash_bytes(place, copied));
    }
    return digest;
}

static struct mapped_file rebuild(const struct parts *parts, const char *path, struct root *root)
{
    /* Not allocate(): a size that is too large must not end the program. */
    uint8_t *bytes = parts->size <= REBUILT_SIZE_MAX ? calloc(parts->size, 1) : NULL;
    if (!bytes)
        return (struct mapped_file){0};
    struct mapped_file file = {.fingerprint = copy_parts(parts, bytes)};
    if (deleted_library_restore(bytes, parts->size, parts->mappings.items[0]->start))
        file.binary = binary_from_memory(bytes, parts->size, path, root);
    free(bytes);
    return file;
}

static bool is_unchanged(const struct memory_mapping *mapping, const struct parts *before)
{
    CLEANUP(parts_free) struct parts now = {0};
    return list_parts(mapping, &now) && now.digest == before->digest &&
           now.mappings.items[0]->inode == before->mappings.items[0]->inode;
}

/* Without the right to read its memory, only the file itself can tell. */
static bool may_be_elf(const struct memory_mapping *first)
{
    char magic[SELFMAG];
    return !first->file_offset &&
           (read_task_memory(first->tid, magic, sizeof magic, first->start) != sizeof magic ||
            memcmp(magic, ELFMAG, sizeof magic) == 0);
}

struct mapped_file deleted_library_recover(const struct memory_mapping *mapping, struct root *root)
{
    AUTO_FREE char *path = mapping_plain_path(mapping->path);
    for (int i = 0; i < TRIES; i++) {
        CLEANUP(parts_free) struct parts parts = {0};
        if (!list_parts(mapping, &parts))
            break;
        const struct memory_mapping *first = parts.mappings.items[0];
        if (!may_be_elf(first))
            return (struct mapped_file){.is_not_elf = true};
        AUTO_FREE char *link = process_find_open_file(mapping->tid, base_name(path), first->inode);
        int descriptor = link ? root_open_mapped(link) : -1;
        struct mapped_file file = {0};
        if (descriptor >= 0) {
            file.binary = binary_new(descriptor, path, root);
            file.original = binary_retain(file.binary);
            file.is_not_elf = !file.binary;
        } else {
            file = rebuild(&parts, path, root);
        }
        if (!file.binary || is_unchanged(mapping, &parts))
            return file;
        mapped_file_free(&file);
    }
    return (struct mapped_file){0};
}

#include "symbols/elf/debug_file.h"

#include "base/system.h"
#include "symbols/elf/debuginfod.h"
#include "symbols/elf/sections.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>
#include <zlib.h>

/* A sparse file costs its owner nothing, and would keep us reading for hours. */
#define CHECKSUMMED_SIZE_MAX (INT64_C(4) << 30)

struct wanted {
    const struct binary *owner;
    const char *build_id;
    uint32_t checksum; /* counts only without a build id */
};

static struct root *named_folder; /* --symfs, or NULL */

bool debug_file_search_in(const char *folder)
{
    root_release(named_folder);
    return (named_folder = root_of_folder(folder));
}

const struct root *debug_file_folder(void)
{
    return named_folder;
}

/* DWARF 5's link to a supplement, which repeats the id there. False if there is none. */
static bool read_standard_link(Elf *elf, bool in_supplement, const char **name,
                               char id[BUILD_ID_TEXT_SIZE])
{
    struct cursor link = section_bytes(section_named(elf, ".debug_sup"));
    cursor_u16(&link); /* the version */
    bool is_supplement = cursor_u8(&link);
    *name = cursor_string(&link);
    struct cursor bytes = cursor_slice(&link, cursor_uleb(&link));
    build_id_text(bytes.bytes, bytes.size, id);
    return bytes.size && is_supplement == in_supplement;
}

static bool has_id(const struct binary *file, const char *wanted)
{
    if (file->build_id[0])
        return strcmp(file->build_id, wanted) == 0;
    CLEANUP(elf_end_indirect) Elf *elf = elf_open(file->descriptor);
    const char *name;
    char id[BUILD_ID_TEXT_SIZE];
    return read_standard_link(elf, true, &name, id) && strcmp(id, wanted) == 0;
}

static bool has_checksum(const struct binary *file, uint32_t wanted)
{
    if (file->status.st_size > CHECKSUMMED_SIZE_MAX)
        return false;
    uLong checksum = 0;
    for (off_t offset = 0; offset < file->status.st_size;) {
        Bytef block[32768];
        ssize_t size = TEMP_FAILURE_RETRY(pread(file->descriptor, block, sizeof block, offset));
        if (size <= 0)
            return false;
        checksum = crc32(checksum, block, (uInt)size);
        offset += size;
    }
    return checksum == wanted;
}

/* The binary itself, or a stripped copy, has the right build id too. */
static bool adds_something(const struct binary *file, const struct binary *owner)
{
    if (same_file(&file->status, &owner->status))
        return false;
    CLEANUP(elf_end_indirect) Elf *elf = elf_open(file->descriptor);
    return elf && (sections_have_dwarf(elf) || section_of_type(elf, SHT_SYMTAB) ||
                   section_named(elf, ".debug_frame"));
}

/* Takes the file, which may be NULL, and gives it back if it is the one. */
static struct binary *verify(const struct wanted *wanted, struct binary *file)
{
    if (file && adds_something(file, wanted->owner) &&
        (wanted->build_id[0] ? has_id(file, wanted->build_id)
                             : has_checksum(file, wanted->checksum)))
        return file;
    binary_release(file);
    return NULL;
}

static struct binary *try_path(const struct wanted *wanted, const char *path)
{
    return verify(wanted, binary_open(named_folder, path))
               ?: verify(wanted, binary_open(wanted->owner->root, path));
}

/* Tries PREFIX/FOLDER/NAME, where FOLDER is that of `neighbor`. */
static struct binary *try_near(const struct wanted *wanted, const char *prefix,
                               const char *neighbor, const char *name)
{
    if (neighbor[0] != '/')
        return NULL;
    AUTO_FREE char *path =
        format_string("%s%.*s%s", prefix, (int)(base_name(neighbor) - neighbor), neighbor, name);
    return try_path(wanted, path);
}

static struct binary *try_at_top(const struct wanted *wanted, const char *name, const char *ending)
{
    AUTO_FREE char *path = format_string("/%s%s", name, ending);
    return verify(wanted, binary_open(named_folder, path));
}

/* One that is not stripped, or a debug file that nothing links to. */
static struct binary *find_copy(const struct wanted *wanted)
{
    const char *path = wanted->owner->path;
    if (!named_folder || !wanted->build_id[0])
        return NULL;
    return verify(wanted, binary_open(named_folder, path))
               ?: try_at_top(wanted, base_name(path), "") ?: try_at_top(wanted, base_name(path), ".debug");
}

static struct binary *find_by_build_id(const struct wanted *wanted)
{
    if (strlen(wanted->build_id) <= 2)
        return NULL;
    AUTO_FREE char *path = format_string(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", wanted->build_id,
                                         wanted->build_id + 2);
    struct root *theirs = wanted->owner->root;
    struct binary *file =
        try_at_top(wanted, path + strlen(DEBUG_FOLDER "/"), "") ?: try_path(wanted, path);
    if (file || (theirs && theirs->is_ours))
        return file;
    struct root *ours = root_of_folder("/");
    file = verify(wanted, binary_open(ours, path));
    root_release(ours);
    return file;
}

static struct binary *find_on_server(const struct wanted *wanted)
{
    int descriptor = wanted->build_id[0]
                         ? debuginfod_fetch(wanted->build_id, base_name(wanted->owner->path))
                         : -1;
    return verify(wanted, binary_new(descriptor, "", wanted->owner->root));
}

static struct binary *find_by_link(const struct binary *binary)
{
    CLEANUP(elf_end_indirect) Elf *elf = elf_open(binary->descriptor);
    struct cursor link = section_bytes(section_named(elf, ".gnu_debuglink"));
    AUTO_FREE char *name = format_string("%.*s", NAME_MAX, cursor_string(&link));
    cursor_bytes(&link, -link.position % sizeof(uint32_t));
    struct wanted wanted = {binary, binary->build_id, cursor_u32(&link)};
    if (link.failed || strchr(name, '/') || binary_changed(binary))
        return NULL;
    AUTO_FREE char *hidden = format_string(".debug/%s", name);
    struct binary *file =
        try_at_top(&wanted, name, "") ?: try_near(&wanted, "", binary->path, name);
    if (!file)
        file = try_near(&wanted, "", binary->path, hidden);
    if (!file)
        file = try_near(&wanted, DEBUG_FOLDER, binary->path, name);
    /* Where /lib is a link to /usr/lib, a package may still file its debug files under /lib. */
    if (!file && starts_with(binary->path, "/usr/"))
        file = try_near(&wanted, DEBUG_FOLDER, binary->path + strlen("/usr"), name);
    return file;
}

struct binary *debug_file_find(const struct binary *binary, enum debug_search search)
{
    struct wanted wanted = {.owner = binary, .build_id = binary->build_id};
    struct binary *file = find_by_build_id(&wanted);
    if (!file)
        file = find_by_link(binary) ?: find_copy(&wanted);
    return file || search == DEBUG_SEARCH_DISK ? file : find_on_server(&wanted);
}

struct binary *debug_file_of_build(const char *build_id, const char *path)
{
    struct binary absent = {.path = (char *)path};
    struct wanted wanted = {.owner = &absent, .build_id = build_id};
    /* It is an input's word, and goes into paths. */
    if (build_id[strspn(build_id, "0123456789abcdef")])
        return NULL;
    return find_by_build_id(&wanted) ?: find_copy(&wanted) ?: find_on_server(&wanted);
}

static struct binary *find_supplement_by_name(const struct wanted *wanted, const char *name)
{
    const struct binary *owner = wanted->owner;
    if (name[0] == '/')
        return try_path(wanted, name);
    /* The name is relative to where the file really is, and those in .build-id are often links. */
    return try_near(wanted, "", owner->path, name)
               ?: try_near(wanted, "", read_link(descriptor_link(owner->descriptor).path).path,
                           name);
}

static bool read_gnu_link(Elf *elf, const char **name, char id[BUILD_ID_TEXT_SIZE])
{
    struct cursor link = section_bytes(section_named(elf, ".gnu_debugaltlink"));
    *name = cursor_string(&link);
    size_t size = cursor_remaining(&link);
    build_id_text(cursor_bytes(&link, size), size, id);
    return size;
}

struct binary *debug_file_find_supplement(const struct binary *file)
{
    CLEANUP(elf_end_indirect) Elf *elf = elf_open(file->descriptor);
    const char *linked;
    char build_id[BUILD_ID_TEXT_SIZE];
    if (!read_gnu_link(elf, &linked, build_id) &&
        !read_standard_link(elf, false, &linked, build_id))
        return NULL;
    AUTO_FREE char *name = format_string("%.*s", PATH_MAX, linked);
    struct wanted wanted = {.owner = file, .build_id = build_id};
    struct binary *supplement = find_by_build_id(&wanted);
    if (!supplement)
        supplement = find_supplement_by_name(&wanted, name);
    return supplement ? supplement : find_on_server(&wanted);
}

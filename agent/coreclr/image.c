#include "coreclr/image.h"

#include <string.h>

/* Offsets in the headers of ECMA-335, II.25. */
enum {
    DOS_PE_HEADER = 0x3c,
    PE_SECTION_COUNT = 6,
    PE_OPTIONAL_SIZE = 20,
    PE_OPTIONAL_HEADER = 24,
    OPTIONAL_CLI_HEADER_32 = 208,
    OPTIONAL_CLI_HEADER_64 = 224,
    SECTION_SIZE = 8,
    SECTION_ADDRESS = 12,
    SECTION_FILE_OFFSET = 20,
    SECTION_HEADER_SIZE = 40,
    CLI_METADATA_ADDRESS = 8,
    CLI_METADATA_SIZE = 12,
    CLI_NATIVE_HEADER = 64,
    MAGIC_64 = 0x20b,
};

/* The header of ReadyToRun code. Each of its sections has a type, an address and a size. */
enum {
    NATIVE_FLAGS = 8,
    NATIVE_SECTION_COUNT = 12,
    NATIVE_SECTIONS = 16,
    NATIVE_SECTION_SIZE = 12,
    FLAG_COMPONENT = 0x20,
    FLAG_SEVERAL_MODULES = 0x40,
    SECTION_OF_INLINING = 119,
};

static uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static const uint8_t *locate(const uint8_t *image, bool is_flat, uint32_t address)
{
    if (!is_flat)
        return image + address;
    const uint8_t *header = image + word_at(image + DOS_PE_HEADER);
    const uint8_t *section =
        header + PE_OPTIONAL_HEADER + (uint16_t)word_at(header + PE_OPTIONAL_SIZE);
    for (uint16_t left = (uint16_t)word_at(header + PE_SECTION_COUNT); left; left--) {
        uint32_t offset = address - word_at(section + SECTION_ADDRESS);
        if (offset < word_at(section + SECTION_SIZE))
            return image + word_at(section + SECTION_FILE_OFFSET) + offset;
        section += SECTION_HEADER_SIZE;
    }
    return NULL;
}

static const uint8_t *cli_header(const uint8_t *image, bool is_flat)
{
    if (memcmp(image, "MZ", 2) != 0)
        return NULL;
    const uint8_t *optional = image + word_at(image + DOS_PE_HEADER) + PE_OPTIONAL_HEADER;
    bool is_64 = (uint16_t)word_at(optional) == MAGIC_64;
    return locate(image, is_flat,
                  word_at(optional + (is_64 ? OPTIONAL_CLI_HEADER_64 : OPTIONAL_CLI_HEADER_32)));
}

const void *image_metadata(const uint8_t *image, bool is_flat, uint32_t *size)
{
    const uint8_t *cli = cli_header(image, is_flat);
    if (!cli)
        return NULL;
    *size = word_at(cli + CLI_METADATA_SIZE);
    return locate(image, is_flat, word_at(cli + CLI_METADATA_ADDRESS));
}

bool image_inlining_table(const uint8_t *image, bool is_flat, struct inlining_table *table)
{
    *table = (struct inlining_table){0};
    const uint8_t *cli = image ? cli_header(image, is_flat) : NULL;
    const uint8_t *header = cli ? locate(image, is_flat, word_at(cli + CLI_NATIVE_HEADER)) : NULL;
    if (!header || memcmp(header, "RTR", 4) != 0 || word_at(header + NATIVE_FLAGS) & FLAG_COMPONENT)
        return false;
    table->names_modules = word_at(header + NATIVE_FLAGS) & FLAG_SEVERAL_MODULES;
    const uint8_t *section = header + NATIVE_SECTIONS;
    for (uint32_t left = word_at(header + NATIVE_SECTION_COUNT); left; left--) {
        if (word_at(section) == SECTION_OF_INLINING &&
            (table->bytes = locate(image, is_flat, word_at(section + 4))))
            table->size = word_at(section + 8);
        section += NATIVE_SECTION_SIZE;
    }
    return true;
}

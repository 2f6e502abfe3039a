/*
 * Stands for a static Zydis, which Debian does not have: the shared library lies in the program and
 * is loaded from memory at the first call. As a file beside the program it would need $ORIGIN,
 * which the loader refuses once the program has been given capabilities with setcap.
 */
#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

__asm__(".pushsection .rodata\nzydis_start:\n.incbin \"" ZYDIS_FILE "\"\nzydis_end:\n.popsection");
extern const char zydis_start[] __attribute__((visibility("hidden")));
extern const char zydis_end[] __attribute__((visibility("hidden")));

static struct {
    __typeof__(ZydisDecoderInit) *DecoderInit;
    __typeof__(ZydisDecoderDecodeFull) *DecoderDecodeFull;
    __typeof__(ZydisDecoderDecodeInstruction) *DecoderDecodeInstruction;
    __typeof__(ZydisFormatterInit) *FormatterInit;
    __typeof__(ZydisFormatterSetProperty) *FormatterSetProperty;
    __typeof__(ZydisFormatterFormatInstruction) *FormatterFormatInstruction;
    __typeof__(ZydisRegisterGetLargestEnclosing) *RegisterGetLargestEnclosing;
} zydis;

static void load(void)
{
    ssize_t size = (ssize_t)((uintptr_t)zydis_end - (uintptr_t)zydis_start);
    int file = memfd_create("libZydis.so", MFD_CLOEXEC);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    bool written = file >= 0 && write(file, zydis_start, (size_t)size) == size;
    void *library = written ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    if (library) {
#define LOAD(name) zydis.name = (__typeof__(zydis.name))dlsym(library, "Zydis" #name)
        LOAD(DecoderInit);
        LOAD(DecoderDecodeFull);
        LOAD(DecoderDecodeInstruction);
        LOAD(FormatterInit);
        LOAD(FormatterSetProperty);
        LOAD(FormatterFormatInstruction);
        LOAD(RegisterGetLargestEnclosing);
    } else {
        fprintf(stderr,
                "stackwell: warning: cannot load the x86 decoder, so stacks end at code without "
                "unwind tables: %s\n",
                written ? dlerror() : strerror(errno));
    }
    if (file >= 0)
        close(file);
}

static bool is_loaded(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return zydis.DecoderInit;
}

ZyanStatus ZydisDecoderInit(ZydisDecoder *decoder, ZydisMachineMode machine_mode,
                            ZydisStackWidth stack_width)
{
    return is_loaded() ? zydis.DecoderInit(decoder, machine_mode, stack_width) : ZYAN_STATUS_FAILED;
}

ZyanStatus ZydisDecoderDecodeFull(const ZydisDecoder *decoder, const void *buffer, ZyanUSize length,
                                  ZydisDecodedInstruction *instruction,
                                  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT])
{
    return is_loaded() ? zydis.DecoderDecodeFull(decoder, buffer, length, instruction, operands)
                       : ZYAN_STATUS_FAILED;
}

ZyanStatus ZydisDecoderDecodeInstruction(const ZydisDecoder *decoder, ZydisDecoderContext *context,
                                         const void *buffer, ZyanUSize length,
                                         ZydisDecodedInstruction *instruction)
{
    return is_loaded()
               ? zydis.DecoderDecodeInstruction(decoder, context, buffer, length, instruction)
               : ZYAN_STATUS_FAILED;
}

ZyanStatus ZydisFormatterInit(ZydisFormatter *formatter, ZydisFormatterStyle style)
{
    return is_loaded() ? zydis.FormatterInit(formatter, style) : ZYAN_STATUS_FAILED;
}

ZyanStatus ZydisFormatterSetProperty(ZydisFormatter *formatter, ZydisFormatterProperty property,
                                     ZyanUPointer value)
{
    return is_loaded() ? zydis.FormatterSetProperty(formatter, property, value)
                       : ZYAN_STATUS_FAILED;
}

ZyanStatus ZydisFormatterFormatInstruction(const ZydisFormatter *formatter,
                                           const ZydisDecodedInstruction *instruction,
                                           const ZydisDecodedOperand *operands,
                                           ZyanU8 operand_count, char *buffer, ZyanUSize length,
                                           ZyanU64 runtime_address, void *user_data)
{
    return is_loaded()
               ? zydis.FormatterFormatInstruction(formatter, instruction, operands, operand_count,
                                                  buffer, length, runtime_address, user_data)
               : ZYAN_STATUS_FAILED;
}

ZydisRegister ZydisRegisterGetLargestEnclosing(ZydisMachineMode mode, ZydisRegister reg)
{
    return is_loaded() ? zydis.RegisterGetLargestEnclosing(mode, reg) : ZYDIS_REGISTER_NONE;
}

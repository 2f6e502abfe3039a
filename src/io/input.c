#include "io/input.h"

#include "base/pages.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_SIZE = 128 * 1024,
    MAGIC_SIZE = 4
};

static bool read_block(struct input *input, struct buffer *buffer, size_t *size,
                       struct error *error)
{
    void *space = buffer_extend(buffer, READ_SIZE);
    ssize_t result = TEMP_FAILURE_RETRY(read(input->source, space, READ_SIZE));
    *size = result > 0 ? (size_t)result : 0;
    buffer->size -= READ_SIZE - *size;
    input->bytes_read += *size;
    progress_update(&input->progress, input->bytes_read, input->file_size << input->is_read_twice);
    return result >= 0 || fail_errno(error, "Check the file and its disk.", "cannot read");
}

static bool fill_compressed(struct input *input, struct error *error)
{
    size_t before = input->window.size;
    if (!decompressor_step(input->decompressor, &input->compressed, &input->window, error))
        return false;
    if (input->window.size > before || cursor_remaining(&input->compressed))
        return true;
    uint64_t offset = cursor_offset(&input->compressed);
    size_t size;
    input->raw.size = 0;
    if (!read_block(input, &input->raw, &size, error))
        return false;
    input->compressed = cursor_over(input->raw.bytes, size);
    input->compressed.origin = offset;
    input->ended = !size;
    input->cut = !size && !decompressor_at_boundary(input->decompressor);
    return true;
}

static bool fill(struct input *input, struct error *error)
{
    if (input->position) {
        input->window.size -= input->position;
        memmove(input->window.bytes, input->window.bytes + input->position, input->window.size);
        input->window_offset += input->position;
        input->position = 0;
    }
    if (input->decompressor)
        return fill_compressed(input, error);
    size_t size;
    bool read = read_block(input, &input->window, &size, error);
    input->ended = !size;
    return read;
}

bool input_fill(struct input *input, size_t wanted, struct error *error)
{
    /* A recognizer asks for much at once, and the window would otherwise grow step by step. */
    size_t room = min_u64(wanted, input->file_size) + READ_SIZE;
    if (room > input->window.capacity) {
        struct buffer *window = &input->window;
        window->bytes = vector_grown(window->bytes, 1, room + 1, &window->capacity);
        pages_prefault(window->bytes + window->size, room - window->size);
    }
    while (input->window.size - input->position < wanted && !input->ended)
        if (!fill(input, error))
            return false;
    return true;
}

bool input_take(struct input *input, size_t size, struct cursor *bytes, struct error *error)
{
    struct cursor all;
    if (!input_peek(input, size, &all, error))
        return false;
    *bytes = cursor_slice(&all, size);
    input_consume(input, bytes->size);
    return true;
}

/* Takes over the result of an open() or a dup(). */
static bool start(struct input *input, int descriptor, const char *name, struct error *error)
{
    *input = (struct input){.name = name, .descriptor = descriptor, .source = descriptor};
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return fail_errno(error,
                          errno == EACCES ? "Ask its owner for read permission, or use sudo."
                                          : "Check the path. `stackwell record` makes a recording.",
                          "cannot open");
    if (S_ISDIR(status.st_mode))
        return fail(error, "Name a file in it.", "is a folder, not a profile");
    if (isatty(descriptor))
        return fail(error, "Name a file, or pipe one in.", "is a terminal, not a profile");
    input->is_plain_file = S_ISREG(status.st_mode) && lseek(descriptor, 0, SEEK_CUR) == 0;
    input->file_size = input->is_plain_file ? (uint64_t)status.st_size : 0;
    struct cursor head;
    if (!input_peek(input, MAGIC_SIZE, &head, error))
        return false;
    input->decompressor = decompressor_for(head);
    if (input->decompressor) {
        input->raw = input->window;
        input->window = (struct buffer){0};
        buffer_text(&input->window); /* a cursor over no memory would count as failed */
        input->compressed = head;
        input->is_plain_file = input->ended = false;
    }
    return true;
}

bool input_open(struct input *input, const char *path, struct error *error)
{
    if (strcmp(path, "-") == 0)
        return start(input, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "standard input", error);
    return start(input, open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY), path, error);
}

bool input_open_descriptor(struct input *input, int descriptor, const char *name,
                           struct error *error)
{
    lseek(descriptor, 0, SEEK_SET);
    return start(input, fcntl(descriptor, F_DUPFD_CLOEXEC, 0), name, error);
}

void input_close(struct input *input)
{
    progress_end(&input->progress);
    if (input->source != input->descriptor)
        close_indirect(&input->source);
    close_indirect(&input->descriptor);
    decompressor_free(TAKE(input->decompressor));
    buffer_free(&input->raw);
    buffer_free(&input->window);
}

void input_rewind(struct input *input)
{
    if (input->window_offset) {
        lseek(input->source, 0, SEEK_SET);
        input->window_offset = input->window.size = 0;
        input->ended = false;
    }
    input->position = 0;
}

bool input_as_file(struct input *input, struct error *error)
{
    if (input->is_plain_file)
        return true;
    AUTO_CLOSE int copy = temporary_file_open(error);
    struct cursor bytes;
    do {
        if (copy < 0 || !input_peek(input, 1, &bytes, error))
            return false;
        if (!write_all(copy, bytes.bytes, bytes.size))
            return fail_errno(error, "Set TMPDIR to a folder with more room.",
                              "cannot keep a copy in %s", temporary_folder());
        input_consume(input, bytes.size);
    } while (bytes.size);
    decompressor_free(TAKE(input->decompressor));
    input->source = take_descriptor(&copy);
    input->is_plain_file = true;
    input->file_size = input_offset(input);
    input->bytes_read = 0;
    input_rewind(input);
    return true;
}

bool read_at(int descriptor, uint64_t offset, size_t size, struct buffer *memory,
             struct cursor *bytes, struct error *error)
{
    memory->size = 0;
    void *space = buffer_extend(memory, size);
    bytes->bytes = space;
    bytes->size = size;
    ssize_t result = TEMP_FAILURE_RETRY(pread(descriptor, space, size, (off_t)offset));
    if (result < 0)
        return fail_errno(error, "Check the file and its disk.", "cannot read at offset %" PRIu64,
                          offset);
    return (size_t)result == size ||
           fail(error, "Try again.", "the file shrank while offset %" PRIu64 " was read", offset);
}

int temporary_file_open(struct error *error)
{
    AUTO_FREE char *path = format_string("%s/stackwell-XXXXXX", temporary_folder());
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        fail_errno(error, "Set TMPDIR to a folder that you can write to.",
                   "cannot make a temporary file in %s", temporary_folder());
    else
        unlink(path);
    return descriptor;
}

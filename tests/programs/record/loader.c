/* Gets its code in unusual ways. `loader SCENE ARGUMENT...` prints "ready", and then works. */
#define _GNU_SOURCE
#include "burn.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

typedef void spinner(double seconds);

static void check(int is_right, const char *what)
{
    if (is_right)
        return;
    perror(what);
    exit(1);
}

static void say_ready(void)
{
    puts("ready");
    fflush(stdout);
}

static void *load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    check(library != NULL, path);
    return library;
}

static KEEP void work_in(void *library, double seconds)
{
    ((spinner *)dlsym(library, "spin"))(seconds);
}

/* Takes the descriptor of the copy, and returns it. */
static int copy_file(const char *path, int copy)
{
    int original = open(path, O_RDONLY);
    check(sendfile(copy, original, NULL, 1 << 30) > 0, path);
    close(original);
    return copy;
}

static long unloads, slow_unloads;

static long count_sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static void allow_descriptors(rlim_t count)
{
    check(setrlimit(RLIMIT_NOFILE, &(struct rlimit){count, 64}) == 0, "setrlimit");
}

/*
 * "rebuilt", "renamed" and "overwritten" load a copy at one path. "unseen" and "crowded" use the C
 * library's own dlclose(), with nothing in front of it, and the latter leaves no descriptor free.
 */
static void visit(const char *way, const char *path, double seconds)
{
    int is_crowded = strcmp(way, "crowded") == 0;
    if (strcmp(way, "rebuilt") == 0)
        unlink("plugin.so");
    if (strcmp(way, "rebuilt") == 0 || strcmp(way, "overwritten") == 0) {
        close(copy_file(path, open("plugin.so", O_WRONLY | O_CREAT | O_TRUNC, 0755)));
        path = "./plugin.so";
    }
    if (strcmp(way, "renamed") == 0) {
        close(copy_file(path, open("next.so", O_WRONLY | O_CREAT, 0755)));
        check(rename("next.so", "plugin.so") == 0, "rename");
        path = "./plugin.so";
    }
    void *library = load(path);
    allow_descriptors(is_crowded ? 0 : 64);
    work_in(library, seconds);
    allow_descriptors(64);
    int (*unload)(void *) = dlclose;
    if (is_crowded || strcmp(way, "unseen") == 0)
        unload = (int (*)(void *))dlsym(load("libc.so.6"), "dlclose");
    long sleeps = count_sleeps();
    unload(library);
    slow_unloads += count_sleeps() > sleeps;
    unloads++;
}

static KEEP void visit_first(const char *way, const char *path, double seconds)
{
    visit(way, path, seconds);
}

static KEEP void visit_second(const char *way, const char *path, double seconds)
{
    visit(way, path, seconds);
}

/* WAY FIRST SECOND SECONDS-FOR-EACH */
static void reload(char **words, double seconds)
{
    say_ready();
    while (thread_seconds() < seconds) {
        visit_first(words[0], words[1], atof(words[3]));
        visit_second(words[0], words[2], atof(words[3]));
    }
    printf("%ld %ld\n", unloads, slow_unloads);
}

static void *load_without_a_path(const char *way, const char *path)
{
    int is_file = strcmp(way, "deleted") == 0;
    int copy = copy_file(path, is_file ? open("plugin.so", O_WRONLY | O_CREAT, 0755)
                                       : memfd_create("plugin.so", 0));
    char name[40] = "./plugin.so";
    if (!is_file)
        snprintf(name, sizeof name, "/proc/self/fd/%d", copy);
    void *library = load(name);
    unlink("plugin.so");
    if (strcmp(way, "open-memfd") != 0)
        close(copy);
    return library;
}

struct text {
    const char *name;
    char *start, *end;
};

static int find_text(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct text *text = argument;
    size_t page = (size_t)getpagesize();
    for (int i = 0; i < info->dlpi_phnum && strcmp(info->dlpi_name, text->name) == 0; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        size_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
            text->start = (char *)(start / page * page);
            text->end = (char *)((start + segment->p_memsz + page - 1) / page * page);
        }
    }
    return text->start != NULL;
}

static struct text text_of(const char *name)
{
    struct text text = {name, NULL, NULL};
    check(dl_iterate_phdr(find_text, &text), name);
    return text;
}

/* In one step, so that it can replace the very code that does it. */
static void replace_text(struct text text, const char *contents)
{
    size_t size = (size_t)(text.end - text.start);
    int memory = memfd_create("huge", 0);
    check(write(memory, contents, size) == (ssize_t)size, "write");
    check(mmap(text.start, size, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED, memory, 0) ==
              text.start,
          "mmap");
    close(memory);
}

/* Its first page is empty for a while, as in the programs that do this from another library. */
static void move_text_to_anonymous_memory(struct text text)
{
    size_t size = (size_t)(text.end - text.start);
    char *contents = memcpy(malloc(size), text.start, size);
    check(mmap(text.start, size, PROT_READ | PROT_WRITE | PROT_EXEC,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == text.start,
          "mmap");
    memcpy(text.start, contents, size);
    free(contents);
}

static KEEP void work_here(double seconds)
{
    burn(seconds);
}

/* Puts a loop of its own where a function of a library was. */
static KEEP void generate_over(const char *path, double seconds)
{
    static const char count_down[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
    void *library = load(path);
    work_in(library, 0.05);
    char *place = dlsym(library, "spin");
    struct text text = text_of(path);
    dlclose(library);
    check(mmap(text.start, (size_t)(text.end - text.start), PROT_READ | PROT_WRITE | PROT_EXEC,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == text.start,
          "mmap");
    memcpy(place, count_down, sizeof count_down);
    say_ready();
    while (thread_seconds() < seconds)
        ((void (*)(long))place)(1000000);
}

/* SECONDS SCENE ARGUMENT... */
int main(int count, char **words)
{
    check(count >= 3, "usage");
    double seconds = atof(words[1]);
    const char *scene = words[2];
    void *library = NULL;
    if (strcmp(scene, "reload") == 0) {
        reload(words + 3, seconds);
        return 0;
    }
    if (strcmp(scene, "generate") == 0) {
        generate_over(words[3], seconds);
        return 0;
    }
    if (strcmp(scene, "pathless") == 0) {
        library = load_without_a_path(words[3], words[4]);
    } else if (strcmp(scene, "copy-library") == 0) {
        library = load(words[3]);
        move_text_to_anonymous_memory(text_of(words[3]));
    } else if (strcmp(scene, "copy-program") == 0) {
        replace_text(text_of(""), text_of("").start);
    } else if (strcmp(scene, "load-in-chroot") == 0) {
        check(chroot(words[3]) == 0, "chroot");
        library = load(words[4]);
    } else if (strcmp(scene, "load-before-chroot") == 0) {
        library = load(words[4]);
        check(chroot(words[3]) == 0, "chroot");
    } else {
        library = load(words[3]);
    }
    say_ready();
    if (library)
        work_in(library, seconds);
    else
        work_here(seconds);
    return 0;
}

/* perf's copies of the files that it has recorded, by build id. `perf archive` packs them. */
#pragma once

/*
 * The path of a copy, or NULL. `kind` is "elf", "vdso" or "kallsyms". `symfs` may be NULL, and
 * else is searched for a cache of its own. The caller frees the path.
 */
char *build_id_cache_find(const char *symfs, const char *build_id, const char *kind);

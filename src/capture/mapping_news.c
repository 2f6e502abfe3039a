#include "capture/mapping_news.h"

#include "base/hash.h"

void mapping_news_free(struct mapping_news *news)
{
    map_free(&news->told);
}

bool mapping_news_tell(struct mapping_news *news, const struct mapping_list *list,
                       struct resolver *resolver, const struct moment *moment)
{
    CLEANUP(map_free) struct map before = news->told;
    news->told = (struct map){0};
    bool has_news = false;
    vector_for_each (mapping, &list->mappings) {
        uint64_t description = hash_mix(hash_mix(mapping->start, mapping->size), mapping->inode);
        map_insert(&news->told, description);
        if (map_find(&before, description))
            continue;
        resolver_map(resolver, moment, mapping);
        has_news = true;
    }
    return has_news;
}

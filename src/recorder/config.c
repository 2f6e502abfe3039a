#include "recorder/config.h"

void recorder_config_free(struct recorder_config *config)
{
    target_free(&config->target);
    vector_free(&config->events);
    vector_free(&config->sources.tracing.only);
    vector_free(&config->outputs.paths);
    filters_free(&config->filters);
    vector_free(&config->push.labels);
}

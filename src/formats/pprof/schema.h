/* The numbers of the fields of profile.proto, and the conventions that we add to it. */
#pragma once

enum profile_field {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_DROP_FRAMES = 7,
    PROFILE_KEEP_FRAMES = 8,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_TYPE = 14,
    PROFILE_LAST_FIELD = 15,
};

enum value_type_field {
    VALUE_TYPE_NAME = 1,
    VALUE_TYPE_UNIT = 2,
};

enum sample_field {
    SAMPLE_LOCATION = 1,
    SAMPLE_VALUE = 2,
    SAMPLE_LABEL = 3,
};

enum label_field {
    LABEL_KEY = 1,
    LABEL_STRING = 2,
    LABEL_NUMBER = 3,
    LABEL_UNIT = 4,
};

enum mapping_field {
    MAPPING_ID = 1,
    MAPPING_START = 2,
    MAPPING_LIMIT = 3,
    MAPPING_OFFSET = 4,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_FILES = 8,
    MAPPING_HAS_LINES = 9,
    MAPPING_HAS_INLINES = 10,
};

enum location_field {
    LOCATION_ID = 1,
    LOCATION_MAPPING = 2,
    LOCATION_ADDRESS = 3,
    LOCATION_LINE = 4, /* innermost first */
    LOCATION_IS_FOLDED = 5,
};

enum line_field {
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
};

enum function_field {
    FUNCTION_ID = 1,
    FUNCTION_NAME = 2,
    FUNCTION_SYSTEM_NAME = 3,
    FUNCTION_FILE = 4,
    FUNCTION_START_LINE = 5,
};

/* The number of samples: of every other column, or with an event's name before it, of that one. */
#define COLUMN_SAMPLES "samples"
#define COLUMN_CPU "cpu"

#define LABEL_PID "pid"
#define LABEL_PROCESS "process"
#define LABEL_TID "tid"
#define LABEL_THREAD "thread"
#define LABEL_STATE "state"

/*
 * A mapping whose range is not known starts at 0, and its limit tells its kind of code. When pprof
 * merges files it changes the ids of mappings, but keeps those of different sizes apart.
 */
#define LIMIT_OF_KIND(kind) (UINT64_MAX - (((uint64_t)(kind) + 1) << 20))

/* pprof does not show a comment that starts with "#". */
#define COMMENT_VERSION "#stackwell version=" /* so its names need no tidying */
#define COMMENT_CPU_EVENT "#stackwell cpu="   /* what the column "cpu" is really called */
#define COMMENT_NATIVE "#stackwell native="   /* a path that suggests another kind of code */
#define COMMENT_LOST "#stackwell lost="
#define COMMENT_PROPERTY "#stackwell property=" /* "KEY VALUE" */

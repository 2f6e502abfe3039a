# Supplies what the headers of Debian 11 lack. The program tries each of these when it runs, so it
# is as good as one built with newer headers.
include(CheckStructHasMember)

foreach(call close_range openat2)
  check_symbol_exists(SYS_${call} sys/syscall.h HAS_SYS_${call})
  if(NOT HAS_SYS_${call})
    add_compile_definitions(SYS_${call}=__NR_${call})
  endif()
endforeach()

check_struct_has_member("struct perf_event_attr" sig_data linux/perf_event.h HAS_LINUX_5_13)
if(NOT HAS_LINUX_5_13 AND NOT STACKWELL_UNPACKED)
  # A macro cannot add bit fields, so a copy of the header gets them.
  find_file(PERF_EVENT_HEADER linux/perf_event.h REQUIRED)
  file(READ ${PERF_EVENT_HEADER} original)
  string(REGEX REPLACE "__reserved_1 *: 30;"
         "build_id : 1, inherit_thread : 1, remove_on_exec : 1, __reserved_1 : 27;"
         extended "${original}")
  string(COMPARE NOTEQUAL "${extended}" "${original}" is_extended)
  require(is_extended "the headers of Linux 5.10, or of 5.13 or later" libc6-dev)
  file(GENERATE OUTPUT old_headers/linux/perf_event.h CONTENT "${extended}
#define PERF_COUNT_SW_CGROUP_SWITCHES 11
#define PERF_RECORD_MISC_MMAP_BUILD_ID (1 << 14)
#define PERF_SAMPLE_WEIGHT_STRUCT (1U << 24)
#define PERF_SAMPLE_WEIGHT_TYPE (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)
")
  include_directories(SYSTEM ${PROJECT_BINARY_DIR}/old_headers)
endif()

if(curl_HEADERS)
  file(STRINGS ${curl_HEADERS}/curl/curl.h has_ca_in_memory REGEX CURLOPT_CAINFO_BLOB)
  if(NOT has_ca_in_memory)
    target_compile_definitions(libraries INTERFACE CURLOPT_CAINFO_BLOB=40309)
  endif()
endif()

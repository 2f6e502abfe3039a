# Finds CLANG and BPFTOOL, unless they are given. A program counts only if it does the job.

# Sets `variable` to the first of the programs named whose --version matches `pattern`.
function(find_working variable pattern)
  foreach(name IN LISTS ARGN)
    if(${variable})
      return()
    endif()
    find_program(candidate NAMES ${name} PATHS /usr/sbin /sbin)
    execute_process(COMMAND ${candidate} --version OUTPUT_VARIABLE version ERROR_QUIET)
    if(version MATCHES "${pattern}")
      set(${variable} ${candidate} CACHE FILEPATH "For the BPF program" FORCE)
    endif()
    unset(candidate CACHE)
  endforeach()
endfunction()

# A distribution whose `clang` is too old may have a newer one under a name with a number.
foreach(major RANGE 30 14 -1)
  list(APPEND numbered_clangs clang-${major})
endforeach()
find_working(CLANG "clang version (1[4-9]|[2-9][0-9])" clang ${numbered_clangs})
require(CLANG "clang 14 or later" clang)

# Ubuntu's bpftool is a script that fails unless the running kernel's tools are installed. Those of
# any other kernel serve as well.
file(GLOB kernel_tools /usr/lib/linux-tools/*/bpftool)
list(SORT kernel_tools COMPARE NATURAL ORDER DESCENDING)
find_working(BPFTOOL "bpftool v(5\\.1[3-9]|[6-9]|[1-9][0-9])" bpftool ${kernel_tools})
require(BPFTOOL "bpftool 5.13 or later" bpftool)

if(NOT CLANG OR NOT BPFTOOL)
  list(APPEND advice "To do without the bpf sampler, pass -DSTACKWELL_BPF=OFF.")
endif()

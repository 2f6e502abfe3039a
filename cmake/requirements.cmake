# Says what to install when something is missing. pip's users have not come through ./dev.

# Stops with that advice unless `variable` is true.
function(require variable what)
  if(${variable})
    return()
  endif()
  file(READ "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../scripts/packages.txt" packages)
  string(REGEX REPLACE ".*\n\\[build\\]\n([^[#]*).*" "\\1" packages "${packages}")
  string(REGEX REPLACE " [^\n]*" "" packages "${packages}")
  string(STRIP "${packages}" packages)
  string(REPLACE "\n" " " packages "${packages}")
  message(FATAL_ERROR "Stackwell cannot be built without ${what}. On Debian, run as root:\n"
                      "  apt-get install ${packages}\n"
                      "On Ubuntu, bpftool is in linux-tools-generic. Elsewhere, install the "
                      "counterparts of these packages. A wheel needs none of them.")
endfunction()

# pip's build sets CC to the compiler that built Python, which this machine may not have.
if(SKBUILD AND "$ENV{CC}" MATCHES "^([^ ]+)")
  find_program(PYTHONS_C_COMPILER "${CMAKE_MATCH_1}")
  if(NOT PYTHONS_C_COMPILER)
    unset(ENV{CC})
  endif()
endif()
if(NOT CMAKE_C_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE AND NOT DEFINED ENV{CC})
  find_program(ANY_C_COMPILER NAMES cc gcc clang)
  require(ANY_C_COMPILER "a C compiler")
endif()

# Says what is missing and how to install it. pip's users have not come through ./dev.

# Unless `variable` is true, notes that `what` is missing. `package` is its name in packages.txt.
function(require variable what package)
  if(NOT ${variable})
    set_property(GLOBAL APPEND PROPERTY missing_things "${what}")
    set_property(GLOBAL APPEND PROPERTY missing_packages ${package})
  endif()
endfunction()

# Stops if anything was missing, and names all of it. The arguments are further lines of advice.
function(stop_if_missing)
  get_property(things GLOBAL PROPERTY missing_things)
  get_property(packages GLOBAL PROPERTY missing_packages)
  if(NOT things)
    return()
  endif()
  execute_process(COMMAND bash -c [[source scripts/packages.sh && install_command "$@"]] dev
                          ${packages}
                  WORKING_DIRECTORY "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/.."
                  OUTPUT_VARIABLE command OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(command)
    set(remedy "As root, run:\n  ${command}")
  else()
    list(JOIN packages " " packages)
    set(remedy "Install your distribution's counterparts of these Debian packages:\n  ${packages}")
  endif()
  list(JOIN things "\n  " things)
  list(JOIN ARGN "\n" advice)
  message(FATAL_ERROR "Stackwell cannot be built without:\n  ${things}\n${remedy}\n${advice}")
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
  require(ANY_C_COMPILER "a C compiler" "gcc;libc6-dev")
  stop_if_missing("docs/reference/installing.md lists all that the build needs.")
endif()

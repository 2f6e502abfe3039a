# Run when the wheel is put together: copies the shared libraries that `program` needs beyond
# glibc, and the licence notices of those and of `static_libraries`.
cmake_policy(VERSION 3.18)

# Sets `notices` to the licence files of the distribution's package that owns `library`.
function(find_notices library)
  get_filename_component(library "${library}" REALPATH)
  # dpkg may know it by its path from before /lib became a link.
  string(REGEX REPLACE "^/usr" "" old_path "${library}")
  execute_process(COMMAND dpkg-query --search "${library}" "${old_path}"
                  OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  set(copyright "/usr/share/doc/${package}/copyright")
  if(package AND EXISTS "${copyright}")
    file(READ "${copyright}" text)
    string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" cited "${text}")
    set(notices "${copyright}" ${cited} PARENT_SCOPE)
  else()
    execute_process(COMMAND rpm --query --licensefiles --file "${library}"
                    OUTPUT_VARIABLE listed ERROR_QUIET)
    string(REGEX MATCHALL "/usr/share/[^\n]+" listed "${listed}")
    set(notices ${listed} PARENT_SCOPE)
  endif()
endfunction()

# A wheel cannot hold links, so this copies what `path` leads to.
function(copy_into folder path)
  get_filename_component(name "${path}" NAME)
  get_filename_component(real "${path}" REALPATH)
  file(INSTALL "${real}" DESTINATION "${CMAKE_INSTALL_PREFIX}/${folder}" RENAME "${name}")
endfunction()

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" RESOLVED_DEPENDENCIES_VAR shared_libraries
     PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|dl|m|pthread|resolv|rt|util)\\.so")
foreach(library IN LISTS shared_libraries)
  copy_into(lib/bundled "${library}")
endforeach()

foreach(library IN LISTS shared_libraries static_libraries)
  get_filename_component(name "${library}" NAME_WE)
  find_notices("${library}")
  if(NOT notices)
    message(WARNING "Found no licence notice for ${library}. Add it before passing the wheel on.")
  endif()
  foreach(notice IN LISTS notices)
    if(EXISTS "${notice}")
      copy_into("licenses/${name}" "${notice}")
    endif()
  endforeach()
endforeach()

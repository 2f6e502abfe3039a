# Finds the distribution's libraries, for the target `libraries`. Turns off `with_bpf` and
# `with_zydis` where the distribution is too old to have what they need.
find_package(PkgConfig QUIET)
require(PKG_CONFIG_FOUND pkg-config pkg-config)
stop_if_missing("docs/reference/installing.md lists all that the build needs.")

# Their compiler flags are left out: ncurses's choose a standard of the C library for every file.
function(use_module module package)
  pkg_check_modules(${module} QUIET ${module})
  require(${module}_FOUND ${module} ${package})
  target_include_directories(libraries SYSTEM INTERFACE ${${module}_INCLUDE_DIRS})
  target_link_libraries(libraries INTERFACE ${${module}_LINK_LIBRARIES})
  if(STACKWELL_STATIC) # an archive does not bring what it needs itself
    target_link_libraries(libraries INTERFACE ${${module}_STATIC_LIBRARIES})
  endif()
endfunction()

use_module(libbpf libbpf-dev)
use_module(libdw libdw-dev)
use_module(libelf libelf-dev)
use_module(libzstd libzstd-dev)
use_module(zlib zlib1g-dev)
use_module(liblzma liblzma-dev)
use_module(ncursesw libncurses-dev)

# For a library that has no file for pkg-config, in some versions or in all.
function(use_library name header package)
  find_library(${name}_LIBRARY NAMES ${name} ${name}_s) # yajl's archive has that name
  find_path(${name}_HEADERS NAMES ${header})
  if(${name}_LIBRARY AND ${name}_HEADERS)
    set(found ON)
    target_include_directories(libraries SYSTEM INTERFACE ${${name}_HEADERS})
    target_link_libraries(libraries INTERFACE ${${name}_LIBRARY})
  endif()
  require(found lib${name} "${package}")
endfunction()

use_library(deflate libdeflate.h libdeflate-dev)
use_library(yajl yajl/yajl_parse.h libyajl-dev)
use_library(iberty "libiberty/demangle.h;demangle.h" libiberty-dev)

# Only their headers: these libraries are loaded when they are needed.
function(use_header name header package)
  find_path(${name}_HEADERS ${header})
  require(${name}_HEADERS <${header}> ${package})
  if(${name}_HEADERS)
    target_include_directories(libraries SYSTEM INTERFACE ${${name}_HEADERS})
  endif()
endfunction()

use_header(capstone capstone/capstone.h libcapstone-dev)
use_header(curl curl/curl.h libcurl4-openssl-dev)
use_header(debuginfod elfutils/debuginfod.h libdebuginfod-dev)

# As on Debian 11 and Ubuntu 22.04. There is nothing to install there, so the build goes on.
if(libbpf_FOUND AND libbpf_VERSION VERSION_LESS 0.8)
  set(old_libbpf ON)
  if(with_bpf)
    set(with_bpf OFF)
    list(APPEND left_out "The bpf sampler, which needs libbpf 0.8. This is ${libbpf_VERSION}.")
  endif()
endif()

if(with_zydis)
  find_path(ZYDIS_4_HEADERS Zydis/Disassembler.h) # version 3 has no such file
  if(old_libbpf AND NOT ZYDIS_4_HEADERS)
    set(with_zydis OFF)
    list(APPEND left_out "The unwinding of x86-64 code without tables, which needs Zydis 4.")
  else()
    use_library(Zydis Zydis/Disassembler.h libzydis-dev)
    use_header(Zycore Zycore/Types.h libzycore-dev)
    if(NOT Zydis_HEADERS)
      list(APPEND advice "If there is no package of Zydis 4, pass -DSTACKWELL_ZYDIS=OFF.")
    endif()
  endif()
endif()

if(left_out)
  list(JOIN left_out "\n  " left_out)
  message(WARNING "This build leaves out:\n  ${left_out}\n"
                  "The wheel has every part, and so has ./dev build on Debian 11.")
endif()

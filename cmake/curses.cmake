# ncursesw, for the terminal browser. Its own compiler flags are left out: they choose a standard
# of the C library for every file, which _GNU_SOURCE already covers.
pkg_check_modules(CURSES ncursesw)
require(CURSES_FOUND ncursesw)
target_include_directories(stackwell_core SYSTEM PRIVATE ${CURSES_INCLUDE_DIRS})
target_link_libraries(stackwell_core PUBLIC ${CURSES_LINK_LIBRARIES})

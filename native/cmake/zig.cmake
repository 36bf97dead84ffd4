# A toolchain file that cross-builds with zig:
#   cmake -S native -B build/windows --toolchain cmake/zig.cmake -DZIG_TARGET=x86_64-windows-gnu
# ZIG is the program's path, if it is not on PATH.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG ZIG_TARGET)
find_program(ZIG zig REQUIRED)
if(NOT ZIG_TARGET MATCHES "^([^-]+)-(linux|windows|macos)")
    message(FATAL_ERROR "Set ZIG_TARGET, as to x86_64-windows-gnu or aarch64-macos")
endif()

set(system_linux Linux)
set(system_windows Windows)
set(system_macos Darwin)
set(CMAKE_SYSTEM_PROCESSOR ${CMAKE_MATCH_1})
set(CMAKE_SYSTEM_NAME ${system_${CMAKE_MATCH_2}})

set(CMAKE_C_COMPILER ${ZIG} cc -target ${ZIG_TARGET})
set(CMAKE_AR ${ZIG} CACHE FILEPATH "")
set(CMAKE_USER_MAKE_RULES_OVERRIDE_C ${CMAKE_CURRENT_LIST_DIR}/zig-archive.cmake)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
# zig builds a C runtime for each level of optimisation, which takes a minute or more.
set(CMAKE_TRY_COMPILE_CONFIGURATION ${CMAKE_BUILD_TYPE})

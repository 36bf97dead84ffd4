cmake_minimum_required(VERSION 3.20)
file(STRINGS include/retick/base.h version REGEX "^#define RTK_VERSION_")
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version . version)
project(retick VERSION ${version} LANGUAGES C)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
option(RTK_TESTS "Build the C tests" ${top_level})
option(RTK_WERROR "Treat warnings as errors" OFF)
option(RTK_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(RTK_FUZZ "Build the libFuzzer targets; needs clang and RTK_SANITIZE" OFF)

include(GNUInstallDirs)
find_package(Threads REQUIRED)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# What every file of the library and of its tests is built with.
add_library(retick_options INTERFACE)
target_include_directories(retick_options INTERFACE . include)
target_compile_definitions(retick_options INTERFACE RTK_BUILDING)
target_compile_options(retick_options INTERFACE
    -O3 -ffp-contract=off -fno-math-errno -fno-trapping-math -Wall -Wextra)
target_link_libraries(retick_options INTERFACE Threads::Threads m)
if(RTK_WERROR)
    target_compile_options(retick_options INTERFACE -Werror)
endif()
if(RTK_SANITIZE)
    set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
    # Instrumented loops do not vectorise, so more optimisation would only slow the build.
    target_compile_options(retick_options INTERFACE ${sanitizers} -O1 -g1 -fno-omit-frame-pointer)
    target_link_options(retick_options INTERFACE ${sanitizers})
endif()
if(RTK_FUZZ)
    target_compile_options(retick_options INTERFACE -fsanitize=fuzzer-no-link)
endif()

set(paths baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$" AND NOT RTK_FUZZ)
    list(APPEND paths avx2 avx512)
    target_compile_definitions(retick_options INTERFACE RTK_HAVE_X86_PATHS)
    # gcc's vectoriser can fuse a multiply and an add despite -ffp-contract=off.
    set(flags_baseline -mno-fma)
    set(flags_avx2 -mavx2 -mno-fma)
    set(flags_avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mprefer-vector-width=512)
    if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
        # clang would turn AVX-512 off along with it.
        list(APPEND flags_avx512 -mno-fma)
    endif()
endif()

file(GLOB sources CONFIGURE_DEPENDS core/*.c plan/*.c record/*.c)
set(simd_sources ${sources})
list(FILTER simd_sources INCLUDE REGEX "_simd\\.c$")
list(FILTER sources EXCLUDE REGEX "_simd\\.c$")

add_library(retick_common OBJECT ${sources})
target_link_libraries(retick_common PRIVATE retick_options)
target_compile_options(retick_common PRIVATE ${flags_baseline})
set(objects $<TARGET_OBJECTS:retick_common>)

foreach(path IN LISTS paths)
    add_library(retick_${path} OBJECT ${simd_sources})
    target_link_libraries(retick_${path} PRIVATE retick_options)
    target_compile_definitions(retick_${path} PRIVATE RTK_ISA=${path})
    target_compile_options(retick_${path} PRIVATE ${flags_${path}})
    list(APPEND objects $<TARGET_OBJECTS:retick_${path}>)
endforeach()

add_library(retick SHARED ${objects})
target_link_libraries(retick PRIVATE retick_options)
add_library(retick_static STATIC ${objects})
include(cmake/install.cmake)

# It holds its own copy of the library, so that it runs from wherever it is put.
add_executable(rtk-play player/main.c ${objects})
target_link_libraries(rtk-play PRIVATE retick_options ${CMAKE_DL_LIBS})
# A plugin takes Retick's functions from the program that loads it.
target_compile_definitions(rtk-play PRIVATE RTK_PLAY_LOADS_PLUGINS)
set_target_properties(rtk-play PROPERTIES ENABLE_EXPORTS ON)
install(TARGETS rtk-play)

if(RTK_TESTS)
    enable_testing()
    # Linked statically, so that a test can reach functions that the shared library hides.
    file(GLOB tests CONFIGURE_DEPENDS tests/test_*.c)
    foreach(source IN LISTS tests)
        get_filename_component(name ${source} NAME_WE)
        add_executable(${name} ${source})
        target_link_libraries(${name} PRIVATE retick_static retick_options)
        target_compile_options(${name} PRIVATE -UNDEBUG)
        add_test(NAME ${name} COMMAND ${name})
    endforeach()
endif()

if(RTK_FUZZ)
    # These hold a copy of every operation, which takes minutes to optimise with coverage counters.
    set_source_files_properties(plan/scalar_run.c ${simd_sources}
        PROPERTIES COMPILE_OPTIONS "-O0;-fno-sanitize=fuzzer-no-link")
    foreach(name IN ITEMS fuzz_checkpoint fuzz_log fuzz_plan)
        add_executable(${name} fuzz/${name}.c ${objects})
        target_link_libraries(${name} PRIVATE retick_options -fsanitize=fuzzer)
    endforeach()
    target_sources(fuzz_checkpoint PRIVATE fuzz/mutator.c)
    target_sources(fuzz_log PRIVATE fuzz/mutator.c)
endif()

# The wheel: libretick, its sources and the Python binding. A C host needs only native/.
cmake_minimum_required(VERSION 3.20)
project(retick_wheel LANGUAGES C)

set(CMAKE_INSTALL_MESSAGE NEVER)
set(CMAKE_INSTALL_BINDIR ${SKBUILD_SCRIPTS_DIR})
set(CMAKE_INSTALL_LIBDIR retick/_c/lib)
set(CMAKE_INSTALL_INCLUDEDIR retick/_c/include)
enable_testing()
add_subdirectory(native)

install(DIRECTORY native/ops native/core native/plan native/record native/colony native/player
    DESTINATION retick/_c)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB_RECURSE public_headers CONFIGURE_DEPENDS native/include/retick/*.h)
set(generator ${PROJECT_SOURCE_DIR}/tools/generate_ffi.py)
set(callbacks ${PROJECT_SOURCE_DIR}/packages/retick/_callbacks.cdef)
add_custom_command(
    OUTPUT _ffi.c declared.c
    COMMAND Python::Interpreter ${generator} ${PROJECT_SOURCE_DIR}/native/include ${callbacks}
        _ffi.c declared.c
    DEPENDS ${generator} ${callbacks} ${public_headers}
    VERBATIM)

# A module may leave symbols undefined, so this program links with every function in its stead.
add_executable(declared declared.c)
target_link_libraries(declared PRIVATE retick retick_options)

python_add_library(_ffi MODULE WITH_SOABI _ffi.c)
target_link_libraries(_ffi PRIVATE retick)
add_dependencies(_ffi declared)
target_compile_options(_ffi PRIVATE -O1)
if(APPLE)
    set_target_properties(_ffi PROPERTIES INSTALL_RPATH @loader_path/_c/lib)
else()
    set_target_properties(_ffi PROPERTIES INSTALL_RPATH $ORIGIN/_c/lib)
endif()
install(TARGETS _ffi DESTINATION retick)

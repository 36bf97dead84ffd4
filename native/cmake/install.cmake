# Installs both libraries and the headers, with files for find_package(retick) and pkg-config.
# Every path in those is relative, so an installation can be moved.
include(CMakePackageConfigHelpers)

# Kernels and emitted C need the first for their results, and the others for their speed.
set(host_flags -ffp-contract=off -fno-math-errno -fopenmp-simd)

foreach(library IN ITEMS retick retick_static)
    target_include_directories(${library} INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    foreach(language IN ITEMS C CXX)
        target_compile_options(${library} INTERFACE
            "$<$<COMPILE_LANG_AND_ID:${language},GNU,Clang,AppleClang>:${host_flags}>")
    endforeach()
endforeach()
target_link_libraries(retick_static INTERFACE Threads::Threads m)
set_target_properties(retick_static PROPERTIES OUTPUT_NAME retick EXPORT_NAME static)
# A wheel cannot hold the symbolic links of a versioned library.
if(NOT SKBUILD)
    set_target_properties(retick PROPERTIES
        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endif()
add_library(retick::retick ALIAS retick)
add_library(retick::static ALIAS retick_static)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/retick)
install(TARGETS retick retick_static EXPORT retick)
install(DIRECTORY include/retick TYPE INCLUDE)
install(EXPORT retick NAMESPACE retick:: FILE retickTargets.cmake DESTINATION ${package_directory})
write_basic_package_version_file(retickConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/retickConfig.cmake ${PROJECT_BINARY_DIR}/retickConfigVersion.cmake
    DESTINATION ${package_directory})

cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
    OUTPUT_VARIABLE libraries)
cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
    OUTPUT_VARIABLE headers)
file(RELATIVE_PATH headers_from_libraries ${libraries} ${headers})
list(JOIN host_flags " " cflags)
configure_file(cmake/retick.pc.in retick.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/retick.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

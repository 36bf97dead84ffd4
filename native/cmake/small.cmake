# MinSizeRel: for hosts that compile their scripts in. Results are the same.
target_compile_options(retick_options INTERFACE -Os)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    target_compile_options(retick_options INTERFACE
        -ffunction-sections -fdata-sections -fno-asynchronous-unwind-tables -fno-unwind-tables)
    target_link_options(retick_options INTERFACE LINKER:--gc-sections LINKER:-Bsymbolic-functions)
endif()

# The interpreter is a third of the library for each instruction set, so it keeps only the first.
file(GLOB interpreter plan/*.c)
set_source_files_properties(${interpreter} PROPERTIES COMPILE_OPTIONS -URTK_HAVE_X86_PATHS)
list(REMOVE_ITEM wide_sources ${interpreter})

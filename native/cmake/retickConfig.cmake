# Defines retick::retick, the shared library, and retick::static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/retickTargets.cmake)

cmake_minimum_required(VERSION 3.20)
project(arena_host LANGUAGES C)

find_package(retick 0.1 REQUIRED)

add_executable(host host.c)
target_link_libraries(host PRIVATE retick::retick) # or retick::static

cmake_minimum_required(VERSION 3.16)
project(sum C CXX)
find_package(MPI 5.0 REQUIRED)

add_executable(sum sum.c)
target_link_libraries(sum MPI::MPI_C)

configure_file(sum.c sum.cpp COPYONLY)
add_executable(sum++ sum.cpp)
target_link_libraries(sum++ MPI::MPI_CXX)

enable_testing()
add_test(NAME sum COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3 $<TARGET_FILE:sum>)

add_executable(xla programs/xla.c)
target_link_libraries(xla fake_cuda)

# The ring's test again, under ThreadSanitizer. That cannot be combined with the other sanitizers.
if(NOT ERGTRACE_SANITIZE)
  add_executable(test_ring_threads unit/test_ring.c ../src/trace/ipc/ring.c)
  # ThreadSanitizer would miss copies that are compiled as built-ins.
  target_compile_options(test_ring_threads PRIVATE -fsanitize=thread -fno-builtin -g)
  target_link_options(test_ring_threads PRIVATE -fsanitize=thread)
  target_link_libraries(test_ring_threads cmocka Threads::Threads)
  # Older versions of ThreadSanitizer cannot start with the address randomisation of newer kernels.
  set(fixed_addresses setarch --addr-no-randomize)
  execute_process(COMMAND ${fixed_addresses} true RESULT_VARIABLE refused ERROR_QUIET)
  if(refused)
    set(fixed_addresses "")
  endif()
  add_test(NAME test_ring_threads COMMAND ${fixed_addresses} $<TARGET_FILE:test_ring_threads>)
endif()

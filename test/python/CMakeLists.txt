function(gems_has_torch result python)
  execute_process(COMMAND ${python} -c "import importlib.util as u; \
assert all(map(u.find_spec, 'expecttest nanobind pytest scikit_build_core torch'.split()))"
                  RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(GEMS_TORCH_PYTHON python3 HINTS ${PROJECT_BINARY_DIR}/torch/bin
             VALIDATOR gems_has_torch
             DOC "A Python that has the packages of test/python/requirements.txt")
if(NOT GEMS_TORCH_PYTHON)
  gems_skip_test(python "no Python has the packages of test/python/requirements.txt")
  return()
endif()

# The binding is built alone against the installed runtime, as a user's may be.
set(here ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME python-runtime
  COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --component runtime
          --prefix ${here}/prefix)
add_test(NAME python-binding
  COMMAND ${GEMS_TORCH_PYTHON} -m pip install ${PROJECT_SOURCE_DIR}
          --no-build-isolation --no-deps --no-index --upgrade --target ${here}/site
          --config-settings=build-dir=${here}/binding
          --config-settings=cmake.source-dir=python
          --config-settings=cmake.define.gems_ROOT=${here}/prefix)
set_tests_properties(python-runtime PROPERTIES FIXTURES_SETUP python-runtime)
set_tests_properties(python-binding PROPERTIES
  FIXTURES_REQUIRED python-runtime FIXTURES_SETUP python-binding)

add_test(NAME python-cpu COMMAND ${GEMS_TORCH_PYTHON} -m pytest -q -m "not gpu")
add_test(NAME python-cuda COMMAND ${GEMS_TORCH_PYTHON} -m pytest -q -m gpu)
set_tests_properties(python-cpu python-cuda PROPERTIES
  ENVIRONMENT "PYTHONPATH=${here}/site;GEMS_MODULES=${GEMS_TEST_MODULES}"
  FIXTURES_REQUIRED python-binding
  SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped, "
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
# The longest test starts early, so that it does not end alone.
set_tests_properties(python-cpu PROPERTIES COST 300)

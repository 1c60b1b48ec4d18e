gems_tablegen(Lowering.h.inc Lowering.td -gen-pass-decls -name Lowering)

gems_compiler_library(gems_lowering
  ${generated}
  Backend.cpp
  Compile.cpp
  ConvertToNvvm.cpp
  Descriptor.cpp
  EarlyStart.cpp
  Emulate.cpp
  Explain.cpp
  GroupMma.cpp
  Interface.cpp
  LowerHost.cpp
  Pipeline.cpp)
target_link_libraries(gems_lowering PUBLIC gems_passes)

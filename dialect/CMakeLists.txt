gems_tablegen(Dialect.h.inc Gems.td -gen-dialect-decls -dialect=gems)
gems_tablegen(Dialect.cpp.inc Gems.td -gen-dialect-defs -dialect=gems)
gems_tablegen(Enums.h.inc Attributes.td -gen-enum-decls)
gems_tablegen(Enums.cpp.inc Attributes.td -gen-enum-defs)
gems_tablegen(Attributes.h.inc Attributes.td -gen-attrdef-decls)
gems_tablegen(Attributes.cpp.inc Attributes.td -gen-attrdef-defs)
gems_tablegen(OpInterfaces.h.inc OpInterfaces.td -gen-op-interface-decls)
gems_tablegen(OpInterfaces.cpp.inc OpInterfaces.td -gen-op-interface-defs)
gems_tablegen(Ops.h.inc Gems.td -gen-op-decls)
gems_tablegen(Ops.cpp.inc Gems.td -gen-op-defs)
set(only "-op-include-regex=^gems.(polar|nearest_rotation|compose.*|svd_.*)")
gems_tablegen(FactorOps.h.inc FactorOps.td -gen-op-decls ${only})
gems_tablegen(FactorOps.cpp.inc FactorOps.td -gen-op-defs ${only})
gems_tablegen(dialect.md FactorOps.td -gen-dialect-doc -dialect=gems)

gems_compiler_library(gems_dialect
  ${generated}
  ArrayModels.cpp
  Attributes.cpp
  Dialect.cpp
  Elements.cpp
  FactorOps.cpp
  GradientOps.cpp
  InternalOps.cpp
  PublicOps.cpp
  StageOps.cpp
  TileOps.cpp)

add_custom_target(gems_dialect_headers DEPENDS ${generated})
add_dependencies(gems_precompiled gems_dialect_headers)
# A precompiled header counts as a system one, so this file gets the warnings of Gems.h.
set_source_files_properties(StageOps.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
